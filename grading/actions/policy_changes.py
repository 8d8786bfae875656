"""Applies a new share graded twice to the stored solutions, in batches.

`Campaign.policy_lease` is set from the change until the last batch. A worker resumes the work if it expires.
"""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import batched, chain

from django.db.models import QuerySet
from django.utils import timezone

from benchmarks.scoring import count_required_grades
from grading.actions.batches import write_in_batches
from grading.actions.outcomes import store_outcomes
from grading.actions.transaction import CampaignTransaction, campaign_transaction
from grading.audit.events import EventKind
from grading.audit.log_reader import open_snapshot
from grading.db.bulk import BATCH_SIZE
from grading.models import Campaign, Role, Solution
from grading.models.grading_state import load_grading_states

POLICY_LEASE = timedelta(seconds=30)


def request_policy_application(campaign: Campaign) -> None:
    """Record that the solutions of the locked `campaign`, if it has any, lag behind its `double_share`."""
    if campaign.solutions.exists():
        campaign.policy_lease = timezone.now()
        campaign.save(update_fields=["policy_lease"])


def list_abandoned_policy_changes() -> QuerySet[Campaign]:
    """Return the campaigns whose policy change no process is applying."""
    return Campaign.objects.filter(policy_lease__lte=timezone.now())


def apply_abandoned_policy_changes() -> None:
    for campaign in list(list_abandoned_policy_changes()):
        if list_abandoned_policy_changes().filter(pk=campaign.pk).update(policy_lease=timezone.now() + POLICY_LEASE):
            apply_policy(campaign)


def apply_policy(campaign: Campaign) -> None:
    """Complete the pending policy change of `campaign`, if there is one, and refresh `campaign`.

    Call this outside any transaction. Several processes may do so at once.
    """
    campaign.refresh_from_db()
    while campaign.policy_lease:
        policy_events = campaign.events.filter(kind=EventKind.POLICY_SET, number__gt=campaign.log_length)
        chunks = batched(_iter_outdated_ids(campaign), BATCH_SIZE)
        write_in_batches(campaign.pk, chunks, _update_solutions, actor=None, allow_closed=True)
        with campaign_transaction(campaign.pk, actor=None, role=Role.LEAD, allow_closed=True) as change:
            if change.campaign.policy_lease and not policy_events.exists():
                Campaign.objects.filter(pk=campaign.pk).update(policy_lease=None)
                change.log({"kind": EventKind.POLICY_APPLIED})  # It invalidates what is cached by the log's length.
        campaign.refresh_from_db()


def _group_outdated_ids(campaign: Campaign, solutions: QuerySet[Solution]) -> dict[int, list[int]]:
    """Return the ids of the `solutions` whose `needed` differs from the policy's, by the correct value."""
    ids_by_count: dict[int, list[int]] = {1: [], 2: []}
    rows = solutions.exclude(text=None).values_list("id", "needed", "problem__key", "model", "sample")
    for pk, stored_count, problem, model, sample in rows:
        count = count_required_grades(
            campaign.seed, campaign.double_share, problem, campaign.get_draw_name(model), sample
        )
        if count != stored_count:
            ids_by_count[count].append(pk)
    return ids_by_count


def _iter_outdated_ids(campaign: Campaign) -> Iterator[int]:
    """Yield the ids of the outdated solutions, reading one problem at a time, and renew the lease."""
    current = Campaign.objects.filter(pk=campaign.pk)
    for problem in list(campaign.problems.order_by("id")):
        with open_snapshot():  # A rename changes the rows and `draw_names` together.
            latest = current.get()
            ids_by_count = _group_outdated_ids(latest, Solution.objects.filter(problem=problem))
        if latest.policy_lease and latest.policy_lease < timezone.now() + POLICY_LEASE / 2:
            current.exclude(policy_lease=None).update(policy_lease=timezone.now() + POLICY_LEASE)
        yield from sorted(chain(*ids_by_count.values()))


def _update_solutions(change: CampaignTransaction, ids: Sequence[int]) -> None:
    solutions = Solution.objects.filter(pk__in=ids)
    for count, outdated_ids in _group_outdated_ids(change.campaign, solutions).items():
        Solution.objects.filter(pk__in=outdated_ids).update(needed=count)
    affected = list(solutions.filter(graders=1).select_related("problem"))
    store_outcomes(affected, load_grading_states(affected))
