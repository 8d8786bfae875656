"""The problem pane. It is identical for every solution, so it is cached by problem version."""

from functools import lru_cache

from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from benchmarks.exam import Figure, Problem
from grading.markup.problems import build_statement_context
from grading.models.exams import load_problem


def render_image_button(url: str, figure: Figure) -> SafeString:
    return format_html(
        '<button type="button" data-zoom title="Enlarge"><img src="{}" alt="Figure {}"></button>', url, figure.number
    )


def render_zoomable_image(problem: Problem, figure: Figure) -> SafeString:
    return render_image_button(reverse("figure", args=[problem.version, figure.number]), figure)


@lru_cache(512)
def render_problem(version: str) -> SafeString:
    context = build_statement_context(load_problem(version), render_zoomable_image)
    return render_to_string("grading/problem.html", context)
