"""Starts solve runs, in which a model answers exams, and stores their solutions."""

from collections.abc import Sequence
from typing import NamedTuple, cast

from benchmarks.errors import InputError
from benchmarks.exam import SolutionKey
from benchmarks.registry import get_prompt_version
from benchmarks.solutions.records import NewSolution
from grading.actions import runs
from grading.actions.import_benchmark import copy_exams_to_campaign
from grading.actions.import_records import ImportRecorder
from grading.actions.import_solutions import add_solutions
from grading.actions.runs import TaskResult
from grading.actions.transaction import CampaignTransaction, campaign_transaction
from grading.audit.events import EventKind, SolveSettings, TokenCounts
from grading.db.bulk import insert_rows
from grading.models import Campaign, Import, JudgeRun, JudgeTask, Role
from grading.permissions import Actor
from grading.providers.config import SAMPLING_SETTINGS, ModelConfig
from grading.providers.redaction import remove_server_message
from grading.queries.missing_samples import list_missing_samples
from grading.queries.solutions import load_stored_solutions

MAX_FAILURES_RETAINED = 10


class GeneratedSample(NamedTuple):
    """A provider's response to one solve request."""

    key: SolutionKey
    solution: NewSolution | None
    """None if the request failed."""
    cut_off: bool
    served_by: str


def start_solve_run(
    campaign: Campaign,
    solver: ModelConfig,
    exams: Sequence[str],
    samples: int,
    *,
    actor: Actor,
    name: str,
    template: str | None = None,
) -> JudgeRun | None:
    """Create a run for the samples up to `samples` that model `name` lacks in `exams`, or return None if it has all."""
    with campaign_transaction(campaign.pk, actor=actor, role=Role.LEAD) as change:
        copy_exams_to_campaign(change, exams)
        if not (slots := list_missing_samples(campaign, exams, name, samples)):
            return None
        previous_runs = campaign.runs.filter(kind=JudgeRun.Kind.SOLVE, settings__name=name)
        overlapping = [run for run in previous_runs if set(run.settings["exams"]) & set(exams)]
        versions = {key: get_prompt_version(key) for key in {problem.benchmark for problem, _ in slots}}
        sampled_runs = [run for run in overlapping if run.done and not run.withdrawn]
        _validate_solver_settings(sampled_runs, solver, name)
        _validate_prompt(sampled_runs, template, versions, name)
        runs.stop_superseded_runs(change, [run for run in overlapping if run.remaining])
        run = campaign.runs.create(
            kind=JudgeRun.Kind.SOLVE,
            judge=solver.model,
            endpoint=solver.endpoint,
            attended=True,
            settings={
                "name": name,
                "exams": list(exams),
                "samples": samples,
                **solver.sampling,
                "prompt_template": template,
                "prompt_versions": versions,
            },
            budget=solver.budget,
            total=len(slots),
        )
        insert_rows(JudgeTask, ("run", "version", "sample"), ((run.pk, p.version, sample) for p, sample in slots))
        change.log(
            {
                "kind": EventKind.SOLVE_STARTED,
                "run": run.pk,
                "model": solver.model,
                "solutions": run.total,
                **cast(SolveSettings, run.settings),
            }
        )
    for superseded in overlapping:
        runs.delete_unleased_tasks(superseded)
    return run


def _validate_solver_settings(previous_runs: Sequence[JudgeRun], solver: ModelConfig, name: str) -> None:
    """Raise InputError if `previous_runs` used another model or other sampling settings than `solver`.

    A mean over samples with different settings would describe none of those settings.
    """
    settings = {"model": solver.model} | {key: solver.sampling.get(key) for key in SAMPLING_SETTINGS}
    for run in previous_runs:
        previous_settings = {"model": run.judge, **run.settings}
        if differing := [
            f"{key} {previous_settings.get(key) or 'unset'}"
            for key in settings
            if previous_settings.get(key) != settings[key]
        ]:
            raise InputError(
                f"The earlier samples of {name} were made with {' and '.join(differing)}. "
                "Use the same, or file these under another name with --name."
            )


def _validate_prompt(
    previous_runs: Sequence[JudgeRun], template: str | None, versions: dict[str, int], name: str
) -> None:
    """Raise InputError if `previous_runs` used another `template`, or another version of a benchmark's prompt."""
    for run in previous_runs:
        previous_versions = run.settings.get("prompt_versions") or dict.fromkeys(versions, 1)
        is_reworded = any(previous_versions.get(key, version) != version for key, version in versions.items())
        if run.settings.get("prompt_template") != template or (is_reworded and not template):
            raise InputError(
                f"The earlier samples of {name} were made with another prompt. "
                "Use the same --prompt, or file these under another name with --name."
            )


def store_samples(
    change: CampaignTransaction, results: Sequence[TaskResult[GeneratedSample]], run: JudgeRun
) -> Sequence[TaskResult[GeneratedSample]]:
    """Store the solutions in `results` and log each response. A sample that is already stored is not replaced."""
    keys = [result.value.key for result in results]
    problems = change.campaign.problems.filter(key__in={key.problem for key in keys})
    existing = load_stored_solutions(dict(problems.values_list("key", "id")), keys)
    new_results = [result for result in results if result.value.key not in existing]
    record = change.campaign.imports.filter(run=run).first()
    recorder = ImportRecorder(record, kind=Import.Kind.SOLUTIONS, source=f"solve: {run.judge}", run=run)
    add_solutions(change, [result.value.solution for result in new_results if result.value.solution], recorder)
    run.refresh_from_db(fields=["cut_off", "failures"])
    for result in new_results:
        key, _, cut_off, served_by = result.value
        change.log(
            {
                "kind": EventKind.SOLVE_REPLIED,
                "run": run.pk,
                "solution": key,
                "cut_off": cut_off,
                "error": remove_server_message(result.error),
                "served_by": served_by,
                **cast(TokenCounts, result.usage.serialize()),
            }
        )
        run.cut_off += cut_off
        if result.error and len(run.failures) < MAX_FAILURES_RETAINED:
            run.failures.append(f"{key}: {result.error}")
    run.save(update_fields=["cut_off", "failures"])
    return results
