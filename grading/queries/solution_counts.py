"""Stored counts of a campaign's solutions, and the models that have any."""

from collections.abc import Iterator
from typing import NamedTuple

from django.db.models import Case, Count, Exists, OuterRef, Q, Value, When

from benchmarks.scoring import State
from grading.models import Campaign, Solution, StaleAttempt
from grading.models.summaries import ALL_MODELS
from grading.queries.summaries import (
    AttemptSelection,
    CountEntry,
    define_count_section,
    load_merged_values,
    load_totals,
    parse_counts,
    select_summaries,
)

SUGGESTION_STATUS = Case(
    When(text=None, then=Value("no_answer")),
    When(suggestion=None, then=Value("unseen")),
    When(Q(suggested_score__isnull=False), then=Value("prefilled")),
    When(suggestion__error__gt="", then=Value("failed")),
    default=Value("undecided"),
)


class SolutionClass(NamedTuple):
    """The values by which solutions are counted."""

    exam_id: int
    state: str
    grader_count: int
    required_count: int
    suggestion_status: str
    """A value of SUGGESTION_STATUS."""

    @property
    def status(self) -> str:
        """The state, with open solutions split into "ungraded" and "waiting"."""
        return self.state if self.state != State.OPEN else "waiting" if self.grader_count else "ungraded"


def _count_classes(selection: AttemptSelection, *columns: str) -> Iterator[CountEntry]:
    """Count the selected solutions by their SolutionClass, followed by their values of `columns`."""
    groups = selection.solutions.values_list(
        "model", "problem_id", "state", "graders", "needed", SUGGESTION_STATUS, *columns
    )
    for model, problem_id, *key, count in groups.annotate(Count("id", distinct=bool(columns))):
        if None not in key:
            yield model, problem_id, (selection.layout.exam_ids[problem_id], *key), count


SOLUTION_COUNTS = define_count_section("solution counts", _count_classes)
GRADED_COUNTS = define_count_section("graded counts", lambda selection: _count_classes(selection, "grades__grader"))
"""For each person, the solutions that they have graded, whether or not the grade still counts."""


def count_solutions(
    campaign: Campaign, *, model: str | None = None, grader_id: int | None = None
) -> dict[SolutionClass, int]:
    """Return the number of solutions in each class that has any, of all models and graders unless one is given."""
    if grader_id is None:
        return {SolutionClass(*key): count for key, count in load_totals(campaign, SOLUTION_COUNTS, model).items()}
    counts = load_totals(campaign, GRADED_COUNTS, model)
    return {SolutionClass(*key[:-1]): count for key, count in counts.items() if key[-1] == grader_id}


def count_solutions_by_model(campaign: Campaign) -> dict[str, dict[SolutionClass, int]]:
    """Return the equivalent of `count_solutions` for each model, sorted by name."""
    summaries = sorted(load_merged_values(campaign, SOLUTION_COUNTS).items())
    return {
        model: {SolutionClass(*key): count for key, count in parse_counts(value).items()} for model, value in summaries
    }


def list_model_names(campaign: Campaign) -> list[str]:
    """Return the sorted names of the models that have a solution in `campaign`."""
    has_solution = Exists(Solution.objects.filter(problem__in=campaign.problems.all(), model=OuterRef("model")))
    markers = StaleAttempt.objects.filter(campaign_id=campaign.pk)
    stale = dict(markers.values_list("model", has_solution)) if markers.exists() else {}
    stored = select_summaries(campaign, SOLUTION_COUNTS).exclude(model__in=[ALL_MODELS, *stale])
    return sorted([*stored.values_list("model", flat=True), *filter(stale.get, stale)])
