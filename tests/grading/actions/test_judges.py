"""Named judges, trials, and the choice of the judges that pre-fill."""

import json
from dataclasses import replace
from decimal import Decimal

import pytest

from benchmarks.errors import InputError
from benchmarks.progress import ProgressTracker
from grading.actions import judges
from grading.actions.import_marks import import_marks
from grading.actions.judges import choose_judges
from grading.actions.problems import correct_problem
from grading.actions.rename_model import rename_model
from grading.actions.withdrawals import withdraw
from grading.audit.consistency import check_consistency
from grading.audit.log_reader import replay_campaign
from grading.exceptions import Forbidden
from grading.queries.judges import list_judge_names
from grading.queries.problems import load_solution_problem
from grading.queries.quality import compute_quality
from grading.queries.results import get_results
from grading.queries.withdrawals import find_target
from tests.support.judging import get_suggestion
from tests.support.scenario import MODEL, PARTLY, RIGHT

LOWER = PARTLY | {"s1.1": "0", "s1.4": "0"}
HIGHER = PARTLY | {"s1.3": "0.75", "s1.4": "0.75"}


@pytest.fixture(autouse=True)
def check_log(scenario):
    yield
    check_consistency(scenario.campaign)


def import_trials(scenario, solution, **marks_by_judge):
    for judge, marks in marks_by_judge.items():
        scenario.import_marks(solution, marks, judge=judge, trial=True)


def withdraw_judge(scenario, judge):
    number = scenario.campaign.imports.filter(judge=judge).latest("number").number
    withdraw(find_target(scenario.campaign, number, None), "Wrong file.", actor=None)


def test_trial_changes_neither_prefill_nor_results(scenario):
    solution = scenario.add_solutions()
    scenario.import_marks(solution, PARTLY, judge="a")
    expected = get_results(scenario.campaign, "suggested").dump()
    assert scenario.import_marks(solution, RIGHT, judge="b", trial=True).added == 1
    assert scenario.import_marks(solution, RIGHT, judge="b", trial=True).unchanged == 1
    assert get_results(scenario.campaign, "suggested").dump() == expected
    assert scenario.claim(scenario.ann).suggestion.judge == "a"
    assert list_judge_names(scenario.campaign) == ["a", "b"]


def test_latest_import_prefills_until_judges_are_chosen(scenario):
    solution = scenario.add_solutions()
    for judge, marks in ("a", PARTLY), ("b", RIGHT), ("a", PARTLY):
        scenario.import_marks(solution, marks, judge=judge)
        assert get_suggestion(solution).judge == judge
    choose_judges(scenario.campaign, ["b"], actor=scenario.lead)
    assert "pre-fill is unchanged" in scenario.import_marks(solution, LOWER, judge="a").warnings[0]
    assert (get_suggestion(solution).judge, solution.suggested_score) == ("b", 3)
    choose_judges(scenario.campaign, [], actor=scenario.lead)
    assert get_suggestion(solution).judge == "b"
    scenario.import_marks(solution, LOWER, judge="a")
    assert get_suggestion(solution).judge == "a"


def test_choice_clears_the_prefill_of_other_judges(scenario):
    first, second = scenario.add_solutions(), scenario.add_solutions(model="other")
    scenario.import_marks(first, PARTLY, judge="a")
    import_trials(scenario, second, b=RIGHT)
    choose_judges(scenario.campaign, ["b"], actor=None)
    assert (get_suggestion(first), get_suggestion(second).judge) == (None, "b")
    choose_judges(scenario.campaign, ["a"], actor=None)
    assert (get_suggestion(first).judge, get_suggestion(second)) == ("a", None)


def test_panel_prefills_the_median_and_logs_the_conflicts(scenario):
    solution = scenario.add_solutions()
    import_trials(scenario, solution, a=LOWER, b=HIGHER, c=PARTLY)
    choose_judges(scenario.campaign, ["a", "b", "c"], actor=None)
    median = get_suggestion(solution)
    assert (median.judge, median.marks, solution.suggested_score) == ("panel of a + b + c", PARTLY, Decimal("1.75"))
    assert median.unsure == median.panel["conflicts"] == ["s1.1", "s1.3", "s1.4"]
    assert median.reasons["s1.4"] == "The judges differ. Judge 1 gives 0. Judge 2 gives 0.75. Judge 3 gives 0.25."
    scenario.campaign.refresh_from_db()
    logged = replay_campaign(scenario.campaign, ProgressTracker(), 1).solutions[solution.key].suggestions
    assert [suggestion.judge for suggestion in logged] == [median.judge]
    event = scenario.campaign.events.filter(kind="suggestion.made").latest("number")
    assert json.loads(event.line)["data"]["panel"]["scores"] == ["1.5", "3", "1.75"]
    assert list_judge_names(scenario.campaign) == ["a", "b", "c"]


def test_panel_follows_its_judges_and_reuses_a_stored_median(scenario):
    solution = scenario.add_solutions()
    import_trials(scenario, solution, a=PARTLY, b=PARTLY)
    choose_judges(scenario.campaign, ["a", "b"], actor=None)
    median = get_suggestion(solution)
    assert median.unsure == []
    choose_judges(scenario.campaign, ["a"], actor=None)
    choose_judges(scenario.campaign, ["a", "b"], actor=None)
    import_trials(scenario, solution, b=HIGHER)
    assert get_suggestion(solution) == median
    scenario.import_marks(solution, HIGHER, judge="b")
    assert (get_suggestion(solution).marks, solution.suggestion.unsure) == (PARTLY, ["s1.3", "s1.4"])


def test_withdrawal_removes_the_medians_of_its_suggestions(scenario):
    solution = scenario.add_solutions()
    import_trials(scenario, solution, a=LOWER, b=HIGHER)
    choose_judges(scenario.campaign, ["a", "b"], actor=None)
    scenario.grade(scenario.ann, PARTLY)
    rename_model(scenario.campaign, MODEL, "renamed", actor=None, reason="Typo.")
    withdraw_judge(scenario, "a")
    assert get_suggestion(solution).judge == "b"
    assert solution.suggestions.count() == 1


def test_withdrawal_does_not_promote_a_trial(scenario):
    solution = scenario.add_solutions()
    import_trials(scenario, solution, a=LOWER)
    scenario.import_marks(solution, HIGHER, judge="b")
    withdraw_judge(scenario, "b")
    assert get_suggestion(solution) is None


def test_interrupted_choice_resumes_at_its_cursor(scenario, monkeypatch):
    scenario.add_solutions(5)
    path = scenario.write_marks_file(*((solution, RIGHT) for solution in scenario.campaign.solutions.all()))
    import_marks(scenario.campaign, path, actor=None, judge="a", trial=True)
    monkeypatch.setattr(judges, "BATCH_SIZE", 2)
    judges.set_judges(scenario.campaign, ["a"], actor=None)

    def interrupt(_):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        judges.complete_selection(scenario.campaign, actor=None, progress=interrupt)
    assert scenario.campaign.solutions.exclude(suggestion=None).count() == 2
    check_consistency(scenario.campaign)
    choose_judges(scenario.campaign, ["a"], actor=None)
    assert scenario.campaign.events.filter(kind="suggestion.selected").count() == 5
    assert scenario.campaign.events.filter(kind="judges.chosen").count() == 1


def test_choice_needs_a_lead_and_known_judges(scenario):
    import_trials(scenario, solution := scenario.add_solutions(), a=RIGHT)
    with pytest.raises(InputError, match=r"no judge named .b.\. The judges are: a\."):
        choose_judges(scenario.campaign, ["a", "b"], actor=None)
    with pytest.raises(Forbidden):
        choose_judges(scenario.campaign, ["a"], actor=scenario.ann)
    with pytest.raises(InputError, match="not a grader's"):
        scenario.import_marks(solution, RIGHT, grader="Ann", trial=True)


def test_correction_invalidates_every_judge_and_the_median(scenario):
    solution = scenario.add_solutions()
    import_trials(scenario, solution, a=LOWER, b=HIGHER)
    choose_judges(scenario.campaign, ["a", "b"], actor=None)
    corrected = replace(load_solution_problem(solution), question="Find the current.")
    correct_problem(solution.problem, corrected, "Clearer.", actor=None)
    choose_judges(scenario.campaign, ["a", "b"], actor=None)
    assert get_suggestion(solution) is None
    scenario.import_marks(solution, HIGHER, judge="b")
    assert get_suggestion(solution).judge == "b"


def test_anchoring_uses_the_prefill_that_was_hidden(scenario):
    scenario.set_policy(blind=1)
    solution = scenario.add_solutions()
    import_trials(scenario, solution, a=PARTLY, b=RIGHT)
    choose_judges(scenario.campaign, ["a"], actor=None)
    scenario.grade(scenario.ann, PARTLY)
    choose_judges(scenario.campaign, ["b"], actor=None)
    hidden = compute_quality(scenario.campaign).blind
    assert (hidden.count, hidden.exact) == (1, 1)
