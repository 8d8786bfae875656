"""Build the demo campaigns with the same actions as real campaigns."""

from decimal import Decimal

from django.db import transaction

from benchmarks import sample
from benchmarks.answers import check_solution
from benchmarks.exam import SolutionKey
from benchmarks.marks import Marks
from benchmarks.scoring import check_marks
from benchmarks.text import parse_json
from grading.actions.campaigns import create_campaign, set_policy
from grading.actions.grades import build_grade, record_grades, submit_ruling
from grading.actions.import_benchmark import import_benchmark
from grading.actions.import_solutions import import_solutions
from grading.actions.members import add_member
from grading.actions.suggestions import record_suggestions
from grading.actions.transaction import campaign_transaction
from grading.llm.evidence import QuoteFinder
from grading.llm.response_parser import Finding
from grading.llm.suggestion_builder import build_merged_suggestion
from grading.models import Campaign, Grade, Person, Role, Solution
from grading.models.grading_state import load_grading_state
from grading.queries.judges import RULES_JUDGE
from grading.queries.problems import load_solution_problem
from grading.queries.solutions import get_solution_text

OLYMPIAD_NAME, COMBINATORICS_NAME = "Sample olympiad", "Sample combinatorics"
NOTICE = "Sample data: a language model wrote these problems, solutions, suggestions and sample grades."
VISITORS = {Role.LEAD: "Demo lead", Role.ADJUDICATOR: "Demo adjudicator", Role.ANNOTATOR: "Demo annotator"}

# The strongest model is fully graded. The others leave work for a visitor, whose grade makes a solution final.
FULLY_GRADED_MODEL = "sample-heron-large"
UNGRADED = SolutionKey("Sample_2027_4", "sample-wren-small", 1)
RULED = SolutionKey("Sample_2027_3", FULLY_GRADED_MODEL, 2)
DISPUTED = SolutionKey("Sample_2027_5", "sample-otter-medium", 1)
DIFFERING_GRADES = {
    RULED: ({"s1.4": Decimal(0)}, "The formula has the wrong time in it."),
    DISPUTED: ({"s1.2": Decimal("0.5")}, "The energy equation is not the relativistic one that the step names."),
}


def get_or_create_demo_campaign() -> tuple[Campaign, dict[Role, Person]]:
    """Return the demo campaign, built on first use, and the visitor's account for each role."""
    with transaction.atomic():
        campaign = Campaign.objects.filter(name=OLYMPIAD_NAME).first() or _build_olympiad()
    return campaign, {role: Person.objects.get_by_natural_key(name) for role, name in VISITORS.items()}


def _build_olympiad() -> Campaign:
    import_benchmark("hipho", sample.EXAM, actor=None)
    campaign = set_policy(create_campaign(OLYMPIAD_NAME, actor=None, notice=NOTICE), actor=None, blind=0)
    import_solutions(campaign, [sample.SOLUTIONS], actor=None)
    first_grader, second_grader, adjudicator = (
        add_member(campaign, f"Sample {name} (model)", role, actor=None)[0].person
        for name, role in [("grader A", Role.ANNOTATOR), ("grader B", Role.ANNOTATOR), ("referee", Role.ADJUDICATOR)]
    )
    visitors = [add_member(campaign, name, role, actor=None)[0].person for role, name in VISITORS.items()]
    solutions = {solution.key: solution for solution in campaign.solutions.select_related("problem")}
    for row in map(parse_json, sample.SUGGESTIONS.read_text("utf-8").splitlines()):
        key = SolutionKey(row["id"], row["model"], row["sample"])
        solution = solutions[key]
        marks = check_marks(load_solution_problem(solution), row["marks"])
        quotes, findings = QuoteFinder(get_solution_text(solution)), {}
        for item, mark in marks.items():
            evidence = quotes.find(row["quotes"].get(item, ""), last=False)
            findings[item] = Finding(mark, row["reasons"][item], evidence, item not in row["unsure"])
        _record_suggestion(solution, "sample judge (model-written)", findings)
        if key != UNGRADED:
            _record_grade(solution, first_grader, marks)
        if key.model == FULLY_GRADED_MODEL and visitors:  # So that each visitor has a grade in their history.
            _record_grade(solution, visitors.pop(), marks, "A model-written sample grade.")
        elif key.model == FULLY_GRADED_MODEL or key == DISPUTED or (key.sample == 2 and key.problem != "Sample_2027_1"):
            changes, comment = DIFFERING_GRADES.get(key, ({}, ""))
            _record_grade(solution, second_grader, marks | changes, comment)
    reason = "The step gives 0.3 for the formula alone, and the wrong time has already lost s1.3."
    submit_ruling(
        solutions[RULED],
        {"s1.4": "0.3"},
        actor=adjudicator,
        reason=reason,
        version_token=load_grading_state(solutions[RULED]).version_token,
    )
    _build_combinatorics()
    return campaign


def _build_combinatorics() -> None:
    """Build a campaign that the rules have pre-filled, for the visitor to confirm."""
    import_benchmark("combigraph", sample.COMBINATORICS, actor=None)
    campaign = set_policy(create_campaign(COMBINATORICS_NAME, actor=None, notice=NOTICE), actor=None, double=0, blind=0)
    import_solutions(campaign, [sample.COMBINATORICS_SOLUTIONS], actor=None, options="hidden")
    for role, name in VISITORS.items():
        add_member(campaign, name, role, actor=None)
    for solution in campaign.solutions.select_related("problem", "text"):
        _record_suggestion(solution, RULES_JUDGE, {})


def _record_suggestion(solution: Solution, judge: str, findings: dict[str, Finding]) -> None:
    check_result = check_solution(load_solution_problem(solution), get_solution_text(solution), solution.options_shown)
    with campaign_transaction(solution.campaign_id, actor=None, role=Role.LEAD) as change:
        record_suggestions(change, [build_merged_suggestion(solution, judge, check_result, findings)])


def _record_grade(solution: Solution, grader: Person, marks: Marks, comment: str = "") -> None:
    with campaign_transaction(solution.campaign_id, actor=None, role=Role.LEAD) as change:
        grading_state = load_grading_state(solution)
        grade = build_grade(solution, grading_state, grader, marks, Grade.Kind.OFFLINE)
        grade.comment = comment
        record_grades(change, [grade], {solution.pk: grading_state})
    solution.refresh_from_db()
