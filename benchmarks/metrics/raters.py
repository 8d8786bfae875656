"""Compares raters, such as judges or trainees, with reference scores and with each other.

Scores are integers in `aggregation.UNIT` units, and errors are fractions of the full mark. Each solution has the same
weight: one with several reference scores contributes the mean of its comparisons.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import combinations
from operator import itemgetter
from typing import Any, NamedTuple, Self

from benchmarks.metrics.agreement import AgreementStats
from benchmarks.metrics.comparison import MIN_PAIRED_PROBLEMS, compute_mean_interval

MAX_DISAGREEMENTS = 10
type Sums = tuple[float, ...]


class RatedSolution(NamedTuple):
    id: int
    full_mark: int
    references: tuple[int, ...]
    """One or more scores to compare with."""
    scores: Mapping[str, int]
    """By rater."""


class Disagreement(NamedTuple):
    error: float
    solution_id: int
    score: int
    references: Sequence[int]


def _compute_means(pairs: Sequence[tuple[int, int]], full_mark: int) -> Sums:
    """Return the fields of an AgreementStats that counts `pairs` of a score and its reference as one solution."""
    differences, scale = [score - reference for score, reference in pairs], len(pairs) * full_mark
    return 1, differences.count(0) / len(pairs), sum(differences) / scale, sum(map(abs, differences)) / scale


@lru_cache(2**16)
def _compare_score(score: int, references: tuple[int, ...], full_mark: int) -> Sums:
    return _compute_means([(score, reference) for reference in references], full_mark)


def compare_score(score: int, references: tuple[int, ...], full_mark: int) -> AgreementStats:
    """Return the comparison of one solution's `score`. Add the results to aggregate over solutions."""
    return _load_stats(_compare_score(score, references, full_mark))


def _add_rows(rows: Iterable[Sequence[float]]) -> Sums:
    return tuple(map(math.fsum, zip(*rows, strict=True)))


def _load_stats(sums: Sequence[float]) -> AgreementStats:
    return AgreementStats(round(sums[0]), *sums[1:]) if sums else AgreementStats()


def dump_stats(stats: AgreementStats) -> dict[str, Any]:
    """Return `stats` under the keys of `judges --json`."""
    return {"count": stats.count, "exact_share": stats.exact, "mean_absolute_error": stats.error, "bias": stats.bias}


class RaterPair(NamedTuple):
    """Two raters on the solutions that both have scored."""

    a: str
    b: str
    same: AgreementStats
    """Either rater, where their scores are equal."""
    a_apart: AgreementStats
    b_apart: AgreementStats
    """`a_apart` and `b_apart` cover the solutions on which their scores differ."""
    squares: float
    """The sum over the solutions of the squared difference between their errors."""

    @property
    def solution_count(self) -> int:
        return self.same.count + self.a_apart.count

    @property
    def difference(self) -> float:
        """The mean absolute error of `a` minus that of `b`."""
        return (self.a_apart.distance - self.b_apart.distance) / self.solution_count

    @property
    def interval(self) -> tuple[float, float] | None:
        """Student's t interval for `difference`, or None if the solutions are too few or all give the same value."""
        count = self.solution_count
        if (
            count < MIN_PAIRED_PROBLEMS
            or (variance := (self.squares - count * self.difference**2) / (count - 1)) < 1e-15
        ):
            return None
        return compute_mean_interval(count, self.difference, math.sqrt(variance))

    @property
    def closer(self) -> str | None:
        """The rater with the lower error, or None unless the interval excludes zero."""
        if (interval := self.interval) is None or interval[0] <= 0 <= interval[1]:
            return None
        return self.a if self.difference < 0 else self.b

    def dump(self) -> dict[str, Any]:
        return {
            "a": self.a,
            "b": self.b,
            "count": self.solution_count,
            "error_difference": self.difference,
            "interval": self.interval and list(self.interval),
            "closer": self.closer,
            "where_equal": dump_stats(self.same),
            "where_different": {"a": dump_stats(self.a_apart), "b": dump_stats(self.b_apart)},
        }


@dataclass(frozen=True)
class RaterSummary:
    """The sums over some solutions, as JSON values. Summaries of disjoint sets of solutions can be merged."""

    solution_count: int = 0
    reference_sums: Sequence[float] = ()
    rater_sums: Mapping[str, Sequence[float]] = field(default_factory=dict)
    pair_sums: Sequence[Sequence[Any]] = ()
    """Rows of two raters' names and the sums of their RaterPair."""
    disagreements: Mapping[str, Sequence[Sequence[Any]]] = field(default_factory=dict)

    @classmethod
    def compute(cls, solutions: Iterable[RatedSolution]) -> Self:
        solution_count, reference_cases = 0, Counter[tuple[tuple[int, ...], int]]()
        rater_rows: dict[str, list[Sums]] = defaultdict(list)
        pair_rows: dict[tuple[str, str], list[Sums]] = defaultdict(list)
        disagreements: dict[str, list[Sequence[Any]]] = defaultdict(list)
        zeros = (0.0,) * 4
        for pk, full_mark, references, scores in solutions:
            solution_count += 1
            if len(references) > 1:
                reference_cases[references, full_mark] += 1
            rows = {}
            for rater, score in scores.items():
                rater_rows[rater].append(row := _compare_score(score, references, full_mark))
                rows[rater] = row
                if row[3]:
                    disagreements[rater].append((row[3], pk, score, references))
            for a, b in combinations(sorted(scores), 2) if len(scores) > 1 else ():
                if scores[a] == scores[b]:
                    pair_rows[a, b].append((*rows[a], *zeros, *zeros, 0))
                else:
                    pair_rows[a, b].append((*zeros, *rows[a], *rows[b], (rows[a][3] - rows[b][3]) ** 2))
        reference_rows = (
            [value * count for value in _compute_means(list(combinations(references, 2)), full_mark)]
            for (references, full_mark), count in reference_cases.items()
        )
        return cls._combine(solution_count, reference_rows, rater_rows, pair_rows, disagreements)

    @classmethod
    def merge(cls, summaries: Sequence[RaterSummary]) -> Self:
        rater_rows: dict[str, list[Sequence[float]]] = defaultdict(list)
        pair_rows: dict[tuple[str, str], list[Sequence[float]]] = defaultdict(list)
        disagreements: dict[str, list[Sequence[Any]]] = defaultdict(list)
        for summary in summaries:
            for rater, sums in summary.rater_sums.items():
                rater_rows[rater].append(sums)
                disagreements[rater] += summary.disagreements.get(rater, ())
            for a, b, sums in summary.pair_sums:
                pair_rows[a, b].append(sums)
        reference_rows = (summary.reference_sums for summary in summaries if summary.reference_sums)
        solution_count = sum(summary.solution_count for summary in summaries)
        return cls._combine(solution_count, reference_rows, rater_rows, pair_rows, disagreements)

    @classmethod
    def _combine(
        cls,
        solution_count: int,
        reference_rows: Iterable[Sequence[float]],
        rater_rows: Mapping[str, Sequence[Sequence[float]]],
        pair_rows: Mapping[tuple[str, str], Sequence[Sequence[float]]],
        disagreements: Mapping[str, Sequence[Sequence[Any]]],
    ) -> Self:
        return cls(
            solution_count,
            _add_rows(reference_rows),
            {rater: _add_rows(rows) for rater, rows in rater_rows.items()},
            [(*pair, _add_rows(pair_rows[pair])) for pair in sorted(pair_rows)],
            {
                rater: heapq.nlargest(MAX_DISAGREEMENTS, rows, key=itemgetter(0, 1))
                for rater, rows in disagreements.items()
            },
        )

    @property
    def between_references(self) -> AgreementStats:
        """The agreement of the references of one solution with each other. Its bias has no meaning."""
        return _load_stats(self.reference_sums)

    def get_stats(self, rater: str) -> AgreementStats:
        return _load_stats(self.rater_sums.get(rater, ()))

    def list_disagreements(self, rater: str) -> list[Disagreement]:
        """Return the solutions on which `rater` has the largest error, largest first."""
        return [Disagreement(*row) for row in self.disagreements.get(rater, ())]

    @property
    def pairs(self) -> list[RaterPair]:
        return [
            RaterPair(a, b, _load_stats(sums[:4]), _load_stats(sums[4:8]), _load_stats(sums[8:12]), sums[12])
            for a, b, sums in self.pair_sums
        ]
