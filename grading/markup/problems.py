"""Renders a problem's statement and items, for the pages and the published site."""

from collections.abc import Callable, Mapping
from typing import Any

from django.utils.html import format_html
from django.utils.safestring import SafeString

from benchmarks.exam import FIGURE_MARKER, Figure, Problem
from grading.markup.render import add_maths_delimiters, render
from grading.markup.spans import split_trailing_lines

# A longer context is folded except for its end, which leads up to the question.
MAX_VISIBLE_CONTEXT_LENGTH = 900

type ImageRenderer = Callable[[Problem, Figure], SafeString]
"""Returns the HTML of a figure whose image is stored."""


def _render_figure(problem: Problem, number: int, render_image: ImageRenderer) -> SafeString:
    figure = {figure.number: figure for figure in problem.figures}.get(number)
    if figure is None or figure.digest is None:
        return format_html('<span class="figure missing">Figure {} is missing from the dataset.</span>', number)
    return format_html('<span class="figure">{}</span>', render_image(problem, figure))


def build_figure_inserts(problem: Problem, text: str, render_image: ImageRenderer) -> Mapping[str, SafeString]:
    """Return the HTML of each figure of `problem` that `text` references, by marker."""
    numbers = sorted({int(number) for number in FIGURE_MARKER.findall(text)})
    return {f"[figure{number}]": _render_figure(problem, number, render_image) for number in numbers}


def build_statement_context(problem: Problem, render_image: ImageRenderer) -> dict[str, Any]:
    """Return the context of grading/problem.html."""
    options = problem.options.values if problem.options else ()
    texts = (problem.context, problem.question, *problem.reference_solutions, *options)
    inserts = build_figure_inserts(problem, "\n".join(texts), render_image)
    unreferenced = [
        (figure.in_solution, _render_figure(problem, figure.number, render_image))
        for figure in problem.figures
        if f"[figure{figure.number}]" not in inserts
    ]
    is_long = len(problem.context) > MAX_VISIBLE_CONTEXT_LENGTH
    folded, visible = (
        split_trailing_lines(problem.context, MAX_VISIBLE_CONTEXT_LENGTH) if is_long else ("", problem.context)
    )
    return {
        "problem": problem,
        "question": render(problem.question, inserts=inserts),
        "figures": [html for in_solution, html in unreferenced if not in_solution],
        "context": render(visible, inserts=inserts),
        "folded_context": render(folded, inserts=inserts),
        # The figures of the folded part stay visible. The last one comes first, as it is usually the relevant one.
        "previews": [html for marker, html in inserts.items() if marker in folded][::-1],
        "reference_solutions": [render(text, inserts=inserts) for text in problem.reference_solutions] or [""],
        "solution_figures": [html for in_solution, html in unreferenced if in_solution],
        "data_sheet": render(problem.data_sheet),
    }


def render_option(problem: Problem, value: str, render_image: ImageRenderer) -> SafeString:
    return render(add_maths_delimiters(value), inserts=build_figure_inserts(problem, value, render_image))
