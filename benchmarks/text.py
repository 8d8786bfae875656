"""Normalization of users' text and JSON, so that all databases, pages and digests treat them identically."""

import codecs
import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any, cast

import orjson

from benchmarks.errors import InputError, quote_value
from benchmarks.marks import format_mark

MAX_NAME_LENGTH = 150
SCALAR_TYPES = (str, int, Decimal, type(None))
"""The types of JSON value that are accepted for a text field."""
INVALID_CHARACTER = re.compile("[\x00\ud800-\udfff]")
CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
FORMULA_START = re.compile(r"'*[=+\-@]")


def select_encoding(start: bytes, encoding: str | None = None) -> str:
    """Return the codec for a file that begins with `start`: its BOM's, else `encoding`, else UTF-8."""
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return "utf-8-sig" if start.startswith(codecs.BOM_UTF8) else encoding or "utf-8"


def check_encoding(encoding: str | None) -> None:
    """Raise InputError unless `encoding` is empty or names a text codec."""
    try:
        b"text".decode(encoding or "utf-8", "ignore")
    except LookupError, ValueError:
        raise InputError(
            f"The encoding {quote_value(encoding)} is unknown; use a name such as cp1252 or gbk."
        ) from None


def sanitize_text(text: str) -> str:
    """Return `text` with LF for CRLF, and U+FFFD for the NULs and lone surrogates that databases reject."""
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    if "\x00" not in text:
        with suppress(UnicodeEncodeError):  # Many times faster than searching for surrogates.
            text.encode()
            return text
    return INVALID_CHARACTER.sub("\ufffd", text)


def clean_name(value: object, field_name: str) -> str:
    """Validate and normalize `value`, the one-line name of a model, problem, user or campaign.

    `field_name` identifies the value in error messages.
    """
    if type(value) not in SCALAR_TYPES:
        raise InputError(f"the {field_name} must be text, not {quote_value(value)}")
    name = "" if value is None else str(value).strip()
    if not name.isascii():  # Equivalent Unicode forms must not split one model into two.
        name = unicodedata.normalize("NFC", name).replace("\xa0", " ")
    if not name:
        raise InputError(f"the {field_name} is missing")
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(f"the {field_name} {quote_value(name)} has more than {MAX_NAME_LENGTH} characters")
    if CONTROL_CHARACTER.search(name):
        raise InputError(f"the {field_name} {quote_value(name)} must be one line, with no tab or control character")
    return name


def escape_cell(text: str) -> str:
    """Prefix an apostrophe to `text` if a spreadsheet would evaluate it as a formula in a CSV cell."""
    return "'" + text if FORMULA_START.match(text) else text


def unescape_cell(text: str) -> str:
    """Remove the apostrophe that `escape_cell` added to `text`."""
    return text[1:] if text.startswith("'") and FORMULA_START.match(text) else text


_DECODER = json.JSONDecoder(parse_float=Decimal)


def parse_json(text: str) -> Any:
    """Parse `text` as JSON, with Decimal in place of float."""
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text.rstrip() else ""
        raise InputError(f"not valid JSON ({error.msg}: {line}column {error.colno})") from None
    except RecursionError, ValueError, InvalidOperation:
        raise InputError("the JSON is nested too deeply or holds a number that is too long") from None


def _to_primitive(value: object) -> object:
    return format_mark(value) if isinstance(value, Decimal) else list(cast(Iterable[object], value))


def to_canonical_json(value: Any) -> str:
    """Serialize `value` as canonical JSON for digests: sorted keys, no spaces, and decimals as strings."""
    return orjson.dumps(value, _to_primitive, orjson.OPT_SORT_KEYS).decode()


def digest(content: str | bytes) -> str:
    """Return the hexadecimal SHA-256 hash of `content`."""
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()


def sanitize_file_name(text: str) -> str:
    """Return `text` as a portable part of a file name, short enough for one name to contain two such parts."""
    return re.sub(r"[^\w.-]+", "-", text).strip(".-").encode()[:90].decode(errors="ignore") or "sheet"


def format_exam_name(exam_id: str) -> str:
    """Return the name that pages, tables and charts show for `exam_id`."""
    return exam_id.replace("_", " ")
