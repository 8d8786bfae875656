"""Parses the rubric in one problem's entry of an exam file. `docs/exams.md` describes the format."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from decimal import Decimal
from itertools import zip_longest
from typing import Any

from benchmarks.entries import get_list_field, text_in, to_text
from benchmarks.errors import ErrorContext, InputError, quote_value
from benchmarks.items import TOTAL_ID, AnswerPart, Cap, Deduction, Scheme, Step, Total
from benchmarks.marks import ZERO, format_mark, parse_mark
from benchmarks.rubric import Rubric, ScoringRule
from benchmarks.steps import parse_step
from benchmarks.text import clean_name

RUBRIC_KEYS = ("points", "answer", "answer_type", "unit", "marking")
"""The keys of an entry that `parse_rubric` reads."""
AMOUNT_KEYS = {Step.kind: "points", Deduction.kind: "deduct", Cap.kind: "cap"}
"""For each kind of item in a scheme, the key that identifies it and holds its amount."""
SCHEME_ITEM_KEYS = ("text", *AMOUNT_KEYS.values(), "allowed_marks", "best_of")
HOLISTIC_KEYS = ("text", "allowed_marks")
RULE_CHOICES = (
    '"steps", under which only the marking scheme earns points, as for proofs, or "best-of-answers-and-steps", '
    "under which right final answers earn their points with no working, as in HiPhO"
)


def parse_scoring_rule(value: object) -> ScoringRule | None:
    """Parse the `value` of a "scoring" key. Return None if it is absent or empty."""
    text = to_text(value, "scoring").lower()
    if text and text not in ScoringRule:
        raise InputError(f'"scoring" is {quote_value(value)}, but must be {RULE_CHOICES}')
    return ScoringRule(text) if text else None


def _has_value(fields: Mapping[str, Any], key: str) -> bool:
    return fields.get(key) not in (None, "", [])


def _parse_allowed_marks(fields: dict[str, Any], points: Decimal | None) -> tuple[Decimal, ...]:
    """Return the "allowed_marks" in `fields` in ascending order, with 0. The highest must be `points`, if given."""
    if not _has_value(fields, "allowed_marks"):
        return ()
    values = get_list_field(fields, "allowed_marks")
    with ErrorContext('"allowed_marks"'):
        marks = tuple(sorted({ZERO, *map(parse_mark, values)}))
        if points is not None and marks[-1] != points:
            raise InputError(f"the highest is {format_mark(marks[-1])}, but the maximum is {format_mark(points)}")
    return marks


def get_item_kind(value: object) -> str:
    """Return whether `value`, an element of a scheme in an exam file, is a "step", a "deduction" or a "cap"."""
    kinds = [kind for kind, key in AMOUNT_KEYS.items() if isinstance(value, dict) and _has_value(value, key)]
    if len(kinds) > 1:
        raise InputError(f'an item has only one of "points", "deduct" and "cap", unlike {quote_value(value)}')
    return kinds[0] if kinds else Step.kind


def _parse_penalty(item_id: str, kind: str, fields: dict[str, Any]) -> Step:
    with ErrorContext(f"{kind} {item_id}"):
        if not (text := text_in(fields, "text")):
            raise InputError('"text" is missing')
        if _has_value(fields, "best_of") or (kind == Cap.kind and _has_value(fields, "allowed_marks")):
            raise InputError('only a step can have "best_of", and a cap cannot have "allowed_marks"')
        with ErrorContext(f'"{AMOUNT_KEYS[kind]}"'):
            amount = parse_mark(fields[AMOUNT_KEYS[kind]])
        if kind == Cap.kind:
            return Cap(item_id, text=text, limit=amount)
        if not amount:
            raise InputError('"deduct" must be above 0')
        return Deduction(item_id, amount, text, allowed_marks=_parse_allowed_marks(fields, amount))


def parse_scheme_item(item_id: str, value: object) -> Step:
    """Parse `value`: a step in prose, or an object with SCHEME_ITEM_KEYS that is a step, a deduction or a cap."""
    if not isinstance(value, dict):
        return parse_step(item_id, value)
    if (kind := get_item_kind(value)) != Step.kind:
        return _parse_penalty(item_id, kind, value)
    with ErrorContext(f"step {item_id}"):
        if not _has_value(value, "points") and (allowed_marks := _parse_allowed_marks(value, None)):
            value = value | {"points": allowed_marks[-1]}
    step = parse_step(item_id, value)
    with ErrorContext(f"step {item_id}"):
        group = clean_name(value["best_of"], '"best_of"').lower() if text_in(value, "best_of") else ""
        return replace(step, allowed_marks=_parse_allowed_marks(value, step.points), best_of=group)


def build_item_ids(scheme_number: int, kinds: Iterable[str]) -> list[str]:
    """Return an id for each of `kinds`. Steps (s1.1), deductions (d1.1) and caps (c1.1) are numbered separately."""
    counts: Counter[str] = Counter()
    item_ids = []
    for kind in kinds:
        counts[kind] += 1
        item_ids.append(f"{kind[0]}{scheme_number}.{counts[kind]}")
    return item_ids


def _list_schemes(entry: dict[str, Any]) -> list[list[Any]]:
    marking = get_list_field(entry, "marking")
    return list(filter(None, marking if all(isinstance(scheme, list) for scheme in marking) else [marking]))


def _parse_schemes(entry: dict[str, Any]) -> tuple[Scheme, ...]:
    return tuple(
        tuple(map(parse_scheme_item, build_item_ids(number, map(get_item_kind, values)), values, strict=True))
        for number, values in enumerate(_list_schemes(entry), 1)
    )


def parse_holistic_item(fields: dict[str, Any], full_mark: Decimal) -> Total:
    """Parse `fields`, an object with HOLISTIC_KEYS, as the item of a problem that is marked as a whole."""
    return Total(TOTAL_ID, full_mark, text_in(fields, "text"), allowed_marks=_parse_allowed_marks(fields, full_mark))


def _parse_answers(entry: dict[str, Any], points: list[Decimal]) -> tuple[AnswerPart, ...]:
    references = [to_text(value, "answer") for value in get_list_field(entry, "answer")]
    if not any(references):
        return ()
    if len(references) != len(points):
        raise InputError(f'"answer" has {len(references)} entries, but "points" has {len(points)}')
    if not all(references):
        raise InputError(f"answer {references.index('') + 1} is empty, although others are given")
    types, units = (get_list_field(entry, key)[: len(points)] for key in ("answer_type", "unit"))
    return tuple(
        AnswerPart(f"a{number}", part_points, reference, to_text(answer_type, "answer_type"), to_text(unit, "unit"))
        for number, (part_points, reference, answer_type, unit) in enumerate(
            zip_longest(points, references, types, units), 1
        )
    )


def parse_rubric(entry: dict[str, Any], rule: ScoringRule | None) -> Rubric:
    """Parse and validate the RUBRIC_KEYS of `entry`, to be scored by `rule`.

    If `rule` is None, the entry must not have both answers and a marking, because the two rules would differ.
    """
    with ErrorContext('"points"'):
        points = [parse_mark(value) for value in get_list_field(entry, "points")]
    full_mark = sum(points, ZERO)
    if not full_mark:
        raise InputError('"points" is missing or adds up to 0')
    answers, marking = _parse_answers(entry, points), entry.get("marking")
    schemes = () if isinstance(marking, dict) else _parse_schemes(entry)
    if rule is None:
        if answers and (schemes or isinstance(marking, dict)):
            raise InputError(f'the problem has both answers and a marking scheme, so set "scoring" to {RULE_CHOICES}')
        rule = ScoringRule.BEST_OF_ANSWERS_AND_STEPS if answers else ScoringRule.STEPS
    holistic = None
    if isinstance(marking, dict) or (rule is ScoringRule.STEPS and not schemes):
        with ErrorContext('"marking"'):
            holistic = parse_holistic_item(marking if isinstance(marking, dict) else {}, full_mark)
    rubric = Rubric(full_mark, answers, schemes, rule, holistic)
    rubric.validate()
    return rubric


def list_ignored_marking_keys(entry: dict[str, Any]) -> list[str]:
    """Return the keys within the "marking" of `entry` that `parse_rubric` does not read."""
    if isinstance(marking := entry.get("marking"), dict):
        return sorted(marking.keys() - HOLISTIC_KEYS)
    objects = [value for values in _list_schemes(entry) for value in values if isinstance(value, dict)]
    return sorted({key for fields in objects for key in fields} - set(SCHEME_ITEM_KEYS))
