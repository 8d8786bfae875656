"""Parsers for the text of a model's settings. Each takes a `label` that names the flag or variable in errors."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import orjson

from benchmarks.errors import InputError, format_list, quote_value

PROVIDERS = ("openai", "anthropic")
REASONING_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
MAX_SETTING_VALUES = {"concurrency": 500, "timeout": 86_400, "rate": 10**6, "budget": 10**15, "max_tokens": 10**8}
"""The maximum value of each integer setting."""
MAX_JSON_LENGTH = 10_000
RESERVED_FIELDS = frozenset(
    {"model", "messages", "system", "n", "stream", "stream_options", "response_format"}
    | {"max_tokens", "max_completion_tokens", "temperature", "reasoning_effort"}
)
"""The request fields that the adapters or other settings control."""
RESERVED_HEADERS = frozenset({"content-length", "content-type", "transfer-encoding"})
HEADER_NAME_PATTERN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def parse_positive_int(value: object, label: str, maximum: int) -> int:
    """Parse `value` as an integer from 1 to `maximum`. `label` names it in the error message."""
    text = str(value).strip()
    if not (text.isdecimal() and len(text) < 20 and 1 <= int(text) <= maximum):
        raise InputError(f"{label} must be an integer from 1 to {maximum:,}, in digits only, not {quote_value(text)}.")
    return int(text)


def _parse_choice(text: str, label: str, choices: tuple[str, ...]) -> str:
    if text.lower() not in choices:
        raise InputError(f"{label} must be {', '.join(choices[:-1])} or {choices[-1]}, not {quote_value(text)}.")
    return text.lower()


def _parse_temperature(text: str, label: str) -> float:
    try:
        temperature = float(text)
    except ValueError:
        temperature = math.nan
    if not 0 <= temperature <= 2:
        raise InputError(f"{label} must be a number from 0 to 2, not {quote_value(text)}.")
    return temperature


def _parse_thinking(text: str, label: str) -> str | int:
    if text.isdecimal():
        return parse_positive_int(text, label, MAX_SETTING_VALUES["max_tokens"])
    if text.lower() not in ("adaptive", "disabled"):
        raise InputError(f"{label} must be adaptive, disabled or a number of tokens, not {quote_value(text)}.")
    return text.lower()


def _parse_json_object(text: str, label: str) -> dict[str, Any]:
    """Parse `text` as a JSON object. An error never quotes `text`, which may hold a secret."""
    if len(text) > MAX_JSON_LENGTH:
        raise InputError(f"{label} must be at most {MAX_JSON_LENGTH:,} characters, not {len(text):,}.")
    try:
        value = orjson.loads(text)
        orjson.dumps(value)  # It accepts less nesting than `loads`.
    except orjson.JSONDecodeError, orjson.JSONEncodeError:
        value = None
    if not isinstance(value, dict):
        raise InputError(f'{label} must be a JSON object, such as {{"name": "value"}}.')
    return value


def _parse_extra_body(text: str, label: str) -> dict[str, Any]:
    fields = _parse_json_object(text, label)
    if reserved := sorted(fields.keys() & RESERVED_FIELDS):
        raise InputError(f"{label} cannot set {format_list(reserved)}: Olygrade or another setting controls it.")
    return fields


def _parse_headers(text: str, label: str) -> dict[str, str]:
    headers = _parse_json_object(text, label)
    for index, (name, value) in enumerate(headers.items(), 1):
        if not HEADER_NAME_PATTERN.fullmatch(name) or name.lower() in RESERVED_HEADERS:
            raise InputError(f"The name of header {index} in {label} is invalid or reserved.")
        if not (isinstance(value, str) and value.isascii() and value.isprintable()):
            raise InputError(f"The value of {name} in {label} must be a string of printable ASCII characters.")
    return {name: value.strip() for name, value in headers.items()}


def _parse_api_key(text: str, label: str) -> str:
    if not (text.isascii() and text.isprintable()):
        raise InputError(f"{label} contains a non-ASCII or non-printable character. Copy it again.")
    return text


SETTING_PARSERS: dict[str, Callable[[str, str], object]] = {
    **{name: partial(parse_positive_int, maximum=maximum) for name, maximum in MAX_SETTING_VALUES.items()},
    "provider": partial(_parse_choice, choices=PROVIDERS),
    "reasoning_effort": partial(_parse_choice, choices=REASONING_EFFORTS),
    "temperature": _parse_temperature,
    "thinking": _parse_thinking,
    "extra_body": _parse_extra_body,
    "headers": _parse_headers,
    "api_key": _parse_api_key,
}
"""The parser of each setting, by its field in `ModelConfig`."""
