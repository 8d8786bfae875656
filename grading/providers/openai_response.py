"""Reads a chat completion in OpenAI's format, from a stream of chunks or from one JSON body."""

import json
from dataclasses import replace
from typing import Any

import httpx2

from benchmarks.solutions.completions import REASONING_PARTS, classify_finish_reason, get_nested
from grading.providers.config import ModelConfig
from grading.providers.messages import NO_USAGE, ModelReply, RequestErrorKind, Usage
from grading.providers.transport import (
    build_body_error_reply,
    build_connection_error_reply,
    build_error_reply,
    format_excerpt,
)

MAX_REPLY_CHARACTERS = 2_000_000
"""A longer reply counts as cut off. The timeout never ends a stream from a model that repeats itself."""
INTERRUPTED_REASONS = ("error", "abort", "insufficient_system_resource")
"""The finish reasons of a reply that the server, not the model, ended."""


def _parse_usage(usage: Any) -> Usage:
    prompt_tokens, completion_tokens, total_tokens = (
        int(usage.get(f"{name}_tokens") or 0) for name in ("prompt", "completion", "total")
    )
    cached_tokens = int(get_nested(usage, "prompt_tokens_details", "cached_tokens") or 0)
    # A server may count the model's reasoning only in the total.
    return Usage(0, prompt_tokens, cached_tokens, max(completion_tokens, total_tokens - prompt_tokens))


class _CompletionReader:
    def __init__(self, config: ModelConfig) -> None:
        self.config = config
        self.fragments: dict[str, list[str]] = {"text": [], "reasoning": [], "refusal": []}
        self.character_count = 0
        self.usage = NO_USAGE
        self.model = self.fingerprint = self.finish_reason = ""
        self.last_payload = ""

    def read_stream(self, response: httpx2.Response) -> ModelReply:
        for event in httpx2.EventSource(response, max_event_size=None):
            if event.data.startswith("[DONE]"):
                return self.build_reply()
            if event.data and (error_reply := self.add_payload(event.data, is_chunk=True)):
                return error_reply
            if self.character_count > MAX_REPLY_CHARACTERS:
                self.finish_reason = "length"
                break
        self.finish_reason = self.finish_reason or "error"
        return self.build_reply()

    def read_body(self, response: httpx2.Response) -> ModelReply:
        response.read()
        return self.add_payload(response.text, is_chunk=False) or self.build_reply()

    def add_payload(self, payload: str, *, is_chunk: bool) -> ModelReply | None:
        """Add the JSON `payload` of a chunk or a whole completion. Return an error reply if it reports an error."""
        self.last_payload = payload
        completion = json.loads(payload)
        if usage := completion.get("usage"):
            self.usage = _parse_usage(usage)
        choice = get_nested(completion, "choices", 0) or {}
        for holder in (completion, choice):
            if holder.get("error") or holder.get("object") == "error":
                return build_body_error_reply(self.config, holder)
        self.model = completion.get("model") or self.model
        self.fingerprint = completion.get("system_fingerprint") or self.fingerprint
        self.finish_reason = str(choice.get("finish_reason") or self.finish_reason)
        message = (choice.get("delta") or {}) if is_chunk else choice["message"]
        self._add_content("text", message.get("content"))
        self._add_content("reasoning", message.get("reasoning_content") or message.get("reasoning"))
        self._add_content("refusal", message.get("refusal"))
        return None

    def _add_content(self, field: str, content: Any) -> None:
        """Append `content`, which is text or a list of parts, to `field`. A thinking part goes to the reasoning."""
        if isinstance(content, str):
            self.fragments[field].append(content)
            self.character_count += len(content)
        elif isinstance(content, list):
            for part in content:
                self._add_content(field, part)
        elif content is not None:
            if (part_type := content.get("type")) in REASONING_PARTS:
                self._add_content("reasoning", content.get(part_type) or content.get("text"))
            elif part_type == "refusal":
                self._add_content("refusal", content.get("refusal"))
            else:
                self._add_content(field, content.get("text"))

    def build_reply(self) -> ModelReply:
        """Return the status of a reply that has ended. `attach_content` adds its text."""
        refusal, reason = "".join(self.fragments["refusal"]), self.finish_reason
        if refusal or reason.startswith("content_filter"):
            return build_error_reply(
                f"The model refused: {format_excerpt(self.config, refusal or reason.replace('_', ' '))}"
            )
        if reason in INTERRUPTED_REASONS:
            detail = "" if reason == "error" else f": {reason}"
            return build_error_reply(f"The server broke off the reply{detail}.", RequestErrorKind.TRANSIENT)
        if (outcome := classify_finish_reason(reason)) == "failed":
            return build_error_reply(f"The reply ended with {format_excerpt(self.config, reason)}.")
        return ModelReply(cut_off=outcome == "cut_off")

    def attach_content(self, reply: ModelReply) -> ModelReply:
        return replace(
            reply,
            text="".join(self.fragments["text"]).strip(),
            reasoning="".join(self.fragments["reasoning"]),
            usage=self.usage,
            served_by=format_excerpt(self.config, self.model),
            from_ollama=self.fingerprint == "fp_ollama",
        )


def read_response(config: ModelConfig, response: httpx2.Response) -> ModelReply:
    """Return the reply in the successful `response`. After an error it has the partial text, which was billed."""
    reader = _CompletionReader(config)
    is_stream = response.headers.get("content-type", "").lower().startswith("text/event-stream")
    try:
        reply = reader.read_stream(response) if is_stream else reader.read_body(response)
    except httpx2.RequestError as error:
        # A stream that breaks after its finish reason lacks only the usage.
        reply = reader.build_reply() if reader.finish_reason else build_connection_error_reply(config, error)
    except ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError:
        reply = build_error_reply(f"The server sent no chat completion: {format_excerpt(config, reader.last_payload)}")
    return reader.attach_content(reply)
