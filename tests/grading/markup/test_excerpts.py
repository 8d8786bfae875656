import json

import pytest

from grading.markup import excerpts
from grading.markup.excerpts import extract_excerpts
from grading.markup.statements import find_later_statement, normalize_statement


def find_span(text, quote):
    return text.index(quote), text.index(quote) + len(quote)


def test_an_excerpt_is_the_answers_line_with_whole_formulas():
    text = "Work.\n**Answer:** $\\boxed{1}$ or $\\boxed{2}$, surely\nMore.\n\\[\nx = \\boxed{3}\n\\]"
    excerpts = extract_excerpts(text, [find_span(text, digit) for digit in "312"])
    assert [(excerpt.text, excerpt.quoted_text) for excerpt in excerpts] == [
        ("Answer: $\\boxed{1}$ or $\\boxed{2}$, surely", "$\\boxed{1}$ $\\boxed{2}$"),
        ("\\[\nx = \\boxed{3}\n\\]", "\\[\nx = \\boxed{3}\n\\]"),
    ]


@pytest.mark.parametrize(
    ("text", "quote", "expected"),
    [
        ("Work. The speed is:\n\n$$\\boxed{3}$$\nMore.", "3", "The speed is:\n\n$$\\boxed{3}$$"),
        ("Before.\n| Slope | 0 |\nAfter.", "0", "Slope | 0"),
        ("Before.\n-5 is the ratio, or 5%\nAfter.", "ratio", "-5 is the ratio, or 5%"),
        ("Count: **4!** (not 2**3)", "4!", "Count: 4! (not 2**3)"),
        ("word " * 50 + "x = 1 " + "word " * 50, "x = 1", "… " + "word " * 20 + "x = 1" + " word" * 20 + " …"),
    ],
)
def test_an_excerpt_keeps_what_its_meaning_depends_on(text, quote, expected):
    assert [excerpt.text for excerpt in extract_excerpts(text, [find_span(text, quote)])] == [expected]


def test_a_window_gives_the_same_excerpts_as_the_whole_of_a_real_solution(real_data, monkeypatch):
    lines = (real_data / "hipho-solutions/ipho2025.jsonl").read_text("utf-8").split("\n")[:-1]
    texts = [json.loads(line)["response"] for line in lines]
    cases = [(text, [(offset, offset + 5)]) for text in texts if (offset := text.rfind("=")) > excerpts.WINDOW_MARGIN]
    from_windows = [extract_excerpts(*case) for case in cases]
    monkeypatch.setattr(excerpts, "WINDOW_MARGIN", 10**7)
    assert len(cases) > 20
    assert from_windows == [extract_excerpts(*case) for case in cases]


@pytest.mark.parametrize(
    ("left", "right", "is_equal"),
    [
        (r"\[ \boxed{v_{\mathrm{b}} = \dfrac{a}{b}}. \]", r"$v_b=\frac{a}{b}$", True),
        (r"$\left(a\,b\right)^{2}$", "(a b)^2", True),
        ("x = 1 2", "x = 12", False),
        ("x = -1", "x = 1", False),
        ("x^{12}", "x^12", False),
        ("{a}+{b}", "a}+{b", False),
        (r"a \leftarrow b", "a arrow b", False),
        ("M", "m", False),
    ],
)
def test_only_layout_is_ignored_in_a_statement(left, right, is_equal):
    assert (normalize_statement(left) == normalize_statement(right)) == is_equal


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        (r"Rather, $\boxed{v = 4}$.", "v = 4"),
        (r"So $\boxed{4}$.", "4"),
        ("**Final answer:** 4", "4"),
        ("Wait, that is wrong.", "Wait,"),
        (r"Again, $\boxed{v=3}$ and $\boxed{3}$.", None),
        (r"And $\boxed{t = 4}$.", None),
        (r"The other part is $\boxed{OTHER}$.", None),
        ("That is all.", None),
    ],
)
def test_a_later_statement_is_found_only_if_it_may_replace_the_answer(ending, expected):
    text = f"So $v = 3$.\n\n{ending}"
    span = find_later_statement(text, find_span(text, "v = 3"), [find_span(text, "OTHER")] if "OTHER" in text else [])
    assert (span and text[slice(*span)]) == expected
