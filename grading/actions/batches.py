"""The two ways in which work that grows with a campaign avoids holding its lock.

`write_in_batches` is for writes that can be divided, and `optimistic_transaction` for those that must be atomic.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from django.db.models import QuerySet

from grading.actions.transaction import CampaignTransaction, campaign_transaction, require_open_campaign
from grading.audit.log_reader import open_snapshot
from grading.db.checkpoints import defer_checkpoint
from grading.models import Campaign, Claim, DisputeLease, Event, Role
from grading.permissions import Actor

TARGET_LOCK_SECONDS = 0.015
MIN_BATCH_SIZE = 25
OPTIMISTIC_ATTEMPTS = 3


def write_in_batches[T](
    campaign_id: int,
    chunks: Iterable[Sequence[T]],
    write_batch: Callable[[CampaignTransaction, Sequence[T]], object],
    *,
    actor: Actor,
    role: Role = Role.LEAD,
    allow_closed: bool = False,
    on_commit: Callable[[int], object] | None = None,
) -> None:
    """Call `write_batch` on all items of `chunks`, in order, with one campaign transaction for each batch.

    A batch is a whole chunk, which is fastest, until someone is seen grading. From then on, chunks are divided so
    that a batch takes about TARGET_LOCK_SECONDS. `chunks` is iterated without the lock, so `write_batch` must check
    that its items still apply. `on_commit` receives the number of items written so far.
    """
    size_limit: int | None = None
    written_count = 0
    with defer_checkpoint() as checkpointer:
        for chunk in chunks:
            offset = 0
            while offset < len(chunk):
                with campaign_transaction(campaign_id, actor=actor, role=role, allow_closed=allow_closed) as change:
                    start = time.perf_counter()
                    if size_limit is None and _is_anyone_grading(change):
                        size_limit = MIN_BATCH_SIZE
                    batch = chunk[offset : offset + (size_limit or len(chunk))]
                    write_batch(change, batch)
                    change.flush()
                    elapsed = time.perf_counter() - start  # A smaller batch would hardly shorten the commit.
                checkpointer.run_checkpoint(can_overlap=size_limit is None)
                if size_limit:
                    size_limit = _compute_size_limit(size_limit, len(batch), elapsed)
                offset += len(batch)
                written_count += len(batch)
                if on_commit:
                    on_commit(written_count)


def _compute_size_limit(size_limit: int, item_count: int, elapsed_seconds: float) -> int:
    """Return the limit that follows `size_limit`, after a batch of `item_count` items took `elapsed_seconds`."""
    ideal_size = int(item_count * TARGET_LOCK_SECONDS / elapsed_seconds)
    if item_count < size_limit and item_count <= ideal_size:  # A chunk's remainder may be too few to tell.
        return size_limit
    return max(MIN_BATCH_SIZE, min(ideal_size, 2 * size_limit))


def _is_anyone_grading(change: CampaignTransaction) -> bool:
    """Return whether any campaign has an active lease. On SQLite, all campaigns share one write lock."""
    return any(model.objects.filter(expires__gt=change.now).exists() for model in (Claim, DisputeLease))


@contextmanager
def optimistic_transaction[T](
    campaign_id: int,
    read: Callable[[Campaign], T],
    has_conflict: Callable[[QuerySet[Event]], bool],
    *,
    actor: Actor,
) -> Iterator[tuple[CampaignTransaction, T]]:
    """Open a lead's campaign transaction, and yield it with the result of `read`, which ran before the lock was taken.

    `has_conflict` receives the events since the read, and returns whether they may have outdated it. If so, `read`
    runs again. After OPTIMISTIC_ATTEMPTS conflicts it runs under the lock.
    """
    require_open_campaign(campaign_id, actor)
    for _ in range(OPTIMISTIC_ATTEMPTS):
        with open_snapshot():
            campaign = Campaign.objects.get(pk=campaign_id)
            result = read(campaign)
        with defer_checkpoint(), campaign_transaction(campaign_id, actor=actor, role=Role.LEAD) as change:
            if not has_conflict(campaign.events.filter(number__gt=campaign.log_length)):
                yield change, result
                return
    with defer_checkpoint(), campaign_transaction(campaign_id, actor=actor, role=Role.LEAD) as change:
        yield change, read(change.campaign)
