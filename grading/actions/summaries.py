"""Stores the aggregates that triggers have marked as stale, so that readers need not recompute them."""

from collections.abc import Collection, Mapping
from itertools import batched, chain

from django.db.models import Sum

from benchmarks.errors import InputError
from benchmarks.progress import ProgressCallback, discard_progress
from grading.actions.transaction import campaign_transaction
from grading.db.bulk import delete_rows, insert_rows
from grading.models import Campaign, Role, StaleAttempt, Summary
from grading.models.summaries import ALL_MODELS
from grading.models.summary_triggers import discard_summaries
from grading.queries.summaries import (
    CampaignLayout,
    Markers,
    Section,
    SummaryValue,
    dump_totals,
    list_stale_attempts,
    read_markers,
    read_merged_values,
    read_summaries,
    recompute_summaries,
    select_summaries,
)
from grading.queries.summary_sections import check_summaries, list_sections

MODELS_PER_TRANSACTION = 10

type Changes = Mapping[str, SummaryValue | None]
"""The new value of each model whose stored value of a section differs. None means that it no longer has one."""


def count_unsummarized_changes() -> int:
    """Return how many writes have marked the stale attempts. PostgreSQL counts statements, and SQLite rows."""
    return int(StaleAttempt.objects.aggregate(count=Sum("change_count", default=0))["count"])


def refresh_summaries(progress: ProgressCallback = discard_progress) -> None:
    """Refresh the attempts of every campaign that are stale now. One that changes meanwhile stays stale."""
    batches = [
        (campaign.pk, models)
        for campaign in list(Campaign.objects.filter(pk__in=StaleAttempt.objects.values("campaign_id")))
        for models in batched(list_stale_attempts(campaign), MODELS_PER_TRANSACTION)
    ]
    for count, (campaign_id, models) in enumerate(batches, 1):
        _refresh_models(Campaign.objects.get(pk=campaign_id), models)
        progress(count / len(batches))


def check_or_discard_summaries(campaign: Campaign) -> None:
    """If a summary of `campaign` differs from its tables, discard them all and raise InputError."""
    try:
        check_summaries(campaign)
    except InputError as error:
        with campaign_transaction(campaign.pk, actor=None, role=Role.LEAD, allow_closed=True):
            discard_summaries(campaign.pk)
        raise InputError(f"{error} They were discarded, and pages now show recomputed figures.") from None


def _compute_changes(campaign: Campaign, section: Section, layout: CampaignLayout, attempts: Markers) -> Changes:
    stored = read_summaries(select_summaries(campaign, section).filter(model__in=attempts))
    current = recompute_summaries(layout, section, attempts, stored)
    return {model: current.get(model) for model in attempts if current.get(model) != stored.get(model)}


def _store_changes(campaign: Campaign, section: Section, changes: Changes) -> None:
    rows = select_summaries(campaign, section).filter(model__in=[ALL_MODELS, *changes])
    current = {model: value for model, value in changes.items() if value}
    if section.has_totals:
        current[ALL_MODELS] = dump_totals(read_merged_values(rows), current)
    delete_rows(rows)
    new_rows = ((campaign.pk, section.name, model, *value) for model, value in current.items())
    insert_rows(Summary, ("campaign_id", "section", "model", "merged", "parts"), new_rows)


def _refresh_models(campaign: Campaign, models: Collection[str]) -> None:
    """Recompute the stale attempts of `models` with no lock, and store each model whose markers are unchanged."""
    markers = StaleAttempt.objects.filter(campaign_id=campaign.pk)
    versions, layout = read_markers(markers.filter(model__in=models)), CampaignLayout(campaign)
    sections = list_sections(chain(*versions.values()))
    all_changes = [_compute_changes(campaign, section, layout, versions) for section in sections]
    with campaign_transaction(campaign.pk, actor=None, role=Role.LEAD, allow_closed=True):
        latest_versions = read_markers(markers.filter(model__in=models).select_for_update())
        unchanged = [model for model in versions if latest_versions.get(model) == versions[model]]
        for section, changes in zip(sections, all_changes, strict=True):
            if valid_changes := {model: changes[model] for model in unchanged if model in changes}:
                _store_changes(campaign, section, valid_changes)
        delete_rows(markers.filter(pk__in=[marker.id for model in unchanged for marker in versions[model].values()]))
