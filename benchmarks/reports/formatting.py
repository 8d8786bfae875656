"""Formatting of a single metric, shared by tables and charts."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import NamedTuple

from benchmarks.exam import MODALITIES, Exam
from benchmarks.metrics.aggregation import Bounds
from benchmarks.metrics.medals import round_score
from benchmarks.metrics.results import Results, Scope
from benchmarks.registry import get_exam_position

JUDGE_ONLY_NOTE = "Judge only: these figures rest on the judge’s suggestions, which nobody has confirmed."
RANGE_NOTE = "A range is the lowest and highest value still possible."
NO_ANSWER_NOTE = "A recorded zero is a missing solution that a lead recorded as no answer."
MNS_DECIMAL_PLACES, FRACTION_DECIMAL_PLACES = 1, 3


class MetricSource(NamedTuple):
    """Identifies a metric, so that a page can link to its breakdown."""

    basis: str
    model: str
    scope: Scope


def format_title(title: str, basis: str) -> str:
    return title if basis == "final" else f"{title} (judge only)"


def format_judge_counts(counts: Mapping[str, int]) -> str:
    """Return a sentence that names the judges in `counts`, which has each one's number of suggested scores."""
    parts = [f"{name} ({format_count(counts[name], 'solution')})" for name in sorted(counts)]
    return f"Suggestions by {', '.join(parts)}." if parts else ""


def list_caveats(basis: str, metrics: Iterable[Bounds | None]) -> list[str]:
    all_bounds = [bounds for bounds in metrics if bounds]
    notes = {
        JUDGE_ONLY_NOTE: basis != "final",
        NO_ANSWER_NOTE: any(bounds.no_answers for bounds in all_bounds),
        RANGE_NOTE: not all(bounds.final for bounds in all_bounds),
    }
    return [note for note, applies in notes.items() if applies]


def sort_in_paper_order(exams: Iterable[Exam]) -> list[Exam]:
    """Sort `exams` as their benchmarks' papers list them, with any other exams last."""
    return sorted(exams, key=lambda exam: get_exam_position(exam.id))


def get_exam_decimal_places(exam: Exam) -> int:
    """Return 1, as in HiPhO's tables, or 2 if the full mark of `exam` is too small for that to separate models."""
    return 1 if exam.full_mark >= 20 else 2


def get_decimal_places(scope: Scope) -> int:
    return {None: 2, 100: MNS_DECIMAL_PLACES, 1: FRACTION_DECIMAL_PLACES}[scope.out_of]


def format_fixed(value: Fraction, decimal_places: int, exam: Exam | None = None) -> str:
    return f"{round_score(value, exam.cutoffs if exam else None, decimal_places):f}"


def format_signed(value: Fraction | float, decimal_places: int) -> str:
    """Format `value` with its sign, even if it rounds to zero: it shows which side of zero an interval ends on."""
    return ("+" if value > 0 else "-" if value < 0 else "") + format_fixed(abs(Fraction(value)), decimal_places)


def format_range(bounds: Bounds, decimal_places: int, exam: Exam | None = None) -> str:
    """Format the value of `bounds` if it is final, and otherwise its range."""
    low = format_fixed(bounds.low, decimal_places, exam)
    return low if bounds.final else f"{low}–{format_fixed(bounds.high, decimal_places, exam)}"


def format_gap(gap: tuple[Fraction, Fraction]) -> str:
    return " to ".join(format_signed(end, FRACTION_DECIMAL_PLACES) for end in dict.fromkeys(gap))


def describe_coverage(bounds: Bounds) -> tuple[str, ...]:
    """Return notes on unmarked solutions, missing problems, uneven sample counts and recorded zeros in `bounds`."""
    notes = {
        f"{bounds.scored}/{bounds.solutions} marked": bounds.scored < bounds.solutions,
        f"{format_count(bounds.unsolved, 'problem')} missing": bounds.unsolved > 0,
        "{}–{} samples".format(*bounds.sample_counts): bounds.uneven,
    }
    return tuple(note for note, applies in notes.items() if applies) + describe_no_answers(bounds.no_answers)


def describe_no_answers(count: int) -> tuple[str, ...]:
    return (format_count(count, "recorded zero"),) if count else ()


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def get_common_problem_count(metrics: Iterable[Bounds | None]) -> int | None:
    """Return the problem count of `metrics`, or None unless they all have the same count."""
    counts = {bounds.problems for bounds in metrics if bounds}
    return counts.pop() if len(counts) == 1 else None


def format_avg_at_k_name(results: Results) -> str:
    """Return a name such as "avg@8" if all sample counts are equal, and otherwise "avg@k"."""
    counts = {count for _, average in results.ranked_avg_at_k for count in average.metrics["all"].sample_counts}
    return f"avg@{counts.pop() if len(counts) == 1 else 'k'}"


def describe_modalities(names: Iterable[str]) -> list[str]:
    known = [f"{name}: {MODALITIES[name]}" for name in names if name in MODALITIES]
    return ["; ".join(known) + "."] if known else []
