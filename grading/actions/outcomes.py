"""Keeps each solution's stored state and final score consistent with its grades and rulings."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from grading.models import Solution
from grading.models.grading_state import OUTCOME_COLUMNS, GradingState
from grading.queries.problems import load_solution_problem


def store_outcomes(solutions: Iterable[Solution], grading_states: Mapping[int, GradingState]) -> None:
    """Recompute and store the OUTCOME_COLUMNS of `solutions`."""
    store_outcome_columns(
        {s.pk: grading_states[s.pk].compute_columns(load_solution_problem(s), s.needed) for s in solutions}
    )


def store_outcome_columns(values_by_id: Mapping[int, tuple[object, ...]]) -> None:
    """Store the values of OUTCOME_COLUMNS for each solution id, with one UPDATE for each distinct outcome."""
    ids_by_outcome: dict[tuple[object, ...], list[int]] = defaultdict(list)
    for solution_id, values in values_by_id.items():
        ids_by_outcome[values].append(solution_id)
    for values, ids in ids_by_outcome.items():
        Solution.objects.filter(pk__in=ids).update(**dict(zip(OUTCOME_COLUMNS, values, strict=True)))
