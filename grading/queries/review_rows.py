"""The rows that the review page displays for one item: each solution's excerpts, stacked and ordered."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from django.db.models import prefetch_related_objects

from benchmarks.exam import Options, Step
from grading.markup.excerpts import Excerpt, extract_excerpts
from grading.markup.statements import find_later_statement, normalize_statement, split_statement
from grading.queries.review_state import SolutionReview
from grading.queries.solutions import get_solution_text


@dataclass(frozen=True)
class ReviewRow:
    review: SolutionReview
    suggested_mark: Decimal | None
    is_unsure: bool
    evidence_id: str
    """The id of the item whose passages are in `excerpts`."""
    excerpts: list[Excerpt]
    later_excerpts: list[Excerpt]
    """A later statement that may replace the answer in `excerpts`."""
    needs_whole: bool
    """No excerpt can justify the suggested mark, so the row is confirmed only after the whole solution is displayed."""

    @property
    def needs_attention(self) -> bool:
        return self.is_unsure or self.needs_whole or bool(self.later_excerpts) or self.suggested_mark is None

    @property
    def statement(self) -> str:
        """The normalized quote. If it ends in the value that the rules decided on, only its name and that value."""
        quote = "\n".join(normalize_statement(excerpt.quoted_text) for excerpt in self.excerpts)
        if not self.verdict:
            return quote
        value = split_statement(self.review.suggestion.checks[self.evidence_id]["answer"])[1]
        name, last_value = split_statement(quote)
        return f"{name}={value}" if last_value == value else f"{value}\n{quote}"

    @property
    def qualifier(self) -> str:
        """The normalized text after the quotes, such as an alternative value. Empty if it is only punctuation."""
        text = "".join(normalize_statement(excerpt.trailing_text) for excerpt in self.excerpts)
        return text if any(map(str.isalnum, text)) else ""

    @property
    def verdict(self) -> str:
        """The rules' verdict on the answer, or an empty string if they did not decide."""
        check = self.review.suggestion.checks.get(self.evidence_id, {})
        return check["verdict"] if check.get("answer") and check["verdict"] != "uncertain" else ""


def _build_row(review: SolutionReview, item_id: str) -> ReviewRow:
    problem, suggestion, text = review.problem, review.suggestion, get_solution_text(review.solution)
    item, passages, mark = problem.items[item_id], suggestion.passages, suggestion.exact_marks.get(item_id)
    # The answer part's evidence is the final statement, which also says which option was chosen.
    item_ids = [problem.answers[0].id, item_id] if isinstance(item, Options) else [item_id]
    evidence_id = next((source for source in item_ids if source in passages), item_id)
    spans = passages.get(evidence_id, [])
    excerpts, later_excerpts = extract_excerpts(text, spans), []
    if excerpts and not isinstance(item, Step):
        other_spans = [
            span for part in problem.answers if part.id not in item_ids for span in passages.get(part.id, [])
        ]
        if later_span := find_later_statement(text, spans[-1], other_spans):
            later_excerpts = [
                later for later in extract_excerpts(text, [later_span]) if later.text not in excerpts[-1].text
            ]
    claims_no_fault = isinstance(item, Step) and item.is_penalty and not mark
    return ReviewRow(
        review,
        suggested_mark=mark,
        is_unsure=any(source in suggestion.unsure for source in item_ids),
        evidence_id=evidence_id,
        excerpts=excerpts,
        later_excerpts=later_excerpts,
        needs_whole=not excerpts or claims_no_fault,
    )


def build_stacks(reviews: Sequence[SolutionReview], item_id: str) -> list[list[ReviewRow]]:
    """Return the rows of `reviews` for `item_id`, in stacks of rows that quote the same statement for the same mark.

    A row that needs attention is never stacked, and comes first. The others follow, rarest mark first.
    """
    prefetch_related_objects([review.solution for review in reviews], "text")
    rows = [_build_row(review, item_id) for review in reviews]
    stacks: dict[object, list[ReviewRow]] = {}
    for index, row in enumerate(rows):
        key = row.suggested_mark, row.verdict, row.statement, row.qualifier, row.review.solution.options_shown
        stacks.setdefault(index if row.needs_attention else key, []).append(row)
    mark_counts = Counter(row.suggested_mark for row in rows)

    def get_rank(stack: list[ReviewRow]) -> tuple[object, ...]:
        row = stack[0]
        mark = row.suggested_mark
        return not row.needs_attention, row.needs_whole, mark_counts[mark], mark or 0, len(stack), row.statement

    return sorted(stacks.values(), key=get_rank)
