import math
from collections import Counter
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from itertools import accumulate, pairwise, product
from random import Random
from statistics import fmean

import pytest

from benchmarks.estimates.attempts import Attempt, SolutionOutcome
from benchmarks.estimates.intervals import MIN_MARGIN_ERRORS, EstimateComponent, Z, compute_interval, estimate_mean
from benchmarks.estimates.judge_errors import PRIOR_ERROR_MODEL, JudgeErrorModel, assign_strata
from benchmarks.estimates.plans import ROUND_PERCENTAGES, PlanEntry, compute_probabilities, make_plan
from benchmarks.estimates.results import compute_estimates
from benchmarks.estimates.sampler import advance_plan, forecast_draw_count
from benchmarks.estimates.tables import build_estimate_tables
from benchmarks.exam import AnswerPart, Cutoffs, Exam, Options, Problem
from benchmarks.metrics.aggregation import UNIT

OPEN, RIGHT, WRONG = SolutionOutcome(None), SolutionOutcome(UNIT), SolutionOutcome(0)
SAMPLE_KEYS = [(f"p{number}", sample) for number in range(20) for sample in range(1, 11)]
TRUTH = {key: RIGHT if key[1] <= 6 else WRONG for key in SAMPLE_KEYS}  # 12 of 20
ALL_RIGHT = dict.fromkeys(SAMPLE_KEYS, RIGHT)


def make_exam(cutoff="5", **changes):
    answers = (AnswerPart("a1", Decimal(1), "x", "", ""),)
    problems = (Problem(f"p{n}", "", "", "", (), answers, (), Decimal(1), "TO", f"field{n % 2}") for n in range(20))
    return Exam("E", tuple(replace(p, **changes) for p in problems), cutoff and Cutoffs(*[Decimal(cutoff)] * 3))


def make_attempt(cutoff="5"):
    return Attempt("m", make_exam(cutoff), dict.fromkeys(SAMPLE_KEYS, OPEN))


def apply_marks(attempt, keys, truth=TRUTH):
    return replace(attempt, marks={**attempt.marks, **{key: truth[key] for key in keys}})


def run_round(attempt, judge=TRUTH, seed="s", truth=TRUTH, error_model=PRIOR_ERROR_MODEL):
    plan = advance_plan(attempt, judge, seed, error_model)
    return apply_marks(replace(attempt, plan=plan), plan.drawn, truth)


def run_all_rounds(attempt, judge=TRUTH, seed="s", truth=TRUTH, error_model=PRIOR_ERROR_MODEL):
    while advance_plan(attempt, judge, seed):
        attempt = run_round(attempt, judge, seed, truth, error_model)
    return attempt


def test_inclusion_probabilities_are_proportional_to_weights_and_capped_at_one():
    rounds = compute_probabilities({1: 90, 2: 9, 1000: 1})
    assert rounds[1] == pytest.approx({1000: 1, 2: 22 / 108, 1: 11 / 108})
    assert [round(90 * c[1] + 9 * c[2] + c[1000]) for c in rounds.values()] == [12, 14, 22, 32, 45, 60, 78, 100]
    assert compute_probabilities({1: 5, 7: 7}) == {1: {1: 1, 7: 1}}


def test_solutions_are_drawn_at_their_inclusion_probabilities():
    plan_entries = [PlanEntry("p", sample, 2, None, None, 0, 0, 1 + 2 * (sample > 50)) for sample in range(1, 101)]
    plans = [make_plan(f"seed {n}", "m", 1, plan_entries) for n in range(200)]
    for number, by_weight in plans[0].probabilities.items():
        drawn = Counter(entry.weight for plan in plans for entry, at in plan.pins.values() if at <= number)
        assert {weight: count / 10_000 for weight, count in drawn.items()} == pytest.approx(by_weight, abs=0.015)


def test_the_estimate_and_its_variance_are_unbiased_over_every_possible_sample():
    solutions = [(1, 0.2, 0), (0.5, 0.6, 0.75), (0, 0.9, 1), (0.25, 1, 0.5)]
    outcomes = [
        (
            math.prod(
                probability if drawn else 1 - probability
                for (_, probability, _), drawn in zip(solutions, draws, strict=True)
            ),
            estimate_mean(
                [
                    (g, probability, drawn, mark, 1)
                    for (g, probability, mark), drawn in zip(solutions, draws, strict=True)
                ]
            ),
        )
        for draws in product([False, True], repeat=4)
    ]
    assert sum(p * part.low for p, part in outcomes) == pytest.approx(2.25 / 4)
    variance = sum(p * (part.low - 2.25 / 4) ** 2 for p, part in outcomes)
    assert sum(p * part.variance for p, part in outcomes) == pytest.approx(variance)


def test_z_covers_all_seven_rounds_simultaneously():
    information = [percent / (100 - percent) for percent in ROUND_PERCENTAGES[:-1]]
    steps, random = [math.sqrt(b - a) for a, b in pairwise([0, *information])], Random(1)

    def is_covered():
        path = accumulate(random.gauss(0, step) for step in steps)
        return all(abs(at) < Z * math.sqrt(known) for at, known in zip(path, information, strict=True))

    assert fmean(is_covered() for _ in range(40_000)) == pytest.approx(0.95, abs=0.004)


def test_the_worked_example_of_the_docs():
    """The same on every machine, or exports would not verify."""
    judge = {key: RIGHT if key[1] <= 7 else WRONG for key in SAMPLE_KEYS}
    attempt = run_round(make_attempt(), judge, "example")
    assert (len(attempt.plan.drawn), sum(key[1] == 7 for key in attempt.plan.drawn)) == (18, 2)
    assert [attempt.estimate.dump()[name] for name in ("score", "low", "high")] == [11.5, 2.966936, 16.878539]
    released_pins = {key: (PlanEntry.load(entry.dump()[:8]), at) for key, (entry, at) in attempt.plan.pins.items()}
    released = replace(attempt, plan=replace(attempt.plan, pins=released_pins))
    assert [released.estimate.dump()[name] for name in ("score", "low", "high")] == [11.5, 6.121461, 16.878539]


@pytest.mark.parametrize(("judged", "error"), [(RIGHT, WRONG), (WRONG, RIGHT)], ids=["generous", "harsh"])
def test_coverage_holds_on_a_cutoff_when_the_judge_errs_one_way(judged, error):
    """With 32 errors in 200, symmetric intervals cover 0.88: one sample in 14 has no error in its first round."""
    judge = dict.fromkeys(SAMPLE_KEYS, judged)
    truth = judge | dict.fromkeys(SAMPLE_KEYS[:32], error)
    score = Decimal(sum(outcome.score for outcome in truth.values())) / (10 * UNIT)
    attempt = make_attempt(score)

    def is_covered(seed):
        marked = apply_marks(replace(attempt, plan=advance_plan(attempt, judge, seed)), SAMPLE_KEYS, truth)
        totals = (marked.estimate_round(number).total for number in range(1, len(ROUND_PERCENTAGES)))
        return all(total.low - total.margins[0] <= score <= total.high + total.margins[1] for total in totals)

    assert fmean(is_covered(f"seed {n}") for n in range(500)) >= 0.94


def test_before_any_draw_there_is_no_estimate_and_the_interval_is_the_hard_bounds():
    score = apply_marks(make_attempt(), SAMPLE_KEYS[:10]).reported_round.score
    assert (score.value, score.low, score.high) == (None, Fraction(6, 10), Fraction(196, 10))


def test_a_sample_with_no_error_still_has_width():
    score = run_round(make_attempt()).reported_round.score
    assert score.value == 12
    assert float(score.high - 12) == pytest.approx(MIN_MARGIN_ERRORS * 0.1 * math.sqrt(0.92) / 0.08, abs=1e-5)


def test_hard_bounds_that_contradict_the_sample_do_not_collapse_it_to_a_point():
    bounds = apply_marks(make_attempt(), SAMPLE_KEYS[:-10]).bounds
    interval = compute_interval(EstimateComponent(2, 2, 0, 0.01, 1), bounds)
    assert interval.value == interval.low == bounds.low < interval.high


def test_a_far_medal_settles_early_and_one_on_a_cutoff_ends_fully_marked():
    far, near = run_all_rounds(make_attempt("2")), run_all_rounds(make_attempt("12"))
    assert (far.medal, far.firmness, far.plan.round) == ("gold", "firm", 1)
    assert (near.medal, near.firmness, near.bounds.scored) == ("gold", "certain", 200)
    assert near.reported_round.score.value == near.reported_round.score.low == near.reported_round.score.high == 12


def test_a_judge_that_gives_everything_full_marks_is_corrected():
    stopped = [run_all_rounds(make_attempt("15"), ALL_RIGHT, f"seed {n}") for n in range(60)]
    assert fmean(s.reported_round.score.low <= 12 <= s.reported_round.score.high for s in stopped) >= 0.95
    assert Counter(s.medal for s in stopped)["none"] >= 59


def test_hand_picked_marks_do_not_correct_the_judge():
    errors = [key for key in SAMPLE_KEYS if TRUTH[key] == WRONG]
    before = run_round(apply_marks(make_attempt(), errors), ALL_RIGHT)
    assert before.reported_round.score.value == 12
    drawn = run_round(make_attempt(), ALL_RIGHT)
    after = apply_marks(drawn, errors[:20])
    assert after.reported_round.total == drawn.reported_round.total
    assert after.bounds.high < drawn.bounds.high


def test_a_stratum_is_the_judges_score_and_its_distance_from_the_other_samples():
    scores = {"alike": [10, 10], "odd": [0, 10, 10, 10, 10], "near": [5, 6], "alone": [0, None]}
    suggested = {(problem, n): SolutionOutcome(score) for problem, row in scores.items() for n, score in enumerate(row)}
    assert list(assign_strata(suggested, dict.fromkeys(scores, 10)).values()) == [
        30,
        30,
        13,
        31,
        31,
        31,
        31,
        21,
        21,
        14,
        0,
    ]


def test_the_error_model_pools_draws_across_models_and_excludes_hand_picked_marks():
    attempt = run_round(make_attempt(), ALL_RIGHT, "example", dict.fromkeys(SAMPLE_KEYS, WRONG))  # 18 draws, all wrong.
    error_model = JudgeErrorModel([apply_marks(attempt, set(SAMPLE_KEYS) - attempt.plan.drawn, ALL_RIGHT)])
    assert error_model.estimate_error("another", 30) == (
        -643,
        493,
    )  # -18 / 28, and the root of 18.4 / 28 less its square.
    assert error_model.estimate_error("m", 30) == (-812, 400)  # (-18 - 20 * 18 / 28) / 38
    assert error_model.estimate_error("m", 10) == PRIOR_ERROR_MODEL.estimate_error("m", 30) == (0, 200)


def test_strata_with_judge_errors_are_oversampled_and_the_rest_are_still_sampled():
    judge = {key: RIGHT if key[1] <= 7 else WRONG for key in SAMPLE_KEYS}
    census = apply_marks(
        replace(make_attempt(), plan=replace(advance_plan(make_attempt(), judge, "s"), round=len(ROUND_PERCENTAGES))),
        SAMPLE_KEYS,
    )
    plan = advance_plan(make_attempt(), judge, "s", JudgeErrorModel([census] * 5))
    full, nothing = plan.pins["p0", 1][0], plan.pins["p0", 10][0]
    assert (full.bias, full.stddev, nothing.bias, nothing.stddev) == (-143, 349, 0, 50)  # One in seven is wrong.
    assert plan.probabilities[1][full.weight] == pytest.approx(349 / 50 * plan.probabilities[1][nothing.weight])


def test_a_wrong_error_model_does_not_bias_the_estimate():
    judge = {key: RIGHT if key[1] <= 7 else WRONG for key in SAMPLE_KEYS}
    error_model = JudgeErrorModel([run_round(make_attempt(), judge, truth=dict.fromkeys(SAMPLE_KEYS, WRONG))])
    first = [run_round(make_attempt(), judge, f"seed {n}", error_model=error_model) for n in range(300)]
    assert first[0].plan.pins["p0", 1][0].bias < -500
    assert fmean(attempt.reported_round.total.low for attempt in first) == pytest.approx(12, abs=0.4)


@pytest.mark.parametrize("seed", ["s", "t", "u"])
@pytest.mark.parametrize("passed_count", [10, 7, 4])
def test_an_interval_with_unfinished_draws_holds_every_interval_that_they_could_give(passed_count, seed):
    judge = {key: RIGHT if key[1] <= passed_count else WRONG for key in SAMPLE_KEYS}
    finished = run_round(make_attempt(), judge, seed)
    blocked = sorted(finished.plan.drawn)[:3]
    wide = apply_marks(finished, blocked, dict.fromkeys(blocked, OPEN)).reported_round.score
    assert wide.value is None
    for marks in product([WRONG, SolutionOutcome(UNIT // 3), RIGHT], repeat=3):
        score = apply_marks(finished, blocked, dict(zip(blocked, marks, strict=True))).reported_round.score
        assert wide.low <= score.low <= score.high <= wide.high


def test_a_round_in_progress_reports_the_last_finished_estimate():
    first = run_round(make_attempt("12"))
    second = replace(first, plan=advance_plan(first, TRUTH, "s"))
    assert (second.plan.round, second.reported_round.round, second.reported_round.score) == (
        2,
        1,
        first.reported_round.score,
    )


def test_sampling_waits_for_a_blocked_draw_only_if_it_may_meet_the_stopping_rule():
    def make_blocked_attempt(cutoff):
        attempt = run_round(make_attempt(cutoff))
        key = min(key for key in attempt.plan.drawn if TRUTH[key] == RIGHT)
        return apply_marks(attempt, [key], {key: OPEN})

    assert advance_plan(make_blocked_attempt("12"), TRUTH, "s").round == 2
    assert advance_plan(make_blocked_attempt("7.5"), TRUTH, "s") is None
    assert advance_plan(make_blocked_attempt("7.5"), TRUTH, "s", wait_for_blocked=False).round == 2
    assert make_blocked_attempt("2").medal == "gold"


def test_a_few_late_solutions_are_marked_outright_and_many_start_a_new_plan():
    def add_late_solutions(problems):
        attempt, late = run_round(make_attempt("12")), [(f"p{n}", s) for n in range(problems) for s in (11, 12)]
        attempt = apply_marks(attempt, late, dict.fromkeys(late, OPEN))
        assert attempt.reported_round.score.value is None
        return advance_plan(attempt, TRUTH | dict.fromkeys(late, RIGHT), "s")

    assert (add_late_solutions(1).number, add_late_solutions(1).round, add_late_solutions(1).extras) == (
        1,
        1,
        {("p0", 11), ("p0", 12)},
    )
    assert (add_late_solutions(20).number, add_late_solutions(20).extras) == (2, frozenset())


def test_a_judge_that_arrives_late_starts_a_new_plan_but_a_changed_one_does_not():
    assert advance_plan(run_round(make_attempt("12"), dict.fromkeys(SAMPLE_KEYS, OPEN)), TRUTH, "s").number == 2
    following = advance_plan(run_round(make_attempt("12")), ALL_RIGHT, "s")
    assert (following.number, following.pins["p0", 10][0].prediction) == (1, 0)


def test_without_cutoffs_sampling_stops_at_a_twentieth_of_the_full_mark():
    attempt = run_all_rounds(make_attempt(None))
    assert (attempt.medal, attempt.firmness, attempt.plan.round) == (None, None, 6)
    assert 0 < attempt.reported_round.score.high - attempt.reported_round.score.low <= 1


def test_a_problem_with_no_solution_stays_unknown_and_does_not_force_a_census():
    attempt = run_all_rounds(Attempt("m", make_exam("12"), dict.fromkeys(SAMPLE_KEYS[10:], OPEN)))
    assert (attempt.medal, attempt.reported_round.score.value) == (None, None)
    assert attempt.reported_round.score.low < 11.4 < 12.4 < attempt.reported_round.score.high
    assert attempt.bounds.scored < 150


def test_the_forecast_is_everything_on_a_cutoff_little_far_from_one_and_nothing_once_settled():
    assert forecast_draw_count(make_attempt("12"), TRUTH) == pytest.approx(200)
    assert forecast_draw_count(make_attempt("2"), TRUTH) == pytest.approx(16)
    assert forecast_draw_count(run_all_rounds(make_attempt("2")), TRUTH) == 0


def estimate_attempt(attempt):
    rows = [
        (problem, "m", sample, None if score is None else Decimal(score) / UNIT, option, options_shown)
        for (problem, sample), (score, option, options_shown, _) in attempt.marks.items()
    ]
    Random(0).shuffle(rows)
    return compute_estimates([attempt.exam], rows, {("m", "E"): attempt.plan})


def test_mns_comes_from_the_same_sample():
    attempt = run_all_rounds(make_attempt("10"), ALL_RIGHT)
    result = estimate_attempt(attempt).dump()
    exam_score, mns = result["models"][0]["exams"][0], result["models"][0]["mns_detail"]
    assert (result["basis"], result["final"], exam_score) == ("estimated", False, attempt.estimate.dump())
    for name in ("score", "low", "high"):
        assert mns["modality"]["TO"][name] == pytest.approx(5 * exam_score[name], abs=1e-4)
    assert mns["field"]["field0"]["low"] < 60 < mns["field"]["field0"]["high"]


def test_avg_at_k_and_among_choices_are_estimated_for_hidden_options():
    split = make_exam(None, measure="avg@k", options=Options(("1", "2", "3"), 1, standalone=True))
    truth = {
        key: SolutionOutcome(UNIT, 1, False) if key[1] <= 6 else SolutionOutcome(0, 2 * (key[1] <= 8), False)
        for key in SAMPLE_KEYS
    }
    attempt = Attempt("m", split, dict.fromkeys(SAMPLE_KEYS, SolutionOutcome(None, None, False)))
    result = estimate_attempt(run_round(attempt, truth, truth=truth))
    model = result.dump()["models"][0]
    expected = {"all": 0.6, "image": None, "standalone": 0.6, "among_choices": 0.8, "distractor_rate": 0.2, "k": 10}
    assert (model["exams"], {name: model["avg_at_k"][name] for name in expected}) == ([], expected)
    assert model["avg_at_k"]["detail"]["among_choices"]["low"] < 0.7
    assert [table.title for table in build_estimate_tables(result)] == ["avg@k (estimated)"]


def test_unsure_suggestions_have_their_own_strata():
    suggested = {("p", 1): RIGHT, ("p", 2): RIGHT._replace(is_unsure=True), ("p", 3): OPEN._replace(is_unsure=True)}
    assert list(assign_strata(suggested, {"p": UNIT}).values()) == [30, 130, 0]


def test_unsure_suggestions_change_no_draw_or_interval_until_errors_are_observed():
    flagged = {key: RIGHT._replace(is_unsure=key[1] <= 3) for key in SAMPLE_KEYS}
    plain, with_flags = (run_all_rounds(make_attempt("15"), suggested) for suggested in (ALL_RIGHT, flagged))
    assert (with_flags.plan.drawn, with_flags.estimate) == (plain.plan.drawn, plain.estimate)


@pytest.mark.parametrize(("unsure_samples", "is_informative"), [(range(6, 11), True), (range(1, 6), False)])
def test_later_plans_favour_unsure_suggestions_only_if_the_judge_erred_on_them(unsure_samples, is_informative):
    suggested = {key: RIGHT._replace(is_unsure=key[1] in unsure_samples) for key in SAMPLE_KEYS}
    error_model = JudgeErrorModel([run_all_rounds(make_attempt("12"), suggested)])
    plan = advance_plan(make_attempt("12"), suggested, "later", error_model)
    probabilities = {entry.stratum: plan.probabilities[1][entry.weight] for entry, _ in plan.pins.values()}
    assert (probabilities[130] > probabilities[30]) == is_informative
