"""Parses a statement into its sides and relational operators, and finds the label of its quantity."""

import re
from contextlib import suppress
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from benchmarks.answers.quantities import parse_quantity
from benchmarks.answers.tokenizer import VECTOR, Tokens, join_tokens, strip_spaces, tokenize
from benchmarks.answers.verdicts import UnreadableError

MAX_SIDES = 6
LABEL_PATTERN = re.compile(r"n(?:\([^+-]*\))?|\|n\||⟨n⟩|n/n|frac\{n\}\{n\}")


class Relation(NamedTuple):
    """A statement's sides, with one character of `operators` between each two. A bare value has one side."""

    sides: tuple[Tokens, ...]
    operators: str

    @property
    def is_inequality(self) -> bool:
        return bool(self.operators.strip("=≈"))

    @property
    def label(self) -> str:
        """The name of the quantity that is assigned, as v in "v = 5"; empty for any other form."""
        return (
            join_tokens(self.sides[0]) if self.operators and not self.is_inequality and is_label(self.sides[0]) else ""
        )

    @property
    def values(self) -> tuple[Tokens, ...]:
        return self.sides[bool(self.label) :]


def is_label(side: Tokens) -> bool:
    """Return whether `side` names a quantity, as v₁, x(t), |τ| and T₂/T₁ do."""
    pattern = "".join("n" if token.kind in ("name", "word") else token.text for token in strip_spaces(side))
    return bool(LABEL_PATTERN.fullmatch(pattern)) and not parse_quantity(side)


def get_symbols(*sides: Tokens) -> set[str]:
    """Return the symbols in `sides`. A side such as x(t) contributes only x."""
    sequences = [
        strip_spaces(side)[:1] if is_label(side) and join_tokens(side).endswith(")") else side for side in sides
    ]
    return {token.text for sequence in sequences for token in sequence if token.kind == "name"} - {"π"}


@lru_cache(4096)
def is_same_label(left: str, right: str, *, loosely: bool = False) -> bool:
    """Return whether two labels name the same quantity, ignoring symbolic arguments.

    With `loosely`, also ignore a vector arrow and an omitted or abbreviated subscript.
    """
    left, right = (re.sub(r"\([^\d()]*\)$", "", re.sub(r"^frac\{(.*)\}\{(.*)\}$", r"\1/\2", x)) for x in (left, right))
    if loosely and "/" not in left + right:
        left, right = left.replace(VECTOR, ""), right.replace(VECTOR, "")
        short, long = sorted((left, right), key=len)
        abbreviated = re.fullmatch(r".+_[a-zA-Z]{3,}", long) and "_" in short and long.startswith(short)
        return short in (long, re.sub(r"[_(].*", "", long)) or bool(abbreviated)
    return bool(left) and left == right


def _split_restated_value(side: Tokens) -> list[Tokens]:
    """Return both quantities of a `side` such as "255 K (-18 °C)", or an empty list."""
    open_index = max((index for index, token in enumerate(side) if token.text == "("), default=0)
    parts = [side[:open_index], side[open_index + 1 : -1]]
    are_quantities = (
        open_index
        and side[-1].text == ")"
        and all((quantity := parse_quantity(part)) and quantity.unit for part in parts)
    )
    return parts if are_quantities else []


@lru_cache(8192)
def parse_relation(math: str) -> Relation:
    """Split the LaTeX `math` at its top-level relational operators. A label on the right is moved to the left."""
    all_tokens, sides, operators, start, depth = tokenize(math), [], "", 0, 0
    for index, token in enumerate(all_tokens):
        depth += (token.text == "(") - (token.text == ")")
        if token.kind == "sign" and token.text in "=≈<>≤≥≪≫" and not depth:
            sides.append(all_tokens[start:index])
            operators, start = operators + token.text, index + 1
    sides.append(all_tokens[start:])
    if restated := _split_restated_value(sides[-1]):
        sides[-1:], operators = restated, operators + "≈"
    if len(sides) > MAX_SIDES:
        raise UnreadableError("is too long a chain")
    if operators in ("=", "≈") and is_label(sides[1]) and not is_label(sides[0]):
        sides.reverse()
    return Relation(tuple(sides), operators)


def get_labels(math: str) -> list[str]:
    """Return every label that `math` assigns its value to, such as both in "ω₁ = ω₂ = 5"."""
    return (
        [join_tokens(side) for side in takewhile(is_label, parse_relation(math).sides[:-1])] if get_label(math) else []
    )


@lru_cache(4096)
def get_label(math: str) -> str:
    """Return the label of `math`, or an empty string if it has none or cannot be parsed."""
    with suppress(UnreadableError):
        return parse_relation(math).label
    return ""


@lru_cache(4096)
def is_bare_label(math: str) -> bool:
    """Return whether `math` only names a quantity, and gives it no value."""
    with suppress(UnreadableError):
        return is_label(tokenize(math))
    return False
