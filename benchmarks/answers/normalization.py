"""Normalizes the notations that models use: Unicode, plain text, Markdown and LaTeX's sizing commands."""

import re
from functools import lru_cache

SCRIPT_CHARACTERS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻₀₁₂₃₄₅₆₇₈₉", "0123456789+-0123456789")
CHARACTER_REPLACEMENTS = str.maketrans(
    {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # Full-width forms
    | dict.fromkeys("−–", "-")
    | dict.fromkeys("\xa0\u2009\u202f\u3000\t\r`", " ")
    | {"。": ";", "、": ",", "µ": "μ", "\u2126": "Ω", "\u212b": "Å", "℃": "°C", "℉": "°F", "√": " sqrt ", "·": "⋅"}
    | {"½": r"\frac{1}{2}", "¼": r"\frac{1}{4}", "¾": r"\frac{3}{4}", "ħ": "ℏ", "☉": "⊙", "’": "'", "′": "'"}
)
GROUPED_DIGITS = re.compile(r"(?<![\d.,^_])(?<![\[(])[1-9]\d{0,2}(?:(?:,|\{,\}|\\,|\\ | )\d{3})+(?![\d]|,\d)")
ARC_MINUTES = re.compile(r"(?<![\d.])(\d{1,3})°(?:\\?[ ,]){0,3}(\d\d?)'(?![\s\\,]{0,6}\d)")
NAME = r"(?:\\[a-zA-Z]{2,12}|[a-zA-Z])(?:_(?:\w|\{[^{}]{1,12}\}))?"
INTERVAL = re.compile(rf"^({NAME}) ?(?:\\in|∈) ?([(\[])([^,;∞]+),(?:\\[ ,])?([^,;∞]+)([)\]])$")
REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\\(?:label|tag|eqref|ref)\*?\{[^{}]{0,80}\}|\\(?:nonumber|notag|displaystyle|textstyle)\b", " "),
        (r"\\(?:left|right)\.|\\(?:left|right|[bB]igg?[lr]?)(?![a-zA-Z])|\\!", ""),
        (r"\\hspace\*?\{[^{}]{0,20}\}", r"\\ "),
        (r"\$|(?<!\\)\\[()\[\]]", " "),
        (r"(?<=[A-Za-z\d)])\*\*(?=[\d(]|-\d)", "^"),
        (r"\*\*", " "),
        (r"\\[lr]?vert(?![a-zA-Z])", "|"),
        (r"\\[dtc]frac", r"\\frac"),
        (r"\\[dt]binom", r"\\binom"),
        (r"\\(?:SI|qty)\{([^{}]{1,40})\}", r"\1\\mathrm"),
        (r"(?:\{\})?\^ ?(?:\\circ|\{ ?\\circ ?\})|\\(?:text)?degree\b", "°"),
        (r"(?<=\d)(?<!\b10)\^(?:[o0]|\{[o0]\})(?![\w.])", "°"),
        (r"(?<=\d)(?:\\?[ ,]){0,3}(\\text\{ ?)?万", r"\\times10^{4}\1"),
        (r"(?<=\d)(?:\\?[ ,]){0,3}(\\text\{ ?)?亿", r"\\times10^{8}\1"),
        (r"(?<=[米弧度])每(?=秒|小时)", "/"),
        (r"‰", r"\\times10^{-3}"),
        (r"\\AA\b|\\mathring\{A\}", "Å"),
        (r"\\(?:textmu|upmu|micro)\b", r"\\mu"),
        (r"(?<!\\)%", r"\\%"),
        (r"(?<=\d)\{,\}(?=\d)", "."),
        (
            r"(?<![\w.,(\[])(?<!_\{)(\d{1,9}),(?=\d{1,9}(?:\\?[ ,]){0,3}(?:\\mathrm|\\times|(?<= )(?!or)\w\w?\b))",
            r"\1.",
        ),
        (r"(?<![\w.])\.(?=\d)", "0."),
        (r"(?<=\d)\.(?= ?\\(?:text|mathrm|times|,))", ""),
        (r"(?<![\w-])[Zz]ero\b", "0"),
        (r"\bdeg(?:rees?)? (?:Celsius|C)\b", "°C"),
        (r"\bsolar mass(?:es)?\b", r"M_\\odot "),
        (r"\blight[ -]years?\b", "ly"),
        (r"\(? ?\b([a-zA-Z] ?= ?\d)(?:, ?\d){1,5}, ?(?:\\[lc]?dots|\.\.\.|…) ?\)?", r" for \1 "),
        (r"\\([ij])math\b", r" \1"),
        (r"(?<![\w.^])(\d{1,30}(?:\.\d{0,30})?)[eE]([+-]?\d{1,3})(?![\w.])", r"{\1\\times10^{\2}}"),
        (r"(?<=\d) ?x ?(?=10\^)", r"\\times"),
        (r"\^\(([^()]{1,80})\)", r"^{\1}"),
        (r"(?:(?<=10)\^|\^(?=-|\d\.\d|\d\d))(-?\d{1,9}(?:\.\d{1,9})?)", r"^{\1}"),
        (r"([_^])(\\(?:text|mathrm)\{[^{}]{0,80}\})", r"\1{\2}"),
        (
            rf"\\partial_\{{?({NAME})\}}?(\^\{{?2\}}?)? ?({NAME})(?= *(?:[-+=]|$))",
            r"\\frac{\\partial\2 \3}{\\partial \1\2}",
        ),
        (r"<=|\\leqslant", r"\\le "),
        (r">=|\\geqslant", r"\\ge "),
        (r"<<", r"\\ll "),
        (r">>", r"\\gg "),
        (r"\+/-", r"\\pm "),
        (r"=[ =]{0,3}=", "="),
    ]
]


def _format_as_inequality(interval: re.Match[str]) -> str:
    name, opener, low, high, closer = interval.groups()
    if r"\infty" in interval[0]:
        return interval[0]
    return f"{low} {'<' if opener == '(' else '≤'} {name} {'<' if closer == ')' else '≤'} {high}"


@lru_cache(4096)
def normalize_latex(text: str) -> str:
    """Rewrite `text` in the canonical LaTeX form that the tokenizer expects."""
    text = text.translate(CHARACTER_REPLACEMENTS)
    text = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻]+", lambda match: f"^{{{match[0].translate(SCRIPT_CHARACTERS)}}}", text)
    text = re.sub("[₀-₉]+", lambda match: f"_{{{match[0].translate(SCRIPT_CHARACTERS)}}}", text)
    text = GROUPED_DIGITS.sub(lambda match: re.sub(r"\D", "", match[0]), text)
    for pattern, replacement in REWRITES:
        text = pattern.sub(replacement, text)
    text = ARC_MINUTES.sub(lambda angle: f"{int(angle[1]) + int(angle[2]) / 60:.2f}°", text)
    return INTERVAL.sub(_format_as_inequality, text.strip())


@lru_cache(4096)
def strip_latex(text: str) -> str:
    """Return `text` normalized, without LaTeX's text commands, braces and spacing."""
    text = re.sub(r"\\(?:text[a-z]{0,6}|math[a-z]{2}|mbox|boxed|bf|rm)(?![a-z])|[{}]", "", normalize_latex(text))
    return " ".join(re.sub(r"\\[ ,;:]|\\q?quad|~", " ", text).split()).strip(" .;")
