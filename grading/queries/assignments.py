"""The grading queue and annotators' assignments. No result may reveal a model's name to an annotator."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from django.db import connection
from django.db.models import BooleanField, Exists, Min, OuterRef, Q, QuerySet
from django.db.models.expressions import RawSQL
from django.utils import timezone

from benchmarks.exam import Problem
from benchmarks.scoring import DRAW_RANGE, State, draw_number, is_drawn
from benchmarks.text import digest, to_canonical_json
from grading.exceptions import NotFound
from grading.models import CampaignProblem, Claim, Grade, Member, Solution, Suggestion
from grading.queries.problems import load_solution_problem
from grading.queries.solutions import get_campaign_solution

# Raw SQL, because Django takes several times longer to build these subqueries than the database takes to run them.
# They refer to grading_solution by name, so a query that contains them cannot be used as a subquery.
NOT_GRADED_OR_CLAIMED_SQL = """
    NOT EXISTS (
        SELECT 1 FROM grading_grade g WHERE g.solution_id = grading_solution.id AND g.grader_id = %s AND NOT g.set_aside
    ) AND NOT EXISTS (SELECT 1 FROM grading_claim c WHERE c.solution_id = grading_solution.id AND c.member_id = %s)
    AND NOT EXISTS (
        SELECT 1 FROM grading_practicegrade p WHERE p.solution_id = grading_solution.id AND p.person_id = %s
    )
"""
HAS_CAPACITY_SQL = """
    grading_solution.needed - grading_solution.graders
    > (SELECT COUNT(*) FROM grading_claim c WHERE c.solution_id = grading_solution.id AND c.expires > %s)
"""


@dataclass(frozen=True)
class Assignment:
    """A solution as one grader may see it."""

    solution: Solution
    blind: bool
    suggestion: Suggestion | None
    grade: Grade | None = None
    """The grader's latest grade, if they have already graded the solution."""
    expires: datetime | None = None
    others: tuple[Assignment, ...] = ()
    """The other solutions of the batch, if the solution was assigned in one."""

    @classmethod
    def from_claims(cls, claim: Claim, *others: Claim) -> Assignment:
        solution, suggestion, other_assignments = claim.solution, claim.suggestion, tuple(map(cls.from_claims, others))
        if suggestion and suggestion.version_id != solution.problem.version_id:
            suggestion = None  # It is for a version of the problem that a lead has corrected.
        return cls(solution, claim.blind, suggestion, expires=claim.expires, others=other_assignments)

    @classmethod
    def from_grade(cls, solution: Solution, grade: Grade) -> Assignment:
        return cls(solution, grade.kind == Grade.Kind.BLIND, grade.suggestion, grade)

    @property
    def problem(self) -> Problem:
        return load_solution_problem(self.solution)

    @property
    def stamp(self) -> str:
        """A token that changes whenever the content of the assignment's page changes."""
        problem = self.solution.problem
        displayed = [self.solution.handle, self.suggestion and self.suggestion.pk, self.blind]
        return digest(to_canonical_json([*displayed, problem.version_id, problem.note]))[:16]


def get_assignment(member: Member, handle: str) -> Assignment:
    """Return the assignment for solution `handle`. Raise NotFound unless `member` has claimed or graded it."""
    solution = get_campaign_solution(member.campaign, handle)
    if grade := solution.grades.filter(grader=member.person, set_aside=False).order_by("revision").last():
        return Assignment.from_grade(solution, grade)
    if claim := solution.claims.filter(member=member, ahead=False).first():
        return Assignment.from_claims(claim)
    raise NotFound("This solution has not been assigned to you.")


def list_member_grades(member: Member) -> QuerySet[Grade]:
    """Return the latest grade by `member` of each solution, newest first."""
    later_revisions = Grade.objects.filter(
        solution=OuterRef("solution"), grader=member.person, revision__gt=OuterRef("revision"), set_aside=False
    )
    grades = Grade.objects.filter(~Exists(later_revisions), grader=member.person, campaign=member.campaign)
    return grades.filter(set_aside=False).select_related("solution__problem").order_by("-id")


def build_graded_filter(member: Member) -> Exists:
    """Return a filter for solutions that have a grade by `member` that is not set aside."""
    return Exists(Grade.objects.filter(solution=OuterRef("pk"), grader=member.person_id, set_aside=False))


def list_eligible_solutions(member: Member) -> QuerySet[Solution]:
    """Return the queued solutions that need a grade and that `member` has not graded, claimed or practised on."""
    solutions = Solution.objects.filter(problem__exam__in=member.exams) if member.exams else Solution.objects
    return solutions.filter(
        RawSQL(NOT_GRADED_OR_CLAIMED_SQL, [member.person_id, member.pk, member.person_id], BooleanField()),
        campaign=member.campaign_id,
        state=State.OPEN,
        resting__in=[False],  # Django writes `resting=False` as NOT resting, for which SQLite uses no index.
    )


def list_claimable_solutions(member: Member) -> QuerySet[Solution]:
    """Return the solutions that `member` can claim, in queue order.

    These are the eligible solutions that will still need a grade after every active lease ends in one.
    """
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    return list_eligible_solutions(member).filter(RawSQL(HAS_CAPACITY_SQL, [now], BooleanField())).order_by("place")


def list_position_ranges(problem_ids: Iterable[int]) -> list[tuple[int, int]]:
    """Return the fewest inclusive ranges that hold exactly the queue positions of `problem_ids`, in order."""
    ranges: list[tuple[int, int]] = []
    for pk in sorted(problem_ids):
        is_adjacent = ranges and ranges[-1][1] + 1 == pk * DRAW_RANGE
        ranges.append((ranges.pop()[0] if is_adjacent else pk * DRAW_RANGE, (pk + 1) * DRAW_RANGE - 1))
    return ranges


def select_by_position(campaign_id: int, problem_id: int, *states: State) -> QuerySet[Solution]:
    """Return the problem's solutions that have a text and one of `states`, through the queue's index."""
    (positions,) = list_position_ranges([problem_id])
    return Solution.objects.filter(
        campaign=campaign_id, state__in=states, resting__in=[False, True], place__range=positions
    )


def list_member_problem_ids(member: Member) -> list[int]:
    """Return the ids of the problems of the exams that `member` grades."""
    problems = CampaignProblem.objects.filter(campaign=member.campaign_id)
    return list((problems.filter(exam__in=member.exams) if member.exams else problems).values_list("id", flat=True))


def find_next_position(member: Member) -> int | None:
    """Return the first queue position from the member's last, wrapping around, with a solution that they can claim."""
    ranges = list_position_ranges(list_member_problem_ids(member))  # Other exams' solutions are then not scanned.
    following = [(max(low, member.bookmark), high) for low, high in ranges if high >= member.bookmark]
    preceding = [(low, min(high, member.bookmark - 1)) for low, high in ranges if low < member.bookmark]
    positions = list_claimable_solutions(member).values_list("place", flat=True)
    first_positions = (positions.filter(place__range=bounds).first() for bounds in (*following, *preceding))
    return next((position for position in first_positions if position is not None), None)


def get_position_range(solution: Solution) -> tuple[int, int]:
    """Return the lowest and highest queue position that a solution to the same problem as `solution` can have."""
    first_position = solution.place - solution.place % DRAW_RANGE
    return first_position, first_position + DRAW_RANGE - 1


def is_drawn_blind(member: Member, problem: str, model: str, sample: int) -> bool:
    """Return whether the campaign's seed selects this solution for `member` to grade with no suggestion."""
    campaign = member.campaign
    number = draw_number(campaign.seed, "blind", problem, campaign.get_draw_name(model), sample, member.person_id)
    return is_drawn(number, campaign.blind_share)


def has_seen_suggestion(member: Member, solution: Solution) -> bool:
    """Return whether `member` saw a suggestion for `solution` in any grade or ruling, including those set aside."""
    aided_kinds = (Grade.Kind.CONFIRMED, Grade.Kind.CHANGED, Grade.Kind.GROUP)  # Their suggestion may be withdrawn.
    aided_grades = solution.grades.filter(
        Q(suggestion__isnull=False) | Q(kind__in=aided_kinds), grader=member.person_id
    )
    return aided_grades.exists() or solution.rulings.filter(adjudicator=member.person_id).exists()


@dataclass(frozen=True)
class EmptyQueue:
    """The reasons why a member has no solution to claim."""

    held: int
    """The number of eligible solutions that are leased to other members."""
    held_until: datetime | None
    """When the first of those leases expires."""
    skipped: int
    waiting: int
    """The number of solutions that the member has graded and that need another member's grade."""
    practised: int
    """The number of solutions that need a grade, and that the member cannot grade after practising on them."""


def explain_empty_queue(member: Member) -> EmptyQueue:
    active_claims = Claim.objects.filter(expires__gt=timezone.now())
    leased_ids = list(
        list_eligible_solutions(member).filter(pk__in=active_claims.values("solution")).values_list("pk", flat=True)
    )
    leases = active_claims.filter(solution__in=leased_ids)
    graded = build_graded_filter(member)
    return EmptyQueue(
        held=len(leased_ids),
        held_until=leases.aggregate(first=Min("expires"))["first"],
        skipped=member.claims.filter(skipped=True, solution__state=State.OPEN).count(),
        waiting=member.campaign.solutions.filter(graded, state=State.OPEN).count(),
        practised=member.campaign.practice_grades.filter(person=member.person_id, solution__state=State.OPEN).count(),
    )
