"""Keeps the secrets among a model's request settings, and its server's error messages, out of logs and exports."""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote, quote_plus, unquote, urlsplit

PLACEHOLDER = "[key]"
SECRET_NAME_PATTERN = re.compile(
    r"(?<!prompt_cache_)key|token|secret|passw|auth|credential|cookie|sig(?:nature)?$", re.IGNORECASE
)
"""OpenAI's `prompt_cache_key` is a label, and redacting a word such as "physics" would alter solutions."""
MIN_OPAQUE_LENGTH = 20
"""A header or query value of this length is treated as a secret under any name."""
SERVER_MESSAGE_PATTERN = re.compile(
    r"(The server (?:answered \d+|could not be reached|broke off the reply|sent no chat completion)"
    r"|The connection to the server broke|Asking failed): .*",
    re.DOTALL,
)
"""Each error that ends in the words of a server or an exception. Logs that are already written have these forms too."""


def remove_server_message(error: str) -> str:
    """Return `error` without the server's own message, which may name an account, a quota or a private host."""
    return SERVER_MESSAGE_PATTERN.sub(r"\1.", error)


def iter_field_secrets(value: object, is_secret: bool = False) -> Iterator[str]:
    """Yield each string in the JSON `value` that is nested under a key such as `api_key`."""
    if isinstance(value, Mapping):
        for name, child in value.items():
            yield from iter_field_secrets(child, is_secret or bool(SECRET_NAME_PATTERN.search(name)))
    elif isinstance(value, list):
        for child in value:
            yield from iter_field_secrets(child, is_secret)
    elif is_secret and isinstance(value, str):
        yield value


def iter_parameter_secrets(parameters: Mapping[str, str]) -> Iterator[str]:
    """Yield the secrets among header or query `parameters`, with and without a scheme such as "Bearer"."""
    for name, value in parameters.items():
        if SECRET_NAME_PATTERN.search(name) or len(value) >= MIN_OPAQUE_LENGTH:
            yield value
            if "auth" in name.lower():
                yield value.rpartition(" ")[2]


def iter_userinfo_secrets(url: str) -> Iterator[str]:
    """Yield the password in `url`, or its user name if that is all it has, and the Basic credentials that they form."""
    parts = urlsplit(url)
    username, password = unquote(parts.username or ""), unquote(parts.password or "")
    if secret := password or username:
        yield secret
        yield base64.b64encode(f"{username}:{password}".encode()).decode()


def list_encodings(secret: str) -> list[str]:
    """Return `secret` as it is, and as an error would repeat it inside a URL, JSON or Python's `repr`."""
    return [secret, quote(secret), quote_plus(secret), json.dumps(secret)[1:-1], repr(secret)[1:-1]]


def redact_fields(value: object, secrets: frozenset[str]) -> object:
    """Return the JSON `value` with each string that is one of `secrets` replaced by PLACEHOLDER."""
    if isinstance(value, Mapping):
        return {name: redact_fields(child, secrets) for name, child in value.items()}
    if isinstance(value, list):
        return [redact_fields(child, secrets) for child in value]
    return PLACEHOLDER if isinstance(value, str) and value in secrets else value
