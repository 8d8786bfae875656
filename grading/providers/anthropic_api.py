"""The adapter for Anthropic's native API. Its OpenAI-compatible layer supports neither schemas nor prompt caching."""

import base64
from contextlib import suppress
from dataclasses import replace
from typing import Any

import anthropic
import httpx2
from anthropic.types import Message

from benchmarks.figures import get_media_type
from benchmarks.solutions.completions import classify_finish_reason
from grading.providers.config import ModelConfig
from grading.providers.messages import ModelReply, Prompt, ReplyFormat, RequestErrorKind, Usage
from grading.providers.transport import (
    build_body_error_reply,
    build_connection_error_reply,
    build_error_reply,
    build_http_error_reply,
    build_sdk_options,
    format_excerpt,
)

DEFAULT_MAX_TOKENS = 32_000
"""The `max_tokens` to send when none is configured, because the API requires one."""


def _build_content_block(part: str | bytes) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    source = {"type": "base64", "media_type": get_media_type(part), "data": base64.b64encode(part).decode()}
    return {"type": "image", "source": source}


class AnthropicProvider:
    reply_formats: tuple[ReplyFormat, ...] = (ReplyFormat.JSON_SCHEMA, ReplyFormat.PROMPT)

    def __init__(self, config: ModelConfig) -> None:
        self.config = config
        self.sdk = anthropic.Anthropic(base_url=config.base_url.removesuffix("/v1"), **build_sdk_options(config))

    def close(self) -> None:
        self.sdk.close()

    def send(self, prompt: Prompt, max_tokens: int | None, reply_format: ReplyFormat) -> ModelReply:
        stream = None
        try:
            with self.sdk.messages.stream(**self._build_request(prompt, max_tokens, reply_format)) as stream:
                return self._parse_message(stream.get_final_message())
        except anthropic.APIConnectionError as error:
            reply = build_connection_error_reply(self.config, error.__cause__)
        except httpx2.RequestError as error:
            reply = build_connection_error_reply(self.config, error)
        except anthropic.APIStatusError as error:
            if not error.response.is_success:
                return build_http_error_reply(self.config, error.response, error.body)
            reply = build_body_error_reply(self.config, error.body)
        except AssertionError, RuntimeError, ValueError:  # The SDK raises these for a stream with no message.
            return build_error_reply("The server sent no message in Anthropic's format.")
        with suppress(AssertionError):  # The stream has no snapshot before its first event.
            if stream:
                partial = self._parse_message(stream.current_message_snapshot)
                return replace(reply, text=partial.text, reasoning=partial.reasoning, usage=partial.usage)
        return reply

    def _build_request(self, prompt: Prompt, max_tokens: int | None, reply_format: ReplyFormat) -> dict[str, Any]:
        config, thinking = self.config, self.config.thinking
        content = [_build_content_block(part) for part in prompt.parts]
        content[len(prompt.prefix) - 1]["cache_control"] = {"type": "ephemeral"}
        request: dict[str, Any] = {
            "model": config.model,
            "messages": [{"role": "user", "content": content}],
            # The limit includes the thinking, and must exceed its budget.
            "max_tokens": max_tokens or DEFAULT_MAX_TOKENS + (thinking if isinstance(thinking, int) else 0),
        }
        if prompt.instructions:
            request["system"] = prompt.instructions
        fields = dict(config.extra_body)
        output_config: dict[str, Any] = {}
        if reply_format is ReplyFormat.JSON_SCHEMA and prompt.schema:
            # This moves the numeric bounds, which the API does not accept, into descriptions.
            output_config["format"] = {"type": "json_schema", "schema": anthropic.transform_schema(prompt.schema)}
        if config.reasoning_effort:
            output_config["effort"] = config.reasoning_effort
        if output_config:
            fields["output_config"] = {**fields.get("output_config", {}), **output_config}
        if thinking:
            is_budget = isinstance(thinking, int)
            fields["thinking"] = {"type": "enabled", "budget_tokens": thinking} if is_budget else {"type": thinking}
        if config.temperature is not None:
            fields["temperature"] = config.temperature
        return request | {"extra_body": fields}

    def _parse_message(self, message: Message) -> ModelReply:
        usage, cached_tokens = message.usage, message.usage.cache_read_input_tokens or 0
        prompt_tokens = usage.input_tokens + cached_tokens + (usage.cache_creation_input_tokens or 0)
        error, outcome = "", classify_finish_reason(message.stop_reason)
        error_kind = RequestErrorKind.PERMANENT
        if message.stop_reason is None:
            error, error_kind = "The server broke off the reply.", RequestErrorKind.TRANSIENT
        elif message.stop_reason == "refusal":
            error = "The model refused."
        elif outcome == "failed":
            error = f"The reply ended with {format_excerpt(self.config, message.stop_reason)}."
        return ModelReply(
            text="".join(block.text for block in message.content if block.type == "text").strip(),
            reasoning="\n\n".join(block.thinking for block in message.content if block.type == "thinking"),
            usage=Usage(0, prompt_tokens, cached_tokens, usage.output_tokens),
            served_by=format_excerpt(self.config, message.model),
            cut_off=outcome == "cut_off",
            error=error,
            error_kind=error_kind if error else None,
        )
