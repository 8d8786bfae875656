"""The review page's template context: its frame, and the rows of one item."""

from collections.abc import Sequence
from typing import Any

from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from benchmarks.exam import Options, Step
from benchmarks.marks import format_mark
from grading.markup.excerpts import Excerpt
from grading.markup.render import render
from grading.models import CampaignProblem, Member
from grading.queries.assignments import Assignment
from grading.queries.review_batches import count_member_progress
from grading.queries.review_rows import ReviewRow, build_stacks
from grading.queries.review_state import ItemProgress
from grading.web.context.mark_rows import build_mark_groups
from grading.web.context.solution import build_problem_context


def build_review_context(member: Member, assignment: Assignment) -> dict[str, Any]:
    """Return the context of grading/review.html. It has no solution text, which the page requests by item."""
    problem = assignment.solution.problem
    exam_problem_ids = list(
        CampaignProblem.objects.filter(exam=problem.exam_id).order_by("pk").values_list("pk", flat=True)
    )
    return build_problem_context(assignment.solution) | {
        "batch": [
            (each.solution.handle, each.suggestion and each.suggestion.pk) for each in (assignment, *assignment.others)
        ],
        "problem_progress": count_member_progress(member, [problem.pk]),
        "exam_progress": count_member_progress(member, exam_problem_ids),
        "exam": problem.exam.key,
    }


def _render_excerpt(excerpt: Excerpt) -> SafeString:
    """Render `excerpt`, with anchors around its passages unless they are all of it."""
    has_context = any(character.isalnum() for character in excerpt.text.replace(excerpt.quoted_text, ""))
    spans = {str(index): span for index, span in enumerate(excerpt.passages)} if has_context else {}
    return render(excerpt.text, spans=spans)


def _build_row_context(row: ReviewRow, item_id: str, is_highest: bool) -> dict[str, Any]:
    reason = row.review.suggestion.reasons.get(item_id, "")
    # An answer that the excerpt shows to be right needs no explanation.
    is_reason_needed = row.needs_attention or not is_highest or isinstance(row.review.problem.items[item_id], Step)
    return {
        "row": row,
        "handle": row.review.solution.handle,
        "receipt": "" if row.needs_whole else row.review.sign_receipt(item_id),
        "suggested": "" if row.suggested_mark is None else format_mark(row.suggested_mark),
        "excerpts": list(map(_render_excerpt, row.excerpts)),
        "later_excerpts": [render(excerpt.text) for excerpt in row.later_excerpts],
        "reason": render(reason) if reason and is_reason_needed else "",
    }


def render_review_item(items: Sequence[ItemProgress], current: ItemProgress) -> str:
    """Render the key or step of `current` and its rows, with an outline of all `items`."""
    problem = current.reviews[0].problem
    group, mark_row = next(
        (group, row) for group in build_mark_groups(problem, {}, None) for row in group["rows"] if row.id == current.id
    )
    highest = problem.options.key if problem.options and current.id == Options.id else problem.items[current.id].points
    stacks = [
        [_build_row_context(row, current.id, row.suggested_mark == highest) for row in stack]
        for stack in build_stacks(current.reviews, current.id)
    ]
    context = {"problem": problem, "items": items, "current": current, "item": mark_row, "title": group["title"]}
    return render_to_string("grading/review_item.html", context | {"stacks": stacks})
