"""Forms for the requests that the review page's script sends."""

from django import forms

from benchmarks.errors import InputError
from benchmarks.text import parse_json
from grading.queries.answer_groups import MAX_BATCH_SIZE
from grading.queries.review_state import ReviewEntry
from grading.web.forms.base import InputForm, LookupField, TextField, YesNoField

TEXT_MAPPING_KEYS = ("marks", "receipts", "comments")


class EntriesField(forms.Field):
    """A JSON list of objects, each with a `handle`, optionally `excluded`, and strings by item id."""

    handle_field = forms.SlugField()

    def clean(self, value: str | None) -> list[ReviewEntry]:
        rows = parse_json(value or "")
        if not isinstance(rows, list) or len(rows) > MAX_BATCH_SIZE or not all(isinstance(row, dict) for row in rows):
            raise InputError(f"The entries must be a list of at most {MAX_BATCH_SIZE} objects.")
        entries = []
        for row in rows:
            mappings = {key: row.get(key, {}) for key in TEXT_MAPPING_KEYS}
            for key, mapping in mappings.items():
                if not isinstance(mapping, dict) or not all(isinstance(text, str) for text in mapping.values()):
                    raise InputError(f"An entry's {key} must be strings by item id.")
            handle = self.handle_field.clean(row.get("handle"))
            entries.append(ReviewEntry(handle, is_excluded=row.get("excluded") is True, **mappings))
        return entries


class ReviewForm(InputForm):
    """The state of a review, and the `item` to display. Without one, the first pending item is displayed."""

    entries = EntriesField()
    version = LookupField()
    item = TextField()


class ReviewPreferenceForm(InputForm):
    by_item = YesNoField()
