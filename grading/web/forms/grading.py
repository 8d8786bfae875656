"""Forms for the requests that the grading page's script sends."""

from django import forms

from grading.web.forms.base import InputForm, ParsedField, PrefixedInput, PresenceField, TextField, parse_integer


class MarksField(forms.Field):
    """Marks by item id. A blank input becomes None, which leaves its item unmarked."""

    widget = PrefixedInput

    def clean(self, value: dict[str, str]) -> dict[str, str | None]:
        return {item_id: mark.strip() or None for item_id, mark in value.items()}


class PageUserForm(InputForm):
    """The id of the user who opened the page."""

    person = TextField()


class PageStateForm(InputForm):
    """What the page already has: the displayed problem `version`, and the version token of prefetched panes."""

    version = TextField()
    ready = TextField()


class GradeForm(PageStateForm):
    mark = MarksField()
    comment = TextField()
    item_comment = forms.Field(widget=PrefixedInput, required=False)
    revises = ParsedField(lambda text: parse_integer(text or "0"), default=0)
    unaided = PresenceField()


class RulingForm(InputForm):
    mark = MarksField()
    reason = TextField()
    stamp = TextField()


class FlagForm(InputForm):
    text = TextField()
