"""A campaign's named judges, and their current suggestions."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from django.db.models import Count, F, Min, Q, QuerySet

from benchmarks.errors import InputError, format_list, quote_value
from benchmarks.text import clean_name
from grading.models import Campaign, Suggestion
from grading.queries.summaries import (
    AttemptSelection,
    CountKey,
    define_count_section,
    load_totals,
)

RULES_JUDGE = "rules"
"""The value of `Suggestion.judge` when the answer checker made the suggestion without a model."""
PROMPT_VERSION = 4
"""The version of `llm.prompt`. It is part of a judge's identity, so raise it with any change to the prompt."""
IS_VALID = Q(version=F("solution__problem__version"))
HAS_PREFILLED = Q(trial=False) | Q(selected__isnull=False)
"""Matches a suggestion that is, or once was, its solution's pre-fill."""


class JudgeCoverage(NamedTuple):
    """Counts of the solutions that a judge or a panel has a score for."""

    is_panel: bool
    scored: int
    prefilled: int
    """Those whose pre-fill it is."""


def find_panel_names(suggestion_ids: Collection[int]) -> set[str]:
    """Return the names of the panels among the authors of `suggestion_ids`."""
    rows = Suggestion.objects.filter(pk__in=suggestion_ids).values_list("judge", "panel")
    return {judge for judge, panel in rows if panel}


def find_panel_with_judge(suggestion_id: int | None, judge: str) -> str | None:
    """Return the panel's name if suggestion `suggestion_id` is a median that rests on a suggestion of `judge`."""
    name, panel = Suggestion.objects.filter(pk=suggestion_id or 0).values_list("judge", "panel").first() or (None, None)
    return name if panel and Suggestion.objects.filter(pk__in=panel["sources"], judge=judge).exists() else None


def list_attempt_suggestions(selection: AttemptSelection) -> QuerySet[Suggestion]:
    return Suggestion.objects.filter(solution__problem__in=selection.problem_ids, solution__model__in=selection.models)


def _iter_judge_counts(selection: AttemptSelection) -> Iterator[tuple[str, int, CountKey, int]]:
    suggestions = list_attempt_suggestions(selection)
    is_scored = Q(score__isnull=False)
    groups = suggestions.values_list("solution__model", "solution__problem", "judge").annotate(
        first_id=Min("id"),
        scored=Count("solution", distinct=True, filter=is_scored & IS_VALID),
        prefilled=Count("id", filter=is_scored & Q(solution__suggestion=F("id"))),
    )
    rows = list(groups)
    panel_names = find_panel_names({judge: first_id for _, _, judge, first_id, _, _ in rows}.values())
    for model, problem_id, judge, _, scored, prefilled in rows:
        yield model, problem_id, (judge, "panel" if judge in panel_names else "judge"), 1
        yield model, problem_id, (judge, "scored"), scored
        yield model, problem_id, (judge, "prefilled"), prefilled


JUDGE_COUNTS = define_count_section("judge counts", _iter_judge_counts)


def load_judge_coverage(campaign: Campaign, model: str | None = None) -> dict[str, JudgeCoverage]:
    """Return the coverage of each judge and panel that has a suggestion in `campaign`, or for `model`, by name."""
    counts = load_totals(campaign, JUDGE_COUNTS, model)
    return {
        name: JudgeCoverage(not counts[name, "judge"], counts[name, "scored"], counts[name, "prefilled"])
        for name in sorted({name for name, _ in counts})
    }


def count_prefills(campaign: Campaign, model: str | None = None) -> dict[str, int]:
    """Return the number of suggested scores in the results by judge or panel, sorted by name."""
    return {name: entry.prefilled for name, entry in load_judge_coverage(campaign, model).items() if entry.prefilled}


def list_judge_names(campaign: Campaign) -> list[str]:
    """Return the sorted names of the judges that have a suggestion in `campaign`. A panel is not a judge."""
    return [name for name, coverage in load_judge_coverage(campaign).items() if not coverage.is_panel]


def require_judges(campaign: Campaign, names: Sequence[str]) -> list[str]:
    """Return `names` cleaned and without duplicates. Raise InputError unless each is a judge of `campaign`."""
    names, known = list(dict.fromkeys(clean_name(name, "judge's name") for name in names)), list_judge_names(campaign)
    if unknown := [name for name in names if name not in known]:
        hint = f"The judges are: {format_list(known, 10)}." if known else "There are none yet."
        raise InputError(f"The campaign has no judge named {quote_value(unknown[0])}. {hint}")
    return names


def list_valid_suggestions(solution_ids: Collection[int]) -> QuerySet[Suggestion]:
    """Return the suggestions for the current problem versions, oldest first. A judge's last one is its current one."""
    return Suggestion.objects.filter(IS_VALID, solution__in=solution_ids).order_by("id")


def load_example_digests(campaign: Campaign) -> dict[str, set[tuple[str, str]]]:
    """Return the problem id and text digest of each solution in a judge's prompt, by the name of the judge."""
    runs = campaign.runs.filter(settings__has_key="precedents").values_list("judge", "settings__precedents")
    return {judge: {(entry["problem"], entry["digest"]) for entry in precedents} for judge, precedents in runs}
