import random
from decimal import Decimal

import pytest
from django.template.loader import render_to_string

from benchmarks.exam import SolutionKey
from benchmarks.metrics.results import compute_results_from_rows
from grading.actions.summaries import refresh_summaries
from grading.queries.problems import load_campaign_exams
from grading.queries.results import iter_score_rows
from grading.queries.score_impact import NO_RESULT, ScoreChange, compute_score_impact
from tests.support.scenario import CHOICE, MODEL, RIGHT


def test_preview_equals_the_result_of_the_change(scenario):
    solution = scenario.add_solutions()
    scenario.add_solutions(model="other")
    (expected,) = compute_score_impact(scenario.campaign, scores={solution.key: Decimal(3)})
    assert (expected.model, expected.before.score[:2], expected.after.score[:2]) == (MODEL, "0–", "3–")
    for grader in ("Ann", "Ben"):
        scenario.import_marks(solution, RIGHT, grader=grader)
    (change,) = compute_score_impact(scenario.campaign, scores={solution.key: None})
    assert (change.before, change.after) == (expected.after, expected.before)
    assert compute_score_impact(scenario.campaign, scores={solution.key: Decimal(3)}) == []


def test_added_and_removed_solutions(scenario):
    solution = scenario.add_solutions()
    assert len(compute_score_impact(scenario.campaign, scores={SolutionKey(CHOICE, MODEL, 1): Decimal(0)})) == 1
    changes = compute_score_impact(scenario.campaign, removed=[solution.key])
    assert "<strong>no result</strong>" in render_to_string("includes/score_impact.html", {"changes": changes})


def format_all_scores(exams, rows):
    """Return the displayed scores by model and exam, computed from every row."""
    scores = {}
    for model in compute_results_from_rows("final", exams, rows).models:
        for key, result in model.exams.items():
            scores[model.model, key] = result.display, result.medal_label if result.exam.cutoffs else ""
        if model.avg_at_k:
            bounds = model.avg_at_k.metrics["all"]
            ends = [bounds.low] if bounds.final else [bounds.low, bounds.high]
            scores[model.model, "avg@k"] = "–".join(f"{float(end):.3f}" for end in ends), ""
    return scores


@pytest.mark.parametrize("is_stored", [False, True])
def test_preview_equals_the_direct_computation(scenario, sample_exam, is_stored):
    for model in ("heron", "ibis"):
        for problem_id in (CHOICE, *(problem.id for problem in sample_exam.problems)):
            scenario.add_solutions(2, problem_id, model=model)
    scenario.set_policy(double=0)
    for solution in scenario.campaign.solutions.filter(sample=1).exclude(problem__key=CHOICE):
        scenario.import_marks(solution, {"total": "1"}, grader="Ann")
    if is_stored:
        refresh_summaries()
    exams, rows = load_campaign_exams(scenario.campaign), list(iter_score_rows(scenario.campaign))
    keys, before, rng = [SolutionKey(*row[:3]) for row in rows], format_all_scores(exams, rows), random.Random(0)
    for size in (1, 1, 2, 3, 5, 8, len(keys)):
        scores = {key: rng.choice([None, Decimal(0), Decimal(1)]) for key in rng.sample(keys, size)}
        removed = rng.sample(keys, size - 1)
        scores = {key: score for key, score in scores.items() if key not in removed}
        new_rows = [
            (*key, scores.get(key, row[3]), *row[4:]) for key, row in zip(keys, rows, strict=True) if key not in removed
        ]
        after = dict.fromkeys(before, NO_RESULT) | format_all_scores(exams, new_rows)
        expected = [ScoreChange(*key, before[key], after[key]) for key in sorted(before) if before[key] != after[key]]
        assert compute_score_impact(scenario.campaign, scores=scores, removed=removed) == expected
