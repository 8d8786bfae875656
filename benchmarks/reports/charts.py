"""Chart definitions: the points, panels and notes that `svg` renders."""

import re
from collections.abc import Iterable, Iterator

from benchmarks.exam import Exam
from benchmarks.marks import format_mark
from benchmarks.metrics.aggregation import Bounds
from benchmarks.metrics.avg_at_k import METRIC_LABELS, AvgAtK
from benchmarks.metrics.medals import MEDALS
from benchmarks.metrics.results import MNS_GROUPS, Results, Scope
from benchmarks.reports import formatting
from benchmarks.reports.formatting import MetricSource, format_count, format_title
from benchmarks.reports.svg import Band, Chart, ChartPoint, Panel
from benchmarks.text import format_exam_name


def _build_notes(basis: str, points: Iterable[ChartPoint | None]) -> list[str]:
    all_bounds = [point.bounds for point in points if point]
    min_samples, max_samples = min(b.sample_counts[0] for b in all_bounds), max(b.sample_counts[1] for b in all_bounds)
    notes = [formatting.JUDGE_ONLY_NOTE] * (basis != "final")
    is_uneven = min_samples < max_samples
    samples = f"{min_samples} to {max_samples} samples" if is_uneven else format_count(max_samples, "sample")
    notes.append(f"{samples} a problem.")
    if any(bounds.sd is not None for bounds in all_bounds):
        notes.append("Whiskers and ± show the standard deviation of one run, with a single sample of each problem.")
    if any(bounds.no_answers for bounds in all_bounds):
        notes.append("† includes zeros for missing solutions that were recorded as no answer.")
    if not all(bounds.final for bounds in all_bounds):
        notes.append("A hollow bar is unfinished, and spans the values still possible.")
    return notes


def _format_with_stddev(bounds: Bounds, decimal_places: int, exam: Exam | None = None) -> str:
    return (
        formatting.format_range(bounds, decimal_places, exam)
        + "†" * bool(bounds.no_answers)
        + ("" if bounds.sd is None else f" ± {bounds.sd:.{decimal_places}f}")
    )


def _build_series(
    basis: str, scope: Scope, models: Iterable[tuple[str, Bounds | None]], decimal_places: int
) -> tuple[list[ChartPoint | None], int | None]:
    """Return a point for each model and their common problem count. If counts differ, each point's text has its own."""
    model_bounds = list(models)
    common_count = formatting.get_common_problem_count(bounds for _, bounds in model_bounds)

    def make_point(model: str, bounds: Bounds) -> ChartPoint:
        text = _format_with_stddev(bounds, decimal_places) + ("" if common_count else f" ({bounds.problems})")
        return ChartPoint(bounds, text, MetricSource(basis, model, scope))

    return [make_point(model, bounds) if bounds else None for model, bounds in model_bounds], common_count


def get_exam_chart_name(exam: Exam) -> str:
    return "exam-" + re.sub(r"[^\w=+-]", lambda match: f"%{ord(match[0]):02X}", exam.id)


def build_exam_chart(results: Results, exam: Exam) -> Chart:
    attempts = [(model.model, model.exams[exam.id]) for model in results.ranked if exam.id in model.exams]
    attempts.sort(key=lambda entry: -entry[1].bounds.low)
    points = []
    for model, result in attempts:
        text = _format_with_stddev(result.bounds, formatting.get_exam_decimal_places(exam), exam)
        points.append(ChartPoint(result.bounds, text, MetricSource(results.basis, model, Scope("exam", exam.id))))
    notes = [f"{format_count(len(exam.problems), 'problem')}, with a full mark of {format_mark(exam.full_mark)}."]
    panel = Panel((), float(exam.full_mark), [("", points)])
    if cutoffs := exam.cutoffs:
        axis_max = float(max(exam.full_mark, cutoffs.gold, cutoffs.best_human or 0))
        starts = [cutoffs.by_key[name] for name in MEDALS]
        bands = [
            Band(float(start), float(end), name, f"{name} from {format_mark(start)}")
            for name, start, end in zip(MEDALS, starts, [axis_max, *map(float, starts)], strict=False)
        ]
        best = cutoffs.best_human
        lines = [] if best is None else [(float(best), f"best human {format_mark(best)}")]
        if exam.full_mark < 0.85 * axis_max:  # Otherwise the two lines' labels would overlap.
            lines.append((float(exam.full_mark), f"full mark {format_mark(exam.full_mark)}"))
        panel = Panel(
            (), axis_max, panel.series, bands, lines, ("Medal", [result.medal_label for _, result in attempts])
        )
        if cutoffs.full_mark_human:
            notes.append(f"The cutoffs are the contestants’, out of {format_mark(cutoffs.full_mark_human)}.")
    title = format_title(f"{format_exam_name(exam.id)}: exam scores", results.basis)
    models = [model for model, _ in attempts]
    return Chart(get_exam_chart_name(exam), title, models, [panel], _build_notes(results.basis, points) + notes)


def build_mns_chart(results: Results, by: str) -> Chart:
    panels, names = [], results.list_categories(by)
    for name in names:
        values = ((model.model, model.mns[by].get(name)) for model in results.ranked)
        points, common_count = _build_series(results.basis, Scope(by, name), values, formatting.MNS_DECIMAL_PLACES)
        panels.append(
            Panel(
                (name, format_count(common_count, "question") if common_count else "questions in brackets"),
                100,
                [("", points)],
            )
        )
    notes = _build_notes(results.basis, (point for panel in panels for point in panel.series[0][1]))
    models = [model.model for model in results.ranked]
    return Chart(
        f"mns-{by}",
        format_title(f"MNS by {by}", results.basis),
        models,
        panels,
        notes + formatting.describe_modalities(names),
    )


def _format_pair_difference(average: AvgAtK, first: str) -> str:
    if first == "text":
        return formatting.format_gap(average.gap) if average.gap else ""
    return formatting.format_range(average.metrics["distractor_rate"], formatting.FRACTION_DECIMAL_PLACES)


def build_pair_chart(results: Results, first: str, second: str, column_heading: str) -> Chart | None:
    """Chart the avg@k metrics `first` and `second` side by side, or return None if no model has both."""
    ranked = [
        (model, average) for model, average in results.ranked_avg_at_k if {first, second} & average.metrics.keys()
    ]
    if not any({first, second} <= average.metrics.keys() for _, average in ranked):
        return None
    series, notes = [], []
    for name in (first, second):
        values = ((model, average.metrics.get(name)) for model, average in ranked)
        points, common_count = _build_series(
            results.basis, Scope("figure", name), values, formatting.FRACTION_DECIMAL_PLACES
        )
        series.append((METRIC_LABELS[name], points))
        count_text = format_count(common_count, "problem") if common_count else "problems in brackets"
        notes.append(f"{METRIC_LABELS[name]}: {count_text}.")
    panel = Panel(
        (), 1, series, column=(column_heading, [_format_pair_difference(average, first) for _, average in ranked])
    )
    title = format_title(
        f"{formatting.format_avg_at_k_name(results)}: {METRIC_LABELS[first]} against {METRIC_LABELS[second]}",
        results.basis,
    )
    notes = _build_notes(results.basis, (point for _, points in series for point in points)) + notes
    return Chart(f"{first}-{second}".replace("_", "-"), title, [model for model, _ in ranked], [panel], notes)


def list_attempted_exams(results: Results) -> list[Exam]:
    return formatting.sort_in_paper_order(
        e for e in results.exams if any(e.id in model.exams for model in results.ranked)
    )


def iter_charts(results: Results, exams: Iterable[Exam]) -> Iterator[Chart]:
    """Yield a chart for each of `exams`, then the MNS and avg@k charts."""
    yield from (build_exam_chart(results, exam) for exam in exams)
    yield from (build_mns_chart(results, by) for by in MNS_GROUPS if results.list_categories(by))
    pairs = ("text", "image", "Gap"), ("standalone", "among_choices", METRIC_LABELS["distractor_rate"])
    yield from filter(None, (build_pair_chart(results, *pair) for pair in pairs))
