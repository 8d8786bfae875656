"""Chooses the parts of a very long solution that are typeset at once. The others are typeset on request."""

from collections.abc import Iterable, Sequence

from benchmarks.solutions.reasoning import ANSWER_OPENING

MAX_WHOLE_LENGTH = 100_000
EDGE_LENGTH = 10_000
CONTEXT_LENGTH = 2000
PART_LENGTH = 50_000


def find_break(text: str, offset: int) -> int:
    """Return an offset shortly after `offset` at which to divide `text`, preferably the end of a paragraph."""
    if not 0 < offset < len(text):
        return min(max(offset, 0), len(text))
    positions = (text.find(separator, offset, offset + CONTEXT_LENGTH) for separator in ("\n\n", "\n", ". ", " "))
    return next((position + 1 for position in positions if position >= 0), offset)


def select_initial_ranges(text: str, spans: Iterable[Sequence[int]]) -> list[tuple[int, int]]:
    """Return the sorted, disjoint ranges of `text` with its start, its end, its final answer and each of `spans`."""
    if len(text) <= MAX_WHOLE_LENGTH:
        return [(0, len(text))]
    answers = [(offset, offset) for marker in ("\\boxed", ANSWER_OPENING) if (offset := text.rfind(marker)) >= 0]
    targets = [(0, EDGE_LENGTH), (len(text) - EDGE_LENGTH, len(text)), *answers, *map(tuple, spans)]
    ranges: list[tuple[int, int]] = []
    for first, last in sorted(targets):
        start, end = find_break(text, first - CONTEXT_LENGTH - 1), find_break(text, last + CONTEXT_LENGTH)
        if ranges and start <= ranges[-1][1]:
            start, previous_end = ranges.pop()
            end = max(end, previous_end)
        ranges.append((start, end))
    return ranges
