"""Leases solutions to annotators, individually or as a batch with one claim for each solution."""

from collections.abc import Iterable
from datetime import timedelta
from enum import Enum, auto
from functools import partial

from django.conf import settings
from django.db.models import QuerySet

from benchmarks.scoring import DRAW_RANGE, State
from grading.actions.sampling import fetch_or_draw
from grading.actions.transaction import CampaignTransaction, campaign_transaction
from grading.audit.events import EventKind
from grading.db.bulk import insert_models
from grading.db.prepared_query import PreparedQuery
from grading.exceptions import Reassigned
from grading.models import Campaign, Claim, Member, Person, Role, Solution
from grading.permissions import require_member
from grading.queries.answer_groups import get_group_marks, has_seen_group, has_skipped_blind, select_group_solutions
from grading.queries.assignments import (
    Assignment,
    find_next_position,
    has_seen_suggestion,
    is_drawn_blind,
    list_claimable_solutions,
    list_eligible_solutions,
)
from grading.queries.review_batches import find_whole_solution_ids, is_reviewable, select_review_solutions

NEARBY_PROBLEM_COUNT = 4
"""How far a claim searches the queue while it holds the lock."""
_find_claim = PreparedQuery(Claim, "it.solution_id = %s AND it.member_id = %s", "suggestion")
_find_unskipped_claim = PreparedQuery(Claim, "it.member_id = %s AND NOT it.skipped")


class Batching(Enum):
    """The solutions that an assignment may hold besides its first."""

    NONE = auto()
    ANSWER_GROUP = auto()
    """Those with the same answers, where these settle the score."""
    REVIEW = auto()
    """Any of the same problem that can be reviewed by item."""


def claim_next(campaign: Campaign, *, actor: Person, batching: Batching = Batching.NONE) -> Assignment | None:
    """Return the current assignment of `actor`, or else claim the next solution that needs their grade.

    Call this outside any transaction, because a campaign that uses sampling draws more solutions when its queue is
    empty.
    """
    return fetch_or_draw(campaign, partial(claim_queued, campaign, actor=actor, batching=batching), actor=actor)


def claim_queued(campaign: Campaign, *, actor: Person, batching: Batching) -> Assignment | None:
    """Do the same as `claim_next`, without drawing more solutions when the queue is empty."""
    position = None
    while not (assignment := claim_nearby(campaign, actor=actor, batching=batching, position=position)):
        # This may scan the whole queue, so it takes no lock.
        position = find_next_position(require_member(actor, campaign.pk, Role.ANNOTATOR))
        if position is None:
            with campaign_transaction(campaign.pk, actor=actor, role=Role.ANNOTATOR) as change:
                if not _revoke_prefetched_claims(change):
                    return None
    return assignment


def claim_nearby(
    campaign: Campaign, *, actor: Person, batching: Batching, position: int | None = None
) -> Assignment | None:
    """Do the same as `claim_queued`, among the few problems from queue `position` or else from the member's last."""
    with campaign_transaction(campaign.pk, actor=actor, role=Role.ANNOTATOR) as change:
        claims = _resume_claims(change) or _build_next_claims(change, batching, position)
        if not claims:
            return None
        _lease_claims(change, claims, ahead=False)
        return Assignment.from_claims(*_select_displayed_claims(change, claims, batching))


def prefetch_assignment(solution: Solution, *, actor: Person) -> Assignment | None:
    """Claim the assignment that will probably follow `solution`, so that the page can prefetch it.

    While `actor` grades `solution` blind, an assignment that is not blind is withheld, so that the browser receives
    no suggestion. A batch is claimed but not returned, because it has a page of its own.
    """
    with campaign_transaction(solution.campaign_id, actor=actor, role=Role.ANNOTATOR) as change:
        current_claim = _find_claim(solution.pk, change.member.pk)
        if current_claim is None or current_claim.ahead or current_claim.skipped:
            return None
        claims = _resume_claims(change, excluded=current_claim) or _build_next_claims(change, Batching.REVIEW)
        if not claims:
            return None
        if claims[0].pk is None:
            _lease_claims(change, claims, ahead=True)
        is_withheld = claims[1:] or (current_claim.blind and not claims[0].blind)
        return None if is_withheld else Assignment.from_claims(claims[0])


def _select_displayed_claims(change: CampaignTransaction, claims: list[Claim], batching: Batching) -> list[Claim]:
    """Return those of `claims` that `batching` permits. They may date from another client, policy or preference."""
    first = claims[0]
    if batching is Batching.NONE or not claims[1:]:
        return [first]
    if batching is Batching.ANSWER_GROUP:
        if has_skipped_blind(change.member, first.solution):
            return [first]
        keys = [(get_group_marks(c.solution, c.suggestion), c.suggestion and c.suggestion.group) for c in claims]
        return [claim for claim, key in zip(claims, keys, strict=True) if key == keys[0]] if keys[0][0] else [first]
    if not change.member.reviews_by_item:
        return [first]
    whole_ids = find_whole_solution_ids(change.member, [claim.solution for claim in claims])
    reviewable = [c for c in claims if is_reviewable(c.solution, c.suggestion) and c.solution_id not in whole_ids]
    return reviewable or [first]


def remove_from_batch(claims: Iterable[Claim]) -> None:
    """Make each of the stored `claims` an assignment of its own."""
    for claim in claims:
        claim.batch = f"-{claim.solution.handle}"  # A one-solution batch records that it was seen in a batch.
        claim.save(update_fields=["batch"])


def _resume_claims(change: CampaignTransaction, excluded: Claim | None = None) -> list[Claim]:
    """Return the member's first valid claim with the rest of its batch, and delete the invalid ones visited.

    Prefetched claims come last, and the batch of `excluded` is left out. Only one batch is loaded at a time, because
    a member who takes back their skips can have thousands of claims.
    """
    if not _find_unskipped_claim(change.member.pk):  # The common case, and much faster than building the joins below.
        return []
    unskipped = Claim.objects.filter(member=change.member, skipped__in=[False])  # `NOT skipped` would use no index.
    candidates = unskipped.order_by("ahead", "-expires", "pk")
    if excluded:
        candidates = candidates.exclude(batch=excluded.batch) if excluded.batch else candidates.exclude(pk=excluded.pk)
    while first := candidates.select_related("solution__problem", "suggestion").first():
        batch = [first]
        if first.batch:  # Sorted here, since the database would choose the index for the order.
            rows = _list_batch_claims(first).select_related("solution__problem", "suggestion")
            batch = sorted(rows, key=lambda claim: (claim.ahead, change.now - claim.expires, claim.pk))
        if valid_claims := _select_valid_claims(change, batch):
            return valid_claims
        if first.solution.state != State.OPEN:  # Others may have graded many of the skips that were taken back.
            unskipped.exclude(solution__state=State.OPEN).delete()
    return []


def _select_valid_claims(change: CampaignTransaction, claims: list[Claim]) -> list[Claim]:
    """Return the valid ones of the `claims` of one batch, and delete the invalid ones visited."""
    valid_claims: list[Claim] = []
    for claim in claims:
        if valid_claims and not valid_claims[0].batch:  # The first has left the batch.
            break
        if claim.solution.state != State.OPEN or not is_claim_valid(change, claim) or _is_outdated(change, claim):
            claim.delete()
            continue
        claimed_suggestion, latest_id = claim.suggestion, claim.solution.suggestion_id
        is_usable = (
            claimed_suggestion
            and claimed_suggestion.score is not None
            and claimed_suggestion.version_id == claim.solution.problem.version_id
        )
        if not claim.blind and not is_usable and claim.suggestion_id != latest_id:
            if valid_claims:
                claim.delete()
                continue
            claim.suggestion_id, claim.batch = latest_id, ""
            claim.save(update_fields=["suggestion", "batch"])
        valid_claims.append(claim)
    return valid_claims


def _is_outdated(change: CampaignTransaction, claim: Claim) -> bool:
    """Return whether `claim` is prefetched, and so unseen, and a later suggestion, draw or policy supersedes it."""
    solution = claim.solution
    return claim.ahead and (
        solution.resting
        or claim.blind != is_drawn_blind(change.member, *solution.key)
        or not (claim.blind or claim.suggestion_id == solution.suggestion_id)
    )


def _build_next_claims(change: CampaignTransaction, batching: Batching, position: int | None = None) -> list[Claim]:
    """Return the claims, which may be unsaved, on the next solution or batch near `position`, or an empty list."""
    member = change.member
    # Resuming at the member's last position keeps them on one problem, and avoids scanning what they have graded.
    start = member.bookmark if position is None else position
    queue = list_claimable_solutions(member).filter(place__range=(start, start + NEARBY_PROBLEM_COUNT * DRAW_RANGE))
    first = queue.select_related("problem", "suggestion").first()
    if first is None:
        return []
    Member.objects.filter(pk=member.pk).update(bookmark=first.place)
    if batching is Batching.NONE or is_drawn_blind(member, *first.key):
        return [_build_claim(member, first)]
    select_solutions = select_review_solutions if batching is Batching.REVIEW else select_group_solutions
    claims = [_build_claim(member, solution) for solution in select_solutions(member, first)]
    blind_claims, batch = [claim for claim in claims if claim.blind], [claim for claim in claims if not claim.blind]
    for claim in batch if batch[1:] else ():
        claim.batch = first.handle
    if not (blind_claims and batch):
        return claims
    # Blind draws are graded first, before the batch shows any suggestion. They are claimed together with it, because
    # the blind share would otherwise depend on which annotator reached a solution first.
    _lease_claims(change, [*blind_claims, *batch], ahead=True)
    return list(member.claims.filter(solution=blind_claims[0].solution).select_related("solution__problem"))


def _build_claim(member: Member, solution: Solution) -> Claim:
    is_blind = is_drawn_blind(member, *solution.key) and not (
        has_seen_group(member, solution) or has_seen_suggestion(member, solution)
    )
    return Claim(solution=solution, member=member, blind=is_blind, suggestion=None if is_blind else solution.suggestion)


def _revoke_prefetched_claims(change: CampaignTransaction) -> bool:
    """Delete other members' prefetched claims on solutions that this member could grade. Return whether any were."""
    prefetched_ids = Claim.objects.filter(expires__gt=change.now, ahead=True).values_list("solution", flat=True)
    eligible_ids = (
        list_eligible_solutions(change.member).filter(pk__in=list(prefetched_ids)).values_list("pk", flat=True)
    )
    return Claim.objects.filter(solution__in=list(eligible_ids), ahead=True).delete()[0] > 0


def _lease_claims(change: CampaignTransaction, claims: list[Claim], *, ahead: bool) -> None:
    expires = change.now + timedelta(seconds=settings.LEASE_SECONDS)
    for claim in claims:
        claim.expires, claim.ahead = expires, ahead
    if claims[0].pk is None:
        insert_models(claims)
    else:
        Claim.objects.filter(pk__in=[claim.pk for claim in claims]).update(expires=expires, ahead=ahead)


def is_claim_valid(change: CampaignTransaction, claim: Claim) -> bool:
    """Return whether `claim` is valid. An expired claim stays valid while no other claim or grade replaces it."""
    if claim.expires > change.now:
        return True
    solution = claim.solution
    return solution.graders + solution.claims.filter(expires__gt=change.now).count() < solution.needed


def require_claim(change: CampaignTransaction, solution: Solution) -> Claim:
    """Return the member's valid claim on `solution`, or raise Reassigned."""
    claim = _find_claim(solution.pk, change.member.pk)
    if claim is None:
        raise Reassigned("You have no claim on this solution, so nothing was recorded. Claim the next one.")
    claim.solution = solution
    if not is_claim_valid(change, claim):
        raise Reassigned("Your lease on this solution expired and it was reassigned, so nothing was recorded.")
    return claim


def _list_batch_claims(claim: Claim) -> QuerySet[Claim]:
    claims = Claim.objects.filter(member=claim.member_id, skipped=False)
    return claims.filter(batch=claim.batch) if claim.batch else claims.filter(pk=claim.pk)


def renew_claim(solution: Solution, *, actor: Person) -> Claim:
    """Extend the lease of `actor` on `solution` and on the rest of its batch."""
    with campaign_transaction(solution.campaign_id, actor=actor, role=Role.ANNOTATOR) as change:
        claim = require_claim(change, Solution.objects.get(pk=solution.pk))
        if not claim.skipped:
            others = _list_batch_claims(claim).exclude(pk=claim.pk)
            _lease_claims(change, [claim, *(other for other in others if is_claim_valid(change, other))], ahead=False)
        return claim


def skip_solution(solution: Solution, *, actor: Person) -> None:
    """Release `solution` and the rest of its batch. `actor` is not assigned them again until `clear_skips`."""
    with campaign_transaction(solution.campaign_id, actor=actor, role=Role.ANNOTATOR) as change:
        if claim := solution.claims.filter(member=change.member).first():
            claims = _list_batch_claims(claim)
            for skipped_claim in claims.select_related("solution__problem"):
                change.log({"kind": EventKind.SOLUTION_SKIPPED, "solution": skipped_claim.solution.key})
            claims.update(skipped=True, ahead=False, expires=change.now)


def clear_skips(campaign: Campaign, *, actor: Person) -> None:
    """Return the solutions that `actor` skipped to their queue.

    The claims are kept, because they record which suggestion `actor` has already seen.
    """
    with campaign_transaction(campaign.pk, actor=actor, role=Role.ANNOTATOR) as change:
        if count := change.member.claims.filter(skipped=True).update(skipped=False):
            change.log({"kind": EventKind.SKIPS_CLEARED, "count": count})
