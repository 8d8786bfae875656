"""Decides which names and texts a site shows, and whether its archive would reveal any others."""

from dataclasses import dataclass
from typing import Any

from benchmarks.text import parse_json
from grading.exports import contents
from grading.exports.free_text import compute_text_id, iter_free_texts, replace_names
from grading.exports.site.history import CampaignHistory
from grading.exports.verify import VerifiedExport

NAMED_TEXT_PLACEHOLDER = "[Left out, because it names a member.]"
UNCHECKED_TEXT_PLACEHOLDER = "[Left out, because it may name a member.]"


@dataclass(frozen=True)
class SiteOptions:
    pseudonyms: bool = True
    problem_texts: bool = True
    """Whether to show statements, figures, reference answers and schemes."""
    solution_texts: bool = True
    full_history: bool = False
    """Whether the archive may reveal replaced model names, withdrawn marks and providers' error messages."""


def _list_private_history(history: CampaignHistory) -> list[str]:
    records = {
        "model names that were replaced": history.list_hidden_model_names(),
        "marks that were withdrawn": history.has_withdrawn_marks(),
        "providers’ error messages": history.has_server_messages,
    }
    return [description for description, is_present in records.items() if is_present]


class Disclosure:
    """The names and free texts that the site of `export` may show under `options`."""

    def __init__(self, export: VerifiedExport, history: CampaignHistory, options: SiteOptions) -> None:
        self.options = options
        self.private_history = [] if options.full_history else _list_private_history(history)
        """A description of each kind of record in the log that only `full_history` makes public."""
        self.has_names: bool = not export.summary["pseudonyms"]
        """Whether the archive lists the members' names."""
        self.people = contents.build_pseudonyms(export.ledger) if options.pseudonyms else export.people
        self.is_unchecked = False
        """Whether neither the names nor the texts that have them are known, so that any text may have one."""
        self._replacements = self._build_replacements(export) if options.pseudonyms else {}

    def _build_replacements(self, export: VerifiedExport) -> dict[str, str]:
        log_lines = export.archive.iter_lines(contents.LOG)
        if self.has_names:
            return replace_names(log_lines, export.people)
        manifest: dict[str, Any] = parse_json(export.archive.read(contents.MANIFEST).decode())
        if isinstance(text_ids := manifest.get(contents.TEXTS_WITH_NAMES), list):
            listed_ids = set(map(str, text_ids))
            texts = (text for text, *_ in iter_free_texts(log_lines if listed_ids else ()))
            return {text: NAMED_TEXT_PLACEHOLDER for text in texts if compute_text_id(text) in listed_ids}
        self.is_unchecked = True
        return {
            text: UNCHECKED_TEXT_PLACEHOLDER
            for text, is_label, is_generated in iter_free_texts(log_lines)
            if not (is_label or is_generated)
        }

    @property
    def redacted_texts(self) -> list[str]:
        """The original of each text that the site changes or leaves out because of names."""
        return list(self._replacements)

    @property
    def shows_remarks(self) -> bool:
        """Whether comments, reasons and notes are shown. Any of them may quote a problem or a solution."""
        return self.options.problem_texts and self.options.solution_texts

    def redact_label(self, text: str) -> str:
        """Return the public form of `text`, a free text of the log that quotes no problem or solution."""
        return self._replacements.get(text, text)

    def redact_remark(self, text: str) -> str:
        """Return the public form of `text`, a comment, reason or note in the log."""
        return self.redact_label(text) if self.shows_remarks else ""

    def explain_archive_leak(self) -> str:
        """Return what even a pseudonymous archive would reveal that the site hides, or "" if there is nothing."""
        if not self.shows_remarks:
            return "it holds the texts that this site leaves out"
        if self._replacements:
            verb = "may name" if self.is_unchecked else "name"
            return f"comments or reasons in its log {verb} members, and the signed log cannot be edited"
        return f"its log holds {' and '.join(self.private_history)}" if self.private_history else ""
