"""All estimated metrics of a campaign: each attempt is summarized, and a model's summaries are then combined."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

from benchmarks.estimates.attempts import Attempt, AttemptEstimate, SolutionOutcome
from benchmarks.estimates.intervals import EstimateComponent, IntervalEstimate, compute_interval, compute_weighted_sum
from benchmarks.estimates.plans import Plan, SampleKey
from benchmarks.exam import Exam
from benchmarks.metrics.aggregation import Bounds, ScoreRow, Tally, to_units
from benchmarks.metrics.avg_at_k import HIT_PREDICATES, METRIC_LABELS, is_standalone
from benchmarks.metrics.medals import MEDALS
from benchmarks.metrics.results import MNS_GROUPS, Scope, compute_results, filter_by_measure

BASIS = "estimated"
AttemptKey = tuple[str, str]
"""A model, and an exam's id."""


class AttemptSummary(NamedTuple):
    """An attempt's estimate, and what its model's other metrics need from it, by problem id."""

    estimate: AttemptEstimate
    tallies: dict[str, Tally]
    components: dict[str, EstimateComponent]
    hit_components: dict[str, dict[str, EstimateComponent]]
    """By the name of the metric in `HIT_PREDICATES`. Empty unless the exam has a standalone problem."""


@dataclass(frozen=True)
class ModelEstimates:
    model: str
    attempts: dict[str, AttemptEstimate]
    """By exam id, including the splits that count towards avg@k."""
    exams: dict[str, AttemptEstimate]
    """The attempts that are scored in points."""
    mns: dict[str, dict[str, IntervalEstimate]]
    avg_at_k: dict[str, IntervalEstimate]
    k: int

    @property
    def medal_counts(self) -> dict[str, int]:
        return {name: sum(attempt.medal == name for attempt in self.exams.values()) for name in MEDALS}

    @property
    def rank_key(self) -> tuple[float, ...]:
        """Sorts the best model first: by medal counts, then by interval midpoints as fractions of the full marks."""
        midpoints = ((a.score.low + a.score.high) / Fraction(a.full_mark) for a in self.exams.values())
        return *(-count for count in self.medal_counts.values()), -float(sum(midpoints))

    def dump(self) -> dict[str, Any]:
        detail = {by: {name: metric.dump() for name, metric in group.items()} for by, group in self.mns.items()}
        averages = {name: metric.dump() for name, metric in self.avg_at_k.items()}
        scores = {name: averages[name]["score"] if name in averages else None for name in METRIC_LABELS}
        return {
            "model": self.model,
            "exams": [attempt.dump() for attempt in self.exams.values()],
            "medals": self.medal_counts,
            "mns": {by: {name: metric["score"] for name, metric in group.items()} for by, group in detail.items()},
            "mns_detail": detail,
            "avg_at_k": {"k": self.k, **scores, "detail": averages} if averages else None,
        }


@dataclass(frozen=True)
class Estimates:
    exams: list[Exam]
    """The exams that are scored in points."""
    models: list[ModelEstimates]

    @property
    def attempts(self) -> list[AttemptEstimate]:
        return [attempt for model in self.models for attempt in model.attempts.values()]

    def dump(self) -> dict[str, Any]:
        return dump_estimates([model.dump() for model in self.models])


def dump_estimates(serialized_models: Sequence[object]) -> dict[str, Any]:
    return {"basis": BASIS, "final": False, "confidence": 0.95, "models": serialized_models}


def _group_by_attempt(
    exams: Iterable[Exam], rows: Iterable[ScoreRow]
) -> dict[str, dict[str, dict[SampleKey, SolutionOutcome]]]:
    """Return the outcomes in `rows` by model, exam id and sample."""
    exam_by_problem = {problem.id: exam.id for exam in exams for problem in exam.problems}
    marks: dict[str, dict[str, dict[SampleKey, SolutionOutcome]]] = defaultdict(lambda: defaultdict(dict))
    interned: dict[tuple[object, ...], SolutionOutcome] = {}  # There are few distinct outcomes.
    for problem, model, sample, score, option, options_shown in rows:
        if (outcome := interned.get((score, option, options_shown))) is None:
            outcome = interned[score, option, options_shown] = SolutionOutcome(
                None if score is None else to_units(score), option, options_shown
            )
        marks[model][exam_by_problem[problem]][problem, sample] = outcome
    return marks


def compute_estimates(exams: Sequence[Exam], rows: Iterable[ScoreRow], plans: Mapping[AttemptKey, Plan]) -> Estimates:
    """Estimate every model's metrics from the final marks in `rows` and the sampling `plans`."""
    exams_by_id, models = {exam.id: exam for exam in exams}, []
    for model, marks_by_exam in sorted(_group_by_attempt(exams, rows).items()):
        attempts = (
            Attempt(model, exams_by_id[exam_id], marks, plans.get((model, exam_id)))
            for exam_id, marks in marks_by_exam.items()
        )
        models.append(combine_summaries(model, exams, list(map(summarize_attempt, attempts))))
    return Estimates(filter_by_measure(exams, "points"), models)


def summarize_attempt(attempt: Attempt) -> AttemptSummary:
    reported = attempt.reported_round
    predicates = HIT_PREDICATES if any(map(is_standalone, attempt.exam.problems)) else {}
    return AttemptSummary(
        attempt.estimate,
        attempt.tallies,
        reported.components,
        {name: attempt.compute_components(reported.round, hit) for name, hit in predicates.items()},
    )


def combine_summaries(model: str, exams: Sequence[Exam], summaries: Sequence[AttemptSummary]) -> ModelEstimates:
    """Return the estimates of `model` from the `summaries` of all its attempts."""
    tallies = {problem: tally for summary in summaries for problem, tally in summary.tallies.items()}
    result = compute_results("final", exams, {model: tallies}).models[0]
    scores = {problem: component for summary in summaries for problem, component in summary.components.items()}

    def estimate_metric(scope: Scope, bounds: Bounds) -> IntervalEstimate:
        components = scores
        if scope.by == "figure" and scope.category in HIT_PREDICATES:
            components = {
                problem: component
                for summary in summaries
                for problem, component in summary.hit_components.get(scope.category, {}).items()
            }
        cells = result.scopes[scope]
        weight = (scope.out_of or 1) / len(cells)
        return compute_interval(compute_weighted_sum((weight, components[problem.id]) for problem, _ in cells), bounds)

    attempts = dict(sorted((summary.estimate.exam, summary.estimate) for summary in summaries))
    metrics = result.avg_at_k.metrics if result.avg_at_k else {}
    return ModelEstimates(
        model,
        attempts,
        {exam: attempts[exam] for exam in result.exams},
        {
            by: {name: estimate_metric(Scope(by, name), bounds) for name, bounds in result.mns[by].items()}
            for by in MNS_GROUPS
        },
        {name: estimate_metric(Scope("figure", name), bounds) for name, bounds in metrics.items()},
        result.avg_at_k.k if result.avg_at_k else 0,
    )
