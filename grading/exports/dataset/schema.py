"""The columns of the dataset. The data card lists their descriptions."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from benchmarks.marks import MAX_DECIMAL_PLACES

MARK = pa.decimal128(18, MAX_DECIMAL_PLACES)
TEXT = pa.string()


def _declare(name: str, data_type: pa.DataType, description: str) -> pa.Field:
    return pa.field(name, data_type, metadata={"description": description})


GRADE = pa.struct(
    [
        _declare("grader", TEXT, "The grader's name or pseudonym"),
        _declare("mark", MARK, "Their mark for the item"),
        _declare("comment", TEXT, "Their comment on the item"),
        _declare("score", MARK, "Their score for the solution"),
        _declare("solution_comment", TEXT, "Their comment on the whole solution"),
        _declare("how", TEXT, "confirmed, changed, group, unaided, blind, revised or offline"),
        _declare("from_excerpts", pa.bool_(), "Whether they were shown excerpts, not the whole solution"),
    ]
)
SUGGESTION = pa.struct(
    [
        _declare("judge", TEXT, "The name of the judge or panel; `rules` is the answer checker"),
        _declare("mark", MARK, "Its mark for the item"),
        _declare("reason", TEXT, "Its reason for that mark"),
        _declare("score", MARK, "Its score for the solution"),
        _declare("is_prefill", pa.bool_(), "Whether this suggestion is the one that pre-fills the solution"),
    ]
)
SCHEMA = pa.schema(
    [
        _declare("exam", TEXT, "The exam's id"),
        _declare("id", TEXT, "The problem's id"),
        _declare("model", TEXT, "The model that wrote the solution"),
        _declare("sample", pa.int32(), "The solution's number for this problem and model, from 1"),
        _declare("item", TEXT, "The item's id, such as `a1` or `s1.2`"),
        _declare("kind", TEXT, "answer, step, deduction, cap, total or option"),
        _declare("points", MARK, "The item's maximum. A cap's mark is 1 if it applies; an option's is its number."),
        _declare("final_mark", MARK, "The item's final mark"),
        _declare("final_score", MARK, "The solution's final score"),
        _declare("full_mark", MARK, "The problem's full mark"),
        _declare("state", TEXT, "open, disputed or final"),
        _declare("settled_by", TEXT, "one grade, agreement, ruling or no answer"),
        _declare("grades", pa.list_(GRADE), "Each grader's current grade"),
        _declare("judges", pa.list_(SUGGESTION), "Each judge's current suggestion, trials included"),
        _declare("adjudicator", TEXT, "Who made the ruling that settled the solution"),
        _declare("ruling_mark", MARK, "The ruling's mark for the item"),
        _declare("ruling_reason", TEXT, "The ruling's reason, for the whole solution"),
    ]
)


def iter_descriptions(fields: Iterable[pa.Field] = SCHEMA, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield the name and description of each of `fields`, followed by those of its nested fields."""
    for field in fields:
        yield prefix + field.name, field.metadata[b"description"].decode()
        if pa.types.is_list(field.type):
            yield from iter_descriptions(field.type.value_type, f"{field.name}[].")
