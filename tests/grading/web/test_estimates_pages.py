import json
from dataclasses import replace

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.html import strip_tags

from grading.actions.cutoffs import set_cutoffs
from grading.actions.problems import correct_problem
from grading.actions.rename_model import rename_model
from grading.actions.sampling import draw_next_round, set_sampling
from grading.actions.summaries import refresh_summaries
from grading.models import SamplePlan
from grading.queries.estimates import get_estimates
from grading.queries.summary_sections import check_summaries
from grading.web.views import estimates as views
from tests.support import exports
from tests.support.sampling import PROBLEMS, add_study_data, grade_queue, make_zero_marks, start_study
from tests.support.scenario import CHOICE


@pytest.fixture
def study(db, tmp_path, monkeypatch):
    return start_study(tmp_path, monkeypatch)


def read_page(study, path):
    return " ".join(strip_tags(study.create_page_client(study.lead).get(path).text.replace("<", " <")).split())


def get_json(study, path):
    return study.create_api_client(study.lead).get(f"/api{study.url}/{path}").json()


def test_a_settled_estimate_opens_to_its_interval_and_draws(study):
    graded = grade_queue(study)
    add_study_data(study, model="wren")
    url = f"{study.url}/estimates/attempt/?model=heron&exam=Sample_2027"
    assert url.replace("&", "&amp;") in study.create_page_client(study.lead).get(f"{study.url}/estimates/").text
    data, text = get_json(study, url.removeprefix(f"{study.url}/")), read_page(study, url)
    assert f"95% interval {data['low']:.2f}–12.00 Estimated medal Gold, {data['firmness']}" in text
    assert "unsettled" not in text
    assert all(f"{solution.problem.key}, sample {solution.sample}" in text for solution in graded)
    assert (len(data["draws"]), data["rounds"][-1]["drawn"]) == (len(graded), len(graded))
    assert data.items() >= get_json(study, "estimates/")["models"][0]["exams"][0].items()
    assert "Nothing has been drawn" in read_page(study, url.replace("heron", "wren"))
    assert study.create_page_client(study.lead).get(url.replace("heron", "nobody")).status_code == 404


def test_the_page_of_one_estimate_reads_only_its_attempt(study):
    draw_next_round(study.campaign, actor=None)
    with CaptureQueriesContext(connection) as queries:
        read_page(study, f"{study.url}/estimates/attempt/?model=heron&exam=Sample_2027")
    statements = [query["sql"] for query in queries if 'FROM "grading_solution"' in query["sql"]]
    assert statements
    assert all("\"model\" IN ('heron')" in sql for sql in statements)


def test_a_single_grader_is_told_why_sampling_has_stalled(study):
    study.set_policy(double=1)
    count = len(grade_queue(study))
    text = read_page(study, f"{study.url}/estimates/")
    assert f"{count} drawn solutions are waiting for a second grade, by another person." in text
    assert "I work alone: make one grade final" in text
    assert get_json(study, "sampling/")["graded_once"] == count
    study.set_policy(double=0)
    assert "second grade" not in read_page(study, f"{study.url}/estimates/")


def test_an_interrupted_switch_does_not_change_the_forecast(study):
    expected = get_json(study, "sampling/")["grades"]
    study.campaign.solutions.update(resting=False)
    assert get_json(study, "sampling/")["grades"] == expected < 100


def test_stored_estimates_equal_the_logs_after_every_change(study):
    campaign, old = study.campaign, PROBLEMS[CHOICE]
    corrected = replace(old, answers=(replace(old.answers[0], reference="D"),))
    changes = [
        lambda: draw_next_round(campaign, actor=None),
        lambda: grade_queue(study, limit=5),
        lambda: add_study_data(study, model="wren"),
        lambda: set_cutoffs(campaign, "Sample_2027", {"gold": 5, "silver": 2, "bronze": 1}, source="x", actor=None),
        lambda: grade_queue(study, marks=make_zero_marks, limit=20),
        lambda: rename_model(campaign, "heron", 'é"gret', actor=None),
        lambda: correct_problem(campaign.problems.get(key=CHOICE), corrected, "A typo.", actor=study.lead),
        lambda: set_sampling(campaign, False, actor=None),
    ]
    for change in changes:
        refresh_summaries()
        change()
        expected = json.loads(exports.export(study)["estimates.json"])
        assert get_estimates(campaign).dump() == get_json(study, "estimates/") == expected
        refresh_summaries()
        assert get_estimates(campaign).dump() == get_json(study, "estimates/") == expected
    check_summaries(campaign)


def test_a_changed_plan_alone_outdates_the_stored_estimate(study):
    draw_next_round(study.campaign, actor=None)
    refresh_summaries()
    drawn_count = get_estimates(study.campaign).attempts[0].drawn
    SamplePlan.objects.update(round=8, extras=[])
    assert drawn_count < get_estimates(study.campaign).attempts[0].drawn == 100


def test_the_page_and_the_api_read_no_solutions_once_the_worker_has_stored_them(study):
    set_sampling(study.campaign, False, actor=None)
    refresh_summaries()
    with CaptureQueriesContext(connection) as queries:
        assert "heron" in read_page(study, f"{study.url}/estimates/")
        assert get_json(study, "estimates/")["models"]
    assert not [query for query in queries if '"suggested_score"' in query["sql"]]


def test_the_page_shows_progress_while_many_estimates_are_stale_and_has_pages(study, monkeypatch):
    monkeypatch.setattr(views, "MAX_STALE_ATTEMPTS", 1)
    monkeypatch.setattr(views, "MODELS_PER_PAGE", 1)
    add_study_data(study, model="wren")
    response = study.create_page_client(study.lead).get(f"{study.url}/estimates/?page=2")
    assert ("<progress" in response.text, "url=?page=2&amp;wait=yes" in response.text) == (True, True)
    text = read_page(study, f"{study.url}/estimates/?page=2&wait=yes")
    assert ("wren" in text, "heron" in text, "Medals settled 0 of 2" in text) == (True, False, True)
