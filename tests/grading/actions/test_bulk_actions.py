"""In a large campaign, the pages leave sampling and the start of a pre-fill to the worker."""

import pytest
from django.utils import timezone

from grading.actions import bulk_actions, jobs, sampling
from grading.actions.campaigns import set_closed
from grading.models import Job, JudgeTask
from grading.tasks.job_runner import run_jobs
from tests.support.scenario import CHOICE


@pytest.fixture
def submit(scenario, monkeypatch):
    """A function that posts a lead's form in a campaign that counts as large, and returns the next page."""
    monkeypatch.setattr(jobs, "MAX_ROWS_IN_REQUEST", 1)
    scenario.add_solutions(3)
    client = scenario.create_page_client(scenario.lead)
    return lambda path, **fields: client.post(f"{scenario.url}/{path}", fields, follow=True).text


def get_page(scenario, path):
    return scenario.create_page_client(scenario.lead).get(f"{scenario.url}/{path}").text


def count_deferred(scenario):
    return scenario.campaign.solutions.filter(resting=True).count()


def test_the_worker_switches_to_sampling_and_draws(scenario, submit):
    for _ in range(2):  # As after a double click.
        assert "Waiting for the worker" in submit("sampling/", settles_medals="yes")
    assert "An earlier request is still" in submit("sampling/", settles_medals="no")
    assert (Job.objects.count(), count_deferred(scenario)) == (1, 0)
    run_jobs()
    assert "holds only what the sampler draws" in get_page(scenario, "estimates/")
    assert count_deferred(scenario) == 3

    assert "Drawing solutions" in submit("sampling/draw/")
    run_jobs()
    assert "Drawn for marking: 3." in get_page(scenario, "estimates/")
    assert count_deferred(scenario) == 0
    Job.objects.update(created=timezone.now() - bulk_actions.RESULT_DISPLAY_TIME)
    assert "Drawn for marking" not in get_page(scenario, "estimates/")


def test_a_switch_reports_its_progress(scenario, monkeypatch):
    monkeypatch.setattr(sampling, "SOLUTIONS_PER_BATCH", 1)
    scenario.add_solutions(2)
    scenario.add_solutions(2, problem=CHOICE)
    shares = []
    sampling.set_sampling(scenario.campaign, True, actor=None, progress=shares.append)
    assert shares == [0, 0.25, 0.5, 0.75]


def test_the_worker_prepares_a_run(scenario, submit):
    page = submit("prefill/", rules_only="")
    assert ("The run is being prepared" in page, "Check answers by the rules" in page) == (True, False)
    assert not JudgeTask.objects.exists()
    run_jobs()
    assert "The rules have 3 of 3 to go" in get_page(scenario, "")


def test_the_page_shows_why_a_job_failed(scenario, submit):
    submit("prefill/", rules_only="", budget="many")
    run_jobs()
    assert "The token budget" in get_page(scenario, "judge/").partition('class="note error"')[2]


def test_a_closed_campaign_starts_no_job(scenario, submit):
    set_closed(scenario.campaign, True, actor=scenario.lead)
    assert "so nothing in it can change" in submit("sampling/", settles_medals="yes")
    assert not Job.objects.exists()
