"""Forms for the results pages."""

from collections.abc import Iterable
from typing import Any

from django import forms

from benchmarks.exam import SolutionKey
from benchmarks.metrics.results import BASES, SCOPES, Scope
from benchmarks.reports.tables import HUMAN_ROWS
from benchmarks.solutions.records import parse_sample
from benchmarks.text import clean_name
from grading.queries.reports import REPORT_BASES
from grading.web.forms.base import (
    FallbackField,
    InputForm,
    ListField,
    LookupField,
    ParsedField,
    PresenceField,
    TextField,
)


class BasisField(FallbackField):
    """One of `bases`. Any other value selects the final marks."""

    def __init__(self, bases: Iterable[str] = BASES) -> None:
        super().__init__(forms.ChoiceField(choices={basis: basis for basis in bases}), default="final")


class ResultsForm(InputForm):
    basis = BasisField(REPORT_BASES)


class ChartsForm(InputForm):
    basis = BasisField()
    exam = LookupField()


class ComparisonForm(InputForm):
    basis = BasisField()
    a = LookupField()
    b = LookupField()


class ReportFileForm(ComparisonForm):
    basis = BasisField(REPORT_BASES)
    file = LookupField()


class BreakdownForm(InputForm):
    """One model's metric. The cleaned `scope` comes from the first name in `SCOPES` that the request has."""

    basis = BasisField()
    model = LookupField()

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.fields.update({name: TextField() for name in SCOPES})

    def clean(self) -> dict[str, Any]:
        scopes = (Scope(name, self.cleaned_data[name]) for name in SCOPES if name in self.data)
        return self.cleaned_data | {"scope": next(scopes, Scope("exam", ""))}


class NoAnswerForm(InputForm):
    """The solutions whose "no answer" is recorded or undone. Each `missing` value is `SAMPLE:PROBLEM`."""

    model = TextField()
    missing = ListField(LookupField())
    confirm = PresenceField()
    reason = TextField()

    def clean_missing(self) -> list[SolutionKey]:
        model = self.cleaned_data["model"]
        parts = (value.partition(":") for value in self.cleaned_data["missing"])
        return [SolutionKey(problem, clean_name(model, "model"), parse_sample(sample)) for sample, _, problem in parts]


class DistractorForm(InputForm):
    basis = BasisField()
    problem = LookupField()
    option = FallbackField(forms.IntegerField(), default=0)
    shown = ParsedField(lambda text: text == "1", default=False)


class CutoffsForm(InputForm):
    """An exam's cutoffs as typed. The cleaned data also has them in one dict, under the key `cutoffs`."""

    exam = TextField()
    source = TextField()
    remove = PresenceField()
    restore = PresenceField()

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.fields.update({name: ParsedField(str) for name in HUMAN_ROWS.values()})

    def clean(self) -> dict[str, Any]:
        return self.cleaned_data | {"cutoffs": {name: self.cleaned_data[name] for name in HUMAN_ROWS.values()}}
