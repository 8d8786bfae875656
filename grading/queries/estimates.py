"""A campaign's estimates, and how much more marking they need."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import orjson

from benchmarks.estimates.results import Estimates, dump_estimates
from benchmarks.metrics.results import filter_by_measure
from grading.models import Campaign
from grading.queries.estimate_summaries import ModelSummary, load_model_summaries
from grading.queries.problems import load_campaign_exams
from grading.queries.progress import compute_seconds_per_grade
from grading.queries.sampling import count_blocked_solutions


def load_estimates(campaign: Campaign, summaries: Iterable[ModelSummary]) -> Estimates:
    """Return the estimates of the models in `summaries`."""
    exams = filter_by_measure(load_campaign_exams(campaign), "points")
    return Estimates(exams, [summary.load_estimates() for summary in summaries])


def get_estimates(campaign: Campaign) -> Estimates:
    return load_estimates(campaign, load_model_summaries(campaign))


def serialize_estimates(campaign: Campaign) -> bytes:
    """Return `get_estimates(campaign).dump()` as JSON, without decoding each model's stored JSON."""
    models = [orjson.Fragment(summary.serialize_for_api()) for summary in load_model_summaries(campaign)]
    return orjson.dumps(dump_estimates(models))


@dataclass(frozen=True)
class SamplingForecast:
    """The state of a campaign's sampling and the grading work that remains."""

    settles_medals: bool
    medals: dict[str, int]
    """The number of open, settled, firm and certain medals."""
    unfinished: int
    """The number of attempts that need more grading, including those with no medal to settle."""
    solutions: int
    final: int
    disputed: int
    skipped: int
    """`disputed` and `skipped` count only solutions that were queued for grading."""
    open_draws: int
    """The number of drawn solutions that need a grade."""
    graded_once: int
    """The number of `open_draws` that have one of their two grades."""
    unjudged: int
    grades: int
    """The forecast number of further grades that the unfinished attempts need."""
    seconds: float | None

    @property
    def all_medals(self) -> int:
        return sum(self.medals.values())

    @property
    def settled_medals(self) -> int:
        return self.all_medals - self.medals["open"]


def compute_sampling_forecast(campaign: Campaign, summaries: Iterable[ModelSummary]) -> SamplingForecast:
    counts = Counter[str]()
    for summary in summaries:
        counts.update(summary.counts)
    # Under sampling, the draws of finished attempts stay in the queue too.
    pending_grades = counts["pending_grades" if campaign.settles_medals else "unfinished_pending_grades"]
    grades = round(counts["future_draws"] * (1 + campaign.double_share)) + pending_grades
    seconds_per_grade = compute_seconds_per_grade(campaign)
    disputed, skipped = count_blocked_solutions(campaign)
    return SamplingForecast(
        settles_medals=campaign.settles_medals,
        medals={name: counts[name] for name in ("open", "settled", "firm", "certain")},
        unfinished=counts["unfinished"],
        solutions=counts["solutions"],
        final=counts["final"],
        disputed=disputed,
        skipped=skipped,
        open_draws=counts["open_draws"],
        graded_once=counts["graded_once"],
        unjudged=counts["unjudged"],
        grades=grades,
        seconds=seconds_per_grade and grades * seconds_per_grade,
    )
