"""The metrics of the quality page."""

from typing import Any

from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from grading.api.schema import describe_operation
from grading.api.views.base import BaseAPIView
from grading.models import Role
from grading.queries.excerpt_quality import compare_excerpt_grades
from grading.queries.judge_comparison import JudgeComparison
from grading.queries.quality import NamedAgreement, compute_quality


class ClosenessSerializer(serializers.Serializer[Any]):
    count = serializers.IntegerField()
    too_few = serializers.BooleanField()
    exact = serializers.FloatField(allow_null=True, help_text="The fraction of scores that are equal.")
    error = serializers.FloatField(allow_null=True, help_text="The mean distance, as a fraction of the full mark.")


class DeviationSerializer(ClosenessSerializer):
    bias = serializers.FloatField(allow_null=True, help_text="The mean signed difference; positive is generous.")


class RaterSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    comparison = DeviationSerializer()


class AnnotatorSerializer(RaterSerializer):
    open_disputes = serializers.IntegerField(help_text="Their grades in a dispute, which `comparison` leaves out.")


class AnchoringSerializer(serializers.Serializer[Any]):
    difference = serializers.FloatField()
    low = serializers.FloatField()
    high = serializers.FloatField()


class DisputedItemSerializer(serializers.Serializer[Any]):
    problem = serializers.CharField()
    item = serializers.CharField()
    differing = serializers.IntegerField()
    pairs = serializers.IntegerField()


class ReadingQualitySerializer(serializers.Serializer[Any]):
    from_excerpts = serializers.BooleanField()
    grade_count = serializers.IntegerField()
    changed_share = serializers.FloatField(allow_null=True, help_text="The fraction that changed a suggested mark.")
    against_blind = DeviationSerializer(help_text="Against a blind grade of the same solution.")


class CampaignQualitySerializer(serializers.Serializer[Any]):
    alpha = serializers.FloatField(allow_null=True, help_text="Krippendorff's alpha, for interval data.")
    between_annotators = ClosenessSerializer()
    annotators = AnnotatorSerializer(many=True, help_text="Each against the final marks.")
    judges = RaterSerializer(many=True, help_text="Each against grades made without a suggestion. `judges/` has more.")
    seen = DeviationSerializer(help_text="Suggestions against the grades of people who saw them.")
    blind = DeviationSerializer()
    anchoring = AnchoringSerializer(allow_null=True)
    disputed_items = DisputedItemSerializer(many=True)
    reading = ReadingQualitySerializer(many=True, help_text="Aided grades from excerpts, and from whole solutions.")


class QualityView(BaseAPIView):
    @describe_operation("get_quality", {200: CampaignQualitySerializer})
    def get(self, request: Request, campaign_id: int) -> Response:
        """Return metrics of agreement, judge error and anchoring. For leads."""
        campaign = self.require_role(Role.LEAD).campaign
        quality, reports = compute_quality(campaign), JudgeComparison(campaign).reports
        judges = [NamedAgreement(report.name, report.stats) for report in reports if report.stats.count]
        metrics = {"anchoring": quality.anchoring, "judges": judges, "reading": compare_excerpt_grades(campaign)}
        return Response(CampaignQualitySerializer(vars(quality) | metrics).data)


urlpatterns = [path("quality/", QualityView.as_view())]
