"""Runs the sampler and the estimator on a simulation of the paper's study, and on real judges' and an expert's marks.

Metrics that start with `real_` come from the real marks. docs/estimates.md describes them all.
"""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from itertools import groupby, product
from random import Random
from statistics import fmean
from typing import NamedTuple

from benchmarks.estimates.attempts import Attempt, SolutionOutcome
from benchmarks.estimates.judge_errors import PRIOR_ERROR_MODEL, JudgeErrorModel
from benchmarks.estimates.plans import SampleKey
from benchmarks.estimates.results import compute_estimates
from benchmarks.estimates.sampler import advance_plan, forecast_draw_count
from benchmarks.exam import Cutoffs, Exam
from benchmarks.metrics.aggregation import UNIT, ScoreRow
from benchmarks.metrics.medals import get_medal
from benchmarks.metrics.results import compute_results_from_rows
from tests.bench import _calibration as calibration
from tests.bench import _study as study
from tests.support.data import REAL_DATA

SEEDS = 8
REAL_SEEDS = 200
JUDGES: dict[str, study.SimulatedJudge] = {
    "realistic": study.grade_realistically,
    "generous": study.grade_generously,
    "noise": study.grade_randomly,
    "fooled": study.grade_with_false_full_marks,
    "blinkered": study.grade_with_problem_bias,
    "absent": study.skip_grading,
    "panel": study.grade_realistically,
    "blinkered_panel": study.grade_with_problem_bias,
}
"""Keyed by the name that is used in metric names and random seeds."""
PANELS = ("panel", "blinkered_panel")
"""These run their judge twice. The first score is the prediction, and it is unsure if the second differs."""
MAIN_JUDGES = ("realistic", "generous", "noise")
CUTOFF_RERUN_INTERVAL = 3
"""One attempt in this many is run again, with the cutoffs set to its true score."""
UNMARKED = SolutionOutcome(None)

MarksBySlot = dict[SampleKey, SolutionOutcome]


class SimulatedAttempt(NamedTuple):
    model: str
    exam: Exam
    solutions: list[study.SimulatedSolution]
    true_marks: MarksBySlot
    score: Fraction


def _compute_exam_score(marks: MarksBySlot) -> Fraction:
    return Fraction(sum(marked.score or 0 for marked in marks.values()), study.SAMPLES * UNIT)


def _build_marks(solutions: list[study.SimulatedSolution], scores: Iterator[int | None]) -> MarksBySlot:
    return {(s.problem.id, s.sample): SolutionOutcome(score) for s, score in zip(solutions, scores, strict=True)}


def _run_rounds(
    simulated: SimulatedAttempt, suggested: MarksBySlot, seed: str, record: JudgeErrorModel
) -> list[Attempt]:
    """Return the state before any draw and after each round until the sampler stops. Every drawn solution is marked."""
    states = [Attempt(simulated.model, simulated.exam, dict.fromkeys(simulated.true_marks, UNMARKED))]
    while plan := advance_plan(last := states[-1], suggested, seed, record):
        states.append(
            replace(last, plan=plan, marks={**last.marks, **{slot: simulated.true_marks[slot] for slot in plan.drawn}})
        )
    return states


def _move_cutoffs_to_score(simulated: SimulatedAttempt) -> SimulatedAttempt:
    cutoff = Decimal(simulated.score.numerator) / simulated.score.denominator
    return simulated._replace(exam=replace(simulated.exam, cutoffs=Cutoffs(cutoff, cutoff, cutoff)))


def _is_covered(attempt: Attempt, score: Fraction) -> bool:
    return attempt.reported_round.score.low <= score <= attempt.reported_round.score.high


def _iter_rows(model: str, marks: MarksBySlot) -> Iterator[ScoreRow]:
    for (problem, sample), (score, *_) in marks.items():
        yield problem, model, sample, None if score is None else Decimal(score) / UNIT, None, None


def _iter_mns_coverage(simulated_attempts: list[SimulatedAttempt], final_states: list[Attempt]) -> Iterator[bool]:
    exams = list({simulated.exam.id: simulated.exam for simulated in simulated_attempts}.values())
    true_results = compute_results_from_rows(
        "final",
        exams,
        (row for simulated in simulated_attempts for row in _iter_rows(simulated.model, simulated.true_marks)),
    )
    rows = (row for attempt in final_states for row in _iter_rows(attempt.model, attempt.marks))
    estimates = compute_estimates(exams, rows, {(s.model, s.exam.id): s.plan for s in final_states})
    for true_result, estimate in zip(true_results.models, estimates.models, strict=True):
        for by, group in estimate.mns.items():
            yield from (
                interval.low <= true_result.mns[by][name].low <= interval.high for name, interval in group.items()
            )


def _iter_in_queue_order(
    simulated_attempts: list[SimulatedAttempt], first_rounds: list[Attempt]
) -> Iterator[tuple[SimulatedAttempt, JudgeErrorModel]]:
    """Yield attempts as the queue plans them: by exam, with only the first rounds of the earlier exams known."""
    for _, exam_attempts in groupby(
        sorted(simulated_attempts, key=lambda simulated: simulated.exam.id), lambda simulated: simulated.exam.id
    ):
        record = JudgeErrorModel(tuple(first_rounds))
        yield from ((simulated, record) for simulated in exam_attempts)


def _simulate_judge(
    simulated_attempts: list[SimulatedAttempt], name: str, seed: str, observations: dict[str, list[float]]
) -> None:
    judge, rng = JUDGES[name], Random(f"{seed} {name}")
    first_rounds, final_states, expected, medal_errors, marked_without_record = [], [], 0.0, 0, 0
    for simulated, record in _iter_in_queue_order(simulated_attempts, first_rounds):
        suggested = _build_marks(
            simulated.solutions, (judge(solution, simulated.model, rng) for solution in simulated.solutions)
        )
        if name in PANELS:
            suggested = {
                key: outcome._replace(is_unsure=judge(solution, simulated.model, rng) != outcome.score)
                for (key, outcome), solution in zip(suggested.items(), simulated.solutions, strict=True)
            }
        states, true_medal = (
            _run_rounds(simulated, suggested, seed, record),
            get_medal(simulated.score, simulated.exam.cutoffs),
        )
        first_rounds.append(states[1])
        final_states.append(states[-1])
        observations[f"coverage_{name}"].append(_is_covered(states[-1], simulated.score))
        observations[f"medals_right_{name}"].append(states[-1].medal == true_medal)
        medal_errors += get_medal(_compute_exam_score(suggested), simulated.exam.cutoffs) != true_medal
        if rng.randrange(CUTOFF_RERUN_INTERVAL) == 0:
            last = _run_rounds(_move_cutoffs_to_score(simulated), suggested, seed, record)[-1]
            observations[f"coverage_on_a_cutoff_{name}"].append(_is_covered(last, simulated.score))
        if name == "realistic":
            expected += states[1].bounds.scored + forecast_draw_count(states[1], suggested)
            marked_without_record += _run_rounds(simulated, suggested, seed, PRIOR_ERROR_MODEL)[-1].bounds.scored
            if simulated.exam.id == "IPhO_2025":
                errors = [
                    abs(suggested[slot].score - true_mark.score) / UNIT
                    for slot, true_mark in simulated.true_marks.items()
                ]
                observations["judge_exact"].append(fmean(error == 0 for error in errors))
                observations["judge_mean_error"].append(fmean(errors))
    marked = sum(attempt.bounds.scored for attempt in final_states)
    observations[f"share_marked_{name}"].append(
        marked / sum(len(simulated.true_marks) for simulated in simulated_attempts)
    )
    observations[f"fully_marked_cells_{name}"].append(sum(attempt.bounds.final for attempt in final_states))
    if judge is not study.skip_grading:
        observations[f"judge_only_errors_{name}"].append(medal_errors)
    if name in MAIN_JUDGES:
        observations[f"mns_coverage_{name}"].extend(_iter_mns_coverage(simulated_attempts, final_states))
    if expected:
        observations["forecast_over_actual"].append(expected / marked)
        observations["share_marked_no_record"].append(
            marked_without_record / sum(len(simulated.true_marks) for simulated in simulated_attempts)
        )


def simulate(seed: str) -> dict[str, list[float]]:
    """Simulate one study, with true marks, judges' marks and draws generated from `seed`."""
    simulated_attempts, observations, rng = [], defaultdict(list), Random(seed)
    for model, exam, target in study.load_paper_scores():
        solutions = study.simulate_attempt(exam, target, rng)
        true_marks = _build_marks(solutions, (solution.true_score for solution in solutions))
        simulated_attempts.append(SimulatedAttempt(model, exam, solutions, true_marks, _compute_exam_score(true_marks)))
        observations["gap_to_paper"].append(abs(float(simulated_attempts[-1].score) - target))
    observations["cells"].append(len(simulated_attempts))
    for name in JUDGES:
        _simulate_judge(simulated_attempts, name, seed, observations)
    return observations


def replay_real_marks(seed_count: int = REAL_SEEDS) -> dict[str, list[float]]:
    """Sample the calibration data with `seed_count` seeds for each pre-fill. The expert's marks are the final ones.

    The models are planned together, and then `_in_turn`: each with the errors seen on the models before it.
    """
    exam, observations = calibration.read_exam(), defaultdict(list)
    attempts = [
        SimulatedAttempt(model, exam, [], marks, Fraction(sum(outcome.score for outcome in marks.values()), UNIT))
        for model, marks in calibration.read_outcomes(exam, [calibration.EXPERT]).items()
    ]
    for name, judges in calibration.PREFILLS.items():
        suggestions = calibration.read_outcomes(exam, judges)
        for number, suffix in product(range(seed_count), ("", "_in_turn")):
            seed, finished = f"real {number}", []
            for attempt in Random(seed).sample(attempts, len(attempts)):
                error_model = JudgeErrorModel(tuple(finished)) if suffix else PRIOR_ERROR_MODEL
                last, last_on_cutoff = (
                    _run_rounds(variant, suggestions[attempt.model], seed, error_model)[-1]
                    for variant in (attempt, _move_cutoffs_to_score(attempt))
                )
                finished.append(last)
                values = {
                    "share_marked": last.bounds.scored / last.bounds.solutions,
                    "coverage": _is_covered(last, attempt.score),
                    "coverage_on_a_cutoff": _is_covered(last_on_cutoff, attempt.score),
                    "medals_right": last.medal == get_medal(attempt.score, exam.cutoffs),
                }
                for metric, value in values.items():
                    observations[f"real_{metric}_{name}{suffix}"].append(value)
    return observations


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--processes", type=int, default=os.cpu_count() or 1, help="default: one for each core")


def measure(options: Namespace) -> dict[str, float]:
    if not (REAL_DATA / "hipho-paper").is_dir() or not calibration.DIRECTORY.is_dir():
        sys.exit("This needs hipho/, hipho-paper/ and judge-calibration/; OLYGRADE_TEST_DATA names their directory.")
    observations = replay_real_marks()
    with ProcessPoolExecutor(min(SEEDS, options.processes)) as pool:
        for number, study_observations in enumerate(pool.map(simulate, (f"study {n}" for n in range(SEEDS))), 1):
            print(f"Study {number} of {SEEDS}", file=sys.stderr)
            for name, values in study_observations.items():
                observations[name] += values
    means = {name: round(fmean(values), 4) for name, values in sorted(observations.items())}

    def get_minimum(metric: str) -> float:
        return min(means[f"{metric}_{name}"] for name in MAIN_JUDGES)

    return {
        "seeds": SEEDS,
        "worst_coverage": get_minimum("coverage"),
        "medals_right": get_minimum("medals_right"),
        "share_marked": means["share_marked_realistic"],
        "share_marked_no_judge": means.pop("share_marked_absent"),
        "judge_only_medal_errors": means["judge_only_errors_realistic"],
    } | {name.replace("absent", "no_judge"): value for name, value in means.items()}
