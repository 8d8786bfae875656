import json

import pytest

from benchmarks.errors import InputError
from benchmarks.registry import get_imported_cutoffs_source
from grading.actions.cutoffs import set_cutoffs
from grading.queries.results import get_results
from tests.support import exports
from tests.support.scenario import RIGHT

EXAM = "Sample_2027"
LOW_CUTOFFS = {"gold": "2,5", "silver": 2, "bronze": " 1 ", "best_human": ""}


@pytest.fixture
def scored(scenario):
    scenario.set_policy(double=0)
    scenario.import_marks(scenario.add_solutions(), RIGHT, grader="Ann")
    return scenario


def get_medal(scenario):
    return get_results(scenario.campaign).models[0].exams[EXAM].medal


def load_cutoff_events(scenario):
    return [json.loads(event.line) for event in scenario.campaign.events.filter(kind="cutoffs.set").order_by("number")]


def test_new_cutoffs_change_the_medal_and_are_logged_once(scored):
    assert get_medal(scored) is None
    for _ in range(2):
        set_cutoffs(scored.campaign, EXAM, LOW_CUTOFFS, source="The jury's\nreport", actor=scored.lead)
    assert get_medal(scored) == "gold"
    (event,) = load_cutoff_events(scored)
    cutoffs = {"gold": "2.5", "silver": "2", "bronze": "1"}
    assert event["actor"] == scored.lead.pk
    assert event["data"] == {"exam": EXAM, "cutoffs": cutoffs, "source": "The jury's report"}


@pytest.mark.parametrize("values", [LOW_CUTOFFS, None])
def test_an_export_follows_the_change_and_verifies(scored, values):
    set_cutoffs(scored.campaign, EXAM, values, source="The jury", actor=scored.lead)
    files = exports.export(scored)
    exports.verify(scored, files)
    (exam,) = json.loads(files["results.json"])["models"][0]["exams"]
    assert (exam["medal"], bool(exam["cutoffs"])) == (values and "gold", bool(values))


@pytest.mark.parametrize(
    ("exam", "values", "source", "cause"),
    [
        ("Nope", LOW_CUTOFFS, "x", "no exam 'Nope'"),
        (EXAM, LOW_CUTOFFS, " ", "give their source"),
        (EXAM, LOW_CUTOFFS, "x" * 501, "up to 500 characters"),
        (EXAM, LOW_CUTOFFS | {"silver": ""}, "x", "give gold, silver and bronze"),
        (EXAM, LOW_CUTOFFS | {"platinum": 3}, "x", "give gold, silver and bronze"),
        (EXAM, LOW_CUTOFFS | {"silver": 3}, "x", "gold must be at least silver"),
        (EXAM, LOW_CUTOFFS | {"gold": "NaN"}, "x", "gold: 'NaN' is not a number"),
        (EXAM, LOW_CUTOFFS | {"gold": 197, "full_mark_human": 30}, "x", "197 is above the humans' full mark of 30"),
        (EXAM, LOW_CUTOFFS | {"gold": 2500}, "x", "gold is 2500, above the full mark of 12"),
    ],
)
def test_invalid_cutoffs_are_rejected_with_the_cause(scored, exam, values, source, cause):
    with pytest.raises(InputError, match=cause):
        set_cutoffs(scored.campaign, exam, values, source=source, actor=scored.lead)
    assert load_cutoff_events(scored) == []


def test_form_keeps_invalid_input_and_api_returns_saved_cutoffs(scored):
    pages, api, url = (
        scored.create_page_client(scored.lead),
        scored.create_api_client(scored.lead),
        f"/api{scored.url}/cutoffs/",
    )
    form = LOW_CUTOFFS | {"exam": EXAM, "source": "<i>Jury</i>"}
    error_html = pages.post(f"{scored.url}/results/cutoffs/save/", form | {"silver": "77"}).text
    assert all(part in error_html for part in ("Nothing was changed", 'value="77"', 'value="&lt;i&gt;Jury'))
    assert "&lt;i&gt;Jury" in pages.post(f"{scored.url}/results/cutoffs/save/", form, follow=True).text
    assert api.get(url).json()[0]["cutoffs"]["gold"] == "2.5"
    removal = {"exam": EXAM, "cutoffs": None, "source": "Withdrawn"}
    assert api.post(url, removal, "application/json").json() == removal
    assert api.post(url, removal | {"cutoffs": LOW_CUTOFFS}, "application/json").json()["cutoffs"]["silver"] == "2"


def test_gold_may_exceed_the_models_full_mark_if_the_humans_is_higher(scored):
    row = set_cutoffs(scored.campaign, EXAM, LOW_CUTOFFS | {"gold": 15, "full_mark_human": 20}, source="x", actor=None)
    assert row.cutoffs["gold"] == "15"


def test_the_page_and_the_api_restore_removed_cutoffs(scored):
    pages, api = scored.create_page_client(scored.lead), scored.create_api_client(scored.lead)
    imported = scored.campaign.exams.get().cutoffs
    assert "Restore the imported" not in pages.get(f"{scored.url}/results/cutoffs/").text
    set_cutoffs(scored.campaign, EXAM, None, source="A slip", actor=None)
    assert "Restore the imported" in pages.get(f"{scored.url}/results/cutoffs/").text
    page = pages.post(f"{scored.url}/results/cutoffs/save/", {"exam": EXAM, "restore": ""}, follow=True).text
    assert ("Restored the cutoffs of Sample 2027" in page, "Restore the imported" in page) == (True, False)
    assert scored.campaign.exams.get().cutoffs == imported
    set_cutoffs(scored.campaign, EXAM, LOW_CUTOFFS, source="Another slip", actor=None)
    response = api.post(f"/api{scored.url}/cutoffs/restore/", {"exam": EXAM}, "application/json")
    assert response.json() == {"exam": EXAM, "cutoffs": imported, "source": "The imported exam file"}
    assert len(load_cutoff_events(scored)) == 4
    exports.verify(scored, exports.export(scored))


def test_the_papers_cutoffs_cite_the_paper(hipho):
    exam = next(exam for exam in hipho.exams if exam.id == "IPhO_2025")
    assert "arXiv 2509.07894), Table 3" in get_imported_cutoffs_source(exam)
