"""The effect of one event on one solution, as a compact record for the per-solution replay.

`marks_json` is the canonical JSON of validated marks. Apart from `CorrectionRecord`, which is never stored, a record
holds only values that `marshal` can serialize.
"""

import marshal
from typing import NamedTuple, get_args

from benchmarks.exam import Problem

type ItemComments = tuple[tuple[str, str], ...]
"""Pairs of item id and comment."""


class AdditionRecord(NamedTuple):
    event_number: int
    digest: str = ""
    """Empty for a recorded "no answer"."""
    options_shown: bool | None = None
    reasoning_digest: str | None = None


class GradeRecord(NamedTuple):
    event_number: int
    grader: int
    at: str
    marks_json: str
    comment: str
    revision: int
    item_comments: ItemComments
    from_excerpts: bool


class CommentRecord(NamedTuple):
    event_number: int
    grader: int
    revision: int
    item_comments: ItemComments
    comment: str | None
    """None if the grade's comment is unchanged."""


class RulingRecord(NamedTuple):
    event_number: int
    adjudicator: int
    at: str
    marks_json: str
    reason: str
    revisions: list[list[int]]
    """The sorted `[grader, revision]` pairs of the grades that were ruled on."""


class SuggestedScoreRecord(NamedTuple):
    event_number: int
    score: str | None = None
    option: int | None = None
    id: int | None = None
    group: str = ""
    judge: str = ""
    is_trial: bool = False


class SelectionRecord(NamedTuple):
    event_number: int
    id: int | None


class ReopeningRecord(NamedTuple):
    event_number: int


class AppealRecord(NamedTuple):
    event_number: int
    reason: str


class NoAnswerRemovalRecord(NamedTuple):
    event_number: int


class SolutionWithdrawalRecord(NamedTuple):
    event_number: int


class GradeWithdrawalRecord(NamedTuple):
    event_number: int
    grader: int
    revision: int
    current_revision: int | None
    ends_appeal: bool = False


class SuggestionWithdrawalRecord(NamedTuple):
    event_number: int
    id: int
    current_id: int | None


class CorrectionRecord(NamedTuple):
    event_number: int
    old: Problem
    new: Problem
    reverts: int | None = None
    """The event number of the correction that this one reverts."""


type StoredRecord = (
    AdditionRecord
    | GradeRecord
    | CommentRecord
    | RulingRecord
    | SuggestedScoreRecord
    | SelectionRecord
    | ReopeningRecord
    | AppealRecord
    | NoAnswerRemovalRecord
    | SolutionWithdrawalRecord
    | GradeWithdrawalRecord
    | SuggestionWithdrawalRecord
)
type ReplayRecord = StoredRecord | CorrectionRecord

_RECORD_TYPES: tuple[type[StoredRecord], ...] = get_args(StoredRecord.__value__)
_TYPE_INDEXES = {record_type: index for index, record_type in enumerate(_RECORD_TYPES)}


def serialize_record(record: StoredRecord) -> bytes:
    return marshal.dumps((_TYPE_INDEXES[type(record)], record[:]))  # `marshal` accepts only plain tuples.


def deserialize_record(content: bytes) -> StoredRecord:
    type_index, values = marshal.loads(content)
    record: StoredRecord = tuple.__new__(_RECORD_TYPES[type_index], values)  # Faster than `_make`.
    return record
