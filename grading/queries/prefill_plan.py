"""Decides which named judge a prefill run belongs to, and which solutions it covers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, TypedDict, Unpack

from django.db.models import Exists, F, Max, OuterRef, Q, QuerySet

from benchmarks.errors import InputError, format_list, quote_value
from benchmarks.text import clean_name
from grading.models import Campaign, CampaignProblem, JudgeRun, Solution, Suggestion
from grading.providers.config import ModelConfig
from grading.queries.judges import IS_VALID, PROMPT_VERSION, RULES_JUDGE, load_judge_coverage
from grading.queries.precedents import select_precedents
from grading.queries.prefill import (
    NEEDS_CONFIRMATION,
    compute_prefill_coverage,
    has_scores_to_confirm,
    list_prefill_runs,
)
from grading.queries.problems import get_campaign_exam
from grading.queries.solutions import filter_by_campaign_unindexed

MAX_RANDOM_COUNT = 10**9
MIN_SOLUTIONS_PER_RANDOM = 20
"""With this many solutions for each one to select at random, reading in handle order is faster than sorting."""
NON_IDENTIFYING_SETTINGS = ("max_tokens", "header_names")
"""A judge keeps its name when these change, so that a reply that was cut off can be retried."""


class RunOptions(TypedDict, total=False):
    again: bool
    """Also replace existing suggestions."""
    trial: bool
    precedents: bool
    """Show the judge each problem's rulings and corrected marks, and cover only the problems that have any."""
    name: str | None
    """The judge's name, instead of one that is derived from its model."""
    exam: str | None
    problems: Sequence[str]
    marked: bool
    """Only solutions that have a grade."""
    random: int | None
    """Only this many of the selected solutions. They are the same for every judge."""


SCOPE_OPTIONS = ("precedents", "exam", "problems", "marked", "random")


class UnchosenJudge(InputError):
    """The campaign has chosen other judges than the one of a run that is not a trial."""


@dataclass(frozen=True)
class PrefillPlan:
    kind: JudgeRun.Kind
    name: str
    settings: dict[str, Any]
    trial: bool
    replaces: int | None
    """The id of the newest suggestion that the run replaces."""
    is_resumed: bool
    is_partial: bool
    """Whether options restrict the run to a part of the campaign."""
    solutions: QuerySet[Solution]
    reusable: QuerySet[Suggestion]
    """The judge's stored trial suggestions that can pre-fill a solution without a request."""
    campaign: Campaign
    is_whole_prefill: bool
    """Whether a judge covers every solution that lacks a pre-fill or, with `replaces`, every solution with a text."""

    def select_current_solutions(self) -> QuerySet[Solution]:
        """Return `solutions` for immediate use, with a redundant filter that selects an index where there is one."""
        if self.is_whole_prefill and self.replaces is None and not has_scores_to_confirm(self.campaign):
            return self.solutions.filter(suggested_score=None)
        return self.solutions

    def count_solutions(self) -> int:
        """Return the number of `solutions`, from the summaries where they determine it."""
        if not self.is_whole_prefill or (self.replaces is None and has_scores_to_confirm(self.campaign)):
            return self.solutions.count()
        coverage = compute_prefill_coverage(self.campaign)
        return coverage.lacking + (0 if self.replaces is None else coverage.prefilled)


def _get_identity(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in NON_IDENTIFYING_SETTINGS}


def _resolve_name(campaign: Campaign, settings: Mapping[str, Any], requested: str | None) -> str:
    """Return the name of the judge with `settings`: `requested`, its existing name, or its model's with a number."""
    runs = list(list_prefill_runs(campaign).filter(kind=JudgeRun.Kind.JUDGE).values_list("judge", "settings"))
    names = [name for name, other in runs if _get_identity(other) == _get_identity(settings)]
    if names and not requested:
        return str(next((name for name in names if name in campaign.judges), names[0]))
    taken = {RULES_JUDGE, *(name for name, _ in runs), *load_judge_coverage(campaign)} - set(names)
    if not requested:
        candidates = chain([settings["model"]], (f"{settings['model']}#{number}" for number in count(2)))
        return next(name for name in candidates if name not in taken)
    if (name := clean_name(requested, "judge's name")) in taken:
        raise InputError(
            f"The name {quote_value(name)} belongs to a judge with another model, settings, guidance or prompt. "
            "Choose another name."
        )
    return name


def _select_problems(campaign: Campaign, options: RunOptions) -> QuerySet[CampaignProblem]:
    problems = campaign.problems.all()
    if exam := options.get("exam"):
        problems = problems.filter(exam=get_campaign_exam(campaign, exam))
    if keys := [clean_name(key, "problem's id") for key in options.get("problems") or ()]:
        known = set(problems.values_list("key", flat=True))
        if unknown := [key for key in keys if key not in known]:
            raise InputError(f"{exam or 'The campaign'} has no problem {quote_value(unknown[0])}.")
        problems = problems.filter(key__in=set(keys))
    return problems


def _build_settings(campaign: Campaign, judge: ModelConfig | None, options: RunOptions) -> dict[str, Any]:
    """Return the value of `JudgeRun.settings`. An interrupted run's precedents are kept, so that it can resume."""
    if not judge:
        if options.get("precedents") or options.get("name"):
            raise InputError("Precedents and a name apply to a judge, not to a run of the rules alone.")
        return {}
    settings = {"model": judge.model, "prompt_version": PROMPT_VERSION, "guidance": campaign.guidance, **judge.sampling}
    if not options.get("precedents"):
        return settings
    if not (precedents := select_precedents(_select_problems(campaign, options))):
        raise InputError("There is no precedent yet: no ruling, and no final marks that correct a pre-fill.")
    if (run := list_prefill_runs(campaign).filter(settings__has_key="precedents").first()) and run.unfinished_count:
        previous = run.settings["precedents"]
        if {record["problem"] for record in previous} == {record["problem"] for record in precedents}:
            precedents = previous
    return settings | {"precedents": precedents}


def _select_scope(campaign: Campaign, settings: Mapping[str, Any], options: RunOptions) -> QuerySet[Solution]:
    size = options.get("random")
    if size is not None and not 1 <= size <= MAX_RANDOM_COUNT:
        raise InputError(f"The number of random solutions must be from 1 to {MAX_RANDOM_COUNT:,}, not {size}.")
    solutions = Solution.objects.exclude(text=None)
    if options.get("exam") or options.get("problems"):
        solutions = solutions.filter(problem__in=_select_problems(campaign, options))
    elif size and campaign.solutions.all()[MIN_SOLUTIONS_PER_RANDOM * size :].exists():
        # The database then reads the index of handles up to `size` matches, and does not sort the campaign.
        solutions = filter_by_campaign_unindexed(solutions, campaign)
    else:
        solutions = solutions.filter(campaign=campaign)
    if precedents := settings.get("precedents"):
        solutions = solutions.filter(problem__key__in={record["problem"] for record in precedents})
    if options.get("marked"):
        solutions = solutions.filter(graders__gt=0)
    if size is None:
        return solutions
    return Solution.objects.filter(pk__in=solutions.order_by("handle").values("id")[:size])  # Handles are random.


def _find_resumable_run(campaign: Campaign, name: str, settings: Mapping[str, Any], trial: bool) -> JudgeRun | None:
    """Return the judge's latest run that replaces suggestions, if it is incomplete and has `settings`."""
    runs = list_prefill_runs(campaign).exclude(replaces=None).filter(trial=trial)
    is_separate = trial or bool(campaign.judges) or not settings
    run = (runs.filter(judge=name) if is_separate else runs.filter(kind=JudgeRun.Kind.JUDGE)).first()
    if run and settings and "model" not in run.settings:  # The first release stored no model or prompt version here.
        is_same_judge = run.settings | {"model": run.judge, "prompt_version": PROMPT_VERSION} == settings
        return run if is_same_judge and run.unfinished_count else None
    if not run or (run.judge, run.settings) != (name, settings):
        return None
    # A run that finished with only failures is not resumed, or one permanent failure would block judging again.
    has_progress = run.failed and (run.done or run.stopped)
    is_incomplete = run.unfinished_count or (
        has_progress and (is_separate or campaign.solutions.filter(suggestion_id__lte=run.replaces).exists())
    )
    return run if is_incomplete else None


def _build_prefill_filter(*, rules_only: bool, replaces: int | None) -> Q:
    """Match the solutions whose pre-fill a run makes or replaces.

    A judge processes every solution with no suggested score, or with one that it must confirm. With `rules_only`, a
    judge's suggestion is never replaced. `replaces` adds the solutions whose suggestion id is at most that value.
    """
    is_unscored = Q(suggested_score=None)  # The condition of the index `lacking_prefill`.
    condition = is_unscored & Q(suggestion=None) if rules_only else is_unscored | NEEDS_CONFIRMATION
    if replaces is not None:
        condition |= Q(suggestion_id__lte=replaces, **({"suggestion__judge": RULES_JUDGE} if rules_only else {}))
    return condition


def _build_unscored_filter(name: str, replaces: int | None) -> Q:
    """Match the solutions that have no score after `replaces`, either from the judge `name` or settled by the rules."""
    scored = Suggestion.objects.filter(
        Q(judge=name) | Q(judge=RULES_JUDGE, needs_judge=False),
        solution=OuterRef("pk"),
        version=OuterRef("problem__version"),
        score__isnull=False,
        pk__gt=replaces or 0,
    )
    return ~Q(Exists(scored))


def plan_prefill(
    campaign: Campaign, judge: ModelConfig | None, settings: dict[str, Any] | None = None, **options: Unpack[RunOptions]
) -> PrefillPlan:
    """Return the plan for a run of `judge`, or of the rules alone if it is None. `settings` are an earlier plan's."""
    trial, settings = options.get("trial", False), settings or _build_settings(campaign, judge, options)
    name = _resolve_name(campaign, settings, options.get("name")) if judge else RULES_JUDGE
    if judge and campaign.judges and not trial and name not in campaign.judges:
        raise UnchosenJudge(
            f"The campaign pre-fills from {format_list(campaign.judges, 10)}, but with its current settings and "
            f"guidance this judge is {name}. Run it as a trial, and then choose it."
        )
    is_separate = trial or bool(judge and campaign.judges)
    replaces, resumable = None, None
    if options.get("again") or (options.get("precedents") and not is_separate):
        # A resumed run keeps its original limit, so that the suggestions it has made are not paid for twice.
        resumable = _find_resumable_run(campaign, name, settings, trial)
        replaces = resumable.replaces if resumable else Suggestion.objects.aggregate(newest=Max("id"))["newest"] or 0
    scope, reusable = _select_scope(campaign, settings, options), Suggestion.objects.none()
    if is_separate:
        solutions = scope.filter(_build_unscored_filter(name, replaces))
    else:
        solutions = scope.filter(_build_prefill_filter(rules_only=not judge, replaces=replaces))
    if judge and not trial and replaces is None:
        reusable = Suggestion.objects.filter(IS_VALID, judge=name, score__isnull=False, trial=True)
        is_newer = Q(solution__suggestion=None) | Q(pk__gt=F("solution__suggestion"))
        reusable = (
            reusable.filter(is_newer, solution__in=scope) if is_separate else reusable.filter(solution__in=solutions)
        )
    kind = JudgeRun.Kind.JUDGE if judge else JudgeRun.Kind.RULES
    is_partial = any(map(options.get, SCOPE_OPTIONS))
    is_whole = bool(judge) and not (is_separate or is_partial or resumable or settings.get("precedents"))
    return PrefillPlan(
        kind, name, settings, trial, replaces, bool(resumable), is_partial, solutions, reusable, campaign, is_whole
    )
