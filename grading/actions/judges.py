"""Chooses the judges that pre-fill a campaign."""

from collections.abc import Sequence
from functools import partial
from itertools import batched, pairwise

from benchmarks.errors import InputError
from benchmarks.progress import ProgressCallback, discard_progress
from grading.actions.batches import write_in_batches
from grading.actions.jobs import start_job
from grading.actions.suggestions import apply_chosen_judges
from grading.actions.transaction import CampaignTransaction, campaign_transaction
from grading.audit.events import EventKind
from grading.db.bulk import BATCH_SIZE
from grading.models import Campaign, Person, Role
from grading.permissions import Actor
from grading.queries.judges import require_judges

MAX_PANEL_SIZE = 9


def set_judges(campaign: Campaign, names: Sequence[str], *, actor: Actor) -> None:
    """Record that the judges in `names` pre-fill `campaign`, in order of precedence. `complete_selection` applies it.

    With no `names`, the pre-fill stays as it is, and each later run or import replaces it.
    """
    names = require_judges(campaign, names)
    if len(names) > MAX_PANEL_SIZE:
        raise InputError(f"A panel can have {MAX_PANEL_SIZE} judges, not {len(names)}.")
    with campaign_transaction(campaign.pk, actor=actor, role=Role.LEAD) as change:
        current = change.campaign
        if names != current.judges:
            change.log({"kind": EventKind.JUDGES_CHOSEN, "judges": names})
        elif current.selection_cursor is not None:
            return
        current.judges, current.selection_cursor = names, 0 if names else None
        current.save(update_fields=["judges", "selection_cursor"])


def complete_selection(campaign: Campaign, *, actor: Actor, progress: ProgressCallback = discard_progress) -> None:
    """Apply the chosen judges to the solutions after `Campaign.selection_cursor`, in short transactions."""
    campaigns = Campaign.objects.filter(pk=campaign.pk)
    while (start := campaigns.values_list("selection_cursor", flat=True).get()) is not None:
        ids = sorted(campaign.solutions.filter(pk__gt=start).values_list("id", flat=True))
        steps = list(pairwise([start, *ids, None]))
        write_in_batches(
            campaign.pk,
            batched(steps, BATCH_SIZE),
            _advance_cursor,
            actor=actor,
            on_commit=partial(_report_fraction, progress, len(steps)),
        )


def _report_fraction(progress: ProgressCallback, total: int, done_count: int) -> None:
    progress(done_count / total)


def _advance_cursor(change: CampaignTransaction, steps: Sequence[tuple[int | None, int | None]]) -> None:
    """Apply `steps`, which pair a cursor with the next solution id, unless another process has moved the cursor."""
    if change.campaign.selection_cursor == steps[0][0]:
        apply_chosen_judges(change, [pk for _, pk in steps if pk])
        change.campaign.selection_cursor = steps[-1][1]
        change.campaign.save(update_fields=["selection_cursor"])


def choose_judges(campaign: Campaign, names: Sequence[str], *, actor: Actor) -> None:
    """Make the judges in `names` pre-fill `campaign`. Repeating an interrupted call completes it."""
    set_judges(campaign, names, actor=actor)
    complete_selection(campaign, actor=actor)


def start_selection(campaign: Campaign, names: Sequence[str], *, actor: Person) -> None:
    """Choose the judges in `names` as `choose_judges` does, but leave the solutions to a background job."""
    set_judges(campaign, names, actor=actor)
    if names:
        start_job(campaign, "judges", actor=actor)
