"""Excerpts: passages of a solution with their context. Only the text near a passage is parsed."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from benchmarks.solutions.reasoning import ANSWER_CLOSING, ANSWER_OPENING, MARKER
from grading.markup.prose import find_markup
from grading.markup.scanner import FormulaSpan
from grading.markup.spans import expand_spans

SECTION_MARKER = re.compile(f"{MARKER.pattern}|{ANSWER_OPENING}|{ANSWER_CLOSING}")
CONTEXT_LENGTH = 100
WINDOW_MARGIN = 1500
"""The minimum number of characters that are parsed on each side of a passage, to find the formulas that it cuts."""
# Bold markers that an excerpt leaves unpaired would show as asterisks. Between two operands they are a power.
EMPHASIS = re.compile(r"(?<![\w)\s])\*\*|(?<=[\w)])\*\*(?![\w(]|-\d)|(?<!\S)\*\*(?! )")
RELATION_OR_WORD = re.compile(r"[=≈<>]|\\(?:approx|sim|propto|[lg]eq?)|(?<![\\{\w])[^\W\d_]{3}|[\u4e00-\u9fff]")
# Signs, such as those of -5 and 5%, which belong to no word.
SYMBOLS = "-−+±%°!()~≈:;,.?"
SENTENCE_END = re.compile(r"[.!?]\s|。")


class Excerpt(NamedTuple):
    text: str
    passages: list[tuple[int, int]]
    """The start and end offsets in `text` of each passage that it was extracted for."""

    @property
    def quoted_text(self) -> str:
        return " ".join(self.text[start:end] for start, end in self.passages)

    @property
    def trailing_text(self) -> str:
        """The context after the last passage."""
        return self.text[max((end for _, end in self.passages), default=0) :]


def _find_paragraph_start(text: str, offset: int) -> int:
    """Return the start of the paragraph, or else of the line, at `offset`, searching back at most WINDOW_MARGIN."""
    if (limit := offset - WINDOW_MARGIN) <= 0:
        return 0
    return next((index for separator in ("\n\n", "\n") if (index := text.rfind(separator, limit, offset)) >= 0), limit)


def _find_context(text: str, start: int, end: int) -> tuple[int, int]:
    """Return the range of the lines that hold `text[start:end]`, cut to CONTEXT_LENGTH on each side of it."""
    lower, upper = max(start - CONTEXT_LENGTH, 0), end + CONTEXT_LENGTH
    line_end = text.find("\n", end, upper)
    return max(text.rfind("\n", lower, start) + 1, lower), upper if line_end < 0 else line_end


def _find_introduction(text: str, start: int) -> int:
    """Return the start of the last non-blank sentence before `start`, searching back at most CONTEXT_LENGTH."""
    lower = max(start - CONTEXT_LENGTH, 0)
    end = lower + len(text[lower:start].rstrip())
    sentence_starts = (match.end() for match in SENTENCE_END.finditer(text, lower, end))
    return max(lower, text.rfind("\n", lower, end) + 1, *sentence_starts)


def _extract_from_window(window: str, spans: Sequence[tuple[int, int]]) -> list[Excerpt]:
    text = SECTION_MARKER.sub(lambda marker: "\n" * len(marker[0]), window).rstrip()
    formulas, substitutions = find_markup(text)
    # As tokens, tags remain whole at the ends of an excerpt.
    tokens = [*formulas, *(FormulaSpan(item.start, item.end, "", False) for item in substitutions)]

    def align_ranges(ranges: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
        return sorted(expand_spans(text, tokens, {str(index): span for index, span in enumerate(ranges)}, ()).values())

    passages = align_ranges((min(start, max(len(text) - 1, 0)), end) for start, end in spans)
    contexts = []
    for passage in passages:
        start, end = _find_context(text, *passage)
        # A bare value does not say which quantity it is.
        is_introduced = any(map(str.isalpha, text[start : passage[0]])) or RELATION_OR_WORD.search(text, start, end)
        contexts.append((start if is_introduced else _find_introduction(text, start), end))
    merged: list[list[int]] = []
    for start, end in align_ranges(contexts):
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(end, merged[-1][1])
        else:
            merged.append([start, end])
    return [_build_excerpt(text, start, end, passages) for start, end in merged]


def _build_excerpt(text: str, start: int, end: int, passages: Sequence[tuple[int, int]]) -> Excerpt:
    before, after = text[:start].rstrip(SYMBOLS), text[end:].lstrip(SYMBOLS + "*")
    start, end = len(before), len(text) - len(after)
    # An ellipsis shows that the line goes on, which may change the meaning.
    prefix = (
        "… " if any(map(str.isalpha, before.rpartition("\n")[2])) and not before.rstrip().endswith((".", "。")) else ""
    )
    suffix = " …" if any(map(str.isalnum, after.partition("\n")[0])) else ""
    content = text[start:end]
    removed_ends = [match.end() for match in EMPHASIS.finditer(content)]

    def shift_offset(offset: int) -> int:
        removed_count = sum(removed_end <= offset - start for removed_end in removed_ends)
        return len(prefix) + offset - start - len("**") * removed_count

    return Excerpt(
        prefix + EMPHASIS.sub("", content) + suffix,
        [(shift_offset(first), shift_offset(last)) for first, last in passages if start <= first < end],
    )


def extract_excerpts(text: str, spans: Iterable[Sequence[int]]) -> list[Excerpt]:
    """Return each of `spans` with its context and complete formulas, in the order of `text`, merging overlaps."""
    clusters: list[list[Sequence[int]]] = []
    for span in sorted(map(tuple, spans)):
        if clusters and span[0] < max(end for _, end in clusters[-1]) + WINDOW_MARGIN:
            clusters[-1].append(span)
        else:
            clusters.append([span])
    excerpts = []
    for cluster in clusters:
        offset = _find_paragraph_start(text, cluster[0][0] - WINDOW_MARGIN)
        window = text[offset : max(end for _, end in cluster) + WINDOW_MARGIN]
        excerpts += _extract_from_window(window, [(start - offset, end - offset) for start, end in cluster])
    return excerpts
