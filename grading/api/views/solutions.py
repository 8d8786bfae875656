"""A lead's endpoints to import and inspect solutions and marks."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from benchmarks.scoring import State
from grading.actions.import_marks import import_marks
from grading.actions.import_solutions import import_solutions
from grading.api.schema import PAGE_PARAMETER, describe_operation, make_multipart_request, make_page_serializer
from grading.api.serializers import common
from grading.api.serializers.common import ExactDecimalField, RowsImportReportSerializer
from grading.api.serializers.previews import LeadActionSerializer
from grading.api.views import appeals, uploads
from grading.api.views.base import BaseAPIView, validate_data
from grading.api.views.uploads import SolutionsUploadSerializer
from grading.http import save_uploads
from grading.models import Role
from grading.queries.lead_actions import list_solution_actions
from grading.queries.solutions import (
    STATUS_FILTERS,
    filter_solutions,
    get_campaign_solution,
    load_solution_record,
)


class SolutionSerializer(serializers.Serializer[Any]):
    handle = serializers.CharField()
    id = serializers.CharField(source="problem.key", help_text="The problem's id.")
    model = serializers.CharField()
    sample = serializers.IntegerField()
    state = serializers.ChoiceField([state.value for state in State])
    graders = serializers.IntegerField()
    needed = serializers.IntegerField()
    score = ExactDecimalField(allow_null=True, help_text="Null until it is final.")
    settled_by = serializers.CharField()
    suggested_score = ExactDecimalField(allow_null=True)


class SuggestionRecordSerializer(common.SuggestionSerializer):
    judge = serializers.CharField()
    error = serializers.CharField()
    reply = serializers.CharField()
    created = serializers.DateTimeField()


@extend_schema_serializer(component_name="Record")
class SolutionRecordSerializer(serializers.Serializer[Any]):
    solution = SolutionSerializer()
    problem = common.ProblemSerializer()
    response = serializers.CharField()
    final_marks = serializers.DictField(child=ExactDecimalField(), allow_null=True)
    suggestions = SuggestionRecordSerializer(many=True)
    grades = common.GradeSerializer(many=True)
    rulings = common.RulingSerializer(many=True)
    lead_actions = LeadActionSerializer(many=True, help_text="Its reopenings and appeals.")


class SolutionFilterSerializer(serializers.Serializer[Any]):
    status = serializers.ChoiceField(list(STATUS_FILTERS), required=False)
    model = serializers.CharField(required=False)
    exam = serializers.CharField(required=False)
    problem = serializers.CharField(required=False)
    grader = serializers.CharField(required=False, help_text="The name of someone who has graded it.")
    search = serializers.CharField(required=False, help_text="Words in its text or in a grader's comment.")


class MarksUploadSerializer(serializers.Serializer[Any]):
    file = serializers.FileField()
    grader = serializers.CharField(required=False, help_text="Load them as this person's grades.")
    judge = serializers.CharField(required=False, help_text="Or as this judge's suggestions.")
    trial = serializers.BooleanField(default=False, help_text="With `judge`: do not change the pre-fill.")
    regraded = serializers.BooleanField(
        default=False, help_text="Also take the marks that repeat ones which a lead set aside."
    )
    new_grader = serializers.BooleanField(default=False, help_text=uploads.NEW_GRADER_HELP)
    encoding = serializers.CharField(required=False, help_text=uploads.ENCODING_HELP)


class SolutionListView(BaseAPIView):
    @describe_operation(
        "list_solutions",
        {200: make_page_serializer(SolutionSerializer)},
        query=[SolutionFilterSerializer, PAGE_PARAMETER],
    )
    def get(self, request: Request, campaign_id: int) -> Response:
        """List the solutions that match the filters. For leads."""
        campaign = self.require_role(Role.LEAD).campaign
        filters = validate_data(SolutionFilterSerializer, request.query_params)
        return self.paginate(request, filter_solutions(campaign, **filters), SolutionSerializer)

    @describe_operation(
        "import_solutions", {200: RowsImportReportSerializer}, request=make_multipart_request(SolutionsUploadSerializer)
    )
    def post(self, request: Request, campaign_id: int) -> Response:
        """Import solutions files synchronously. Nothing is imported if a row is invalid. For leads."""
        campaign, data = self.require_role(Role.LEAD).campaign, validate_data(SolutionsUploadSerializer, request.data)
        with save_uploads(data.pop("files")) as paths:
            report = import_solutions(campaign, paths, actor=self.person, **data)
        return Response(RowsImportReportSerializer(report).data)


class SolutionDetailView(BaseAPIView):
    @describe_operation("get_solution", {200: SolutionRecordSerializer})
    def get(self, request: Request, campaign_id: int, handle: str) -> Response:
        """Return a solution with every suggestion, grade and ruling. For leads."""
        solution = get_campaign_solution(self.require_role(Role.LEAD).campaign, handle)
        record = load_solution_record(solution) | {"lead_actions": list_solution_actions(solution)}
        return Response(SolutionRecordSerializer(record).data)


class MarksImportView(BaseAPIView):
    @describe_operation(
        "import_marks", {200: RowsImportReportSerializer}, request=make_multipart_request(MarksUploadSerializer)
    )
    def post(self, request: Request, campaign_id: int) -> Response:
        """Import a marks file. Nothing is imported if a row is invalid. For leads."""
        campaign, data = self.require_role(Role.LEAD).campaign, validate_data(MarksUploadSerializer, request.data)
        with save_uploads([data.pop("file")]) as paths:
            return Response(
                RowsImportReportSerializer(import_marks(campaign, paths[0], actor=self.person, **data)).data
            )


urlpatterns = [
    path("solutions/", SolutionListView.as_view()),
    path("solutions/<slug:handle>/", SolutionDetailView.as_view()),
    path("marks/", MarksImportView.as_view()),
    *appeals.urlpatterns,
    *uploads.urlpatterns,
]
