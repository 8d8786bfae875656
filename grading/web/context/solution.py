"""Template context for the problem and solution panes of the grading, dispute and record pages."""

from typing import Any

from django.core.signing import BadSignature, Signer
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.safestring import SafeString, mark_safe

from grading.exceptions import NotFound
from grading.markup.long_text import PART_LENGTH, find_break, select_initial_ranges
from grading.markup.render import render, render_raw
from grading.markup.sections import render_solution
from grading.markup.spans import Spans
from grading.models import Solution, Suggestion
from grading.queries.problems import load_solution_problem
from grading.queries.solutions import get_solution_text
from grading.web.context.problem import render_problem


def build_problem_context(solution: Solution) -> dict[str, Any]:
    return {
        "handle": solution.handle,
        "problem": load_solution_problem(solution),
        "problem_html": render_problem(solution.problem.version_id),
        "version": solution.problem.version_id,
        "marking_note": render(solution.problem.note),
        "options_shown": solution.options_shown,
    }


def _create_gap_signer(solution: Solution) -> Signer:
    """Return the signer of the gaps in `solution`. A signed gap proves that a page has shown the reader its text."""
    return Signer(salt=f"text gap {solution.handle}")


def _render_gap(solution: Solution, start: int, end: int) -> str:
    if start >= end:
        return ""
    query = {"gap": _create_gap_signer(solution).sign_object([start, end])}
    url = reverse("text_part", args=[solution.campaign_id, solution.handle], query=query)
    return render_to_string("grading/text_gap.html", {"length": end - start, "url": url})


def _render_initial_parts(solution: Solution, text: str, evidence: Spans) -> SafeString:
    parts, position = [], 0
    for start, end in select_initial_ranges(text, evidence.values()):
        parts += [_render_gap(solution, position, start), render_solution(text, evidence, (start, end))]
        position = end
    return mark_safe("".join(parts))


def render_next_part(solution: Solution, signed_gap: str) -> str:
    """Return the HTML of the start of a gap in `solution`, followed by a gap for the rest."""
    try:
        start, end = _create_gap_signer(solution).unsign_object(signed_gap)
    except BadSignature:
        raise NotFound("This solution has no such part.") from None
    text = get_solution_text(solution)
    middle = min(find_break(text, start + PART_LENGTH), end)
    return render_solution(text, {}, (start, middle)) + _render_gap(solution, middle, end)


def build_solution_text_context(solution: Solution, suggestion: Suggestion | None) -> dict[str, Any]:
    text, passages = get_solution_text(solution), suggestion.passages if suggestion else {}
    evidence = {
        f"{item}#{index}" if index else item: span
        for item, spans in passages.items()
        for index, span in enumerate(spans)
    }
    return {
        "text_html": _render_initial_parts(solution, text, evidence),
        "text_raw": render_raw(text, evidence),
        # Not typeset: the reasoning can be many times longer than the solution, and is rarely opened.
        "reasoning": solution.text.reasoning if solution.text else "",
    }


def build_panes_context(solution: Solution, suggestion: Suggestion | None = None) -> dict[str, Any]:
    """Return the context of the problem and solution panes, highlighting the evidence of `suggestion`.

    The context never contains the model's name.
    """
    return build_problem_context(solution) | build_solution_text_context(solution, suggestion)
