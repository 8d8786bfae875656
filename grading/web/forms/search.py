"""The state of a search that takes several requests."""

from grading.web.forms.base import FallbackField, IdField, InputForm, ListField, PresenceField


class SearchStateForm(InputForm):
    """The keyword arguments of `search_solutions`, and `later` if earlier matches were displayed before."""

    after = FallbackField(IdField(), default=0)
    until = FallbackField(IdField())
    matches = ListField(IdField())
    later = PresenceField()
