"""The marks pane: one row per item, with its suggestion, answer check and other graders' marks."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from string import ascii_uppercase
from typing import Any, NamedTuple

from django.utils.safestring import SafeString

from benchmarks.exam import Item, Options, Problem, Step
from benchmarks.items import TOTAL_ID, Cap
from benchmarks.marks import ZERO, format_mark, load_marks
from benchmarks.rubric import Rubric
from grading.markup.items import format_item_tag, list_item_groups, render_item
from grading.markup.problems import render_option
from grading.markup.render import add_maths_delimiters, render
from grading.models import Grade, Suggestion
from grading.models.exams import load_problem
from grading.web.context.problem import render_zoomable_image

PARTIAL_MARK_KEYS = "qwe"


@lru_cache(512)
def _render_options(options: Options, version: str) -> list[tuple[str, SafeString]]:
    """Return each option's letter and HTML. The letter is empty if the options are numbered."""
    return [
        (
            options.label(number) * options.lettered,
            render_option(load_problem(version), value, render_zoomable_image),
        )
        for number, value in enumerate(options.values, 1)
    ]


class MarkButton(NamedTuple):
    mark: str
    label: str
    shortcut_key: str


def _list_mark_buttons(rubric: Rubric, item: Item) -> list[MarkButton]:
    """Return the buttons of `item`. A partial mark or a penalty has a shortcut key."""
    marks = sorted({ZERO, item.points})
    keyed_marks = []
    if isinstance(item, Step):
        marks = list(item.allowed_marks) or sorted({*marks, *(m for m in item.partial_marks if m < item.points)})
        keyed_marks = marks[1:] if item.is_penalty else marks[1:-1]
    keys = dict(zip(keyed_marks, PARTIAL_MARK_KEYS, strict=False))
    return [MarkButton(format_mark(mark), rubric.format_item_mark(item, mark), keys.get(mark, "")) for mark in marks]


def _format_terms(item: Item) -> str:
    """Return everything that determines what `item` earns, such as "Points: 7; allowed marks: 0, 1, 6, 7"."""
    if isinstance(item, Cap):
        return f"Cap: {format_item_tag(item)}"
    allowed_marks = ", ".join(map(format_mark, item.allowed_marks)) if isinstance(item, Step) else ""
    terms = (
        f"Points: {format_mark(item.points)}",
        allowed_marks and f"allowed marks: {allowed_marks}",
        format_item_tag(item),
    )
    return "; ".join(filter(None, terms))


class Opinion(NamedTuple):
    """The mark that a grader or a ruling gave to one item, or None, and its `label` for display."""

    author: str
    mark: str | None
    label: str


class LabelledMarks(NamedTuple):
    """The marks of a grader or a ruling, displayed beside each item."""

    author: str
    marks: Mapping[str, str]


class ItemComment(NamedTuple):
    author: str
    html: SafeString
    imported_mark: str | None
    """The mark that the comment was written about, if a later revision changed that mark."""
    text: str = ""
    """The source of `html`, where the comment can be edited."""


def _render_item_comments(grades: Sequence[Grade]) -> dict[str, list[ItemComment]]:
    """Return the item comments of `grades`, by item id."""
    comments: dict[str, list[ItemComment]] = {}
    for grade in grades:
        if not grade.item_comments:
            continue
        revisions = Grade.objects.filter(solution=grade.solution_id, grader=grade.grader_id, set_aside=False)
        imported = revisions.exclude(kind=Grade.Kind.REVISED).order_by("revision").last() or grade
        for item, text in grade.item_comments.items():
            mark = imported.marks.get(item)
            earlier_mark = None if mark == grade.marks.get(item) else mark
            comments.setdefault(item, []).append(ItemComment(grade.grader.name, render(text), earlier_mark, text))
    return comments


class AnswerCheckDisplay(NamedTuple):
    """The answer checker's result for one answer part."""

    verdict: str
    answer: SafeString
    reason: str


@dataclass(frozen=True)
class MarkRow:
    id: str
    kind: str
    letter: str
    points: str
    html: SafeString | None
    options: list[tuple[str, SafeString]]
    choices: list[MarkButton]
    item: Item
    tag: str
    has_numeric_mark: bool
    """Whether the mark is displayed as a number. The mark of a cap or of an unscored answer is a word."""
    value: str
    value_label: str
    suggested: str | None
    suggested_label: str
    source: str
    """The label that names the origin of the suggested mark."""
    reason: SafeString | None
    check: AnswerCheckDisplay | None
    unsure: bool
    opinions: list[Opinion]
    comments: list[ItemComment]
    folded: bool

    @property
    def terms(self) -> str:
        return _format_terms(self.item)


def build_mark_groups(
    problem: Problem,
    values: Mapping[str, str],
    suggestion: Suggestion | None,
    opinions: Sequence[LabelledMarks] = (),
    unfolded: Collection[str] | None = None,
    grades: Sequence[Grade] = (),
) -> list[dict[str, Any]]:
    """Return the rows of the answer parts and of each scheme, with the item comments of `grades`.

    The inputs start at `values`. If `unfolded` is not None, the rows of all other item ids start hidden.
    """
    comments = _render_item_comments(grades)
    suggestion = suggestion or Suggestion(marks={})
    rule_reasons = {check["reason"] for check in suggestion.checks.values()}
    letters = iter(ascii_uppercase)

    rubric = problem.rubric

    def get_mark(marks: Mapping[str, str], item: Item) -> str | None:
        """Return the mark of `item` in `marks`. The total of a breakdown is its score."""
        if item is rubric.total and (score := rubric.compute_score(load_marks(marks))) is not None:
            return format_mark(score)
        return marks.get(item.id)

    def format_label(marks: Mapping[str, str], item: Item) -> str:
        return "" if (mark := get_mark(marks, item)) is None else rubric.format_item_mark(item, Decimal(mark))

    def build_row(item: Item) -> MarkRow:
        check_result, reason = suggestion.checks.get(item.id), suggestion.reasons.get(item.id, "")
        # If the rules and the judge disagree, the reason contains both explanations and the mark comes from the rules.
        has_both_reasons = any(rule and rule != reason and rule in reason for rule in rule_reasons)
        check = check_result and AnswerCheckDisplay(
            check_result["verdict"],
            render(add_maths_delimiters(check_result["answer"])),
            "" if has_both_reasons else check_result["reason"],
        )
        return MarkRow(
            id=item.id,
            kind=item.kind,
            letter=next(letters, ""),
            points=format_mark(item.points),
            html=None if isinstance(item, Options) else render_item(item),
            options=_render_options(item, problem.version) if isinstance(item, Options) else [],
            choices=_list_mark_buttons(rubric, item),
            item=item,
            tag=format_item_tag(item),
            has_numeric_mark=rubric.has_numeric_mark(item),
            value=values.get(item.id, ""),
            value_label=format_label(values, item),
            suggested=suggestion.marks.get(item.id),
            suggested_label=format_label(suggestion.marks, item),
            source="Suggested" if has_both_reasons else "Judge",
            reason=render(reason) if reason and reason not in rule_reasons else None,
            check=check,
            unsure=item.id in suggestion.unsure,
            opinions=[Opinion(author, get_mark(marks, item), format_label(marks, item)) for author, marks in opinions],
            comments=comments.get(item.id, []),
            folded=unfolded is not None and item.id not in unfolded and item is not rubric.total,
        )

    by_item = [values, comments, *([opinion.marks for opinion in opinions] or [suggestion.marks, suggestion.reasons])]
    item_groups = list_item_groups(problem, has_total=any(TOTAL_ID in mapping for mapping in by_item))
    return [
        {"kind": kind, "title": title, "rows": list(map(build_row, items))}
        for kind, title, items in item_groups
        if items
    ]
