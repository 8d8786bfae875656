"""Campaigns and their members."""

from typing import Any

from django.shortcuts import get_object_or_404
from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from grading.actions import members
from grading.actions.campaigns import create_campaign, update_campaign
from grading.actions.credentials import build_link_path
from grading.api.schema import describe_operation
from grading.api.serializers.common import ExactDecimalField
from grading.api.views.base import BaseAPIView, validate_data
from grading.models import CampaignExam, Member, Role
from grading.models.campaigns import WholeSolutions
from grading.queries.prefill import compute_prefill_coverage
from grading.queries.progress import compute_member_progress


class CampaignSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(source="campaign_id")
    name = serializers.CharField(source="campaign.name")
    notice = serializers.CharField(source="campaign.notice")
    role = serializers.ChoiceField(Role.values, help_text="Your role.")
    double = ExactDecimalField(source="campaign.double_share")
    blind = ExactDecimalField(source="campaign.blind_share")
    whole_solutions = serializers.ChoiceField(WholeSolutions.values, source="campaign.whole_solutions")
    closed = serializers.BooleanField(source="campaign.closed")
    archived = serializers.BooleanField(source="campaign.archived")


class ProgressSerializer(serializers.Serializer[Any]):
    solutions = serializers.IntegerField()
    ungraded = serializers.IntegerField()
    waiting = serializers.IntegerField(help_text="Solutions that need a second grade.")
    disputed = serializers.IntegerField(help_text="Always 0 for an annotator.")
    final = serializers.IntegerField(help_text="For an annotator, this includes the disputed solutions.")
    prefilled = serializers.IntegerField(source="coverage.prefilled")
    judge_failed = serializers.IntegerField(source="coverage.failed")
    resting = serializers.IntegerField(help_text="Solutions deferred until the sampler draws them.")
    grades_left = serializers.IntegerField()
    seconds_left = serializers.FloatField(allow_null=True, help_text="Estimated marking time, at the recent rate.")
    alone = serializers.BooleanField(help_text="Second grades are needed, and only one person is grading.")


class CampaignStateSerializer(CampaignSerializer):
    progress = ProgressSerializer()


class NewCampaignSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()


class PolicySerializer(serializers.Serializer[Any]):
    double = ExactDecimalField(required=False, help_text="The fraction of solutions graded twice, from 0 to 1.")
    blind = ExactDecimalField(required=False, help_text="The fraction of grades made with no suggestion shown.")
    whole_solutions = serializers.ChoiceField(
        WholeSolutions.values, required=False, help_text="The grades that cannot be made from excerpts."
    )
    closed = serializers.BooleanField(
        required=False, allow_null=True, help_text="Nothing in a closed campaign can change."
    )
    name = serializers.CharField(required=False, help_text="A new name.")
    archived = serializers.BooleanField(required=False, allow_null=True, help_text="Archiving also closes it.")
    reason = serializers.CharField(required=False, help_text="Required to change `name` or `archived`.")


class CampaignListView(BaseAPIView):
    @describe_operation("list_campaigns", {200: CampaignSerializer(many=True)})
    def get(self, request: Request) -> Response:
        """List the campaigns that you belong to."""
        return Response(
            CampaignSerializer(self.person.memberships.select_related("campaign").order_by("id"), many=True).data
        )

    @describe_operation("create_campaign", {201: CampaignSerializer}, request=NewCampaignSerializer)
    def post(self, request: Request) -> Response:
        """Create a campaign with you as its lead. For the owner and leads."""
        campaign = create_campaign(**validate_data(NewCampaignSerializer, request.data), actor=self.person)
        return Response(CampaignSerializer(campaign.members.get(person=self.person)).data, status=201)


class CampaignDetailView(BaseAPIView):
    @describe_operation("get_campaign", {200: CampaignStateSerializer})
    def get(self, request: Request, campaign_id: int) -> Response:
        """Return the campaign's policy and progress."""
        member = self.require_role(Role.ANNOTATOR)
        progress, coverage = compute_member_progress(member), compute_prefill_coverage(member.campaign)
        counts = vars(progress) | {"seconds_left": progress.seconds_left, "coverage": coverage}
        return Response({**CampaignSerializer(member).data, "progress": ProgressSerializer(counts).data})

    @describe_operation("set_policy", {200: CampaignStateSerializer}, request=PolicySerializer)
    def patch(self, request: Request, campaign_id: int) -> Response:
        """Change the policy for every solution, or close, reopen, rename or archive the campaign. For leads."""
        campaign, data = self.require_role(Role.LEAD).campaign, validate_data(PolicySerializer, request.data)
        update_campaign(campaign, actor=self.person, **data)
        return self.get(request, campaign_id)


class TeammateSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(read_only=True)
    name = serializers.CharField(source="person.name")
    role = serializers.ChoiceField(Role.values)
    exams = serializers.SerializerMethodField(help_text="The exams that the member grades; empty for all.")

    def get_exams(self, member: Member) -> list[str]:
        return sorted(CampaignExam.objects.filter(pk__in=member.exams).values_list("key", flat=True))


class AssignedExamsSerializer(serializers.Serializer[Any]):
    exams = serializers.ListField(child=serializers.CharField(), help_text="Empty for all.")


class InvitationSerializer(TeammateSerializer):
    link = serializers.URLField(allow_null=True, help_text="A one-time sign-in link; null if they have an account.")


def _serialize_invitation(request: Request, member: Member, secret: str | None) -> dict[str, Any]:
    return {**TeammateSerializer(member).data, "link": secret and request.build_absolute_uri(build_link_path(secret))}


class MemberListView(BaseAPIView):
    @describe_operation("list_members", {200: TeammateSerializer(many=True)})
    def get(self, request: Request, campaign_id: int) -> Response:
        """List the campaign's members. For leads."""
        queryset = self.require_role(Role.LEAD).campaign.members.select_related("person").order_by("id")
        return Response(TeammateSerializer(queryset, many=True).data)

    @describe_operation("add_member", {200: InvitationSerializer}, request=TeammateSerializer)
    def post(self, request: Request, campaign_id: int) -> Response:
        """Add a member, or change a member's role. For leads."""
        campaign, data = self.require_role(Role.LEAD).campaign, validate_data(TeammateSerializer, request.data)
        member, secret = members.add_member(campaign, data["person"]["name"], Role(data["role"]), actor=self.person)
        return Response(_serialize_invitation(request, member, secret))


class MemberDetailView(BaseAPIView):
    @describe_operation("assign_exams", {200: TeammateSerializer}, request=AssignedExamsSerializer)
    def patch(self, request: Request, campaign_id: int, member_id: int) -> Response:
        """Limit the member's queue to `exams`. For leads."""
        member = get_object_or_404(self.require_role(Role.LEAD).campaign.members, pk=member_id)
        members.assign_exams(member, validate_data(AssignedExamsSerializer, request.data)["exams"], actor=self.person)
        return Response(TeammateSerializer(member).data)

    @describe_operation("remove_member", {204: None})
    def delete(self, request: Request, campaign_id: int, member_id: int) -> Response:
        """Remove the member, retaining their grades and rulings. For leads."""
        member = get_object_or_404(self.require_role(Role.LEAD).campaign.members, pk=member_id)
        members.remove_member(member, actor=self.person)
        return Response(status=204)


class MemberLinkView(BaseAPIView):
    @describe_operation("renew_link", {200: InvitationSerializer})
    def post(self, request: Request, campaign_id: int, member_id: int) -> Response:
        """Issue a new one-time sign-in link. For a lead of every campaign that the person is in."""
        member = get_object_or_404(self.require_role(Role.LEAD).campaign.members, pk=member_id)
        return Response(_serialize_invitation(request, member, members.renew_link(member, actor=self.person)))


urlpatterns = [
    path("", CampaignDetailView.as_view()),
    path("members/", MemberListView.as_view()),
    path("members/<int:member_id>/", MemberDetailView.as_view()),
    path("members/<int:member_id>/link/", MemberLinkView.as_view()),
]
