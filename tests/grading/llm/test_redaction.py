"""Secrets that a server repeats in an encoded form reach no stored row."""

import json
from dataclasses import replace

import pytest

from grading.models import Event, JudgeRun, Suggestion
from tests.support.judging import PROSE, prefill

SECRET_PART = "Zq7Xw9Lm"


def dump_stored_rows():
    return repr([list(model.objects.values()) for model in (Event, JudgeRun, Suggestion)])


def test_percent_encoded_query_secret_is_redacted(scenario, judge, judge_server):
    judge_server.respond = lambda _: (404, f"Cannot POST {min(judge_server.paths)}")
    scenario.add_solutions(text=PROSE)
    run = prefill(scenario, replace(judge, url=f"{judge.url}?api-version=1&sig={SECRET_PART}%2Bab%2Fcd%3D"))
    assert run.stopped.endswith("/chat/completions?api-version=1&sig=[key]")
    assert SECRET_PART not in dump_stored_rows()


def test_json_escaped_extra_body_secret_is_redacted(scenario, judge, judge_server):
    judge_server.respond = lambda request: (400, f"Invalid: {json.dumps(request['gateway'])}")
    scenario.add_solutions(text=PROSE)
    prefill(scenario, replace(judge, extra_body={"gateway": {"password": f'{SECRET_PART}"é\\'}}))
    assert Suggestion.objects.get().error.endswith('{"password": "[key]"}')
    assert SECRET_PART not in dump_stored_rows()


@pytest.mark.parametrize("userinfo", [f"user:{SECRET_PART}", SECRET_PART])
def test_basic_credentials_from_the_url_are_redacted(scenario, judge, judge_server, userinfo):
    judge_server.respond = lambda _: (401, f"Rejected {judge_server.keys[-1]} for {SECRET_PART}")
    scenario.add_solutions(text=PROSE)
    run = prefill(scenario, replace(judge, url=judge.url.replace("//", f"//{userinfo}@")))
    assert run.stopped.endswith("Rejected Basic [key] for [key]")


def test_prompt_cache_key_is_not_a_secret(judge):
    config = replace(judge, extra_body={"prompt_cache_key": "physics"})
    assert config.redact_secrets("The physics is simple.") == "The physics is simple."
