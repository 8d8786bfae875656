"""Tells from a reply's token count whether the server truncated the prompt.

Ollama drops what does not fit in its context window, and the count is the only evidence. Before version 0.30.11 it
truncates plain text to the window size, and from then on to half of it plus a few tokens. From a prompt with images it
drops entire parts, first to last.
"""

import re
from dataclasses import replace

from grading.providers.messages import ModelReply, Prompt

# A word or a number is at least one token in every tokenizer, and so is most punctuation.
MIN_TOKEN_PATTERN = re.compile(r"[A-Za-z]+|[0-9]+|[!-/:-@\[-`{-~]{1,4}|[^\x00-\x7f]{2,3}")
MIN_CONTEXT_TOKENS = 512
HALF_WINDOW_UNITS = (256, 500)
"""Half of a window size is a multiple of one of these, if the size is a multiple of 512 or 1,000."""
MAX_KEPT_TOKENS = 16
"""The maximum number of tokens that Ollama keeps beyond half of the window. It depends on the model's `num_keep`."""


def has_token_count(reply: ModelReply) -> bool:
    """Return whether the prompt token count of `reply` is real. Some servers report 0 or a placeholder."""
    return reply.usage.prompt_tokens >= (1 if reply.from_ollama else MIN_CONTEXT_TOKENS)


def is_below_minimum(prompt: Prompt, prompt_tokens: int) -> bool:
    """Return whether no tokenizer could encode `prompt` in `prompt_tokens`."""
    return prompt_tokens < 0.9 * sum(len(MIN_TOKEN_PATTERN.findall(text)) for text in prompt.texts)


def needs_probe(prompt: Prompt, reply: ModelReply, max_prompt_tokens: int) -> bool:
    """Return whether the token count of `reply` may be that of a truncated prompt.

    `max_prompt_tokens` is the highest count that the server has reported, and so a lower bound of its window size.
    """
    count = reply.usage.prompt_tokens
    fills_window = (count + 1) % MIN_CONTEXT_TOKENS <= 1 and count + 1 >= max_prompt_tokens
    if reply.from_ollama:
        is_half_window = any(
            count + 1 >= unit and (count + 1) % unit <= MAX_KEPT_TOKENS + 1 for unit in HALF_WINDOW_UNITS
        )
    else:  # A proxy may hide Ollama. A probe may be billed here, so only its default counts are checked.
        is_half_window = count % MIN_CONTEXT_TOKENS in (2, 3)
    has_droppable_parts = reply.from_ollama and prompt.image_count > 0
    return fills_window or (is_half_window and 2 * count >= max_prompt_tokens) or has_droppable_parts


def build_probe_prompt(prompt: Prompt) -> Prompt:
    """Return `prompt` with a longer first part, which raises the token count unless the server truncates it."""
    first_part, *other_parts = prompt.prefix
    return replace(prompt, prefix=(f"{first_part!s}\n\nThe problem goes on below.", *other_parts))
