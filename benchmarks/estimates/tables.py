"""Estimates as tables. Every title and row of data says that they are estimates."""

from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from fractions import Fraction
from functools import partial
from operator import attrgetter

from benchmarks.estimates.attempts import AttemptEstimate
from benchmarks.estimates.intervals import IntervalEstimate
from benchmarks.estimates.results import BASIS, Estimates, ModelEstimates
from benchmarks.exam import Exam
from benchmarks.marks import MAX_DECIMAL_PLACES, format_mark
from benchmarks.metrics.avg_at_k import METRIC_LABELS
from benchmarks.metrics.medals import MEDALS, round_score
from benchmarks.metrics.results import MNS_GROUPS, Scope, sort_categories
from benchmarks.reports.formatting import (
    FRACTION_DECIMAL_PLACES,
    MNS_DECIMAL_PLACES,
    MetricSource,
    describe_coverage,
    describe_modalities,
    describe_no_answers,
    format_fixed,
    get_exam_decimal_places,
    sort_in_paper_order,
)
from benchmarks.reports.rows import DataRows
from benchmarks.reports.types import Table, TableCell, make_cells
from benchmarks.text import format_exam_name

CAVEAT = (
    "Estimates, not final marks or medals: the judge’s marks, corrected by people’s marks of a random sample. "
    "Each range is a 95% interval for what marking every solution would give."
)
FIRMNESS_NOTE = (
    "A medal is open while its interval spans a cutoff, settled once it does not, firm if twice the margin would not "
    "either, and certain when the final marks alone decide it."
)
VALUE_COLUMNS = ("estimate", "low", "high", "solutions", "solutions_scored")

MetricSelector = Callable[[ModelEstimates], Mapping[str, IntervalEstimate]]


def _format_estimate(
    interval_estimate: IntervalEstimate, decimal_places: int, exam: Exam | None = None
) -> tuple[str, tuple[str, ...]]:
    """Return a cell's text and notes: the estimate and its interval, or only the interval if there is no estimate."""
    interval = "–".join(
        format_fixed(end, decimal_places, exam) for end in (interval_estimate.low, interval_estimate.high)
    )
    if interval_estimate.value is None:
        return interval, ()
    value = format_fixed(interval_estimate.value, decimal_places, exam)
    return (value, ("all marked",)) if interval_estimate.bounds.final else (f"≈{value}", (interval,))


def _build_exam_cell(model: str, exam: Exam, attempt: AttemptEstimate | None) -> TableCell:
    if attempt is None:
        return TableCell("", ("not sat",))
    missing = attempt.score.bounds.unsolved
    text, notes = _format_estimate(attempt.score, get_exam_decimal_places(exam), exam)
    if attempt.firmness:
        notes += (f"none, {attempt.firmness}" if attempt.medal == "none" else attempt.firmness,)
    notes += (f"{missing} missing",) * bool(missing) + describe_no_answers(attempt.score.bounds.no_answers)
    medal = attempt.medal if attempt.medal in MEDALS else ""
    return TableCell(text, notes, medal or "", MetricSource(BASIS, model, Scope("exam", exam.id)))


def _get_values(interval_estimate: IntervalEstimate, exam: Exam | None = None) -> tuple[Decimal | int | None, ...]:
    def to_decimal(value: Fraction | None) -> Decimal | None:
        return None if value is None else round_score(value, exam.cutoffs if exam else None, MAX_DECIMAL_PLACES)

    return (
        *map(to_decimal, (interval_estimate.value, interval_estimate.low, interval_estimate.high)),
        interval_estimate.bounds.solutions,
        interval_estimate.bounds.scored,
    )


def _iter_attempts(estimates: Estimates, model: ModelEstimates) -> Iterator[tuple[Exam, AttemptEstimate]]:
    return ((exam, model.exams[exam.id]) for exam in estimates.exams if exam.id in model.exams)


def _iter_exam_rows(estimates: Estimates) -> DataRows:
    yield "basis", "model", "exam", "estimated_medal", "firmness", *VALUE_COLUMNS
    for model in estimates.models:
        for exam, attempt in _iter_attempts(estimates, model):
            yield (
                BASIS,
                model.model,
                exam.id,
                attempt.medal,
                attempt.firmness,
                *_get_values(attempt.score, exam),
            )


def _build_leaderboard(estimates: Estimates) -> Table:
    exams = sort_in_paper_order(estimates.exams)
    lines = [
        [TableCell(model.model), *(_build_exam_cell(model.model, exam, model.exams.get(exam.id)) for exam in exams)]
        for model in sorted(estimates.models, key=attrgetter("rank_key"))
        if model.exams
    ]
    cutoffs = [
        make_cells(f"{name.title()} from", *(format_mark(e.cutoffs.by_key[name]) if e.cutoffs else "–" for e in exams))
        for name in MEDALS
    ]
    header = make_cells("Model", *(format_exam_name(exam.id) for exam in exams))
    title, data = "Exam scores and medals (estimated)", partial(_iter_exam_rows, estimates)
    return Table("exams", title, header, lines, [CAVEAT, FIRMNESS_NOTE], data, cutoffs)


def _build_grid(
    estimates: Estimates,
    by: str,
    name: str,
    title: str,
    labels: Mapping[str, str],
    decimal_places: int,
    select_metrics: MetricSelector,
) -> Table:
    """Build a table with a row for each model and a column for each category of `by` in `labels`."""

    def build_cell(model: str, category: str, estimate: IntervalEstimate) -> TableCell:
        source = MetricSource(BASIS, model, Scope(by, category))
        return TableCell(*_format_estimate(estimate, decimal_places), source=source)

    models = [(model.model, select_metrics(model)) for model in estimates.models if select_metrics(model)]
    columns = [column for column in labels if any(column in metrics for _, metrics in models)]
    lines = [
        [
            TableCell(model),
            *(
                build_cell(model, category, metrics[category]) if category in metrics else TableCell("–")
                for category in columns
            ),
        ]
        for model, metrics in models
    ]

    def iter_data_rows() -> DataRows:
        yield "basis", "model", "category", *VALUE_COLUMNS
        yield from (
            (BASIS, model, category, *_get_values(metric))
            for model, metrics in models
            for category, metric in metrics.items()
        )

    header, notes = (
        make_cells("Model", *(labels[column] for column in columns)),
        [CAVEAT, *describe_modalities(columns)],
    )
    return Table(name, f"{title} (estimated)", header, lines, notes, iter_data_rows)


def build_estimate_tables(estimates: Estimates) -> list[Table]:
    def build_mns_grid(by: str) -> Table:
        labels = {name: name for name in sort_categories({name for m in estimates.models for name in m.mns[by]})}
        return _build_grid(
            estimates, by, f"mns-{by}", f"MNS by {by}", labels, MNS_DECIMAL_PLACES, lambda model: model.mns[by]
        )

    averages = _build_grid(
        estimates, "figure", "avg-at-k", "avg@k", METRIC_LABELS, FRACTION_DECIMAL_PLACES, lambda model: model.avg_at_k
    )
    return [
        table for table in (_build_leaderboard(estimates), *map(build_mns_grid, MNS_GROUPS), averages) if table.rows
    ]


def format_exam_estimate(estimate: IntervalEstimate, exam: Exam) -> tuple[str, str]:
    """Return the value of `estimate`, which is empty if it has none, and its interval."""
    value, low, high = (
        "" if end is None else format_fixed(end, get_exam_decimal_places(exam), exam)
        for end in (estimate.value, estimate.low, estimate.high)
    )
    return value, f"{low}–{high}"


def format_exam_estimates(estimates: Estimates) -> list[list[str]]:
    """Return a header and one row of text for each exam score, for terminal output."""
    lines = [["Model", "Exam", "Estimate", "95% interval", "Estimated medal", "Marked"]]
    for model in estimates.models:
        for exam, attempt in _iter_attempts(estimates, model):
            medal = ", ".join(filter(None, (attempt.medal, attempt.firmness))) or "no cutoffs"
            marked = ", ".join(describe_coverage(attempt.score.bounds)) or "all"
            lines.append([model.model, exam.id, *format_exam_estimate(attempt.score, exam), medal, marked])
    return lines
