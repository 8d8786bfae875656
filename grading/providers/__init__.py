"""Adapters that send one request to a provider. `client` adds retries, fallbacks and rate limiting."""

from pkgutil import resolve_name
from typing import Protocol

from grading.providers.config import ModelConfig
from grading.providers.messages import ModelReply, Prompt, ReplyFormat

# Resolved by name on first use, because each SDK takes a second or more to import.
_PROVIDER_CLASSES = {"openai": "openai_api:OpenAIProvider", "anthropic": "anthropic_api:AnthropicProvider"}


class Provider(Protocol):
    reply_formats: tuple[ReplyFormat, ...]
    """The formats that the API has, in order of preference."""

    def send(self, prompt: Prompt, max_tokens: int | None, reply_format: ReplyFormat) -> ModelReply: ...

    def close(self) -> None: ...


def create_provider(config: ModelConfig) -> Provider:
    """Return the adapter for `config.provider`, importing only that provider's SDK."""
    provider: Provider = resolve_name(f"{__name__}.{_PROVIDER_CLASSES[config.provider]}")(config)
    return provider
