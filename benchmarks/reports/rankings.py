"""Rankings of models, which say whether the data separates each model from the next."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from benchmarks.marks import format_mark
from benchmarks.metrics.aggregation import ProblemTally
from benchmarks.metrics.comparison import (
    CONFIDENCE_LEVEL,
    MIN_PAIRED_PROBLEMS,
    MetricDifference,
    PairedMeans,
    compute_difference,
    pair_means,
)
from benchmarks.metrics.results import ModelResult, Results, Scope
from benchmarks.reports import formatting
from benchmarks.reports.formatting import format_fixed, format_signed
from benchmarks.text import format_exam_name

OVERALL_AVG_AT_K = Scope("figure", "all")
ALL_PROBLEMS = Scope("mns", "all")
METHOD_NOTE = (
    f"Two neighbours are separated when the {CONFIDENCE_LEVEL:.0%} interval of their difference leaves out zero. It is "
    "Student’s t on the per-problem differences, or an exact bound if those are all equal, and needs "
    f"{MIN_PAIRED_PROBLEMS} problems that are final for both. It does not allow for problems that build on each other, "
    "or for the number of pairs. Models further apart may be separated where no neighbours are."
)

type Comparator = Callable[[ModelResult, ModelResult], MetricDifference | None]


class Gap(NamedTuple):
    """How a model compares with the next one in a ranking."""

    verdict: str
    """One of "separated", "not separated", "reversed" and "not compared"."""
    detail: str


class RankingRow(NamedTuple):
    model: str
    scope: Scope | None
    """The metric that `text` shows, or None if it spans several exams."""
    text: str
    low_percent: float
    high_percent: float
    medal_counts: dict[str, int]
    gap: Gap | None
    """None for the last model."""


@dataclass(frozen=True)
class Ranking:
    title: str
    value_heading: str
    rows: list[RankingRow]
    unseparated_from_first: list[str]
    """The other models that could be compared with the first, and that it is not clearly ahead of."""
    notes: list[str]

    @property
    def ranks(self) -> list[int]:
        """The rank of each row. Neighbours with the same medals and exactly the same value share one."""
        ranks = [1]
        for position, (a, b) in enumerate(pairwise(self.rows), 2):
            is_tied = (a.low_percent, a.high_percent, a.medal_counts) == (b.low_percent, b.high_percent, b.medal_counts)
            ranks.append(ranks[-1] if is_tied else position)
        return ranks

    @property
    def pair_count(self) -> int:
        return len(self.rows) - 1

    @property
    def separated_pair_count(self) -> int:
        return sum(row.gap is not None and row.gap.verdict == "separated" for row in self.rows)


def _compare_pairs(
    scope: Scope, pairs: list[PairedMeans], a_cells: Sequence[ProblemTally], b_cells: Sequence[ProblemTally]
) -> MetricDifference | None:
    a_ids, b_ids = ({problem.id for problem, _ in cells} for cells in (a_cells, b_cells))
    return compute_difference(scope, pairs, len(a_ids & b_ids), len(a_ids | b_ids)) if pairs else None


def _scale_pair(pair: PairedMeans, weight: Fraction) -> PairedMeans:
    problem = replace(pair.problem, full_mark=pair.problem.full_mark * weight.numerator / weight.denominator)
    return pair._replace(problem=problem, a=weight * pair.a, b=weight * pair.b)


def _compare_metric(scope: Scope) -> Comparator:
    def compare(a: ModelResult, b: ModelResult) -> MetricDifference | None:
        pairs = pair_means(a.scopes[scope], b.scopes[scope])
        return _compare_pairs(scope, pairs, a.scopes[scope], b.scopes[scope])

    return compare


def _compare_exam_shares(a: ModelResult, b: ModelResult) -> MetricDifference | None:
    """Compare the mean percentage of the full mark over the exams that both models sat."""
    exam_ids = [exam_id for exam_id in a.exams if exam_id in b.exams]
    pairs = []
    for exam_id in exam_ids:
        weight = 100 / (Fraction(a.exams[exam_id].exam.full_mark) * len(exam_ids))
        means = pair_means(a.exams[exam_id].cells, b.exams[exam_id].cells)
        pairs += [_scale_pair(pair, weight) for pair in means]
    return _compare_pairs(Scope("exam", ""), pairs, a.scopes[ALL_PROBLEMS], b.scopes[ALL_PROBLEMS])


def _describe_gap(difference: MetricDifference | None, decimal_places: int) -> Gap:
    if difference is None:
        return Gap("not compared", "no problem is final for both")
    detail = format_signed(difference.a - difference.b, decimal_places)
    if difference.interval:
        detail += " ({} to {})".format(*(format_signed(end, decimal_places) for end in difference.interval))
    if difference.paired < difference.problems:
        label = "provisional:" if difference.paired < difference.shared else "on"
        detail += f", {label} {difference.paired} of {difference.problems} problems"
    elif difference.paired < MIN_PAIRED_PROBLEMS:
        detail += f", on only {formatting.format_count(difference.paired, 'problem')}"
    return Gap({"a": "separated", "b": "reversed", None: "not separated"}[difference.higher], detail)


def _compare_neighbours(
    models: Sequence[ModelResult], compare: Comparator, decimal_places: int
) -> tuple[list[Gap | None], list[str]]:
    """Return the gap below each of `models`, and the names of those that the first is not clearly ahead of."""
    gaps = [_describe_gap(compare(a, b), decimal_places) for a, b in pairwise(models)]
    differences = ((other.model, compare(models[0], other)) for other in models[1:])
    return [*gaps, None], [name for name, difference in differences if difference and difference.higher != "a"]


def _build_exam_ranking(results: Results) -> Ranking:
    models = results.ranked
    exams = [exam for exam in results.exams if any(exam.id in model.exams for model in models)]
    only_exam = None if exams[1:] else exams[0]
    scope = Scope("exam", only_exam.id) if only_exam else None
    decimal_places = formatting.get_exam_decimal_places(only_exam) if only_exam else 1
    gaps, unseparated = _compare_neighbours(
        models, _compare_metric(scope) if scope else _compare_exam_shares, decimal_places
    )
    rows = []
    for model, gap in zip(models, gaps, strict=True):
        weights = [(100 / (Fraction(r.exam.full_mark) * len(model.exams)), r.bounds) for r in model.exams.values()]
        low = sum((weight * bounds.low for weight, bounds in weights), Fraction(0))
        high = sum((weight * bounds.high for weight, bounds in weights), Fraction(0))
        if only_exam:
            text = formatting.format_range(model.exams[only_exam.id].bounds, decimal_places, only_exam)
        else:
            text = "–".join(format_fixed(end, 1) for end in dict.fromkeys((low, high))) + "%"
            text += f" ({len(model.exams)} of {len(exams)} exams)" * (len(model.exams) < len(exams))
        medal_counts = {medal: count for medal, count in model.medal_counts.items() if count}
        rows.append(RankingRow(model.model, scope, text, float(low), float(high), medal_counts, gap))
    if only_exam:
        title, heading = format_exam_name(only_exam.id), f"Score of {format_mark(only_exam.full_mark)}"
        notes = []
    else:
        title, heading = f"{len(exams)} exams", "Mean share of the full mark"
        notes = [
            "Models are ordered by medals, and then by the sum of their shares of each exam’s full mark. "
            "A difference is in percentage points, over the exams that both models sat."
        ]
    if not all(result.bounds.final for model in models for result in model.exams.values()):
        notes.append(f"{formatting.RANGE_NOTE} The order is that of the lowest values, and may still change.")
    return Ranking(title, heading, rows, unseparated, [*notes, METHOD_NOTE])


def _build_avg_at_k_ranking(results: Results) -> Ranking:
    models_by_name = {model.model: model for model in results.models}
    ranked, decimal_places = results.ranked_avg_at_k, formatting.FRACTION_DECIMAL_PLACES
    models = [models_by_name[name] for name, _ in ranked]
    gaps, unseparated = _compare_neighbours(models, _compare_metric(OVERALL_AVG_AT_K), decimal_places)
    rows = []
    for (name, averages), gap in zip(ranked, gaps, strict=True):
        bounds = averages.metrics["all"]
        text, low, high = formatting.format_range(bounds, decimal_places), 100 * bounds.low, 100 * bounds.high
        rows.append(RankingRow(name, OVERALL_AVG_AT_K, text, float(low), float(high), {}, gap))
    notes = formatting.list_caveats(results.basis, (averages.metrics["all"] for _, averages in ranked))
    name = formatting.format_avg_at_k_name(results)
    return Ranking(name, name, rows, unseparated, [*notes, METHOD_NOTE])


def build_rankings(results: Results) -> Iterator[Ranking]:
    """Yield the ranking by exam scores and the ranking by avg@k, each in the order of its table, if it has models."""
    if results.ranked:
        yield _build_exam_ranking(results)
    if results.ranked_avg_at_k:
        yield _build_avg_at_k_ranking(results)
