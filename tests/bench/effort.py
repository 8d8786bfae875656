"""Simulates the reading and the keystrokes of annotators who take whole campaigns from the real queue.

Reading. Two annotators each grade the 546 real solutions of `ipho-study` through the review page's endpoints, with
the default policy and the recorded judge replayed. They read every excerpt that is displayed, each time, and the whole
of each solution that is blind, assigned alone, or without evidence for a needed item. They confirm every suggestion.
`reading_ratio` is the solutions' characters over those read; the problem, the keys and the judge's reasons count on
neither side. `quoted` omits, on both sides, the solutions from which nothing is quoted. `unsure_opened` also reads the
whole solution of each row that is unsure or has a later statement. `item_*_ms` is the server's time for an item.

Keystrokes. The problems are real, and the solutions synthetic (see `_solvers`), with 8 samples per problem and model.
A study has 30 models, whose probability of a correct solution ranges evenly from 15% to 80% and varies by problem; the
metrics that end in `one_model` have one model, at 50%. The real checker checks each solution. Where it does not decide
the score, a simulated judge adds marks, with an error rate of 10%. The policy is the default, so one grade in ten is
blind.

The annotator submits the true marks. A keystroke is one press, with or without Shift; keystrokes for reading are not
counted. `by_hand` is the same page with nothing pre-filled: a keystroke for each answer part and each step of one
scheme, or one digit for an option and its answer, and Enter. `against_fewest` also gives that baseline every
shortcut of the page, as in a blind grade: no steps if the answers are correct, and one keystroke for a trailing run
of zeros or full marks, which also confirms if the run consists of answer parts.
"""

import json
import os
import random
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import batched, takewhile
from pathlib import Path
from typing import NamedTuple

import django

from benchmarks.answers import check_solution
from benchmarks.exam import Options, Step
from benchmarks.registry import read_dataset
from benchmarks.scoring import compute_score
from tests.bench import _solvers
from tests.support.data import REAL_DATA
from tests.support.installation import Installation
lazy from tests.bench._reading import measure_reading

SAMPLES = 8
SUCCESS_RATES = [0.15 + 0.65 * number / 29 for number in range(30)]


class EffortDataset(NamedTuple):
    path: str
    stride: int
    """A study takes one problem in this many, to keep the run short."""
    unreadable_rate: float
    """The fraction of solutions whose answers the rules cannot find, besides those that they cannot compare."""


BENCHMARKS = {
    "hipho": EffortDataset("hipho", 10, 0.2),
    "combigraph": EffortDataset("combigraph/problems.jsonl", 4, 0.05),
}


def add_campaign(site, name, problems, skills, unreadable_rate, generator):
    """Import synthetic solutions into the campaign `name`, and return the true marks of each."""
    true_marks_by_key = {}
    with (site.directory / "solutions.jsonl").open("w") as file:
        for problem in problems:
            for number, skill in enumerate(skills):
                success_rate = generator.betavariate(2 * skill, 2 * (1 - skill))
                for sample in range(1, SAMPLES + 1):
                    key = problem.id, f"model-{number}", sample
                    text, true_marks_by_key[key] = _solvers.generate_solution(
                        problem, success_rate, unreadable_rate, generator
                    )
                    print(json.dumps(dict(zip(("id", "model", "sample"), key, strict=True), response=text)), file=file)
    site.run("import_solutions", "solutions.jsonl", "--campaign", name, "--options", "shown")
    return true_marks_by_key


def prefill(campaign, true_marks_by_key, generator):
    from grading.actions.suggestions import record_suggestions
    from grading.actions.transaction import campaign_transaction
    from grading.db.bulk import BATCH_SIZE
    from grading.llm.response_parser import Finding
    from grading.llm.suggestion_builder import build_merged_suggestion
    from grading.models import Role
    from grading.models.exams import load_problem
    from grading.queries.problems import load_solution_problem

    check_text = cache(lambda version, text, options_shown: check_solution(load_problem(version), text, options_shown))

    def build_suggestion(solution):
        result = check_text(solution.problem.version_id, solution.text.body, solution.options_shown)
        by_rules = build_merged_suggestion(solution, "rules", result, {})
        if by_rules.score is not None and not by_rules.unsure:
            return by_rules
        judged = _solvers.simulate_judge(load_solution_problem(solution), true_marks_by_key[solution.key], generator)
        return build_merged_suggestion(
            solution, "judge", result, {i: Finding(m, "", None, s) for i, (m, s) in judged.items()}
        )

    for solutions in batched(campaign.solutions.select_related("problem", "text").order_by("pk"), BATCH_SIZE):
        with campaign_transaction(campaign.pk, actor=None, role=Role.LEAD) as change:
            record_suggestions(change, list(map(build_suggestion, solutions)))


def list_items_to_enter(problem, true_marks, *, use_shortcuts):
    """Return the ids of the items that need one keystroke each, in the page's order."""
    if problem.options:
        return [Options.id]
    answers = {item: mark for item, mark in true_marks.items() if not isinstance(problem.items[item], Step)}
    return list(answers if use_shortcuts and compute_score(problem, answers) is not None else true_marks)


def count_min_keystrokes(problem, true_marks):
    """Return the minimum number of keystrokes to enter `true_marks` with nothing pre-filled."""
    if problem.options:
        return 1 if true_marks[Options.id] == problem.options.key else 2
    items = [problem.items[item] for item in list_items_to_enter(problem, true_marks, use_shortcuts=True)]
    runs = (takewhile(lambda i, full=full: true_marks[i.id] == i.points * full, reversed(items)) for full in (0, 1))
    trailing_run = max(1, *(len(list(run)) for run in runs))
    return len(items) - trailing_run + 1 + isinstance(items[-1], Step)


def get_initial_focus(problem, suggestion):
    if problem.options:
        return Options.id
    decided = {part for part, check in suggestion.checks.items() if check["verdict"] != "uncertain"}
    judged = [item for item in problem.items if item in suggestion.marks and item not in decided]
    return next(iter([*suggestion.unsure, *judged, *problem.items]))


def get_next_focus(problem, suggestion, marked):
    order = list(problem.items)
    following = order[order.index(marked) + 1 :]
    unsure_items = [item for item in following if item in suggestion.unsure and marked in suggestion.unsure]
    return next(iter([*unsure_items, *following, marked]))


def correct_suggestion(problem, suggestion, true_marks):
    """Return the marks that the annotator confirms, and the number of keystrokes. Moving the focus costs one."""
    if suggestion is None:
        return true_marks, count_min_keystrokes(problem, true_marks)
    marks = suggestion.exact_marks
    wrong_items = [
        item
        for item in list_items_to_enter(problem, true_marks, use_shortcuts=True)
        if marks.get(item) != true_marks[item]
    ]
    keystrokes, focus = 1, get_initial_focus(problem, suggestion)
    for item in wrong_items:
        keystrokes, focus = keystrokes + 1 + (item != focus), get_next_focus(problem, suggestion, item)
    return true_marks if problem.options else marks | {item: true_marks[item] for item in wrong_items}, keystrokes


def review_batch(member, assignment, true_marks_by_key):
    """Give the batch of `assignment` its true marks, and return the grades and the number of keystrokes."""
    from grading.actions.review import confirm_review
    from grading.queries.review_rows import build_stacks
    from grading.queries.review_state import WHOLE_SOLUTION, ReviewEntry, list_review_items, load_reviews

    entries = [ReviewEntry(each.solution.handle, {}, {}) for each in (assignment, *assignment.others)]
    reviews, keystrokes = load_reviews(member, entries), 0
    while item := next((item for item in list_review_items(reviews) if item.is_pending), None):
        focus = 0
        for index, stack in enumerate(build_stacks(item.reviews, item.id)):
            marks = [true_marks_by_key[row.review.solution.key].get(item.id, 0) for row in stack]
            if any(mark != stack[0].suggested_mark for mark in marks):
                # Press j to reach the row, and one key for its mark. A mixed stack is unfolded and marked by row.
                keystrokes += index - focus + (1 if len(set(marks)) == 1 else 1 + len(stack))
                focus = index + (item.id != Options.id)
            for row, mark in zip(stack, marks, strict=True):
                subject = WHOLE_SOLUTION if row.needs_whole else item.id
                row.review.entry.marks[item.id] = str(mark)
                row.review.entry.receipts[subject] = row.review.sign_receipt(subject)
        keystrokes += 1
        reviews = [replace(review) for review in reviews]  # Without their cached properties.
    return confirm_review(member.campaign, entries, assignment.problem.version, actor=member.person).grades, keystrokes


def grade_campaign(campaign, true_marks_by_key):
    from grading.actions.grades import submit_grade
    from grading.actions.members import add_member
    from grading.actions.queue import Batching, claim_next
    from grading.models import Role

    member, counts = add_member(campaign, "annotator", Role.ANNOTATOR, actor=None)[0], Counter()
    person = member.person
    while assignment := claim_next(campaign, actor=person, batching=Batching.REVIEW):
        problem = assignment.problem
        if assignment.others:
            grades, keystrokes = review_batch(member, assignment, true_marks_by_key)
            counts.update(keys=keystrokes, batched=len(grades))
        else:
            marks, keystrokes = correct_suggestion(
                problem, assignment.suggestion, true_marks_by_key[assignment.solution.key]
            )
            grades = [submit_grade(assignment.solution, marks, actor=person)]
            counts.update(keys=keystrokes, blind_keys=keystrokes * assignment.blind)
        for grade in grades:
            true_marks = true_marks_by_key[grade.solution.key]
            assert grade.score == compute_score(problem, true_marks), grade.solution.key
            counts.update(solutions=1, by_hand=len(list_items_to_enter(problem, true_marks, use_shortcuts=False)) + 1)
            counts.update(fewest=count_min_keystrokes(problem, true_marks))
    assert counts["solutions"] == len(true_marks_by_key)
    return counts


def run_campaign(site, name, problems, skills, unreadable_rate):
    from django.db import transaction

    from grading.models import Campaign

    generator = random.Random(name)
    true_marks_by_key = add_campaign(site, name, problems, skills, unreadable_rate, generator)
    Campaign.objects.filter(name=name).update(seed=name)  # The same blind draws in each run.
    campaign = Campaign.objects.get(name=name)
    with transaction.atomic():
        prefill(campaign, true_marks_by_key, generator)
        counts = grade_campaign(campaign, true_marks_by_key)
    print(name, dict(counts), file=sys.stderr)
    return {
        f"decisions_saved_{name}": round(counts["by_hand"] / counts["keys"], 2),
        f"against_fewest_{name}": round(counts["fewest"] / counts["keys"], 2),
        f"solutions_{name}": counts["solutions"],
        f"keys_{name}": counts["keys"],
        f"keys_by_hand_{name}": counts["by_hand"],
        f"blind_keys_{name}": counts["blind_keys"],
        f"batched_share_{name}": round(counts["batched"] / counts["solutions"], 3),
    }


def add_arguments(parser):
    parser.add_argument("--reading-only", action="store_true", help="skip the synthetic campaigns")


def measure(options):
    if not all((REAL_DATA / name).is_dir() for name in ("hipho", "ipho-study")):
        sys.exit("This benchmark needs the real data in the directory that OLYGRADE_TEST_DATA names.")
    metrics = {}
    with tempfile.TemporaryDirectory() as directory:
        site = Installation(Path(directory))
        os.environ |= {"OLYGRADE_HOME": str(site.home), "DJANGO_SETTINGS_MODULE": "grading.settings"}
        for name in ("DATABASE_URL", "CELERY_BROKER_URL"):  # Do not connect to a real installation's services.
            os.environ.pop(name, None)
            site.env.pop(name, None)
        django.setup()
        for name, dataset in BENCHMARKS.items():
            site.run("import_benchmark", name, REAL_DATA / dataset.path)
        metrics |= measure_reading(site)
        for name, (path, stride, unreadable_rate) in () if options.reading_only else BENCHMARKS.items():
            problems = [problem for exam in read_dataset(name, REAL_DATA / path).exams for problem in exam.problems]
            metrics |= run_campaign(site, name, problems[::stride], SUCCESS_RATES, unreadable_rate)
            metrics |= run_campaign(site, f"{name}_one_model", problems, [0.5], unreadable_rate)
    return metrics
