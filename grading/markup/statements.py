"""Compares a solution's statements as text: which are written alike, and whether a later one may replace an answer."""

import re
from collections.abc import Sequence

from benchmarks.answers.extraction import ANSWER_PHRASE, FINAL_ANSWER, SELF_CORRECTION
from benchmarks.solutions.reasoning import BOX
from grading.markup.braces import match_braces

TAIL_LENGTH = 20_000
"""The number of characters at the end of a solution that are searched for a later statement."""
STATEMENT_LENGTH = 200
# Delimiters, spacing and sizes, which do not change what a formula says.
LAYOUT = re.compile(
    r"\\(?:left|right|[bB]igg?[lr]?|displaystyle|boxed|q?quad)(?![A-Za-z])|\\[\[\](),;:! ]|[$~]|\*\*(?![\w(])|\s"
)
UPRIGHT_SUBSCRIPT = re.compile(
    r"_(?:\{\\rm(\w+)\}|\{\\(?:mathrm|text)\{(\w+)\}\}|\{\\mathrm(\w)\}|\\(?:mathrm|text)\{(\w+)\})"
)
ONE_CHARACTER_GROUP = re.compile(r"(?<=[_^])\{(\w)\}")
SPACE_BETWEEN_DIGITS = re.compile(r"(?<=\d)\s+(?=\d)")
RELATION = re.compile(r"=|≈|\\approx|\\simeq")


def normalize_statement(text: str) -> str:
    """Return `text` without its layout, so that statements that differ only in layout are equal."""
    text = LAYOUT.sub("", SPACE_BETWEEN_DIGITS.sub("␣", text)).replace(r"\dfrac", r"\frac").replace(r"\tfrac", r"\frac")
    text = UPRIGHT_SUBSCRIPT.sub(r"_{\1\2\3\4}", text)
    text = ONE_CHARACTER_GROUP.sub(r"\1", text).rstrip(".,")
    while match_braces(text).get(0) == len(text) - 1:
        text = text[1:-1].rstrip(".,")
    return text


def split_statement(text: str) -> tuple[str, str]:
    """Return the name that `text` assigns to, or an empty string, and its last value. Both are normalized."""
    parts = RELATION.split(normalize_statement(text))
    return parts[0] if parts[1:] else "", normalize_statement(parts[-1])


def _may_differ(answer: str, later: str) -> bool:
    """Return whether `later` may give another value to the quantity that `answer` states."""
    (name, value), (later_name, later_value) = split_statement(answer), split_statement(later)
    is_other_quantity = bool(name and later_name) and not (name.endswith(later_name) or later_name.endswith(name))
    return not is_other_quantity and value != later_value


def find_later_statement(
    text: str, span: Sequence[int], other_spans: Sequence[Sequence[int]]
) -> tuple[int, int] | None:
    """Return the range of the last statement in `text` that may replace the answer at `span`, or None.

    That is a later box, announced answer or self-correction. It is not one that overlaps `other_spans`, which are the
    other parts' answers, or that repeats one of them.
    """
    offset = max(span[1], len(text) - TAIL_LENGTH)
    tail, answer = text[offset:], text[span[0] : span[1]]
    closing_offsets = match_braces(tail)
    statements = [(box.end(), closing_offsets.get(box.end() - 1, box.end())) for box in BOX.finditer(tail)]
    unboxed_start = statements[-1][1] if statements else 0
    for phrase in (*FINAL_ANSWER.finditer(tail, unboxed_start), *ANSWER_PHRASE.finditer(tail, unboxed_start)):
        paragraph = tail[phrase.end() : phrase.end() + STATEMENT_LENGTH]
        start = phrase.end() + len(paragraph) - len(paragraph := paragraph.lstrip("*: \n"))
        statements.append((start, start + len(paragraph.partition("\n\n")[0])))
    other_values = {split_statement(text[start:end])[1] for start, end in other_spans}
    candidates = [
        (start, end)
        for start, end in statements
        if start < end
        and not any(first < offset + end and offset + start < last for first, last in other_spans)
        and split_statement(tail[start:end])[1] not in other_values
        and _may_differ(answer, tail[start:end])
    ]
    candidates += (match.span() for match in SELF_CORRECTION.finditer(tail, unboxed_start))
    if not candidates:
        return None
    start, end = max(candidates)
    return offset + start, offset + end
