"""Groups and renders a problem's items, for the marks pane and the published site."""

from collections.abc import Sequence
from functools import lru_cache

from django.utils.safestring import SafeString

from benchmarks.exam import Problem
from benchmarks.items import AnswerPart, Cap, Deduction, Item, Step
from benchmarks.marks import format_mark
from grading.markup.render import add_maths_delimiters, render


def format_tolerance(part: AnswerPart) -> str:
    """Return the tolerance of `part` as a percentage, or "" if it has the default."""
    return "" if part.tolerance is None else f"{format_mark(100 * part.tolerance)}%"


@lru_cache(4096)
def render_item(item: AnswerPart | Step) -> SafeString:
    if isinstance(item, Step):
        return render(item.text, undelimited=True)
    details = {"unit": add_maths_delimiters(item.unit), "tolerance": format_tolerance(item)}
    suffix = "".join(f"\u2003({name}: {value})" for name, value in details.items() if value)
    return render(add_maths_delimiters(item.reference) + suffix)


def format_item_tag(item: Item) -> str:
    """Return the label that says how the mark of `item` counts, or "" if it is simply added."""
    if isinstance(item, Cap):
        return f"at most {format_mark(item.limit)}"
    if isinstance(item, Deduction):
        return "deduction"
    return f"best of: {item.best_of}" if isinstance(item, Step) and item.best_of else ""


def list_item_groups(problem: Problem, *, has_total: bool) -> list[tuple[str, str, Sequence[Item]]]:
    """Return the kind, title and items of each section. `has_total` adds the total that may replace a breakdown."""
    rubric = problem.rubric
    answers: list[Item] = [*problem.answers, *([problem.options] if problem.options else [])]
    groups: list[tuple[str, str, Sequence[Item]]] = [
        ("answers", "Final answers", answers) if rubric.scored_answers else ("unscored", "Final answers", answers)
    ]
    for number, scheme in enumerate(problem.schemes, 1):
        groups.append(("scheme", f"Scheme {number}" if problem.schemes[1:] else "Marking scheme", scheme))
    if rubric.holistic:
        groups.append(("holistic", "The whole solution", [rubric.holistic]))
    elif has_total and rubric.total:
        groups.insert(0, ("total", "A total with no breakdown", [rubric.total]))
    return groups
