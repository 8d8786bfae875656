"""Users' text and formulas as LaTeX that always compiles, with no packages and no command of the user's choosing."""

import re
import unicodedata
from collections import deque
from collections.abc import Iterator

ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)


def _parse_commands(table: str) -> dict[str, str]:
    """Return the command for each character. Each word of `table` is a character followed by its command's name."""
    return {word[0]: word[1:] for word in table.split()}


TEXT_COMMANDS = _parse_commands(
    r"""\textbackslash ~textasciitilde ^textasciicircum <textless >textgreater |textbar `textasciigrave –textendash
    —textemdash ‘textquoteleft ’textquoteright “textquotedblleft ”textquotedblright …ldots †dag °textdegree
    ßss øo ØO łl ŁL æae ÆAE œoe ŒOE ıi"""
)
TEXT_ESCAPES = (
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: f"\\{name}{{}}" for character, name in TEXT_COMMANDS.items()}
    | {"[": "{[}", "*": "{*}"}  # At the start of a row, the line break before them would take them as its options.
    | {"\xa0": "~"}
)
SYMBOLS = _parse_commands(
    """αalpha βbeta γgamma δdelta ϵepsilon εvarepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu νnu ξxi πpi ρrho
    σsigma τtau υupsilon ϕphi φvarphi χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta ΛLambda ΞXi ΠPi ΣSigma ΦPhi ΨPsi ΩOmega
    ≈approx ×times ÷div ±pm ∓mp ≤leq ≥geq ≠neq ≡equiv ∞infty ·cdot ⋯cdots ∘circ →rightarrow ←leftarrow ∈in ∑sum ∏prod
    ⌈lceil ⌉rceil ⌊lfloor ⌋rfloor ⟨langle ⟩rangle ∪cup ∩cap ∅emptyset ⊂subset ⊆subseteq ∣mid"""
)
MATH_SYMBOLS = {
    *SYMBOLS.values(),
    *("le", "ge", "ne", "to", "ldots", "dots", "ast", "vert", "bmod", "quad"),
    *("log", "ln", "lg", "exp", "sin", "cos", "tan", "min", "max", "gcd"),
    *("{", "}", ",", ";", "%", "#"),
}
"""The commands without arguments that a formula may use."""
MATH_TEMPLATES = {
    **dict.fromkeys(("frac", "dfrac", "tfrac"), r"\frac{%s}{%s}"),
    **dict.fromkeys(("binom", "dbinom", "tbinom"), r"{{%s}\choose{%s}}"),
    **{name: f"\\{name}{{%s}}" for name in ("sqrt", "overline", "bar", "hat", "vec", "mathrm", "mathbf", "mathcal")},
    "pmod": r"\pmod{%s}",
    **dict.fromkeys(("left", "right", "displaystyle", "!"), ""),
    " ": "\\ ",
}
"""The output of each command, with one `%s` for each argument."""
MATH_CHARACTERS = {"|": r"\vert ", "*": r"\ast ", "<": "< ", "]": "] ", "−": "-", "'": r"{}^{\prime}"}
"""The spaces and names keep a formula inert in Markdown too."""
MAX_FORMULA_LENGTH, MAX_FORMULA_DEPTH = 500, 10
FORMULA = re.compile(r"(?<!\\)\$\$?([^$]{1,500})\$\$?|\\\((.{1,500}?)\\\)|\\\[(.{1,500}?)\\\]")
MATH_TOKEN = re.compile(r"\\text\{[^\\{}]*\}|\\sqrt\[[^][]*\]|\\[a-zA-Z]+|\\.|\S")


def _escape_character(character: str) -> str:
    if character in TEXT_ESCAPES or character.isascii():
        return TEXT_ESCAPES.get(character, character)
    if character in SYMBOLS:
        return rf"\ensuremath{{\{SYMBOLS[character]}}}"
    base, *marks = list(unicodedata.normalize("NFD", character))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in ACCENTS:
        return rf"\{ACCENTS[marks[0]]}{{{base}}}"
    # XeLaTeX and LuaLaTeX take any character. pdfLaTeX would stop, so it prints the code point.
    return rf"{{\ifdefined\Umathchar {character}\else[U+{ord(character):04X}]\fi}}"


def escape_latex(text: str) -> str:
    """Return LaTeX that prints `text`, which is a single line, literally."""
    return re.sub(r"-(?=-)", "-{}", "".join(map(_escape_character, unicodedata.normalize("NFC", text))))


class _UnsupportedFormulaError(Exception):
    pass


def _parse_sequence(tokens: deque[str], depth: int) -> str:
    """Consume `tokens` up to the next unmatched closing brace."""
    parts, scripts = [], set[str]()
    while tokens and tokens[0] != "}":
        if tokens[0] in "^_":
            if (script := tokens.popleft()) in scripts:
                raise _UnsupportedFormulaError
            scripts.add(script)
            parts.append(f"{script}{{{_parse_atom(tokens, depth + 1)}}}")
        else:
            token, atom = tokens[0], _parse_atom(tokens, depth)
            parts.append(f"{{{atom}}}" if token in ("{", "'") or not atom else atom)
            scripts.clear()
    return "".join(parts)


def _parse_atom(tokens: deque[str], depth: int) -> str:
    """Consume one character, command with its arguments, or group from `tokens`."""
    if not tokens or depth > MAX_FORMULA_DEPTH:
        raise _UnsupportedFormulaError
    token = tokens.popleft()
    if token == "{":
        content = _parse_sequence(tokens, depth + 1)
        if not tokens:
            raise _UnsupportedFormulaError
        tokens.popleft()
        return content
    if token.startswith(r"\text{"):
        return rf"\textrm{{{escape_latex(token[6:-1])}}}"
    if token.startswith(r"\sqrt["):
        index = _parse_atom(deque(["{", *MATH_TOKEN.findall(token[6:-1]), "}"]), depth + 1)
        return rf"\sqrt[{{{index}}}]{{{_parse_atom(tokens, depth + 1)}}}"
    name = token[1:] if token.startswith("\\") else SYMBOLS.get(token)
    if name in MATH_SYMBOLS:
        return f"\\{name} "
    if name in MATH_TEMPLATES:
        template = MATH_TEMPLATES[name]
        if name in ("left", "right") and tokens and tokens[0] == ".":
            tokens.popleft()
        return template % tuple(_parse_atom(tokens, depth + 1) for _ in range(template.count("%s")))
    if token in MATH_CHARACTERS or re.fullmatch(r"[a-zA-Z0-9+=/.,:;!?()\[>-]", token):
        return MATH_CHARACTERS.get(token, token)
    raise _UnsupportedFormulaError


def rebuild_formula(source: str) -> str | None:
    """Return the formula `source` in known commands, or None if it is malformed or has any other command."""
    if len(source) > MAX_FORMULA_LENGTH:
        return None
    tokens = deque(MATH_TOKEN.findall(source))
    try:
        formula = _parse_sequence(tokens, 0)
    except _UnsupportedFormulaError:
        return None
    return None if tokens else re.sub(r"(?<!\\) $", "", formula) or None


def split_formulas(markup: str) -> Iterator[tuple[str, bool]]:
    """Yield each part of `markup`, and whether it is a rebuilt formula. An unsupported formula stays text."""
    if "\\" in markup and not FORMULA.search(markup) and not re.search(r"(?<![\\a-zA-Z])[a-zA-Z]{3}", markup):
        markup = f"${markup}$" if rebuild_formula(markup) else markup  # A formula with no delimiters and no words
    position = 0
    for match in FORMULA.finditer(markup):
        if formula := rebuild_formula(match[match.lastindex or 0]):
            yield markup[position : match.start()], False
            yield formula, True
            position = match.end()
    yield markup[position:], False
