"""The request for a part of a very long solution."""

from grading.web.forms.base import InputForm, TextField


class TextPartForm(InputForm):
    gap = TextField()
