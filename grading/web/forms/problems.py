"""Forms for a lead's problem and solution pages."""

from itertools import zip_longest
from typing import Any, cast

from django.http import QueryDict

from benchmarks.marks import split_marks
from benchmarks.rubric_parser import AMOUNT_KEYS
from grading.web.forms.base import IdField, InputForm, ListField, LookupField, ParsedField, TextField, parse_integer

ITEM_INPUTS = ("text", "kind", "points", "allowed_marks", "best_of")


class ProblemFilterForm(InputForm):
    id = LookupField(strip=True)


class SolutionFilterForm(InputForm):
    status = LookupField(strip=True)
    model = LookupField(strip=True)
    exam = LookupField(strip=True)
    problem = LookupField(strip=True)
    grader = LookupField(strip=True)
    search = LookupField(strip=True)


class MarkingNoteForm(InputForm):
    note = TextField()


class ResolveFlagsForm(InputForm):
    flag = ListField(IdField())


class ReasonForm(InputForm):
    """The reason for a lead's action, and the version token of its preview if it has one."""

    reason = TextField()
    stamp = TextField()


def parse_correction(rows: dict[str, Any]) -> dict[str, Any]:
    """Convert `rows`, the inputs of a CorrectionForm as typed, to the arguments of `build_corrected_problem`."""

    def parse_item(row: dict[str, str]) -> dict[str, Any]:
        amount = {AMOUNT_KEYS.get(row["kind"], "points"): row["points"]}
        allowed_marks = split_marks(row["allowed_marks"])
        return {"text": row["text"], "allowed_marks": allowed_marks, "best_of": row["best_of"].strip()} | amount

    holistic = rows["holistic"]
    return rows | {
        "schemes": [list(map(parse_item, scheme)) for scheme in rows["schemes"]],
        "holistic": holistic and holistic | {"allowed_marks": split_marks(holistic["allowed_marks"])},
    }


class CorrectionForm(InputForm):
    """A corrected problem. The cleaned data also has its `answers`, `schemes` and `holistic`, as rows."""

    version = TextField()
    stamp = TextField()
    key = ParsedField(parse_integer)
    scheme = ListField(TextField())
    scoring = TextField()

    def _read_rows(self, prefix: str, *names: str) -> list[dict[str, str]]:
        """Zip the repeated inputs `prefix:name` into one dict per row. A missing input is blank."""
        columns = (cast(QueryDict, self.data).getlist(f"{prefix}:{name}") for name in names)
        return [dict(zip(names, values, strict=True)) for values in zip_longest(*columns, fillvalue="")]

    def clean(self) -> dict[str, Any]:
        """Add `answers` and `schemes`, omitting steps with blank text and schemes with no step."""
        schemes = (
            [step for step in self._read_rows(prefix, *ITEM_INPUTS) if step["text"].strip()]
            for prefix in dict.fromkeys(self.cleaned_data["scheme"])
        )
        answers = self._read_rows("answer", "reference", "unit", "points")
        for answer, row in zip(answers, self._read_rows("answer", "tolerance"), strict=False):
            percentage = row["tolerance"].strip().removesuffix("%")
            answer["tolerance"] = percentage and f"{percentage}%"
        holistic = next(iter(self._read_rows("holistic", "text", "allowed_marks")), None)
        return self.cleaned_data | {"answers": answers, "schemes": list(filter(None, schemes)), "holistic": holistic}
