"""The list of a campaign's stored aggregates, and their check against the tables."""

from collections.abc import Iterable, Iterator

from benchmarks.errors import InputError, format_list, quote_value
from grading.audit.log_reader import open_snapshot
from grading.models import Campaign
from grading.queries.estimate_summaries import ESTIMATES
from grading.queries.excerpt_quality import EXCERPT_COUNTS
from grading.queries.judge_items import define_item_section
from grading.queries.judge_summaries import JUDGE_COMPARISON
from grading.queries.judges import JUDGE_COUNTS
from grading.queries.progress import FIRST_GRADE_COUNTS
from grading.queries.quality import QUALITY_COUNTS
from grading.queries.results import RESULT_SECTIONS
from grading.queries.solution_counts import GRADED_COUNTS, SOLUTION_COUNTS
from grading.queries.summaries import (
    CampaignLayout,
    Marker,
    Section,
    dump_totals,
    load_summaries,
    load_totals,
    parse_counts,
    recompute_summaries,
)
from grading.queries.suspect_keys import SUGGESTION_TOTALS

SECTIONS = (
    SOLUTION_COUNTS,
    GRADED_COUNTS,
    FIRST_GRADE_COUNTS,
    QUALITY_COUNTS,
    EXCERPT_COUNTS,
    SUGGESTION_TOTALS,
    JUDGE_COUNTS,
    JUDGE_COMPARISON,
    ESTIMATES,
    *RESULT_SECTIONS.values(),
)


def list_sections(exam_ids: Iterable[int]) -> list[Section]:
    """Return the sections that have parts for any of the exams with `exam_ids`."""
    return [*SECTIONS, *map(define_item_section, sorted(set(exam_ids)))]


def _find_differences(campaign: Campaign) -> Iterator[str]:
    layout = CampaignLayout(campaign)
    models = campaign.solutions.values_list("model", flat=True).distinct()
    attempts = dict.fromkeys(models, dict.fromkeys(layout.exam_ids.values(), Marker()))
    for section in list_sections(layout.exam_ids.values()):
        actual, expected = load_summaries(campaign, section), recompute_summaries(layout, section, attempts, {})
        for model in sorted(actual | expected):
            if actual.get(model) != expected.get(model):
                yield f"{section.name} of {quote_value(model)}"
        if section.has_totals and load_totals(campaign, section) != parse_counts(dump_totals({}, expected).merged):
            yield f"{section.name} of all models"


def check_summaries(campaign: Campaign) -> None:
    """Raise InputError if a stored aggregate of `campaign` differs from what its tables give."""
    with open_snapshot():
        if differences := list(_find_differences(campaign)):
            raise InputError(f"Stored summaries differ from the live data: {format_list(differences, 10)}.")
