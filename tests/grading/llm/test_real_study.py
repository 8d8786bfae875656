"""The real IPhO 2025 study, with its recorded judge replayed through a loopback server."""

import pytest

from grading.actions.import_benchmark import import_benchmark
from grading.actions.import_solutions import import_solutions
from grading.models import Suggestion
from grading.queries.suspect_keys import list_suspect_problems
from tests.support.judging import prefill
from tests.support.real_study import build_replay_responder


@pytest.fixture
def study(scenario, real_data, judge, judge_server):
    directory = real_data / "ipho-study"
    if not directory.is_dir():
        pytest.skip("ipho-study is absent")
    import_benchmark("hipho", real_data / "hipho" / "IPhO_2025.json", actor=None)
    import_solutions(scenario.campaign, [directory / "solutions.jsonl"], actor=None)
    judge_server.respond = build_replay_responder(directory, scenario.campaign.solutions)
    prefill(scenario, judge)
    assert list(Suggestion.objects.exclude(error="").values_list("error", flat=True)[:3]) == []
    return scenario


def test_the_known_faulty_keys_are_among_at_most_ten_suspect_problems(study):
    problem_ids = [suspect.problem.id for suspect in list_suspect_problems(study.campaign)]
    assert {"IPhO_2025_1_A_2", "IPhO_2025_1_C_4"} <= set(problem_ids)
    assert len(problem_ids) <= 10
