"""Lossless JSON forms of tallies and of a model's result, for storing them between requests."""

from collections import UserList
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cache, cached_property, partial
from typing import Any

from benchmarks.exam import Exam
from benchmarks.metrics.aggregation import Bounds, ChoiceOutcome, ProblemTally, Tally
from benchmarks.metrics.avg_at_k import AvgAtK
from benchmarks.metrics.results import ExamResult, ModelResult, Scope


def dump_tally(tally: Tally) -> list[Any]:
    choices = tally.choices and sorted(([*choice, count] for choice, count in tally.choices.items()), key=str)
    return [tally.samples, tally.scored, tally.total, tally.squares, choices, tally.no_answers]


def load_tallies(parts: Iterable[Mapping[str, list[Any]]]) -> dict[str, Tally]:
    """Return the tallies by problem id. Each of `parts` maps problem ids to values of `dump_tally`."""
    return {
        problem: Tally(
            samples,
            scored,
            total,
            squares,
            choices and {ChoiceOutcome(*choice): count for *choice, count in choices},
            no_answers,
        )
        for part in parts
        for problem, (samples, scored, total, squares, choices, no_answers) in part.items()
    }


def dump_bounds(bounds: Bounds) -> list[Any]:
    ends = *bounds.low.as_integer_ratio(), *bounds.high.as_integer_ratio()
    counts = bounds.problems, bounds.unsolved, bounds.solutions, bounds.scored
    return [*ends, *counts, *bounds.sample_counts, bounds.sd, bounds.no_answers]


def load_bounds(data: list[Any]) -> Bounds:
    low = Fraction(data[0], data[1])
    high = low if data[:2] == data[2:4] else Fraction(data[2], data[3])
    return Bounds(low, high, data[4], data[5], data[6], data[7], (data[8], data[9]), data[10], data[11])


def _dump_groups(groups: Mapping[str, Mapping[str, Bounds]]) -> list[Any]:
    """Return `groups` as lists of pairs, which keep their order."""
    return [[by, [[name, dump_bounds(bounds)] for name, bounds in group.items()]] for by, group in groups.items()]


def _load_groups(data: list[Any]) -> dict[str, dict[str, Bounds]]:
    return {by: {name: load_bounds(bounds) for name, bounds in group} for by, group in data}


def dump_model_result(result: ModelResult) -> dict[str, Any]:
    """Return the metrics of `result`, without the tallies behind them."""
    average = result.avg_at_k
    return {
        "exams": [[key, exam.medal, dump_bounds(exam.bounds)] for key, exam in result.exams.items()],
        "mns": _dump_groups(result.mns),
        "avg_at_k": average and _dump_groups({"figure": average.metrics} | average.by),
    }


class _DeferredCells(UserList[ProblemTally]):
    """The tallies behind one metric, which are computed on first access."""

    def __init__(self, recompute: Callable[[], ModelResult], by: str, category: str) -> None:
        self._recompute, self._scope = recompute, (by, category)

    @cached_property
    def data(self) -> list[ProblemTally]:  # type: ignore[override]
        return list(self._recompute().scopes[Scope(*self._scope)])

    def __getitem__(self, index: Any) -> Any:
        return self.data[index]


def load_model_result(
    model: str, data: Mapping[str, Any], exams: Mapping[str, Exam], recompute: Callable[[str], ModelResult]
) -> ModelResult:
    """Return the result that `dump_model_result` gave `data` for. `exams` are those scored in points, by id.

    `recompute` computes the same result from the tallies of the problems that have a given measure. It is called once
    for each measure, and only if those tallies are accessed.
    """
    recompute_exams, recompute_average = (cache(partial(recompute, measure)) for measure in ("points", "avg@k"))
    exam_results = {
        key: ExamResult(exams[key], load_bounds(bounds), medal, _DeferredCells(recompute_exams, "exam", key))
        for key, medal, bounds in data["exams"]
        if key in exams
    }
    average = None
    if data["avg_at_k"]:
        groups = _load_groups(data["avg_at_k"])
        cells: dict[str, dict[str, Sequence[ProblemTally]]] = {
            by: {name: _DeferredCells(recompute_average, by, name) for name in group} for by, group in groups.items()
        }
        average = AvgAtK(cells.pop("figure"), cells, groups.pop("figure"), groups)
    return ModelResult(model, exam_results, _load_groups(data["mns"]), average)
