"""The queries of the estimates pages."""

from grading.web.forms.base import InputForm, PresenceField, TextField


class EstimatesForm(InputForm):
    wait = PresenceField()


class AttemptEstimateForm(InputForm):
    model = TextField()
    exam = TextField()
