"""Model endpoints and request settings. They come only from the server's environment and the command line."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from benchmarks.errors import InputError, format_list, quote_value
from benchmarks.text import clean_name, digest
from grading.providers.redaction import (
    PLACEHOLDER,
    iter_field_secrets,
    iter_parameter_secrets,
    iter_userinfo_secrets,
    list_encodings,
    redact_fields,
)
from grading.providers.setting_parsers import MAX_SETTING_VALUES as MAX_SETTING_VALUES
from grading.providers.setting_parsers import SETTING_PARSERS
from grading.providers.setting_parsers import parse_positive_int as parse_positive_int

DEFAULT_JUDGE_NAME = "default"
JUDGE_PREFIX = "OLYGRADE_JUDGE_"
SOLVER_PREFIX = "OLYGRADE_SOLVER_"
NAMED_JUDGE_PATTERN = re.compile(rf"{JUDGE_PREFIX}([A-Z0-9][A-Z0-9_]*)_(?:URL|MODEL)")
LIMIT_SETTINGS = ("concurrency", "timeout", "rate", "budget")
"""Every model inherits these from the default judge."""
CREDENTIAL_SETTINGS = ("api_key", "headers")
SERVER_SETTINGS = (*CREDENTIAL_SETTINGS, "provider")
"""These apply only to the URL that they were set for."""
SAMPLING_SETTINGS = ("max_tokens", "temperature", "reasoning_effort", "thinking", "extra_body")
"""These change a model's replies, and are never inherited."""


@dataclass(frozen=True)
class ModelConfig:
    """The endpoint, credentials and request settings of a model, for both `judge` and `solve`."""

    url: str = field(repr=False)
    model: str
    api_key: str = field(default="", repr=False)
    provider: str = "openai"
    concurrency: int = 4
    timeout: int = 600
    """The maximum number of seconds with no data from the server."""
    rate: int | None = None
    """The maximum number of requests per minute."""
    budget: int | None = None
    """The maximum number of tokens per run."""
    max_tokens: int | None = None
    temperature: float | None = None
    reasoning_effort: str | None = None
    thinking: str | int | None = None
    """Anthropic's thinking type, or its budget in tokens."""
    extra_body: Mapping[str, Any] = field(default_factory=dict, repr=False, hash=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    backoff: float = 1
    """Seconds before the first retry. The delay doubles for each further retry."""
    name: str = DEFAULT_JUDGE_NAME
    """The name by which a page, the API or a command selects one of the server's judges."""

    @property
    def base_url(self) -> str:
        """`url` without its query."""
        return self.url.partition("?")[0]

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.url).query, keep_blank_values=True))

    @cached_property
    def endpoint(self) -> str:
        """A digest of `url`, `model`, the sampling settings and `name`.

        It matches a run to a judge, without storing a URL that may hold a password. `name` separates judges that
        differ only in credentials or limits, so that a key can be rotated during a run. Runs store the digest, so a
        change needs a migration.
        """
        model_digest = digest(f"{self.url}\n{self.model}")
        settings = [f"{name}={value}" for name in SAMPLING_SETTINGS if (value := self.sampling.get(name)) is not None]
        if self.name != DEFAULT_JUDGE_NAME:
            settings.append(f"name={self.name}")
        return digest("\n".join([model_digest, *settings])) if settings else model_digest

    @property
    def sampling(self) -> dict[str, Any]:
        """The settings to record with the replies, without secrets. None or no key means the server's default."""
        temperature = None if self.temperature is None else f"{self.temperature:g}"
        # A JSON string, because the audit log has no floats.
        extra_body = self.extra_body and json.dumps(redact_fields(self.extra_body, self._secrets), sort_keys=True)
        optional = {
            "reasoning_effort": self.reasoning_effort,
            "thinking": self.thinking,
            "extra_body": extra_body and self.redact_secrets(extra_body, min_length=7),
            "header_names": sorted(name.lower() for name in self.headers),
        }
        required = {"provider": self.provider, "temperature": temperature, "max_tokens": self.max_tokens}
        return required | {name: value for name, value in optional.items() if value}

    @cached_property
    def _secrets(self) -> frozenset[str]:
        secrets = {self.api_key, *iter_userinfo_secrets(self.url), *iter_field_secrets(self.extra_body)}
        secrets |= {*iter_parameter_secrets(self.headers), *iter_parameter_secrets(self.query)}
        return frozenset(encoded for secret in secrets if secret for encoded in list_encodings(secret))

    def redact_secrets(self, text: str, min_length: int = 4) -> str:
        """Return `text` without the secrets of this configuration, which some servers echo in their errors.

        A secret shorter than `min_length` is not redacted.
        """
        for secret in sorted(self._secrets, key=len, reverse=True):
            if len(secret) >= min_length:
                text = text.replace(secret, PLACEHOLDER)
        return text


def _get_variable(prefix: str, setting: str) -> str:
    return os.environ.get(prefix + setting.upper(), "").strip()


def _read_variables(prefix: str, names: Iterable[str]) -> dict[str, Any]:
    """Return the parsed value of each setting in `names` that has an environment variable with `prefix`."""
    texts = {name: _get_variable(prefix, name) for name in names}
    return {name: SETTING_PARSERS[name](text, prefix + name.upper()) for name, text in texts.items() if text}


def _normalize_url(url: str) -> str:
    base_url, separator, query = url.strip().partition("?")
    return base_url.rstrip("/").removesuffix("/chat/completions").removesuffix("/messages") + separator + query


def _build_config(url: str, model: str, sources: list[tuple[str, Iterable[str]]], flags: dict[str, Any]) -> ModelConfig:
    """Return the configuration of `model` at `url`.

    `sources` pairs a variable prefix with the settings to read from it. `flags` take precedence, then the first source.
    """
    try:
        parts = urlsplit(url := _normalize_url(url))
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and url.isprintable()
    except ValueError:
        is_valid = False
    if not is_valid:
        raise InputError("The model's URL must be an HTTP or HTTPS URL, such as http://127.0.0.1:11434/v1.")
    settings: dict[str, Any] = {
        name: parse(str(flags[name]).strip(), "--" + name.replace("_", "-"))
        for name, parse in SETTING_PARSERS.items()
        if flags.get(name) is not None
    }
    for prefix, names in sources:
        settings |= _read_variables(prefix, [name for name in names if name not in settings])
    settings.setdefault("provider", "anthropic" if parts.hostname == "api.anthropic.com" else "openai")
    if settings.get("thinking") and settings["provider"] != "anthropic":
        raise InputError(
            "The thinking setting is for Anthropic's API. For other servers, set the reasoning effort, "
            'or an extra body such as {"enable_thinking": true}.'
        )
    return ModelConfig(url, clean_name(model, "model's name"), **settings, name=flags.get("name", DEFAULT_JUDGE_NAME))


def _find_judge_prefixes() -> dict[str, str]:
    """Return the variable prefix of each of the server's judges by name, starting with the default judge."""
    matches = (NAMED_JUDGE_PATTERN.fullmatch(variable) for variable, text in os.environ.items() if text.strip())
    named = {name.lower(): f"{JUDGE_PREFIX}{name}_" for name in sorted(match[1] for match in matches if match)}
    return ({DEFAULT_JUDGE_NAME: JUDGE_PREFIX} if _get_variable(JUDGE_PREFIX, "model") else {}) | named


def _get_judge_url(prefix: str) -> str:
    return _normalize_url(_get_variable(prefix, "url") or _get_variable(JUDGE_PREFIX, "url"))


def _list_server_sources(url: str, prefixes: Iterable[str]) -> list[tuple[str, Iterable[str]]]:
    """Return the sources of credentials for `url`: those of `prefixes` whose judge has that URL."""
    return [(prefix, SERVER_SETTINGS) for prefix in prefixes if _get_judge_url(prefix) == _normalize_url(url)]


def is_other_endpoint(url: str, name: str | None = None) -> bool:
    """Return whether judge `name` has a URL that differs from `url`, in which case its key must not be sent."""
    prefix = _find_judge_prefixes().get(name or DEFAULT_JUDGE_NAME, JUDGE_PREFIX)
    return _get_judge_url(prefix) not in ("", _normalize_url(url))


def load_judge_config(
    url: str | None = None, model: str | None = None, *, name: str | None = None, **flags: Any
) -> ModelConfig:
    """Return the configuration of the server's judge `name`, overridden by the other arguments.

    With no `name` it is the default judge, or the first named one if neither that nor `model` is set.
    """
    prefixes = _find_judge_prefixes()
    if name and name.lower() not in prefixes:
        known = f"It has {format_list(list(prefixes))}." if prefixes else "It has none."
        raise InputError(f"The server has no judge named {quote_value(name)}. {known}")
    name = name.lower() if name else DEFAULT_JUDGE_NAME if model else next(iter(prefixes), DEFAULT_JUDGE_NAME)
    prefix = prefixes.get(name, JUDGE_PREFIX)
    url, model = url or _get_judge_url(prefix), model or _get_variable(prefix, "model")
    if not url or not model:
        subject = "No judge is set" if prefix == JUDGE_PREFIX else f"The judge {name} is incomplete"
        raise InputError(f"{subject}: it needs {prefix}URL and {prefix}MODEL.")
    own_settings = (*LIMIT_SETTINGS, *SAMPLING_SETTINGS, *(() if is_other_endpoint(url, name) else SERVER_SETTINGS))
    sources = [(prefix, own_settings), *_list_server_sources(url, [JUDGE_PREFIX]), (JUDGE_PREFIX, LIMIT_SETTINGS)]
    return _build_config(url, model, sources, flags | {"name": name})


def load_solver_config(url: str, model: str, **flags: Any) -> ModelConfig:
    """Return the configuration of a model for `solve`.

    It inherits the default judge's limits, but never its sampling settings, and its credentials only if `url` is that
    judge's URL.
    """
    sources = [
        (SOLVER_PREFIX, CREDENTIAL_SETTINGS),
        *_list_server_sources(url, [JUDGE_PREFIX]),
        (JUDGE_PREFIX, LIMIT_SETTINGS),
    ]
    return _build_config(url, model, sources, flags)


class ServerJudges(NamedTuple):
    configs: list[ModelConfig]
    """The valid judges: the default one, and then the others by name."""
    errors: list[str]
    """A message for each invalid judge, or one message if no judge is set. None holds a secret."""


def load_server_judges() -> ServerJudges:
    """Return every judge that the environment sets. An invalid judge does not disable the others."""
    judges = ServerJudges([], [])
    for name in list(_find_judge_prefixes()) or [""]:
        try:
            judges.configs.append(load_judge_config(name=name))
        except InputError as error:
            judges.errors.append(str(error) if name in ("", DEFAULT_JUDGE_NAME) else f"Judge {name}: {error}")
    return judges
