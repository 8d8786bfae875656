"""A campaign's results from its solutions' scores: exam scores, medals, MNS and avg@k."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

from benchmarks.exam import MODALITIES, Exam
from benchmarks.metrics.aggregation import (
    Bounds,
    ProblemTally,
    ScoreRow,
    Tally,
    aggregate_rows,
    compute_normalized_mean,
    group_by_category,
    sum_mean_scores,
)
from benchmarks.metrics.avg_at_k import (
    BREAKDOWNS,
    METRIC_LABELS,
    AvgAtK,
    Distractor,
    compute_avg_at_k,
    find_top_distractors,
)
from benchmarks.metrics.medals import MEDALS, format_score, get_settled_medal
from benchmarks.text import format_exam_name

BASES = ("final", "suggested")
MNS_GROUPS = ("modality", "field")
SCOPES = ("exam", "problem", "mns", *MNS_GROUPS, "figure", *BREAKDOWNS)


class Scope(NamedTuple):
    """The key of a model's metric, such as ("exam", "IPhO_2025"), ("field", "Optics") or ("figure", "image")."""

    by: str
    category: str

    @property
    def out_of(self) -> int | None:
        """The metric's maximum, or None for the score of an exam or a problem, which is in points."""
        return None if self.by in ("exam", "problem") else 100 if self.by in ("mns", *MNS_GROUPS) else 1

    @property
    def label(self) -> str:
        if self.out_of is None:
            return format_exam_name(self.category) if self.by == "exam" else self.category
        if self.by == "figure":
            special = {"all": "avg@k", "distractor_rate": METRIC_LABELS["distractor_rate"]}
            return special.get(self.category) or f"{METRIC_LABELS[self.category]} avg@k"
        return f"{'avg@k' if self.out_of == 1 else 'MNS'}, {self.category}"


@dataclass(frozen=True)
class ExamResult:
    exam: Exam
    bounds: Bounds
    medal: str | None
    cells: Sequence[ProblemTally]

    @property
    def display(self) -> str:
        return format_bounds(self.bounds, self.exam)

    @property
    def medal_label(self) -> str:
        if self.medal is None:
            return "medal unsettled" if self.exam.cutoffs else "no cutoffs"
        return "no medal" if self.medal == "none" else self.medal

    def dump(self) -> dict[str, Any]:
        cutoffs = self.exam.cutoffs
        return self.bounds.dump() | {
            "exam": self.exam.id,
            "full_mark": float(self.exam.full_mark),
            "medal": self.medal,
            "cutoffs": {name: float(value) for name, value in cutoffs.dump().items()} if cutoffs else None,
        }


@dataclass(frozen=True)
class ModelResult:
    model: str
    exams: dict[str, ExamResult]
    mns: dict[str, dict[str, Bounds]]
    """By "modality" or "field", then by category."""
    avg_at_k: AvgAtK | None

    @property
    def final(self) -> bool:
        all_bounds = [result.bounds for result in self.exams.values()]
        all_bounds += self.avg_at_k.metrics.values() if self.avg_at_k else ()
        return all(bounds.final for bounds in all_bounds)

    @cached_property
    def scopes(self) -> dict[Scope, Sequence[ProblemTally]]:
        """The tallies behind each metric. ("mns", "all") is the MNS over all problems."""
        all_cells = [cell for result in self.exams.values() for cell in result.cells]
        groups: dict[str, Mapping[str, Sequence[ProblemTally]]] = {"mns": {"all": all_cells}}
        groups["exam"] = {exam: result.cells for exam, result in self.exams.items()}
        groups |= {by: group_by_category(all_cells, by) for by in MNS_GROUPS}
        if self.avg_at_k:
            groups |= {"figure": self.avg_at_k.cells, **self.avg_at_k.groups}
        return {Scope(by, name): cells for by, group in groups.items() for name, cells in group.items() if cells}

    @cached_property
    def medal_counts(self) -> dict[str, int]:
        return {name: sum(result.medal == name for result in self.exams.values()) for name in MEDALS}

    @cached_property
    def rank_key(self) -> tuple[float, ...]:
        fractions = (float(result.bounds.low) / float(result.exam.full_mark) for result in self.exams.values())
        return *self.medal_counts.values(), sum(fractions)

    def dump(self) -> dict[str, Any]:
        detail = {by: {name: b.dump() for name, b in group.items()} for by, group in self.mns.items()}
        return {
            "model": self.model,
            "exams": [result.dump() for result in self.exams.values()],
            "medals": self.medal_counts,
            "mns": {by: {name: d["score"] for name, d in group.items()} for by, group in detail.items()},
            "mns_detail": detail,
            "avg_at_k": self.avg_at_k.dump() if self.avg_at_k else None,
        }


@dataclass(frozen=True)
class Results:
    basis: str
    exams: list[Exam]
    """The exams that are scored in points."""
    models: list[ModelResult]
    ranks: slice = field(default_factory=lambda: slice(None))
    """The part of each ranking that tables and charts show."""
    judges: Mapping[str, int] | None = field(default=None, compare=False)
    """On the suggested basis, the number of scores from each judge or panel."""

    @property
    def final(self) -> bool:
        """Whether final marks determine every metric."""
        return self.basis == "final" and bool(self.models) and all(model.final for model in self.models)

    @cached_property
    def ranked(self) -> list[ModelResult]:
        """The models with exam scores, by medal counts, then by lower bounds as fractions of the full marks."""
        models = (model for model in self.models if model.exams)
        return sorted(models, key=attrgetter("rank_key"), reverse=True)[self.ranks]

    @cached_property
    def ranked_avg_at_k(self) -> list[tuple[str, AvgAtK]]:
        averages = [(model.model, model.avg_at_k) for model in self.models if model.avg_at_k]
        return sorted(averages, key=lambda entry: -entry[1].metrics["all"].low)[self.ranks]

    @cached_property
    def distractors(self) -> list[Distractor]:
        """The top distractors over all models."""
        return find_top_distractors(cell for m in self.models if m.avg_at_k for cell in m.avg_at_k.cells["all"])

    def list_categories(self, by: str) -> list[str]:
        return sort_categories({name for model in self.models for name in model.mns[by]})

    def dump(self) -> dict[str, Any]:
        return {
            "basis": self.basis,
            "final": self.final,
            **({} if self.judges is None else {"judges": dump_judge_counts(self.judges)}),
            "models": [model.dump() for model in self.models],
            "distractors": [distractor.dump() for distractor in self.distractors],
        }


def dump_judge_counts(counts: Mapping[str, int]) -> list[dict[str, Any]]:
    return [{"name": name, "solutions": counts[name]} for name in sorted(counts)]


def sort_categories(names: set[str]) -> list[str]:
    """Return `names` with the modalities first, in the paper's order, and then the others alphabetically."""
    return [*(name for name in MODALITIES if name in names), *sorted(names - MODALITIES.keys())]


def format_bounds(bounds: Bounds, exam: Exam | None = None) -> str:
    cutoffs = exam.cutoffs if exam else None
    low = format_score(bounds.low, cutoffs)
    return low if bounds.final else f"{low}–{format_score(bounds.high, cutoffs)}"


def filter_by_measure(exams: Iterable[Exam], measure: str) -> list[Exam]:
    """Return each exam restricted to its problems with `measure`, omitting exams that have none."""
    parts = (replace(exam, problems=tuple(p for p in exam.problems if p.measure == measure)) for exam in exams)
    return sorted((exam for exam in parts if exam.problems), key=lambda exam: exam.id)


def _iter_attempted_exams(
    exams: Sequence[Exam], tallies: Mapping[str, Tally]
) -> Iterable[tuple[Exam, list[ProblemTally]]]:
    """Yield each exam that has a sample in `tallies`, with the tallies of all its problems."""
    for exam in exams:
        cells = [(problem, tallies.get(problem.id) or Tally()) for problem in exam.problems]
        if any(problem_tally.samples for _, problem_tally in cells):
            yield exam, cells


def compute_exam_results(exams: Sequence[Exam], tallies: Mapping[str, Tally]) -> dict[str, ExamResult]:
    """Return the result, by exam id, of each of `exams` that has a sample in one model's `tallies`."""
    results = {}
    for exam, cells in _iter_attempted_exams(exams, tallies):
        bounds = sum_mean_scores(cells)
        results[exam.id] = ExamResult(exam, bounds, get_settled_medal(bounds.low, bounds.high, exam.cutoffs), cells)
    return results


def _compute_model_result(
    model: str, exams: list[Exam], splits: list[Exam], tallies: Mapping[str, Tally]
) -> ModelResult:
    results = compute_exam_results(exams, tallies)
    all_cells = [cell for result in results.values() for cell in result.cells]
    mns = {
        by: {name: compute_normalized_mean(cells, 100) for name, cells in group_by_category(all_cells, by).items()}
        for by in MNS_GROUPS
    }
    split_cells = {split.id: cells for split, cells in _iter_attempted_exams(splits, tallies)}
    return ModelResult(model, results, mns, compute_avg_at_k(split_cells) if split_cells else None)


def compute_results(basis: str, exams: Sequence[Exam], tallies: Mapping[str, Mapping[str, Tally]]) -> Results:
    """Compute every metric from `tallies`, which is keyed by model, then by problem id."""
    scored, splits = filter_by_measure(exams, "points"), filter_by_measure(exams, "avg@k")
    return Results(basis, scored, [_compute_model_result(m, scored, splits, tallies[m]) for m in sorted(tallies)])


def compute_results_from_rows(basis: str, exams: Sequence[Exam], rows: Iterable[ScoreRow]) -> Results:
    """Compute every metric from one row per solution, in any order, for pages, the API, exports and the verifier."""
    return compute_results(basis, exams, aggregate_rows(rows))
