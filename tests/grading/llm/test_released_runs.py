"""A judge run that the first release left unfinished continues after an upgrade."""

from dataclasses import replace
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection

from benchmarks.text import digest
from grading.actions.prefill import start_prefill_run
from grading.llm.worker import run_worker
from grading.models import JudgeRun, JudgeTask
from tests.support.judging import PROSE, prefill


def store_released_run(scenario, judge):
    """Store an `--again` run with one of three solutions done, in the release's format, and migrate it."""
    scenario.add_solutions(3, text=PROSE)
    prefill(scenario, judge)
    run = start_prefill_run(scenario.campaign, judge, actor=None, again=True)
    pending = list(run.tasks.values_list("solution", flat=True))[1:]
    run.tasks.filter(solution__in=pending).delete()
    run_worker(judge)
    JudgeTask.objects.bulk_create(JudgeTask(run=run, solution_id=pk) for pk in pending)
    temperature = None if judge.temperature is None else f"{judge.temperature:g}"
    JudgeRun.objects.update(
        endpoint=digest(f"{judge.url}\n{judge.model}"),
        settings={"guidance": "", "provider": "openai", "temperature": temperature, "max_tokens": judge.max_tokens},
    )
    migration = import_module("grading.migrations.0016_run_endpoints")
    migration.add_sampling_settings(apps, SimpleNamespace(connection=connection))
    return run


@pytest.mark.parametrize("settings", [{}, {"temperature": 0.0}, {"temperature": 0.7, "max_tokens": 900}])
def test_worker_finishes_a_released_run(scenario, judge, settings):
    judge = replace(judge, **settings)
    run = store_released_run(scenario, judge)
    run_worker(replace(judge, temperature=1.0))
    assert run.tasks.count() == 2
    run_worker(judge)
    run.refresh_from_db()
    assert (run.done, run.tasks.count()) == (3, 0)


@pytest.mark.parametrize(("changes", "expected_count"), [({}, 2), ({"temperature": 1.0}, 3), ({"model": "other"}, 3)])
def test_again_resumes_a_released_run_of_the_same_judge(scenario, judge, changes, expected_count):
    store_released_run(scenario, judge)
    judge = replace(judge, **changes)
    assert [prefill(scenario, judge, again=True).done for _ in range(2)] == [expected_count, 3]
