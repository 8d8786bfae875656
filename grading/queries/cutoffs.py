"""The cutoffs that a campaign's exams were imported with."""

import orjson

from benchmarks.exam import Cutoffs
from grading.audit.events import EventKind
from grading.models import Campaign


def load_imported_cutoffs(campaign: Campaign) -> dict[str, Cutoffs | None]:
    """Return, by exam id, the cutoffs that each exam had when it joined `campaign`."""
    lines = campaign.events.filter(kind=EventKind.EXAM_ADDED).values_list("line", flat=True)
    payloads = (orjson.loads(line)["data"] for line in lines)
    return {payload["exam"]: Cutoffs.load(payload["cutoffs"]) for payload in payloads}
