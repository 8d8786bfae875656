"""Imports a marks file as one grader's grades or as a judge's suggestions."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched, chain
from pathlib import Path

from benchmarks.progress import ProgressCallback, discard_progress
from grading.actions.batches import write_in_batches
from grading.actions.grades import build_grade, record_grades, replace_item_comments
from grading.actions.import_records import ImportRecorder, format_source
from grading.actions.members import get_or_create_person, set_membership
from grading.actions.suggestions import (
    SuggestionRecord,
    apply_chosen_judges,
    build_suggestion_data,
    insert_suggestion_records,
)
from grading.actions.transaction import CampaignTransaction, campaign_transaction
from grading.audit.events import EventKind
from grading.db.bulk import BATCH_SIZE
from grading.exceptions import Conflict
from grading.imports.grader_names import require_distinct_grader
from grading.imports.marks_changes import PRACTISED_WARNING, iter_grade_changes, iter_suggestion_changes
from grading.imports.marks_settings import MarksImportSettings
from grading.imports.marks_validator import ImportedMarks, validate_marks_file
from grading.models import Campaign, Grade, Import, Person, Role
from grading.models.exams import load_problem
from grading.permissions import Actor

MarksBatch = Sequence[ImportedMarks]
ImportCounts = Counter[str]
KEY_CHANGING_KINDS = (EventKind.MODEL_RENAMED, EventKind.SOLUTIONS_WITHDRAWN)


@dataclass(frozen=True)
class MarksImport:
    """The result of `import_marks`. `added` and `unchanged` count solutions."""

    summary: str
    added: int
    unchanged: int
    warnings: list[str]


def import_marks(
    campaign: Campaign,
    path: Path,
    *,
    actor: Actor,
    grader: str | None = None,
    judge: str | None = None,
    regraded: bool = False,
    encoding: str | None = None,
    new_grader: bool = False,
    trial: bool = False,
    progress: ProgressCallback = discard_progress,
) -> MarksImport:
    """Import the marks file at `path` as grades by `grader` or as suggestions by `judge`.

    Nothing is stored unless every row is valid. Each batch has its own transaction, so that other writes can
    proceed, and repeating an interrupted import stores the remaining rows. `regraded` means that the grader has
    reviewed the marks that a lead set aside. `new_grader` confirms a new name whose marks look like a member's.
    A judge's `trial` does not change the pre-fill.
    """
    name = MarksImportSettings(grader, judge, trial=trial).name
    log_length = Campaign.objects.values_list("log_length", flat=True).get(pk=campaign.pk)
    with validate_marks_file(
        campaign, path, lambda fraction: progress(fraction / 2), complete=bool(grader), encoding=encoding
    ) as file:
        warnings = file.get_warnings()
        if grader and not new_grader:
            require_distinct_grader(campaign, name, chain.from_iterable(file.batches))
        if grader:
            with campaign_transaction(campaign.pk, actor=actor, role=Role.LEAD) as change:
                person = get_or_create_person(name)
                if not campaign.members.filter(person=person).exists():
                    set_membership(change, person, Role.ANNOTATOR)
                    warnings.append(f"{person.name} was not a member of the campaign, and is now an annotator.")
        author = {"grader": person} if grader else {"judge": name}
        recorder = ImportRecorder(None, kind=Import.Kind.MARKS, source=format_source([path]), **author)
        record_batch = (
            partial(_import_grades, recorder, person, regraded)
            if grader
            else partial(_import_suggestions, recorder, name, trial)
        )
        # A grade takes several times as long to store as a suggestion, and annotators wait for each batch.
        batches = batched(chain.from_iterable(file.batches), BATCH_SIZE) if grader else file.batches
        counts = _store_batches(
            campaign,
            log_length,
            batches,
            record_batch,
            actor,
            lambda count: progress((1 + count / file.solution_count) / 2),
        )
    added_count, unchanged_count = counts["added"], file.solution_count - counts["added"] - counts["commented"]
    if counts["reopened"]:
        warnings.append(f"Rulings that these grades have reopened: {counts['reopened']:,}.")
    if counts["practised"]:
        warnings.append(PRACTISED_WARNING.format(counts["practised"]))
    if counts["set_aside"]:
        warnings.append(
            f"Left out, since they repeat marks that a lead set aside: {counts['set_aside']:,}. "
            "Once the grader has looked at them again, import the file as regraded (--regraded)."
        )
    if counts["unchosen"]:
        warnings.append(f"The pre-fill is unchanged, because {name} is not one of the campaign's chosen judges.")
    if counts["undecided"]:
        warnings.append(f"Suggestions with too few marks to give a score: {counts['undecided']:,}.")
    if grader:
        summary = f"Grades by {person.name}: {added_count - counts['revised']:,} new, {counts['revised']:,} revised"
        if counts["commented"]:
            summary += f", {counts['commented']:,} with only their comments updated"
    else:
        summary = f"Suggestions by {name}: {added_count:,} new"
    return MarksImport(f"{summary}, {unchanged_count:,} unchanged.", added_count, unchanged_count, warnings)


def _store_batches(
    campaign: Campaign,
    log_length: int,
    batches: Iterable[MarksBatch],
    record_batch: Callable[[CampaignTransaction, MarksBatch], ImportCounts],
    actor: Actor,
    on_stored: Callable[[int], None],
) -> ImportCounts:
    """Call `record_batch` on each batch in its own transaction, and return the summed counts.

    `log_length` is the campaign's when the file's solutions were looked up.
    """
    counts, stored_count = ImportCounts(), 0

    def write_batch(change: CampaignTransaction, batch: MarksBatch) -> None:
        nonlocal stored_count
        if campaign.events.filter(kind__in=KEY_CHANGING_KINDS, number__gt=log_length).exists():
            raise Conflict(
                "A lead renamed a model or withdrew solutions during the import, which stopped after "
                f"{stored_count:,} solutions. Check that the file still fits, and import it again."
            )
        problems = campaign.problems.filter(key__in={imported.key.problem for imported in batch})
        if set(problems.values_list("version_id", flat=True)) != {imported.version for imported in batch}:
            raise Conflict(
                f"A lead corrected a problem during the import, which stopped after {stored_count:,} solutions. "
                "Check that the marks still fit, and import the file again."
            )
        counts.update(record_batch(change, batch))
        stored_count += len(batch)

    write_in_batches(campaign.pk, batches, write_batch, actor=actor, on_commit=on_stored)
    return counts


def _import_grades(
    recorder: ImportRecorder, grader: Person, regraded: bool, change: CampaignTransaction, batch: MarksBatch
) -> ImportCounts:
    """Record `batch` as grades by `grader`."""
    grades, grading_states, counts = [], {}, ImportCounts()
    for kind, imported, solution, grading_state in iter_grade_changes(batch, grader.pk, regraded):
        counts[kind] += 1
        if kind in ("new", "revised"):
            grade = build_grade(solution, grading_state, grader, imported.marks, Grade.Kind.OFFLINE)
            grade.item_comments = imported.comments
            grades.append(grade)
            grading_states[solution.pk] = grading_state
            counts["reopened"] += solution.settled_by == "ruling"
        elif kind == "commented":
            replace_item_comments(change, solution, grading_state.grades_by_grader[grader.pk], imported.comments)
    import_number = recorder.count_rows(change, len(grades))
    for grade in grades:
        grade.import_number = import_number
    if grades:
        record_grades(change, grades, grading_states)
    return counts + ImportCounts(added=len(grades))


def _import_suggestions(
    recorder: ImportRecorder, judge: str, trial: bool, change: CampaignTransaction, batch: MarksBatch
) -> ImportCounts:
    """Record `batch` as suggestions by `judge`, with comments as reasons. Incomplete marks get no score."""
    records, chosen = [], change.campaign.judges
    for kind, imported in iter_suggestion_changes(batch, judge, replaces_prefill=not (trial or chosen)):
        if kind != "unchanged":
            event_data = build_suggestion_data(judge, load_problem(imported.version), imported.marks)
            event_data |= {"reasons": imported.comments} if imported.comments else {}
            records.append(SuggestionRecord(imported.solution_id, imported.key, imported.version, event_data))
    insert_suggestion_records(change, records, recorder.count_rows(change, len(records)), trial=trial or bool(chosen))
    if judge in chosen and not trial:  # Also for unchanged marks, which an earlier trial may have stored.
        apply_chosen_judges(change, [imported.solution_id for imported in batch])
    return ImportCounts(
        added=len(records),
        undecided=sum(record.event_data["score"] is None for record in records),
        unchosen=bool(chosen) and not trial and judge not in chosen,
    )
