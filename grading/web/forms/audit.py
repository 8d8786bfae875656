"""Forms for the audit log and exports."""

from benchmarks.text import sanitize_text
from grading.web.forms.base import (
    FallbackField,
    FileListField,
    IdField,
    InputForm,
    LookupField,
    ParsedField,
    PresenceField,
)

MAX_DIGEST_LENGTH = 200


class EventFilterForm(InputForm):
    kind = LookupField()
    person = FallbackField(IdField())
    problem = LookupField(strip=True)
    model = LookupField(strip=True)
    sample = LookupField(strip=True)
    before = FallbackField(IdField())
    after = FallbackField(IdField())


class ExportForm(InputForm):
    """The choices of an export. `model` and `exam` limit a PDF."""

    format = ParsedField(str, default="zip")
    model = LookupField()
    exam = LookupField()
    pseudonyms = PresenceField()


class SiteForm(InputForm):
    """The choices of a public site. With none of them, it has pseudonyms and all texts."""

    names = PresenceField()
    no_problem_texts = PresenceField()
    no_solution_texts = PresenceField()
    full_history = PresenceField()


def _clean_digest(text: str) -> str:
    return sanitize_text(text)[:MAX_DIGEST_LENGTH]


class VerifyForm(InputForm):
    """An archive, with the fingerprint and signer that it is expected to have."""

    file = FileListField()
    fingerprint = ParsedField(_clean_digest, default="")
    signer = ParsedField(_clean_digest, default="")
