"""The printable score sheet of one model and exam."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import batched, zip_longest
from typing import IO

from benchmarks.exam import AnswerPart, Item, Options, Problem
from benchmarks.items import Cap, Total
from benchmarks.marks import format_mark
from benchmarks.metrics.aggregation import Bounds
from benchmarks.metrics.avg_at_k import METRIC_LABELS, compute_avg_at_k
from benchmarks.metrics.medals import MEDALS, format_score
from benchmarks.registry import get_imported_cutoffs_source
from benchmarks.reports.formatting import NO_ANSWER_NOTE
from benchmarks.rubric import Rubric, ScoringRule
from benchmarks.scoring import State
from benchmarks.text import format_exam_name
from grading.audit.replay import ReplayedCampaign
from grading.audit.solution_state import ReplayedMarking, ReplayedSolution
from grading.exports.contents import People
from grading.exports.formats import ExportFormat
from grading.exports.pdf.attempts import SheetAttempt
from grading.exports.pdf.fonts import truncate_text, wrap_text
from grading.exports.pdf.layout import FONT_SIZE, MUTED_GREY, WIDTH, PdfDocument, PdfRow

SAMPLES_PER_TABLE = 8
NUMBER_WIDTH = 34
# The prefix of nearly every HiPhO step, which would otherwise fill the column.
STEP_PREFIX = re.compile(r"^(Award [\d.]+ ?pts? if the answer (correctly )?|如果解答(正确)?)")
SCORING_NOTE = "A problem's score is the better of its answer parts (a) and its best scheme's steps (s). "
STEPS_NOTE = "A problem's score is that of its best scheme's steps (s); its final answers (a) earn nothing. "
MIXED_NOTE = "Where a final answer is shown as right or wrong, it earns nothing. "
PENALTY_NOTE = "A scheme's deductions (d) are subtracted, down to 0, and a cap (c) that applies limits its score. "
BEST_OF_NOTE = 'Of the steps in one "best of" group, only the highest mark counts. '
LEGEND = (
    "An empty cell was not marked; open and disputed solutions have no final marks yet, and a dash is a missing "
    "solution. Graders and adjudicators go by their letters above."
)


def write_sheets(
    ledger: ReplayedCampaign,
    people: People,
    export_format: ExportFormat,
    attempts: Iterable[SheetAttempt],
    output: IO[bytes],
    *,
    compressed: bool,
) -> None:
    """Write one PDF to `output`, with a score sheet for each of `attempts`."""
    pages = PdfDocument(output, f"Score sheet: {ledger.name}", ledger.last_event_at, compressed=compressed)
    for attempt in attempts:
        _ScoreSheet(pages, ledger, people, export_format, attempt).draw()
    pages.save()


def _format_optional_mark(mark: Decimal | None) -> str:
    return "" if mark is None else format_mark(mark)


def _format_score_cell(entry: ReplayedSolution | None) -> str:
    if entry is None:
        return "–"
    if not entry.digest:
        return "0 (none)"
    return (
        _format_optional_mark(entry.outcome.score) if entry.outcome.state is State.FINAL else entry.outcome.state.value
    )


def _describe_item(item: Item) -> str:
    if isinstance(item, Options):
        return f"Option chosen (the key is {item.key}; 0 is none)"
    if isinstance(item, AnswerPart):
        return f"{item.id} final answer"
    if isinstance(item, Total):
        return "Total, with no breakdown"
    label = f"(best of {item.best_of}) " if item.best_of else ""
    if isinstance(item, Cap):
        label = f"(at most {format_mark(item.limit)}) "
    return f"{item.id} {label}{STEP_PREFIX.sub('', item.text)}"


def _format_maximum(rubric: Rubric, item: Item) -> str:
    return rubric.format_item_mark(item, item.points) if item.points and rubric.has_numeric_mark(item) else ""


def _build_scoring_note(problems: Sequence[Problem]) -> str:
    """Return the sentences that explain how the rubrics of `problems` give their scores."""
    by_steps = [problem.scoring is ScoringRule.STEPS for problem in problems]
    steps = [step for problem in problems for scheme in problem.schemes for step in scheme]
    return (
        (STEPS_NOTE if all(by_steps) else SCORING_NOTE + MIXED_NOTE * any(by_steps))
        + PENALTY_NOTE * any(step.is_penalty for step in steps)
        + BEST_OF_NOTE * any(step.best_of for step in steps)
    )


def _format_letters(index: int) -> str:
    """Return A, B, ... Z, AA for the zero-based `index`. Unlike numbers, letters cannot be confused with marks."""
    quotient, remainder = divmod(index, 26)
    return (_format_letters(quotient - 1) if quotient else "") + chr(ord("A") + remainder)


class _ScoreSheet:
    def __init__(
        self,
        pages: PdfDocument,
        ledger: ReplayedCampaign,
        people: People,
        export_format: ExportFormat,
        attempt: SheetAttempt,
    ) -> None:
        self.pages, self.ledger, self.people = pages, ledger, people
        self.export_format = export_format
        self.is_format_1 = export_format.number == 1  # Its sheets are frozen, because `verify` draws them again.
        self.result, self.exam, self.entries = attempt
        all_entries = [entry for samples in self.entries.values() for entry in samples.values()]
        self.grades = [grade for entry in all_entries for grade in entry.grades]
        self.rulings = [entry.ruling for entry in all_entries if entry.ruling and entry.adjudicator]
        signers = sorted({marking.person for marking in self.grades + self.rulings})
        self.letters = {person: _format_letters(index) for index, person in enumerate(signers)}

    def draw(self) -> None:
        pages, ledger = self.pages, self.ledger
        as_of = f"{ledger.last_event_at[:16].replace('T', ' ')} UTC"
        footer = f"Audit fingerprint {ledger.chain.head} (event {ledger.chain.length:,}, {as_of})"
        title = f"{self.result.model} · {self.exam.id if self.is_format_1 else format_exam_name(self.exam.id)}"
        pages.start_sheet(title, footer)
        pages.draw_paragraph(f"Score sheet · {ledger.name}", 10, grey=MUTED_GREY, gap=0)
        pages.draw_paragraph(title, 18)
        if ledger.notice:
            pages.draw_paragraph(ledger.notice, grey=MUTED_GREY)
        pages.y -= 6
        self.draw_totals()
        self.draw_sign_off()
        if excerpt_count := sum(grade.from_excerpts for grade in self.grades):
            note = (
                f"* Made from excerpts, without the whole solution: {excerpt_count:,} of {len(self.grades):,} grades."
            )
            pages.draw_paragraph(note, FONT_SIZE)
        scoring_note = _build_scoring_note(self.exam.problems) if self.exam.id in self.result.exams else ""
        pages.draw_paragraph(scoring_note + LEGEND, FONT_SIZE, grey=MUTED_GREY, gap=10)
        samples = sorted({sample for by_sample in self.entries.values() for sample in by_sample})
        for batch in batched(samples, SAMPLES_PER_TABLE):
            self.draw_marks(list(batch))

    def draw_totals(self) -> None:
        draw_line, exam = self.pages.draw_paragraph, self.exam
        if result := self.result.exams.get(exam.id):
            draw_line(f"{result.display} of {_format_optional_mark(result.exam.full_mark)}", 14, label="Total")
            draw_line(result.medal_label.capitalize(), 14, label="Medal")
            if cutoffs := exam.cutoffs:
                lines = [f"{name} {_format_optional_mark(cutoffs.by_key[name])}" for name in MEDALS]
                humans = {"contestants' full mark": cutoffs.full_mark_human, "best contestant": cutoffs.best_human}
                lines += [
                    f"{name} {_format_optional_mark(value)}" for name, value in humans.items() if value is not None
                ]
                draw_line(" · ".join(lines), label="Cutoffs")
                imported_source = "The benchmark" if self.is_format_1 else get_imported_cutoffs_source(exam)
                draw_line(self.ledger.cutoffs_sources.get(exam.id) or imported_source, label="Their source")
            self.draw_coverage(result.bounds)
        if self.result.avg_at_k and (bounds := self.result.avg_at_k.by["split"].get(exam.id)):
            ends = [format_score(end, None, 3) for end in ([bounds.low] if bounds.final else [bounds.low, bounds.high])]
            draw_line("–".join(ends), 14, label=f"avg@{bounds.sample_counts[1]}")
            averages = compute_avg_at_k({exam.id: self.result.avg_at_k.groups["split"][exam.id]})
            self.draw_coverage(bounds, self.export_format.list_partial_metrics(averages))

    def draw_coverage(self, bounds: Bounds, partial_metrics: Sequence[str] = ()) -> None:
        state = "Final" if bounds.final else "Partial, so the figure is a range"
        if bounds.final and partial_metrics:
            names = " and ".join(METRIC_LABELS[name] for name in partial_metrics)
            state = f"Partial: this figure is final, but only a range is known for {names}"
        text = f"{state}. Problems: {bounds.problems:,}. Solutions with final marks: {bounds.scored:,} of "
        text += f"{bounds.solutions:,}."
        if bounds.unsolved:
            text += f" Problems with no solution: {bounds.unsolved:,}."
        if bounds.uneven:
            text += " Samples are uneven: from {} to {} a problem.".format(*bounds.sample_counts)
        if bounds.no_answers and not self.is_format_1:
            text += f" Recorded zeros: {bounds.no_answers:,}. {NO_ANSWER_NOTE}"
        self.pages.draw_paragraph(text, label="State")

    def draw_sign_off(self) -> None:
        def count_by_person(markings: list[ReplayedMarking]) -> Counter[int]:
            return Counter(marking.person for marking in markings)

        grades, rulings = count_by_person(self.grades), count_by_person(self.rulings)
        last_signed_at = {
            marking.person: marking.at for marking in sorted(self.grades + self.rulings, key=lambda marking: marking.at)
        }
        groups = []
        for person, letter in self.letters.items():
            first_line, *other_lines = wrap_text(self.people[person], FONT_SIZE, 280)
            cells = (
                letter,
                first_line,
                f"{grades[person]:,}",
                f"{rulings[person]:,}",
                last_signed_at[person][:16].replace("T", " "),
            )
            groups.append([PdfRow(cells), *(PdfRow(("", continuation, "", "", "")) for continuation in other_lines)])
        self.pages.draw_table((24, 290, 50, 50, 97), ("", "Signed off by", "Grades", "Rulings", "Last (UTC)"), groups)

    def format_grader(self, grade: ReplayedMarking) -> str:
        return self.letters[grade.person] + "*" * grade.from_excerpts

    def draw_marks(self, samples: list[int]) -> None:
        label_width = WIDTH - NUMBER_WIDTH * (len(samples) + 2)
        header = ("Problem and item", "Out of", *(f"#{sample}" for sample in samples), "Mean")
        groups = (list(self.build_problem_rows(problem, samples, label_width - 6)) for problem in self.exam.problems)
        self.pages.draw_table(
            (label_width, *[NUMBER_WIDTH] * (len(samples) + 2)), header, groups, ruled_columns=(2, -1)
        )

    def build_problem_rows(self, problem: Problem, samples: list[int], width: float) -> Iterator[PdfRow]:
        by_sample = self.entries.get(problem.id, {})
        entries = [by_sample.get(sample) for sample in samples]
        scores = [entry.outcome.score for entry in by_sample.values() if entry.outcome.score is not None]
        mean = format_score(Fraction(sum(scores)) / len(scores), None, 3) if len(scores) == len(by_sample) > 0 else ""
        name, *other_lines = wrap_text(problem.id, FONT_SIZE, width)
        yield PdfRow(
            (name, _format_optional_mark(problem.full_mark), *map(_format_score_cell, entries), mean), shaded=True
        )
        yield from (PdfRow((continuation, *[""] * (len(samples) + 2))) for continuation in other_lines)
        marks = [(entry and entry.outcome.marks) or {} for entry in entries]
        marked = set().union(*marks)
        for item in problem.markable_items.values():
            if item.id in marked and (problem.measure == "points" or isinstance(item, Options)):
                cells = (problem.rubric.format_item_mark(item, m[item.id]) if item.id in m else "" for m in marks)
                yield PdfRow(
                    (
                        truncate_text(_describe_item(item), FONT_SIZE, width),
                        _format_maximum(problem.rubric, item),
                        *cells,
                        "",
                    )
                )
        graders = [list(map(self.format_grader, entry.grades)) if entry else [] for entry in entries]
        pairs = [[", ".join(pair) for pair in batched(names, 2)] for names in graders]
        yield from (PdfRow(("Graded by", "", *names, "")) for names in zip_longest(*pairs, fillvalue=""))
        adjudicators = [self.letters[entry.adjudicator] if entry and entry.adjudicator else "" for entry in entries]
        if any(adjudicators):
            yield PdfRow(("Ruled on by", "", *adjudicators, ""))
