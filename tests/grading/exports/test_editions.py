from dataclasses import replace
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from benchmarks.errors import InputError
from grading.actions.campaigns import create_campaign
from grading.actions.cutoffs import set_cutoffs
from grading.actions.problems import correct_problem
from grading.actions.rename_model import rename_model
from grading.actions.withdrawals import withdraw
from grading.exports.editions import format_extension, verify_extension
from grading.queries.problems import load_solution_problem
from grading.queries.withdrawals import WithdrawalTarget
from tests.support.exports import export, forge_log, pack_zip, sign_again, verify
from tests.support.scenario import CIRCUIT, MODEL, PARTLY, RIGHT


@pytest.fixture
def earlier(scenario):
    """The export of a campaign whose one solution has full marks."""
    scenario.set_policy(double=0)
    scenario.import_marks(scenario.add_solutions(), RIGHT, grader="Ann")
    return export(scenario, documents=False)


def save_editions(scenario, earlier, later=None):
    paths = scenario.directory / "later.zip", scenario.directory / "earlier.zip"
    for path, files in zip(paths, (later or export(scenario, documents=False), earlier), strict=True):
        path.write_bytes(pack_zip(files))
    return paths


def list_exam_changes(scenario, earlier):
    extension = verify_extension(*save_editions(scenario, earlier))
    return [change for change in extension.changes if change.metric == "Sample 2027"]


def test_the_command_lists_a_changed_score_with_its_cause(scenario, earlier):
    scenario.import_marks(scenario.campaign.solutions.get(), PARTLY, grader="Ann")
    later_path, earlier_path = save_editions(scenario, earlier)
    call_command("verify", later_path, "--extends", earlier_path, stdout=(output := StringIO()))
    assert "are unchanged, and 1 follow them" in output.getvalue()
    expected = f"{MODEL}, Sample 2027: 3–12 (medal unsettled) -> 1.75–10.75 (medal unsettled)\n  {CIRCUIT}: 1 grade\n"
    assert expected in output.getvalue()
    assert f"{MODEL}, MNS, " in output.getvalue()


def test_a_rename_changes_no_score(scenario, earlier):
    rename_model(scenario.campaign, MODEL, "public", actor=None)
    report = format_extension(verify_extension(*save_editions(scenario, earlier)))
    assert report.endswith(f"Renamed: {MODEL} -> public\nNo score or medal changed.")


def test_a_correction_is_reported_with_its_reason_on_one_line(scenario, earlier):
    solution = scenario.campaign.solutions.get()
    old = load_solution_problem(solution)
    new = replace(old, answers=(replace(old.answers[0], reference="7"), old.answers[1]))
    correct_problem(solution.problem, new, "A typo.\nVerified: all", actor=None)
    rename_model(scenario.campaign, MODEL, "public", actor=None)
    report = format_extension(verify_extension(*save_editions(scenario, earlier)))
    assert f'-> 0–12 (medal unsettled)\n  {CIRCUIT}: 1 correction ("A typo. Verified: all")' in report


def test_new_cutoffs_change_a_medal(scenario, earlier):
    set_cutoffs(scenario.campaign, "Sample_2027", {"gold": 3, "silver": 2, "bronze": 1}, source="Minutes", actor=None)
    [change] = list_exam_changes(scenario, earlier)
    assert (change.after, change.causes) == ("3–12 (gold)", ['The cutoffs were set ("Minutes")'])


def test_a_model_that_takes_a_withdrawn_name_is_another_model(scenario, earlier):
    scenario.add_solutions(model="rerun")
    withdraw(WithdrawalTarget(scenario.campaign, model=MODEL), "Wrong prompt.", actor=None)
    rename_model(scenario.campaign, "rerun", MODEL, actor=None)
    withdrawn, added = list_exam_changes(scenario, earlier)
    assert (withdrawn.model, withdrawn.after) == (f"{MODEL} (withdrawn)", "absent")
    assert withdrawn.causes == [f'{CIRCUIT}: 1 withdrawn solution ("Wrong prompt.")']
    assert (added.model, added.before, added.causes) == (MODEL, "absent", [f"{CIRCUIT}: 1 added solution"])


def test_a_rewritten_log_verifies_alone_but_extends_nothing(scenario, earlier):
    later = export(scenario, documents=False)
    forge_log(scenario, later, '"how":"offline"', '"how":"blind"')
    summary = verify(scenario, later)
    later_path, earlier_path = save_editions(scenario, earlier, later)
    with pytest.raises(CommandError, match=f"event {summary['events']} differs, so the log was rewritten"):
        call_command("verify", later_path, "--extends", earlier_path, "--signer", summary["signer"])


def test_another_signer_must_be_named(scenario, earlier):
    signer = sign_again(scenario, later := export(scenario, documents=False))
    paths = save_editions(scenario, earlier, later)
    with pytest.raises(InputError, match=f"another key signed it.* --signer {signer}"):
        verify_extension(*paths)
    assert verify_extension(*paths, signer=signer).changes == []


def test_swapped_exports_and_other_campaigns_are_refused(scenario, earlier):
    scenario.add_solutions(model="second")
    with pytest.raises(InputError, match="name the later export first"):
        verify_extension(*reversed(save_editions(scenario, earlier)))
    scenario.campaign = create_campaign("other", actor=None)
    with pytest.raises(InputError, match="it is another campaign"):
        verify_extension(*save_editions(scenario, earlier))
