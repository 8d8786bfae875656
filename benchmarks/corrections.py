"""Corrects a problem's key or scheme, and decides which earlier marks the correction sets aside."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple

from benchmarks.entries import to_text
from benchmarks.errors import ErrorContext, InputError
from benchmarks.exam import AnswerPart, Options, Problem, Scheme, Step
from benchmarks.marks import ZERO, Marks, format_mark, parse_mark
from benchmarks.registry import check_item_ids
from benchmarks.rubric import ScoringRule
from benchmarks.rubric_parser import (
    build_item_ids,
    get_item_kind,
    parse_holistic_item,
    parse_scheme_item,
    parse_scoring_rule,
)
from benchmarks.scoring import check_marks, compute_score, get_option_number
from benchmarks.steps import list_awards, parse_step, replace_first_award

type EditedRows = Sequence[Mapping[str, Any]]


def find_changed_items(old: Problem, new: Problem) -> set[str]:
    """Return the ids of the items that `new` adds, removes or changes."""
    return {item for item in old.items | new.items if old.items.get(item) != new.items.get(item)}


def _is_wrong_under_both_keys(old: Problem, new: Problem, option: int | None) -> bool:
    """Return whether `option` is neither the old key nor the new one, and so is wrong under both."""
    if not (option and old.options and new.options) or option in (old.options.key, new.options.key):
        return False
    return new.answers[0].reference == new.options.values[new.options.key - 1] != new.options.values[option - 1]


def is_affected(old: Problem, new: Problem, marks: Marks) -> bool:
    """Return whether `marks` depend on an item that `new` changes, or give another score under `new`."""
    try:
        if compute_score(new, check_marks(new, marks)) != compute_score(old, marks):
            return True
    except InputError:
        return True
    answer_ids = {part.id for part in old.answers}
    changed_ids = find_changed_items(old, new)
    are_answers_scored = old.rubric.scored_answers and new.rubric.scored_answers
    if are_answers_scored and all(marks.get(part.id) == part.points for part in old.answers):
        # The steps cannot change a score whose answers all have full marks.
        return not changed_ids.isdisjoint({*answer_ids, Options.id})
    if _is_wrong_under_both_keys(old, new, get_option_number(marks)):
        return False
    # A changed step matters even if it is unmarked, because its scheme may now give the highest score.
    return bool(changed_ids)


class MarkingSelection(NamedTuple):
    """The grades, by grader, and the ruling of one solution that are set aside or restored."""

    graders: list[int]
    includes_ruling: bool


def compute_set_aside(
    old: Problem, new: Problem, marks_by_grader: Mapping[int, Marks], ruling_marks: Marks | None
) -> MarkingSelection:
    """Return which of a solution's current grades, and whether its ruling, correcting `old` to `new` sets aside.

    A grade is set aside if its marks are affected. The ruling is set aside if its own marks are affected, or if any
    grade is set aside. `ruling_marks` is None if the solution has no ruling.
    """
    graders = [grader for grader, marks in marks_by_grader.items() if is_affected(old, new, marks)]
    includes_ruling = ruling_marks is not None and (bool(graders) or is_affected(old, new, ruling_marks))
    return MarkingSelection(graders, includes_ruling)


def compute_restored(
    current_graders: Collection[int], set_aside_graders: Collection[int], ruled_revisions: list[list[int]] | None
) -> MarkingSelection:
    """Return which of the grades that a correction set aside, and whether its ruling, a revert restores.

    A grade is restored unless its grader is in `current_graders`, who have a grade that outlasts the revert. The
    ruling is restored if each grader in its `ruled_revisions` then has a grade. `ruled_revisions` is None if the
    correction set no ruling aside, or if a later ruling outlasts the revert.
    """
    graders = [grader for grader in set_aside_graders if grader not in current_graders]
    all_graders = {*current_graders, *graders}
    includes_ruling = ruled_revisions is not None and all(grader in all_graders for grader, _ in ruled_revisions)
    return MarkingSelection(graders, includes_ruling)


def is_ruling_withdrawn(
    ruled_revisions: list[list[int]], grader: int, revision: int, current_graders: Collection[int]
) -> bool:
    """Return whether withdrawing a `revision` by `grader` sets aside the ruling on `ruled_revisions`.

    It does if the ruling rests on that revision, or on a grader who is no longer in `current_graders`.
    """
    return [grader, revision] in ruled_revisions or any(ruled not in current_graders for ruled, _ in ruled_revisions)


def attach_figures(problem: Problem, source: Problem) -> Problem:
    """Return `problem` with each missing figure taken from the figure of `source` that has its number and name."""
    available = {replace(figure, digest=None): figure for figure in source.figures}
    return replace(problem, figures=tuple(available.get(figure, figure) for figure in problem.figures))


def _parse_tolerance(value: object) -> Decimal | None:
    """Parse a relative tolerance: a fraction, a percentage such as "5%", or None for the default."""
    if value is None or value == "":
        return None
    with ErrorContext("tolerance"):
        text = str(value).strip()
        tolerance = parse_mark(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        if tolerance >= 1:
            raise InputError(f"it must be below 100%, not {format_mark(100 * tolerance)}%")
        return tolerance


def _correct_answer(part: AnswerPart, fields: Mapping[str, Any]) -> AnswerPart:
    with ErrorContext(part.id):
        texts: dict[str, Any] = {name: to_text(fields[name], name) for name in ("reference", "unit") if name in fields}
        if texts.get("reference") == "":
            raise InputError("the reference answer is empty")
        tolerance = _parse_tolerance(fields["tolerance"]) if "tolerance" in fields else part.tolerance
        return replace(part, tolerance=tolerance, points=parse_mark(fields.get("points", part.points)), **texts)


def _reconcile_award(problem: Problem, step: Step) -> Step:
    """Return the edited `step` with a text that agrees with its points.

    If only the points were edited, the award in the text follows them. Raise InputError for any other contradiction.
    """
    old_steps = [old for scheme in problem.schemes for old in scheme if not old.is_penalty]
    same_text_points = [old.points for old in old_steps if old.text == step.text]
    if step.points in same_text_points:  # The step has only moved.
        return step
    awards = list_awards(step.text)
    if awards and awards[0] in same_text_points:
        parsed = parse_step(step.id, {"text": replace_first_award(step.text, step.points), "points": step.points})
        step = replace(step, text=parsed.text, partial_marks=parsed.partial_marks)
        awards = list_awards(step.text)
    # A text may state only partial marks, unless it stated the step's total before.
    was_total_stated = any(old.id == step.id and list_awards(old.text)[:1] == [old.points] for old in old_steps)
    if awards and (max(awards) > step.points or (was_total_stated and step.points not in (awards[0], sum(awards)))):
        raise InputError(
            f"its text awards {format_mark(max(awards))}, but its points are {format_mark(step.points)}. "
            "Change one of them, so that they agree."
        )
    return step


def _build_scheme(problem: Problem, number: int, rows: EditedRows) -> Scheme:
    steps = []
    kinds = [get_item_kind(row) for row in rows]
    # A plug-in chooses its own step ids, and marks refer to them.
    old_items = [item for scheme in problem.schemes[number - 1 : number] for item in scheme]
    old_ids = {kind: iter([item.id for item in old_items if item.kind == kind]) for kind in set(kinds)}
    for row, kind, default_id in zip(rows, kinds, build_item_ids(number, kinds), strict=True):
        with ErrorContext(step_id := next(old_ids[kind], default_id)):
            step = parse_scheme_item(step_id, row)
            old_step = problem.items.get(step_id)
            if isinstance(old_step, Step) and replace(step, partial_marks=old_step.partial_marks) == old_step:
                steps.append(old_step)
            else:
                steps.append(step if step.is_penalty else _reconcile_award(problem, step))
    return tuple(steps)


def _replace_holistic_item(problem: Problem, fields: dict[str, Any] | None) -> Problem:
    """Return `problem` marked as a whole, as `fields` describe, exactly if it is scored by steps and has no scheme."""
    if problem.schemes or problem.scoring is not ScoringRule.STEPS:
        return replace(problem, holistic=None)
    if fields is None and problem.holistic:
        return problem
    return replace(problem, holistic=parse_holistic_item(fields or {}, problem.full_mark))


def _validate_rubric(problem: Problem) -> None:
    if (problem.schemes or problem.holistic) and problem.measure != "points":
        raise InputError("An answer to this problem is right or wrong, so it cannot have a scheme.")
    if not problem.items:
        raise InputError("The problem has no reference answer, so it needs a scheme.")
    problem.rubric.validate()
    if problem.answers and (total := sum((part.points for part in problem.answers), ZERO)) != problem.full_mark:
        raise InputError(f"The answer parts add up to {format_mark(total)}, not {format_mark(problem.full_mark)}.")


def build_corrected_problem(
    problem: Problem,
    answers: EditedRows | None = None,
    schemes: Sequence[EditedRows] | None = None,
    key: int | None = None,
    scoring: str | None = None,
    holistic: dict[str, Any] | None = None,
) -> Problem:
    """Return `problem` with the given `answers`, `schemes`, `key`, `scoring` and `holistic`; None changes nothing.

    The rows of `schemes`, and `holistic`, have the keys of an exam file.

    The full mark cannot change, so the exam's cutoffs still apply. Raise InputError if the result is invalid or
    equals `problem`.
    """
    new = replace(problem, scoring=parse_scoring_rule(scoring) or problem.scoring)
    if answers is not None:
        if len(answers) != len(problem.answers):
            raise InputError(f"The problem has {len(problem.answers)} answer parts, not {len(answers)}.")
        new = replace(new, answers=tuple(map(_correct_answer, problem.answers, answers, strict=False)))
    if schemes is not None:
        new = replace(
            new,
            schemes=tuple(_build_scheme(problem, number, rows) for number, rows in enumerate(filter(None, schemes), 1)),
        )
        check_item_ids(new)
    new = _replace_holistic_item(new, holistic)
    if key is not None:
        new = _replace_key(problem, new, key)
    if new.options and new != problem:
        _validate_key(new.options, new.answers[0].reference)
    _validate_rubric(new)
    if not find_changed_items(problem, new) and new.scoring is problem.scoring:
        raise InputError("This is the same as the present version.")
    return new


def _validate_key(options: Options, reference: str) -> None:
    if reference in options.values and reference != options.values[options.key - 1]:
        reference_label, key_label = options.label(options.values.index(reference) + 1), options.label(options.key)
        raise InputError(
            f"The reference answer is option {reference_label}, but the right option is {key_label}. Change both."
        )


def _replace_key(old: Problem, new: Problem, key: int) -> Problem:
    if not old.options or not 1 <= key <= len(old.options.values):
        raise InputError(f"The problem has no option {key}.")
    # The old key's value would contradict the new key.
    if key != old.options.key and new.answers[0].reference == old.answers[0].reference:
        new = replace(new, answers=(replace(new.answers[0], reference=old.options.values[key - 1]),))
    return replace(new, options=replace(old.options, key=key))
