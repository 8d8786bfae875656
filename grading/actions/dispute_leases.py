"""Leases disputes to adjudicators, so that two are not sent to the same one."""

from datetime import timedelta

from django.conf import settings
from django.db.models import Q

from grading.actions.transaction import CampaignTransaction, campaign_transaction
from grading.models import Campaign, DisputeLease, Member, Person, Role, Solution
from grading.permissions import require_member
from grading.queries.dispute_leases import list_free_disputes, list_other_leases
from grading.queries.disputes import split_by_ownership


def claim_dispute(campaign: Campaign, preferred_handle: str = "", *, actor: Person) -> Solution | None:
    """Lease and return the dispute `preferred_handle` if it is free, or else the first free one, or else None."""
    member = require_member(actor, campaign.pk, Role.ADJUDICATOR)
    while True:
        disputes = list_free_disputes(member)  # Searched without the lock, since there may be many.
        others, own = split_by_ownership(disputes)
        if not (solution := disputes.filter(handle=preferred_handle).first() or others.first() or own.first()):
            return None
        with campaign_transaction(campaign.pk, actor=actor, role=Role.ADJUDICATOR, allow_closed=True) as change:
            if list_free_disputes(member).filter(pk=solution.pk).exists():
                _store_lease(change, solution)
                return solution


def lease_dispute(solution: Solution, *, actor: Person) -> Member | None:
    """Start or renew the lease of `actor` on `solution`. If another member holds it, return that member instead."""
    with campaign_transaction(solution.campaign_id, actor=actor, role=Role.ADJUDICATOR, allow_closed=True) as change:
        if lease := list_other_leases(change.member).filter(solution=solution).first():
            return lease.member
        _store_lease(change, solution)
        return None


def _store_lease(change: CampaignTransaction, solution: Solution) -> None:
    """Replace the member's previous lease, and any expired lease on `solution`."""
    DisputeLease.objects.filter(Q(member=change.member) | Q(solution=solution)).delete()
    expires = change.now + timedelta(seconds=settings.LEASE_SECONDS)
    DisputeLease.objects.create(member=change.member, solution=solution, expires=expires)
