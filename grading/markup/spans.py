"""Adjusts spans of a text, such as a judge's quotes, so that they do not split a word or a formula."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence

from grading.markup.maths import REFERENCE
from grading.markup.prose import Substitution
from grading.markup.scanner import ENTITY, FormulaSpan, find_formulas

Spans = Mapping[str, Sequence[int]]
"""The start and end character offsets of each span, by name."""

# List numbers and non-word characters are Markdown syntax. A product such as 2*3 is one word.
WORD = re.compile(
    rf"(?P<numbering>^(?:[ \t>*+-]|[0-9]{{1,9}}[.)](?=\s))+)|{REFERENCE.pattern}|{ENTITY.pattern}"
    r"|[^\W_]+(?:\)?\*\(?[^\W_]+)*",
    re.MULTILINE,
)


def _tokenize(
    text: str, formulas: Sequence[FormulaSpan], substitutions: Sequence[Substitution]
) -> list[tuple[int, int]]:
    """Return the start and end offsets of each word and formula in `text`, in order."""
    tokens: list[tuple[int, int]] = []
    position = 0
    ranges = sorted([(*item[:2], True) for item in formulas] + [(*item[:2], False) for item in substitutions])
    for start, end, is_formula in [*ranges, (len(text), len(text), False)]:
        tokens += (word.span() for word in WORD.finditer(text, position, start) if not word["numbering"])
        if is_formula:
            tokens.append((start, end))
        position = end
    return tokens


def expand_spans(
    text: str, formulas: Sequence[FormulaSpan], spans: Spans, substitutions: Sequence[Substitution]
) -> dict[str, tuple[int, int]]:
    """Align each of `spans` to the first and last word or formula that it overlaps. Omit a span that overlaps none."""
    tokens = _tokenize(text, formulas, substitutions) if spans else []
    snapped = {}
    for name, (start, end) in spans.items():
        first = bisect_right(tokens, start, key=lambda token: token[1])
        last = bisect_left(tokens, end, key=lambda token: token[0]) - 1
        if first <= last and start < end:
            snapped[name] = tokens[first][0], tokens[last][1]
    return snapped


def split_trailing_lines(text: str, length: int) -> tuple[str, str]:
    """Split `text` at a newline outside any formula, so that the second part has at most `length` characters."""
    formulas = find_formulas(text)
    for line_break in re.compile("\n").finditer(text, max(len(text) - length, 0)):
        offset = line_break.start()
        if not any(formula.start < offset < formula.end for formula in formulas):
            return text[:offset], text[offset:]
    return text, ""
