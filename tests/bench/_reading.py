"""Counts the characters that simulated annotators read to grade the real IPhO 2025 study."""

import statistics
import time
from collections import Counter

from django.test import Client

from grading.actions.grades import submit_grade
from grading.actions.members import add_member
from grading.actions.queue import claim_next
from grading.models import Campaign, Role
from grading.queries.review_rows import build_stacks
from grading.queries.review_state import ReviewEntry, load_reviews
from tests.support.data import REAL_DATA
from tests.support.judge_server import JudgeServer
from tests.support.real_study import build_replay_responder
from tests.support.review import ReviewClient

STUDY = "ipho-study"
ANNOTATOR_COUNT = 2


def add_study(site):
    site.run("campaign", STUDY)
    Campaign.objects.filter(name=STUDY).update(seed=STUDY)  # The same queue and blind draws in each run.
    site.run("import_solutions", REAL_DATA / STUDY / "solutions.jsonl", "--campaign", STUDY)
    campaign = Campaign.objects.get(name=STUDY)
    with JudgeServer() as judge:
        judge.respond = build_replay_responder(REAL_DATA / STUDY, campaign.solutions)
        site.run("judge", "--campaign", STUDY, "--url", judge.url, "--model", "recorded")
    return campaign


def count_characters(rows):
    return sum(len(excerpt.text) for row in rows for excerpt in (*row.excerpts, *row.later_excerpts))


def review_batch(member, page, counts, item_seconds):
    """Confirm the batch on `page`. Add what was displayed to `counts`, and each item's latency to `item_seconds`."""
    reviews = {r.entry.handle: r for r in load_reviews(member, list(map(ReviewEntry, page.entries)))}
    opened, doubtful = set(), set()
    while (start := time.perf_counter()) and (item := page.load_item()):
        item_seconds.append(time.perf_counter() - start)
        stacks = build_stacks([reviews[handle] for handle in page.rows], item)
        displayed = [stack[0] for stack in stacks]
        opened |= {row.review.entry.handle for row in displayed if row.needs_whole}
        doubtful |= {row.review.entry.handle for row in displayed if row.needs_attention}
        counts.update(
            excerpts=count_characters(displayed),
            folded=count_characters(row for stack in stacks for row in stack[1:]),
            keys=1 + sum(row.needs_whole for row in displayed),
        )
        page.confirm_item()
    assert len(page.post("save").json()["saved"]) == len(reviews)
    lengths = {handle: len(review.solution.text.body) for handle, review in reviews.items()}
    counts.update(
        no_evidence=sum(lengths[handle] for handle in opened),
        doubtful=sum(lengths[handle] for handle in doubtful - opened),
    )


def grade_study(member, counts, item_seconds):
    client = Client(headers={"host": "localhost"})
    client.force_login(member.person)
    while True:
        if (page := ReviewClient(client, f"/campaigns/{member.campaign_id}")).entries:
            review_batch(member, page, counts, item_seconds)
        elif assignment := claim_next(member.campaign, actor=member.person):
            solution = assignment.solution
            submit_grade(solution, solution.suggestion.marks, actor=member.person)
            counts["blind" if assignment.blind else "single"] += len(solution.text.body)
            counts["unquoted"] += len(solution.text.body) * (not solution.suggestion.evidence)
            counts["keys"] += 1 + assignment.blind * len(assignment.problem.answers)
        else:
            return


def measure_reading(site):
    campaign, counts, item_seconds = add_study(site), Counter(), []
    for number in range(ANNOTATOR_COUNT):
        grade_study(add_member(campaign, f"reader {number}", Role.ANNOTATOR, actor=None)[0], counts, item_seconds)
    assert not campaign.solutions.exclude(state="final").exists()
    total = ANNOTATOR_COUNT * sum(map(len, campaign.solutions.values_list("text__body", flat=True)))
    sources = ("excerpts", "blind", "no_evidence", "single")
    read, grade_count = sum(counts[source] for source in sources), campaign.grades.count()
    return {
        "reading_ratio": round(total / read, 2),
        "reading_ratio_quoted": round((total - counts["unquoted"]) / (read - counts["unquoted"]), 2),
        "unquoted_solutions": sum(
            not evidence for evidence in campaign.solutions.values_list("suggestion__evidence", flat=True)
        ),
        "reading_ratio_unsure_opened": round(total / (read + counts["doubtful"]), 2),
        "reading_ratio_stacks_unfolded": round(total / (read + counts["folded"]), 2),
        **{f"read_share_{source}": round(counts[source] / total, 3) for source in sources},
        "grades": grade_count,
        "excerpt_grade_share": round(campaign.grades.filter(from_excerpts=True).count() / grade_count, 3),
        "keys": counts["keys"],
        "item_median_ms": round(1000 * statistics.median(item_seconds), 1),
        "item_p95_ms": round(1000 * statistics.quantiles(item_seconds, n=20)[-1], 1),
    }
