"""Tables that compare two models, or final medals with the judge's."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby

from benchmarks.marks import format_mark
from benchmarks.metrics.comparison import (
    CONFIDENCE_LEVEL,
    MIN_PAIRED_PROBLEMS,
    MedalPair,
    MetricDifference,
    ModelComparison,
)
from benchmarks.metrics.results import ExamResult, Scope
from benchmarks.registry import get_exam_position
from benchmarks.reports import formatting, rows
from benchmarks.reports.formatting import MetricSource, format_fixed, format_signed, format_title
from benchmarks.reports.tables import ABSENT, build_exam_cell
from benchmarks.reports.types import Table, TableCell, TableRow, make_cells
from benchmarks.text import format_exam_name


def _build_difference_row(comparison: ModelComparison, difference: MetricDifference) -> TableRow:
    scope = difference.scope
    decimal_places = formatting.get_decimal_places(scope)
    sides = {"a": (comparison.a, difference.a), "b": (comparison.b, difference.b)}
    exam = comparison.exams.get(scope.category) if scope.by == "exam" else None
    return [
        TableCell(scope.label),
        TableCell(
            str(difference.paired)
            if difference.paired == difference.problems
            else f"{difference.paired} of {difference.problems}"
        ),
        *(
            TableCell(
                format_fixed(value, decimal_places, exam),
                formatting.describe_no_answers(no_answer_count),
                source=MetricSource(comparison.basis, model, scope),
            )
            for (model, value), no_answer_count in zip(sides.values(), difference.no_answers, strict=True)
        ),
        TableCell(format_signed(difference.a - difference.b, decimal_places)),
        TableCell(" to ".join(format_signed(end, decimal_places) for end in difference.interval))
        if difference.interval
        else ABSENT,
        TableCell(sides[difference.higher][0] if difference.higher else "not clear"),
    ]


def build_differences_table(comparison: ModelComparison) -> Table:
    a, b = comparison.a, comparison.b
    header = make_cells("Figure", "Problems", a, b, "Difference", f"{CONFIDENCE_LEVEL:.0%} interval", "Higher")
    notes = formatting.list_caveats(comparison.basis, ())
    if any(any(difference.no_answers) for difference in comparison.differences):
        notes.append(formatting.NO_ANSWER_NOTE)
    if any(difference.shared < difference.problems for difference in comparison.differences):
        notes.append(
            "The models did not sit all the same problems. Only those that both sat are counted, so a figure can "
            "differ from the model’s own in the tables."
        )
    if any(difference.paired < difference.shared for difference in comparison.differences):
        notes.append("Provisional: only the problems that are fully marked for both models are counted.")
    notes.append(
        "The interval is Student’s t on the per-problem differences, or an exact bound if they are all equal; "
        "a model is higher when it leaves out zero. "
        f"It needs {MIN_PAIRED_PROBLEMS} problems, and does not allow for problems that build on each other, or for"
        " how many figures are compared."
    )
    lines = [
        _build_difference_row(comparison, difference)
        for by, group in groupby(comparison.differences, lambda difference: difference.scope.by)
        for difference in (sorted(group, key=lambda d: get_exam_position(d.scope.category)) if by == "exam" else group)
    ]
    title = format_title(f"{a} minus {b}", comparison.basis)
    return Table("comparison", title, header, lines, notes, partial(rows.iter_difference_rows, comparison))


def build_largest_differences_table(comparison: ModelComparison) -> Table:
    basis = comparison.basis
    lines = []
    for problem, a, b, no_answers in comparison.largest_differences:
        scope, sides = Scope("problem", problem.id), zip((comparison.a, comparison.b), (a, b), no_answers, strict=True)
        means = [
            TableCell(
                format_fixed(mean, 2), formatting.describe_no_answers(n), source=MetricSource(basis, model, scope)
            )
            for model, mean, n in sides
        ]
        start = make_cells(problem.id, problem.field or problem.technique, format_mark(problem.full_mark))
        lines.append([*start, *means, TableCell(format_signed(a - b, 2))])
    header = make_cells("Problem", "Topic", "Full mark", comparison.a, comparison.b, "Difference")
    notes = [
        *formatting.list_caveats(basis, ()),
        *[formatting.NO_ANSWER_NOTE] * any(any(pair.no_answers) for pair in comparison.largest_differences),
        "Mean scores, in order of the difference as a share of the full mark.",
    ]
    title = format_title("The problems where they differ most", basis)
    return Table(
        "comparison-problems", title, header, lines, notes, partial(rows.iter_largest_difference_rows, comparison)
    )


def build_comparison_tables(comparison: ModelComparison) -> list[Table]:
    return [
        table
        for table in (build_differences_table(comparison), build_largest_differences_table(comparison))
        if table.rows
    ]


def build_medal_changes_table(pairs: Sequence[MedalPair]) -> Table:
    def build_cell(basis: str, model: str, result: ExamResult) -> TableCell:
        entry = build_exam_cell(basis, model, result)
        return entry if entry.medal else entry._replace(notes=("no medal", *entry.notes))

    changed = [
        pair
        for _, model_pairs in groupby(pairs, lambda pair: pair.model)
        for pair in sorted(model_pairs, key=lambda pair: get_exam_position(pair.final.exam.id))
        if pair.changed
    ]
    lines = [
        [
            *make_cells(model, format_exam_name(final.exam.id)),
            build_cell("suggested", model, suggested),
            build_cell("final", model, final),
        ]
        for model, suggested, final in changed
    ]
    header = make_cells("Model", "Exam", "Judge only", "Final marks")
    medal_count = formatting.format_count(len(pairs), "medal")
    notes = [f"People’s marks changed {len(changed)} of the {medal_count} settled both ways."]
    notes += [formatting.NO_ANSWER_NOTE] * any(pair.final.bounds.no_answers for pair in changed)
    title = "Where people’s marks changed a medal"
    return Table("medal-changes", title, header, lines, notes, partial(rows.iter_medal_change_rows, changed))
