"""The provider-independent types for prompts, replies and token usage."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import Any, NamedTuple

from benchmarks.exam import Figure

TOKENS_PER_IMAGE = 1200
BYTES_PER_TOKEN = 3


@dataclass(frozen=True)
class Prompt:
    instructions: str
    prefix: tuple[str | bytes, ...]
    """Text and images, in order, that are the same for all of a problem's samples. Providers can cache them."""
    suffix: tuple[str, ...] = ()
    """The parts that follow the cacheable prefix, and differ between samples."""
    schema: dict[str, Any] | None = None

    @property
    def parts(self) -> tuple[str | bytes, ...]:
        return (*self.prefix, *self.suffix)

    @property
    def texts(self) -> list[str]:
        return [self.instructions, *(part for part in self.parts if isinstance(part, str))]

    @property
    def image_count(self) -> int:
        return sum(isinstance(part, bytes) for part in self.prefix)

    @property
    def estimated_tokens(self) -> int:
        return sum(map(estimate_tokens, self.texts)) + self.image_count * TOKENS_PER_IMAGE


def estimate_tokens(text: str) -> int:
    return len(text.encode(errors="replace")) // BYTES_PER_TOKEN


def build_figure_parts(figures: Iterable[Figure], load_image: Callable[[str], bytes]) -> list[str | bytes]:
    """Return the prompt parts for `figures`: each one's marker and image, or a note that it is unavailable."""
    parts: list[str | bytes] = []
    for figure in figures:
        marker = f"[figure{figure.number}]"
        parts += [f"{marker}:", load_image(figure.digest)] if figure.digest else [f"{marker} is not available."]
    return parts


class Usage(NamedTuple):
    requests: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    """How many of `prompt_tokens` the provider read from its cache."""
    completion_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def serialize(self) -> dict[str, int]:
        """Return the counts under their stored names, which are keys in the audit log and columns of `JudgeRun`."""
        return {
            "requests": self.requests,
            "prompt_tokens": self.prompt_tokens,
            "cached_tokens": self.cached_tokens,
            "completion_tokens": self.completion_tokens,
        }

    def add(self, other: Usage) -> Usage:
        return Usage(*map(sum, zip(self, other, strict=True)))


NO_USAGE = Usage()


class ReplyFormat(StrEnum):
    """How a request asks for the reply that `Prompt.schema` describes, from strictest to loosest."""

    JSON_SCHEMA = auto()
    JSON_OBJECT = auto()
    PROMPT = auto()
    """The request has no format parameter."""


class RequestErrorKind(Enum):
    """The category of a failed request, which decides whether to retry it or stop the run."""

    PERMANENT = auto()
    """A retry of this request would fail too."""
    TRANSIENT = auto()
    UNREACHABLE = auto()
    RATE_LIMIT = auto()
    FATAL = auto()
    """Every further request would fail in the same way."""
    CANCELLED = auto()
    """The run stopped before the request was sent."""


@dataclass(frozen=True)
class ModelReply:
    text: str = ""
    reasoning: str = ""
    usage: Usage = NO_USAGE
    served_by: str = ""
    """The model name that the server reports, which often includes a version."""
    cut_off: bool = False
    from_ollama: bool = False
    error: str = ""
    error_kind: RequestErrorKind | None = None
    retry_after: float = 0
    is_billed: bool = False
    """Whether the request costs tokens even though it returned no text and no usage."""
    rejected_parameters: frozenset[str] = frozenset()
    """The optional request parameters that the server's error names."""
    reply_format: ReplyFormat = ReplyFormat.JSON_SCHEMA
