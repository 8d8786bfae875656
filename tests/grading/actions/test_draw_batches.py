"""Drawing for many models: in batches, once for concurrent claims, and with a panel's disagreement."""

import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks import sample
from grading.actions import sampling
from grading.actions.cutoffs import set_cutoffs
from grading.actions.import_marks import import_marks
from grading.actions.import_solutions import import_solutions
from grading.actions.judges import choose_judges
from grading.actions.summaries import refresh_summaries
from grading.audit.consistency import check_consistency
from grading.models import SamplePlan
from grading.queries.sampling import ExamReader
from tests.support import exports
from tests.support.api_client import ApiClient
from tests.support.sampling import PROBLEMS, make_full_marks, make_zero_marks, write_study_files
from tests.support.scenario import CIRCUIT, RIGHT


def write_solutions(directory, model_count, sample_count=4):
    rows = ({"id": p, "model": f"m{n}", "response": "x"} for n in range(model_count) for p in PROBLEMS)
    path = directory / "many.jsonl"
    path.write_text("".join(sample_count * (json.dumps(row) + "\n") for row in rows))
    return path


def start_sampling(scenario, model_count):
    import_solutions(scenario.campaign, [write_solutions(scenario.directory, model_count)], actor=None)
    sampling.set_sampling(scenario.campaign, True, actor=None)


def test_draw_now_makes_a_few_queries_for_each_batch_of_models(scenario, django_assert_max_num_queries):
    start_sampling(scenario, 100)
    with django_assert_max_num_queries(60):
        drawn_count = sampling.draw_next_round(scenario.campaign, actor=scenario.lead)
    assert drawn_count == scenario.campaign.solutions.filter(resting=False).count()
    assert SamplePlan.objects.count() == 100
    check_consistency(scenario.campaign)


@pytest.mark.parametrize("max_stale_attempts", [0, 100])
def test_a_claim_draws_one_batch_and_leaves_the_rest_to_the_worker(scenario, monkeypatch, max_stale_attempts):
    messages = []
    monkeypatch.setattr(sampling, "SOLUTIONS_PER_CLAIM_BATCH", 40)
    monkeypatch.setattr(sampling, "MAX_STALE_ATTEMPTS", max_stale_attempts)
    monkeypatch.setattr(sampling, "send_draw_task", lambda *arguments: messages.append(arguments))
    start_sampling(scenario, 5)
    assert scenario.claim(scenario.ann)
    [(_, exam_id, batches, _)] = messages
    assert (SamplePlan.objects.count(), batches) == (2, [["m2", "m3"], ["m4"]])
    for _ in range(2):  # A repeated message draws nothing more.
        sampling.draw_batches(scenario.campaign, exam_id, batches, actor=scenario.ann)
    assert list(SamplePlan.objects.values_list("round", flat=True)) == [1] * 5


@pytest.mark.parametrize("is_summarized", [True, False])
def test_a_claim_after_the_switch_reads_only_the_attempts_that_it_draws_for(scenario, monkeypatch, is_summarized):
    monkeypatch.setattr(sampling, "SOLUTIONS_PER_CLAIM_BATCH", 1)
    monkeypatch.setattr(sampling, "MAX_STALE_ATTEMPTS", 0)
    monkeypatch.setattr(sampling, "send_draw_task", lambda *_: None)
    scenario.set_policy(double=0)
    scenario.import_marks(scenario.add_solutions(model="final"), RIGHT, grader="Ben")
    refresh_summaries()
    import_solutions(scenario.campaign, [write_solutions(scenario.directory, 3)], actor=None)
    if is_summarized:
        refresh_summaries()
    sampling.set_sampling(scenario.campaign, True, actor=None)
    loaded_models, fetch_rows = [], ExamReader._fetch_rows
    monkeypatch.setattr(
        ExamReader, "_fetch_rows", lambda reader, models: loaded_models.extend(models) or fetch_rows(reader, models)
    )
    assert scenario.claim(scenario.ann).solution.model == "m0"
    assert loaded_models == ["m0"]


def test_the_switch_defers_the_solutions_of_a_model_that_is_renamed_meanwhile(scenario, monkeypatch):
    monkeypatch.setattr(sampling, "SOLUTIONS_PER_BATCH", 1)
    for model in ("first", "second"):
        scenario.add_solutions(model=model)
    defer_undrawn = sampling._defer_undrawn

    def rename_and_defer(*arguments):
        scenario.campaign.solutions.filter(model="second").update(model="renamed")
        defer_undrawn(*arguments)

    monkeypatch.setattr(sampling, "_defer_undrawn", rename_and_defer)
    sampling.set_sampling(scenario.campaign, True, actor=None)
    assert dict(scenario.campaign.solutions.values_list("model", "resting")) == {"first": True, "renamed": True}


@pytest.mark.parametrize("change", ["suggestion", "draw", "cutoffs"])
def test_a_change_between_planning_and_the_lock_is_taken_into_account(scenario, monkeypatch, change):
    start_sampling(scenario, 2)
    campaign, compute_draws = scenario.campaign, sampling._compute_draws

    def compute_draws_then_change(*arguments):
        monkeypatch.setattr(sampling, "_compute_draws", compute_draws)
        draws = compute_draws(*arguments)
        if change == "suggestion":
            scenario.import_marks(
                campaign.solutions.filter(problem__key=CIRCUIT)[0], make_full_marks(CIRCUIT), judge="j"
            )
        elif change == "draw":
            sampling.draw_next_round(campaign, actor=None)
        else:
            set_cutoffs(campaign, "Sample_2027", {"gold": 0, "silver": 0, "bronze": 0}, source="x", actor=None)
        return draws

    monkeypatch.setattr(sampling, "_compute_draws", compute_draws_then_change)
    sampling.draw_next_round(campaign, actor=None)
    assert campaign.events.filter(kind="sample.drawn").count() == (0 if change == "cutoffs" else 2)
    check_consistency(campaign)


def test_solutions_on_which_a_panel_differs_have_their_own_stratum_and_the_export_verifies(scenario):
    solutions, marks = write_study_files(scenario.directory)
    import_solutions(scenario.campaign, [solutions], actor=None)
    import_marks(scenario.campaign, marks, actor=None, judge="first")
    second_marks = [
        (s, (make_zero_marks if s.sample <= 5 else make_full_marks)(s.problem.key))
        for s in scenario.campaign.solutions.all()
    ]
    import_marks(scenario.campaign, scenario.write_marks_file(*second_marks), actor=None, judge="second")
    choose_judges(scenario.campaign, ["first", "second"], actor=None)
    sampling.set_sampling(scenario.campaign, True, actor=None)
    sampling.draw_next_round(scenario.campaign, actor=None)
    plan = SamplePlan.objects.get().plan
    assert {(entry.sample <= 5, entry.stratum) for entry, _ in plan.pins.values()} == {(True, 130), (False, 30)}
    exports.verify(scenario, exports.export(scenario))


def test_concurrent_claims_and_the_worker_plan_each_attempt_once(installation, tmp_path):
    installation.run("import_benchmark", "hipho", sample.EXAM)
    installation.run("import_solutions", write_solutions(tmp_path, 150), "--campaign", "study")
    installation.run("campaign", "study", "--settle-medals")
    tokens = [installation.create_token(name, "study", "lead") for name in ("Ann", "Ben")]
    with installation.serve(), ThreadPoolExecutor(20) as pool:
        clients = [ApiClient(installation.url, token) for token in tokens * 10]
        assert all(response["assignment"] for response in pool.map(lambda client: client("claim/", {}), clients))

        def count_rounds():
            return Counter(model["exams"][0]["round"] for model in clients[0]("estimates/")["models"])

        deadline = time.monotonic() + 60
        while count_rounds()[0] and time.monotonic() < deadline:
            time.sleep(0.2)
        assert count_rounds() == {1: 150}


def test_a_repeated_draw_reads_no_attempt_that_has_queued_solutions(scenario, monkeypatch):
    monkeypatch.setattr(sampling, "MAX_STALE_ATTEMPTS", 0)
    start_sampling(scenario, 3)
    assert sampling.draw_next_round(scenario.campaign, actor=None)
    scenario.add_solutions(model="late")
    loaded_models, fetch_rows = set(), ExamReader._fetch_rows
    monkeypatch.setattr(
        ExamReader, "_fetch_rows", lambda reader, models: loaded_models.update(models) or fetch_rows(reader, models)
    )
    assert sampling.draw_next_round(scenario.campaign, actor=None) == 1
    assert loaded_models == {"late"}


@pytest.mark.parametrize("is_disabled", [False, True])
def test_a_claim_stops_drawing_once_a_lead_has_filled_the_queue(scenario, monkeypatch, is_disabled):
    monkeypatch.setattr(sampling, "SOLUTIONS_PER_CLAIM_BATCH", 1)
    monkeypatch.setattr(sampling, "send_draw_task", lambda *_: None)
    start_sampling(scenario, 3)
    draw_batch, batches = sampling._draw_batch, []

    def draw_after_the_lead(campaign, group, models, actor, **options):
        batches.append(models)
        if is_disabled:
            sampling.set_sampling(campaign, False, actor=scenario.lead)
        else:
            draw_batch(campaign, group, models, scenario.lead, **options)
        return draw_batch(campaign, group, models, actor, **options)

    monkeypatch.setattr(sampling, "_draw_batch", draw_after_the_lead)
    assert scenario.claim(scenario.ann)
    assert batches == [["m0"]]
