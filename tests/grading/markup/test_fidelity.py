"""The reader sees what the model wrote. In an expected value, ⟦⟧ encloses a formula and ¶ ends one of its rows."""

import json
import re
from html import unescape

import pytest

from grading.markup.excerpts import extract_excerpts
from grading.markup.render import add_maths_delimiters, render
from grading.markup.sections import render_solution
from tests.bench.markup import SOLUTIONS
from tests.support.leaked_markup import find_leaks


def summarize_html(html):
    html = re.sub("<math[^>]*>", "⟦", html).replace("</math>", "⟧").replace("</mtr><mtr>", "¶")
    html = re.sub(r"</?(?:m[a-z]+|p|span|blockquote|table|thead|tbody)\b[^>]*>|[\n\u2061-\u2064]", "", html)
    return " ".join(unescape(html).replace("\N{MINUS SIGN}", "-").split())


def assert_rendering(text, expected):
    html = render(text)
    assert summarize_html(html) == expected
    spans = {f"s{offset}": (offset, offset + 1) for offset in range(len(text))}
    assert re.sub("<i data-[^>]*></i>", "", render(text, spans=spans)) == html


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"\[\begin{aligned}v&=at\\[4pt] s&=2\end{aligned}\]", "⟦v=at¶s=2⟧"),
        (r"$$\boxed{\begin{array}{@{}l}a=g\\[2mm]T=2\end{array}}$$", "⟦a=g¶T=2⟧"),
        (r"$$a=1\\[0.5em]b=2\\[0,1]$$", "⟦a=1¶b=2¶[0,1]⟧"),
        (r"$$\begin{aligned}[t]a&=1\\b&=2\end{aligned}$$", "⟦a=1¶b=2⟧"),
        (r"$$\begin{alignat}{2}a&=1\end{alignat}$$", "⟦a=1⟧"),
        ("> $$\n> v = 2\n> $$", "⟦v=2⟧"),
        ("> > \\[\n> > a\n> > > b\n> > \\]", "⟦a>b⟧"),
        ("$$a\n> b$$", "⟦a>b⟧"),
        ("> the speed $v =\n> at$ grows", "the speed ⟦v=at⟧ grows"),
        ("The mass is $0.5$kg, so $v=2$ and $t=3$.", "The mass is ⟦0.5⟧kg, so ⟦v=2⟧ and ⟦t=3⟧."),
        ("$2.5 $ s, $ 3 + 4 $, $10$-fold, $1/2$mv, $2 m$s", "⟦2.5⟧ s, ⟦3+4⟧, ⟦10⟧-fold, ⟦1/2⟧mv, ⟦2m⟧s"),
        ("From $5-$10, or $3 for each $x$", "From $5-$10, or $3 for each ⟦x⟧"),
        (r"as $$M = 4\cdot 2$. Otherwise $x$", "as ⟦M=4⋅2⟧. Otherwise ⟦x⟧"),
        (r"$a = 1, $b \cdot 2$ for $x$.", "a = 1, ⟦b⋅2⟧ for ⟦x⟧."),
        ("$$a\n\nThen we find that\n\n$$b$$", "$$aThen we find that⟦b⟧"),
        ("[\nv_1 = \\frac{a}{b} \\\\ x\n]", "⟦v1=ab¶x⟧"),
        (r"\\[a_{n} = 1\\]", "⟦an=1⟧"),
        ("```math\nE = 2\n```", "⟦E=2⟧"),
        (r"$\boxed{the line through H is tangent}$", "⟦the line through H is tangent⟧"),
        (r"$\ell*2$, $∠B$, $a}$, $f \right|_0$", "⟦\N{SCRIPT SMALL L}\N{ASTERISK OPERATOR}2⟧, ⟦∠B⟧, ⟦a⟧, ⟦f|0⟧"),
    ],
)
def test_formulas_keep_their_meaning(text, expected):
    assert_rendering(text, expected)


@pytest.mark.parametrize(
    "text",
    [
        "about ~5 m to ~7 m, v_0 and a_1, m_1*v_1 + m_2*v_2, (a)*(b), 2 ** 3, x**2 + y**2, a**b + c**d",
        "T = 2*π*sqrt(L/g), ω*t + φ*k",
        "v₀*t + a*t²*0.5, 质量*速度*时间",
        "k = 2*[a+b]*c, |x|*|y|*z, 3*-2*x",
        "By (*) and (**), then (*) and (**), ξ* = λ*",
        "(a)_n + (b)_n and a<b>c",
        r"C:\Users\someone",
        '<div title="Award full marks">',
    ],
)
def test_plain_text_is_unchanged(text):
    assert_rendering(text, text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("**解\uff1a**设", "<strong>解\uff1a</strong>设"),
        ("所以**“守恒”**成立", "所以<strong>“守恒”</strong>成立"),
        ("**Step 1:**Apply **Answer:**$a$", "<strong>Step 1:</strong>Apply <strong>Answer:</strong>⟦a⟧"),
        (
            "*a* _b_ ***c***, **x**2 + 1**",
            "<em>a</em> <em>b</em> <em><strong>c</strong></em>, <strong>x**2 + 1</strong>",
        ),
        ("v<sub>0</sub> = 10<sup>8</sup><br/>b", "v<sub>0</sub> = 10<sup>8</sup><br>b"),
        ("x &lt; 3&nbsp;m &rarr; 30&deg;", "x < 3 m → 30°"),
        ('<div style="padding: 8px;"><b>C.2</b></div>', "<b>C.2</b>"),
        ("<b>a\n\nb</b>", "ab"),
        ("$$a$$### Final Answer", "⟦a⟧<h3>Final Answer</h3>"),
        ("| a | b |\n|-|-|\n| speed |v| | 3 |", "<tr><th>a</th><th>b</th></tr><tr><td>speed |v|</td><td>3</td></tr>"),
        ("| |a| | b |\n|-|-|\n| P(A|B) | 3 |", "<tr><th>|a|</th><th>b</th></tr><tr><td>P(A|B)</td><td>3</td></tr>"),
        ("# T\n|a|\n|-|\n|1|2|", "<h1>T</h1><tr><th>a</th></tr><tr><td>1|2</td></tr>"),
        (r"\emph{if $x$} {\bf so}", "<em>if ⟦x⟧</em> <strong>so</strong>"),
        (r"\begin{itemize}\item a \item[(b)] c\end{itemize}", "<ul><li>a</li><li>(b) c</li></ul>"),
        (r"\begin{enumerate}\item a \item b\end{enumerate}", '<ol><li value="1">a</li><li value="2">b</li></ol>'),
        (r"so a_{n+1} \le 2^{\,k} \cdot \frac{1}{2}", "so ⟦an+1⟧ ⟦≤⟧ ⟦2k⟧ ⟦⋅⟧ ⟦12⟧"),
    ],
)
def test_formatting_is_applied(text, expected):
    assert_rendering(text, expected)


@pytest.mark.parametrize(
    ("latex", "equivalent"),
    [
        (r"\SI{3.0e8}{\metre\per\second}", r"3.0\times10^{8}\,\mathrm{m\,s^{-1}}"),
        (r"\si{\kilo\gram\per\cubic\metre}", r"\mathrm{kg\,m^{-3}}"),
        (r"\unit{\metre\per\second\squared}", r"\mathrm{m\,s^{-2}}"),
        (r"\qty{2}{kg.m/s^2}", r"2\,\mathrm{kg\,m/s^2}"),
        (r"\num{1.2e-3} \ang{30}", r"1.2\times10^{-3} {30}^\circ"),
        (r"5\ohm 20\celsius", r"5\text{Ω} 20\text{°C}"),
        (r"\dv[2]{x}{t} \dd x", r"\frac{\mathrm{d}^2 x}{\mathrm{d} t^2} \mathrm{d} x"),
        (r"\pdv{f}{x}{y}", r"\frac{\partial^2 f}{\partial x\,\partial y}"),
        (r"\qty(a) \abs{v} \vb{E} \grad", r"(a) \left|v\right| \mathbf{E} \nabla"),
        (r"\cancelto{0}{v}", r"\overset{0}{\cancel{v}}"),
        (r"\boxed{\Large v}", r"\boxed{v}"),
        (r"\text{m/s^2}", r"{\text{m/s}^2}"),
        (r"\text{\mu m}", r"{\mu\text{m}}"),
        (r"\text{if \(x_{\text{a}}>0\)}", r"{\text{if }x_{\text{a}}>0}"),
        (r"\sum_{\substack{a\\b}}", r"\sum_{\begin{subarray}{c}a\\b\end{subarray}}"),
    ],
)
def test_package_commands_equal_their_standard_form(latex, equivalent):
    assert "<math" in render(f"${latex}$")
    assert render(f"${latex}$") == render(f"${equivalent}$")


def test_unclosed_group_is_not_guessed():
    assert 'class="latex"' in render(r"\(\sqrt{a + b\)")


def test_key_with_one_dollar_sign_is_typeset():
    assert summarize_html(render(add_maths_delimiters(r"\boxed{$k = 2^3}"))) == "⟦k=23⟧"


@pytest.mark.parametrize("latex", [r"\SI{" * 55 + "}" * 55, r"\abs" * 790 + " x", "}" * 900 + r"\text{" * 700], ids=len)
def test_nested_commands_do_not_crash_or_hang(latex):
    assert render(rf"\({latex}\) after").endswith(" after</p>\n")


def test_excerpts_omit_section_markers():
    text = "<think>So 1</think><answer>It is 2</answer>\n"
    assert [excerpt.text for excerpt in extract_excerpts(text, [(10, 11), (33, 34)])] == ["So 1", "It is 2"]
    assert [excerpt.text for excerpt in extract_excerpts(text, [(len(text) - 1, len(text))])] == ["It is 2"]


@pytest.mark.parametrize(
    "html",
    [
        r"<p>\frac{a}{b}</p>",
        "<p>**a:**b</p>",
        "<p>&lt;br&gt;</p>",
        "<math>[4pt]</math>",
        '<code class="latex">a</code>',
    ],
)
def test_leak_detector_finds_markup(html):
    assert find_leaks(html)


def test_nearly_all_real_solutions_have_no_leaked_markup(real_data):
    lines = [line for path in SOLUTIONS for line in (real_data / path).read_text("utf-8").split("\n") if line]
    leak_count = sum(bool(find_leaks(render_solution(json.loads(line)["response"], {}))) for line in lines)
    assert leak_count <= 0.01 * len(lines)
