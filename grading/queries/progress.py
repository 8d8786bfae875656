"""A campaign's grading progress and estimated time remaining."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import pairwise
from statistics import fmean

from django.db.models import Count, F, Sum

from benchmarks.scoring import State
from grading.models import Campaign, Flag, Grade, Member
from grading.queries.solution_counts import count_solutions
from grading.queries.summaries import AttemptSelection, CountEntry, define_count_section, load_totals

RECENT_GRADE_COUNT = 1000
MIN_INTERVAL_COUNT = 5
MAX_GRADE_INTERVAL = timedelta(minutes=15)


@dataclass(frozen=True)
class CampaignProgress:
    """Counts of a campaign's solutions by state, and the measured grading rate."""

    alone: bool
    """Whether second grades are required but there is only one grader."""
    seconds_per_grade: float | None
    solutions: int = 0
    ungraded: int = 0
    waiting: int = 0
    """Solutions that need a second grade."""
    disputed: int = 0
    final: int = 0
    resting: int = 0
    """Open solutions that are deferred until the sampler draws them."""
    grades_left: int = 0
    """Grades that the queued solutions still need."""

    @property
    def seconds_left(self) -> float | None:
        """The estimated time for one annotator to empty the queue, excluding disputes."""
        return None if self.seconds_per_grade is None else self.grades_left * self.seconds_per_grade


def compute_progress(campaign: Campaign) -> CampaignProgress:
    counts: Counter[str] = Counter()
    for group, count in count_solutions(campaign).items():
        counts.update({"solutions": count, group.status: count})
        if group.state == State.OPEN:
            counts["grades_left"] += count * (group.required_count - group.grader_count)
    # No summary reads `resting`, so that switching sampling outdates none. The queue's index covers these queries.
    open_solutions = campaign.solutions.filter(state=State.OPEN)
    if open_solutions.filter(resting__in=[True]).exists():
        grade_count = Sum(F("needed") - F("graders"), default=0)
        queue = open_solutions.filter(resting__in=[False]).aggregate(length=Count("*"), grades=grade_count)
        counts["resting"] = max(counts["ungraded"] + counts["waiting"] - queue["length"], 0)
        counts["grades_left"] = queue["grades"]
    if counts["waiting"]:
        # Two index seeks. DISTINCT would read all the grades of the first grader.
        grader_ids = campaign.grades.order_by("grader_id").values_list("grader_id", flat=True)
        has_single_grader = grader_ids.first() == grader_ids.last()
    else:
        has_single_grader = bool(campaign.double_share and counts["ungraded"]) and campaign.members.count() < 2
    return CampaignProgress(has_single_grader, compute_seconds_per_grade(campaign), **counts)


def compute_member_progress(member: Member) -> CampaignProgress:
    """Return the progress that `member` may see.

    For an annotator, `final` includes the disputed solutions and `disputed` is 0. Separate counts would show whether
    their last grade agreed with the other one, while they can still revise it.
    """
    progress = compute_progress(member.campaign)
    return (
        progress if member.can_adjudicate else replace(progress, final=progress.final + progress.disputed, disputed=0)
    )


def _iter_first_grade_counts(selection: AttemptSelection) -> Iterator[CountEntry]:
    groups = selection.grades.filter(first=True).values_list("solution__model", "solution__problem", "grader")
    for model, problem_id, grader_id, count in groups.annotate(Count("id")):
        yield model, problem_id, (grader_id,), count


FIRST_GRADE_COUNTS = define_count_section("first grade counts", _iter_first_grade_counts)


def count_first_grades(campaign: Campaign) -> dict[int, int]:
    """Return the number of grades that revise no other, including those set aside, by grader id."""
    return {grader_id: count for (grader_id,), count in load_totals(campaign, FIRST_GRADE_COUNTS).items()}


def count_open_flags(campaign: Campaign) -> int:
    return Flag.objects.filter(problem__campaign=campaign, resolved=False).count()


def compute_seconds_per_grade(campaign: Campaign) -> float | None:
    """Return the mean interval between a grader's consecutive recent grades, or None if there are too few.

    Intervals of MAX_GRADE_INTERVAL or more are breaks, and are excluded.
    """
    recent = sorted(campaign.grades.order_by("-id").values_list("grader", "created", "kind")[:RECENT_GRADE_COUNT])
    timestamps = [(grader, created) for grader, created, kind in recent if kind != Grade.Kind.OFFLINE]
    intervals = [
        end - start
        for (previous_grader, start), (next_grader, end) in pairwise(timestamps)
        if previous_grader == next_grader and end - start < MAX_GRADE_INTERVAL
    ]
    # The grades of a group have one timestamp, so only nonzero intervals count towards MIN_INTERVAL_COUNT.
    return (
        fmean(interval.total_seconds() for interval in intervals)
        if sum(map(bool, intervals)) >= MIN_INTERVAL_COUNT
        else None
    )
