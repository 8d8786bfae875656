"""`solve`: a model's solutions, by each benchmark's protocol."""

import json
from dataclasses import replace

import pytest
from django.core.management import CommandError, call_command

from benchmarks.exam import Figure
from grading.llm.handlers.solve import build_solve_prompt
from grading.models import Event, JudgeTask, Solution
from grading.queries.problems import load_solution_problem
from tests.support.judge_server import build_completion, build_message_stream, get_prompt
from tests.support.judging import import_puzzles, respond_in_sequence


@pytest.fixture
def solve(scenario, judge_server):
    judge_server.respond = lambda _: build_completion("So $\\boxed{3}$.")
    command = ["solve", "--campaign", "new", "--url", judge_server.url, "--model", "m", "--concurrency", "1"]
    return lambda *flags, exam="Sample_2027": call_command(*command, "--exam", exam, *flags)


def load_event_data(kind):
    return [event["data"] for event in (json.loads(row.line) for row in Event.objects.all()) if event["kind"] == kind]


def test_each_problem_gets_its_samples_with_figures_and_without_the_scheme(solve, judge_server, sample_exam):
    solve("--samples", "2", "--temperature", "0.6", "--max-tokens", "900")
    assert sorted(Solution.objects.values_list("problem__key", "model", "sample")) == [
        (problem.id, "m", sample) for problem in sample_exam.problems for sample in (1, 2)
    ]
    for problem, request in zip(sample_exam.problems, judge_server.requests[::2], strict=True):
        assert problem.question in get_prompt(request)
        assert json.dumps(request).count("data:image/png") == len(problem.figures)
        assert not any(step.text in get_prompt(request) for scheme in problem.schemes for step in scheme)
        assert (request["temperature"], request["max_tokens"], "response_format" in request) == (0.6, 900, False)
    (started,) = load_event_data("solve.started")
    assert (started["temperature"], started["max_tokens"], started["model"]) == ("0.6", 900, "m")


def test_a_figure_of_the_reference_solution_is_not_shown(sample_exam):
    problem = replace(sample_exam.problems[0], figures=(Figure(1, "a", "asked"), Figure(2, "b", "solved", True)))
    assert [part for part in build_solve_prompt(problem, str.encode).parts if isinstance(part, bytes)] == [b"asked"]


def test_options_are_hidden_only_for_a_standalone_problem(scenario, solve, judge_server):
    solve(exam=import_puzzles(scenario.directory))
    assert ["12" in get_prompt(request) for request in judge_server.requests] == [False, True]
    assert "touches two others" not in json.dumps(judge_server.requests)
    call_command("judge", "--campaign", "new", "--rules-only")
    actual = {load_solution_problem(s).id: (s.options_shown, s.suggested_score) for s in Solution.objects.all()}
    assert actual == {"alone": (False, 1), "listed": (True, 0)}


def test_a_failure_is_no_solution_and_a_second_run_asks_only_for_what_is_missing(solve, judge_server, capsys):
    judge_server.respond = respond_in_sequence(lambda _: (400, "No images."), judge_server.respond)
    with pytest.raises(CommandError, match="Some samples are missing"):
        solve()
    assert "Sample_2027_1, m, sample 1: The server answered 400: No images." in capsys.readouterr().err
    assert (Solution.objects.count(), JudgeTask.objects.count()) == (4, 0)
    solve("--samples", "2")
    solve("--samples", "2")
    assert (Solution.objects.count(), len(judge_server.requests)) == (10, 11)


@pytest.mark.parametrize(
    ("provider", "reply", "text", "cut_off"),
    [
        ("openai", build_completion("It is 3.", reasoning_content="Hm."), "It is 3.", False),
        ("openai", build_completion("<think>Hm.</think>It is", "length"), "It is", True),
        ("openai", build_completion(None, "length", reasoning="Hm."), "", True),
        ("anthropic", build_message_stream("It is", "max_tokens", thinking="Hm."), "It is", True),
    ],
)
def test_reasoning_is_stored_separately_and_a_cut_off_reply_is_recorded(
    solve, judge_server, provider, reply, text, cut_off
):
    judge_server.respond = lambda _: reply
    solve("--provider", provider)
    assert set(Solution.objects.values_list("text__body", "text__reasoning")) == {(text, "Hm.")}
    assert [event["cut_off"] for event in load_event_data("solve.replied")] == [cut_off] * 5


def test_samples_made_with_other_settings_need_another_name(solve):
    solve("--temperature", "0")
    with pytest.raises(CommandError, match="made with temperature 0\\."):
        solve("--samples", "2")
    solve("--name", "m-warm")
    assert Solution.objects.filter(model="m-warm").count() == 5


def test_a_misspelt_exam_creates_nothing(scenario, solve):
    with pytest.raises(CommandError, match="Did you mean Sample_2027"):
        solve(exam="sample 2027")
    assert type(scenario.campaign).objects.count() == 1


@pytest.mark.parametrize(
    ("finish_reason", "try_count"),
    [("error", 3), ("insufficient_system_resource", 3), ("RECITATION", 1), ("new_reason", 1)],
)
def test_a_failing_finish_reason_stores_nothing_and_is_retried(solve, judge_server, finish_reason, try_count):
    failures = [lambda _: build_completion("It is", finish_reason)] * try_count
    judge_server.respond = respond_in_sequence(*failures, judge_server.respond)
    with pytest.raises(CommandError, match="Some samples are missing"):
        solve()
    assert Solution.objects.count() == 4
    solve()
    assert list(Solution.objects.values_list("text__body", flat=True)) == ["So $\\boxed{3}$."] * 5


def test_a_template_is_validated_sent_and_logged(solve, judge_server, sample_exam, tmp_path):
    path, template = tmp_path / "prompt.txt", "{information}|{context}|{problem}|\\boxed{{x}}\n"
    with pytest.raises(CommandError, match=r"prompt\.txt"):
        solve("--prompt", path)
    path.write_text("Solve it.")
    with pytest.raises(CommandError, match=r"lacks \{problem\}"):
        solve("--prompt", path)
    path.write_text(template, "utf-8-sig", newline="\r\n")
    solve("--prompt", path)
    problem = sample_exam.problems[0]
    expected = f"{problem.data_sheet}|{problem.context}|{problem.question}|\\boxed{{{{x}}}}"
    assert get_prompt(judge_server.requests[0]).startswith(expected)
    assert load_event_data("solve.started")[0]["prompt_template"] == template
    with pytest.raises(CommandError, match="another prompt"):
        solve("--samples", "2")
    assert (
        "|{information}|"
        in build_solve_prompt(replace(problem, context="{information}"), str.encode, template).texts[1]
    )


def test_a_withdrawn_run_can_be_repeated_with_other_settings(solve):
    solve("--samples", "1", "--temperature", "2")
    call_command("rename_model", "m", "renamed", "--campaign", "new")
    with pytest.raises(CommandError, match="temperature 2"):
        solve("--samples", "2", "--name", "renamed")
    call_command("withdraw", "--campaign", "new", "--import", "1", "--reason", "Wrong temperature.", "--yes")
    assert not Solution.objects.exists()
    solve("--samples", "1", "--name", "renamed")
    assert set(Solution.objects.values_list("model", "sample", "import_number")) == {("renamed", 1, 2)}


def test_reasoning_settings_are_sent_logged_and_kept_for_further_samples(solve, judge_server, monkeypatch):
    monkeypatch.setenv("OLYGRADE_SOLVER_HEADERS", '{"X-Team": "physics"}')
    solve("--reasoning-effort", "High", "--extra-body", '{"top_p": 0.5}')
    assert (judge_server.requests[0]["reasoning_effort"], judge_server.requests[0]["top_p"]) == ("high", 0.5)
    assert judge_server.headers[0]["X-Team"] == "physics"
    assert load_event_data("solve.started")[0]["reasoning_effort"] == "high"
    with pytest.raises(CommandError, match="made with reasoning_effort high"):
        solve("--samples", "2", "--extra-body", '{"top_p": 0.5}')


def test_a_run_that_fails_throughout_stops_and_a_second_run_gets_further(solve, judge_server):
    judge_server.respond = lambda _: build_completion("I cannot", refusal="No.")
    with pytest.raises(CommandError, match=r"first 2\d solutions all failed. The last error: The model refused: No."):
        solve("--samples", "10")
    first_count = len(judge_server.requests)
    assert first_count < 25
    with pytest.raises(CommandError, match=r"first 4\d solutions all failed"):
        solve("--samples", "10")


def test_a_run_is_not_stopped_by_the_failures_of_one_problem(solve, judge_server):
    refusals = [lambda _: build_completion("I cannot", refusal="No.")] * 22
    judge_server.respond = respond_in_sequence(*refusals, judge_server.respond)
    with pytest.raises(CommandError, match="Some samples are missing"):
        solve("--samples", "22")
    assert Solution.objects.count() == 88
