"""Records that a model gave no answer, and undoes such a record."""

from collections.abc import Collection
from functools import partial

from benchmarks.errors import InputError, quote_value
from benchmarks.exam import SolutionKey
from benchmarks.scoring import NO_ANSWER
from grading.actions.batches import optimistic_transaction
from grading.actions.grades import clean_note
from grading.actions.transaction import campaign_transaction
from grading.audit.events import EventKind
from grading.models import Campaign, Role, Solution
from grading.models.solutions import generate_handle
from grading.permissions import Actor
from grading.queries.model_names import ModelNameResolver, has_model_changes
from grading.queries.score_impact import ScoreChange, compute_score_impact
from grading.queries.solutions import load_stored_solutions


def _find_unrecorded_keys(campaign: Campaign, keys: Collection[SolutionKey]) -> dict[SolutionKey, int]:
    """Return the problem's row id for each of `keys` that is not stored. Raise InputError for an invalid key."""
    problem_ids = dict(campaign.problems.values_list("key", "id"))
    model_names = ModelNameResolver(campaign, "separate")
    stored = load_stored_solutions(problem_ids, keys)
    for key in keys:
        if similar_name := model_names.similar.get(model_names.resolve_name(key.model)):
            raise InputError(
                f"The campaign has no model {quote_value(key.model)}. Did you mean {quote_value(similar_name)}?"
            )
        if key.problem not in problem_ids:
            raise InputError(f"The campaign has no problem {quote_value(key.problem)}.")
        if key in stored and stored[key].digest:
            raise InputError(f"{key} has a solution, so it cannot be recorded as no answer.")
    return {key: problem_ids[key.problem] for key in keys if key not in stored}


def preview_no_answers(campaign: Campaign, keys: Collection[SolutionKey]) -> list[ScoreChange]:
    """Return how `record_no_answers` would change the results."""
    return compute_score_impact(campaign, scores=dict.fromkeys(_find_unrecorded_keys(campaign, keys), NO_ANSWER.score))


def record_no_answers(campaign: Campaign, keys: Collection[SolutionKey], *, actor: Actor) -> None:
    """Record "no answer" for each of `keys`. It scores zero until it is undone, or an imported solution replaces it."""
    read = partial(_find_unrecorded_keys, keys=keys)
    with optimistic_transaction(campaign.pk, read, has_model_changes, actor=actor) as (change, problem_ids):
        Solution.objects.bulk_create(
            Solution(
                campaign=campaign,
                problem_id=problem_id,
                model=key.model,
                sample=key.sample,
                handle=generate_handle(),
                place=0,
                needed=0,
                state=NO_ANSWER.state.value,
                score=NO_ANSWER.score,
                suggested_score=NO_ANSWER.score,
                settled_by=NO_ANSWER.settled_by,
            )
            for key, problem_id in problem_ids.items()
        )
        for key in problem_ids:
            change.log({"kind": EventKind.NO_ANSWER_RECORDED, "solution": key})


def _find_no_answer_ids(campaign: Campaign, keys: Collection[SolutionKey]) -> dict[SolutionKey, int]:
    """Return the row id for each of `keys`. Raise InputError unless each is recorded as "no answer"."""
    stored = load_stored_solutions(dict(campaign.problems.values_list("key", "id")), keys)
    for key in keys:
        if key not in stored or stored[key].digest:
            raise InputError(f"{key} is not recorded as no answer.")
    return {key: stored[key].id for key in keys}


def preview_no_answer_removal(campaign: Campaign, keys: Collection[SolutionKey]) -> list[ScoreChange]:
    """Return how `remove_no_answers` would change the results."""
    return compute_score_impact(campaign, removed=_find_no_answer_ids(campaign, keys))


def remove_no_answers(campaign: Campaign, keys: Collection[SolutionKey], reason: str, *, actor: Actor) -> None:
    """Undo the "no answer" of each of `keys`, so that the solution is missing again."""
    reason = clean_note(reason, "reason", required_message='Undoing a "no answer" needs a reason.')
    with campaign_transaction(campaign.pk, actor=actor, role=Role.LEAD) as change:
        solution_ids = _find_no_answer_ids(campaign, keys)
        Solution.objects.filter(pk__in=list(solution_ids.values())).delete()
        for key in solution_ids:
            change.log({"kind": EventKind.NO_ANSWER_REMOVED, "solution": key, "reason": reason})
