"""Render result tables and charts as HTML, with each number linked to its breakdown."""

from urllib.parse import urlencode

from django.urls import reverse

from benchmarks.metrics.avg_at_k import Distractor
from benchmarks.reports.formatting import MetricSource
from grading.markup.reports import ReportRenderer
from grading.models import Member


class TableRenderer(ReportRenderer):
    def __init__(self, member: Member, basis: str, **file_query: str) -> None:
        self.basis, self._file_query = basis, file_query
        self._page_urls = {
            name: reverse(name, args=[member.campaign_id]) for name in ("breakdown", "distractor", "results_file")
        }

    def build_source_url(self, source: MetricSource | Distractor) -> str:
        if isinstance(source, Distractor):
            query = {"problem": source.problem, "option": source.option, "shown": int(source.options_shown)}
            return f"{self._page_urls['distractor']}?{urlencode(query | {'basis': self.basis})}"
        query = {"model": source.model, source.scope.by: source.scope.category, "basis": source.basis}
        return f"{self._page_urls['breakdown']}?{urlencode(query)}"

    def build_file_url(self, name: str) -> str:
        return f"{self._page_urls['results_file']}?{urlencode({'file': name, 'basis': self.basis} | self._file_query)}"
