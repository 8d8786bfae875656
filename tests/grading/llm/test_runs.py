"""Stopping, resuming, budgets, and what changes while the judge works."""

import threading
from dataclasses import replace

import pytest
from django.utils import timezone

from grading.actions import runs
from grading.actions.prefill import set_guidance, start_prefill_run, stop_prefill_runs
from grading.llm.token_estimate import estimate_run_tokens
from grading.llm.worker import run_worker
from grading.models import Campaign, Event, JudgeTask, ProblemVersion, Suggestion
from grading.queries.prefill_plan import plan_prefill
from grading.queries.problems import load_solution_problem
from tests.support.judge_server import build_completion, get_prompt
from tests.support.judging import PROSE, get_suggestion, prefill, respond_in_sequence, respond_with_marks
from tests.support.scenario import PARTLY, get_outcome


def run_with_interruption(scenario, judge, judge_server, action, **options):
    """Run the judge, call `action` while its first request is in flight, and return the run."""
    released, iterations = threading.Event(), []
    judge_server.requests.clear()
    judge_server.respond = lambda request: released.wait(30) and respond_with_marks()(request)

    def should_continue():
        if judge_server.requests:
            iterations.append(None if iterations else action())
        if iterations[1:]:  # The worker has run one iteration since the action.
            released.set()
        return True

    run = start_prefill_run(scenario.campaign, judge, actor=None, **options)
    run_worker(judge, should_continue=should_continue)
    run.refresh_from_db()
    return run


def test_stopping_stores_the_in_flight_reply_and_resuming_requests_the_rest(scenario, judge, judge_server):
    scenario.add_solutions(5, text=PROSE)
    run = run_with_interruption(
        scenario, judge, judge_server, lambda: stop_prefill_runs(scenario.campaign, actor=scenario.lead)
    )
    assert (len(judge_server.requests), run.done, run.remaining, JudgeTask.objects.count()) == (1, 1, 0, 0)
    assert (prefill(scenario, judge).done, len(judge_server.requests)) == (4, 5)


def test_judging_again_resumes_where_it_was_stopped(scenario, judge, judge_server):
    scenario.add_solutions(5, text=PROSE)
    prefill(scenario, judge)
    run_with_interruption(
        scenario, judge, judge_server, lambda: stop_prefill_runs(scenario.campaign, actor=scenario.lead), again=True
    )
    assert prefill(scenario, judge) is None
    assert [prefill(scenario, judge, again=True).done for _ in range(2)] == [4, 5]


def test_dead_worker_tasks_run_after_their_leases_expire(scenario, judge, judge_server):
    scenario.add_solutions(3, text=PROSE)
    runs.lease_tasks(start_prefill_run(scenario.campaign, judge, actor=None, attended=True), 2, [])
    run = start_prefill_run(scenario.campaign, judge, actor=None)
    run_worker(judge, should_continue=lambda: not Suggestion.objects.exists())
    assert len(judge_server.requests) == 1
    JudgeTask.objects.update(expires=timezone.now())
    run_worker(judge)
    run.refresh_from_db()
    assert (run.total, run.done, len(judge_server.requests), JudgeTask.objects.count()) == (3, 3, 3, 0)


def test_worker_ignores_runs_of_commands_and_other_judges(scenario, judge):
    scenario.add_solutions(text=PROSE)
    start_prefill_run(scenario.campaign, replace(judge, model="another"), actor=None)
    start_prefill_run(scenario.campaign, None, actor=None, attended=True)
    run_worker(judge)
    assert (JudgeTask.objects.count(), Suggestion.objects.count()) == (2, 0)


def test_a_run_stops_within_its_budget(scenario, judge):
    scenario.add_solutions(10, text=PROSE)
    cost = estimate_run_tokens(plan_prefill(scenario.campaign, judge))
    budget = (cost.prompt_tokens + cost.completion_tokens) // 2
    run = prefill(scenario, replace(judge, concurrency=8), budget=budget)
    assert 0.7 * budget < run.tokens <= budget
    assert (f"budget of {budget:,} tokens" in run.stopped, run.failed, JudgeTask.objects.count()) == (True, 0, 0)
    assert prefill(scenario, judge).done == 10 - run.done


def test_guidance_and_rejudging_do_not_change_grades(scenario, judge, judge_server):
    scenario.set_policy(double=0)
    solution = scenario.add_solutions(text=PROSE)
    prefill(scenario, judge)
    scenario.grade(scenario.ann, PARTLY)
    set_guidance(scenario.campaign, "Be strict.", actor=scenario.lead)
    prefill(scenario, judge, again=True)
    assert ["Be strict." in get_prompt(request) for request in judge_server.requests] == [False, True]
    assert (get_outcome(solution), solution.suggestions.count()) == (("final", "1.75", "one grade"), 2)
    assert Event.objects.filter(line__contains='"guidance":"Be strict."').count() == 2


def test_invalid_key_does_not_replace_a_valid_suggestion(scenario, judge, judge_server):
    solution = scenario.add_solutions(text=PROSE)
    prefill(scenario, judge)
    judge_server.respond = lambda _: (401, {})
    assert prefill(scenario, judge, again=True).stopped
    assert solution.suggestions.get().score == 3


@pytest.mark.parametrize("response", [(500, {}), (503, "Down"), (400, {}), (200, "<p>Maintenance</p>")])
def test_an_outage_stops_judging_again_and_keeps_every_suggestion(scenario, judge, judge_server, response):
    scenario.add_solutions(30, text=PROSE)
    prefill(scenario, judge)
    judge_server.respond = respond_in_sequence(*[respond_with_marks()] * 2, lambda _: response)
    run = prefill(scenario, judge, again=True)
    assert "5 consecutive requests and a health check failed" in run.stopped
    assert (run.done, run.failed, JudgeTask.objects.count()) == (2, 5, 0)
    assert scenario.campaign.solutions.filter(suggested_score=3).count() == 30
    judge_server.respond = respond_with_marks()
    assert prefill(scenario, judge, again=True).done == 28


def test_consecutive_failures_do_not_stop_a_run_if_the_health_check_passes(scenario, judge, judge_server):
    scenario.add_solutions(12, text=PROSE)
    judge_server.respond = lambda request: build_completion("OK") if get_prompt(request) == "Say OK." else (400, {})
    run = prefill(scenario, judge)
    assert (run.stopped, run.failed, run.requests) == ("", 12, 14)


def test_judging_again_retries_a_failure_that_kept_its_suggestion(scenario, judge, judge_server, caplog):
    scenario.add_solutions(3, text=PROSE)
    prefill(scenario, judge)
    judge_server.respond = respond_in_sequence(*[lambda _: build_completion("No JSON")] * 2, respond_with_marks())
    assert prefill(scenario, judge, again=True).failed == 1
    assert "keeps its suggestion, because the judge failed: The judge's reply is invalid" in caplog.text
    assert scenario.campaign.solutions.filter(suggested_score=3).count() == 3
    assert [prefill(scenario, judge, again=True).done for _ in range(2)] == [1, 3]


def test_a_second_run_retries_only_the_failures(scenario, judge, judge_server):
    scenario.add_solutions(3, text=PROSE)
    judge_server.respond = respond_in_sequence(lambda _: (400, {}), respond_with_marks())
    assert [(run.done, run.failed) for run in (prefill(scenario, judge), prefill(scenario, judge))] == [(2, 1), (1, 0)]


def test_request_is_repeated_if_the_problem_is_corrected_in_flight(scenario, judge, judge_server):
    solution = scenario.add_solutions(text=PROSE)
    corrected = replace(load_solution_problem(solution), question="What is the corrected current?")
    version = ProblemVersion.objects.create(digest=corrected.version, content=corrected.json)
    problems = scenario.campaign.problems.filter(pk=solution.problem_id)
    run = run_with_interruption(scenario, judge, judge_server, lambda: problems.update(version=version))
    assert ["corrected current" in get_prompt(request) for request in judge_server.requests] == [False, True]
    assert (get_suggestion(solution).version_id, Suggestion.objects.count(), run.done) == (corrected.version, 1, 1)


def test_closing_the_campaign_ends_its_run_and_adds_nothing_to_its_log(scenario, judge, judge_server):
    scenario.add_solutions(5, text=PROSE)
    events = Event.objects.count() + 1
    run = run_with_interruption(scenario, judge, judge_server, lambda: Campaign.objects.update(closed=True))
    assert (run.stopped, len(judge_server.requests)) == ("The campaign was closed.", 1)
    assert (Event.objects.count(), Suggestion.objects.count(), JudgeTask.objects.count()) == (events, 0, 0)
