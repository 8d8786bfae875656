"""The leaderboard and the tables of MNS and avg@k."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from benchmarks.marks import format_mark
from benchmarks.metrics.aggregation import Bounds
from benchmarks.metrics.avg_at_k import BREAKDOWNS, METRIC_LABELS
from benchmarks.metrics.medals import MEDALS
from benchmarks.metrics.results import MNS_GROUPS, ExamResult, Results, Scope
from benchmarks.reports import formatting, rows
from benchmarks.reports.formatting import MetricSource, format_title
from benchmarks.reports.types import Table, TableCell, TableRow, make_cells
from benchmarks.text import format_exam_name

ABSENT = TableCell("–")
HUMAN_ROWS = {
    "Full mark, humans": "full_mark_human",
    "Best human": "best_human",
    **{f"{name.title()} from": name for name in MEDALS},
}


def build_exam_cell(basis: str, model: str, result: ExamResult) -> TableCell:
    exam = result.exam
    unsettled = ("unsettled",) if exam.cutoffs and not result.medal else ()
    return TableCell(
        formatting.format_range(result.bounds, formatting.get_exam_decimal_places(exam), exam),
        unsettled + formatting.describe_coverage(result.bounds),
        result.medal if result.medal in MEDALS else "",
        MetricSource(basis, model, Scope("exam", exam.id)),
    )


def build_leaderboard(results: Results) -> Table:
    exams, basis = formatting.sort_in_paper_order(results.exams), results.basis
    counts = [""] * len(MEDALS)
    reference = [make_cells("Full mark, models", *(format_mark(exam.full_mark) for exam in exams), *counts)]
    for label, name in HUMAN_ROWS.items():
        values = [exam.cutoffs.by_key.get(name) if exam.cutoffs else None for exam in exams]
        if any(value is not None for value in values):
            reference.append(
                make_cells(label, *(ABSENT.text if v is None else format_mark(v) for v in values), *counts)
            )
    lines = []
    for model in results.ranked:
        exam_results = (model.exams.get(exam.id) for exam in exams)
        scores = [
            build_exam_cell(basis, model.model, result) if result else TableCell("", ("not sat",))
            for result in exam_results
        ]
        lines.append([TableCell(model.model), *scores, *make_cells(*model.medal_counts.values())])
    notes = formatting.list_caveats(
        basis, (result.bounds for model in results.ranked for result in model.exams.values())
    )
    if formatting.RANGE_NOTE in notes:
        notes.append("A medal is settled once both ends earn it.")
    notes.append("A score is the sum over the problems of the mean over the samples. Cutoffs are not rescaled.")
    header = make_cells("Model", *(format_exam_name(exam.id) for exam in exams), *(name.title() for name in MEDALS))
    title = format_title("Exam scores and medals", basis)
    return Table("leaderboard", title, header, lines, notes, partial(rows.iter_exam_rows, results), reference)


def _build_grid(
    basis: str, by: str, columns: Mapping[str, str], models: Sequence[tuple[str, Mapping[str, Bounds]]]
) -> tuple[TableRow, list[TableRow], list[str]]:
    """Return the header, rows and notes of a table of models by categories.

    The problem count is in the heading, or in each cell if it differs between models.
    """
    header, lines = make_cells("Model"), [make_cells(model) for model, _ in models]
    for name, label in columns.items():
        scope = Scope(by, name)
        decimal_places = formatting.get_decimal_places(scope)
        common_count = formatting.get_common_problem_count(group.get(name) for _, group in models)
        header.append(TableCell(label, (f"n = {common_count}",) if common_count else ()))
        for line, (model, group) in zip(lines, models, strict=True):
            if bounds := group.get(name):
                notes = (f"n = {bounds.problems}",) * (not common_count) + formatting.describe_coverage(bounds)
                line.append(
                    TableCell(
                        formatting.format_range(bounds, decimal_places), notes, source=MetricSource(basis, model, scope)
                    )
                )
            else:
                line.append(ABSENT)
    return header, lines, formatting.list_caveats(basis, (bounds for _, group in models for bounds in group.values()))


def build_mns_table(results: Results, by: str) -> Table:
    names = results.list_categories(by)
    models = [(model.model, model.mns[by]) for model in results.ranked]
    header, lines, notes = _build_grid(results.basis, by, {name: name for name in names}, models)
    notes.append("MNS is the mean, over a category’s n questions, of the mean score as a percentage of the full mark.")
    notes += formatting.describe_modalities(names)
    title = format_title(f"MNS by {by}", results.basis)
    return Table(f"mns-{by}", title, header, lines, notes, partial(rows.iter_mns_rows, results, by))


def build_avg_at_k_table(results: Results) -> Table:
    ranked, name = results.ranked_avg_at_k, formatting.format_avg_at_k_name(results)
    header, lines, notes = _build_grid(
        results.basis, "figure", METRIC_LABELS, [(model, average.metrics) for model, average in ranked]
    )
    after_image = [*METRIC_LABELS].index("image") + 2
    header.insert(after_image, TableCell("Gap", ("text - image",)))
    for line, (_, average) in zip(lines, ranked, strict=True):
        line.insert(after_image, TableCell(formatting.format_gap(average.gap)) if average.gap else ABSENT)
    if name == "avg@k":
        header.insert(1, TableCell("k"))
        for line, (_, average) in zip(lines, ranked, strict=True):
            line.insert(1, TableCell("–".join(map(str, dict.fromkeys(average.metrics["all"].sample_counts)))))
        notes.append("Sample counts are uneven.")
    notes.append(
        f"{name} is the mean, over n problems, of the share of correct samples. Standalone covers the problems asked "
        "with their options hidden, and Among-Choices is the share of those samples whose answer equals any option."
    )
    standalone_metrics = [average.metrics for _, average in ranked if "standalone" in average.metrics]
    if any(metrics["among_choices"].scored < metrics["standalone"].scored for metrics in standalone_metrics):
        notes.append("Among-Choices stays a range while the marks of a wrong answer do not say which option it gave.")
    reasons = dict.fromkeys(reason for _, average in ranked for reason in average.absent.values())
    notes += [f"A dash means that {', or that '.join(reasons)}."] if reasons else []
    data = partial(rows.iter_avg_at_k_rows, results, "figure")
    return Table("avg-at-k", format_title(name, results.basis), header, lines, notes, data)


def build_avg_at_k_breakdown(results: Results, by: str) -> Table:
    models = [(model, average.by[by]) for model, average in results.ranked_avg_at_k]
    names = sorted({name for _, group in models for name in group})
    header, lines, notes = _build_grid(results.basis, by, {name: name for name in names}, models)
    title = format_title(f"{formatting.format_avg_at_k_name(results)} by {BREAKDOWNS[by]}", results.basis)
    return Table(f"avg-at-k-{by}", title, header, lines, notes, partial(rows.iter_avg_at_k_rows, results, by))


def build_distractors_table(results: Results) -> Table:
    lines = [
        [
            *make_cells(d.problem, d.label),
            TableCell(d.value, markup=True),
            TableCell("shown" if d.options_shown else "hidden"),
            TableCell(f"{d.chosen} of {d.samples}", source=d),
        ]
        for d in results.distractors
    ]
    header = make_cells("Problem", "Wrong option", "Its value", "Options", "Samples that gave it")
    notes = [*formatting.list_caveats(results.basis, ()), "Over all models. A sample counts once its answer is marked."]
    title = format_title("The distractors that attract most", results.basis)
    return Table("distractors", title, header, lines, notes, partial(rows.iter_distractor_rows, results))


def _iter_tables(results: Results) -> Iterator[Table]:
    if results.ranked:
        yield build_leaderboard(results)
        yield from (build_mns_table(results, by) for by in MNS_GROUPS)
    if results.ranked_avg_at_k:
        yield build_avg_at_k_table(results)
        for by in BREAKDOWNS:
            table = build_avg_at_k_breakdown(results, by)
            if by != "split" or len(table.header) > 2:  # A single split would repeat the overall value.
                yield table
        yield build_distractors_table(results)


def build_tables(results: Results) -> list[Table]:
    return [table for table in _iter_tables(results) if table.rows and len(table.header) > 1]
