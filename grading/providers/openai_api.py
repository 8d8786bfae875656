"""The adapter for OpenAI's chat completions API, which Gemini, vLLM, Ollama and llama.cpp also implement."""

import base64
from contextlib import closing
from typing import Any

import httpx2
import openai
import orjson

from benchmarks.figures import get_media_type
from grading.providers.config import ModelConfig
from grading.providers.messages import ModelReply, Prompt, ReplyFormat
from grading.providers.openai_response import read_response
from grading.providers.transport import build_connection_error_reply, build_http_error_reply, build_sdk_options

OPTIONAL_PARAMETERS = ("max_tokens", "stream_options", "stream")
"""The parameters that a request can do without, in the order in which they are dropped."""


def _build_content(prompt: Prompt) -> str | list[dict[str, Any]]:
    if not prompt.image_count:
        return "\n\n".join(map(str, prompt.parts))  # Text-only servers may reject a list.
    return [
        {"type": "text", "text": part + "\n\n"}
        if isinstance(part, str)
        else {
            "type": "image_url",
            "image_url": {"url": f"data:{get_media_type(part)};base64,{base64.b64encode(part).decode()}"},
        }
        for part in prompt.parts
    ]


class OpenAIProvider:
    reply_formats: tuple[ReplyFormat, ...] = tuple(ReplyFormat)

    def __init__(self, config: ModelConfig) -> None:
        self.config = config
        self.unsupported_parameters: frozenset[str] = frozenset()
        self.sdk = openai.OpenAI(base_url=config.base_url, **build_sdk_options(config))

    def close(self) -> None:
        self.sdk.close()

    def send(self, prompt: Prompt, max_tokens: int | None, reply_format: ReplyFormat) -> ModelReply:
        """Send `prompt`, and again without each of OPTIONAL_PARAMETERS that the server rejects."""
        body, unsupported = self._build_body(prompt, reply_format), self.unsupported_parameters
        while True:
            optional_fields = _build_optional_fields(max_tokens, unsupported)
            reply = self._post(body | optional_fields)
            rejected = [name for name in OPTIONAL_PARAMETERS if name in reply.rejected_parameters & {*optional_fields}]
            if not rejected:
                break
            unsupported |= {rejected[0]}
        if not reply.error_kind:  # An error may name a parameter that is not its cause, so only a success is proof.
            self.unsupported_parameters |= unsupported
        return reply

    def _post(self, body: dict[str, Any]) -> ModelReply:
        try:
            # The typed method takes longer to traverse and encode the body than to send it.
            response = self.sdk.post(
                "/chat/completions", cast_to=httpx2.Response, content=orjson.dumps(body), stream=True
            )
        except openai.APIConnectionError as error:
            return build_connection_error_reply(self.config, error.__cause__)
        except openai.APIStatusError as error:
            return build_http_error_reply(self.config, error.response, error.body)
        except httpx2.RequestError as error:  # The body of an unsuccessful response is incomplete.
            return build_connection_error_reply(self.config, error)
        with closing(response):
            return read_response(self.config, response)

    def _build_body(self, prompt: Prompt, reply_format: ReplyFormat) -> dict[str, Any]:
        system = [{"role": "system", "content": prompt.instructions}] if prompt.instructions else []
        body: dict[str, Any] = {
            **self.config.extra_body,
            "model": self.config.model,
            "messages": [*system, {"role": "user", "content": _build_content(prompt)}],
        }
        if reply_format is ReplyFormat.JSON_SCHEMA:
            schema = {"name": "marks", "strict": True, "schema": prompt.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif reply_format is ReplyFormat.JSON_OBJECT:
            body["response_format"] = {"type": "json_object"}
        if self.config.temperature is not None:
            body["temperature"] = self.config.temperature
        if self.config.reasoning_effort:
            body["reasoning_effort"] = self.config.reasoning_effort
        return body


def _build_optional_fields(max_tokens: int | None, unsupported: frozenset[str]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if max_tokens:
        # Ollama accepts only `max_tokens`, and OpenAI's reasoning models only `max_completion_tokens`.
        fields["max_completion_tokens" if "max_tokens" in unsupported else "max_tokens"] = max_tokens
    if "stream" not in unsupported:
        fields["stream"] = True
        if "stream_options" not in unsupported:
            fields["stream_options"] = {"include_usage": True}
    return fields
