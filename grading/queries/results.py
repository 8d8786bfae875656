"""A campaign's results, from its summaries."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cache, partial
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import BigIntegerField, Count, QuerySet, Sum
from django.db.models.functions import Cast

from benchmarks.errors import InputError, format_list, quote_value
from benchmarks.exam import Exam, Problem, SolutionKey
from benchmarks.metrics import serialization
from benchmarks.metrics.aggregation import UNIT, ScoreRow, Tally, aggregate_rows
from benchmarks.metrics.comparison import MedalPair, ModelComparison, compare_models, iter_medal_pairs
from benchmarks.metrics.results import BASES, ModelResult, Results, compute_results, filter_by_measure
from grading.models import Campaign, CampaignExam, Solution
from grading.queries.judges import count_prefills
from grading.queries.problems import load_campaign_exams
from grading.queries.solution_counts import list_model_names as list_model_names
from grading.queries.solutions import select_in_storage_order
from grading.queries.summaries import AttemptSelection, CampaignLayout, Section, SummaryValue, load_summaries

SCORE_COLUMNS = {"final": "score", "suggested": "suggested_score"}
OPTION_COLUMNS = {"final": "option", "suggested": "suggested_option"}
MAX_CACHE_ENTRIES = 4


def iter_score_rows(
    campaign: Campaign,
    basis: str = "final",
    *,
    models: Collection[str] | None = None,
    problems: Collection[str] | None = None,
) -> Iterator[ScoreRow]:
    selected = campaign.problems.all() if problems is None else campaign.problems.filter(key__in=problems)
    keys = dict(selected.values_list("id", "key"))
    solutions = Solution.objects.filter(problem__in=list(keys))
    return _read_score_rows(solutions if models is None else solutions.filter(model__in=models), keys, basis)


def _read_score_rows(solutions: QuerySet[Solution], keys: Mapping[int, str], basis: str) -> Iterator[ScoreRow]:
    """Yield a row for each of `solutions`. `keys` has the key of each of their problems, by id."""
    if not keys:
        return
    columns = "problem_id", "model", "sample", SCORE_COLUMNS[basis], OPTION_COLUMNS[basis], "options_shown", "text_id"
    sql, parameters = select_in_storage_order(solutions).values_list(*columns).query.sql_with_params()
    # The ORM would convert each value of each row, which takes longer than all the rest. Scores repeat.
    to_decimal = cache(lambda units: None if units is None else Decimal(units) / UNIT)
    with connection.chunked_cursor() as cursor:
        cursor.execute(sql, parameters)
        while batch := cursor.fetchmany(2000):
            for problem, name, sample, score, option, options_shown, text in batch:
                yield keys[problem], name, sample, to_decimal(score), option if text else 0, options_shown


def _load_tally_parts(basis: str, selection: AttemptSelection) -> dict[tuple[str, int], dict[str, Any]]:
    """Return the serialized equivalent of `aggregate_rows(iter_score_rows(...))`, by model and exam id.

    Problems without options are aggregated in the database, which is faster.
    """
    layout, score = selection.layout, Cast(SCORE_COLUMNS[basis], BigIntegerField())
    problems = {pk: layout.problems[pk] for pk in selection.problem_ids}
    with_options = {pk: problem.id for pk, problem in problems.items() if problem.options}
    choices = Solution.objects.filter(problem__in=with_options, model__in=selection.models)
    tallies = aggregate_rows(_read_score_rows(choices, with_options, basis))
    # Squares in two parts, since squares of integer millionths would overflow the database's integers.
    squares = {"high": Sum(score * (score / UNIT)), "low": Sum(score * (score % UNIT))}
    others = Solution.objects.filter(problem__in=problems.keys() - with_options, model__in=selection.models)
    sums: Iterable[Any] = others.values_list("problem_id", "model").annotate(
        samples=Count("id"), answered=Count("text"), scored=Count(score), total=Sum(score), **squares
    )
    for pk, name, samples, answered, scored, total, high, low in sums:
        problem_tally = Tally(samples, scored, total, high * UNIT + low) if scored else Tally(samples)
        problem_tally.no_answers = samples - answered
        tallies[name][problems[pk].id] = problem_tally
    exam_ids = {problem.id: layout.exam_ids[pk] for pk, problem in problems.items()}
    parts: dict[tuple[str, int], dict[str, Any]] = defaultdict(dict)
    for name, model_tallies in tallies.items():
        for key, problem_tally in model_tallies.items():
            parts[name, exam_ids[key]][key] = serialization.dump_tally(problem_tally)
    return parts


def _compute_model_result(exams: Sequence[Exam], model: str, parts: Iterable[Any]) -> ModelResult:
    return compute_results("", exams, {model: serialization.load_tallies(parts)}).models[0]


def _merge_tally_parts(layout: CampaignLayout, parts: Iterable[Any]) -> dict[str, Any]:
    return serialization.dump_model_result(_compute_model_result(layout.exams, "", parts))


RESULT_SECTIONS = {
    basis: Section(f"{basis} results", partial(_load_tally_parts, basis), _merge_tally_parts) for basis in BASES
}


def load_tallies(campaign: Campaign, basis: str = "final", model: str | None = None) -> dict[str, dict[str, Tally]]:
    """Return the stored equivalent of `aggregate_rows(iter_score_rows(...))`, by model and then by problem id."""
    summaries = load_summaries(campaign, RESULT_SECTIONS[basis], model)
    return {name: serialization.load_tallies(json.loads(value.parts).values()) for name, value in summaries.items()}


class _CacheEntry(NamedTuple):
    log_length: int
    exams: list[Exam]
    summaries: dict[str, SummaryValue]
    results: Results


_CACHE: dict[tuple[str, str], _CacheEntry] = {}
"""Keyed by the campaign's seed, which is unique, and the basis."""


def _load_cache_entry(
    campaign: Campaign, basis: str, log_length: int, model: str | None = None, cached: _CacheEntry | None = None
) -> _CacheEntry:
    """Load the results from the summaries, and reuse each model of `cached` whose summary is unchanged."""
    summaries = load_summaries(campaign, RESULT_SECTIONS[basis], model)
    exams = load_campaign_exams(campaign)
    get_measure_exams = cache(partial(filter_by_measure, exams))
    scored_exams = {exam.id: exam for exam in get_measure_exams("points")}

    def parse_summary(name: str) -> ModelResult:
        merged, parts = summaries[name]
        return serialization.load_model_result(
            name,
            json.loads(merged),
            scored_exams,
            lambda measure: _compute_model_result(get_measure_exams(measure), name, json.loads(parts).values()),
        )

    reused = {}
    if cached and cached.exams == exams:
        reused = {m.model: m for m in cached.results.models if summaries.get(m.model) == cached.summaries[m.model]}
    models = [reused.get(name) or parse_summary(name) for name in sorted(summaries)]
    judges = count_prefills(campaign, model) if basis == "suggested" else None
    return _CacheEntry(log_length, exams, summaries, Results(basis, list(scored_exams.values()), models, judges=judges))


def get_results(campaign: Campaign, basis: str = "final", *, model: str | None = None) -> Results:
    """Return the results of every model, or only of `model`. The value is cached and shared: do not mutate it."""
    if model is not None or connection.in_atomic_block:  # A transaction may see writes that it has not logged yet.
        return _load_cache_entry(campaign, basis, 0, model).results
    # Read before the summaries, so that a change made meanwhile is read again next time.
    log_length = Campaign.objects.values_list("log_length", flat=True).get(pk=campaign.pk)
    key = campaign.seed, basis
    cached = _CACHE.get(key)
    if not cached or cached.log_length != log_length:
        cached = _load_cache_entry(campaign, basis, log_length, cached=cached)
    _CACHE.pop(key, None)
    for oldest in list(_CACHE)[: 1 - MAX_CACHE_ENTRIES]:
        _CACHE.pop(oldest, None)
    _CACHE[key] = cached
    return cached.results


def load_model_result(campaign: Campaign, basis: str, model: str) -> ModelResult:
    if models := get_results(campaign, basis, model=model).models:
        return models[0]
    names = list_model_names(campaign)
    hint = f"The models are: {format_list(names, 10)}." if names else "There are none yet."
    raise InputError(f"The campaign has no model named {quote_value(model)}. {hint}")


def load_model_comparison(campaign: Campaign, basis: str, a: str, b: str) -> ModelComparison:
    if basis not in BASES:
        raise InputError("Models are compared on final marks or the judge's, not on estimates.")
    if a == b:
        raise InputError("Choose two different models.")
    return compare_models(basis, load_model_result(campaign, basis, a), load_model_result(campaign, basis, b))


def load_medal_pairs(campaign: Campaign, final: Results) -> list[MedalPair]:
    if not any(result.medal for model in final.models for result in model.exams.values()):
        return []
    return list(iter_medal_pairs(final, get_results(campaign, "suggested")))


def find_missing_solutions(campaign: Campaign, problems: Sequence[Problem], model: str) -> list[SolutionKey]:
    """Return the solutions that `model` lacks, if each of `problems` should have the same sample numbers."""
    rows = campaign.problems.filter(key__in=[problem.id for problem in problems])
    present = set(Solution.objects.filter(problem__in=rows, model=model).values_list("problem__key", "sample"))
    samples = sorted({sample for _, sample in present})
    expected = ((problem.id, sample) for problem in problems for sample in samples)
    return [SolutionKey(problem, model, sample) for problem, sample in expected if (problem, sample) not in present]


def load_scored_exams(campaign: Campaign) -> list[tuple[Exam, CampaignExam]]:
    """Return the exams scored in points, each with the row that stores its cutoffs and their source."""
    exams = filter_by_measure(load_campaign_exams(campaign), "points")
    rows = {row.key: row for row in campaign.exams.all()}
    return [(exam, rows[exam.id]) for exam in exams]
