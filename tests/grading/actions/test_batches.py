import pytest

from grading.actions import batches
from grading.actions.import_solutions import import_solutions
from grading.actions.problems import set_note
from grading.actions.rename_model import rename_model
from grading.audit.consistency import check_consistency
from grading.exceptions import Conflict
from tests.support.scenario import CIRCUIT


def test_chunks_are_divided_only_while_someone_grades(scenario, monkeypatch):
    monkeypatch.setattr(batches, "TARGET_LOCK_SECONDS", 0)
    scenario.add_solutions()
    written, counts = [], []

    def claim_after_the_first_batch(count):
        counts.append(count)
        if count == 60:
            scenario.claim(scenario.ann)

    batches.write_in_batches(
        scenario.campaign.pk,
        [range(60), range(60, 120)],
        lambda _, batch: written.extend(batch),
        actor=None,
        on_commit=claim_after_the_first_batch,
    )
    assert (written, counts) == (list(range(120)), [60, 85, 110, 120])


@pytest.mark.parametrize(("conflict_count", "expected"), [(0, 1), (1, 2), (3, 4)])
def test_an_optimistic_read_is_repeated_after_a_conflict(scenario, conflict_count, expected):
    scenario.add_solutions()
    reads = []

    def read(campaign):
        reads.append(campaign)
        if len(reads) <= conflict_count:
            set_note(campaign.problems.first(), f"Note {len(reads)}", actor=None)
        return len(reads)

    with batches.optimistic_transaction(scenario.campaign.pk, read, bool, actor=None) as (_, result):
        assert result == expected


def import_with_rename(scenario, models, old, new):
    """Import 60 solutions of each of `models`, and rename `old` to `new` after the first batch."""
    scenario.add_solutions(model="other")
    scenario.claim(scenario.ann)
    rows = [{"id": CIRCUIT, "model": model, "response": f"{index}"} for model in models for index in range(60)]

    def rename_once(fraction):
        if fraction > 0.5 and not scenario.campaign.events.filter(kind="model.renamed").exists():
            rename_model(scenario.campaign, old, new, actor=None)

    return import_solutions(scenario.campaign, [scenario.write_solutions_file(*rows)], actor=None, progress=rename_once)


def test_a_running_import_follows_a_rename_of_its_model(scenario):
    assert import_with_rename(scenario, ["gemnii"], "gemnii", "gemini").added == 60
    assert set(scenario.campaign.solutions.values_list("model", flat=True)) == {"gemini", "other"}
    check_consistency(scenario.campaign)


def test_a_running_import_stops_before_a_model_whose_name_another_has_taken(scenario):
    with pytest.raises(Conflict, match="gave the name second to another model"):
        import_with_rename(scenario, ["first", "second"], "other", "second")
    assert scenario.campaign.solutions.filter(model="second").count() == 1
