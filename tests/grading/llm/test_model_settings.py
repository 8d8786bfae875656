"""Request settings, URLs with a query, and the server's named judges."""

import json
import threading

import pytest

from benchmarks.errors import InputError
from grading.actions.campaigns import create_campaign
from grading.actions.import_solutions import import_solutions
from grading.actions.prefill import start_prefill_run
from grading.llm.worker import run_background_worker
from grading.models import Event, JudgeRun, Suggestion
from grading.providers.config import load_judge_config, load_server_judges, load_solver_config
from tests.support.judge_server import build_full_marks, build_message_stream
from tests.support.judging import KEY, PROSE, get_suggestion, prefill, respond_with_marks

SECRET = "gateway-secret-4711"


@pytest.fixture
def set_variables(monkeypatch, configured):
    def set_variables(**values):
        for name, value in values.items():
            monkeypatch.setenv(f"OLYGRADE_JUDGE_{name}", value if isinstance(value, str) else json.dumps(value))

    return set_variables


def test_settings_are_sent_and_logged_without_secrets(scenario, judge_server, set_variables):
    extra_body = {"top_p": 0.9, "provider": {"api_key": f"{SECRET}-body"}}
    headers = {"X-Title": "current", "authorization": f"Token {SECRET}"}
    set_variables(REASONING_EFFORT="high", EXTRA_BODY=extra_body, HEADERS=headers)
    solution = scenario.add_solutions(text=PROSE)
    judge_server.respond = respond_with_marks(a1={"reason": f"The current, {SECRET}."})
    run = prefill(scenario, load_judge_config())
    (request,) = judge_server.requests
    assert request.items() >= (extra_body | {"reasoning_effort": "high"}).items()
    assert judge_server.headers[0].get_all("Authorization") == [f"Token {SECRET}"]
    assert judge_server.headers[0]["X-Title"] == "current"
    expected = {
        "reasoning_effort": "high",
        "extra_body": '{"provider": {"api_key": "[key]"}, "top_p": 0.9}',
        "header_names": ["authorization", "x-title"],
    }
    assert run.settings.items() >= expected.items()
    assert json.loads(Event.objects.get(kind="prefill.started").line)["data"].items() >= expected.items()
    assert "The current, [key]." in get_suggestion(solution).reply
    assert SECRET not in str([list(model.objects.values()) for model in (Event, JudgeRun, Suggestion)])


@pytest.mark.parametrize(
    ("thinking", "expected", "max_tokens"),
    [("adaptive", {"type": "adaptive"}, 32_000), ("40000", {"type": "enabled", "budget_tokens": 40_000}, 72_000)],
)
def test_anthropic_gets_thinking_and_effort(scenario, judge_server, configured, thinking, expected, max_tokens):
    scenario.add_solutions(text=PROSE)
    judge_server.respond = lambda request: build_message_stream(json.dumps(build_full_marks(request)))
    flags = {"thinking": thinking, "reasoning_effort": "low", "extra_body": '{"top_k": 5}'}
    assert prefill(scenario, load_judge_config(provider="anthropic", **flags)).done == 1
    (request,) = judge_server.requests
    assert (request["thinking"], request["max_tokens"], request["top_k"]) == (expected, max_tokens, 5)
    assert (request["output_config"]["effort"], request["output_config"]["format"]["type"]) == ("low", "json_schema")


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("REASONING_EFFORT", "hihg", "REASONING_EFFORT must be none, minimal"),
        ("THINKING", "yes", "THINKING must be adaptive"),
        ("THINKING", "adaptive", "is for Anthropic's API"),
        ("EXTRA_BODY", f"{{key: {SECRET}}}", "EXTRA_BODY must be a JSON object"),
        ("EXTRA_BODY", '{"a":' * 300 + "1" + "}" * 300, "EXTRA_BODY must be a JSON object"),
        ("EXTRA_BODY", {"model": "other"}, "cannot set model"),
        ("HEADERS", {f"key: {SECRET}": ""}, "name of header 1"),
        ("HEADERS", {"api-key": f"{SECRET}\r\nHost: other"}, "value of api-key"),
    ],
)
def test_invalid_setting_is_named_and_not_quoted(set_variables, variable, value, message):
    set_variables(**{variable: value})
    with pytest.raises(InputError, match=message) as raised:
        load_judge_config()
    assert SECRET not in str(raised.value)


@pytest.mark.parametrize(("provider", "path"), [("openai", "chat/completions"), ("anthropic", "messages")])
@pytest.mark.parametrize("has_path", [False, True])
def test_url_keeps_its_query_and_errors_omit_its_key(scenario, judge_server, provider, path, has_path):
    query = f"?api-version=2024-10-21&key={SECRET}"
    scenario.add_solutions(text=PROSE)
    judge_server.respond = lambda _: (401, {"error": {"message": f"Denied for {SECRET}"}})
    run = prefill(scenario, load_judge_config(f"{judge_server.url}/{path * has_path}{query}", "m", provider=provider))
    assert (judge_server.paths, run.stopped) == ({f"/v1/{path}{query}"}, "The server answered 401: Denied for [key]")


def test_named_judge_inherits_limits_but_credentials_only_for_the_same_url(judge_server, set_variables):
    other_url = judge_server.url.replace("/v1", "/other/v1")
    set_variables(CONCURRENCY="7", TEMPERATURE="0", HEADERS={"api-key": SECRET})
    set_variables(SAME_MODEL="judge-2", SAME_REASONING_EFFORT="low", OTHER_2_URL=other_url, OTHER_2_MODEL="judge-3")
    set_variables(BROKEN_MODEL="judge-4", BROKEN_RATE="fast", UNSET_MODEL="")
    configs, errors = load_server_judges()
    assert [(c.name, c.model, c.api_key, bool(c.headers), c.concurrency, c.temperature) for c in configs] == [
        ("default", "judge-1", KEY, True, 7, 0),
        ("other_2", "judge-3", "", False, 7, None),
        ("same", "judge-2", KEY, True, 7, None),
    ]
    assert [error.partition(" must")[0] for error in errors] == ["Judge broken: OLYGRADE_JUDGE_BROKEN_RATE"]
    set_variables(OTHER_2_API_KEY="its-own")
    assert load_judge_config(name="Other_2").api_key == "its-own"
    assert load_judge_config(f"{other_url}/more", name="other_2").api_key == ""
    assert not load_solver_config(other_url, "m").headers
    with pytest.raises(InputError, match=r"no judge named .*missing.*It has default"):
        load_judge_config(name="missing")


def test_first_named_judge_is_the_default_if_no_other_is_set(judge_server, monkeypatch):
    assert load_server_judges() == ([], ["No judge is set: it needs OLYGRADE_JUDGE_URL and OLYGRADE_JUDGE_MODEL."])
    monkeypatch.setenv("OLYGRADE_JUDGE_FLASH_URL", judge_server.url)
    monkeypatch.setenv("OLYGRADE_JUDGE_FLASH_MODEL", "judge-1")
    assert load_judge_config().name == "flash"


def test_worker_sends_each_run_to_its_own_judge_without_waiting_for_another(scenario, judge_server, set_variables):
    """The default judge replies only after the named one, with the same model, has had its request."""
    scenario.add_solutions(text=PROSE)
    other_campaign = create_campaign("other", actor=None)
    import_solutions(other_campaign, [scenario.directory / "solutions.jsonl"], actor=None)
    has_request = threading.Event()

    def respond(request):
        if "reasoning_effort" in request:
            has_request.set()
        return respond_with_marks()(request) if has_request.wait(20) else (401, {})

    judge_server.respond = respond
    set_variables(CONCURRENCY="1", HIGH_MODEL="judge-1", HIGH_REASONING_EFFORT="high")
    judges = load_server_judges().configs
    for campaign, judge in zip((scenario.campaign, other_campaign), judges, strict=True):
        start_prefill_run(campaign, judge, actor=None)
    run_background_worker(judges)
    assert list(JudgeRun.objects.values_list("done", "requests")) == [(1, 1), (1, 1)]


def test_judges_that_differ_only_in_credentials_use_their_own(scenario, judge_server, set_variables):
    scenario.add_solutions(text=PROSE)
    set_variables(TEAM_MODEL="judge-1", TEAM_API_KEY="team-key", TEAM_HEADERS={"X-Project": "team"}, TEAM_RATE="600")
    default_judge, team_judge = judges = load_server_judges().configs
    run = start_prefill_run(scenario.campaign, team_judge, actor=None)
    run_background_worker([default_judge])
    assert run.tasks.count() == 1
    run_background_worker(judges)
    start_prefill_run(scenario.campaign, default_judge, actor=None, again=True)
    run_background_worker(judges)
    assert judge_server.keys == ["Bearer team-key", f"Bearer {KEY}"]
    assert [headers["X-Project"] for headers in judge_server.headers] == ["team", None]
    assert set(Suggestion.objects.values_list("judge", flat=True)) == {"judge-1"}
