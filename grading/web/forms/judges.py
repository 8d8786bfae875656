"""Forms for the Judges pages."""

from typing import Any

from benchmarks.errors import InputError
from grading.queries.judge_summaries import Reference
from grading.queries.prefill_plan import RunOptions
from grading.web.forms.base import (
    InputForm,
    ListField,
    LookupField,
    OptionalChoiceField,
    PresenceField,
    TextField,
    parse_integer,
)


class JudgesQueryForm(InputForm):
    marks = OptionalChoiceField(Reference, default=Reference.UNAIDED)
    judge = LookupField()
    exam = LookupField()


class JudgeChoiceForm(InputForm):
    judge = ListField(TextField())
    first = TextField()

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        if not data["judge"]:
            raise InputError("Tick at least one judge.")
        return data | {"judge": sorted(data["judge"], key=lambda name: name != data["first"])}


class TrialForm(InputForm):
    judge = TextField()
    name = TextField(strip=True, empty_value=None)
    exam = TextField()
    problems = TextField()
    marked = PresenceField()
    random = TextField(strip=True)
    precedents = PresenceField()
    budget = TextField()

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        options = RunOptions(
            trial=True,
            name=data["name"],
            exam=data["exam"],
            problems=[key for key in map(str.strip, data["problems"].split(",")) if key],
            marked=data["marked"],
            random=parse_integer(data["random"]) if data["random"] else None,
            precedents=data["precedents"],
        )
        return data | {"options": options}
