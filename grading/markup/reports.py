"""Renders result tables and charts as HTML, for the pages and the published site."""

from abc import ABC, abstractmethod

from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

from benchmarks.metrics.avg_at_k import Distractor
from benchmarks.reports.formatting import MetricSource
from benchmarks.reports.svg import Chart, render_svg
from benchmarks.reports.types import Table, TableCell, TableRow
from grading.markup.render import render


class ReportRenderer(ABC):
    """Builds table cells as strings, because a template is ten times slower for the leaderboard's hundreds of cells."""

    @abstractmethod
    def build_source_url(self, source: MetricSource | Distractor) -> str:
        """Return the URL of the page that breaks down `source`."""

    @abstractmethod
    def build_file_url(self, name: str) -> str:
        """Return the URL of the report file `name`."""

    def _render_cell_content(self, entry: TableCell) -> str:
        text: str = f'<div class="prose">{render(entry.text)}</div>' if entry.markup else escape(entry.text)
        if entry.source:
            text = f'<a href="{escape(self.build_source_url(entry.source))}">{text}</a>'
        if entry.medal:
            text += f'<abbr title="{entry.medal}">{entry.medal[0].upper()}</abbr>'
        return text + "".join(f"<small>{escape(note)}</small>" for note in entry.notes)

    def _render_row(self, line: TableRow) -> str:
        cells = "".join(f'<td class="{entry.medal}">{self._render_cell_content(entry)}</td>' for entry in line[1:])
        return f'<tr><th scope="row">{self._render_cell_content(line[0])}</th>{cells}</tr>'

    def render_table(self, table: Table) -> dict[str, object]:
        """Return the context of results/table.html for `table`."""
        return {
            "table": table,
            "header": mark_safe(
                "".join(f'<th scope="col">{self._render_cell_content(entry)}</th>' for entry in table.header)
            ),
            "reference": mark_safe("".join(map(self._render_row, table.reference))),
            "rows": mark_safe("".join(map(self._render_row, table.rows))),
        } | {suffix: self.build_file_url(f"{table.name}.{suffix}") for suffix in ("csv", "md", "tex")}

    def render_chart(self, chart: Chart) -> tuple[SafeString, str]:
        """Return the inline SVG of `chart` and its download URL."""
        return mark_safe(render_svg(chart, self.build_source_url)), self.build_file_url(f"{chart.name}.svg")
