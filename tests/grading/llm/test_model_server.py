"""Integration tests against the real OpenAI-compatible server at OLYGRADE_TEST_MODEL_URL."""

import io
import json
import os
import threading
from contextlib import closing
from dataclasses import replace

import httpx2
import pytest
from PIL import Image

from grading.providers.client import ModelClient
from grading.providers.config import load_solver_config
from grading.providers.messages import Prompt

pytestmark = pytest.mark.model_server
SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string", "enum": ["Paris", "Rome"]}},
    "required": ["city"],
    "additionalProperties": False,
}
JSON_PROMPT = Prompt(
    'Reply with one JSON object, such as {"city": "Rome"}.', ("What is the capital of France?",), (), SCHEMA
)


@pytest.fixture
def config():
    config = load_solver_config(os.environ["OLYGRADE_TEST_MODEL_URL"], os.environ["OLYGRADE_TEST_MODEL"])
    return replace(config, api_key=os.environ.get("OLYGRADE_TEST_MODEL_API_KEY", ""))


@pytest.fixture
def proxy(config, judge_server):
    """A proxy to the real server that records its events, and rejects the formats in `rejected_formats`."""

    def iter_events(request):
        url, headers = f"{config.base_url}/chat/completions", {"Authorization": f"Bearer {config.api_key or 'none'}"}
        with httpx2.stream("POST", url, params=config.query, headers=headers, json=request, timeout=600) as response:
            for event in httpx2.EventSource(response.raise_for_status()):
                judge_server.events.append(event.data)
                yield event.data

    def respond(request):
        if request.get("response_format", {}).get("type") in judge_server.rejected_formats:
            return 400, {"error": {"message": "This response_format type is unavailable now"}}
        return 200, iter_events(request)

    judge_server.events, judge_server.rejected_formats, judge_server.respond = [], (), respond
    return judge_server


def send_prompt(config, prompt):
    with closing(ModelClient(config)) as client:
        reply = client.send_prompt(prompt, threading.Event())
    assert reply.error == ""
    return reply


def test_reply_is_streamed_with_its_token_counts(config, proxy):
    reply = send_prompt(replace(config, url=proxy.url), Prompt("", ("What is the capital of France?",)))
    chunks = list(map(json.loads, proxy.events[:-1]))
    fragments = [text for chunk in chunks for choice in chunk["choices"] if (text := choice["delta"].get("content"))]
    assert len(fragments) > 1
    assert reply.text == "".join(fragments).strip()
    usage = chunks[-1]["usage"]
    assert (reply.usage.prompt_tokens, reply.usage.tokens) == (usage["prompt_tokens"], usage["total_tokens"])


def test_server_replies_in_the_strictest_format_that_it_has(config):
    reply = send_prompt(config, JSON_PROMPT)
    assert json.loads(reply.text)["city"] in ("Paris", "Rome")


@pytest.mark.parametrize(
    ("rejected_formats", "expected"), [(["json_schema"], "json_object"), (["json_schema", "json_object"], "prompt")]
)
def test_server_answers_after_a_fallback(config, proxy, rejected_formats, expected):
    """The reply need not be JSON: llama.cpp accepts JSON mode without enforcing it."""
    proxy.rejected_formats = rejected_formats
    reply = send_prompt(replace(config, url=proxy.url), JSON_PROMPT)
    assert (reply.reply_format, bool(reply.text)) == (expected, True)


def test_model_reads_a_figure(config):
    Image.new("RGB", (256, 256), "blue").save(figure := io.BytesIO(), "PNG")
    reply = send_prompt(config, Prompt("", ("What colour is this figure?", "[figure1]:", figure.getvalue())))
    assert "blue" in reply.text.lower()
