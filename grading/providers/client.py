"""The model client, which applies the rate limit, retries transient errors and detects outages and truncation."""

import threading
from dataclasses import replace

import orjson

from benchmarks.text import sanitize_text
from grading.providers import create_provider, truncation
from grading.providers.config import ModelConfig
from grading.providers.messages import (
    NO_USAGE,
    ModelReply,
    Prompt,
    ReplyFormat,
    RequestErrorKind,
    Usage,
    estimate_tokens,
)
from grading.providers.rate_limiter import RateLimiter

PROBE_TOKENS = 16
MAX_TRIES = 3
MAX_RATE_LIMITED_TRIES = 20
MAX_PAUSES = 9
MAX_CONSECUTIVE_FAILURES = 5
HEALTH_CHECK_PROMPT = Prompt("Reply with one word.", ("Say OK.",))
MIN_REDACTED_KEY_LENGTH = 7
"""Shorter keys are not redacted: local servers accept a word such as "test", which a reply may contain."""


class _UsageMeter:
    """Sums the usage of every request for one prompt, including failed tries and probes."""

    def __init__(self) -> None:
        self.total = NO_USAGE

    def record_request(self, prompt: Prompt, reply: ModelReply) -> None:
        """Add the usage of `reply`. Counts that the server did not report are estimated, so that the budget applies."""
        usage, output = reply.usage._replace(requests=1), reply.text + reply.reasoning
        if not usage.tokens and (output or reply.is_billed):
            usage = Usage(1, prompt.estimated_tokens, 0, estimate_tokens(output))
        elif reply.error_kind is RequestErrorKind.TRANSIENT:  # A stream reports its output tokens at its end.
            usage = usage._replace(completion_tokens=max(usage.completion_tokens, estimate_tokens(output)))
        self.total = self.total.add(usage)


class ModelClient:
    """A thread-safe client for the model that `config` describes."""

    def __init__(self, config: ModelConfig) -> None:
        self.config = config
        self.rate_limiter = RateLimiter(config)
        self._provider = create_provider(config)
        self._max_prompt_tokens = 0
        self._accepted_formats: dict[bytes, ReplyFormat] = {}
        """The fallback format for each schema that the server rejected. It may accept other, smaller schemas."""
        self._failure_count = 0
        self._failure_lock = threading.Lock()

    def close(self) -> None:
        self._provider.close()

    def send_prompt(self, prompt: Prompt, stop_event: threading.Event) -> ModelReply:
        """Send `prompt` and return the reply, with its text sanitized for storage and secrets redacted.

        The text is empty only if the reply was cut off or has an error. A fatal error sets `stop_event`.
        """
        meter = _UsageMeter()
        reply = self._send_with_fallbacks(prompt, self.config.max_tokens, stop_event, meter)
        if not reply.error_kind and self.config.provider == "openai":
            reply = self._check_truncation(prompt, reply, meter)
        if not (reply.error_kind or reply.text or reply.cut_off):
            reply = replace(reply, error="The reply was empty.", error_kind=RequestErrorKind.PERMANENT)
        reply = self._check_outage(reply, stop_event, meter)
        if reply.error_kind is RequestErrorKind.FATAL:
            stop_event.set()
        text, reasoning = (
            sanitize_text(self.config.redact_secrets(t, MIN_REDACTED_KEY_LENGTH)) for t in (reply.text, reply.reasoning)
        )
        error, served_by = sanitize_text(reply.error), sanitize_text(reply.served_by)
        return replace(reply, text=text, reasoning=reasoning, usage=meter.total, error=error, served_by=served_by)

    def _send_with_fallbacks(
        self, prompt: Prompt, max_tokens: int | None, stop_event: threading.Event, meter: _UsageMeter
    ) -> ModelReply:
        """Send `prompt` in the strictest reply format that the server accepts for its schema."""
        schema_key, formats = orjson.dumps(prompt.schema), self._provider.reply_formats
        first_format = self._accepted_formats.get(schema_key, formats[0]) if prompt.schema else ReplyFormat.PROMPT
        for reply_format in formats[formats.index(first_format) :]:
            reply = self._send_with_retries(prompt, max_tokens, reply_format, stop_event, meter)
            if "response_format" not in reply.rejected_parameters:
                break
        if reply_format is not first_format and not reply.error_kind:
            self._accepted_formats[schema_key] = reply_format
        return replace(reply, reply_format=reply_format)

    def _send_with_retries(
        self,
        prompt: Prompt,
        max_tokens: int | None,
        reply_format: ReplyFormat,
        stop_event: threading.Event,
        meter: _UsageMeter,
    ) -> ModelReply:
        request_count = error_count = 0
        while (start_time := self.rate_limiter.wait(stop_event)) is not None:
            reply = self._provider.send(prompt, max_tokens, reply_format)
            meter.record_request(prompt, reply)
            request_count += 1
            if reply.error_kind is RequestErrorKind.RATE_LIMIT:
                self.rate_limiter.pause_requests(start_time, reply.retry_after)
                if self.rate_limiter.pause_count >= MAX_PAUSES:  # Minutes of 429s suggest a daily quota.
                    reply = replace(reply, error_kind=RequestErrorKind.FATAL)
                elif request_count < MAX_RATE_LIMITED_TRIES:
                    continue
            elif reply.error_kind in (RequestErrorKind.TRANSIENT, RequestErrorKind.UNREACHABLE):
                if (error_count := error_count + 1) < MAX_TRIES:
                    stop_event.wait(max(reply.retry_after, self.config.backoff * 2 ** (error_count - 1)))
                    continue
                if reply.error_kind is RequestErrorKind.UNREACHABLE:
                    reply = replace(reply, error_kind=RequestErrorKind.FATAL)
            else:
                self.rate_limiter.reset_backoff()
            return reply
        return ModelReply(error="The run was stopped.", error_kind=RequestErrorKind.CANCELLED)

    def _check_outage(self, reply: ModelReply, stop_event: threading.Event, meter: _UsageMeter) -> ModelReply:
        """Return `reply`, with a fatal error if the provider is down.

        After MAX_CONSECUTIVE_FAILURES it sends HEALTH_CHECK_PROMPT. The count alone is no evidence: one problem's
        samples are consecutive and may all fail, and stopping there would block the rest of every resumed run.
        """
        if reply.error_kind in (RequestErrorKind.FATAL, RequestErrorKind.CANCELLED):
            return reply
        has_answered = reply.error_kind is RequestErrorKind.PERMANENT and bool(reply.usage.tokens or reply.text)
        with self._failure_lock:
            self._failure_count = self._failure_count + 1 if reply.error_kind and not has_answered else 0
            if self._failure_count < MAX_CONSECUTIVE_FAILURES:
                return reply
            self._failure_count = 0
        probe = self._send_with_fallbacks(HEALTH_CHECK_PROMPT, self.config.max_tokens, stop_event, meter)
        if probe.error_kind in (None, RequestErrorKind.CANCELLED):
            return reply
        error = f"{MAX_CONSECUTIVE_FAILURES} consecutive requests and a health check failed. {probe.error}"
        return replace(reply, error=error, error_kind=RequestErrorKind.FATAL)

    def _check_truncation(self, prompt: Prompt, reply: ModelReply, meter: _UsageMeter) -> ModelReply:
        """Return `reply`, with an error if the server truncated `prompt`."""
        if not truncation.has_token_count(reply):
            return reply
        prompt_tokens = reply.usage.prompt_tokens
        is_truncated = truncation.is_below_minimum(prompt, prompt_tokens)
        needs_probe = not is_truncated and truncation.needs_probe(prompt, reply, self._max_prompt_tokens)
        self._max_prompt_tokens = max(self._max_prompt_tokens, prompt_tokens)
        if needs_probe:
            probe_prompt = truncation.build_probe_prompt(prompt)
            # The reply is already billed, so stopping the run does not cancel this check.
            for max_tokens in (PROBE_TOKENS, self.config.max_tokens):  # A reasoning model may reject a low limit.
                probe = self._send_with_fallbacks(probe_prompt, max_tokens, threading.Event(), meter)
                if probe.error_kind is not RequestErrorKind.PERMANENT or probe.usage.tokens:
                    break
            if probe.error_kind and not probe.usage.tokens:  # The probe itself failed, so report its error.
                return replace(reply, error=probe.error, error_kind=probe.error_kind)
            is_truncated = probe.usage.prompt_tokens <= prompt_tokens
        error = f"The server read only {prompt_tokens:,} tokens of a longer prompt. Raise its context length."
        return replace(reply, error=error, error_kind=RequestErrorKind.PERMANENT) if is_truncated else reply
