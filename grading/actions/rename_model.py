"""Renames a model. Its grades and draws are kept."""

from dataclasses import dataclass
from functools import partial

from benchmarks.errors import InputError, quote_value
from benchmarks.scoring import rename_draw_name
from benchmarks.text import clean_name
from grading.actions.batches import optimistic_transaction
from grading.actions.grades import clean_note
from grading.actions.runs import cancel_runs
from grading.audit.events import EventKind
from grading.models import Campaign, JudgeRun, SamplePlan
from grading.permissions import Actor
from grading.queries.model_names import fold_model_name, has_model_changes
from grading.queries.results import list_model_names
from grading.queries.withdrawals import WithdrawalTarget, count_model_rows, require_model


@dataclass(frozen=True)
class ModelRename:
    """A validated rename, with the number of solutions and current grades that move to the `new` name."""

    old: str
    new: str
    solutions: int
    grades: int


def preview_rename(campaign: Campaign, old: str, new: str) -> ModelRename:
    """Return what renaming `old` to `new` affects. Raise InputError if `new` is another model's name, or like one."""
    old, new = require_model(campaign, old), clean_name(new, "model's new name")
    if new == old:
        raise InputError(f"The model is already named {quote_value(new)}.")
    for name in list_model_names(campaign):
        if name != old and fold_model_name(name) == fold_model_name(new):
            raise InputError(
                f"The campaign already has a model named {quote_value(name)}, and a rename cannot merge two models. "
                "Choose another name, or withdraw that model first."
            )
    return ModelRename(old, new, *count_model_rows(campaign, old))


def rename_model(campaign: Campaign, old: str, new: str, reason: str = "", *, actor: Actor) -> ModelRename:
    """Rename the model `old` to `new` in one transaction, and stop any solve run that is adding to either name."""
    reason = clean_note(reason, "reason")
    read = partial(preview_rename, old=old, new=new)
    with optimistic_transaction(campaign.pk, read, has_model_changes, actor=actor) as (change, rename):
        campaign = change.campaign
        solve_runs = campaign.runs.filter(kind=JudgeRun.Kind.SOLVE)
        # A run that has stored no solution yet would add another model's samples to the renamed one.
        cancel_runs(change, solve_runs.filter(settings__name=rename.new), f"Another model was renamed to {rename.new}.")
        runs = solve_runs.filter(settings__name=rename.old)
        cancel_runs(change, runs, f"Its model was renamed to {rename.new}.")
        for run in runs:
            run.settings["name"] = rename.new
            run.save(update_fields=["settings"])
        WithdrawalTarget(campaign, model=rename.old).rows.update(model=rename.new)
        SamplePlan.objects.filter(exam__campaign=campaign, model=rename.old).update(model=rename.new)
        rename_draw_name(campaign.draw_names, rename.old, rename.new)
        campaign.save(update_fields=["draw_names"])
        change.log({"kind": EventKind.MODEL_RENAMED, "old": rename.old, "new": rename.new, "reason": reason})
    return rename
