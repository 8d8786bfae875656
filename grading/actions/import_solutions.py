"""Adds solutions to a campaign."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any

from benchmarks.progress import ProgressCallback, discard_progress
from benchmarks.scoring import DRAW_RANGE, State, count_required_grades, draw_number
from benchmarks.solutions.records import NewSolution
from benchmarks.text import digest as text_digest
from grading.actions.batches import write_in_batches
from grading.actions.campaigns import create_campaign
from grading.actions.import_benchmark import copy_exams_to_campaign
from grading.actions.import_records import ImportRecorder, format_source
from grading.actions.transaction import CampaignTransaction, campaign_transaction
from grading.audit.events import EventKind
from grading.audit.model_history import load_renames, resolve_solution
from grading.db.bulk import BATCH_SIZE, insert_rows
from grading.exceptions import Conflict
from grading.imports.solutions_validator import SolutionImportSettings, open_solutions_validator
from grading.models import Campaign, Import, Role, Solution, SolutionText
from grading.models.solutions import generate_handle
from grading.permissions import Actor
from grading.queries.solutions import load_stored_solutions


@dataclass(frozen=True)
class SolutionsImport:
    """The result of `import_solutions`. `failed` counts rows that have a provider's error instead of a response."""

    campaign: Campaign
    added: int
    unchanged: int
    failed: int
    warnings: list[str]

    @property
    def summary(self) -> str:
        failed = f", {self.failed:,} left out for a provider's error" if self.failed else ""
        return f"Solutions in {self.campaign.name}: {self.added:,} added, {self.unchanged:,} already there{failed}."


def import_solutions(
    campaign: Campaign | str,
    paths: Sequence[Path],
    *,
    actor: Actor,
    progress: ProgressCallback = discard_progress,
    **settings: Any,
) -> SolutionsImport:
    """Import the solutions files at `paths`. If `campaign` is a name, create that campaign after validation.

    Nothing is stored unless every row is valid. Each batch has its own transaction, so that other writes can
    proceed, and repeating an interrupted import stores the remaining rows.
    """
    existing = campaign if isinstance(campaign, Campaign) else None
    log_length = Campaign.objects.get(pk=existing.pk).log_length if existing else 0
    with open_solutions_validator(existing, SolutionImportSettings(**settings)) as validator:
        validator.read(paths, lambda fraction: progress(fraction / 2))
        target = existing or create_campaign(str(campaign), actor=actor)
        with campaign_transaction(target.pk, actor=actor, role=Role.LEAD) as change:
            copy_exams_to_campaign(
                change,
                {
                    validator.problem_index.exam_by_problem[key]
                    for keys in validator.solution_counts.values()
                    for key in keys
                },
            )
        added_count, recorder = 0, ImportRecorder(kind=Import.Kind.SOLUTIONS, source=format_source(paths))

        def write_batch(change: CampaignTransaction, batch: Sequence[NewSolution]) -> None:
            nonlocal added_count
            added_count += add_solutions(change, _follow_renames(change, log_length, batch), recorder)

        write_in_batches(
            target.pk,
            validator.iter_new_solutions(),
            write_batch,
            actor=actor,
            on_commit=lambda count: progress((1 + count / validator.new_count) / 2),
        )
    unchanged_count = validator.unchanged_count + validator.new_count - added_count
    return SolutionsImport(
        target, added_count, unchanged_count, validator.failed_count, validator.warnings.format_messages()
    )


def _follow_renames(
    change: CampaignTransaction, log_length: int, solutions: Sequence[NewSolution]
) -> Sequence[NewSolution]:
    """Return `solutions` under the names that their models have been given since event `log_length`."""
    if not change.campaign.events.filter(kind=EventKind.MODEL_RENAMED, number__gt=log_length).exists():
        return solutions
    renames, renamed = load_renames(change.campaign), []
    for solution in solutions:
        if not (key := resolve_solution(renames, log_length, solution.key)):
            raise Conflict(
                f"A lead gave the name {solution.key.model} to another model during the import, which stopped. "
                "Check the file's model names, and import it again."
            )
        renamed.append(solution._replace(key=key))
    return renamed


def add_solutions(change: CampaignTransaction, solutions: Sequence[NewSolution], recorder: ImportRecorder) -> int:
    """Store one batch of `solutions`, and return how many were new. The campaign must have their problems."""
    campaign = change.campaign
    problem_keys = {solution.key.problem for solution in solutions}
    problem_ids = dict(campaign.problems.filter(key__in=problem_keys).values_list("key", "id"))
    if problem_keys - problem_ids.keys():
        raise Conflict("An exam changed in the meantime, and no longer has these problems. Try again.")
    new_solutions = _prepare_new_solutions(problem_ids, solutions)
    text_ids = insert_rows(SolutionText, ("body", "reasoning"), ((s.response, s.reasoning) for s in new_solutions))
    constant_columns = {
        "campaign": campaign.pk,
        "resting": campaign.settles_medals,
        "import_number": recorder.count_rows(change, len(new_solutions)),
        "graders": 0,
        "state": State.OPEN.value,
    }
    fields = ("problem", "model", "sample", "handle", "text", "digest", "options_shown", "place", "needed")
    draw_keys = [(s.key.problem, campaign.get_draw_name(s.key.model), s.key.sample) for s in new_solutions]
    rows = (
        (
            *(problem_ids[key.problem], key.model, key.sample, generate_handle(), text_id, digest, options_shown),
            problem_ids[key.problem] * DRAW_RANGE + draw_number(campaign.seed, "place", *draw_key),
            count_required_grades(campaign.seed, campaign.double_share, *draw_key),
            *constant_columns.values(),
            "",
        )
        for (key, _, _, options_shown, digest), text_id, draw_key in zip(
            new_solutions, text_ids, draw_keys, strict=True
        )
    )
    insert_rows(Solution, (*fields, *constant_columns, "settled_by"), rows)
    for batch in batched(new_solutions, BATCH_SIZE):
        event_rows = [[*s.key, s.digest, *([] if s.options_shown is None else [s.options_shown])] for s in batch]
        reasoning_digests = [s.reasoning and text_digest(s.reasoning) for s in batch]
        change.log({"kind": EventKind.SOLUTIONS_ADDED, "solutions": event_rows, "reasoning_digests": reasoning_digests})
    return len(new_solutions)


def _prepare_new_solutions(problem_ids: dict[str, int], solutions: Sequence[NewSolution]) -> list[NewSolution]:
    """Return the `solutions` that are not stored yet, and delete each recorded "no answer" that they replace."""
    stored = load_stored_solutions(problem_ids, (solution.key for solution in solutions))
    new_solutions = []
    for solution in solutions:
        existing = stored.get(solution.key)
        if existing and not existing.digest:
            Solution.objects.filter(pk=existing.id).delete()
        if not existing or not existing.digest:
            new_solutions.append(solution)
        elif (existing.digest, existing.options_shown) != (solution.digest, solution.options_shown):
            raise Conflict(f"Someone else has just added {solution.key}, with another text, so this one was not.")
    return new_solutions
