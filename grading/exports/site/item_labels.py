"""The labels of an item and of its mark on a site."""

from decimal import Decimal

from benchmarks.exam import Problem
from benchmarks.items import Item, Options, Step
from benchmarks.marks import format_mark
from grading.markup.items import format_item_tag


def describe_maximum(problem: Problem, item: Item) -> str:
    """Return the text that follows a mark of `item`, such as "of 0.5" or "at most 3"."""
    if item.id in problem.rubric.unscored_ids:
        return "not scored"
    has_maximum = problem.rubric.has_numeric_mark(item) and not isinstance(item, Options)
    return " ".join(filter(None, (f"of {format_mark(item.points)}" * has_maximum, format_item_tag(item))))


def format_item_mark(problem: Problem, item: Item, mark: Decimal) -> str:
    if isinstance(item, Options):
        return item.label(int(mark)) if mark else "none"
    return problem.rubric.format_item_mark(item, mark)


def classify_item_mark(item: Item, mark: Decimal) -> str:
    """Return "full", "part" or "zero", by how much of its best value `mark` gives `item`."""
    if isinstance(item, Options):
        return "full" if mark == item.key else "zero"
    earned = item.points - mark if isinstance(item, Step) and item.is_penalty else mark
    return "full" if earned == item.points else "part" if earned else "zero"
