"""The median of several judges' marks for one solution, and the items on which they differ."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from benchmarks.exam import Options, Problem
from benchmarks.marks import Marks
from benchmarks.scoring import find_conflicts, require_score


class PanelMarks(NamedTuple):
    marks: Marks
    sources: dict[str, int]
    """By item, the index of the judge whose mark is used."""
    conflicts: list[str]
    """The items on which the judges differ, except unscored answers. It is empty only if their scores are equal."""


def find_median_index(values: Sequence[Decimal]) -> int:
    """Return the index of a median of `values`. Of two middle values, the one that occurs first is used.

    Their mean may be a mark that the item cannot earn, and always using the lower one would bias the score.
    """
    ordered = sorted(values)
    middle = ordered[(len(values) - 1) // 2], ordered[len(values) // 2]
    return next(index for index, value in enumerate(values) if value in middle)


def compute_panel_marks(problem: Problem, judge_marks: Sequence[Marks]) -> PanelMarks:
    """Return the median of `judge_marks`, which holds each judge's complete marks in order of precedence.

    The median is taken by item if the judges marked the same items. Otherwise all the marks are those of the judge
    with the median score, because marks from different schemes could sum to more than any judge's score.
    """
    unscored_ids = problem.rubric.unscored_ids
    scores = [require_score(problem, marks) for marks in judge_marks]
    item_lists = [[item for item in marks if item != Options.id] for marks in judge_marks]
    if all(set(items) == set(item_lists[0]) for items in item_lists):
        sources = {item: find_median_index([marks[item] for marks in judge_marks]) for item in item_lists[0]}
        # An option is not a quantity, and must be consistent with the mark of the answer.
        if problem.options and Options.id in judge_marks[index := sources.get(problem.answers[0].id, 0)]:
            sources[Options.id] = index
    else:
        index = find_median_index(scores)
        sources = dict.fromkeys(judge_marks[index], index)
    conflicts = find_conflicts(judge_marks) - unscored_ids
    if len(set(scores)) > 1:
        scored_items = sources.keys() - unscored_ids
        conflicts |= {item for item in scored_items if any(item not in marks for marks in judge_marks)}
        conflicts = conflicts or scored_items
    return PanelMarks({item: judge_marks[index][item] for item, index in sources.items()}, sources, sorted(conflicts))
