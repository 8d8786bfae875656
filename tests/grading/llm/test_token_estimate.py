import pytest

from grading.llm import token_estimate
from grading.providers.config import load_judge_config
from grading.queries.prefill_plan import plan_prefill
from tests.support.scenario import RIGHT


@pytest.mark.parametrize(("again", "expected"), [(False, 19), (True, 20)])
def test_the_count_and_the_sample_agree_with_the_plan(scenario, monkeypatch, judge_server, again, expected):
    monkeypatch.setenv("OLYGRADE_JUDGE_URL", judge_server.url)
    monkeypatch.setenv("OLYGRADE_JUDGE_MODEL", "judge")
    monkeypatch.setattr(token_estimate, "SAMPLE_SIZE", 4)
    scenario.import_marks(scenario.add_solutions(20), RIGHT, judge="other")
    plan = plan_prefill(scenario.campaign, load_judge_config(), again=again)
    assert token_estimate.estimate_run_tokens(plan).solutions == plan.solutions.count() == expected
    sample_ids = token_estimate._sample_solution_ids(plan.solutions, expected)
    assert plan.solutions.filter(pk__in=sample_ids).count() == 4
