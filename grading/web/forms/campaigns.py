"""Forms for a campaign's settings, members and pre-fill runs."""

from typing import Any

from benchmarks.errors import InputError
from grading.models import Role
from grading.web.forms.base import (
    FallbackField,
    IdField,
    InputForm,
    ListField,
    ParsedField,
    PresenceField,
    TextField,
    YesNoField,
)


class CampaignForm(InputForm):
    name = TextField()


class PolicyForm(InputForm):
    """The grading policy. An omitted value is None, which leaves it unchanged."""

    double = ParsedField(str)
    blind = ParsedField(str)
    whole_solutions = ParsedField(str)


class CloseCampaignForm(InputForm):
    closed = YesNoField()


class RenameCampaignForm(CampaignForm):
    reason = TextField()


class ArchiveCampaignForm(InputForm):
    archived = YesNoField()
    reason = TextField()


class SamplingForm(InputForm):
    settles_medals = YesNoField()


class MemberForm(InputForm):
    name = TextField()
    role = TextField()
    confirmed_person = FallbackField(IdField())

    def clean_role(self) -> Role:
        if self.cleaned_data["role"] not in Role.values:
            raise InputError("Choose a role.")
        return Role(self.cleaned_data["role"])


class LinkRenewalForm(InputForm):
    # The newest link when the page was rendered. Repeating the POST therefore keeps the link that it issued.
    latest_link = FallbackField(IdField(), default=0)


class ExamAssignmentForm(InputForm):
    exam = ListField(TextField())


class ServerJudgeForm(InputForm):
    judge = TextField()


class PrefillForm(ServerJudgeForm):
    rules_only = PresenceField()
    again = PresenceField()
    budget = TextField()


class ReturnPageForm(InputForm):
    """The page that a pre-fill form was submitted from."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.fields["from"] = TextField()  # A Python keyword cannot be a class attribute.


class GuidanceForm(InputForm):
    guidance = TextField()
