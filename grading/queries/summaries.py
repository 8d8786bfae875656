"""Reads the stored aggregates of a campaign, and recomputes the parts that triggers have marked as stale.

A read is therefore always current, and its cost depends on the writes since the last refresh.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import batched, chain
from typing import Any, NamedTuple

import orjson
from django.db import connection
from django.db.models import QuerySet

from benchmarks.exam import Exam, Problem
from grading.models import Campaign, Grade, Solution, StaleAttempt, Summary
from grading.models.exams import load_problems
from grading.models.summaries import ALL_MODELS, MAX_PROBLEM_ID
from grading.queries.problems import load_campaign_exams

MODELS_PER_QUERY = 50
PARTS_PER_QUERY = 500

type CountKey = tuple[Any, ...]
type CountEntry = tuple[str, int, CountKey, int]
"""A model, the id of a CampaignProblem, a key, and the amount to add to it."""
_dump_json = partial(json.dumps, separators=(",", ":"), sort_keys=True)


class CampaignLayout:
    """The problems and exams of a campaign, each loaded on first use."""

    def __init__(self, campaign: Campaign) -> None:
        self.campaign = campaign

    @cached_property
    def _problem_rows(self) -> list[tuple[int, int, str]]:
        return list(self.campaign.problems.values_list("id", "exam_id", "version_id"))

    @cached_property
    def exam_ids(self) -> dict[int, int]:
        """The id of each CampaignProblem's exam."""
        return {problem_id: exam_id for problem_id, exam_id, _ in self._problem_rows}

    @cached_property
    def problems(self) -> dict[int, Problem]:
        """The current version of each CampaignProblem, by its id."""
        return dict(zip(self.exam_ids, load_problems(row[2] for row in self._problem_rows), strict=True))

    @cached_property
    def exams(self) -> list[Exam]:
        return load_campaign_exams(self.campaign)


class AttemptSelection(NamedTuple):
    """Some models on some whole exams or, for a section of counts, on some problems."""

    layout: CampaignLayout
    problem_ids: list[int]
    models: Collection[str]

    @property
    def solutions(self) -> QuerySet[Solution]:
        return Solution.objects.filter(problem__in=self.problem_ids, model__in=self.models)

    @property
    def grades(self) -> QuerySet[Grade]:
        return Grade.objects.filter(solution__problem__in=self.problem_ids, solution__model__in=self.models)


@dataclass(frozen=True)
class Section:
    """One kind of aggregate. It may read only the tables in `summary_triggers.WATCHED_TABLES`."""

    name: str
    load_parts: Callable[[AttemptSelection], Mapping[tuple[str, int], Any]]
    """Returns a JSON value by (model, exam id), for each selected attempt that has one.

    For counts, it returns JSON text by (model, problem id), so that a change to one problem recomputes no other.
    """
    merge_parts: Callable[[CampaignLayout, Iterable[Any]], Any] | None
    """Returns the JSON value of a model from those of its attempts. None for counts, which are added up."""
    exam_id: int | None = None
    """The only exam that the section covers. Large parts have a section for each exam, so a read skips the rest."""

    @property
    def has_totals(self) -> bool:
        """Whether the values are counts, whose sums over all models are stored too."""
        return self.merge_parts is None


class SummaryValue(NamedTuple):
    """The JSON columns of a Summary."""

    merged: str
    parts: str


class Marker(NamedTuple):
    """The columns of a StaleAttempt. The defaults stand for a change to the whole attempt."""

    id: int = 0
    change_count: int = 0
    first_problem_id: int = 0
    last_problem_id: int = MAX_PROBLEM_ID

    @property
    def problem_range(self) -> range:
        return range(self.first_problem_id, self.last_problem_id + 1)


type Markers = Mapping[str, Mapping[int, Marker]]
"""By model, and then by exam id."""
type StaleFilter = Callable[[str, Collection[int]], bool]
"""Receives a stale model and the ids of its stale exams, and returns whether to recompute it."""


def select_all(model: str, exam_ids: Collection[int]) -> bool:
    return True


def _dump_counts(counts: Counter[CountKey]) -> list[list[Any]]:
    return sorted([*key, count] for key, count in counts.items() if count)


def _sum_counts(entries: Iterable[list[Any]]) -> Counter[CountKey]:
    counts: Counter[CountKey] = Counter()
    for *key, count in entries:
        counts[*key] += count
    return counts


def define_count_section(name: str, iter_counts: Callable[[AttemptSelection], Iterable[CountEntry]]) -> Section:
    """Return a section of the integer sums of the entries that `iter_counts` yields.

    A key is a tuple of strings and integers, and the keys must be mutually comparable. A problem's entries may
    depend on no other problem, and on no exam's cutoffs or sample plan.
    """

    def load_parts(selection: AttemptSelection) -> dict[tuple[str, int], Any]:
        counts: dict[tuple[str, int], Counter[CountKey]] = defaultdict(Counter)
        for model, problem_id, key, amount in iter_counts(selection):
            counts[model, problem_id][key] += amount
        return {key: _dump_json(part) for key, counter in counts.items() if (part := _dump_counts(counter))}

    return Section(name, load_parts, None)


def read_markers(rows: QuerySet[StaleAttempt]) -> dict[str, dict[int, Marker]]:
    markers: dict[str, dict[int, Marker]] = defaultdict(dict)
    for model, exam_id, *columns in rows.values_list("model", "exam_id", *Marker._fields):
        markers[model][exam_id] = Marker(*columns)
    return dict(markers)


def list_stale_attempts(campaign: Campaign) -> dict[str, dict[int, Marker]]:
    """Return the marker of each stale attempt, by model and then by exam id."""
    return read_markers(StaleAttempt.objects.filter(campaign_id=campaign.pk))


def _iter_selections(layout: CampaignLayout, section: Section, attempts: Markers) -> Iterator[AttemptSelection]:
    """Yield selections of exactly the stale parts of `section`. Models that have the same ones share a selection."""
    models_by_ranges = defaultdict(list)
    for model, markers in attempts.items():
        ranges = frozenset(
            (exam_id, (marker if section.has_totals else Marker()).problem_range)
            for exam_id, marker in markers.items()
            if section.exam_id in (None, exam_id)
        )
        if ranges:
            models_by_ranges[ranges].append(model)
    for ranges, models in models_by_ranges.items():
        by_exam = dict(ranges)
        problem_ids = [pk for pk, exam_id in layout.exam_ids.items() if pk in by_exam.get(exam_id, ())]
        model_count = max(MODELS_PER_QUERY, PARTS_PER_QUERY // max(len(problem_ids), 1))
        yield from (AttemptSelection(layout, problem_ids, batch) for batch in batched(models, model_count))


def select_summaries(campaign: Campaign, section: Section) -> QuerySet[Summary]:
    return Summary.objects.filter(campaign_id=campaign.pk, section=section.name)


def read_summaries(rows: QuerySet[Summary]) -> dict[str, SummaryValue]:
    return {model: SummaryValue(*columns) for model, *columns in rows.values_list("model", "merged", "parts")}


def read_merged_values(rows: QuerySet[Summary]) -> dict[str, str]:
    return dict(rows.values_list("model", "merged"))


def _recompute_counts(
    layout: CampaignLayout, section: Section, attempts: Markers, stored: Mapping[str, SummaryValue]
) -> dict[str, SummaryValue]:
    """Do the same as `recompute_summaries` for counts, which change by the differences in the stale problems."""
    values, problem_keys = {}, set(map(str, layout.exam_ids))
    for selection in _iter_selections(layout, section, attempts):
        new_parts = section.load_parts(selection)
        for model in selection.models:
            value = stored.get(model, SummaryValue("[]", "{}"))
            parts: dict[str, str] = orjson.loads(value.parts)
            latest = dict.fromkeys(parts.keys() - problem_keys)  # The problems that have left the campaign.
            latest |= {str(pk): new_parts.get((model, pk)) for pk in selection.problem_ids}
            if changed := {key: part for key, part in latest.items() if part != parts.get(key)}:
                counts = parse_counts(value.merged)
                counts.subtract(_sum_counts(chain(*(json.loads(parts.pop(key, "[]")) for key in changed))))
                parts |= (added := {key: part for key, part in changed.items() if part})
                counts.update(_sum_counts(chain(*map(json.loads, added.values()))))
                parts_json = orjson.dumps(parts, option=orjson.OPT_SORT_KEYS).decode()
                value = SummaryValue(_dump_json(_dump_counts(counts)), parts_json)
            if parts:
                values[model] = value
    return values


def recompute_summaries(
    layout: CampaignLayout, section: Section, attempts: Markers, stored: Mapping[str, SummaryValue]
) -> dict[str, SummaryValue]:
    """Return the value of each model in `attempts` that has one, from the tables for `attempts` and else `stored`."""
    if section.merge_parts is None:
        return _recompute_counts(layout, section, attempts, stored)
    parts_by_model = {}
    for model, exam_ids in attempts.items():
        parts = json.loads(stored[model].parts) if model in stored else {}
        parts_by_model[model] = {key: part for key, part in parts.items() if int(key) not in exam_ids}
    for selection in _iter_selections(layout, section, attempts):
        for (model, exam_id), part in section.load_parts(selection).items():
            parts_by_model[model][str(exam_id)] = part
    return {
        model: SummaryValue(_dump_json(section.merge_parts(layout, parts.values())), _dump_json(parts))
        for model, parts in parts_by_model.items()
        if parts
    }


@lru_cache(1024)
def _subtract_counts(new_json: str, old_json: str) -> list[tuple[CountKey, int]]:
    """Return the nonzero differences between two merged values. Each read repeats them until a refresh."""
    counts = parse_counts(new_json)
    counts.subtract(parse_counts(old_json))
    return [(key, count) for key, count in counts.items() if count]


def _adjust_totals(stored: Mapping[str, str], current: Mapping[str, SummaryValue]) -> Counter[CountKey]:
    """Return the totals in `stored`, which has merged values, with its models' values replaced by `current`."""
    totals = parse_counts(stored.get(ALL_MODELS, "[]"))
    for model in (stored.keys() | current.keys()) - {ALL_MODELS}:
        old_json, new_json = stored.get(model, "[]"), current[model].merged if model in current else "[]"
        for key, difference in _subtract_counts(new_json, old_json) if new_json != old_json else ():
            totals[key] += difference
    return Counter({key: count for key, count in totals.items() if count})


def dump_totals(stored: Mapping[str, str], current: Mapping[str, SummaryValue]) -> SummaryValue:
    """Return the value of the ALL_MODELS row after the other merged values in `stored` are replaced by `current`."""
    return SummaryValue(_dump_json(_dump_counts(_adjust_totals(stored, current))), "{}")


def parse_counts(merged_json: str) -> Counter[CountKey]:
    return _sum_counts(json.loads(merged_json))


class _RecomputedModel(NamedTuple):
    markers: Mapping[int, Marker]
    values: dict[str, SummaryValue | None]
    """By section name."""


@lru_cache(4)
def _get_cache(campaign_seed: str) -> dict[str, _RecomputedModel]:
    """Return the mutable cache, by stale model, of the campaign with the unique `campaign_seed`."""
    return {}


def _load_stale_values(
    campaign: Campaign, section: Section, is_selected: StaleFilter = select_all
) -> dict[str, SummaryValue | None]:
    """Return the current value of each stale model that `is_selected` accepts.

    A value is reused while the model's markers are unchanged, since any write or refresh changes them.
    """
    attempts = list_stale_attempts(campaign)
    # After a rollback, other writes could give a marker the same columns again.
    cache = {} if connection.in_atomic_block else _get_cache(campaign.seed)
    entries = {model: entry for model, entry in cache.copy().items() if entry.markers == attempts.get(model)}
    entries |= {model: _RecomputedModel(attempts[model], {}) for model in attempts.keys() - entries.keys()}
    cache.clear()
    cache |= entries
    selected = [
        model
        for model, markers in attempts.items()
        if is_selected(model, markers.keys())
        and (not section.has_totals or any(marker.problem_range for marker in markers.values()))
    ]
    if missing := {model: attempts[model] for model in selected if section.name not in entries[model].values}:
        stored = read_summaries(select_summaries(campaign, section).filter(model__in=missing))
        values = recompute_summaries(CampaignLayout(campaign), section, missing, stored)
        for model in missing:
            entries[model].values[section.name] = values.get(model)
    return {model: entries[model].values[section.name] for model in selected}


# Each reader lists the markers first, and then reads the stored rows in one statement. An attempt that had no marker
# is at least that recent in those rows, so a concurrent refresh needs no transaction.
def load_summaries(campaign: Campaign, section: Section, model: str | None = None) -> dict[str, SummaryValue]:
    """Return the current value of `section` for each model that has one, or only for `model`."""
    stale = _load_stale_values(campaign, section, lambda name, _: model in (None, name))
    rows = select_summaries(campaign, section).exclude(model__in=[ALL_MODELS, *stale])
    stored = read_summaries(rows if model is None else rows.filter(model=model))
    return stored | {name: value for name, value in stale.items() if value}


def load_merged_values(campaign: Campaign, section: Section, is_selected: StaleFilter = select_all) -> dict[str, str]:
    """Return the `merged` column of `load_summaries`, without reading the parts of the models that are current.

    A stale model that `is_selected` rejects has its stored value, if any.
    """
    stale = _load_stale_values(campaign, section, is_selected)
    stored = read_merged_values(select_summaries(campaign, section).exclude(model__in=[ALL_MODELS, *stale]))
    return stored | {name: value.merged for name, value in stale.items() if value}


def load_exam_parts(
    campaign: Campaign, section: Section, exam_ids: set[int], models: Collection[str] | None = None
) -> dict[tuple[str, int], Any]:
    """Return the current parts of `section` for `exam_ids`, by model and exam id, of all models or only of `models`."""
    stale = _load_stale_values(
        campaign, section, lambda name, ids: (models is None or name in models) and not exam_ids.isdisjoint(ids)
    )
    rows = select_summaries(campaign, section).exclude(model__in=stale)
    stored = read_summaries(rows if models is None else rows.filter(model__in=models))
    return {
        (model, int(key)): part
        for model, value in (stored | stale).items()
        if value
        for key, part in json.loads(value.parts).items()
        if int(key) in exam_ids
    }


def count_stale_attempts(campaign: Campaign) -> int:
    return StaleAttempt.objects.filter(campaign_id=campaign.pk).count()


def load_totals(campaign: Campaign, section: Section, model: str | None = None) -> Counter[CountKey]:
    """Return the current counts in `section`, summed over all models or only of `model`."""
    if model is not None:
        value = load_summaries(campaign, section, model).get(model)
        return parse_counts(value.merged if value else "[]")
    stale = _load_stale_values(campaign, section)
    stored = read_merged_values(select_summaries(campaign, section).filter(model__in=[ALL_MODELS, *stale]))
    return _adjust_totals(stored, {name: value for name, value in stale.items() if value})
