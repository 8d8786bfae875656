"""The httpx2 connection options and the error classification that both SDK adapters use."""

import os
import re
from contextlib import suppress
from typing import Any

import httpx2

from benchmarks.solutions.completions import get_first_present, get_nested
from grading.providers.config import ModelConfig
from grading.providers.messages import ModelReply, RequestErrorKind

# OpenAI reports an exhausted quota as a 429, Anthropic exhausted credit as a 400, and Gemini a bad key as a 400.
FATAL_ERROR_PATTERN = re.compile(
    r"insufficient_quota|credit balance is too low|API usage limits|API.key.(?:not valid|invalid)", re.I
)
# DashScope's per-minute throttle has the code and wording of OpenAI's exhausted quota.
THROTTLE_PATTERN = re.compile(r"error-code#token-limit|(?<!free )allocated quota exceeded", re.I)
# OpenRouter rejects a single input with the statuses that otherwise mean a bad key or an unknown model.
REJECTED_INPUT_PATTERN = re.compile(r"flagged|moderation|support image input", re.I)
PARAMETER_PATTERNS = {
    "response_format": re.compile(
        r"response.?format|output_config\.format|schema|grammar|structured.output|json.(?:mode|object)", re.I
    ),
    "max_tokens": re.compile(r"unsupported_parameter.*max_tokens|max_tokens.*unsupported_parameter", re.I),
    "stream_options": re.compile(r"stream_options|include_usage"),
    "stream": re.compile(r"\bstream(?:ing)?\b", re.I),
}
"""The wording by which an error rejects each optional request parameter."""
OVERLOADED_STATUS = 529
MAX_RETRY_AFTER_SECONDS = 600
CONNECT_TIMEOUT_SECONDS = 15


def build_sdk_options(config: ModelConfig) -> dict[str, Any]:
    http_client = httpx2.Client(
        timeout=httpx2.Timeout(config.timeout, connect=CONNECT_TIMEOUT_SECONDS),
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=config.concurrency),
        follow_redirects=False,  # The key and the solutions go only to the configured URL.
    )
    # An SDK would send these, which often hold a gateway's key, to any configured server.
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        os.environ.pop(name, None)
    # With no key, an SDK would read one from the environment and send it.
    return {
        "api_key": config.api_key or "none",
        "default_headers": config.headers,
        "default_query": config.query,
        "max_retries": 0,
        "http_client": http_client,
        "timeout": http_client.timeout,
    }


def format_excerpt(config: ModelConfig, text: object) -> str:
    """Return `text` as one line of at most 300 characters, with secrets redacted."""
    return " ".join(config.redact_secrets(str(text)).split())[:300]


def build_error_reply(error: str, error_kind: RequestErrorKind = RequestErrorKind.PERMANENT) -> ModelReply:
    return ModelReply(error=error, error_kind=error_kind)


def build_connection_error_reply(config: ModelConfig, cause: BaseException | None) -> ModelReply:
    """Return the error reply for a request whose response is missing or incomplete because of `cause`."""
    # Only a failure to connect shows that the server is down; other errors may be specific to this request.
    if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
        return build_error_reply(
            f"The server could not be reached: {format_excerpt(config, cause)}", RequestErrorKind.UNREACHABLE
        )
    if isinstance(cause, httpx2.TimeoutException):
        error = f"The server sent nothing for {config.timeout} seconds."
        # The server has the request, and bills it whether or not the client waits.
        return ModelReply(error=error, error_kind=RequestErrorKind.TRANSIENT, is_billed=True)
    return build_error_reply(
        f"The connection to the server broke: {format_excerpt(config, cause)}", RequestErrorKind.TRANSIENT
    )


def build_http_error_reply(config: ModelConfig, response: httpx2.Response, body: object) -> ModelReply:
    """Return the error reply for an unsuccessful `response`, classified by its status code and `body`."""
    status, retry_after = response.status_code, _parse_retry_after(response.headers)
    message = format_excerpt(config, extract_error_message(body) or response.reason_phrase)
    return _build_status_reply(f"The server answered {status}: {message}", status, body, retry_after)


def build_body_error_reply(config: ModelConfig, body: object) -> ModelReply:
    """Return the error reply for an error in the `body` of a successful response, or in an event of its stream."""
    code = get_first_present(get_nested(body, "error", "code"), get_nested(body, "code"))
    # With no status in it, the error counts as the server's, since the request was accepted.
    status = int(code) if re.fullmatch("[45][0-9][0-9]", str(code)) else 500
    message = format_excerpt(config, extract_error_message(body))
    return _build_status_reply(f"The server broke off the reply: {message}", status, body, 0)


def _build_status_reply(error: str, status: int, body: object, retry_after: float) -> ModelReply:
    details = str(body)
    error_kind = _classify_error(status, details, retry_after)
    is_invalid_request = error_kind is RequestErrorKind.PERMANENT and status in (400, 422)
    return ModelReply(
        error=error,
        error_kind=error_kind,
        retry_after=min(retry_after, MAX_RETRY_AFTER_SECONDS),
        rejected_parameters=frozenset(
            name for name, pattern in PARAMETER_PATTERNS.items() if is_invalid_request and pattern.search(details)
        ),
    )


def _classify_error(status: int, details: str, retry_after: float) -> RequestErrorKind:
    if status in (403, 404) and REJECTED_INPUT_PATTERN.search(details):
        return RequestErrorKind.PERMANENT
    if FATAL_ERROR_PATTERN.search(details) and not THROTTLE_PATTERN.search(details):
        return RequestErrorKind.FATAL
    # OpenRouter sends Retry-After with a 402 while requests in flight reserve the remaining credit.
    if status in (429, OVERLOADED_STATUS) or (status == 402 and retry_after):
        return RequestErrorKind.FATAL if retry_after > MAX_RETRY_AFTER_SECONDS else RequestErrorKind.RATE_LIMIT
    if status < 400 or status in (401, 402, 403, 404, 405):
        return RequestErrorKind.FATAL
    return RequestErrorKind.TRANSIENT if status >= 500 or status in (408, 409) else RequestErrorKind.PERMANENT


def extract_error_message(body: object) -> object:
    """Return the error message in `body`, which providers nest in objects or lists."""
    if isinstance(body, list) and body:
        return extract_error_message(body[0])
    if isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        return extract_error_message(inner)
    return body


def _parse_retry_after(headers: httpx2.Headers) -> float:
    for name, unit_seconds in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0, float(headers[name]) * unit_seconds)
    return 0
