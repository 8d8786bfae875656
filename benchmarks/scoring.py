"""Scoring rules: a solution's score from its marks, and its final marks from its grades and ruling."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from enum import StrEnum
from itertools import combinations
from typing import NamedTuple

from benchmarks.errors import ErrorContext, InputError, format_list, quote_value
from benchmarks.exam import Problem
from benchmarks.items import TOTAL_ID, AnswerPart, Deduction, Options, Step
from benchmarks.marks import ZERO, Marks, format_mark, parse_mark
from benchmarks.text import digest, to_canonical_json

DRAW_RANGE = 10**9
NEGATIVE_NUMBER = re.compile(r"[-\N{MINUS SIGN}\N{EN DASH}][0.,]*[1-9]")


def check_mark(problem: Problem, item_id: str, value: object) -> Decimal:
    """Parse `value` as the mark of `item_id`. Raise InputError if the item cannot earn it; never clamp or round."""
    item = problem.markable_items.get(item_id)
    if item is None:
        raise InputError(
            f"{problem.id} has no item {quote_value(item_id)}; it has {format_list(list(problem.items), 12)}"
        )
    with ErrorContext(item_id):
        if isinstance(item, Deduction) and NEGATIVE_NUMBER.match(text := str(value).strip()):
            raise InputError(f"give the amount deducted as a positive number, not {quote_value(text)}")
        mark = parse_mark(value)
        if isinstance(item, AnswerPart) and mark not in (ZERO, item.points):
            raise InputError(f"an answer part earns 0 or {format_mark(item.points)}, not {format_mark(mark)}")
        if isinstance(item, Options):
            if mark % 1 or mark > len(item.values):
                raise InputError(f"give an option's number, up to {len(item.values)}, or 0 for none of them")
        elif isinstance(item, Step):
            _check_step_mark(item, mark)
    return mark


def _check_step_mark(item: Step, mark: Decimal) -> None:
    if item.allowed_marks and mark not in item.allowed_marks:
        allowed_marks = ", ".join(map(format_mark, item.allowed_marks))
        raise InputError(f"{format_mark(mark)} is not one of the {item.kind}'s allowed marks: {allowed_marks}")
    if mark > item.points:
        raise InputError(f"{format_mark(mark)} is above the {item.kind}'s maximum of {format_mark(item.points)}")


def check_marks(problem: Problem, values: Mapping[str, object]) -> Marks:
    """Validate `values`, the marks by item id, and return them as decimals. None leaves an item unmarked."""
    marks = {item_id: check_mark(problem, item_id, value) for item_id, value in values.items() if value is not None}
    return reconcile_marks(problem, marks)


def reconcile_marks(problem: Problem, marks: Marks) -> Marks:
    """Return `marks`, each of which is valid alone, in their stored form. Raise InputError if they conflict."""
    if problem.rubric.has_total(marks) and not problem.holistic:
        marks = _reconcile_total(problem, marks)
    return infer_option(problem, marks)


def _remove_total(marks: Marks) -> Marks:
    return {item: mark for item, mark in marks.items() if item != TOTAL_ID}


def _reconcile_total(problem: Problem, marks: Marks) -> Marks:
    """Return `marks` without their total if the other items give the same score. Raise InputError if they cannot."""
    total, breakdown = marks[TOTAL_ID], _remove_total(marks)
    if problem.measure == "avg@k":
        if total not in (ZERO, problem.full_mark):
            raise InputError(
                f"an answer to this problem is right or wrong, so the total is 0 or {format_mark(problem.full_mark)}, "
                f"not {format_mark(total)}"
            )
        if len(problem.answers) == 1:
            breakdown = {problem.answers[0].id: total} | breakdown
    score = compute_score(problem, breakdown)
    low, high = problem.rubric.compute_score_range(breakdown) if score is None else (score, score)
    if not low <= total <= high:
        expected = format_mark(low) if low == high else f"from {format_mark(low)} to {format_mark(high)}"
        raise InputError(f"the total is {format_mark(total)}, but the marks of the other items give {expected}")
    return marks if score is None else breakdown


def infer_option(problem: Problem, marks: Marks) -> Marks:
    """Return `marks` with the key's option added if the answer is marked correct.

    Raise InputError if the option in `marks` contradicts the mark of the answer.
    """
    if not problem.options or (mark := marks.get(problem.answers[0].id)) is None:
        return marks
    key = Decimal(problem.options.key)
    option = marks.get(Options.id, key if mark else None)
    if bool(mark) != (option == key):
        raise InputError(f"option {option} is the {'wrong' if mark else 'right'} one, but the answer is marked {mark}")
    return marks if option is None else marks | {Options.id: option}


def get_option_number(marks: Marks | None) -> int | None:
    """Return the number of the option that a solution's answer equals: 0 for none of them, or None if unknown."""
    return int(marks[Options.id]) if marks and Options.id in marks else None


def list_unmarked_items(problem: Problem, marks: Marks) -> list[str]:
    """Return the ids of the fewest items that would complete `marks`, or an empty list if they are complete."""
    return problem.rubric.list_unmarked_items(marks)


def compute_score(problem: Problem, marks: Marks) -> Decimal | None:
    """Return the score of `marks` under the rubric of `problem`, or None if they are incomplete."""
    return problem.rubric.compute_score(marks)


def require_score(problem: Problem, marks: Marks) -> Decimal:
    """Return the score of `marks`. Raise InputError if they are incomplete."""
    total = compute_score(problem, marks)
    if total is None:
        raise InputError(
            f"the marks are incomplete: {format_list(list_unmarked_items(problem, marks), 12)} still to mark"
        )
    return total


def find_conflicts(grades: Sequence[Marks]) -> set[str]:
    """Return the ids of the items to which any two of `grades` give different marks."""
    return {
        item
        for left, right in combinations(grades, 2)
        for item in left.keys() & right.keys()
        if left[item] != right[item]
    }


def are_in_agreement(problem: Problem, grades: Sequence[Marks]) -> bool:
    """Return whether `grades` have the same score and no conflicting mark."""
    return not find_conflicts(grades) and len({compute_score(problem, marks) for marks in grades}) == 1


def get_shared_marks(grades: Sequence[Marks]) -> Marks:
    """Return the marks that are equal in all `grades`."""
    return {item: mark for item, mark in grades[0].items() if all(grade.get(item) == mark for grade in grades)}


def merge_ruling_marks(problem: Problem, agreed: Marks, submitted: Marks) -> Marks:
    """Return a ruling's `submitted` marks with the graders' `agreed` ones. A breakdown replaces an agreed total."""
    marks = agreed | submitted
    if problem.rubric.has_total(agreed) and TOTAL_ID not in submitted:
        breakdown = _remove_total(marks)
        marks = marks if list_unmarked_items(problem, breakdown) else breakdown
    return reconcile_marks(problem, marks)


class State(StrEnum):
    """The grading state of a solution."""

    OPEN = "open"
    DISPUTED = "disputed"
    FINAL = "final"


class Outcome(NamedTuple):
    """A solution's state, with its marks and score if the state is final."""

    state: State
    marks: Marks | None = None
    score: Decimal | None = None
    settled_by: str = ""
    """What made the marks final: "one grade", "agreement", "ruling" or "no answer"."""


NO_ANSWER = Outcome(State.FINAL, {}, ZERO, "no answer")


class LatestRuling(NamedTuple):
    """The marks of a solution's latest ruling, and whether the grades that it was based on are unchanged."""

    marks: Marks
    is_current: bool


def compute_outcome(
    problem: Problem,
    grades: Sequence[Marks],
    ruling: LatestRuling | None,
    required_grades: int,
    *,
    is_appealed: bool = False,
) -> Outcome:
    """Return a solution's outcome. `grades` holds each grader's latest marks, oldest first.

    If `is_appealed` is set, only a ruling makes the marks final.
    """
    if ruling:
        if not ruling.is_current:
            return Outcome(State.DISPUTED)
        return Outcome(State.FINAL, ruling.marks, compute_score(problem, ruling.marks), "ruling")
    if len(grades) < required_grades:
        return Outcome(State.OPEN)
    if is_appealed or not are_in_agreement(problem, grades):
        return Outcome(State.DISPUTED)
    # Use a single grade, because merging two partly marked schemes could score more than either grade.
    marks = max(grades, key=lambda grade: (not problem.rubric.has_total(grade), len(grade)))
    return Outcome(State.FINAL, marks, compute_score(problem, marks), "agreement" if grades[1:] else "one grade")


def draw_number(seed: str, *subject: object) -> int:
    """Return a pseudorandom number below DRAW_RANGE, which anyone can reproduce from `seed` and `subject`."""
    return int(digest(to_canonical_json([seed, *subject]))[:15], 16) % DRAW_RANGE


def rename_draw_name(draw_names: dict[str, str], old: str, new: str) -> None:
    """Update `draw_names` for a rename from `old` to `new`. It maps each renamed model to the name that draws hash."""
    draw_names[new] = draw_names.pop(old, old)


def is_drawn(number: int, fraction: Decimal) -> bool:
    """Return whether `number`, a result of `draw_number`, is in a random sample of size `fraction`."""
    return number < fraction * DRAW_RANGE


def count_required_grades(seed: str, double_fraction: Decimal, problem: str, model: str, sample: int) -> int:
    """Return 2 for a solution in the `double_fraction` that is drawn for double grading, and 1 otherwise."""
    if double_fraction in (0, 1):
        return 1 + int(double_fraction)
    return 2 if is_drawn(draw_number(seed, "double", problem, model, sample), double_fraction) else 1
