from dataclasses import replace

import pytest
from django.core.management import call_command
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from benchmarks.errors import InputError
from benchmarks.metrics.aggregation import aggregate_rows
from benchmarks.metrics.results import BASES, compute_results_from_rows
from grading.actions import summaries
from grading.actions.rename_model import rename_model
from grading.actions.summaries import refresh_summaries
from grading.management.base import prepare_database
from grading.models import (
    Campaign,
    CampaignExam,
    CampaignProblem,
    Grade,
    ProblemVersion,
    Ruling,
    Solution,
    StaleAttempt,
    Suggestion,
    Summary,
    summary_triggers,
)
from grading.models.exams import load_problem
from grading.queries.problems import load_campaign_exams, load_solution_problem
from grading.queries.results import get_results, iter_score_rows, load_tallies
from grading.queries.solution_counts import count_solutions, list_model_names
from grading.queries.summaries import define_count_section, load_totals
from grading.queries.summary_sections import check_summaries
from tests.support.scenario import CHOICE, PARTLY, RIGHT, SAME_TOTAL


@pytest.fixture
def graded(scenario):
    """A scenario with current summaries, in which one solution of `heron` has every kind of marks."""
    solution = scenario.add_solutions(2, model="heron")
    scenario.add_solutions(model="ibis", problem=CHOICE)
    scenario.import_marks(solution, RIGHT, judge="j")
    scenario.import_marks(solution, PARTLY, grader="Ann")
    scenario.import_marks(solution, SAME_TOTAL, grader="Ben")
    scenario.submit_ruling(solution, PARTLY)
    refresh_summaries()
    return scenario


def change_version(problem_id):
    problems = CampaignProblem.objects.filter(pk=problem_id)
    problem = replace(load_problem(problems.get().version_id), question="Another question.")
    problems.update(version=ProblemVersion.objects.create(digest=problem.version, content=problem.json))


def list_stale_models():
    # Flushing the tables after a transactional test can fire the triggers, and leave markers that have no campaign.
    markers = StaleAttempt.objects.filter(campaign_id__in=Campaign.objects.values("id"))
    return sorted(markers.values_list("model", flat=True))


def test_stored_results_equal_those_from_the_rows_and_read_no_solution(graded):
    campaign = graded.campaign
    for basis in BASES:
        rows = list(iter_score_rows(campaign, basis))
        with CaptureQueriesContext(connection) as captured:
            assert get_results(campaign, basis) == compute_results_from_rows(basis, load_campaign_exams(campaign), rows)
            assert load_tallies(campaign, basis) == aggregate_rows(rows)
            assert sum(count_solutions(campaign).values()) == 3
            assert list_model_names(campaign) == ["heron", "ibis"]
        assert not [query for query in captured if "grading_solution" in query["sql"]]


def test_any_write_to_a_watched_table_marks_its_attempts(graded):
    writes = [
        (lambda: Solution.objects.filter(model="ibis").update(needed=1), ["ibis"]),
        (lambda: Suggestion.objects.update(judge="other"), ["heron"]),
        (lambda: Grade.objects.update(first=False), ["heron"]),
        (lambda: Ruling.objects.all().delete(), ["heron"]),
        (lambda: CampaignExam.objects.update(cutoffs=None), ["heron", "ibis"]),
        (lambda: change_version(CampaignProblem.objects.order_by("id").first().pk), ["heron", "ibis"]),
        (lambda: Solution.objects.update(resting=True), []),
        (lambda: CampaignProblem.objects.update(note="A note"), []),
        (lambda: rename_model(graded.campaign, "ibis", "stork", actor=None), ["ibis", "stork"]),
        (lambda: Solution.objects.filter(model="stork").delete(), ["stork"]),
    ]
    for write, expected in writes:
        write()
        assert list_stale_models() == expected
        check_summaries(graded.campaign)
        refresh_summaries()
        assert not list_stale_models()
        check_summaries(graded.campaign)
    assert list_model_names(graded.campaign) == ["heron"]


def test_a_write_during_a_refresh_leaves_its_model_stale(graded, monkeypatch):
    lock_campaign = summaries.campaign_transaction

    def write_then_lock(*arguments, **options):
        Solution.objects.filter(model="heron").update(needed=3)
        return lock_campaign(*arguments, **options)

    Solution.objects.update(needed=1)
    monkeypatch.setattr(summaries, "campaign_transaction", write_then_lock)
    refresh_summaries()
    assert list_stale_models() == ["heron"]
    check_summaries(graded.campaign)


@pytest.mark.parametrize(("model", "message"), [("heron", "solution counts of .heron"), ("", "of all models")])
def test_the_check_names_and_discards_a_summary_that_differs(graded, model, message):
    Summary.objects.filter(section="solution counts", model=model).update(merged="[]")
    with pytest.raises(InputError, match=message):
        summaries.check_or_discard_summaries(graded.campaign)
    assert list_stale_models() == ["heron", "ibis"]
    check_summaries(graded.campaign)


@pytest.mark.django_db(transaction=True)
def test_summaries_are_rebuilt_only_when_the_triggers_were_absent(graded):
    call_command("migrate", verbosity=0)
    prepare_database()
    assert not list_stale_models()
    summary_triggers._drop_triggers(connection)
    Solution.objects.update(needed=1)
    prepare_database()
    assert list_stale_models() == ["heron", "ibis"]
    assert {key.required_count for key in count_solutions(graded.campaign)} == {1}


def test_a_finished_attempt_with_several_samples_is_stored(scenario):
    scenario.set_policy(double=0)
    for problem in load_campaign_exams(scenario.add_solutions().campaign)[0].problems:
        scenario.add_solutions(2, model="heron", problem=problem.id)
    for solution in Solution.objects.filter(model="heron").select_related("problem"):
        problem = load_solution_problem(solution)
        marks = {item.id: item.points for item in problem.answers or problem.schemes[0]}
        scenario.import_marks(solution, marks, grader="Ann")
    refresh_summaries()
    assert not list_stale_models()
    assert get_results(scenario.campaign, model="heron").final


def test_counts_are_recomputed_only_for_the_range_of_changed_problems(scenario, sample_exam):
    for problem in sample_exam.problems:
        scenario.add_solutions(2, problem.id)
    first, second, third, *_ = CampaignProblem.objects.order_by("id").values_list("id", flat=True)
    selected_ids = []

    def iter_counts(selection):
        selected_ids.extend(selection.problem_ids)
        return ()

    writes = [
        (lambda: Solution.objects.filter(problem=second).update(needed=3), [second]),
        (lambda: change_version(third), [third]),
        (lambda: CampaignExam.objects.update(cutoffs=None), []),
        (
            lambda: Solution.objects.filter(problem__in=[first, third], sample=1).update(needed=4),
            [first, second, third],
        ),
        (
            lambda: [Solution.objects.filter(problem=pk).delete() for pk in (second, third, first)],
            [first, second, third],
        ),
    ]
    for write, expected in writes:
        refresh_summaries()
        write()
        selected_ids.clear()
        load_totals(scenario.campaign, define_count_section("probe", iter_counts))
        assert sorted(selected_ids) == expected
        check_summaries(scenario.campaign)


@pytest.mark.django_db(transaction=True)
def test_a_stale_model_is_recomputed_once_for_each_committed_change(graded):
    def read_required_counts():
        with CaptureQueriesContext(connection) as captured:
            counts = {key.required_count for key in count_solutions(graded.campaign)}
        return counts, any("grading_solution" in query["sql"] for query in captured)

    for required_count in (3, 4):
        with transaction.atomic():
            Solution.objects.update(needed=9)
            assert read_required_counts() == ({9}, True)
            transaction.set_rollback(True)
        Solution.objects.update(needed=required_count)
        assert read_required_counts() == ({required_count}, True)
        assert read_required_counts() == ({required_count}, False)
    refresh_summaries()
    assert read_required_counts() == ({4}, False)
