"""Previews what a change to some solutions would do to scores and medals. Nothing is written."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple, Self

from benchmarks.exam import Exam, SolutionKey
from benchmarks.metrics.aggregation import ScoreRow, Tally, aggregate_rows
from benchmarks.metrics.results import compute_exam_results, compute_results, filter_by_measure
from benchmarks.metrics.serialization import load_tallies
from grading.models import Campaign
from grading.queries.results import RESULT_SECTIONS, iter_score_rows
from grading.queries.summaries import CampaignLayout, load_exam_parts


class DisplayedScore(NamedTuple):
    """A score or its bounds, as the results page shows it. `medal` is empty where there are no cutoffs."""

    score: str
    medal: str

    def __str__(self) -> str:
        return f"{self.score} ({self.medal})" if self.medal else self.score


NO_RESULT = DisplayedScore("no result", "")


@dataclass(frozen=True)
class ScoreChange:
    """A model's score before and after a change. `exam` is an exam id, or "avg@k"."""

    model: str
    exam: str
    before: DisplayedScore
    after: DisplayedScore

    @property
    def changes_medal(self) -> bool:
        return self.before.medal != self.after.medal

    def __str__(self) -> str:
        return f"{self.model} on {self.exam}: {self.before} becomes {self.after}"

    def dump(self) -> dict[str, str]:
        return {
            "model": self.model,
            "exam": self.exam,
            "score_before": self.before.score,
            "score_after": self.after.score,
            "medal_before": self.before.medal,
            "medal_after": self.after.medal,
        }

    @classmethod
    def load(cls, dumped: dict[str, str]) -> Self:
        before, after = (DisplayedScore(dumped[f"score_{key}"], dumped[f"medal_{key}"]) for key in ("before", "after"))
        return cls(dumped["model"], dumped["exam"], before, after)


def compute_score_impact(
    campaign: Campaign,
    *,
    scores: Mapping[SolutionKey, Decimal | None] | None = None,
    removed: Collection[SolutionKey] = (),
) -> list[ScoreChange]:
    """Return the final results that would change, in order of model.

    `scores` has each solution's new final score, or None if it would not be final; a key that is not stored adds a
    solution. `removed` solutions leave the campaign. Only the changed problems' solutions are read, and the tallies of
    their exams' other problems come from the summaries.
    """
    new_scores, removed_keys = dict(scores or {}), set(removed)
    changed_keys = [*new_scores, *removed_keys]
    if not changed_keys:
        return []
    models, problems = {key.model for key in changed_keys}, {key.problem for key in changed_keys}
    layout = CampaignLayout(campaign)
    exams = [exam for exam in filter_by_measure(layout.exams, "points") if _has_any_problem(exam, problems)]
    splits = filter_by_measure(layout.exams, "avg@k")  # avg@k is one metric over all splits.
    splits = splits if any(_has_any_problem(split, problems) for split in splits) else []
    unchanged = _load_other_tallies(layout, [*exams, *splits], models, problems)
    rows = list(iter_score_rows(campaign, models=models, problems=problems))

    def iter_changed_rows() -> Iterator[ScoreRow]:
        for problem_id, model, sample, score, option, options_shown in rows:
            if (key := SolutionKey(problem_id, model, sample)) not in removed_keys:
                yield problem_id, model, sample, new_scores.pop(key, score), option, options_shown
        for key, score in new_scores.items():
            yield *key, score, None, None

    old_tallies, new_tallies = aggregate_rows(rows), aggregate_rows(iter_changed_rows())
    changes = []
    for model in sorted(models):
        before = _format_scores(exams, splits, unchanged[model] | old_tallies[model])
        after = _format_scores(exams, splits, unchanged[model] | new_tallies[model])
        for exam in sorted(before | after):
            changes.append(ScoreChange(model, exam, before.get(exam, NO_RESULT), after.get(exam, NO_RESULT)))
    return [change for change in changes if change.before != change.after]


def _has_any_problem(exam: Exam, problem_ids: Collection[str]) -> bool:
    return any(problem.id in problem_ids for problem in exam.problems)


def _load_other_tallies(
    layout: CampaignLayout, exams: Sequence[Exam], models: Collection[str], excluded_ids: Collection[str]
) -> dict[str, dict[str, Tally]]:
    """Return the final tallies of `models` on the problems of `exams` that are not in `excluded_ids`."""
    problem_ids = {problem.id for exam in exams for problem in exam.problems if problem.id not in excluded_ids}
    exam_ids = {layout.exam_ids[pk] for pk, problem in layout.problems.items() if problem.id in problem_ids}
    tallies: dict[str, dict[str, Tally]] = defaultdict(dict)
    for (model, _), part in load_exam_parts(layout.campaign, RESULT_SECTIONS["final"], exam_ids, models).items():
        tallies[model] |= load_tallies([{key: part[key] for key in part.keys() & problem_ids}])
    return tallies


def _format_scores(
    exams: Sequence[Exam], splits: Sequence[Exam], tallies: Mapping[str, Tally]
) -> dict[str, DisplayedScore]:
    """Return one model's score on each of `exams` by id, and its avg@k over `splits`."""
    scores = {
        exam_id: DisplayedScore(result.display, result.medal_label if result.exam.cutoffs else "")
        for exam_id, result in compute_exam_results(exams, tallies).items()
    }
    if splits and (average := compute_results("final", splits, {"": tallies}).models[0].avg_at_k):
        bounds = average.metrics["all"]
        low, high = f"{float(bounds.low):.3f}", f"{float(bounds.high):.3f}"
        scores["avg@k"] = DisplayedScore(low if bounds.final else f"{low}–{high}", "")
    return scores
