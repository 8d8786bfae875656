"""A problem's rubric: its scored items, and the rule that turns their marks into a score."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from functools import cached_property

from benchmarks.errors import InputError, quote_value
from benchmarks.items import TOTAL_ID, AnswerPart, Cap, Deduction, Item, Scheme, Step, Total
from benchmarks.marks import ZERO, Marks, format_mark


class ScoringRule(StrEnum):
    """How a problem's answers and schemes give its score. The values are stored."""

    BEST_OF_ANSWERS_AND_STEPS = "best-of-answers-and-steps"
    """HiPhO's rule: the higher of the answer parts' sum and the best scheme's score."""
    STEPS = "steps"
    """The best scheme's score. The answers are shown, and earn nothing."""


def sum_steps(scheme: Scheme, marks: Marks) -> Decimal:
    """Return the sum of the `marks` of the steps in `scheme`, counting only the highest of each `best_of` group."""
    total = ZERO
    best_by_group: dict[str, Decimal] = {}
    for step in scheme:
        if step.id in marks and not step.is_penalty:
            if step.best_of:
                best_by_group[step.best_of] = max(marks[step.id], best_by_group.get(step.best_of, ZERO))
            else:
                total += marks[step.id]
    return sum(best_by_group.values(), total)


def get_best_marks(items: Iterable[AnswerPart | Step]) -> Marks:
    """Return the marks of a flawless solution for `items`."""
    return {item.id: ZERO if isinstance(item, Step) and item.is_penalty else item.points for item in items}


@dataclass(frozen=True)
class Rubric:
    """The scored parts of a problem. `static/js/rubric.js` repeats this arithmetic for the grading page."""

    full_mark: Decimal
    answers: tuple[AnswerPart, ...]
    schemes: tuple[Scheme, ...]
    scoring: ScoringRule = ScoringRule.BEST_OF_ANSWERS_AND_STEPS
    holistic: Total | None = None

    @cached_property
    def items(self) -> tuple[AnswerPart | Step, ...]:
        steps = (step for scheme in self.schemes for step in scheme)
        return (*self.answers, *steps, *([self.holistic] if self.holistic else []))

    @cached_property
    def scored_answers(self) -> tuple[AnswerPart, ...]:
        """The answer parts whose marks count towards the score."""
        return () if self.scoring is ScoringRule.STEPS else self.answers

    @cached_property
    def unscored_ids(self) -> frozenset[str]:
        """The ids of the answer parts whose marks cannot change the score."""
        return frozenset(part.id for part in self.answers if part not in self.scored_answers)

    @cached_property
    def total(self) -> Total | None:
        """The item that gives a score with no breakdown, or None if a benchmark uses its id for another item."""
        if self.holistic or any(item.id.lower() == TOTAL_ID for item in self.items):
            return self.holistic
        return Total(TOTAL_ID, self.full_mark, "")

    def has_total(self, marks: Marks) -> bool:
        """Return whether `marks` state the score as a total."""
        return TOTAL_ID in marks and self.total is not None

    def is_settled_by_answers(self, marks: Marks) -> bool:
        """Return whether the answer parts in `marks` earn the full mark, so that no step can change the score."""
        return bool(self.scored_answers) and self._sum_answers(marks) == self.full_mark

    def list_unmarked_items(self, marks: Marks) -> list[str]:
        """Return the ids of the fewest items that would complete `marks`, or an empty list if they are complete."""
        if self.has_total(marks):
            return []
        if self.holistic:
            return [TOTAL_ID]
        answers = [part.id for part in self.scored_answers if part.id not in marks]
        if answers or not self.schemes or self.is_settled_by_answers(marks):
            return answers
        return min(([step.id for step in scheme if step.id not in marks] for scheme in self.schemes), key=len)

    def compute_score(self, marks: Marks) -> Decimal | None:
        """Return the score of `marks`, or None if they are incomplete."""
        if self.has_total(marks):
            return marks[TOTAL_ID]
        return None if self.list_unmarked_items(marks) else self._compute_lowest_score(marks)

    def compute_score_range(self, marks: Marks) -> tuple[Decimal, Decimal]:
        """Return the lowest and highest score that the items in `marks` permit, ignoring any total."""
        return self._compute_lowest_score(marks), self._compute_lowest_score(get_best_marks(self.items) | marks)

    def compute_scheme_score(self, scheme: Scheme, marks: Marks) -> Decimal:
        """Return the steps' sum less the deductions, between 0 and the least of the full mark and the caps that apply.

        An item that is not in `marks` counts at its worst, so a partly marked scheme never scores too much.
        """
        score, limit = sum_steps(scheme, marks), self.full_mark
        for item in scheme:
            if not item.is_penalty:
                continue
            mark = marks.get(item.id, item.points)
            if isinstance(item, Deduction):
                score -= mark
            elif isinstance(item, Cap) and mark:
                limit = min(limit, item.limit)
        return max(ZERO, min(score, limit))

    def compute_points_at_stake(self, item_ids: Collection[str]) -> Decimal:
        """Return the most that a flawless solution loses, in its answers or in one scheme, by failing `item_ids`."""
        if self.holistic:
            return self.full_mark if TOTAL_ID in item_ids else ZERO
        marks = {item_id: mark for item_id, mark in get_best_marks(self.items).items() if item_id not in item_ids}
        answer_points = sum((part.points for part in self.scored_answers if part.id in item_ids), ZERO)
        return max([answer_points, *(self.full_mark - self.compute_scheme_score(s, marks) for s in self.schemes)])

    def has_numeric_mark(self, item: Item) -> bool:
        """Return False for a cap or an unscored answer part, whose mark says only whether something is true."""
        return not (isinstance(item, Cap) or (isinstance(item, AnswerPart) and self.scoring is ScoringRule.STEPS))

    def format_item_mark(self, item: Item, mark: Decimal) -> str:
        """Return the `mark` of `item` for display: a number, which is negative for a deduction, or a word."""
        if not self.has_numeric_mark(item):
            return (("no", "applies") if isinstance(item, Cap) else ("wrong", "right"))[bool(mark)]
        return f"\N{MINUS SIGN}{format_mark(mark)}" if isinstance(item, Deduction) and mark else format_mark(mark)

    def _sum_answers(self, marks: Marks) -> Decimal:
        return sum([marks[part.id] for part in self.scored_answers if part.id in marks], ZERO)

    def _compute_lowest_score(self, marks: Marks) -> Decimal:
        return max([self._sum_answers(marks), *(self.compute_scheme_score(scheme, marks) for scheme in self.schemes)])

    def validate(self) -> None:
        """Raise InputError if a scheme cannot give the full mark, or if a cap or a group has no effect."""
        if self.holistic and (self.schemes or self.scoring is not ScoringRule.STEPS):
            raise InputError('a problem that is marked as a whole needs "scoring": "steps", and cannot have a scheme')
        if self.holistic and self.holistic.points != self.full_mark:
            raise InputError(
                f"the highest mark is {format_mark(self.holistic.points)}, "
                f"but the problem's full mark is {format_mark(self.full_mark)}"
            )
        if not (self.scored_answers or self.schemes or self.holistic):
            raise InputError(
                "scoring by steps needs a marking scheme"
                if self.answers
                else "there is neither a reference answer nor a marking scheme"
            )
        for number, scheme in enumerate(self.schemes, 1):
            self._validate_scheme(number, scheme)

    def _validate_scheme(self, number: int, scheme: Scheme) -> None:
        total = sum_steps(scheme, get_best_marks(scheme))
        if total < self.full_mark or (total > self.full_mark and self.scoring is not ScoringRule.STEPS):
            raise InputError(
                f"scheme {number} adds up to {format_mark(total)}, "
                f"but the problem's full mark is {format_mark(self.full_mark)}"
            )
        for item in scheme:
            if isinstance(item, Cap) and item.limit >= self.full_mark:
                raise InputError(
                    f"{item.id}: a cap must be below the full mark of {format_mark(self.full_mark)}, "
                    f"not {format_mark(item.limit)}"
                )
            if item.best_of and sum(other.best_of == item.best_of for other in scheme) == 1:
                raise InputError(
                    f'{item.id}: no other step of its scheme has the "best_of" {quote_value(item.best_of)}'
                )
