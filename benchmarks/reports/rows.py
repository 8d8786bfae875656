"""Results as data rows for CSV: a header, then one metric per row. None is an empty cell."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from fractions import Fraction

from benchmarks.exam import CUTOFF_KEYS, Cutoffs
from benchmarks.marks import MAX_DECIMAL_PLACES
from benchmarks.metrics.aggregation import Bounds
from benchmarks.metrics.avg_at_k import find_top_distractors
from benchmarks.metrics.comparison import MedalPair, ModelComparison
from benchmarks.metrics.medals import format_score
from benchmarks.metrics.results import Results

DataRows = Iterator[tuple[str | int | Decimal | None, ...]]
BASIS_NAMES = {"final": "final marks", "suggested": "judge only"}
VALUE_COLUMNS = ("score", "low", "high", "sd")
COUNT_COLUMNS = ("problems", "problems_unsolved", "solutions", "solutions_scored", "samples_min", "samples_max")


def _to_decimal(value: Fraction | float, cutoffs: Cutoffs | None = None) -> Decimal:
    return Decimal(format_score(Fraction(value), cutoffs, MAX_DECIMAL_PLACES))


def _get_metric_values(bounds: Bounds, cutoffs: Cutoffs | None = None) -> tuple[int | Decimal | None, ...]:
    low, high = _to_decimal(bounds.low, cutoffs), _to_decimal(bounds.high, cutoffs)
    values = low if bounds.final else None, low, high, None if bounds.sd is None else _to_decimal(bounds.sd)
    return *values, bounds.problems, bounds.unsolved, bounds.solutions, bounds.scored, *bounds.sample_counts


def iter_exam_rows(results: Results) -> DataRows:
    yield "basis", "model", "exam", "medal", *VALUE_COLUMNS, *COUNT_COLUMNS, "full_mark", *CUTOFF_KEYS, "no_answers"
    for model in results.models:
        for result in model.exams.values():
            exam = result.exam
            yield (
                *(BASIS_NAMES[results.basis], model.model, exam.id, result.medal),
                *_get_metric_values(result.bounds, exam.cutoffs),
                *(exam.full_mark, *(exam.cutoffs.by_key.get(key) if exam.cutoffs else None for key in CUTOFF_KEYS)),
                result.bounds.no_answers,
            )


def iter_mns_rows(results: Results, *groups: str) -> DataRows:
    """Yield the MNS rows for `groups`, or for all groups if there are none."""
    yield "basis", "model", "by", "category", *VALUE_COLUMNS, *COUNT_COLUMNS, "no_answers"
    for model in results.models:
        for by in groups or model.mns:
            for name, bounds in model.mns[by].items():
                yield BASIS_NAMES[results.basis], model.model, by, name, *_get_metric_values(bounds), bounds.no_answers


def iter_avg_at_k_rows(results: Results, *groups: str) -> DataRows:
    """Yield the avg@k rows for `groups`, or for all groups. The group "figure" holds the metrics in METRIC_LABELS."""
    yield "basis", "model", "by", "category", *VALUE_COLUMNS, *COUNT_COLUMNS, "no_answers"
    for model in results.models:
        if average := model.avg_at_k:
            prefix, metrics_by_group = (
                (BASIS_NAMES[results.basis], model.model),
                {"figure": average.metrics} | average.by,
            )
            for by in groups or metrics_by_group:
                yield from (
                    (*prefix, by, name, *_get_metric_values(bounds), bounds.no_answers)
                    for name, bounds in metrics_by_group[by].items()
                )
                if by == "figure" and average.gap:
                    low, high = map(_to_decimal, average.gap)
                    final = average.metrics["all"].final
                    yield *prefix, by, "gap", low if final else None, low, high, *[None] * (2 + len(COUNT_COLUMNS))


def iter_distractor_rows(results: Results) -> DataRows:
    """Yield the top distractors over all models, with an empty model column, then those of each model."""
    yield "basis", "model", "problem", "option", "label", "value", "options_shown", "chosen", "samples"
    model_distractors = (
        (model.model, find_top_distractors(model.avg_at_k.cells["all"])) for model in results.models if model.avg_at_k
    )
    for name, distractors in [("", results.distractors), *model_distractors]:
        for d in distractors:
            options_shown = "yes" if d.options_shown else "no"
            yield (
                BASIS_NAMES[results.basis],
                name,
                d.problem,
                d.option,
                d.label,
                d.value,
                options_shown,
                d.chosen,
                d.samples,
            )


def iter_difference_rows(comparison: ModelComparison) -> DataRows:
    yield (
        *("basis", "model_a", "model_b", "by", "category", "a", "b", "difference", "low", "high", "paired", "problems"),
        *("no_answers_a", "no_answers_b"),
    )
    prefix = BASIS_NAMES[comparison.basis], comparison.a, comparison.b
    for difference in comparison.differences:
        ends = [_to_decimal(end) for end in difference.interval] if difference.interval else (None, None)
        values = map(_to_decimal, (difference.a, difference.b, difference.a - difference.b))
        yield (
            *prefix,
            difference.scope.by,
            difference.scope.category,
            *values,
            *ends,
            difference.paired,
            difference.problems,
            *difference.no_answers,
        )


def iter_largest_difference_rows(comparison: ModelComparison) -> DataRows:
    yield "basis", "model_a", "model_b", "problem", "full_mark", "a", "b"
    prefix = BASIS_NAMES[comparison.basis], comparison.a, comparison.b
    yield from (
        (*prefix, problem.id, problem.full_mark, _to_decimal(a), _to_decimal(b))
        for problem, a, b, _ in comparison.largest_differences
    )


def iter_medal_change_rows(pairs: Iterable[MedalPair]) -> DataRows:
    yield "model", "exam", *(f"{side}_{name}" for side in ("judge_only", "final") for name in ("medal", "low", "high"))
    for model, suggested_result, final_result in pairs:
        sides = (
            (r.medal, *(_to_decimal(x, r.exam.cutoffs) for x in (r.bounds.low, r.bounds.high)))
            for r in (suggested_result, final_result)
        )
        yield model, final_result.exam.id, *(cell for side in sides for cell in side)
