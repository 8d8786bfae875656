"""Parsing, formatting and serialization of marks, which are exact decimals."""

import re
import struct
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache

from benchmarks.errors import InputError, quote_value

MAX_DECIMAL_PLACES = 6
ZERO = Decimal(0)
FLOAT_TOLERANCE = Decimal("1e-13")
"""The largest difference that counts as floating-point error: absolute below 1, relative above."""
NUMBER = re.compile(r"[+-]?(?:[0-9]{1,30}(?:[.,][0-9]{0,80})?|[.,][0-9]{1,80})(?:[eE][+-]?[0-9]{1,2})?")
MARK_SEPARATOR = re.compile(r",\s+|[;；，、\s]+")
FULL_WIDTH_TO_ASCII = str.maketrans("０１２３４５６７８９．，。", "0123456789.,.")  # As Chinese keyboards type them.

Marks = dict[str, Decimal]
"""Marks by item id. An item that is absent is unknown, not zero."""


def parse_mark(value: object) -> Decimal:
    """Parse `value` as a non-negative number, written with a decimal point or a decimal comma."""
    # A float comes from a spreadsheet or JavaScript, and has 15 significant digits.
    return _parse_mark_text(f"{value:.15g}" if isinstance(value, float) else str(value).strip())


@lru_cache(4096)
def _parse_mark_text(text: str) -> Decimal:
    text = text.translate(FULL_WIDTH_TO_ASCII)
    if not NUMBER.fullmatch(text):
        raise InputError(f"{quote_value(text)} is not a number")
    number = Decimal(text.replace(",", "."))
    if abs(number) < 10**6:
        number = _remove_float_error(number)
    if number < 0:
        raise InputError(f"{text} is negative")
    if number >= 10**6:
        raise InputError(f"{text} is too large")
    if number != round(number, MAX_DECIMAL_PLACES):
        raise InputError(f"{text} has more than {MAX_DECIMAL_PLACES} decimal places")
    return Decimal(format_mark(abs(number)))


def split_marks(text: str) -> list[str]:
    """Split a list such as "0, 1, 7" or "0,1,7". If it has another separator, as in "0,5; 1", a comma is decimal.

    Raise InputError if a comma could be either, as in "0,1, 7".
    """
    if re.search(r",\s", text) and re.search(r",[0-9]", text):
        raise InputError(
            f'in {quote_value(text)}, a comma could be a separator or a decimal comma; write "0, 1, 7" or "0; 0,5; 1"'
        )
    marks = MARK_SEPARATOR.split(text.strip())
    return list(filter(None, marks if marks[1:] else marks[0].split(",")))


def _remove_float_error(number: Decimal) -> Decimal:
    """Return the decimal that `number` approximates as a float64 or a widened float32, or else `number`."""
    tolerance = FLOAT_TOLERANCE * max(Decimal(1), abs(number))
    if abs(number - (rounded := round(number, MAX_DECIMAL_PLACES))) <= tolerance:
        return rounded
    shortened = f"{number:.6g}"  # A float32 preserves 6 significant digits.
    (widened,) = struct.unpack("f", struct.pack("f", float(shortened)))
    return Decimal(shortened) if abs(number - Decimal(widened)) <= FLOAT_TOLERANCE * abs(number) else number


@lru_cache(4096)
def format_mark(mark: Decimal) -> str:
    """Return `mark` in fixed-point notation, without trailing zeros."""
    return f"{mark.normalize():f}"


def dump_marks(marks: Mapping[str, Decimal]) -> dict[str, str]:
    return {item: format_mark(mark) for item, mark in marks.items()}


_intern_decimal = lru_cache(4096)(Decimal)  # A shared object is hashed once, and pickled once per batch.


def load_marks(stored: Mapping[str, str]) -> Marks:
    return {item: _intern_decimal(mark) for item, mark in stored.items()}
