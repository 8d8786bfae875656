"""Forms for uploading benchmarks, solutions and marks."""

from typing import Any

from benchmarks.solutions.records import parse_sample
from benchmarks.text import clean_name
from grading.actions import uploads
from grading.imports.marks_settings import MarksImportSettings
from grading.imports.solutions_validator import SolutionImportSettings
from grading.web.forms.base import FileListField, InputForm, OptionalChoiceField, ParsedField, PresenceField, TextField

DISCARD = "discard"


class BenchmarkUploadForm(InputForm):
    benchmark = TextField()
    file = FileListField()


class ExamDraftForm(InputForm):
    file = FileListField()
    encoding = TextField(strip=True, empty_value=None)


class ImportSettingsForm(InputForm):
    """The settings of a solutions import, cleaned to one object under the key `settings`."""

    model = ParsedField(str)
    options = ParsedField(str)
    first_sample = ParsedField(lambda text: parse_sample(text or 1), default=1)
    skip_unknown = PresenceField()
    encoding = TextField(strip=True, empty_value=None)
    similar_models = ParsedField(str)

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        settings = SolutionImportSettings(
            model=data["model"],
            options=data["options"],
            first_sample=data["first_sample"],
            skip_unknown=data["skip_unknown"],
            encoding=data["encoding"],
            similar_models=data["similar_models"],
        )
        return data | {"settings": settings}


class SolutionsUploadForm(ImportSettingsForm):
    files = FileListField()  # type: ignore[assignment]  # The metaclass moves it to `fields`, clear of `Form.files`.


class UploadStepForm(InputForm):
    """The next step of an upload. It is separate from the settings, so that invalid settings cannot block a discard."""

    step = OptionalChoiceField([uploads.PREVIEW, uploads.IMPORT, DISCARD], default=uploads.PREVIEW)


class MarksSettingsForm(InputForm):
    """The settings of a marks import, cleaned to one object under the key `settings`."""

    source = OptionalChoiceField(["grader", "judge", "trial"], default="grader")
    name = TextField()
    regraded = PresenceField()
    encoding = TextField(strip=True, empty_value=None)
    new_grader = TextField()  # The confirmed name, so that a confirmation does not apply to an edited one.

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        name, is_grader = clean_name(data["name"], "name"), data.get("source") == "grader"
        settings = MarksImportSettings(
            grader=name if is_grader else None,
            judge=None if is_grader else name,
            trial=data.get("source") == "trial",
            regraded=data["regraded"],
            encoding=data["encoding"],
            new_grader=data["new_grader"] == name,
        )
        return data | {"settings": settings}


class MarksUploadForm(MarksSettingsForm):
    file = FileListField()
