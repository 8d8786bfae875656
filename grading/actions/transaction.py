"""The transaction, permission check and audit logging that every write to a campaign uses."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.utils import timezone

from grading.audit.events import Payload
from grading.audit.hash_chain import HashChain
from grading.db.bulk import BATCH_SIZE, insert_rows
from grading.db.locks import lock_row
from grading.exceptions import Closed
from grading.models import Campaign, Event, Member, Role
from grading.models.events import FILTER_COLUMNS, build_filter_values
from grading.permissions import Actor, require_member


class CampaignTransaction:
    """The state of one write transaction: its campaign, actor and timestamp, and its buffered audit events."""

    def __init__(self, campaign: Campaign, actor: Actor, member: Member | None) -> None:
        self.campaign = campaign
        self.actor = actor
        self._member = member
        self.now = timezone.now()
        self._timestamp = self.now.isoformat(timespec="milliseconds")
        self._chain = HashChain(campaign.log_length, campaign.log_head)
        self._pending_rows: list[tuple[object, ...]] = []

    @property
    def member(self) -> Member:
        assert self._member, "this action requires a user as actor, not None"
        return self._member

    def log(self, payload: Payload) -> None:
        """Append an event to the campaign's audit log. `payload` has its kind and its data."""
        data: dict[str, Any] = dict(payload)
        kind = str(data.pop("kind"))
        actor = self.actor.pk if self.actor else None
        line = self._chain.append(self._timestamp, actor, kind, data)
        self._pending_rows.append((self.campaign.pk, self._chain.length, line, *build_filter_values(kind, actor, data)))
        if len(self._pending_rows) >= BATCH_SIZE:
            self.flush()

    def flush(self) -> None:
        """Insert the buffered events, and store the new length and head of the campaign's hash chain."""
        if self._pending_rows:
            insert_rows(Event, ("campaign", "number", "line", *FILTER_COLUMNS), self._pending_rows)
            self._pending_rows = []
            self.campaign.log_length, self.campaign.log_head = self._chain.length, self._chain.head
            self.campaign.save(update_fields=["log_length", "log_head"])


@contextmanager
def campaign_transaction(
    campaign_id: int, *, actor: Actor, role: Role, allow_closed: bool = False
) -> Iterator[CampaignTransaction]:
    """Open a transaction that locks the campaign, check that `actor` has `role`, and flush the events on exit.

    Writes to one campaign are serialized, so values read in the block stay valid until the commit. Raise Closed for
    a closed campaign unless `allow_closed` is set.
    """
    with transaction.atomic():
        lock_row(Campaign, campaign_id)
        member = require_member(actor, campaign_id, role) if actor else None
        change = CampaignTransaction(member.campaign if member else Campaign.objects.get(pk=campaign_id), actor, member)
        if change.campaign.closed and not allow_closed:
            raise Closed("This campaign is closed, so nothing in it can change. A lead can open it again.")
        yield change
        change.flush()


def require_open_campaign(campaign_id: int, actor: Actor) -> None:
    """Check that `actor` is a lead and that the campaign is open, before slow work that takes no lock."""
    with campaign_transaction(campaign_id, actor=actor, role=Role.LEAD):
        pass
