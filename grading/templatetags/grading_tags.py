"""Template filters and tags."""

from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from typing import Any

from django import template
from django.conf import settings
from django.urls import reverse
from django.utils.html import format_html

from benchmarks.exam import MODALITIES
from benchmarks.marks import format_mark
from benchmarks.registry import get_exam_position
from benchmarks.reports.formatting import format_judge_counts
from benchmarks.text import format_exam_name
from grading.models import Campaign
from grading.queries.judges import count_prefills

register = template.Library()


@register.filter
def mark(value: Decimal | str | None) -> str:
    """Format a mark. An unknown mark is a dash, never 0."""
    return "–" if value is None or value == "" else format_mark(Decimal(value))


@register.filter
def count(value: int) -> str:
    return f"{value:,}"


@register.filter
def percent(fraction: float | None, sign: str = "") -> str:
    return "–" if fraction is None else f"{fraction:{sign}z.1%}".replace("-", "−")


@register.filter
def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:,.1f} hours"


@register.filter
def timestamp(value: datetime) -> str:
    return f"{value:%Y-%m-%d %H:%M}"


@register.filter
def modality(code: str) -> str:
    return MODALITIES.get(code, code)


@register.filter
def exam_label(exam_id: str) -> str:
    return format_exam_name(exam_id)


@register.filter
def sort_exams(exams: Iterable[Any]) -> list[Any]:
    """Sort `exams`, which are ids or rows with a `key`, into the order of the leaderboard."""
    return sorted(exams, key=lambda exam: get_exam_position(exam if isinstance(exam, str) else exam.key))


@register.simple_tag
def prefill_judges(campaign: Campaign) -> str:
    return format_judge_counts(count_prefills(campaign))


@register.simple_tag
def csrf_cookie_name() -> str:
    return settings.CSRF_COOKIE_NAME


@register.simple_tag(takes_context=True)
def tab(context: template.Context, url_name: str, label: str, *child_url_names: str) -> str:
    """Render a link to the campaign page `url_name`, marked as current on that page and on `child_url_names`."""
    is_current = context["request"].resolver_match.url_name in (url_name, *child_url_names)
    url = reverse(url_name, args=[context["campaign"].pk])
    return format_html('<a href="{}" aria-current="{}">{}</a>', url, "page" if is_current else "false", label)
