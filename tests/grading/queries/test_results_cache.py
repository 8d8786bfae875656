from dataclasses import replace
from decimal import Decimal

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from benchmarks.exam import SolutionKey
from benchmarks.metrics.results import BASES, compute_results_from_rows
from grading.actions.cutoffs import set_cutoffs
from grading.actions.no_answers import record_no_answers
from grading.actions.problems import reopen_solution
from grading.actions.summaries import refresh_summaries
from grading.queries.problems import load_campaign_exams
from grading.queries.results import get_results, iter_score_rows
from tests.support.scenario import CHOICE, PARTLY, RIGHT, SAME_TOTAL

pytestmark = pytest.mark.django_db(transaction=True)


def dump_metrics(campaign, basis):
    """Return the cached results without their judges, which score rows do not name."""
    return replace(get_results(campaign, basis), judges=None).dump()


def test_cached_results_follow_every_kind_of_change(scenario):
    campaign = scenario.campaign
    first, second = scenario.add_solutions(2), scenario.add_solutions(model="another", problem=CHOICE)
    steps = [
        lambda: scenario.import_marks(first, RIGHT, judge="j"),
        lambda: [
            scenario.import_marks(first, PARTLY, grader="Ann"),
            scenario.import_marks(first, SAME_TOTAL, grader="Ben"),
        ],
        lambda: scenario.submit_ruling(first, PARTLY),
        lambda: scenario.import_marks(first, RIGHT, grader="Ben"),
        lambda: [scenario.import_marks(second, {"a1": 1}, grader="Ann"), scenario.set_policy(double=0)],
        lambda: reopen_solution(second, "Misread", actor=scenario.lead),
        lambda: record_no_answers(campaign, [SolutionKey(CHOICE, "a new model", 1)], actor=None),
        lambda: scenario.add_solutions(model="a new model", problem=CHOICE),
        lambda: set_cutoffs(campaign, "Sample_2027", None, source="Withdrawn", actor=None),
    ]
    before = [dump_metrics(campaign, basis) for basis in BASES]
    for step in steps:
        step()
        now = [dump_metrics(campaign, basis) for basis in BASES]
        assert now == [
            compute_results_from_rows(basis, load_campaign_exams(campaign), iter_score_rows(campaign, basis)).dump()
            for basis in BASES
        ]
        assert now != before or step is steps[1]  # A dispute changes no metric.
        before = now
        refresh_summaries()
        with transaction.atomic():  # It bypasses the process's cache.
            assert [dump_metrics(campaign, basis) for basis in BASES] == now


def test_unchanged_results_cost_one_query_and_a_grade_reads_only_its_problem(scenario):
    scenario.set_policy(double=0)
    scenario.add_solutions(problem=CHOICE)
    solution = scenario.add_solutions(model="graded")
    untouched = get_results(scenario.campaign).models[1]
    with CaptureQueriesContext(connection) as captured:
        get_results(scenario.campaign)
    assert len(captured) == 1
    scenario.import_marks(solution, RIGHT, grader="Ann")
    graded, other = get_results(scenario.campaign).models
    assert (graded.exams["Sample_2027"].bounds.low, other is untouched) == (3, True)


def test_marks_that_were_rolled_back_are_not_cached(scenario):
    scenario.set_policy(double=0)
    solution = scenario.add_solutions()
    with transaction.atomic():
        scenario.import_marks(solution, RIGHT, grader="Ann")
        assert get_results(scenario.campaign).models[0].exams["Sample_2027"].bounds.low == 3
        transaction.set_rollback(True)
    scenario.import_marks(solution, PARTLY, grader="Ann")
    assert get_results(scenario.campaign).models[0].exams["Sample_2027"].bounds.low == 1.75


def test_the_databases_sums_are_exact_for_large_marks(scenario):
    scenario.add_solutions(3)
    for sample, score in enumerate(["9999.999999", "0.000001", "5000.5"], 1):
        scenario.campaign.solutions.filter(sample=sample).update(suggested_score=Decimal(score))
    expected = compute_results_from_rows(
        "suggested", load_campaign_exams(scenario.campaign), iter_score_rows(scenario.campaign, "suggested")
    )
    assert get_results(scenario.campaign, "suggested") == expected
