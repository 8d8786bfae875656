"""Actions whose work grows with the campaign run in batches or in a worker, and survive an interruption."""

import json

import pytest
from django.core.management import call_command
from django.utils import timezone

from benchmarks.corrections import build_corrected_problem
from benchmarks.errors import InputError
from grading.actions import jobs, policy_changes, prefill, problems, queue, withdrawals
from grading.actions.appeals import appeal_solution
from grading.actions.campaigns import set_closed, store_policy
from grading.audit.consistency import check_consistency
from grading.models import Campaign, Claim, Job, JudgeTask
from grading.models.exams import load_problem
from grading.models.grading_state import load_grading_state
from grading.queries.prefill import list_worker_runs
from grading.queries.results import get_results
from grading.tasks.job_runner import run_jobs
from tests.grading.actions.test_withdrawals import assert_replays, withdraw_target
from tests.support.scenario import CHOICE, MODEL, RIGHT, get_outcome


@pytest.fixture
def graded_once(scenario, monkeypatch):
    """Two solutions in different batches, each with one of its two grades."""
    monkeypatch.setattr(policy_changes, "BATCH_SIZE", 1)
    solutions = scenario.add_solutions(), scenario.add_solutions(problem=CHOICE)
    for solution, marks in zip(solutions, (RIGHT, {"a1": "1"}), strict=True):
        scenario.import_marks(solution, marks, grader="Ann")
    return solutions


def list_states(solutions):
    return [get_outcome(solution)[0] for solution in solutions]


def call_after_first(monkeypatch, owner, name, callback):
    """Make the second call of `owner.name` call `callback` first."""
    original, calls = getattr(owner, name), []

    def call(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            callback()
        return original(*arguments)

    monkeypatch.setattr(owner, name, call)


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("resumer", ["worker", "command"])
def test_an_interrupted_policy_change_is_resumed(scenario, graded_once, monkeypatch, resumer):
    call_after_first(monkeypatch, policy_changes, "_update_solutions", interrupt)
    with pytest.raises(KeyboardInterrupt):
        scenario.set_policy(double=0)
    assert list_states(graded_once) == ["final", "open"]
    assert "is being applied" in scenario.create_page_client(scenario.lead).get(f"{scenario.url}/results/").text
    with pytest.raises(InputError, match="is being applied"):
        check_consistency(scenario.campaign)
    set_closed(scenario.campaign, True, actor=None)
    if resumer == "worker":
        assert not policy_changes.list_abandoned_policy_changes()
        Campaign.objects.update(policy_lease=timezone.now())
        policy_changes.apply_abandoned_policy_changes()
    else:
        call_command("results", "--campaign", "study")
    assert list_states(graded_once) == ["final", "final"]
    assert_replays(scenario)


def test_a_policy_change_during_another_reaches_every_solution(scenario, graded_once, monkeypatch):
    call_after_first(
        monkeypatch, policy_changes, "store_outcomes", lambda: store_policy(scenario.campaign, actor=None, double=1)
    )
    scenario.set_policy(double=0)
    assert list_states(graded_once) == ["open", "open"]
    assert {solution.needed for solution in graded_once} == {2}


def test_the_page_leaves_a_large_policy_change_to_the_worker(transactional_db, scenario, graded_once, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_ROWS_IN_REQUEST", 1)
    scenario.create_page_client(scenario.lead).post(f"{scenario.url}/policy/", {"double": "0", "blind": "0"})
    assert list_states(graded_once) == ["open", "open"]
    before = get_results(scenario.campaign)
    policy_changes.apply_abandoned_policy_changes()
    assert list_states(graded_once) == ["final", "final"]
    assert get_results(scenario.campaign) != before


def test_a_large_withdrawal_is_a_job_that_resumes(scenario, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_ROWS_IN_REQUEST", 1)
    monkeypatch.setattr(withdrawals, "BATCH_SIZE", 1)
    scenario.add_solutions(3)
    api, path = scenario.create_api_client(scenario.lead), f"/api{scenario.url}/withdrawal/"
    body = {"model": MODEL, "reason": "A test.", **api.get(path, {"model": MODEL}).json()}
    responses = [api.post(path, json.dumps(body), content_type="application/json") for _ in range(2)]
    assert [(response.status_code, response.json()["id"]) for response in responses] == [
        (202, Job.objects.get().pk)
    ] * 2
    call_after_first(monkeypatch, withdrawals, "_discard_plans", interrupt)
    with pytest.raises(KeyboardInterrupt):
        run_jobs()
    assert scenario.campaign.solutions.count() == 2
    Job.objects.update(expires=timezone.now())
    run_jobs()
    assert api.get(f"{path}{Job.objects.get().pk}/").json()["result"]["solutions"] == 2
    assert (
        "Withdrew the model" in scenario.create_page_client(scenario.lead).get(f"{scenario.url}/import/history/").text
    )
    assert_replays(scenario)


def test_a_large_withdrawal_with_an_outdated_preview_withdraws_nothing(scenario, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_ROWS_IN_REQUEST", 1)
    scenario.add_solutions(3)
    client, form = scenario.create_page_client(scenario.lead), {"model": MODEL, "reason": "x", "version_token": "old"}
    assert "Waiting for the worker" in client.post(f"{scenario.url}/import/withdraw/confirm/", form, follow=True).text
    run_jobs()
    assert "changed since the preview" in client.get(f"{scenario.url}/import/history/").text
    assert scenario.campaign.solutions.count() == 3


def test_a_skip_outlasts_the_withdrawal_of_its_suggestion(scenario):
    scenario.import_marks(solution := scenario.add_solutions(), RIGHT, judge="j")
    queue.skip_solution(scenario.claim(scenario.ann).solution, actor=scenario.ann)
    withdraw_target(scenario, 2)
    assert scenario.claim(scenario.ann) is None
    queue.clear_skips(scenario.campaign, actor=scenario.ann)
    assignment = scenario.claim(scenario.ann)
    assert (assignment.solution, assignment.suggestion) == (solution, None)


def test_an_appeal_ends_with_the_withdrawal_of_its_only_grade(scenario):
    scenario.set_policy(double=0)
    scenario.import_marks(solution := scenario.add_solutions(), RIGHT, grader="Ben")
    solution.refresh_from_db()
    appeal_solution(solution, "Too high.", actor=None, version_token=load_grading_state(solution).version_token)
    withdraw_target(scenario, 2)
    scenario.grade(scenario.ann, RIGHT)
    assert (get_outcome(solution)[:2], solution.appeal) == (("final", "3"), "")
    assert_replays(scenario)


def test_a_run_is_enqueued_in_batches_and_takes_over_an_interrupted_one(scenario, monkeypatch):
    monkeypatch.setattr(prefill, "TASK_BATCH_SIZE", 10)
    scenario.add_solutions(50)
    with monkeypatch.context() as patch:
        call_after_first(patch, prefill, "insert_rows", interrupt)
        with pytest.raises(KeyboardInterrupt):
            prefill.start_prefill_run(scenario.campaign, None, actor=None)
    assert (JudgeTask.objects.count(), list(list_worker_runs())) == (25, [])
    queue_order = list(scenario.campaign.solutions.order_by("place"))
    call_after_first(
        monkeypatch, prefill, "insert_rows", lambda: scenario.import_marks(queue_order[-1], RIGHT, judge="j")
    )
    run = prefill.start_prefill_run(scenario.campaign, None, actor=None)
    assert (run.total, list(list_worker_runs())) == (49, [run])
    assert [task.solution for task in JudgeTask.objects.order_by("id")] == queue_order[:-1]


def test_a_claim_loads_one_of_the_skips_that_were_taken_back(scenario, monkeypatch):
    scenario.add_solutions(30)
    while assignment := scenario.claim(scenario.ann):
        queue.skip_solution(assignment.solution, actor=scenario.ann)
    queue.clear_skips(scenario.campaign, actor=scenario.ann)
    loaded, from_db = [], Claim.from_db.__func__
    monkeypatch.setattr(Claim, "from_db", classmethod(lambda *args, **kw: loaded.append(1) or from_db(*args, **kw)))
    scenario.claim(scenario.ann)
    assert len(loaded) == 2  # The check for any claim, and the first claim.
    for _ in range(30):
        scenario.grade(scenario.ann, RIGHT)
    assert scenario.claim(scenario.ann) is None


def test_a_claim_reaches_a_solution_beyond_the_nearby_problems_and_wraps_around(scenario, monkeypatch):
    monkeypatch.setattr(queue, "NEARBY_PROBLEM_COUNT", 0)
    later = scenario.add_solutions(problem=CHOICE)
    assert scenario.grade(scenario.ann, {"a1": "1"}).solution == later
    earlier = scenario.add_solutions()
    assert queue.claim_nearby(scenario.campaign, actor=scenario.ann, batching=queue.Batching.NONE) is None
    assert scenario.claim(scenario.ann).solution == earlier


def test_a_correction_covers_a_grade_made_after_its_effect_was_computed(scenario, monkeypatch):
    solution = scenario.add_solutions()
    compute_effect, problem = problems.compute_correction_effect, load_problem(solution.problem.version_id)

    def compute_and_grade(*arguments, **options):
        effect = compute_effect(*arguments, **options)
        if not solution.grades.exists():
            scenario.grade(scenario.ann, RIGHT)
        return effect

    monkeypatch.setattr(problems, "compute_correction_effect", compute_and_grade)
    corrected = build_corrected_problem(problem, [{"reference": "7"}, {}])
    assert len(problems.correct_problem(solution.problem, corrected, "A typo.", actor=None).grades) == 1
    assert_replays(scenario)
