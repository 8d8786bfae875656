"""Disputes and rulings. No result may reveal a model's name to an adjudicator."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet

from benchmarks.errors import format_list
from benchmarks.exam import Problem
from benchmarks.marks import Marks
from benchmarks.scoring import State, find_conflicts, get_shared_marks
from grading.exceptions import Forbidden, NotFound
from grading.models import Grade, Member, Role, Ruling, Solution
from grading.models.grading_state import GradingState, load_grading_state
from grading.queries.assignments import build_graded_filter
from grading.queries.counted_rows import CountedRows
from grading.queries.problems import load_solution_problem
from grading.queries.solution_counts import count_solutions
from grading.queries.solutions import get_campaign_solution


def _map_adjudicators_by_exam(member: Member) -> dict[int, frozenset[int]]:
    """Return, for each exam id of the campaign of `member`, the ids of the members who adjudicate it.

    An exam that is assigned to no adjudicator or lead falls back to the leads, and failing that to every adjudicator.
    """
    adjudicators = list(Member.objects.filter(campaign=member.campaign_id).exclude(role=Role.ANNOTATOR))
    fallback = frozenset(other.pk for other in adjudicators if other.is_lead) or frozenset(
        other.pk for other in adjudicators
    )
    return {
        exam_id: frozenset(other.pk for other in adjudicators if not other.exams or exam_id in other.exams) or fallback
        for exam_id in member.campaign.exams.values_list("id", flat=True)
    }


def list_adjudicated_exams(member: Member) -> list[int]:
    """Return the ids of the exams whose disputes go to `member`."""
    return [exam_id for exam_id, member_ids in _map_adjudicators_by_exam(member).items() if member.pk in member_ids]


def _filter_adjudicable(member: Member, solutions: QuerySet[Solution]) -> QuerySet[Solution]:
    """Return the `solutions` that `member` may rule on.

    Those that `member` did not grade come first, followed by those that every adjudicator of their exam graded.
    """
    exam_ids_by_pool = defaultdict(list)
    for exam_id, member_ids in _map_adjudicators_by_exam(member).items():
        if member.pk in member_ids:
            exam_ids_by_pool[member_ids].append(exam_id)
    graded = Grade.objects.filter(solution=OuterRef(OuterRef("pk")), grader=OuterRef("person"), set_aside=False)
    adjudicable = Q(pk__in=[])
    for member_ids, exam_ids in exam_ids_by_pool.items():
        impartial = Exists(Member.objects.filter(~Exists(graded), pk__in=member_ids))
        adjudicable |= Q(problem__exam__in=exam_ids) & (Q(own=False) | Q(~impartial))
    return solutions.annotate(own=build_graded_filter(member)).filter(adjudicable).order_by("own", "place")


def list_open_disputes(member: Member) -> QuerySet[Solution]:
    """Return the open disputes that `member` may rule on."""
    disputed = member.campaign.solutions.filter(state=State.DISPUTED)
    if not disputed.filter(resting__in=[True]).exists():  # The queue's index then has them in the order of `place`.
        disputed = disputed.filter(resting__in=[False])
    return _filter_adjudicable(member, disputed.select_related("problem"))


def split_by_ownership(disputes: QuerySet[Solution]) -> tuple[QuerySet[Solution], QuerySet[Solution]]:
    """Return the `disputes` that their adjudicator did not grade, and the rest. Neither needs a sort of all rows."""
    return disputes.filter(Q(own=False)).order_by("place"), disputes.filter(Q(own=True)).order_by("place")


class DisputeList(NamedTuple):
    rows: CountedRows[Solution]
    reserved_count: int
    """The disputes in the member's exams that go to someone else, because the member graded them."""
    other_exam_count: int


def count_disputes(member: Member, disputes: QuerySet[Solution]) -> DisputeList:
    """Return `disputes`, which are `list_open_disputes(member)` with any annotations, with their counts."""
    campaign, exam_ids = member.campaign, list_adjudicated_exams(member)
    counts: Counter[bool] = Counter()
    for group, count in count_solutions(campaign).items():
        counts[group.exam_id in exam_ids] += count * (group.state == State.DISPUTED)
    others, own = split_by_ownership(disputes)
    graded_count = own_count = 0
    if any(group.state == State.DISPUTED for group in count_solutions(campaign, grader_id=member.person_id)):
        graded = campaign.solutions.filter(build_graded_filter(member), state=State.DISPUTED)
        graded_count, own_count = graded.filter(problem__exam__in=exam_ids).count(), own.count()
    rows = CountedRows([(others, max(counts[True] - graded_count, 0)), (own, own_count)])
    return DisputeList(rows, graded_count - own_count, counts[False])


def list_latest_rulings(member: Member) -> QuerySet[Ruling]:
    """Return the latest ruling on each solution that `member` may rule on, newest first."""
    later_rulings = Ruling.objects.filter(solution=OuterRef("solution"), pk__gt=OuterRef("pk"))
    visible_solutions = _filter_adjudicable(member, member.campaign.solutions.filter(pk=OuterRef("solution")))
    rulings = Ruling.objects.filter(Exists(visible_solutions), ~Exists(later_rulings), set_aside=False)
    return rulings.select_related("solution__problem", "adjudicator").order_by("-id")


def require_adjudicable(member: Member, solution: Solution, grading_state: GradingState) -> None:
    """Raise Forbidden unless `member` adjudicates the exam of `solution`, and is impartial if anyone who does is."""
    member_ids = _map_adjudicators_by_exam(member)[solution.problem.exam_id]
    if member.pk not in member_ids:
        raise Forbidden("This dispute is in an exam that is not assigned to you. A lead can change that under Team.")
    if member.person_id in grading_state.grades_by_grader:
        others = Member.objects.filter(pk__in=member_ids).exclude(person__in=list(grading_state.grades_by_grader))
        if names := list(others.order_by("id").values_list("person__name", flat=True)):
            raise Forbidden(f"You graded this solution, so its dispute goes to someone else: {format_list(names)}.")


@dataclass(frozen=True)
class Dispute:
    """A solution with its current grades, compared item by item."""

    solution: Solution
    grading_state: GradingState

    @property
    def problem(self) -> Problem:
        return load_solution_problem(self.solution)

    @property
    def _marks(self) -> list[Marks]:
        return [grade.exact_marks for grade in self.grading_state.grades]

    @property
    def agreed(self) -> Marks:
        """The marks that are equal in every grade."""
        return get_shared_marks(self._marks)

    @property
    def differing(self) -> list[str]:
        """The ids of items that have different marks, or that only some graders marked."""
        marked = {item for marks in self._marks for item in marks} - self.agreed.keys()
        return [item for item in self.problem.markable_items if item in marked]

    @property
    def conflicting(self) -> list[str]:
        """The ids of items that have different marks. A ruling must mark each of them."""
        conflicting_items = find_conflicts(self._marks)
        return [item for item in self.problem.items if item in conflicting_items]


def load_dispute(member: Member, handle: str) -> Dispute:
    """Return the dispute over solution `handle`, whether it is open or has a ruling.

    Raise NotFound for any other solution, because its grades are hidden from adjudicators.
    """
    solution = get_campaign_solution(member.campaign, handle)
    if solution.state != State.DISPUTED and not Ruling.objects.filter(solution=solution, set_aside=False).exists():
        raise NotFound("This solution is not in dispute. Its graders may have come to agree.")
    grading_state = load_grading_state(solution)
    require_adjudicable(member, solution, grading_state)
    return Dispute(solution, grading_state)
