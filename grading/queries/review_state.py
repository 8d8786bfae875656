"""The state of a review: which items each solution of a batch needs, and which of them are confirmed.

The page holds the state and sends it with each request. Every excerpt and whole solution that the server displays
comes with a signed receipt, and a mark counts as confirmed only with one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from django.utils.crypto import constant_time_compare, salted_hmac

from benchmarks.exam import Options, Problem
from benchmarks.marks import ZERO, Marks
from benchmarks.scoring import check_mark, list_unmarked_items
from benchmarks.text import to_canonical_json
from grading.models import Claim, Member, Solution, Suggestion
from grading.queries.problems import load_solution_problem
from grading.queries.review_batches import is_reviewable

WHOLE_SOLUTION = "*"
"""In place of an item id, the subject of the receipt for a whole solution."""


@dataclass(frozen=True)
class ReviewEntry:
    """What the page sends about one solution. The mappings are by item id."""

    handle: str
    marks: Mapping[str, str] = field(default_factory=dict)
    receipts: Mapping[str, str] = field(default_factory=dict)
    comments: Mapping[str, str] = field(default_factory=dict)
    is_excluded: bool = False
    """The annotator pulled it out, to grade it on its own."""


def sign_receipt(member_id: int, solution: Solution, suggestion: Suggestion | None, subject: str) -> str:
    """Return the proof that the excerpt of the item `subject`, or WHOLE_SOLUTION, was sent to the member."""
    values = [member_id, solution.handle, solution.problem.version_id, suggestion and suggestion.pk, subject]
    return salted_hmac("review receipt", to_canonical_json(values), algorithm="sha256").hexdigest()[:20]


def derive_answer_mark(problem: Problem, marks: Marks) -> Marks:
    """Return `marks` with the mark of the answer part that follows from their option, if they have one."""
    if not problem.options or Options.id not in marks:
        return marks
    part = problem.answers[0]
    return marks | {part.id: part.points if marks[Options.id] == problem.options.key else ZERO}


def list_needed_items(problem: Problem, suggested: Marks, confirmed: Marks) -> list[str]:
    """Return the ids of the items that a grade needs, given the `confirmed` marks and otherwise the `suggested` ones.

    These are the answers and, if those do not settle the score, the scheme that scores best. If changed marks make
    another scheme the best, both are needed. An option stands for its answer part.
    """
    rubric, marks = problem.rubric, derive_answer_mark(problem, suggested | confirmed)
    item_ids = [Options.id] if problem.options else [part.id for part in rubric.scored_answers]
    answers = {part.id: marks.get(part.id, part.points) for part in rubric.scored_answers}
    if not list_unmarked_items(problem, answers):
        return item_ids
    best_schemes = [
        max(problem.schemes, key=lambda scheme: rubric.compute_scheme_score(scheme, basis))
        for basis in (suggested, suggested | confirmed)
    ]
    return item_ids + [step.id for scheme in problem.schemes if scheme in best_schemes for step in scheme]


@dataclass(frozen=True)
class SolutionReview:
    """One claimed solution of a batch, with what the page has sent about it."""

    claim: Claim
    suggestion: Suggestion
    entry: ReviewEntry

    @property
    def solution(self) -> Solution:
        return self.claim.solution

    @cached_property
    def problem(self) -> Problem:
        return load_solution_problem(self.solution)

    def sign_receipt(self, subject: str) -> str:
        return sign_receipt(self.claim.member_id, self.solution, self.suggestion, subject)

    def has_receipt(self, subject: str) -> bool:
        receipt = self.entry.receipts.get(subject)
        return receipt is not None and constant_time_compare(receipt, self.sign_receipt(subject))

    @cached_property
    def is_whole_displayed(self) -> bool:
        return self.has_receipt(WHOLE_SOLUTION)

    @cached_property
    def confirmed_marks(self) -> Marks:
        """The entry's marks that have a receipt. Raise InputError if a mark is invalid."""
        marks = {item: check_mark(self.problem, item, mark) for item, mark in self.entry.marks.items()}
        return {item: mark for item, mark in marks.items() if self.is_whole_displayed or self.has_receipt(item)}

    @cached_property
    def needed_items(self) -> list[str]:
        return list_needed_items(self.problem, self.suggestion.exact_marks, self.confirmed_marks)

    @cached_property
    def pending_items(self) -> list[str]:
        return [item for item in self.needed_items if item not in self.confirmed_marks]

    @property
    def grade_marks(self) -> Marks:
        """The marks of the grade, once no item is pending. They omit steps that a changed answer made unnecessary."""
        return derive_answer_mark(self.problem, {item: self.confirmed_marks[item] for item in self.needed_items})


def load_reviews(member: Member, entries: Sequence[ReviewEntry]) -> list[SolutionReview]:
    """Return a review for each of `entries` that is in a batch of `member`, in queue order.

    Blind claims and prefetched claims are never included, nor are solutions to another problem than the first one's.
    """
    entries_by_handle = {entry.handle: entry for entry in entries}
    claims = member.claims.filter(solution__handle__in=entries_by_handle, blind=False, ahead=False, skipped=False)
    batched = claims.exclude(batch="").exclude(batch__startswith="-").select_related("solution__problem", "suggestion")
    reviews = [
        SolutionReview(claim, claim.suggestion, entries_by_handle[claim.solution.handle])
        for claim in batched.defer("suggestion__reply").order_by("solution__place")
        if claim.suggestion and is_reviewable(claim.solution, claim.suggestion)
    ]
    return [review for review in reviews if review.solution.problem_id == reviews[0].solution.problem_id]


@dataclass(frozen=True)
class ItemProgress:
    """An item that some solutions of a batch need."""

    id: str
    reviews: list[SolutionReview]
    is_pending: bool


def list_review_items(reviews: Sequence[SolutionReview]) -> list[ItemProgress]:
    """Return the items that the `reviews` that are not excluded need, in the problem's order."""
    included = [review for review in reviews if not review.entry.is_excluded]
    return [
        ItemProgress(item, needing, any(item in review.pending_items for review in needing))
        for item in (included[0].problem.items if included else ())
        if (needing := [review for review in included if item in review.needed_items])
    ]
