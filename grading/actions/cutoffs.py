"""Sets an exam's medal cutoffs."""

from collections.abc import Mapping
from dataclasses import replace

from benchmarks.errors import ErrorContext, InputError, quote_value
from benchmarks.exam import Cutoffs, Exam
from benchmarks.marks import format_mark
from benchmarks.metrics.medals import parse_cutoffs
from benchmarks.registry import get_imported_cutoffs_source
from benchmarks.text import sanitize_text
from grading.actions.transaction import CampaignTransaction, campaign_transaction
from grading.audit.events import EventKind
from grading.models import Campaign, CampaignExam, Role
from grading.permissions import Actor
from grading.queries.cutoffs import load_imported_cutoffs
from grading.queries.results import load_scored_exams

MAX_SOURCE_LENGTH = 500


def set_cutoffs(
    campaign: Campaign, exam: str, values: Mapping[str, object] | None, *, source: str, actor: Actor
) -> CampaignExam:
    """Set the cutoffs of `exam` in `campaign` only. If `values` is None, remove them, so that it has no medals."""
    source = " ".join(sanitize_text(source).split())
    with campaign_transaction(campaign.pk, actor=actor, role=Role.LEAD) as change:
        scored_exam, row = _require_scored_exam(campaign, exam)
        with ErrorContext(f"The cutoffs of {exam}"):
            cutoffs = None if values is None else parse_cutoffs(dict(values))
            if cutoffs and cutoffs.full_mark_human is None and cutoffs.gold > scored_exam.full_mark:
                raise InputError(
                    f"gold is {format_mark(cutoffs.gold)}, above the full mark of "
                    f"{format_mark(scored_exam.full_mark)}. If the humans' full mark is higher, give it too."
                )
            if not 0 < len(source) <= MAX_SOURCE_LENGTH:
                raise InputError(f"give their source, or why they are removed, in up to {MAX_SOURCE_LENGTH} characters")
        _store_cutoffs(change, row, cutoffs, source)
    return row


def restore_cutoffs(campaign: Campaign, exam: str, *, actor: Actor) -> CampaignExam:
    """Set the cutoffs of `exam` back to those that it was imported with, citing their source."""
    with campaign_transaction(campaign.pk, actor=actor, role=Role.LEAD) as change:
        scored_exam, row = _require_scored_exam(campaign, exam)
        if (cutoffs := load_imported_cutoffs(campaign)[exam]) is None:
            raise InputError(f"{exam} was imported without cutoffs, so there are none to restore.")
        _store_cutoffs(change, row, cutoffs, get_imported_cutoffs_source(replace(scored_exam, cutoffs=cutoffs)))
    return row


def _require_scored_exam(campaign: Campaign, exam_id: str) -> tuple[Exam, CampaignExam]:
    for exam, row in load_scored_exams(campaign):
        if exam.id == exam_id:
            return exam, row
    raise InputError(f"The campaign has no exam {quote_value(exam_id)} that is scored in points.")


def _store_cutoffs(change: CampaignTransaction, row: CampaignExam, cutoffs: Cutoffs | None, source: str) -> None:
    values = cutoffs.dump() if cutoffs else None
    if (row.cutoffs, row.cutoffs_source) != (values, source):
        row.cutoffs, row.cutoffs_source = values, source
        row.save(update_fields=["cutoffs", "cutoffs_source"])
        change.log({"kind": EventKind.CUTOFFS_SET, "exam": row.key, "cutoffs": values, "source": source})
