"""Adjudication. No response here names a model."""

from typing import Any

from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from grading.actions import grades
from grading.api.schema import PAGE_PARAMETER, describe_operation, make_page_serializer
from grading.api.serializers import common
from grading.api.serializers.common import make_marks_field
from grading.api.views.base import BaseAPIView, validate_data
from grading.api.views.grading import SolutionContentSerializer
from grading.models import Role
from grading.queries.disputes import count_disputes, list_open_disputes, load_dispute
from grading.queries.solutions import get_campaign_solution


class OpenDisputeSerializer(serializers.Serializer[Any]):
    handle = serializers.CharField()
    id = serializers.CharField(source="problem.key")
    own = serializers.BooleanField(help_text="You made one of its grades.")


class DisputeSerializer(SolutionContentSerializer):
    state = serializers.CharField(source="solution.state")
    suggestion = common.SuggestionSerializer(source="solution.suggestion", allow_null=True)
    grades = common.GradeSerializer(source="grading_state.grades", many=True)
    ruling = common.RulingSerializer(source="grading_state.ruling", allow_null=True)
    appeal = serializers.CharField(source="grading_state.appeal", help_text="Why a lead appealed it, or empty.")
    agreed = make_marks_field()
    differing = serializers.ListField(
        child=serializers.CharField(), help_text="Marked differently, or by only some graders."
    )
    conflicting = serializers.ListField(
        child=serializers.CharField(), help_text="Marked differently; a ruling must give each."
    )
    stamp = serializers.CharField(
        source="grading_state.version_token", help_text="A version token to send with the ruling."
    )


class NewRulingSerializer(serializers.Serializer[Any]):
    marks = serializers.DictField(
        child=common.ExactDecimalField(allow_null=True), help_text="Null removes an agreed mark."
    )
    reason = serializers.CharField()
    stamp = serializers.CharField()


class DisputeListView(BaseAPIView):
    @describe_operation("list_disputes", {200: make_page_serializer(OpenDisputeSerializer)}, query=[PAGE_PARAMETER])
    def get(self, request: Request, campaign_id: int) -> Response:
        """List the open disputes. For adjudicators and leads."""
        member = self.require_role(Role.ADJUDICATOR)
        return self.paginate(request, count_disputes(member, list_open_disputes(member)).rows, OpenDisputeSerializer)


class DisputeDetailView(BaseAPIView):
    @describe_operation("get_dispute", {200: DisputeSerializer})
    def get(self, request: Request, campaign_id: int, handle: str) -> Response:
        """Return a dispute with its solution and grades. For adjudicators and leads."""
        return Response(DisputeSerializer(load_dispute(self.require_role(Role.ADJUDICATOR), handle)).data)

    @describe_operation("rule", {200: common.RulingSerializer}, request=NewRulingSerializer)
    def post(self, request: Request, campaign_id: int, handle: str) -> Response:
        """Submit a ruling. Agreed marks apply unless `marks` overrides them. For adjudicators and leads."""
        solution = get_campaign_solution(self.require_role(Role.ADJUDICATOR).campaign, handle)
        data = validate_data(NewRulingSerializer, request.data)
        return Response(
            common.RulingSerializer(
                grades.submit_ruling(
                    solution, data.pop("marks"), actor=self.person, reason=data["reason"], version_token=data["stamp"]
                )
            ).data
        )


urlpatterns = [
    path("disputes/", DisputeListView.as_view()),
    path("disputes/<slug:handle>/", DisputeDetailView.as_view()),
]
