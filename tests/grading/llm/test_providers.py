"""The OpenAI and Anthropic adapters, their error handling, and the protection of API keys."""

import json
import time
from dataclasses import replace

import pytest

from benchmarks.errors import InputError
from grading.models import Event, JudgeRun, Suggestion
from grading.providers.config import load_judge_config, load_solver_config
from tests.support.judge_server import build_completion, build_full_marks, build_message_stream
from tests.support.judging import KEY, PROSE, get_suggestion, prefill, respond_in_sequence, respond_with_marks


def dump_stored_rows():
    return str([list(model.objects.values()) for model in (Event, JudgeRun, Suggestion)])


def test_anthropic_gets_a_schema_and_a_cache_mark_before_the_solution(scenario, judge, judge_server):
    solution = scenario.add_solutions(text=PROSE)
    judge_server.respond = lambda request: build_message_stream(
        json.dumps(build_full_marks(request)),
        thinking="Hm.",
        cache_read_input_tokens=700,
        cache_creation_input_tokens=91,
    )
    run = prefill(scenario, replace(judge, provider="anthropic"))
    (request,) = judge_server.requests
    content = request["messages"][0]["content"]
    assert [block["type"] for block in content] == ["text", "text", "image", "text", "text"]
    assert ["cache_control" in block for block in content] == [False, False, False, True, False]
    assert PROSE in content[-1]["text"]
    step = request["output_config"]["format"]["schema"]["properties"]["s1.1"]
    assert (step["required"], "maximum" in step["properties"]["mark"]) == (
        ["reason", "quotes", "key_error", "mark", "sure"],
        False,
    )
    assert (judge_server.paths, judge_server.keys, request["max_tokens"]) == (
        {"/v1/messages"},
        [f"Bearer {KEY}"],
        32_000,
    )
    assert (get_suggestion(solution).score, run.prompt_tokens, run.cached_tokens, run.tokens) == (3, 800, 700, 850)


OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (build_message_stream("{", "max_tokens"), "cut off"),
        (build_message_stream("", "refusal"), "refused"),
        (build_message_stream("{}", "schema_enforcement_failed"), "schema_enforcement_failed"),
        ((200, build_message_stream("{}")[1][:-2]), "broke off"),
        ((200, (*build_message_stream("{}")[1][:2], OVERLOADED)), "broke off the reply: Overloaded"),
        ((200, "<html>Sign in</html>"), "no message"),
        ((400, {"type": "error", "error": {"message": "prompt is too long"}}), "400: prompt is too long"),
    ],
)
def test_anthropics_failures_show_their_cause(scenario, judge, judge_server, reply, cause):
    solution = scenario.add_solutions(text=PROSE)
    judge_server.respond = lambda _: reply
    assert prefill(scenario, replace(judge, provider="anthropic")).failed == 1
    assert cause in get_suggestion(solution).error


@pytest.mark.parametrize(
    ("provider", "status", "error"),
    [
        ("openai", 401, {"code": "invalid_api_key"}),
        ("openai", 429, {"code": "insufficient_quota"}),
        ("openai", 400, {"details": [{"reason": "API_KEY_INVALID"}]}),
        ("openai", 307, {}),
        ("anthropic", 401, {"type": "authentication_error"}),
        ("anthropic", 400, {"detail": "Your credit balance is too low."}),
    ],
)
def test_invalid_key_or_exhausted_quota_stops_the_run_immediately(
    scenario, judge, judge_server, provider, status, error
):
    scenario.add_solutions(5, text=PROSE)
    judge_server.respond = lambda _: (status, {"error": {"message": f"Not for {KEY}", **error}})
    run = prefill(scenario, replace(judge, provider=provider))
    assert (len(judge_server.requests), run.stopped) == (1, f"The server answered {status}: Not for [key]")
    assert KEY not in dump_stored_rows()
    judge_server.respond = respond_with_marks()
    assert prefill(scenario, judge).done == 5


def test_a_server_that_is_down_stops_the_run(scenario, judge, judge_server):
    scenario.add_solutions(5, text=PROSE)
    judge_server.shutdown()
    judge_server.server_close()
    run = prefill(scenario, judge)
    assert (run.failed, run.done) == (1, 0)
    assert "could not be reached" in run.stopped


def test_rate_limit_pauses_every_thread_for_retry_after(scenario, judge, judge_server):
    scenario.add_solutions(8, text=PROSE)
    times = []

    def respond(request):
        times.append(time.monotonic())
        if len(times) == 1:
            return 429, {}, {"retry-after": "1"}
        time.sleep(0.2)
        return respond_with_marks()(request)

    judge_server.respond = respond
    run = prefill(scenario, replace(judge, concurrency=2))
    assert (run.done, run.requests) == (8, 9)
    assert times[2] - times[0] >= 1  # The other thread's first request may have been in flight.


def test_persistent_rate_limit_stops_the_run(scenario, judge, judge_server):
    scenario.add_solutions(5, text=PROSE)
    judge_server.respond = lambda _: (429, [{"error": {"message": "Quota for the day is used."}}])
    run = prefill(scenario, judge)
    assert (run.stopped, run.failed) == ("The server answered 429: Quota for the day is used.", 1)


def test_requests_respect_the_configured_rate(scenario, judge):
    scenario.add_solutions(6, text=PROSE)
    started = time.monotonic()
    prefill(scenario, replace(judge, concurrency=6, rate=300))
    assert time.monotonic() - started >= 1


def test_max_tokens_uses_the_parameter_that_the_server_accepts(scenario, judge, judge_server):
    scenario.add_solutions(2, text=PROSE)
    unsupported = 400, {"error": {"message": "Use the other.", "code": "unsupported_parameter", "param": "max_tokens"}}
    judge_server.respond = respond_in_sequence(lambda _: unsupported, respond_with_marks())
    assert prefill(scenario, replace(judge, max_tokens=99)).done == 2
    limits = [(request.get("max_tokens"), request.get("max_completion_tokens")) for request in judge_server.requests]
    assert limits == [(99, None), (None, 99), (None, 99)]


def build_usage_responder(counts, **extra):
    def respond(request):
        status, body = build_completion(json.dumps(build_full_marks(request)), usage={"prompt_tokens": counts.pop(0)})
        return status, body | extra

    return respond


@pytest.mark.parametrize(
    ("sentences", "counts", "fingerprint", "is_truncated"),
    [
        (2000, [4000], "", True),
        (10, [4096, 4096], "", True),
        (10, [4096, 4103], "", False),
        (10, [4000], "", False),
        (10, [3000, 3000], "fp_ollama", True),
        (10, [3000, 3008], "fp_ollama", False),
    ],
)
def test_reply_to_a_truncated_prompt_is_a_failure(
    scenario, judge, judge_server, sentences, counts, fingerprint, is_truncated
):
    solution = scenario.add_solutions(text="The current is large. " * sentences)
    judge_server.respond = build_usage_responder([*counts], system_fingerprint=fingerprint)
    prefill(scenario, judge)
    suggestion = get_suggestion(solution)
    assert (f"read only {counts[0]:,} tokens" in suggestion.error, suggestion.score) == (
        is_truncated,
        None if is_truncated else 3,
    )
    assert [request.get("max_tokens") for request in judge_server.requests] == [None, 16][: len(counts)]


def test_truncation_probe_is_skipped_after_a_longer_prompt(scenario, judge, judge_server):
    scenario.add_solutions(2, text=PROSE)
    judge_server.respond = build_usage_responder([5000, 4096])
    assert (prefill(scenario, judge).done, len(judge_server.requests)) == (2, 2)


@pytest.mark.parametrize(("count", "score"), [(4103, 3), (4096, None)])
def test_rejected_probe_is_retried_with_the_full_token_limit(scenario, judge, judge_server, count, score):
    solution = scenario.add_solutions(text=PROSE)
    error_response = 400, {"error": {"message": "The output limit was reached."}}
    judge_server.respond = respond_in_sequence(
        build_usage_responder([4096]), lambda _: error_response, build_usage_responder([count])
    )
    prefill(scenario, judge)
    assert [request.get("max_tokens") for request in judge_server.requests] == [None, 16, None]
    assert (get_suggestion(solution).score, get_suggestion(solution).request["requests"]) == (score, 3)


def test_failed_truncation_probe_reports_its_error(scenario, judge, judge_server):
    solution = scenario.add_solutions(text=PROSE)
    judge_server.respond = respond_in_sequence(
        build_usage_responder([4096]), lambda _: (402, {"error": {"message": "No credit."}})
    )
    assert prefill(scenario, judge).stopped == "The server answered 402: No credit."
    assert get_suggestion(solution).score is None


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_an_sdks_own_key_is_never_sent_to_another_server(scenario, judge, judge_server, monkeypatch, provider):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv(f"{provider.upper()}_CUSTOM_HEADERS", f"Authorization: Bearer {KEY}")
    scenario.add_solutions(text=PROSE)
    prefill(scenario, replace(judge, api_key="", provider=provider))
    assert judge_server.keys == ["Bearer none"]


@pytest.mark.parametrize("key", [KEY, "sk-1234"])
def test_no_part_of_a_key_that_a_reply_repeats_is_stored(scenario, judge, judge_server, key):
    scenario.add_solutions(text=PROSE)
    judge_server.respond = lambda _: build_completion(f"Error: invalid API key {key}")
    prefill(scenario, replace(judge, api_key=key))
    assert key[:12] not in dump_stored_rows()


@pytest.mark.parametrize("url", [None, "localhost:11434", "http://127.0.0.1:port/v1"])
def test_judge_requires_a_valid_url(url):
    with pytest.raises(InputError, match="URL"):
        load_judge_config(url, "model")


@pytest.mark.parametrize("flags", [{"budget": "1e6"}, {"concurrency": "0"}, {"temperature": "nan"}, {"provider": "x"}])
def test_invalid_setting_names_its_flag(configured, flags):
    with pytest.raises(InputError, match=f"--{next(iter(flags))} must be"):
        load_judge_config(**flags)


def test_judge_key_is_sent_only_to_the_judge_url(configured, judge_server, monkeypatch):
    other_url = judge_server.url.replace("/v1", "/other/v1")
    assert (load_solver_config(judge_server.url + "/", "m").api_key, load_solver_config(other_url, "m").api_key) == (
        KEY,
        "",
    )
    assert (load_judge_config(judge_server.url).api_key, load_judge_config(other_url).api_key) == (KEY, "")
    monkeypatch.setenv("OLYGRADE_SOLVER_API_KEY", "its-own")
    assert load_solver_config(other_url, "m").api_key == "its-own"
    monkeypatch.delenv("OLYGRADE_JUDGE_URL")
    assert load_judge_config(other_url).api_key == KEY
