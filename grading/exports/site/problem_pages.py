"""A page for each problem, which also displays its solutions, and the index of those pages."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from fractions import Fraction
from typing import Any

from django.utils.html import format_html
from django.utils.safestring import SafeString

from benchmarks.exam import Exam, Figure, Problem, SolutionKey
from benchmarks.figures import get_media_type
from benchmarks.items import Item, Options
from benchmarks.progress import ProgressTracker
from benchmarks.reports.formatting import format_fixed
from grading.exports import contents
from grading.exports.site.addresses import build_problem_path, build_slug
from grading.exports.site.chunks import Chunk, write_chunks
from grading.exports.site.item_labels import describe_maximum
from grading.exports.site.site import Site, join_html, render_sample_link
from grading.exports.site.solution_views import SolutionView, build_solution_view
from grading.exports.site.statistics import GradingStatistics
from grading.markup.items import list_item_groups, render_item
from grading.markup.problems import build_statement_context, render_option
from grading.markup.render import render

MAX_CHUNK_SOLUTIONS = 32
MAX_CHUNK_CHARACTERS = 2**21
"""A chunk ends after the solution that takes its texts past this length."""


class ProblemPageWriter:
    """Writes the problems' pages and their solutions' chunks, and adds each solution to `statistics`."""

    def __init__(self, site: Site, statistics: GradingStatistics) -> None:
        self._site, self._statistics = site, statistics
        self._figure_paths: dict[str, str] = {}
        self._figure_names = {
            name.removeprefix(contents.FIGURES).partition(".")[0]: name
            for name in site.export.archive.names
            if name.startswith(contents.FIGURES)
        }
        self._index_rows: dict[str, list[dict[str, Any]]] = defaultdict(list)

    def write_pages(self, progress: ProgressTracker, end_fraction: float) -> None:
        site, solution_count = self._site, len(self._site.export.ledger.solutions)
        keys_by_problem: dict[str, list[SolutionKey]] = defaultdict(list)
        for key in site.export.ledger.solutions:
            keys_by_problem[key.problem].append(key)
        (site.directory / "solutions").mkdir()
        chunks = (
            chunk
            for exam in site.exams
            for problem in exam.problems
            for chunk in self._write_problem(exam, problem, keys_by_problem[problem.id])
        )
        with closing(write_chunks(chunks, solution_count)) as counts:
            written_solutions = (index for count in counts for index in range(count))
            for _ in progress.track_stage(written_solutions, solution_count, end_fraction):
                pass
        site.write_page("exams.html", "exams.html", exams=list(self._index_rows.items()))

    def _write_problem(self, exam: Exam, problem: Problem, keys: list[SolutionKey]) -> Iterator[Chunk]:
        """Yield the chunks of the solutions with `keys`, and then write the page of `problem`."""
        site, slug = self._site, build_slug(problem.id)
        links_by_model: dict[str, list[str]] = defaultdict(list)
        views: list[SolutionView] = []
        chunk_index = character_count = 0
        scores = []
        for position, key in enumerate(keys, 1):
            solution = site.export.ledger.solutions[key]
            events = site.history.load_events(key, solution, problem.version)
            self._statistics.add_solution(problem, solution, events)
            views.append(view := build_solution_view(site, key, solution, events))
            link = render_sample_link(problem, key.sample, solution, f"#{view.fragment}", chunk=chunk_index)
            links_by_model[key.model].append(link)
            scores += [] if solution.outcome.score is None else [solution.outcome.score]
            character_count += len(view.response or "") + len(view.reasoning)
            if len(views) == MAX_CHUNK_SOLUTIONS or character_count > MAX_CHUNK_CHARACTERS or position == len(keys):
                yield Chunk(site.directory / f"solutions/{slug}-{chunk_index}.js", problem, views)
                views, chunk_index, character_count = [], chunk_index + 1, 0
        mean = format_fixed(Fraction(sum(scores)) / len(scores), 2) if scores else "–"
        path = build_problem_path(problem.id)
        self._index_rows[exam.id].append(
            {"problem": problem, "path": path, "mean": mean, "scored_count": len(scores), "solution_count": len(keys)}
        )
        site.write_page(
            path,
            "problem.html",
            **self._build_text_context(problem),
            exam=exam,
            slug=slug,
            models=[
                (model, site.history.model_ids.build_model_path(model), join_html(links))
                for model, links in links_by_model.items()
            ],
        )

    def _build_text_context(self, problem: Problem) -> dict[str, Any]:
        site, redact_remark = self._site, self._site.disclosure.redact_remark
        shows_text = site.disclosure.options.problem_texts

        def build_item_row(item: Item) -> tuple[str, str, str]:
            return item.id, describe_maximum(problem, item), self._render_item(problem, item) if shows_text else ""

        return (build_statement_context(problem, self._render_image) if shows_text else {"problem": problem}) | {
            "groups": [
                (title, [build_item_row(item) for item in items])
                for _, title, items in list_item_groups(problem, has_total=False)
                if items
            ],
            "marking_note": render(redact_remark(site.export.ledger.notes.get(problem.id, ""))),
            "corrections": [
                (correction, redact_remark(correction.reason))
                for correction in site.history.corrections
                if correction.problem == problem.id
            ],
        }

    def _render_item(self, problem: Problem, item: Item) -> SafeString:
        if not isinstance(item, Options):
            return render_item(item)
        return join_html(
            format_html(
                '<div class="option"><b>{}</b><div>{}</div>{}</div>',
                item.label(number),
                render_option(problem, value, self._render_image),
                format_html('<span class="tag success">{}</span>', "key") if number == item.key else "",
            )
            for number, value in enumerate(item.values, 1)
        )

    def _render_image(self, problem: Problem, figure: Figure) -> SafeString:
        """Copy the image of `figure` into the site, and return a link that shows it."""
        image_digest = str(figure.digest)
        if image_digest not in self._figure_paths:
            with self._site.export.archive.open(self._figure_names[image_digest]) as file:
                image = file.read()
            self._figure_paths[image_digest] = f"figures/{image_digest}.{get_media_type(image).removeprefix('image/')}"
            self._site.write_file(self._figure_paths[image_digest], image)
        return format_html(
            '<a href="../{0}"><img src="../{0}" alt="Figure {1}" loading="lazy"></a>',
            self._figure_paths[image_digest],
            figure.number,
        )
