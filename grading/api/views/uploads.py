"""Uploads that a worker previews and then imports, for large files or unknown formats."""

from dataclasses import fields, replace
from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from benchmarks.errors import InputError
from grading.actions import uploads
from grading.api.schema import describe_operation, make_multipart_request
from grading.api.serializers.common import RowsImportReportSerializer
from grading.api.views.base import BaseAPIView, validate_data
from grading.http import save_uploads
from grading.imports.marks_settings import MarksImportSettings
from grading.imports.solutions_validator import OPTION_MODES, SolutionImportSettings
from grading.models import Job, Role
from grading.queries.model_names import SIMILAR_MODELS

ENCODING_HELP = "The encoding of a text file without a BOM, such as cp1252. The default is UTF-8."
NEW_GRADER_HELP = "Confirm that `grader`, who is not a member, is another person than every member."


class ImportSettingsSerializer(serializers.Serializer[Any]):
    model = serializers.CharField(required=False, help_text="For a harness's output, and for the rows that name none.")
    options = serializers.ChoiceField(
        OPTION_MODES, required=False, help_text="Whether the model saw standalone problems' options."
    )
    first_sample = serializers.IntegerField(required=False, min_value=1, help_text="The number that sample 1 gets.")
    skip_unknown = serializers.BooleanField(
        required=False, help_text="Leave out the problems that no imported exam has."
    )
    encoding = serializers.CharField(required=False, help_text=ENCODING_HELP)
    similar_models = serializers.ChoiceField(
        SIMILAR_MODELS,
        required=False,
        help_text="Whether model names that differ only in case, spacing or Unicode form are one model.",
    )


class SolutionsUploadSerializer(ImportSettingsSerializer):
    files = serializers.ListField(child=serializers.FileField(), allow_empty=False)


class MarksSettingsSerializer(serializers.Serializer[Any]):
    grader = serializers.CharField(required=False, help_text="The file has marks: this person's grades.")
    judge = serializers.CharField(required=False, help_text="The file has marks: this judge's suggestions.")
    trial = serializers.BooleanField(required=False, help_text="With `judge`: do not change the pre-fill.")
    regraded = serializers.BooleanField(
        required=False, help_text="Also take the marks that repeat ones which a lead set aside."
    )
    new_grader = serializers.BooleanField(required=False, help_text=NEW_GRADER_HELP)
    encoding = serializers.CharField(required=False, help_text=ENCODING_HELP)


class NewUploadSerializer(SolutionsUploadSerializer, MarksSettingsSerializer):
    pass


def _select_settings(settings_type: type[uploads.UploadSettings], data: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of `settings_type` in `data`. Raise InputError if it sets one of the other upload type."""
    names = {field.name for field in fields(settings_type)}
    if unexpected := sorted(name for name, value in data.items() if value and name not in names):
        upload_type = "marks" if settings_type is MarksImportSettings else "solutions"
        raise InputError(f"An upload of {upload_type} takes no {' or '.join(unexpected)}.")
    return {name: value for name, value in data.items() if name in names}


class PreviewSerializer(serializers.Serializer[Any]):
    files = serializers.ListField(child=serializers.DictField(), help_text="Each with name, format and rows.")
    models = serializers.ListField(
        child=serializers.DictField(),
        help_text="Each with model, exams, solutions, fewest_samples, most_samples, missing and the first missing_ids.",
    )
    exams = serializers.ListField(
        child=serializers.DictField(), help_text="Each with exam, problems, covered and solutions."
    )
    unknown = serializers.ListField(
        child=serializers.DictField(), help_text="The first unknown ids, each with id, rows and nearest."
    )
    unknown_rows = serializers.IntegerField()
    new = serializers.IntegerField()
    unchanged = serializers.IntegerField()
    failed = serializers.IntegerField(help_text="Rows that record a provider's error.")
    similar_models = serializers.ListField(
        child=serializers.DictField(), default=list, help_text="Each with model and similar_to."
    )
    needs = serializers.ListField(child=serializers.CharField(), help_text="The settings that the import requires.")
    warnings = serializers.ListField(child=serializers.CharField())
    faults = serializers.ListField(child=serializers.CharField(), help_text="Errors, any of which prevents the import.")


class MarksPreviewSerializer(serializers.Serializer[Any]):
    new = serializers.IntegerField()
    revised = serializers.IntegerField()
    commented = serializers.IntegerField(help_text="Grades with only their comments changed.")
    unchanged = serializers.IntegerField()
    set_aside = serializers.IntegerField(help_text="Marks left out, since they repeat ones that a lead set aside.")
    final = serializers.IntegerField(help_text="Solutions that would become final.")
    disputed = serializers.IntegerField(help_text="Solutions that would become disputed.")
    reopened = serializers.IntegerField(help_text="Rulings that would be reopened.")
    score_changes = serializers.ListField(
        child=serializers.DictField(),
        help_text="Each with model, exam, score_before, score_after, medal_before and medal_after.",
    )
    unknown_grader = serializers.BooleanField(help_text="The import would add the grader as an annotator.")
    similar_graders = serializers.ListField(child=serializers.CharField(), help_text="Members with a similar name.")
    warnings = serializers.ListField(child=serializers.CharField())
    faults = serializers.ListField(child=serializers.CharField(), help_text="Errors, any of which prevents the import.")


class UploadSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    step = serializers.CharField(source="kind", help_text="preview or import")
    state = serializers.CharField(help_text=", ".join(Job.State.values))
    share_done = serializers.FloatField()
    error = serializers.CharField()
    preview = serializers.SerializerMethodField()
    marks_preview = serializers.SerializerMethodField()
    report = serializers.SerializerMethodField()

    @extend_schema_field(PreviewSerializer(allow_null=True))
    def get_preview(self, job: Job) -> Any:
        is_solutions = isinstance(uploads.load_settings(job), SolutionImportSettings)
        return PreviewSerializer(job.result).data if is_solutions and uploads.get_preview(job) else None

    @extend_schema_field(MarksPreviewSerializer(allow_null=True))
    def get_marks_preview(self, job: Job) -> Any:
        is_marks = isinstance(uploads.load_settings(job), MarksImportSettings)
        return MarksPreviewSerializer(job.result).data if is_marks and uploads.get_preview(job) else None

    @extend_schema_field(RowsImportReportSerializer(allow_null=True))
    def get_report(self, job: Job) -> Any:
        return RowsImportReportSerializer(job.result).data if job.result and job.kind == uploads.IMPORT else None


class UploadListView(BaseAPIView):
    @describe_operation(
        "upload_solutions", {202: UploadSerializer}, request=make_multipart_request(NewUploadSerializer)
    )
    def post(self, request: Request, campaign_id: int) -> Response:
        """Start a preview of solutions files, or with `grader` or `judge` of a marks file. For leads."""
        campaign, data = self.require_role(Role.LEAD).campaign, validate_data(NewUploadSerializer, request.data)
        settings_type = MarksImportSettings if data.keys() & {"grader", "judge"} else SolutionImportSettings
        with save_uploads(data.pop("files")) as paths:
            settings = settings_type(**_select_settings(settings_type, data))
            job = uploads.start_upload(campaign, paths, settings, actor=self.person)
        return Response(UploadSerializer(job).data, 202)


class UploadDetailView(BaseAPIView):
    @describe_operation("get_upload", {200: UploadSerializer})
    def get(self, request: Request, campaign_id: int, job_id: int) -> Response:
        """Return the upload's progress, and its preview or import report once finished. For leads."""
        return Response(UploadSerializer(uploads.get_upload_job(self.require_role(Role.LEAD).campaign, job_id)).data)

    @describe_operation("discard_upload", {204: None})
    def delete(self, request: Request, campaign_id: int, job_id: int) -> Response:
        """Delete an upload that has not been imported. For leads."""
        uploads.discard_upload(uploads.get_upload_job(self.require_role(Role.LEAD).campaign, job_id), actor=self.person)
        return Response(status=204)


class NextStepSerializer(ImportSettingsSerializer, MarksSettingsSerializer):
    step = serializers.ChoiceField([uploads.PREVIEW, uploads.IMPORT])


class ContinueUploadView(BaseAPIView):
    @describe_operation("continue_upload", {202: UploadSerializer}, request=NextStepSerializer)
    def post(self, request: Request, campaign_id: int, job_id: int) -> Response:
        """Import a previewed upload, or preview it again. Omitted settings retain their values. For leads."""
        job, data = (
            uploads.get_upload_job(self.require_role(Role.LEAD).campaign, job_id),
            validate_data(NextStepSerializer, request.data),
        )
        step, settings = data.pop("step"), uploads.load_settings(job)
        if data.keys() & {"grader", "judge"}:  # A new name replaces the earlier one, and its confirmation.
            data = (
                {"grader": None, "judge": None, "new_grader": False}
                | ({"trial": False} if "grader" in data else {})
                | data
            )
        settings = replace(settings, **_select_settings(type(settings), data))
        return Response(UploadSerializer(uploads.continue_upload(job, step, settings, actor=self.person)).data, 202)


urlpatterns = [
    path("uploads/", UploadListView.as_view()),
    path("uploads/<int:job_id>/", UploadDetailView.as_view()),
    path("uploads/<int:job_id>/continue/", ContinueUploadView.as_view()),
]
