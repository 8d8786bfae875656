"""Records a review batch, as a separate grade for each of its solutions."""

from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.errors import InputError, format_list
from benchmarks.marks import Marks
from benchmarks.scoring import State, check_mark, check_marks
from grading.actions.grades import PROBLEM_CORRECTED_MESSAGE, build_grade, clean_item_comments, record_grades
from grading.actions.queue import is_claim_valid, remove_from_batch
from grading.actions.transaction import CampaignTransaction, campaign_transaction
from grading.exceptions import Reassigned, Stale
from grading.models import Campaign, CampaignProblem, Claim, Grade, Member, Person, Role
from grading.models.grading_state import load_grading_states
from grading.queries.problems import load_solution_problem
from grading.queries.review_batches import find_whole_solution_ids
from grading.queries.review_state import ReviewEntry, SolutionReview, load_reviews
from grading.queries.solutions import find_solution_ids


class BatchGrade(NamedTuple):
    """The values of the grade that a claim in a batch ends in."""

    claim: Claim
    marks: Marks
    kind: Grade.Kind
    item_comments: dict[str, str] | None = None
    from_excerpts: bool = False


class ReviewResult(NamedTuple):
    grades: list[Grade]
    """The actor's grades of the batch's solutions, including those that an earlier request recorded."""
    outdated_grades: list[Grade]
    """The grades from an earlier request whose solution this one marks or comments differently, or excludes."""
    separate_count: int
    """The number of solutions that are assigned next, one at a time."""


def record_batch_grades(change: CampaignTransaction, batch: Sequence[BatchGrade]) -> list[Grade]:
    """Record the grades in `batch` whose claims are valid, and return them. Raise Reassigned if none is."""
    valid = [each for each in batch if each.claim.solution.state == State.OPEN and is_claim_valid(change, each.claim)]
    if not valid:
        raise Reassigned("Your lease on these solutions expired and they were reassigned, so nothing was recorded.")
    grading_states, grades = load_grading_states([each.claim.solution for each in valid]), []
    for claim, marks, kind, item_comments, from_excerpts in valid:
        grade = build_grade(claim.solution, grading_states[claim.solution_id], change.member.person, marks, kind)
        grade.suggestion, grade.item_comments, grade.from_excerpts = (
            claim.suggestion,
            item_comments or {},
            from_excerpts,
        )
        grades.append(grade)
    record_grades(change, grades, grading_states)
    return grades


def _build_batch_grade(review: SolutionReview) -> BatchGrade:
    if review.pending_items:
        raise InputError(
            f"Nothing was recorded: {format_list(review.pending_items, 12)} must be displayed and marked first."
        )
    marks, suggested = check_marks(review.problem, review.grade_marks), review.suggestion.exact_marks
    return BatchGrade(
        review.claim,
        marks,
        Grade.Kind.CONFIRMED if marks.items() <= suggested.items() else Grade.Kind.CHANGED,
        clean_item_comments(review.problem, review.entry.comments),
        from_excerpts=not review.is_whole_displayed,
    )


def _is_outdated(grade: Grade, entry: ReviewEntry) -> bool:
    problem, recorded = load_solution_problem(grade.solution), grade.exact_marks
    return (
        entry.is_excluded
        or any(
            check_mark(problem, item, mark) != recorded[item] for item, mark in entry.marks.items() if item in recorded
        )
        or clean_item_comments(problem, entry.comments) != grade.item_comments
    )


def confirm_review(campaign: Campaign, entries: Sequence[ReviewEntry], version: str, *, actor: Person) -> ReviewResult:
    """Grade each solution in `entries`, which belong to a batch of `actor` for the problem `version`. Idempotent.

    Raise InputError, and record nothing, if a solution needs an item that has no mark or no receipt. A solution that is
    excluded, or that the policy does not let be graded from excerpts, is assigned next on its own. One that another
    annotator claimed after the lease expired gets no grade.
    """
    entries_by_handle = {entry.handle: entry for entry in entries}
    with campaign_transaction(campaign.pk, actor=actor, role=Role.ANNOTATOR) as change:
        own_grades = Grade.objects.filter(
            solution__in=find_solution_ids(campaign.pk, entries_by_handle), grader=actor, set_aside=False
        )
        existing = list(own_grades.filter(first=True).select_related("solution__problem").order_by("pk"))
        reviews = load_reviews(change.member, entries) if existing else require_reviews(change.member, entries, version)
        whole_ids = find_whole_solution_ids(change.member, [review.solution for review in reviews])
        batch, separate_claims = [], []
        for review in reviews:
            if review.entry.is_excluded or (review.solution.pk in whole_ids and not review.is_whole_displayed):
                separate_claims.append(review.claim)
            else:
                batch.append(_build_batch_grade(review))
        remove_from_batch(separate_claims)
        # After an earlier request, any remaining claims may be those that it found reassigned.
        is_recordable = batch and (not existing or any(is_claim_valid(change, each.claim) for each in batch))
        grades = record_batch_grades(change, batch) if is_recordable else []
        outdated = [grade for grade in existing if _is_outdated(grade, entries_by_handle[grade.solution.handle])]
        separate_count = change.member.claims.filter(
            solution__handle__in=entries_by_handle, batch__startswith="-"
        ).count()
        return ReviewResult([*existing, *grades], outdated, separate_count)


def require_reviews(member: Member, entries: Sequence[ReviewEntry], version: str) -> list[SolutionReview]:
    """Return `load_reviews`. Raise Stale if the problem is no longer at `version`, and Reassigned if there are none."""
    if reviews := load_reviews(member, entries):
        is_current = reviews[0].solution.problem.version_id == version
    elif is_current := CampaignProblem.objects.filter(campaign=member.campaign_id, version=version).exists():
        raise Reassigned("These solutions are no longer assigned to you as a batch, so nothing was recorded.")
    if not is_current:
        raise Stale(PROBLEM_CORRECTED_MESSAGE)
    return reviews


def set_review_preference(campaign: Campaign, reviews_by_item: bool, *, actor: Person) -> None:
    """Choose whether `actor` is assigned batches, or one solution at a time."""
    with campaign_transaction(campaign.pk, actor=actor, role=Role.ANNOTATOR) as change:
        Member.objects.filter(pk=change.member.pk).update(reviews_by_item=reviews_by_item)
