"""Compares a campaign's judges with people's marks, and with each other."""

from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

import orjson

from benchmarks.errors import InputError, quote_value
from benchmarks.metrics.aggregation import UNIT
from benchmarks.metrics.agreement import AgreementStats
from benchmarks.metrics.raters import RaterPair, RaterSummary, dump_stats
from grading.models import Campaign, JudgeRun, Solution
from grading.queries.judge_summaries import JUDGE_COMPARISON, Reference
from grading.queries.judges import JudgeCoverage, load_judge_coverage
from grading.queries.summaries import load_merged_values


class MedalRow(NamedTuple):
    """An attempt whose medal both a judge's and people's scores settle."""

    model: str
    exam: str
    medal: str
    score: str
    people_medal: str
    people_score: str


class DisagreementRow(NamedTuple):
    handle: str
    problem: str
    model: str
    sample: int
    score: Decimal
    people_scores: list[Decimal]
    error: float

    def dump(self) -> dict[str, Any]:
        return self._asdict() | {"score": float(self.score), "people_scores": list(map(float, self.people_scores))}


@dataclass(frozen=True)
class JudgeReport:
    """One judge or panel in `comparison`."""

    comparison: JudgeComparison
    name: str
    coverage: JudgeCoverage
    runs: list[JudgeRun]

    @property
    def stats(self) -> AgreementStats:
        return self.comparison.summary.get_stats(self.name)

    @property
    def position(self) -> int | None:
        """Its position among the chosen judges, from 1."""
        chosen = self.comparison.campaign.judges
        return chosen.index(self.name) + 1 if self.name in chosen else None

    @property
    def settings(self) -> dict[str, Any]:
        """Those of its latest run. They are empty for imported marks."""
        return self.runs[-1].settings if self.runs else {}

    @property
    def usage(self) -> dict[str, int]:
        names = "requests", "prompt_tokens", "cached_tokens", "completion_tokens"
        return {name: sum(getattr(run, name) for run in self.runs) for name in names}

    @property
    def tokens(self) -> int:
        return sum(run.tokens for run in self.runs)

    @cached_property
    def medals(self) -> list[MedalRow]:
        return [
            MedalRow(model, self.comparison.exam_keys[exam_id], *row)
            for model, value in self.comparison.values_by_model.items()
            for exam_id, name, *row in value["medals"]
            if name == self.name
        ]

    @cached_property
    def wrong_medals(self) -> list[MedalRow]:
        return [row for row in self.medals if row.medal != row.people_medal]

    def _list_stats(self, summaries: dict[str, RaterSummary]) -> list[tuple[str, AgreementStats]]:
        return [(key, stats) for key, summary in summaries.items() if (stats := summary.get_stats(self.name)).count]

    @property
    def by_exam(self) -> list[tuple[str, AgreementStats]]:
        return self._list_stats(self.comparison.summaries_by_exam)

    @property
    def by_model(self) -> list[tuple[str, AgreementStats]]:
        return self._list_stats(self.comparison.summaries_by_model)

    @cached_property
    def disagreements(self) -> list[DisagreementRow]:
        entries = self.comparison.summary.list_disagreements(self.name)
        solutions = Solution.objects.filter(pk__in=[entry.solution_id for entry in entries])
        keys = {pk: key for pk, *key in solutions.values_list("id", "handle", "problem__key", "model", "sample")}
        return [
            DisagreementRow._make(
                [*keys[pk], Decimal(score) / UNIT, [Decimal(other) / UNIT for other in others], error]
            )
            for error, pk, score, others in entries
            if pk in keys
        ]

    def dump(self) -> dict[str, Any]:
        summaries = self.comparison.summaries
        return {
            "name": self.name,
            **dump_stats(self.stats),
            "chosen": bool(self.position),
            "scored": self.coverage.scored,
            "prefilled": self.coverage.prefilled,
            "settings": self.settings,
            **self.usage,
            "by_marks": [
                {"marks": key, **dump_stats(summary.get_stats(self.name))} for key, summary in summaries.items()
            ],
            "by_exam": [{"exam": exam, **dump_stats(stats)} for exam, stats in self.by_exam],
            "by_model": [{"model": model, **dump_stats(stats)} for model, stats in self.by_model],
            "medals_compared": len(self.medals),
            "wrong_medals": [row._asdict() for row in self.wrong_medals],
            "disagreements": [row.dump() for row in self.disagreements],
        }


class JudgeComparison:
    """The judges of `campaign` against the marks that `reference` selects."""

    def __init__(self, campaign: Campaign, reference: str = Reference.UNAIDED) -> None:
        self.campaign, self.reference = campaign, Reference(reference)

    @cached_property
    def values_by_model(self) -> dict[str, Any]:
        """Each model's value of JUDGE_COMPARISON, in order of name."""
        values = load_merged_values(self.campaign, JUDGE_COMPARISON)
        return {model: orjson.loads(values[model]) for model in sorted(values)}

    @cached_property
    def exam_keys(self) -> dict[int, str]:
        return dict(self.campaign.exams.values_list("id", "key"))

    def _merge_models(self, reference: Reference) -> RaterSummary:
        return RaterSummary.merge([RaterSummary(**value[reference]) for value in self.values_by_model.values()])

    @cached_property
    def summary(self) -> RaterSummary:
        return self._merge_models(self.reference)

    @cached_property
    def summaries(self) -> dict[str, RaterSummary]:
        return {key.value: self.summary if key == self.reference else self._merge_models(key) for key in Reference}

    @cached_property
    def summaries_by_exam(self) -> dict[str, RaterSummary]:
        """These have only `rater_sums`."""
        groups = defaultdict(list)
        for value in self.values_by_model.values():
            for exam_id, rater_sums in value["by_exam"][self.reference]:
                groups[self.exam_keys[exam_id]].append(RaterSummary(rater_sums=rater_sums))
        return {exam: RaterSummary.merge(groups[exam]) for exam in sorted(groups)}

    @cached_property
    def summaries_by_model(self) -> dict[str, RaterSummary]:
        return {model: RaterSummary(**value[self.reference]) for model, value in self.values_by_model.items()}

    @property
    def solution_counts(self) -> dict[str, int]:
        """The number of solutions that have the marks of each Reference."""
        values = self.values_by_model.values()
        return {key.value: sum(value[key]["solution_count"] for value in values) for key in Reference}

    @cached_property
    def reports(self) -> list[JudgeReport]:
        """The judges, and then the panels that pre-fill any solution."""
        runs = defaultdict(list)
        for run in self.campaign.runs.filter(kind=JudgeRun.Kind.JUDGE).order_by("id"):
            runs[run.judge].append(run)
        coverages = sorted(load_judge_coverage(self.campaign).items(), key=lambda entry: entry[1].is_panel)
        return [
            JudgeReport(self, name, coverage, runs[name])
            for name, coverage in coverages
            if coverage.prefilled or not coverage.is_panel
        ]

    def get_report(self, name: str) -> JudgeReport:
        if report := next((report for report in self.reports if report.name == name), None):
            return report
        raise InputError(f"The campaign has no judge named {quote_value(name)}.")

    @cached_property
    def pairs(self) -> list[RaterPair]:
        """Each two judges. A panel is left out if it only repeats one judge's scores, as a panel of two does."""
        pairs, panels = self.summary.pairs, {report.name for report in self.reports if report.coverage.is_panel}
        repeated = panels & {name for pair in pairs if not pair.a_apart.count for name in (pair.a, pair.b)}
        return [pair for pair in pairs if not repeated & {pair.a, pair.b}]

    def dump(self) -> dict[str, Any]:
        people = dump_stats(self.summary.between_references)
        return {
            "marks": self.reference.value,
            "chosen": self.campaign.judges,
            "applied": self.campaign.selection_cursor is None,
            "judges": [report.dump() for report in self.reports if not report.coverage.is_panel],
            "panels": [report.dump() for report in self.reports if report.coverage.is_panel],
            "people": {key: value for key, value in people.items() if key != "bias"},
            "pairs": [pair.dump() for pair in self.pairs],
        }
