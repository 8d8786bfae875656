"""A campaign's tables and charts, shared by its pages, the API and the `results` command."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from benchmarks.estimates.results import BASIS as ESTIMATED
from benchmarks.estimates.tables import build_estimate_tables
from benchmarks.metrics.results import BASES, Results
from benchmarks.reports.charts import iter_charts, list_attempted_exams
from benchmarks.reports.comparisons import build_comparison_tables, build_medal_changes_table
from benchmarks.reports.files import ReportFiles, build_file_renderers
from benchmarks.reports.formatting import format_judge_counts
from benchmarks.reports.svg import Chart
from benchmarks.reports.tables import build_tables
from benchmarks.reports.types import Table
from grading.models import Campaign
from grading.queries.estimates import get_estimates
from grading.queries.judges import count_prefills
from grading.queries.results import get_results, load_medal_pairs, load_model_comparison

REPORT_BASES = (*BASES, ESTIMATED)


def _name_judges[T: Table | Chart](reports: Iterable[T], judge_counts: Mapping[str, int] | None) -> list[T]:
    """Return `reports`, each with a note that names the judges in `judge_counts`, if there are any."""
    if not judge_counts:
        return list(reports)
    return [replace(report, notes=[*report.notes, format_judge_counts(judge_counts)]) for report in reports]


def build_campaign_tables(campaign: Campaign, results: Results) -> list[Table]:
    tables = _name_judges(build_tables(results), results.judges)
    if results.basis == "final" and (pairs := load_medal_pairs(campaign, replace(results, ranks=slice(None)))):
        tables[1:1] = _name_judges([build_medal_changes_table(pairs)], count_prefills(campaign))
    return tables


def build_model_comparison_tables(campaign: Campaign, basis: str, a: str, b: str) -> list[Table]:
    tables = build_comparison_tables(load_model_comparison(campaign, basis, a, b))
    if basis != "suggested":
        return tables
    return _name_judges(tables, Counter(count_prefills(campaign, a)) + Counter(count_prefills(campaign, b)))


def build_report_files(campaign: Campaign, basis: str, a: str = "", b: str = "") -> ReportFiles:
    """Return the report files of `campaign`, or of the comparison of models `a` and `b` if either is set."""
    if a or b:
        return build_file_renderers(build_model_comparison_tables(campaign, basis, a, b), (), campaign.notice)
    if basis == ESTIMATED:
        return build_file_renderers(build_estimate_tables(get_estimates(campaign)), (), campaign.notice)
    results = get_results(campaign, basis)
    charts = _name_judges(iter_charts(results, list_attempted_exams(results)), results.judges)
    return build_file_renderers(build_campaign_tables(campaign, results), charts, campaign.notice)
