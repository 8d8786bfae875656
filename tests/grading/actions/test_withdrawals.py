"""Withdrawing imports and models, and renaming models. Each test ends with the log's check and a verified export."""

import io
import json
from functools import partial

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from benchmarks.errors import InputError
from grading.actions import campaigns, import_marks
from grading.actions.dispute_leases import claim_dispute
from grading.actions.grades import submit_grade
from grading.actions.prefill import start_prefill_run, store_suggestions
from grading.actions.problems import reopen_solution
from grading.actions.rename_model import rename_model
from grading.actions.runs import TaskResult, finish_tasks, lease_tasks
from grading.actions.sampling import draw_next_round, set_sampling
from grading.actions.solve_runs import start_solve_run
from grading.actions.suggestions import build_suggestion, record_suggestions
from grading.actions.transaction import campaign_transaction
from grading.actions.withdrawals import withdraw
from grading.audit.consistency import check_consistency
from grading.exceptions import Closed, Stale
from grading.models import DisputeLease, Grade, Role, SamplePlan, Solution, Suggestion
from grading.models.grading_state import load_grading_state
from grading.providers.config import ModelConfig
from grading.queries.assignments import is_drawn_blind
from grading.queries.events import EventFilter, find_events
from grading.queries.lead_actions import list_solution_actions
from grading.queries.withdrawals import find_target, preview_withdrawal
from tests.support.exports import export, verify
from tests.support.scenario import CHOICE, MODEL, PARTLY, RIGHT, SAME_TOTAL, get_outcome


def assert_replays(scenario):
    check_consistency(scenario.campaign)
    verify(scenario, files := export(scenario, documents=False))
    return files


def withdraw_target(scenario, import_number=None, model=None, **options):
    target = find_target(scenario.campaign, import_number, model)
    return withdraw(target, "A mistake.", actor=scenario.lead, **options)


def run_command(*arguments):
    call_command(*arguments, "--campaign", "study", stdout=(stdout := io.StringIO()))
    return stdout.getvalue()


def test_the_right_file_replaces_a_withdrawn_one(scenario):
    solution = scenario.create_dispute()
    scenario.import_marks(solution, RIGHT, judge="j")
    scenario.submit_ruling(solution, PARTLY)
    effect = withdraw_target(scenario, 1)
    assert effect.summary == "1 solution, 1 suggestion, 2 grades, 1 ruling"
    assert [str(change.after) for change in effect.changes] == ["no result"]
    assert scenario.claim(scenario.cat) is None
    assert json.loads(assert_replays(scenario)["results.json"])["models"] == []
    assert get_outcome(scenario.add_solutions(text="Another text.")) == ("open", None, "")
    scenario.grade(scenario.ann, RIGHT)
    assert b"grade.made" in assert_replays(scenario)["audit.jsonl"]
    listed = json.loads(run_command("imports", "--json"))["imports"]
    assert [(row["id"], row["kind"], row["withdrawn"]) for row in listed] == [
        (1, "solutions", True),
        (2, "marks", True),
        (3, "solutions", False),
    ]


def test_an_import_that_changes_nothing_has_no_record(scenario):
    for _ in range(2):
        scenario.import_marks(scenario.add_solutions(), RIGHT, grader="Ann")
    assert [record.row_count for record in scenario.campaign.imports.all()] == [1, 1]


def test_a_model_without_import_records_is_withdrawn(scenario):
    scenario.create_dispute()
    scenario.add_solutions(model="other")
    Solution.objects.update(import_number=None)
    scenario.campaign.imports.all().delete()
    withdraw_target(scenario, model=MODEL)
    assert [solution.model for solution in scenario.campaign.solutions.all()] == ["other"]
    assert MODEL.encode() not in assert_replays(scenario)["scores.csv"]


def test_marks_under_the_wrong_person_stop_counting(scenario):
    solution = scenario.add_solutions()
    for grader in ("Ann", "Ben"):
        scenario.import_marks(solution, RIGHT, grader=grader)
    (change,) = withdraw_target(scenario, 3).changes
    assert (change.before.score[0], change.after.score[0], get_outcome(solution)[0]) == ("3", "0", "open")
    assert scenario.import_marks(solution, RIGHT, grader="Ben").added == 1
    assert_replays(scenario)


def test_a_revised_grade_and_its_ruling_count_again(scenario):
    solution = scenario.create_dispute()
    scenario.submit_ruling(solution, PARTLY)
    expected = get_outcome(solution)
    scenario.import_marks(solution, RIGHT, grader="Ann")
    assert get_outcome(solution)[0] == "disputed"
    withdraw_target(scenario, 2)
    assert get_outcome(solution) == expected
    assert_replays(scenario)


def test_a_ruling_on_a_withdrawn_grade_is_set_aside(scenario):
    solution = scenario.add_solutions()
    scenario.import_marks(solution, PARTLY, grader="Ann")
    scenario.import_marks(solution, SAME_TOTAL, grader="Ben")
    outdated_token = load_grading_state(Solution.objects.get()).version_token
    scenario.submit_ruling(solution, PARTLY)
    assert withdraw_target(scenario, 3).rulings == 1
    scenario.import_marks(solution, RIGHT, grader="Ben")
    assert load_grading_state(Solution.objects.get()).version_token != outdated_token
    assert get_outcome(solution)[0] == "disputed"
    assert_replays(scenario)


def test_a_later_revision_on_the_page_is_kept(scenario):
    solution = scenario.add_solutions()
    scenario.import_marks(solution, PARTLY, grader="Ann")
    submit_grade(solution, RIGHT, actor=scenario.ann, revises=1)
    withdraw_target(scenario, 2)
    assert [(grade.revision, grade.marks) for grade in Grade.objects.all()] == [(2, RIGHT)]
    assert_replays(scenario)


def test_a_withdrawn_judge_gives_way_to_the_previous_one(scenario):
    solution = scenario.add_solutions()
    scenario.import_marks(solution, PARTLY, judge="right")
    scenario.import_marks(solution, RIGHT, judge="wrong")
    scenario.grade(scenario.ann, RIGHT)
    scenario.claim(scenario.ben)
    withdraw_target(scenario, 3)
    assert scenario.claim(scenario.ben).suggestion.judge == "right"
    assert Grade.objects.get().kind == Grade.Kind.CONFIRMED
    assert_replays(scenario)
    withdraw_target(scenario, 2)
    assert Solution.objects.get().suggested_score is None
    assert_replays(scenario)


def test_a_withdrawn_suggestion_id_is_reused_after_a_restore(scenario):
    solution = scenario.add_solutions()
    scenario.import_marks(solution, RIGHT, judge="wrong")
    scenario.grade(scenario.ann, RIGHT)
    withdrawn_id = Suggestion.objects.get().pk
    withdraw_target(scenario, 2)
    with connection.cursor() as cursor:  # A restore that copies rows restarts each sequence after the highest id.
        if connection.vendor == "sqlite":
            cursor.execute("UPDATE sqlite_sequence SET seq = %s WHERE name = 'grading_suggestion'", [withdrawn_id - 1])
        else:
            cursor.execute("SELECT setval('grading_suggestion_id_seq', %s, false)", [withdrawn_id])
    scenario.import_marks(solution, PARTLY, judge="right")
    assert scenario.grade(scenario.ben, RIGHT).suggestion_id == withdrawn_id
    assert_replays(scenario)


def test_a_withdrawal_deletes_the_lease_on_a_dispute(scenario):
    solution = scenario.create_dispute()
    assert claim_dispute(scenario.campaign, actor=scenario.adjudicator) == solution
    withdraw_target(scenario, 1)
    assert not DisputeLease.objects.exists()
    assert_replays(scenario)


def test_a_withdrawal_needs_a_current_preview_a_reason_and_an_open_campaign(scenario):
    scenario.add_solutions()
    target = find_target(scenario.campaign, 1, None)
    version_token = preview_withdrawal(target).version_token
    scenario.grade(scenario.ann, RIGHT)
    with pytest.raises(Stale):
        withdraw_target(scenario, 1, version_token=version_token)
    with pytest.raises(InputError, match="needs a reason"):
        withdraw(target, " ", actor=None)
    campaigns.set_closed(scenario.campaign, True, actor=None)
    with pytest.raises(Closed):
        withdraw_target(scenario, 1)
    assert Solution.objects.count() == 1


def test_an_interrupted_withdrawal_is_consistent_and_resumes(scenario, monkeypatch):
    scenario.add_solutions(3)
    with monkeypatch.context() as patch:
        patch.setattr("grading.actions.withdrawals.batched", lambda ids, size: [ids[:2]])
        withdraw_target(scenario, 1)
    assert not scenario.campaign.imports.get().is_withdrawn
    assert_replays(scenario)
    assert withdraw_target(scenario, 1).solutions == 1
    assert scenario.campaign.imports.get().is_withdrawn


def list_draws(scenario, model):
    member = scenario.campaign.members.select_related("campaign").get(person=scenario.ann)
    solutions = scenario.campaign.solutions.filter(model=model).order_by("sample")
    return [(s.needed, s.place, is_drawn_blind(member, *s.key)) for s in solutions]


def test_a_rename_keeps_the_draws(scenario):
    scenario.set_policy(double="0.5", blind="0.5")
    scenario.add_solutions(40)
    expected = list_draws(scenario, MODEL)
    for old, new in ((MODEL, "second"), ("second", "third")):
        rename_model(scenario.campaign, old, new, actor=None)
    for fraction in ("1", "0.5"):
        scenario.set_policy(double=fraction)
    assert list_draws(scenario, "third") == expected
    assert_replays(scenario)
    withdraw_target(scenario, 1)
    scenario.add_solutions(40, model="third")
    assert list_draws(scenario, "third") == expected


def test_names_are_reused_after_a_rename_and_a_withdrawal(scenario):
    solution = scenario.create_dispute()
    reopen_solution(solution, "Again.", actor=None)
    scenario.import_marks(scenario.add_solutions(model="target"), RIGHT, grader="Cat")
    for name in ("target", "Target"):
        with pytest.raises(InputError, match=r"already has a model named .target."):
            rename_model(scenario.campaign, MODEL, name, actor=None)
    withdraw_target(scenario, model="target")
    rename_model(scenario.campaign, MODEL, "target", actor=None)
    reused = scenario.add_solutions(text="Another model's text.")
    scenario.import_marks(reused, RIGHT, grader="Ann")
    assert_replays(scenario)
    solution.refresh_from_db()
    counts = [len(find_events(scenario.campaign, EventFilter(solution=s.key), 10)) for s in (solution, reused)]
    assert counts == [3, 1]
    assert [[action.reason for action in list_solution_actions(s)] for s in (solution, reused)] == [["Again."], []]
    withdraw_target(scenario, model="target")
    assert list_solution_actions(scenario.add_solutions(model="target")) == []


def test_a_suggestion_in_flight_is_logged_under_the_new_name(scenario):
    suggestion = build_suggestion(scenario.add_solutions(), "j", {})
    rename_model(scenario.campaign, MODEL, "new", actor=None)
    with campaign_transaction(scenario.campaign.pk, actor=None, role=Role.LEAD) as change:
        record_suggestions(change, [suggestion])
    assert_replays(scenario)


def test_a_withdrawal_drops_a_prefill_task_in_flight(scenario):
    scenario.add_solutions()
    run = start_prefill_run(scenario.campaign, None, actor=None)
    (task,) = lease_tasks(run, 1, ())
    result = TaskResult(task, build_suggestion(task.solution, "j", {}))
    withdraw_target(scenario, 1)
    finish_tasks(run, [result], partial(store_suggestions, run=run))
    run.refresh_from_db()
    assert (run.remaining, run.done) == (0, 0)
    assert_replays(scenario)


def test_a_rename_during_a_marks_import_stops_it(scenario, monkeypatch):
    store_batches = import_marks._store_batches

    def rename_and_store(*arguments):
        rename_model(scenario.campaign, MODEL, "new", actor=None)
        return store_batches(*arguments)

    monkeypatch.setattr(import_marks, "_store_batches", rename_and_store)
    with pytest.raises(InputError, match="renamed a model"):
        scenario.import_marks(scenario.add_solutions(), RIGHT, judge="j")
    assert_replays(scenario)


def test_a_rename_stops_the_solve_runs_of_both_names(scenario, sample_exam):
    scenario.add_solutions()
    solver = ModelConfig("http://localhost/v1", "solver")
    runs = [
        start_solve_run(scenario.campaign, solver, [sample_exam.id], 2, actor=None, name=name)
        for name in (MODEL, "new")
    ]
    rename_model(scenario.campaign, MODEL, "new", actor=None)
    for run in runs:
        run.refresh_from_db()
        assert (run.remaining, run.tasks.count()) == (0, 0)
    assert_replays(scenario)


def test_a_log_that_merges_two_models_is_refused(scenario):
    scenario.add_solutions()
    scenario.add_solutions(problem=CHOICE, model="other")
    with campaign_transaction(scenario.campaign.pk, actor=None, role=Role.LEAD) as change:
        change.log({"kind": "model.renamed", "old": MODEL, "new": "other", "reason": ""})
    with pytest.raises(InputError, match=f"event {change.campaign.log_length}: it gives a model the name of another"):
        export(scenario)


def test_a_sample_plan_survives_a_rename_and_is_replaced_after_a_withdrawal(scenario, sample_exam):
    for count in (10, 12):
        for problem in sample_exam.problems:
            scenario.add_solutions(count, problem.id)
    set_sampling(scenario.campaign, True, actor=None)
    draw_next_round(scenario.campaign, actor=None)
    expected = SamplePlan.objects.get().plan
    rename_model(scenario.campaign, MODEL, "new", actor=None)
    assert SamplePlan.objects.get(model="new").plan == expected
    assert "estimates.json" in assert_replays(scenario)
    assert withdraw_target(scenario, scenario.campaign.imports.count()).sample_plans == 1
    assert "estimates.json" not in assert_replays(scenario)
    assert draw_next_round(scenario.campaign, actor=None) > 0
    assert SamplePlan.objects.get().number == 2
    assert "estimates.json" in assert_replays(scenario)


def test_commands_preview_before_they_withdraw(scenario):
    scenario.create_dispute()
    assert "Solutions: 1. Grades: 2." in run_command("rename_model", MODEL, "new")
    assert "new on Sample_2027" in run_command("withdraw", "--model", "new", "--reason", "Wrong.")
    assert Solution.objects.exists()
    assert "1 solution, 2 grades" in run_command("withdraw", "--import", "1", "--reason", "Wrong.", "--yes")
    assert run_command("imports").splitlines()[1].split()[-2:] == ["all", "solutions.jsonl"]
    for target, message in ((["--import", "1"], "already withdrawn"), (["--import", "9" * 30], "no import")):
        with pytest.raises(CommandError, match=message):
            run_command("withdraw", *target, "--reason", "Wrong.", "--yes")


def test_api_previews_renames_and_withdraws(scenario):
    scenario.create_dispute()
    client, url = scenario.create_api_client(scenario.lead), f"/api{scenario.url}"
    names = {"old": MODEL, "new": "new"}
    assert client.get(f"{url}/model-rename/", names).json() == names | {"solutions": 1, "grades": 2}
    assert client.post(f"{url}/model-rename/", names, "application/json").status_code == 400
    assert client.post(f"{url}/model-rename/", names | {"reason": "Typo."}, "application/json").status_code == 200
    preview = client.get(f"{url}/withdrawal/", {"model": "new"}).json()
    assert (preview["grades"], preview["score_changes"][0]["score_after"]) == (2, "no result")
    body = {"import_id": 1, "reason": "Wrong file."}
    assert client.post(f"{url}/withdrawal/", body | {"version_token": "x"}, "application/json").status_code == 409
    adjudicator = scenario.create_api_client(scenario.adjudicator)
    assert adjudicator.post(f"{url}/withdrawal/", body, "application/json").status_code == 403
    assert client.post(f"{url}/withdrawal/", body, "application/json").json() == preview
    (record,) = client.get(f"{url}/imports/").json()["imports"]
    assert (record["withdrawn"], record["reason"]) == (True, "Wrong file.")


def test_pages_keep_the_reason_after_an_error(scenario):
    scenario.add_solutions()
    scenario.add_solutions(model="other")
    client, url = scenario.create_page_client(scenario.lead), f"{scenario.url}/import"
    for path, data, message in (
        ("withdraw", {"import_id": 1, "version_token": "outdated"}, "changed since the preview"),
        ("rename-model", {"old": MODEL, "new": "other"}, "cannot merge two models"),
    ):
        page = client.post(f"{url}/{path}/confirm/", data | {"reason": "My reason."}).text
        assert message in page
        assert 'value="My reason."' in page


def test_withdrawing_an_unused_trial_keeps_the_sample_plan(scenario, sample_exam):
    solution, *_ = [scenario.add_solutions(10, problem.id) for problem in sample_exam.problems]
    set_sampling(scenario.campaign, True, actor=None)
    draw_next_round(scenario.campaign, actor=None)
    scenario.import_marks(solution, {"total": "0"}, judge="tried", trial=True)
    assert withdraw_target(scenario, scenario.campaign.imports.count()).sample_plans == 0
    assert "estimates.json" in assert_replays(scenario)
