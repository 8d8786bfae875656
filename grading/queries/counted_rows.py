"""A list of rows for a paginator, which neither counts them nor skips all the earlier ones in the database."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from django.db.models import Model, QuerySet


class CountedRows[M: Model](Sequence[M]):
    """The rows of several ordered queries in turn. Each of `chunks` is a query and its known row count."""

    def __init__(self, chunks: Iterable[tuple[QuerySet[M], int]]) -> None:
        self._chunks = [(rows, count) for rows, count in chunks if count]

    def __len__(self) -> int:
        return sum(count for _, count in self._chunks)

    def __iter__(self) -> Iterator[M]:
        return chain.from_iterable(rows for rows, _ in self._chunks)

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            position = range(len(self))[index]
            return self[position : position + 1][0]
        start, stop, _ = index.indices(len(self))
        selected: list[M] = []
        for rows, count in self._chunks:
            if max(start, 0) < min(stop, count):
                selected += rows[max(start, 0) : min(stop, count)]
            start, stop = start - count, stop - count
        return selected
