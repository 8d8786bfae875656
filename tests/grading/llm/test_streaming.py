"""Streamed replies, the fallback of the reply format, and errors that only some providers send."""

import json
import threading
import time
from contextlib import closing
from dataclasses import replace

import pytest

from grading.providers import openai_response
from grading.providers.client import ModelClient
from grading.providers.messages import Prompt, RequestErrorKind
from tests.support.judge_server import build_chunks, build_completion, build_message_stream
from tests.support.judging import PROSE, get_suggestion, prefill, respond_in_sequence, respond_with_marks

PROMPT = Prompt("Answer.", ("What is the current in the circuit?",))
USAGE = {"prompt_tokens": 20, "completion_tokens": 7}
SUCCESS = build_completion("Two amperes.", usage=USAGE)
CHUNKS = build_chunks(SUCCESS[1])
SCHEMA_ERROR = 400, {"error": {"message": "This response_format type is unavailable now"}}


@pytest.fixture
def send(judge, judge_server):
    """Return a function that sends `prompt` to a server that gives `responses` in sequence."""

    def send(*responses, prompt=PROMPT, **settings):
        judge_server.respond = respond_in_sequence(*(r if callable(r) else lambda _, r=r: r for r in responses))
        with closing(ModelClient(replace(judge, **settings))) as client:
            return client.send_prompt(prompt, threading.Event())

    return send


def iter_slowly(chunks, delay_seconds):
    for chunk in chunks:
        yield chunk
        time.sleep(delay_seconds)


def test_reply_that_takes_longer_than_the_timeout_is_requested_once(send):
    reply = send((200, iter_slowly([": PROCESSING", *CHUNKS], 0.2)), timeout=1)
    assert (reply.text, reply.error, reply.usage) == ("Two amperes.", "", (1, 20, 0, 7))


def test_short_prompt_to_ollama_needs_no_probe(send):
    reply = send((200, SUCCESS[1] | {"usage": {"prompt_tokens": 16}, "system_fingerprint": "fp_ollama"}))
    assert (reply.error, reply.usage.requests) == ("", 1)


def test_silence_is_a_timeout_and_its_tokens_are_counted(send):
    reply = send((200, iter_slowly(CHUNKS[:3], 1.5)), SUCCESS, timeout=1)
    assert (reply.text, reply.usage) == ("Two amperes.", (2, 20 + PROMPT.estimated_tokens, 0, 7))


@pytest.mark.parametrize(
    ("provider", "chunks"), [("openai", CHUNKS[:4]), ("anthropic", build_message_stream("Two amperes.")[1][:3])]
)
def test_stream_that_ends_early_is_an_error_and_its_tokens_are_counted(send, provider, chunks):
    reply = send((200, tuple(chunks)), provider=provider)
    assert (reply.error, reply.usage.requests, reply.usage.completion_tokens) == (
        "The server broke off the reply.",
        3,
        12,
    )


def test_endless_stream_is_cut_off(send, monkeypatch):
    monkeypatch.setattr(openai_response, "MAX_REPLY_CHARACTERS", 100)
    reply = send((200, iter(lambda: CHUNKS[2], None)))
    assert (reply.cut_off, len(reply.text), reply.usage.requests) == (True, 102, 1)


@pytest.mark.parametrize("can_stream", [True, False])
def test_list_content_is_split_into_text_and_reasoning(send, judge_server, can_stream):
    judge_server.can_stream = can_stream
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Ohm's law."}]}
    reply = send(build_completion([thinking, {"type": "text", "text": "Two "}, {"type": "text", "text": "ampères."}]))
    assert (reply.text, reply.reasoning, reply.error) == ("Two ampères.", "Ohm's law.", "")


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ({"message": "Extra inputs are not permitted", "loc": ["body", "stream_options"]}, [(True, False)] * 2),
        ({"message": "Your organization must be verified to stream this model."}, [(False, False)] * 2),
    ],
)
def test_rejected_stream_parameter_is_dropped_from_later_requests(scenario, judge, judge_server, error, expected):
    scenario.add_solutions(2, text=PROSE)
    judge_server.respond = respond_in_sequence(lambda _: (400, {"error": error}), respond_with_marks())
    assert prefill(scenario, judge).done == 2
    assert [("stream" in r, "stream_options" in r) for r in judge_server.requests] == [(True, True), *expected]


@pytest.mark.parametrize(
    ("rejected", "expected"),
    [
        ({"json_schema"}, ["json_schema", "json_object", "json_object"]),
        ({"json_schema", "json_object"}, ["json_schema", "json_object", None, None]),
    ],
)
def test_rejected_format_falls_back_and_is_not_sent_again(scenario, judge, judge_server, rejected, expected):
    def get_format(request):
        return request.get("response_format", {}).get("type")

    solution = scenario.add_solutions(2, text=PROSE)
    judge_server.respond = lambda r: SCHEMA_ERROR if get_format(r) in rejected else respond_with_marks()(r)
    assert (prefill(scenario, judge).done, get_suggestion(solution).score) == (2, 3)
    assert list(map(get_format, judge_server.requests)) == expected
    assert get_suggestion(solution).request["reply_format"] == (expected[-1] or "prompt")


def test_reply_is_still_validated_after_a_fallback(scenario, judge, judge_server):
    solution = scenario.add_solutions(text=PROSE)
    judge_server.respond = respond_in_sequence(lambda _: SCHEMA_ERROR, respond_with_marks(s1_2=85))
    assert (prefill(scenario, judge).failed, get_suggestion(solution).score) == (1, None)
    assert "reply is invalid" in get_suggestion(solution).error


def test_anthropic_falls_back_only_for_the_schema_that_it_rejected(judge, judge_server):
    large, small = (replace(PROMPT, schema={"type": "object", "title": title}) for title in ("large", "small"))
    error = 400, {"type": "error", "error": {"message": "The compiled grammar is too large."}}
    judge_server.respond = lambda request: error if "large" in json.dumps(request) else build_message_stream("{}")
    with closing(ModelClient(replace(judge, provider="anthropic"))) as client:
        formats = [client.send_prompt(prompt, threading.Event()).reply_format for prompt in (large, small, large)]
    assert formats == ["prompt", "json_schema", "prompt"]
    assert ["output_config" in request for request in judge_server.requests] == [True, False, True, False]


def build_error(status, message, **fields):
    return status, {"error": {"message": message, **fields}}


QUOTA_MESSAGE = "You exceeded your current quota, please check your plan and billing details."


@pytest.mark.parametrize(
    "response",
    [
        build_error(429, f"{QUOTA_MESSAGE} See error-code#token-limit", code="insufficient_quota"),
        build_error(429, "Allocated quota exceeded, please increase your quota limit.", code="insufficient_quota"),
        (*build_error(402, "The in-flight budget is exhausted."), {"Retry-After": "0.01"}),
        build_error(200, "Provider returned error", code=502),
        build_error(200, "Rate limit exceeded", code=429),
        (200, (CHUNKS[2], {"error": {"code": "server_error", "message": "Provider disconnected"}})),
        (
            200,
            {
                "choices": [
                    {"error": {"code": 502, "message": "Upstream error"}, "message": {}, "finish_reason": "error"}
                ]
            },
        ),
        build_completion("Two", "insufficient_system_resource"),
    ],
)
def test_temporary_error_is_retried(send, response):
    reply = send(response, SUCCESS)
    assert (reply.text, reply.error, reply.usage.requests) == ("Two amperes.", "", 2)


@pytest.mark.parametrize(
    ("response", "error_kind", "message"),
    [
        (build_error(429, QUOTA_MESSAGE, code="insufficient_quota"), "FATAL", "429: You exceeded"),
        (build_error(429, "Free allocated quota exceeded.", code="insufficient_quota"), "FATAL", "Free allocated"),
        (build_error(402, "Insufficient credits"), "FATAL", "402: Insufficient credits"),
        (build_error(200, "Insufficient credits", code=402), "FATAL", "Insufficient credits"),
        (build_error(403, "Key limit exceeded"), "FATAL", "403: Key limit"),
        (build_error(403, "Rejected", metadata={"flagged_input": "API key invalid"}), "PERMANENT", "403: Rejected"),
        (build_error(404, "No endpoints found that support image input"), "PERMANENT", "image input"),
        (build_error(200, "The prompt is too long", code=400), "PERMANENT", "too long"),
        (build_completion("Two", "content_filter: RECITATION"), "PERMANENT", "refused: content filter: RECITATION"),
    ],
)
def test_lasting_error_is_not_retried(send, response, error_kind, message):
    reply = send(response, SUCCESS)
    assert (reply.error_kind, reply.usage.requests) == (RequestErrorKind[error_kind], 1)
    assert message in reply.error


@pytest.mark.parametrize(
    ("fingerprint", "counts", "is_truncated"),
    [
        ("fp_ollama", [2051, 2051], True),
        ("fp_ollama", [4108, 4108], True),
        ("fp_ollama", [5002, 5002], True),
        ("fp_ollama", [2051, 2058], False),
        ("fp_ollama", [2100], False),
        ("", [2051, 2051], True),
    ],
)
def test_prompt_truncated_to_half_the_context_is_an_error(judge, judge_server, fingerprint, counts, is_truncated):
    """The first prompt fits, and has more tokens than a truncated one."""
    pending_counts = [3900, *counts]
    judge_server.respond = lambda _: (
        200,
        SUCCESS[1] | {"usage": {"prompt_tokens": pending_counts.pop(0)}, "system_fingerprint": fingerprint},
    )
    with closing(ModelClient(judge)) as client:
        errors = [client.send_prompt(PROMPT, threading.Event()).error for _ in range(2)]
    assert ([f"read only {counts[0]:,} tokens" in error for error in errors], pending_counts) == (
        [False, is_truncated],
        [],
    )
