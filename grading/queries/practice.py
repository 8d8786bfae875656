"""Practice on solutions that have final marks. No result may reveal a model's name or a grader's."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from benchmarks.exam import Problem
from benchmarks.marks import Marks
from benchmarks.metrics.aggregation import to_units
from benchmarks.metrics.agreement import AgreementStats
from benchmarks.metrics.raters import compare_score
from benchmarks.scoring import State, find_conflicts
from grading.exceptions import NotFound
from grading.models import Campaign, Claim, Grade, Member, PracticeGrade, Ruling, Solution, Suggestion
from grading.models.exams import load_problem
from grading.models.grading_state import GradingState, load_grading_state
from grading.queries.assignments import select_by_position
from grading.queries.problems import load_solution_problem
from grading.queries.solution_counts import count_solutions
from grading.queries.solutions import get_campaign_solution

CONFIRMED_MARKS = Q(settled_by__in=("agreement", "ruling"))
"""Final marks that rest on more than one person's judgement, and so are the better reference."""
IS_COMPARABLE = Q(solution__state=State.FINAL, version=F("solution__problem__version"))
MIN_REDACTED_NAME_LENGTH = 3
NEARBY_COUNT = 500


def _list_unseen_solutions(member: Member) -> QuerySet[Solution]:
    """Return the final solutions that `member` has never claimed, graded, ruled on or practised on."""
    solution, person = OuterRef("pk"), member.person_id
    solutions = Solution.objects.filter(problem__exam__in=member.exams) if member.exams else Solution.objects
    return solutions.filter(
        ~Exists(PracticeGrade.objects.filter(solution=solution, person=person)),
        ~Exists(Grade.objects.filter(solution=solution, grader=person)),
        ~Exists(Ruling.objects.filter(solution=solution, adjudicator=person)),
        # A claim outlives the solution's place in the queue, and would allow a grade after a reopening.
        ~Exists(Claim.objects.filter(solution=solution, member=member)),
        campaign=member.campaign_id,
        state=State.FINAL,
        text__isnull=False,
    )


def _iter_practice_ids(member: Member, candidates: QuerySet[Solution]) -> Iterator[int]:
    """Yield the ids of the `candidates` whose final marks reveal nothing about a grade that `member` may still give.

    They would if an open solution has the same text, or if `member` has a blind claim in the same answer group.
    """
    blind_groups = set(member.claims.filter(blind=True).values_list("solution__problem", "solution__group"))

    @cache  # `digest` has no index, so a subquery would scan the problem's solutions for each candidate.
    def load_open_digests(problem_id: int) -> set[str]:
        return set(select_by_position(member.campaign_id, problem_id, State.OPEN).values_list("digest", flat=True))

    for pk, problem_id, digest, group in candidates.values_list("id", "problem", "digest", "group"):
        if not (group and (problem_id, group) in blind_groups) and digest not in load_open_digests(problem_id):
            yield pk


def can_practise(member: Member, solution: Solution) -> bool:
    return solution.pk in _iter_practice_ids(member, _list_unseen_solutions(member).filter(pk=solution.pk))


def find_next_practice(member: Member, after: str = "") -> Solution | None:
    """Return the solution for `member` to practise on next, or the one that follows handle `after` if that is set.

    Solutions with CONFIRMED_MARKS come first. Handles are random, so their order is a sample that all members share.
    """
    first, second = CONFIRMED_MARKS, ~CONFIRMED_MARKS
    if after and Solution.objects.filter(second, campaign=member.campaign_id, handle=after).exists():
        first, second = second, first
    tiers = [(first, after), (second, ""), *([(first, "")] if after else [])]
    candidate_ids = (pk for tier, start in tiers for pk in _iter_tier_ids(member, tier, start))
    next_id = next(candidate_ids, None)
    return None if next_id is None else Solution.objects.select_related("problem").filter(pk=next_id).first()


def _may_have_marks(campaign: Campaign, tier: Q) -> bool:
    """Return False if the summaries show that no final solution of `campaign` is in `tier`."""
    final_classes = (key for key in count_solutions(campaign) if key.state == State.FINAL)
    grader_counts = {key.grader_count for key in final_classes if key.suggestion_status != "no_answer"}
    if tier != CONFIRMED_MARKS:
        return 1 in grader_counts
    # A subquery, since a join would start from the campaign's solutions.
    rulings = Ruling.objects.filter(Exists(campaign.solutions.filter(pk=OuterRef("solution"))), set_aside=False)
    return bool(grader_counts) and (max(grader_counts) > 1 or rulings.exists())


def _iter_tier_ids(member: Member, tier: Q, after: str) -> Iterator[int]:
    """Yield the ids of the solutions in `tier` that `member` may practise on, by handle from `after`. Some repeat."""
    unseen = _list_unseen_solutions(member).filter(tier)
    # The next few handles nearly always have the result, which then needs no sort of every final solution. The outer
    # query has only their ids, or SQLite would choose the index of the campaign's final solutions.
    nearby = Solution.objects.filter(handle__gt=after).order_by("handle").values("id")[:NEARBY_COUNT]
    nearby_unseen = Solution.objects.filter(Exists(unseen.filter(pk=OuterRef("pk"))), pk__in=nearby)
    yield from _iter_practice_ids(member, nearby_unseen.order_by("handle"))
    if _may_have_marks(member.campaign, tier):
        yield from _iter_practice_ids(member, unseen.filter(handle__gt=after).order_by("handle"))


def list_practice_grades(member: Member) -> QuerySet[PracticeGrade]:
    """Return the practice grades of `member`, newest first."""
    grades = member.campaign.practice_grades.filter(person=member.person_id).select_related("solution__problem")
    return grades.order_by("-id")


def get_final_score(grade: PracticeGrade) -> Decimal | None:
    """Return the score to compare `grade` with, or None if its solution was reopened or its problem corrected."""
    return grade.solution.score if grade.version_id == grade.solution.problem.version_id else None


class PracticeScore(NamedTuple):
    member: Member
    comparison: AgreementStats


def compute_practice_scores(members: Iterable[Member]) -> list[PracticeScore]:
    """Compare the practice grades of each of `members`, who are in one campaign, with the current final scores."""
    members = list(members)
    grades = PracticeGrade.objects.filter(
        IS_COMPARABLE,
        campaign__in={member.campaign_id for member in members},
        person__in=[member.person_id for member in members],
    )
    stats_by_person: dict[int, AgreementStats] = defaultdict(AgreementStats)
    for person, version, score, final_score in grades.values_list("person", "version", "score", "solution__score"):
        full_mark = to_units(load_problem(version).full_mark)
        stats_by_person[person] += compare_score(to_units(score), (to_units(final_score),), full_mark)
    return [PracticeScore(member, stats_by_person[member.person_id]) for member in members]


def list_team_practice_scores(lead: Member) -> list[PracticeScore]:
    """Return the score of each member who has practised in the campaign of `lead`, by name."""
    members = lead.campaign.members.filter(person__in=lead.campaign.practice_grades.values("person"))
    return compute_practice_scores(members.select_related("person").order_by("person__name"))


class Reason(NamedTuple):
    source: str
    """One of ruling, grader and judge."""
    item: str | None
    """None for a reason that concerns the whole solution."""
    text: str


@dataclass(frozen=True)
class PracticeFeedback:
    """A practice grade with the final marks. These are None while `get_final_score` is."""

    grade: PracticeGrade
    final_marks: Marks | None = None
    final_score: Decimal | None = None
    reasons: tuple[Reason, ...] = ()
    evidence: Suggestion | None = None
    """An unsaved suggestion with only the judge's passages for the items on which it gave the final mark."""

    @property
    def solution(self) -> Solution:
        return self.grade.solution

    @property
    def problem(self) -> Problem:
        """The version of the problem that `grade` was made with."""
        return load_problem(self.grade.version_id)

    @property
    def differing(self) -> list[str]:
        conflicts = find_conflicts([self.grade.exact_marks, self.final_marks or {}])
        return [item for item in self.problem.markable_items if item in conflicts]


def _build_redactor(solution: Solution) -> Callable[[str], str]:
    """Return a function that removes the names of the model of `solution`, and of those who marked it, from a text."""
    names = {*solution.grades.values_list("grader__name", flat=True)}
    names |= {*solution.rulings.values_list("adjudicator__name", flat=True)}
    replacements = {part.casefold(): "[grader]" for name in names for part in (name, *name.split())}
    replacements |= {name.casefold(): "[model]" for name in (solution.model, solution.model.rpartition("/")[2])}
    # A shorter name, unless it is in another script, would also match symbols in formulas.
    redacted = [
        name for name in replacements if len(name) >= MIN_REDACTED_NAME_LENGTH or (name[1:] and not name.isascii())
    ]
    alternatives = "|".join(map(re.escape, sorted(redacted, key=len, reverse=True))) or "(?!)"
    pattern = re.compile(rf"(?<![a-z0-9\\])(?:{alternatives})(?![a-z0-9])", re.IGNORECASE)
    return lambda text: pattern.sub(lambda match: replacements.get(match[0].casefold(), "[name]"), text)


def _list_people_reasons(grading_state: GradingState, final_marks: Marks, final_score: Decimal) -> list[Reason]:
    """Return the ruling's reason and the graders' comments, except those on marks that did not become final."""
    reasons = [Reason("ruling", None, grading_state.ruling.reason)] if grading_state.ruling else []
    for grade in grading_state.grades:
        marks = grade.exact_marks
        if grade.comment and grade.score == final_score and not find_conflicts([marks, final_marks]):
            reasons.append(Reason("grader", None, grade.comment))
        comments = grade.item_comments.items()
        reasons += [Reason("grader", item, text) for item, text in comments if marks.get(item) == final_marks.get(item)]
    return reasons


def build_practice_feedback(grade: PracticeGrade) -> PracticeFeedback:
    solution = grade.solution
    grading_state = load_grading_state(solution)
    outcome = grading_state.compute_outcome(load_solution_problem(solution), solution.needed)
    if get_final_score(grade) is None or outcome.marks is None or outcome.score is None:
        return PracticeFeedback(grade)
    reasons, evidence = _list_people_reasons(grading_state, outcome.marks, outcome.score), None
    if (suggestion := solution.suggestion) and suggestion.version_id == grade.version_id:
        agreed_items = [item for item, mark in suggestion.exact_marks.items() if outcome.marks.get(item) == mark]
        reasons += [Reason("judge", item, text) for item in agreed_items if (text := suggestion.reasons.get(item))]
        evidence = Suggestion(
            evidence={item: suggestion.evidence[item] for item in agreed_items & suggestion.evidence.keys()}
        )
    redact = _build_redactor(solution)
    redacted_reasons = tuple(reason._replace(text=redact(reason.text)) for reason in reasons)
    return PracticeFeedback(grade, outcome.marks, outcome.score, redacted_reasons, evidence)


def load_practice(member: Member, handle: str) -> Solution | PracticeFeedback:
    """Return the feedback if `member` has practised on solution `handle`, or the solution if they may.

    Raise NotFound for any other solution.
    """
    solution = get_campaign_solution(member.campaign, handle)
    if grade := solution.practice_grades.filter(person=member.person_id).first():
        return build_practice_feedback(grade)
    if not can_practise(member, solution):
        raise NotFound("This solution is not open to you for practice. Choose another under Practice.")
    return solution
