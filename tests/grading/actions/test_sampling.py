import io
import json
import zipfile
from dataclasses import replace
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db.models import F

from benchmarks.errors import InputError
from grading.actions import queue
from grading.actions.cutoffs import set_cutoffs
from grading.actions.import_benchmark import import_benchmark
from grading.actions.import_solutions import import_solutions
from grading.actions.problems import correct_problem, reopen_solution
from grading.actions.sampling import draw_next_round, set_sampling
from grading.actions.summaries import refresh_summaries
from grading.actions.transaction import campaign_transaction
from grading.exports.verify import verify_export
from grading.exports.writer import write_export
from grading.models import Event, Role
from grading.models.sampling import SamplePlan
from grading.queries.estimate_summaries import load_model_summaries
from grading.queries.estimates import compute_sampling_forecast, get_estimates
from grading.queries.results import get_results
from tests.support.sampling import PROBLEMS, add_study_data, grade_queue, make_zero_marks, start_study
from tests.support.scenario import CHOICE


@pytest.fixture
def study(db, tmp_path, monkeypatch):
    return start_study(tmp_path, monkeypatch)


def get_exam_estimate(scenario):
    return get_estimates(scenario.campaign).dump()["models"][0]["exams"][0]


def count_queued(scenario):
    return scenario.campaign.solutions.filter(state="open", resting=False).count()


def set_gold_cutoff(scenario, gold):
    set_cutoffs(
        scenario.campaign, "Sample_2027", {"gold": gold, "silver": "2", "bronze": "1"}, source="test", actor=None
    )


def write_archive(scenario):
    path = scenario.directory / "export.zip"
    with path.open("wb") as output:
        write_export(scenario.campaign, output)
    return path


def test_the_queue_stops_once_the_medal_is_settled_and_nothing_becomes_final(study):
    graded = grade_queue(study)
    estimate = get_exam_estimate(study)
    assert 0 < len(graded) == estimate["drawn"] < 50
    assert (estimate["score"], estimate["medal"], estimate["high"]) == (12, "gold", 12)
    assert 10 <= estimate["low"] < 12
    final = get_results(study.campaign).dump()["models"][0]["exams"][0]
    assert (final["score"], final["medal"]) == (None, None)


def test_estimate_corrects_a_judge_with_positive_bias(study):
    grade_queue(study, marks=make_zero_marks)
    assert get_exam_estimate(study)["medal"] == "none"


def test_later_plan_stores_the_measured_bias_and_the_export_agrees(study):
    grade_queue(study, marks=make_zero_marks)
    add_study_data(study, model="wren")
    grade_queue(study, marks=make_zero_marks)
    first, later = ({entry.bias for entry, _ in row.plan.pins.values()} for row in SamplePlan.objects.order_by("model"))
    assert (first, max(later) < -400) == ({0}, True)
    path = write_archive(study)
    verify_export(path)
    with zipfile.ZipFile(path) as archive:
        assert json.loads(archive.read("estimates.json")) == get_estimates(study.campaign).dump()


def test_changed_cutoff_resumes_sampling_up_to_a_census(study):
    grade_queue(study)
    set_gold_cutoff(study, "12")
    grade_queue(study)
    estimate = get_exam_estimate(study)
    assert (estimate["low"], estimate["high"], estimate["firmness"], estimate["solutions_scored"]) == (
        12,
        12,
        "certain",
        100,
    )


def test_no_more_is_drawn_while_draws_wait_for_a_second_grade(study):
    study.set_policy(double=1)
    set_gold_cutoff(study, "12")
    first = grade_queue(study)
    assert (get_exam_estimate(study)["drawn_waiting"], get_exam_estimate(study)["score"]) == (len(first), None)
    assert len(grade_queue(study, study.ben)) > len(first)
    assert SamplePlan.objects.get().round > 1


def test_skipped_draw_blocks_its_attempt_for_at_most_a_day(study):
    set_gold_cutoff(study, "9")
    queue.skip_solution(study.claim(study.ann).solution, actor=study.ann)
    first = grade_queue(study)
    assert (get_exam_estimate(study)["medal"], get_exam_estimate(study)["drawn_waiting"]) == (None, 1)
    assert compute_sampling_forecast(study.campaign, load_model_summaries(study.campaign)).skipped == 1
    SamplePlan.objects.update(last_drawn=F("last_drawn") - timedelta(hours=25))
    assert grade_queue(study)
    assert get_exam_estimate(study)["drawn"] > len(first) + 1


def test_a_lead_can_draw_past_disputes(study):
    study.set_policy(double=1)
    grade_queue(study)
    grade_queue(study, study.ben, make_zero_marks)
    assert study.claim(study.cat) is None
    assert draw_next_round(study.campaign, actor=study.lead) == count_queued(study) > 0
    assert draw_next_round(study.campaign, actor=study.lead) == 0


def test_sampling_can_be_toggled_and_the_estimate_converges_to_the_final_score(study):
    grade_queue(study, limit=3)
    waiting = count_queued(study)
    set_sampling(study.campaign, False, actor=study.lead)
    assert count_queued(study) == 97
    with pytest.raises(InputError, match="Choose to settle medals first"):
        draw_next_round(study.campaign, actor=study.lead)
    set_sampling(study.campaign, True, actor=study.lead)
    assert count_queued(study) == waiting
    set_sampling(study.campaign, False, actor=study.lead)
    grade_queue(study, marks=make_zero_marks)
    final = get_results(study.campaign).dump()["models"][0]["exams"][0]["score"]
    assert [get_exam_estimate(study)[name] for name in ("score", "low", "high")] == [final] * 3


def test_added_and_reopened_solutions_are_covered_and_the_export_agrees(study):
    graded = grade_queue(study)
    add_study_data(study, samples=[21])
    add_study_data(study, model="wren")
    assert count_queued(study) == 0
    assert get_exam_estimate(study)["score"] is None
    reopen_solution(graded[0], "Look again.", actor=study.lead)
    grade_queue(study)
    estimates = get_estimates(study.campaign)
    assert [attempt.medal for attempt in estimates.attempts] == ["gold", "gold"]
    path = write_archive(study)
    assert not verify_export(path)["final"]
    with zipfile.ZipFile(path) as archive:
        assert json.loads(archive.read("estimates.json")) == estimates.dump()
        assert json.loads(archive.read("results.json"))["models"][0]["exams"][0]["medal"] is None


def test_verify_refuses_a_changed_estimate(study):
    grade_queue(study)
    changed = study.directory / "changed.zip"
    with zipfile.ZipFile(write_archive(study)) as source, zipfile.ZipFile(changed, "w") as output:
        for name in source.namelist():
            content = source.read(name)
            output.writestr(name, content.replace(b'"gold",', b'"silver",') if name == "estimates.json" else content)
    with pytest.raises(InputError, match=r"estimates\.json: line"):
        verify_export(changed)


@pytest.mark.parametrize(
    ("kind", "data", "message"),
    [
        (
            "sample.drawn",
            {"plan": 1, "round": 2, "solutions": [["Sample_2027_4", 99]]},
            "not the solutions that the seed draws",
        ),
        ("sample.drawn", {"plan": 1, "round": 3, "solutions": []}, "round 3 is out of sequence"),
        ("sample.drawn", {"plan": 2, "round": 1, "solutions": []}, "not current"),
        ("sample.planned", {"plan": 1, "solutions": []}, "number 1 is out of sequence"),
        (
            "sample.planned",
            {"plan": 2, "solutions": [["Sample_2027_4", 1, 9, 0, None, 0, 0, 1]]},
            "differs from its state",
        ),
        ("sample.planned", {"plan": 2, "solutions": [["Sample_2027_4", 99, 9, None, None, 0, 0, 1]]}, "never added"),
        ("sample.planned", {"plan": 2, "solutions": [["Sample_2027_4", 1, 9, 0, None, 0, 0, 0]]}, "not positive"),
        (
            "sample.planned",
            {"plan": 2, "solutions": [["p", 1, 9, 0, None, 0, 0, 1], ["p", 2, 9, 0, None, 0, 0, 1, 2]]},
            "different interval methods",
        ),
        ("sample.planned", {"plan": 2, "solutions": [["p", 1, 9, 0, None, 0, 0, 1, 3]]}, "method 3 is unknown"),
    ],
)
def test_a_log_whose_draws_do_not_follow_from_the_seed_gives_no_estimates(study, kind, data, message):
    draw_next_round(study.campaign, actor=None)
    with campaign_transaction(study.campaign.pk, actor=None, role=Role.LEAD) as change:
        change.log({"kind": kind, "model": "heron", "exam": "Sample_2027", **data})
    with pytest.raises(InputError, match=message):
        write_archive(study)


def test_polling_an_empty_queue_writes_nothing_and_takes_few_queries(study, django_assert_max_num_queries):
    for model in "abc":
        add_study_data(study, model=model)
    grade_queue(study)
    refresh_summaries()  # As the worker does.
    events = Event.objects.count()
    study.campaign.refresh_from_db()  # As each request does.
    with django_assert_max_num_queries(22):  # Two of them are PostgreSQL's row locks.
        assert study.claim(study.ann) is None
    assert Event.objects.count() == events


def test_the_api_and_the_command_give_the_same_estimates(study):
    api, url = study.create_api_client(study.lead), f"/api{study.url}"
    assert api.post(f"{url}/sampling/draw/").json()["drawn"] == count_queued(study)
    forecast = api.get(f"{url}/sampling/").json()
    assert (forecast["medals"]["open"], forecast["grades"] >= count_queued(study)) == (1, True)
    grade_queue(study)
    call_command("results", campaign="study", basis="estimated", json=True, stdout=(output := io.StringIO()))
    assert json.loads(output.getvalue()) == api.get(f"{url}/estimates/").json() == get_estimates(study.campaign).dump()
    assert api.get(f"{url}/results/?basis=estimated").json() == json.loads(output.getvalue())
    forecast = api.put(f"{url}/sampling/", {"settles_medals": False}, "application/json").json()
    assert (forecast["settles_medals"], forecast["unfinished"], forecast["grades"]) == (False, 0, 0)
    assert api.put(f"{url}/sampling/", {}, "application/json").status_code == 400


def test_a_corrected_problem_withdraws_suggestions_and_the_export_still_agrees(study):
    grade_queue(study, limit=5)
    row = study.campaign.problems.get(key=CHOICE)
    old = PROBLEMS[CHOICE]
    correct_problem(row, replace(old, answers=(replace(old.answers[0], reference="D"),)), "A typo.", actor=study.lead)
    add_study_data(study, model="wren")
    grade_queue(study)
    with zipfile.ZipFile(write_archive(study)) as archive:
        assert json.loads(archive.read("estimates.json")) == get_estimates(study.campaign).dump()


def test_avg_at_k_of_real_combigraph_solutions_is_estimated_from_part_of_them(scenario, real_data):
    import_benchmark("combigraph", real_data / "combigraph/problems.jsonl", actor=None)
    scenario.set_policy(double=0)
    import_solutions(scenario.campaign, [real_data / "combigraph/solutions.jsonl"], actor=None, options="shown")
    set_sampling(scenario.campaign, True, actor=scenario.lead)
    grade_queue(
        scenario, marks=lambda problem: {"a1": "1"}, limit=draw_next_round(scenario.campaign, actor=scenario.lead)
    )
    estimate = get_estimates(scenario.campaign).dump()
    average = estimate["models"][0]["avg_at_k"]["detail"]["all"]
    assert average["lowest_possible"] <= average["low"] < average["score"] <= average["high"] <= 1
    assert "avg@k (estimated)" in scenario.create_page_client(scenario.lead).get(f"{scenario.url}/estimates/").text
    with zipfile.ZipFile(write_archive(scenario)) as archive:
        assert json.loads(archive.read("estimates.json")) == estimate
