"""When the worker and `serve` refresh the summaries."""

from types import SimpleNamespace

import pytest

from grading.actions import summaries
from grading.management.commands import serve
from grading.models import StaleAttempt
from grading.tasks import worker


@pytest.mark.parametrize(("batch_count", "expected_wait_count"), [(0, 0), (1, 1), (3, 3), (9, 5)])
def test_the_worker_postpones_a_refresh_while_a_bulk_write_runs(
    scenario, monkeypatch, batch_count, expected_wait_count
):
    pending_models, waits = [f"m{index}" for index in range(batch_count)], []

    def import_next_batch():
        if pending_models:
            scenario.add_solutions(model=pending_models.pop())

    monkeypatch.setattr(worker, "BULK_CHANGES_PER_SECOND", 1)
    monkeypatch.setattr(worker, "MAX_BULK_WAIT_SECONDS", 5)
    monkeypatch.setattr(
        worker, "_stopping", SimpleNamespace(wait=lambda seconds: waits.append(seconds) or import_next_batch())
    )
    import_next_batch()
    worker._wait_for_bulk_writes()
    assert waits == [1] * expected_wait_count


def test_serve_reports_the_progress_of_its_refresh(scenario, monkeypatch, capsys):
    monkeypatch.setattr(summaries, "MODELS_PER_TRANSACTION", 1)
    monkeypatch.setattr(serve, "PROGRESS_INTERVAL_SECONDS", 0)
    for model in ("first", "second"):
        scenario.add_solutions(model=model)
    serve.Command().update_summaries()
    assert capsys.readouterr().err.splitlines() == [
        "Updating the summaries of what has changed. The server starts when this is done.",
        "Summaries: 50% updated.",
        "Summaries: 100% updated.",
    ]
    assert not StaleAttempt.objects.exists()
