"""A solution to HTML, with headings in place of its reasoning markers and answer tags."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from benchmarks.solutions.reasoning import ANSWER_CLOSING, ANSWER_OPENING, find_blocks, find_leading_blocks
from grading.markup.render import render
from grading.markup.spans import Spans

BOX_LIST = re.compile(r"\s*\[(\s*\$?\\boxed.*[}$])\s*]\s*", re.DOTALL)


class Section(NamedTuple):
    title: str
    start: int
    end: int


def find_sections(text: str) -> Iterator[Section]:
    """Yield the parts of `text` between its markers. A marker in the middle of a sentence stays text."""
    position, leading = 0, set(find_leading_blocks(text))
    for block in find_blocks(text):
        if block in leading or text[block.start - 1] == "\n":
            yield Section("", position, block.start)
            yield Section(
                "Working" if block.is_closed else "Working, unfinished", block.content_start, block.content_end
            )
            position = block.end
    opening = text.rfind(ANSWER_OPENING, position)
    if opening < 0 or (closing := text.find(ANSWER_CLOSING, opening)) < 0:
        yield Section("Answer" if position else "", position, len(text))
        return
    start = opening + len(ANSWER_OPENING)
    box_list = BOX_LIST.fullmatch(text, start, closing)
    yield Section("Conclusion" if position else "", position, opening)
    yield Section("Answer", *(box_list.span(1) if box_list else (start, closing)))
    yield Section("After the answer", closing + len(ANSWER_CLOSING), len(text))


@lru_cache(1)  # A very long solution is rendered in several windows.
def _list_sections(text: str) -> tuple[Section, ...]:
    return tuple(find_sections(text))


def render_solution(text: str, spans: Spans, window: tuple[int, int] | None = None) -> SafeString:
    """Render each section of `text`, or its part within `window`. All offsets are in the whole text."""
    parts = []
    window_start, window_end = window or (0, len(text))
    for title, section_start, section_end in _list_sections(text):
        start, end = max(section_start, window_start), min(section_end, window_end)
        if not text[start:end].strip():
            continue
        if title and start == section_start:
            parts.append(format_html('<h3 class="section-title">{}</h3>', title))
        section_spans = {name: (first - start, last - start) for name, (first, last) in spans.items()}
        parts.append(render(text[start:end], spans=section_spans))
    return mark_safe("".join(parts))
