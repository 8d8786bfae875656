"""The grading page's template context for an assignment of one solution."""

from typing import Any

from django.template.loader import render_to_string

from grading.models import Member
from grading.queries.assignments import Assignment
from grading.web.context.mark_rows import build_mark_groups
from grading.web.context.solution import build_panes_context


def build_assignment_context(assignment: Assignment) -> dict[str, Any]:
    """Return the context of grading/grade_panes.html. The marks start from the user's grade, or else the suggestion."""
    grade, suggestion = assignment.grade, assignment.suggestion
    initial = grade or suggestion
    return build_panes_context(assignment.solution, suggestion) | {
        "groups": build_mark_groups(
            assignment.problem, initial.marks if initial else {}, suggestion, grades=[grade] if grade else []
        ),
        "grade": grade,
        "is_blind": assignment.blind,
        "has_suggestion": bool(suggestion and suggestion.marks),
        "judge_failed": bool(suggestion and suggestion.error),
    }


def render_assignment(member: Member, assignment: Assignment, displayed_version: str | None) -> str:
    """Render the panes of `assignment`, omitting the problem pane if its version is `displayed_version`."""
    context = build_assignment_context(assignment) | {"member": member, "campaign": member.campaign}
    if context["version"] == displayed_version:
        del context["problem_html"]
    return render_to_string("grading/grade_panes.html", context)
