import json
import random
import re

import pytest

from grading.markup.render import render, render_raw
from grading.markup.spans import split_trailing_lines

ANCHOR = re.compile(r'<i data-(?:from|to)="[^"]*"></i>')


def get_highlighted_text(text, quote):
    start = text.index(quote)
    html = render(text, spans={"s": (start, start + len(quote))})
    assert ANCHOR.sub("", html) == render(text)
    match = re.search(r'data-from="s"></i>(.*)<i data-to="s"', html, re.DOTALL)
    return match and re.sub(r"<[^>]*>", "", match[1])


@pytest.mark.parametrize(
    ("text", "quote", "expected"),
    [
        ("So $a+b$ and then $c+d$ follow.", "b$ and then $c", "a+b and then c+d"),
        ("## **Step one:** go\n\n1. first\n2. second", "## **Step", "Step"),
        ("1. first\n2. second", "2. sec", "second"),
        ("| a | b |\n|--|--|\n| 1 | 2 |", "| 1 | 2 |", "1\n2"),
        ("It is 2*3*4 here", "*3", "2*3*4"),
        ("so\n\\[x\\]\nthen", "\\[x\\]", "x"),
        ("😀 emoji, 则 $v$ 为零。", "则 $v", "则 v"),
        ("a\n\n---\n\nb", "---", None),
    ],
)
def test_a_quote_is_anchored_around_whole_words_and_formulas(text, quote, expected):
    assert get_highlighted_text(text, quote) == expected


def test_anchors_change_nothing_else_in_real_solutions(real_data):
    generator = random.Random(1)
    for path in ("hipho-solutions/ipho2025.jsonl", "combigraph/solutions.jsonl"):
        for line in (real_data / path).read_text("utf-8").split("\n")[:-1]:
            text = json.loads(line)["response"]
            starts = [generator.randrange(len(text) + 1) for _ in range(40)]
            spans = {f"s{start}": (start, start + generator.randrange(200)) for start in starts}
            assert ANCHOR.sub("", render(text, spans=spans)) == render(text)


def test_raw_text_is_escaped_and_out_of_range_spans_are_tolerated():
    assert render_raw("<b> & c", {"a1": (1, 99)}) == '&lt;<i data-from="a1"></i>b&gt; &amp; c<i data-to="a1"></i>'
    assert render("a", spans={"a1": (5, 9)}) == render("a")


def test_the_end_of_a_context_is_never_cut_from_inside_a_formula():
    assert split_trailing_lines("long start\n$$a\nb$$\nend", 10) == ("long start\n$$a\nb$$", "\nend")
