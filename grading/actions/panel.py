"""Builds the suggestion that a panel pre-fills from the suggestions of its judges."""

from collections.abc import Sequence
from typing import Any

from benchmarks.exam import Options, Problem
from benchmarks.marks import Marks, format_mark, load_marks
from benchmarks.metrics.panel import compute_panel_marks
from grading.audit.events import PanelRecord

type SuggestionRow = dict[str, Any]
"""The values of SOURCE_COLUMNS for one suggestion."""
SOURCE_COLUMNS = ("id", "judge", "score", "marks", "reasons", "evidence", "unsure", "checks", "key_errors")


def format_panel_name(judges: Sequence[str]) -> str:
    return f"panel of {' + '.join(judges)}"


def _format_conflict(item: str, sources: Sequence[SuggestionRow]) -> str:
    """Return each judge's mark and reason for `item`. Judges are numbered, since a name may be a graded model's."""
    verb = "reads option" if item == Options.id else "gives"
    opinions = (
        f"Judge {number} {verb} {row['marks'][item]}" + (f": {reason}" if (reason := row["reasons"].get(item)) else ".")
        if item in row["marks"]
        else f"Judge {number} gives {format_mark(row['score'])} in total."
        for number, row in enumerate(sources, 1)
    )
    return " ".join(["The judges differ.", *opinions])


def compute_median(problem: Problem, sources: Sequence[SuggestionRow]) -> tuple[Marks, dict[str, Any]]:
    """Return the median marks of `sources`, and the optional values of their `suggestion.made` event.

    Each of `sources` has a score, and they are in order of precedence.
    """
    marks, source_indexes, conflicts = compute_panel_marks(problem, [load_marks(row["marks"]) for row in sources])

    def select_values(column: str) -> dict[str, Any]:
        return {item: value for item, index in source_indexes.items() if (value := sources[index][column].get(item))}

    unsure = {*conflicts, *(item for row in sources for item in row["unsure"])}
    optional_values = {
        "reasons": select_values("reasons") | {item: _format_conflict(item, sources) for item in conflicts},
        "evidence": select_values("evidence"),
        "checks": select_values("checks"),
        "key_errors": {item: error for row in reversed(sources) for item, error in row["key_errors"].items()},
        "unsure": [item for item in problem.items if item in unsure] + sorted(unsure - problem.items.keys()),
        "panel": PanelRecord(
            sources=[row["id"] for row in sources],
            scores=[format_mark(row["score"]) for row in sources],
            conflicts=conflicts,
        ),
    }
    return marks, {key: value for key, value in optional_values.items() if value}
