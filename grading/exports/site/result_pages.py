"""The leaderboard and the charts."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from django.utils.safestring import mark_safe

from benchmarks.metrics.avg_at_k import Distractor
from benchmarks.metrics.results import Scope
from benchmarks.reports.charts import iter_charts, list_attempted_exams
from benchmarks.reports.files import build_file_renderers
from benchmarks.reports.formatting import MetricSource
from benchmarks.reports.rankings import Ranking, build_rankings
from benchmarks.reports.svg import render_svg
from benchmarks.reports.tables import build_tables
from benchmarks.reports.types import Table
from grading.exports.site.addresses import build_problem_path, build_scope_fragment, build_slug
from grading.exports.site.site import Site
from grading.markup.reports import ReportRenderer


class SiteReportRenderer(ReportRenderer):
    def __init__(self, site: Site) -> None:
        self._model_ids = site.history.model_ids

    def build_model_url(self, model: str, scope: Scope | None = None) -> str:
        return self._model_ids.build_model_path(model) + (f"#{build_scope_fragment(scope)}" if scope else "")

    def build_source_url(self, source: MetricSource | Distractor) -> str:
        if isinstance(source, Distractor):
            return build_problem_path(source.problem)
        return self.build_model_url(source.model, source.scope)

    def build_file_url(self, name: str) -> str:
        stem, _, extension = name.rpartition(".")
        return f"reports/{build_slug(stem)}.{extension}"


def _iter_tables(site: Site) -> Iterator[Table]:
    yield from (replace(table, name=f"estimated-{table.name}") for table in site.estimate_tables)
    for table in build_tables(site.export.ledger.results):
        quotes_problems = any(cell.markup for row in table.rows for cell in row)
        if site.disclosure.options.problem_texts or not quotes_problems:
            yield table


def _build_ranking_context(ranking: Ranking, renderer: SiteReportRenderer) -> dict[str, Any]:
    return {
        "ranking": ranking,
        "rows": [
            (rank, row, renderer.build_model_url(row.model, row.scope))
            for rank, row in zip(ranking.ranks, ranking.rows, strict=True)
        ],
    }


def write_result_pages(site: Site, counts: dict[str, int]) -> None:
    """Write the leaderboard, which is headed by `counts`, the charts, and the files that they offer for download."""
    results, renderer = site.export.ledger.results, SiteReportRenderer(site)
    tables, charts = list(_iter_tables(site)), list(iter_charts(results, list_attempted_exams(results)))
    for name, render_file in build_file_renderers(tables, charts, site.notice).items():
        site.write_file(renderer.build_file_url(name), render_file().encode())
    site.write_page(
        "index.html",
        "leaderboard.html",
        counts=counts,
        rankings=[_build_ranking_context(ranking, renderer) for ranking in build_rankings(results)],
        tables=list(map(renderer.render_table, tables)),
        has_estimates=bool(site.estimate_tables),
        is_wide=len(results.exams) > 8,
    )
    rendered_charts = [
        (*renderer.render_chart(chart), mark_safe(render_svg(chart, renderer.build_source_url, is_narrow=True)))
        for chart in charts
    ]
    site.write_page("charts.html", "charts.html", charts=rendered_charts)
