"""The state that all the pages of one site share."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

from django.template.loader import render_to_string
from django.utils.safestring import SafeString, mark_safe

from benchmarks.estimates.tables import build_estimate_tables
from benchmarks.exam import Exam, Problem
from benchmarks.marks import format_mark
from benchmarks.reports.formatting import sort_in_paper_order
from benchmarks.reports.types import Table
from benchmarks.scoring import get_option_number
from grading.audit.estimates import compute_logged_estimates
from grading.audit.solution_state import ReplayedSolution
from grading.exports.site.disclosure import Disclosure
from grading.exports.site.history import CampaignHistory
from grading.exports.verify import VerifiedExport


@dataclass(frozen=True)
class Site:
    directory: Path
    export: VerifiedExport
    disclosure: Disclosure
    history: CampaignHistory

    @cached_property
    def exams(self) -> list[Exam]:
        return sort_in_paper_order(self.export.ledger.exams)

    @cached_property
    def estimate_tables(self) -> list[Table]:
        """The estimates, if a sample was drawn and some figure is not final."""
        ledger = self.export.ledger
        estimates = None if ledger.results.final else compute_logged_estimates(ledger)
        return build_estimate_tables(estimates) if estimates else []

    @cached_property
    def notice(self) -> str:
        return self.disclosure.redact_label(self.export.ledger.notice)

    @cached_property
    def _base_context(self) -> dict[str, Any]:
        ledger = self.export.ledger
        return {
            "campaign_name": self.disclosure.redact_label(ledger.name),
            "notice": self.notice,
            "as_of": datetime.fromisoformat(ledger.last_event_at),
            "fingerprint": ledger.chain.head,
            "is_final": ledger.results.final,
            "options": self.disclosure.options,
        }

    def write_file(self, path: str, content: bytes) -> None:
        (self.directory / path).parent.mkdir(exist_ok=True)
        (self.directory / path).write_bytes(content)

    def write_page(self, path: str, template: str, **context: Any) -> None:
        """Render `template` to `path`. Its variable `root` is the relative URL of the site's top directory."""
        context |= self._base_context | {"root": "../" * path.count("/"), "path": path}
        self.write_file(path, render_to_string(f"site/{template}", context).encode())


def render_sample_link(
    problem: Problem, sample: int, solution: ReplayedSolution, url: str, **data_attributes: object
) -> str:
    """Return a link to `url` that shows the score of `solution`. A template would be ten times slower."""
    score, detail = solution.outcome.score, ""
    if score is None:
        text, level = solution.outcome.state.value, "pending"
    else:
        text, level = format_mark(score), "full" if score == problem.full_mark else "part" if score else "zero"
    if not solution.digest:
        detail = "no answer"
    elif problem.options and level == "zero" and (option := get_option_number(solution.outcome.marks)):
        detail = f"option {problem.options.label(option)}"
    attributes = "".join(f' data-{name}="{escape(str(value))}"' for name, value in data_attributes.items())
    content = f"{text} <small>{detail}</small>" if detail else text
    return f'<a class="score {level}" href="{escape(url)}" title="Sample {sample}"{attributes}>{content}</a>'


def join_html(fragments: Iterable[str]) -> SafeString:
    """Concatenate `fragments`, which must be safe HTML."""
    return mark_safe("".join(fragments))
