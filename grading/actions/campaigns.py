"""Creates a campaign, sets its grading policy, and closes, renames or archives it."""

import secrets
from decimal import Decimal
from typing import Any

from django.db import IntegrityError, transaction

from benchmarks.errors import ErrorContext, InputError, quote_value
from benchmarks.marks import parse_mark
from benchmarks.text import clean_name
from grading.actions.grades import clean_note
from grading.actions.jobs import is_too_large_for_request
from grading.actions.members import set_membership
from grading.actions.policy_changes import apply_policy, request_policy_application
from grading.actions.transaction import CampaignTransaction, campaign_transaction
from grading.audit.events import EventKind, PolicySet
from grading.models import Campaign, Person, Role
from grading.models.campaigns import WholeSolutions
from grading.permissions import Actor, require_organiser
lazy from grading.celery import send_jobs_task


def create_campaign(name: str, *, actor: Actor, notice: str = "") -> Campaign:
    """Create a campaign with a random seed. `actor` and the installation's owners become its leads."""
    require_organiser(actor)
    name = clean_name(name, "campaign's name")
    with transaction.atomic():
        if Campaign.objects.filter(name=name).exists():
            raise InputError(f"There is already a campaign named {name}.")
        campaign = Campaign.objects.create(name=name, notice=notice, seed=secrets.token_hex(16))
        change = CampaignTransaction(campaign, actor, None)
        change.log({"kind": EventKind.CAMPAIGN_CREATED, "name": name, "notice": notice, "seed": campaign.seed})
        _log_policy(change)
        for person in {*Person.objects.filter(is_owner=True), *([actor] if actor else [])}:
            set_membership(change, person, Role.LEAD)
        change.flush()
    return campaign


def _log_policy(change: CampaignTransaction) -> None:
    campaign = change.campaign
    payload = PolicySet(kind=EventKind.POLICY_SET, double_share=campaign.double_share, blind_share=campaign.blind_share)
    if campaign.whole_solutions != WholeSolutions.NONE:
        payload["whole_solutions"] = campaign.whole_solutions
    change.log(payload)


def parse_fraction(value: object, label: str) -> Decimal:
    """Parse `value` as a fraction from 0 to 1. `label` names it in the error message."""
    with ErrorContext(label):
        fraction = parse_mark(value)
        if fraction > 1:
            raise InputError(f"must be from 0 to 1, not {fraction}")
    return fraction


def set_policy(campaign: Campaign, *, actor: Actor, **policy: Any) -> Campaign:
    """Call `store_policy` with `policy`, and return once every solution follows it."""
    campaign = store_policy(campaign, actor=actor, **policy)
    apply_policy(campaign)
    return campaign


def start_policy_change(campaign: Campaign, *, actor: Actor, **policy: Any) -> Campaign:
    """Do the same as `set_policy`, but leave the solutions of a large campaign to a worker."""
    if not is_too_large_for_request(campaign.solutions.all()):
        return set_policy(campaign, actor=actor, **policy)
    campaign = store_policy(campaign, actor=actor, **policy)
    transaction.on_commit(send_jobs_task)
    return campaign


def store_policy(
    campaign: Campaign, *, actor: Actor, double: object = None, blind: object = None, whole_solutions: str | None = None
) -> Campaign:
    """Set the fractions of solutions that are graded twice (`double`) and blind (`blind`). None keeps a value.

    `whole_solutions` names the grades that cannot be made from excerpts.
    The policy applies to graded solutions too, through `apply_policy`. No grade or ruling is deleted.
    """
    with campaign_transaction(campaign.pk, actor=actor, role=Role.LEAD) as change:
        campaign = change.campaign
        previous_policy = campaign.double_share, campaign.blind_share, campaign.whole_solutions
        if double is not None:
            campaign.double_share = parse_fraction(double, "The share graded twice")
        if blind is not None:
            campaign.blind_share = parse_fraction(blind, "The share graded blind")
        if whole_solutions is not None:
            if whole_solutions not in WholeSolutions.values:
                raise InputError(f"Whole solutions must be none, second or all, not {quote_value(whole_solutions)}.")
            campaign.whole_solutions = whole_solutions
        if (campaign.double_share, campaign.blind_share, campaign.whole_solutions) != previous_policy:
            campaign.save(update_fields=["double_share", "blind_share", "whole_solutions"])
            _log_policy(change)
        if campaign.double_share != previous_policy[0]:
            request_policy_application(campaign)
    return campaign


def set_closed(campaign: Campaign, closed: bool, *, actor: Actor) -> Campaign:
    """Close or reopen `campaign`. A closed campaign allows only reads, exports and membership changes."""
    with campaign_transaction(campaign.pk, actor=actor, role=Role.LEAD, allow_closed=True) as change:
        campaign = change.campaign
        if campaign.archived and not closed:
            raise InputError("This campaign is archived. Unarchive it before you open it.")
        if campaign.closed != closed:
            campaign.closed = closed
            campaign.save(update_fields=["closed"])
            change.log({"kind": EventKind.CAMPAIGN_CLOSED if closed else EventKind.CAMPAIGN_OPENED})
    return campaign


def rename_campaign(campaign: Campaign, name: str, *, actor: Actor, reason: str) -> Campaign:
    """Rename `campaign`, which may be closed. Its id, seed and marks stay."""
    name = clean_name(name, "campaign's name")
    with campaign_transaction(campaign.pk, actor=actor, role=Role.LEAD, allow_closed=True) as change:
        campaign = change.campaign
        if campaign.name != name:
            reason = clean_note(reason, "reason", required_message="Renaming a campaign needs a reason.")
            campaign.name = name
            try:
                campaign.save(update_fields=["name"])
            except IntegrityError:
                raise InputError(f"There is already a campaign named {name}.") from None
            change.log({"kind": EventKind.CAMPAIGN_RENAMED, "name": name, "reason": reason})
    return campaign


def set_archived(campaign: Campaign, archived: bool, *, actor: Actor, reason: str) -> Campaign:
    """Archive or unarchive `campaign`. Archiving also closes it, and unarchiving leaves it closed."""
    with transaction.atomic():
        if archived:
            set_closed(campaign, True, actor=actor)
        with campaign_transaction(campaign.pk, actor=actor, role=Role.LEAD, allow_closed=True) as change:
            campaign = change.campaign
            if campaign.archived != archived:
                message = f"{'Archiving' if archived else 'Unarchiving'} a campaign needs a reason."
                reason = clean_note(reason, "reason", required_message=message)
                campaign.archived = archived
                campaign.save(update_fields=["archived"])
                change.log(
                    {
                        "kind": EventKind.CAMPAIGN_ARCHIVED if archived else EventKind.CAMPAIGN_UNARCHIVED,
                        "reason": reason,
                    }
                )
    return campaign


def update_campaign(
    campaign: Campaign,
    *,
    actor: Actor,
    name: str | None = None,
    archived: bool | None = None,
    closed: bool | None = None,
    reason: str = "",
    double: object = None,
    blind: object = None,
    whole_solutions: str | None = None,
) -> Campaign:
    """Apply each argument that is not None in one transaction. It opens the campaign first, and closes it last."""
    with transaction.atomic():
        if archived is False:
            campaign = set_archived(campaign, False, actor=actor, reason=reason)
        if closed is False:
            campaign = set_closed(campaign, False, actor=actor)
        if name is not None:
            campaign = rename_campaign(campaign, name, actor=actor, reason=reason)
        if (double, blind, whole_solutions) != (None, None, None):
            campaign = store_policy(campaign, actor=actor, double=double, blind=blind, whole_solutions=whole_solutions)
        if closed:
            campaign = set_closed(campaign, True, actor=actor)
        if archived:
            campaign = set_archived(campaign, True, actor=actor, reason=reason)
    apply_policy(campaign)
    return campaign
