"""Replays the records of one solution to its current grades, ruling and suggestions."""

from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple, assert_never

import orjson

from benchmarks import scoring
from benchmarks.corrections import compute_restored, compute_set_aside, is_ruling_withdrawn
from benchmarks.errors import InputError
from benchmarks.exam import SolutionKey
from benchmarks.marks import Marks, load_marks
from benchmarks.text import to_canonical_json
from grading.audit.solution_records import (
    AdditionRecord,
    AppealRecord,
    CommentRecord,
    CorrectionRecord,
    GradeRecord,
    GradeWithdrawalRecord,
    ItemComments,
    NoAnswerRemovalRecord,
    ReopeningRecord,
    ReplayRecord,
    RulingRecord,
    SelectionRecord,
    SolutionWithdrawalRecord,
    SuggestedScoreRecord,
    SuggestionWithdrawalRecord,
)

type PackedOutcome = tuple[str, str, str | None, str]
"""An Outcome as values that `marshal` can serialize: state, marks JSON, score and `settled_by`."""
type PackedSolution = tuple[Any, ...]
"""A ReplayedSolution as values that `marshal` can serialize."""


@lru_cache(4096)
def parse_marks_json(marks_json: str) -> Marks:
    """Parse `marks_json`. Replay keeps marks as JSON, because strings cache well and are the fastest to serialize."""
    return load_marks(orjson.loads(marks_json))


class ReplayedMarking(NamedTuple):
    """A grade or a ruling from the log."""

    person: int
    at: str
    marks_json: str
    remark: str
    """A grade's comment, or a ruling's reason."""
    revision: int = 0
    item_comments: ItemComments = ()
    from_excerpts: bool = False

    @property
    def marks(self) -> Marks:
        return parse_marks_json(self.marks_json)


class LoggedSuggestion(NamedTuple):
    event_number: int
    score: Decimal | None = None
    option: int | None = None
    id: int | None = None
    group: str = ""
    judge: str = ""


class ReplayedSolution(NamedTuple):
    """A solution's state at the end of the log."""

    added_event_number: int
    digest: str
    """The digest of the solution's text; empty for a recorded "no answer"."""
    options_shown: bool | None
    reasoning_digest: str | None
    """Empty if the solution has no reasoning; None if its event predates `reasoning_digests`."""
    outcome: scoring.Outcome
    grades: list[ReplayedMarking]
    """Each grader's latest grade, unless it was set aside."""
    ruling: ReplayedMarking | None
    """The latest ruling, unless it was set aside. It counts only if `outcome.settled_by` is "ruling"."""
    suggestions: list[LoggedSuggestion]
    """Each pre-fill that the solution has had, oldest first. A correction appends an empty suggestion."""
    appeal: str
    """The reason for the appeal that is in force, or empty."""
    first_grade_numbers: list[int]
    """For each of `grades`, the event number of its earliest revision that was not set aside."""

    @property
    def adjudicator(self) -> int | None:
        return self.ruling.person if self.ruling and self.outcome.settled_by == "ruling" else None


class SetAsideMarkings(NamedTuple):
    """What one correction set aside, kept until the correction is reverted or the solution is reopened."""

    grades: dict[int, ReplayedMarking]
    first_grade_numbers: dict[int, int]
    ruling: ReplayedMarking | None
    ruled_revisions: list[list[int]]


class SolutionHistory:
    """The mutable state of one solution during its replay."""

    def __init__(self, addition: AdditionRecord) -> None:
        self.addition = addition
        self.grades: dict[int, ReplayedMarking] = {}
        self.last_revisions: dict[int, int] = {}
        """By grader, including the grades that were set aside."""
        self.all_grades: dict[tuple[int, int], ReplayedMarking] = {}
        """By grader and revision, every grade that was not withdrawn."""
        self.first_grade_numbers: dict[int, int] = {}
        """By grader, the event number of the first revision that was not set aside. It orders `grades`."""
        self.ruling: ReplayedMarking | None = None
        self.ruled_revisions: list[list[int]] = []
        self.suggestions: list[SuggestedScoreRecord] = []
        self.trials: list[SuggestedScoreRecord] = []
        self.appeal = ""
        self.set_aside_by_correction: dict[int, SetAsideMarkings] = {}

    @property
    def revisions(self) -> list[list[int]]:
        return sorted([grade.person, grade.revision] for grade in self.grades.values())

    @property
    def is_ruling_current(self) -> bool:
        """Whether there is a ruling, and the grades are those that it was based on."""
        return self.ruling is not None and self.ruled_revisions == self.revisions

    def add_grade(self, record: GradeRecord) -> None:
        if record.revision != (expected := self.last_revisions.get(record.grader, 0) + 1):
            raise InputError(f"the grade's revision is {record.revision}, not {expected}")
        self.last_revisions[record.grader] = record.revision
        if record.grader not in self.grades:
            self.first_grade_numbers[record.grader] = record.event_number
        self.grades[record.grader] = self.all_grades[record.grader, record.revision] = ReplayedMarking(*record[1:])

    def replace_comments(self, record: CommentRecord) -> None:
        if not 0 < record.revision <= self.last_revisions.get(record.grader, 0):
            raise InputError("it comments on a grade that was never made")
        if (grade := self.grades.get(record.grader)) and grade.revision == record.revision:
            remark = grade.remark if record.comment is None else record.comment
            grade = grade._replace(remark=remark, item_comments=record.item_comments)
            self.grades[record.grader] = self.all_grades[record.grader, record.revision] = grade

    def add_ruling(self, record: RulingRecord) -> None:
        revisions = self.revisions
        if len(revisions) < (1 if self.appeal else 2) or record.revisions != revisions:
            raise InputError(
                f"the ruling's grades must be the two or more that were current, but those were {revisions}"
            )
        self.ruling = ReplayedMarking(record.adjudicator, record.at, record.marks_json, record.reason)
        self.ruled_revisions = revisions

    def add_appeal(self, record: AppealRecord) -> None:
        if not (self.grades and record.reason) or self.ruling:
            raise InputError("an appeal needs a reason, and a solution with a grade and no ruling")
        self.appeal = record.reason

    def apply_correction(self, record: CorrectionRecord) -> None:
        """Drop the grades and the ruling that the correction sets aside, and invalidate the latest suggestion."""
        marks_by_grader = {grader: grade.marks for grader, grade in self.grades.items()}
        ruling_marks = self.ruling.marks if self.ruling else None
        set_aside = compute_set_aside(record.old, record.new, marks_by_grader, ruling_marks)
        markings = SetAsideMarkings(
            {grader: self.grades.pop(grader) for grader in set_aside.graders},
            {grader: self.first_grade_numbers[grader] for grader in set_aside.graders},
            self.ruling if set_aside.includes_ruling else None,
            self.ruled_revisions,
        )
        if set_aside.includes_ruling:
            self.ruling = None
        if record.reverts is None:
            self.set_aside_by_correction[record.event_number] = markings
        elif reverted := self.set_aside_by_correction.pop(record.reverts, None):
            self._restore_markings(reverted)
        if self.suggestions:
            self.suggestions.append(SuggestedScoreRecord(record.event_number))

    def _restore_markings(self, markings: SetAsideMarkings) -> None:
        ruled_revisions = markings.ruled_revisions if markings.ruling and not self.ruling else None
        restored = compute_restored(self.grades, markings.grades, ruled_revisions)
        for grader in restored.graders:
            self.grades[grader] = markings.grades[grader]
            self.first_grade_numbers[grader] = markings.first_grade_numbers[grader]
        self.grades = dict(sorted(self.grades.items(), key=lambda entry: self.first_grade_numbers[entry[0]]))
        if restored.includes_ruling:
            self.ruling, self.ruled_revisions = markings.ruling, markings.ruled_revisions

    def withdraw_grade(self, record: GradeWithdrawalRecord) -> None:
        """Drop a grade and any ruling on it. If it was current, an earlier revision may count again."""
        _, grader, revision, current_revision, ends_appeal = record
        if not self.all_grades.pop((grader, revision), None):
            raise InputError("it withdraws a grade that was never made")
        self.last_revisions[grader] = max((made for person, made in self.all_grades if person == grader), default=0)
        current = self.grades.get(grader)
        if current and current.revision == revision:
            current = self.all_grades.get((grader, current_revision or 0))
        if current_revision != (current and current.revision):
            raise InputError(f"revision {current_revision} cannot count after the withdrawal")
        if current:
            self.grades[grader] = current
        else:
            self.grades.pop(grader, None)
        if ends_appeal:
            if self.grades:
                raise InputError("it ends the appeal of a solution that still has a grade")
            self.appeal = ""
        if is_ruling_withdrawn(self.ruled_revisions, grader, revision, self.grades):
            self.ruling = None
        for number, markings in self.set_aside_by_correction.items():  # A revert must not restore them.
            if grader in markings.grades and markings.grades[grader].revision == revision:
                del markings.grades[grader]
            if [grader, revision] in markings.ruled_revisions:
                self.set_aside_by_correction[number] = markings._replace(ruling=None)

    def _index_suggestions(self) -> dict[int | None, SuggestedScoreRecord]:
        records = sorted([*self.trials, *self.suggestions], key=lambda record: record.event_number)
        return {record.id: record for record in records} | {None: SuggestedScoreRecord(0)}

    def select_suggestion(self, record: SelectionRecord) -> None:
        if not (suggestion := self._index_suggestions().get(record.id)):
            raise InputError("it selects a suggestion that was never made")
        self.suggestions.append(suggestion._replace(event_number=record.event_number))

    def withdraw_suggestion(self, record: SuggestionWithdrawalRecord) -> None:
        """Append the suggestion that is current afterwards. The earlier entries stay, as sample plans cite them."""
        by_id = self._index_suggestions()
        if record.id == record.current_id or not {record.id, record.current_id} <= by_id.keys():
            raise InputError("it names a suggestion that was never made, or keeps the one that it withdraws")
        self.suggestions.append(by_id[record.current_id]._replace(event_number=record.event_number))

    def reopen(self) -> None:
        self.grades, self.ruling, self.appeal, self.set_aside_by_correction = {}, None, "", {}

    def pack(self, outcome: PackedOutcome) -> PackedSolution:
        """Return the state and its `outcome` in the form that `unpack_solution` reads."""
        return (
            self.addition[:],
            outcome,
            [grade[:] for grade in self.grades.values()],
            self.ruling and self.ruling[:],
            [suggestion[:-1] for suggestion in self.suggestions],
            self.appeal,
            [self.first_grade_numbers[grader] for grader in self.grades],
        )


_NOT_ADDED = AdditionRecord(event_number=0)


def replay_solution(key: SolutionKey, records: Iterable[ReplayRecord]) -> SolutionHistory:
    """Apply `records` in order. Raise an InputError that names the first event that is invalid at its position."""
    history = SolutionHistory(_NOT_ADDED)
    try:
        for record in records:
            match record:
                case AdditionRecord():
                    if history.addition.digest:
                        raise InputError(f"{key} was added before")
                    history.addition = record  # It may replace a "no answer", which has no other state.
                case CorrectionRecord():
                    history.apply_correction(record)
                case NoAnswerRemovalRecord():
                    if history.addition.digest or history.addition is _NOT_ADDED:
                        raise InputError(f'{key} is not recorded as "no answer"')
                    history.addition = _NOT_ADDED
                case SolutionWithdrawalRecord() if history.addition is not _NOT_ADDED:
                    history = SolutionHistory(_NOT_ADDED)
                case SolutionWithdrawalRecord():
                    raise InputError(f"it withdraws {key}, which was never added")
                case _ if not history.addition.digest:
                    raise InputError(f"it concerns {key}, which was never added")
                case GradeRecord():
                    history.add_grade(record)
                case SuggestedScoreRecord():
                    (history.trials if record.is_trial else history.suggestions).append(record)
                case SelectionRecord():
                    history.select_suggestion(record)
                case RulingRecord():
                    history.add_ruling(record)
                case CommentRecord():
                    history.replace_comments(record)
                case ReopeningRecord():
                    history.reopen()
                case AppealRecord():
                    history.add_appeal(record)
                case GradeWithdrawalRecord():
                    history.withdraw_grade(record)
                case SuggestionWithdrawalRecord():
                    history.withdraw_suggestion(record)
                case _:
                    assert_never(record)
    except InputError as error:
        raise InputError(f"event {record.event_number}: {error}") from None
    return history


def pack_outcome(outcome: scoring.Outcome) -> PackedOutcome:
    score = None if outcome.score is None else str(outcome.score)
    return outcome.state.value, to_canonical_json(outcome.marks), score, outcome.settled_by


@lru_cache(4096)
def _unpack_outcome(state: str, marks_json: str, score: str | None, settled_by: str) -> scoring.Outcome:
    if score is None:
        return scoring.Outcome(scoring.State(state))
    return scoring.Outcome(scoring.State(state), parse_marks_json(marks_json), Decimal(score), settled_by)


def unpack_solution(values: PackedSolution) -> ReplayedSolution:
    addition, outcome, grades, ruling, suggestions, appeal, first_grade_numbers = values
    added_event_number, digest, options_shown, reasoning_digest = addition
    return ReplayedSolution(
        added_event_number,
        digest,
        options_shown,
        reasoning_digest,
        _unpack_outcome(*outcome),
        [ReplayedMarking._make(grade) for grade in grades],
        ruling and ReplayedMarking._make(ruling),
        [LoggedSuggestion(number, score and Decimal(score), *rest) for number, score, *rest in suggestions],
        appeal,
        first_grade_numbers,
    )
