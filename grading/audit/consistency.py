"""Checks the tables that pages and results are read from against the audit log."""

from collections.abc import Iterator
from itertools import batched, islice
from typing import Any

from django.db.models import Count, Q

from benchmarks.errors import MAX_ERRORS, InputError
from benchmarks.estimates.plans import Plan
from benchmarks.exam import Cutoffs, SolutionKey
from benchmarks.marks import dump_marks
from benchmarks.progress import ProgressTracker
from benchmarks.scoring import get_option_number
from benchmarks.text import digest, to_canonical_json
from grading.audit.consistency_records import NamedValues, find_record_mismatches
from grading.audit.estimates import replay_plans
from grading.audit.events import EventKind
from grading.audit.log_reader import open_snapshot, replay_campaign
from grading.audit.replay import ReplayedCampaign
from grading.audit.solution_state import LoggedSuggestion, ReplayedSolution
from grading.models import Campaign, CampaignProblem, Solution
from grading.models.grading_state import GradingState, load_grading_states
from grading.models.sampling import SamplePlan


def check_consistency(campaign: Campaign, progress: ProgressTracker | None = None) -> dict[str, Any]:
    """Compare the campaign's tables with its log, and return the event count, solution count and log fingerprint.

    Raise an InputError that lists the differences, if there are any.
    """
    progress = progress or ProgressTracker()
    with open_snapshot():
        campaign = Campaign.objects.get(pk=campaign.pk)
        if campaign.policy_lease:
            raise InputError("A new share graded twice is being applied. Run the check again when that has finished.")
        replay = replay_campaign(campaign, progress, 0.3)
        differences = list(islice(_find_differences(campaign, replay, progress), MAX_ERRORS))
    if differences:
        raise InputError("\n".join(["The live data differs from the log.", *differences]))
    return {"events": replay.chain.length, "solutions": len(replay.solutions), "fingerprint": replay.chain.head}


def _compare_values(label: object, live: NamedValues, logged: NamedValues) -> Iterator[str]:
    """Yield a message for each name whose `live` and `logged` values differ."""
    for name in live | logged:
        if live.get(name) != logged.get(name):
            live_text, logged_text = (to_canonical_json(values.get(name))[:200] for values in (live, logged))
            yield f"{label}: {name}: {live_text} in the database, but {logged_text} in the log."


def _find_differences(campaign: Campaign, replay: ReplayedCampaign, progress: ProgressTracker) -> Iterator[str]:
    yield from _compare_values("The campaign", _describe_live_campaign(campaign), _describe_logged_campaign(replay))
    matched_count = 0
    problems = list(campaign.problems.order_by("id"))
    for problem in progress.track_stage(problems, len(problems), 1):
        for solution, grading_state in _iter_solutions(problem):
            key = SolutionKey(problem.key, solution.model, solution.sample)
            if replayed_solution := replay.solutions.get(key):
                matched_count += 1
                yield from _compare_values(
                    key,
                    _describe_live_solution(solution, grading_state, replayed_solution),
                    _describe_logged_solution(replay, key, replayed_solution),
                )
            else:
                yield f"{key}: the log never adds it."
    if matched_count < len(replay.solutions):
        yield f"Solutions that the log has and the database lacks: {len(replay.solutions) - matched_count:,}."
    for label, live, logged in find_record_mismatches(campaign):
        yield from _compare_values(label, live, logged)


def _iter_solutions(problem: CampaignProblem) -> Iterator[tuple[Solution, GradingState]]:
    rows = problem.solutions.select_related("text").iterator(chunk_size=200)
    for batch in batched(rows, 200):
        grading_states = load_grading_states(batch)
        yield from ((solution, grading_states[solution.pk]) for solution in batch)


def _describe_plan(model: str, exam: str, plan: Plan) -> NamedValues:
    entries = sorted(
        [*replayed_solution.dump(), round_number] for replayed_solution, round_number in plan.pins.values()
    )
    values = {
        "number": plan.number,
        "round": plan.round,
        "extras": sorted(plan.extras),
        "pins": digest(to_canonical_json(entries)),
    }
    return {f"sample plan of {model} on {exam}, {name}": value for name, value in values.items()}


def _describe_live_campaign(campaign: Campaign) -> NamedValues:
    exam_keys = dict(campaign.exams.values_list("id", "key"))
    problems = campaign.problems.annotate(resolved_count=Count("flags", filter=Q(flags__resolved=True)))
    values: NamedValues = {}
    for person, exam_ids in campaign.members.values_list("person", "exams"):
        keys = sorted(exam_keys.get(exam_id, str(exam_id)) for exam_id in exam_ids)
        values[f"exams assigned to person {person}"] = ", ".join(keys) or "all"
    for key, note, resolved_count in problems.values_list("key", "note", "resolved_count"):
        values |= {f"note on {key}": note, f"resolved flags of {key}": resolved_count}
    for plan_row in SamplePlan.objects.filter(exam__campaign=campaign).iterator(chunk_size=20):
        values |= _describe_plan(plan_row.model, exam_keys[plan_row.exam_id], plan_row.plan)
    return {
        "name": campaign.name,
        "seed": campaign.seed,
        "draw names": campaign.draw_names,
        "discarded plan number": campaign.discarded_plan_number,
        "share graded twice": campaign.double_share,
        "share graded blind": campaign.blind_share,
        "whole solutions": campaign.whole_solutions,
        "notice": campaign.notice,
        "guidance": campaign.guidance,
        "chosen judges": campaign.judges,
        "settles medals": campaign.settles_medals,
        "closed": campaign.closed,
        "archived": campaign.archived,
        **values,
        **{f"source of the cutoffs of {exam.key}": exam.cutoffs_source for exam in campaign.exams.all()},
        "events": campaign.events.count(),
        **{f"role of person {person}": role for person, role in campaign.members.values_list("person", "role")},
        **{f"cutoffs of {exam.key}": _serialize_cutoffs(Cutoffs.load(exam.cutoffs)) for exam in campaign.exams.all()},
        **{
            f"exam and digest of {key}": [exam, digest(content)]
            for key, exam, content in campaign.problems.values_list("key", "exam__key", "version__content")
        },
    }


def _describe_logged_campaign(replay: ReplayedCampaign) -> NamedValues:
    values: NamedValues = {}
    for person in replay.roles:
        values[f"exams assigned to person {person}"] = replay.assignments.get(person, "all")
    for key in replay.problems:
        values[f"note on {key}"] = replay.notes.get(key, "")
        values[f"resolved flags of {key}"] = replay.resolved_flag_counts[key]
    for (model, exam_id), plan in replay_plans(replay).items():
        values |= _describe_plan(model, exam_id, plan)
    return {
        "name": replay.name,
        "seed": replay.seed,
        "draw names": replay.draw_names,
        "discarded plan number": max(
            (payload["plan"] for _, payload in replay.sample_events if payload["kind"] == EventKind.PLAN_DISCARDED),
            default=0,
        ),
        "share graded twice": replay.double_share,
        "share graded blind": replay.blind_share,
        "whole solutions": replay.whole_solutions,
        "notice": replay.notice,
        "guidance": replay.guidance,
        "chosen judges": replay.judges,
        "settles medals": replay.settles_medals,
        "closed": replay.closed,
        "archived": replay.archived,
        **values,
        **{f"source of the cutoffs of {exam.id}": replay.cutoffs_sources.get(exam.id, "") for exam in replay.exams},
        "events": replay.chain.length,
        **{f"role of person {person}": role for person, role in replay.roles.items()},
        **{f"cutoffs of {exam.id}": _serialize_cutoffs(exam.cutoffs) for exam in replay.exams},
        **{
            f"exam and digest of {problem.id}": [exam.id, problem.version]
            for exam in replay.exams
            for problem in exam.problems
        },
    }


def _serialize_cutoffs(cutoffs: Cutoffs | None) -> object:
    return cutoffs and cutoffs.by_key


def _describe_live_solution(
    solution: Solution, grading_state: GradingState, replayed_solution: ReplayedSolution
) -> NamedValues:
    values: NamedValues = {"state": solution.state, "score": solution.score, "settled by": solution.settled_by}
    if not solution.text:
        return values | {"suggested score": solution.suggested_score}
    ruling = grading_state.ruling
    if replayed_solution.reasoning_digest is not None:
        values["digest of the reasoning"] = solution.text.reasoning and digest(solution.text.reasoning)
    return values | {
        "digest of the text": digest(solution.text.body),
        "options shown": solution.options_shown,
        "option": solution.option,
        "suggested score": solution.suggested_score,
        "suggested option": solution.suggested_option,
        "latest suggestion": solution.suggestion_id,
        "answer group": solution.group,
        "stored digest": solution.digest,
        "grades needed": solution.needed,
        "grader count": solution.graders,
        "appeal": solution.appeal,
        "grades": sorted(
            [grade.grader_id, grade.revision, grade.marks, grade.comment] for grade in grading_state.grades
        ),
        "ruling": ruling and [ruling.adjudicator_id, ruling.marks, ruling.reason],
    }


def _describe_logged_solution(
    replay: ReplayedCampaign, key: SolutionKey, replayed_solution: ReplayedSolution
) -> NamedValues:
    outcome, ruling = replayed_solution.outcome, replayed_solution.ruling
    values: NamedValues = {"state": outcome.state.value, "score": outcome.score, "settled by": outcome.settled_by}
    if not replayed_solution.digest:
        return values | {"suggested score": outcome.score}
    suggestion = replayed_solution.suggestions[-1] if replayed_solution.suggestions else LoggedSuggestion(0)
    return values | {
        "digest of the text": replayed_solution.digest,
        "digest of the reasoning": replayed_solution.reasoning_digest,
        "options shown": replayed_solution.options_shown,
        "option": get_option_number(outcome.marks),
        "suggested score": suggestion.score,
        "suggested option": suggestion.option,
        "latest suggestion": suggestion.id,
        "answer group": suggestion.group,
        "stored digest": replayed_solution.digest,
        "grades needed": replay.count_required_grades(key),
        "grader count": len(replayed_solution.grades),
        "appeal": replayed_solution.appeal,
        "grades": sorted(
            [grade.person, grade.revision, dump_marks(grade.marks), grade.remark] for grade in replayed_solution.grades
        ),
        "ruling": ruling and [ruling.person, dump_marks(ruling.marks), ruling.remark],
    }
