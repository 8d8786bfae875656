"""Builds the condition that finds a query in Markdown and LaTeX source, as the text reads once it is typeset.

Neither database's case-insensitive comparison is used for non-ASCII letters: SQLite's ignores them, and PostgreSQL's
depends on its locale. The pattern lists each letter's forms instead.
"""

import re
import unicodedata
from itertools import pairwise

from django.db import connection
from django.db.models import F, Q

from benchmarks.errors import InputError
from grading.db.regex import MatchesRegex

MAX_QUERY_LENGTH = 500
MAX_PREFILTER_TERMS = 3
RARE_LETTERS = "fpgwybvkxjqz"
"""The rarest letters in English text, in descending order of frequency."""
SOURCE_CHARACTERS = frozenset("\\${}*_^`")
"""A query that has one of these is matched against the source, with no markup skipped."""
WHITESPACE = "[ \t\r\n]|\u00a0|\u2009|\u202f"
# No alternative is a prefix of another, so backtracking is linear.
SEPARATOR = (
    rf"(?:{WHITESPACE}|[*_$`~^{{}}]|\\[],;:! ()[]"
    r"|\\(?:text(?:bf|it|rm)?|math(?:rm|bf|it)|emph|boxed|operatorname)\{)"
)
TOKEN_PATTERN = re.compile(r"[0-9]+|[^\W\d_²³¹\u0370-\u03ff\u2070-\U0001d7ff]+|\S")
"""Markup may occur between tokens. Greek letters, sub- and superscripts and CJK characters are one token each."""
EQUIVALENT_FORMS = (
    ("-", "−", "–", "‐"),
    ("'", "’", "‘"),
    ('"', "“", "”"),
    ("×", r"\times"),
    ("·", "⋅", r"\cdot"),
    ("≈", r"\approx"),
    ("≠", r"\neq", r"\ne"),
    ("≤", r"\leq", r"\le"),
    ("≥", r"\geq", r"\ge"),
    ("±", r"\pm"),
    ("∞", r"\infty"),
    ("°", "∘", r"\circ"),
    ("√", r"\sqrt"),
    ("→", r"\to", r"\rightarrow"),
    ("∂", r"\partial"),
    ("∫", r"\int"),
    ("∑", r"\sum"),
    ("ℏ", "ħ", r"\hbar"),
    ("%", r"\%"),
    ("μ", "\u00b5"),
    ("ω", "\u2126"),
    ("σ", "ς"),
    ("е", "ё"),
)
FORMS_BY_CHARACTER = {form: forms for forms in EQUIVALENT_FORMS for form in forms if len(form) == 1}


def _list_forms(character: str) -> list[str]:
    """Return the strings that `character` matches, with ASCII letters in lower case."""
    forms = {character, character.casefold(), unicodedata.normalize("NFKC", character)}
    forms |= {equivalent for form in forms for equivalent in FORMS_BY_CHARACTER.get(form.lower(), ())}
    forms |= {cased for form in forms for cased in (form.lower(), form.upper())}
    forms |= {unicodedata.normalize("NFD", form) for form in forms}
    for form in list(forms):
        name = unicodedata.name(form, "") if len(form) == 1 else ""
        if (letter := name.removeprefix("GREEK SMALL LETTER ")) != name and letter.isalpha():
            letter = letter.replace("LAMDA", "LAMBDA")  # Unicode's spelling differs from LaTeX's.
            forms |= {f"\\{letter}", f"\\var{letter}"}
    return sorted({form.encode().lower().decode() for form in forms})


def _escape_form(form: str) -> str:
    r"""Return the pattern for `form`. A LaTeX command must end there, so that `\le` does not match `\left`."""
    return re.escape(form) + ("(?![a-z])" if form.startswith("\\") and form[1:].isalpha() else "")


def _build_token_pattern(token: str) -> str:
    alternatives = (list(map(_escape_form, _list_forms(character))) for character in token)
    return "".join(forms[0] if len(forms) == 1 else f"(?:{'|'.join(forms)})" for forms in alternatives)


def _build_pattern(query: str) -> str:
    """Return the regular expression for `query`, in the syntax that Python and PostgreSQL share."""
    if SOURCE_CHARACTERS.intersection(query):
        return f"(?:{WHITESPACE})+".join(map(_build_token_pattern, query.split()))
    tokens = list(TOKEN_PATTERN.finditer(query))
    pattern = _build_token_pattern(tokens[0][0])
    for previous, token in pairwise(tokens):
        is_word_break = previous.end() < token.start() and previous[0].isalnum() and token[0].isalnum()
        pattern += SEPARATOR + ("+" if is_word_break else "*") + _build_token_pattern(token[0])
    return pattern


def _list_literal_terms(query: str) -> list[str]:
    """Return the longest substrings of `query` that every match contains, up to ASCII case."""
    literal_text = "".join(character if len(_list_forms(character)) == 1 else " " for character in query)
    terms = literal_text.split() if SOURCE_CHARACTERS.intersection(query) else TOKEN_PATTERN.findall(literal_text)
    return sorted(dict.fromkeys(terms), key=len, reverse=True)[:MAX_PREFILTER_TERMS]


def _find_rarest_suffix(term: str) -> str:
    """Return the suffix of `term`, of two or more characters, that starts with its rarest letter in RARE_LETTERS.

    Return `term` if it has none. SQLite's LIKE takes time for each occurrence of the first character of its pattern.
    """
    if not (term.isascii() and term.isalpha()):
        return term
    suffixes = (term[index:] for index in range(len(term) - 1))
    return max(suffixes, key=lambda suffix: RARE_LETTERS.find(suffix[0].lower()), default=term)


def build_search_condition(field: str, query: str) -> Q:
    """Return the condition that the text in `field` contains `query`, which must not be blank."""
    if len(query) > MAX_QUERY_LENGTH:
        raise InputError(f"The search has {len(query):,} characters, and can have {MAX_QUERY_LENGTH:,}.")
    query = unicodedata.normalize("NFC", query.strip())
    terms = _list_literal_terms(query)
    # LIKE rejects most rows without a call into Python.
    suffixes = map(_find_rarest_suffix, terms[:1] if connection.vendor == "sqlite" else [])
    prefilter = Q(*[Q(**{f"{field}__icontains": term}) for term in dict.fromkeys([*suffixes, *terms])])
    if terms == [query]:
        return prefilter
    non_ascii = [character for character in "".join(query.split()) if not character.isascii()]
    required = min(map(_list_forms, non_ascii), key=len, default=[])
    return prefilter & Q(MatchesRegex(F(field), _build_pattern(query), required))
