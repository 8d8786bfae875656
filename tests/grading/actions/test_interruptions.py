from itertools import count

import pytest
from django.core.management import call_command

from grading.actions import batches, sampling
from grading.actions.problems import reopen_solution
from grading.actions.transaction import campaign_transaction
from tests.support.scenario import RIGHT


@pytest.mark.parametrize("enabled", [True, False])
@pytest.mark.parametrize("committed_count", [0, 1])
def test_repeating_set_sampling_completes_an_interrupted_call(scenario, monkeypatch, enabled, committed_count):
    solution = scenario.add_solutions(model="a")
    sampling.set_sampling(scenario.campaign, not enabled, actor=None)
    transaction_indexes = count()

    def begin_or_interrupt(*args, **kwargs):
        if next(transaction_indexes) == committed_count:
            raise KeyboardInterrupt
        return campaign_transaction(*args, **kwargs)

    with monkeypatch.context() as patch:
        for module in (sampling, batches):
            patch.setattr(module, "campaign_transaction", begin_or_interrupt)
        with pytest.raises(KeyboardInterrupt):
            sampling.set_sampling(scenario.campaign, enabled, actor=None)
    campaign = sampling.set_sampling(scenario.campaign, enabled, actor=None)
    solution.refresh_from_db()
    assert (campaign.settles_medals, solution.resting) == (enabled, enabled)


def test_repeating_set_sampling_keeps_a_reopened_solution_queued(scenario):
    solution = scenario.add_solutions(model="a")
    scenario.grade(scenario.ann, RIGHT)
    sampling.set_sampling(scenario.campaign, True, actor=None)
    reopen_solution(solution, "Wrong sheet.", actor=scenario.lead)
    sampling.set_sampling(scenario.campaign, True, actor=None)
    solution.refresh_from_db()
    assert not solution.resting


def test_campaign_command_reports_and_completes_an_incomplete_switch(scenario, capsys):
    solution = scenario.add_solutions(model="a")
    sampling.set_sampling(scenario.campaign, True, actor=None)
    scenario.campaign.solutions.update(resting=False)
    call_command("campaign", "study")
    assert "queued without a draw: 1." in "".join(capsys.readouterr())
    call_command("campaign", "study", "--settle-medals")
    assert "incomplete" not in "".join(capsys.readouterr())
    solution.refresh_from_db()
    assert solution.resting


def test_the_estimates_page_offers_to_complete_an_interrupted_switch(scenario):
    solution = scenario.add_solutions(model="a")
    sampling.set_sampling(scenario.campaign, True, actor=None)
    scenario.campaign.solutions.update(resting=False)
    client = scenario.create_page_client(scenario.lead)
    assert "Complete the switch" in client.get(f"{scenario.url}/estimates/").text
    page = client.post(f"{scenario.url}/sampling/", {"settles_medals": "yes"}, follow=True)
    solution.refresh_from_db()
    assert solution.resting
    assert "Complete the switch" not in page.text
