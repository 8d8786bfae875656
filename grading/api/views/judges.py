"""Compare the judges with people's marks, and choose those that pre-fill."""

from typing import Any

from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from grading.actions.judges import start_selection
from grading.api.schema import describe_operation
from grading.api.views.base import BaseAPIView, validate_data
from grading.models import Role
from grading.queries.judge_comparison import JudgeComparison
from grading.queries.judge_items import compare_items
from grading.queries.judge_summaries import Reference


class PeopleAgreementSerializer(serializers.Serializer[Any]):
    count = serializers.IntegerField(help_text="The number of solutions compared.")
    exact_share = serializers.FloatField(allow_null=True)
    mean_absolute_error = serializers.FloatField(allow_null=True, help_text="As a fraction of the full mark.")


class JudgeAgreementSerializer(PeopleAgreementSerializer):
    bias = serializers.FloatField(allow_null=True, help_text="The mean signed error; positive is generous.")


class AgreementByMarksSerializer(JudgeAgreementSerializer):
    marks = serializers.CharField()


class AgreementByExamSerializer(JudgeAgreementSerializer):
    exam = serializers.CharField()


class AgreementByModelSerializer(JudgeAgreementSerializer):
    model = serializers.CharField()


class AgreementByItemSerializer(JudgeAgreementSerializer):
    problem = serializers.CharField()
    item = serializers.CharField(help_text="Errors are fractions of its points.")


class WrongMedalSerializer(serializers.Serializer[Any]):
    model = serializers.CharField()
    exam = serializers.CharField()
    medal = serializers.CharField()
    score = serializers.CharField(help_text="As displayed: a number, or the range that it can still take.")
    people_medal = serializers.CharField()
    people_score = serializers.CharField()


class JudgeDisagreementSerializer(serializers.Serializer[Any]):
    handle = serializers.CharField()
    problem = serializers.CharField()
    model = serializers.CharField()
    sample = serializers.IntegerField()
    score = serializers.FloatField()
    people_scores = serializers.ListField(child=serializers.FloatField())
    error = serializers.FloatField()


class JudgeReportSerializer(JudgeAgreementSerializer):
    name = serializers.CharField()
    chosen = serializers.BooleanField()
    scored = serializers.IntegerField(help_text="The solutions that it has a score for.")
    prefilled = serializers.IntegerField(help_text="Those that it pre-fills.")
    settings = serializers.DictField(help_text="Empty for imported marks.")
    requests = serializers.IntegerField()
    prompt_tokens = serializers.IntegerField()
    cached_tokens = serializers.IntegerField()
    completion_tokens = serializers.IntegerField()
    by_marks = AgreementByMarksSerializer(many=True)
    by_exam = AgreementByExamSerializer(many=True)
    by_model = AgreementByModelSerializer(many=True)
    medals_compared = serializers.IntegerField()
    wrong_medals = WrongMedalSerializer(many=True)
    disagreements = JudgeDisagreementSerializer(many=True, help_text="The largest errors.")


class JudgePairSerializer(serializers.Serializer[Any]):
    a = serializers.CharField()
    b = serializers.CharField()
    count = serializers.IntegerField(help_text="The solutions that both have scored.")
    error_difference = serializers.FloatField(help_text="The mean absolute error of `a` minus that of `b`.")
    interval = serializers.ListField(child=serializers.FloatField(), allow_null=True, help_text="At 95%.")
    closer = serializers.CharField(allow_null=True, help_text="Null unless the interval excludes zero.")
    where_equal = JudgeAgreementSerializer()
    where_different = serializers.DictField(child=JudgeAgreementSerializer(), help_text="Under `a` and `b`.")


class JudgeChoiceSerializer(serializers.Serializer[Any]):
    chosen = serializers.ListField(
        child=serializers.CharField(), help_text="The judges that pre-fill. If it is empty, each run replaces the last."
    )
    applied = serializers.BooleanField(read_only=True, help_text="False until every solution has its new pre-fill.")


class JudgeComparisonSerializer(JudgeChoiceSerializer):
    marks = serializers.CharField()
    judges = JudgeReportSerializer(many=True)
    panels = JudgeReportSerializer(many=True)
    people = PeopleAgreementSerializer(help_text="The grades of one solution against each other.")
    pairs = JudgePairSerializer(many=True)


class JudgeQuerySerializer(serializers.Serializer[Any]):
    marks = serializers.ChoiceField(
        list(map(str, Reference)),
        default=Reference.UNAIDED.value,
        help_text="First grades made without a suggestion in sight or with one, or final marks.",
    )


class JudgeItemsQuerySerializer(JudgeQuerySerializer):
    judge = serializers.CharField()
    exam = serializers.CharField()


class JudgesView(BaseAPIView):
    @describe_operation("compare_judges", {200: JudgeComparisonSerializer}, query=[JudgeQuerySerializer])
    def get(self, request: Request, campaign_id: int) -> Response:
        """Compare each judge with people's marks, and with each other judge. For leads."""
        campaign = self.require_role(Role.LEAD).campaign
        return Response(
            JudgeComparison(campaign, validate_data(JudgeQuerySerializer, request.query_params)["marks"]).dump()
        )

    @describe_operation("choose_judges", {200: JudgeChoiceSerializer}, request=JudgeChoiceSerializer)
    def patch(self, request: Request, campaign_id: int) -> Response:
        """Choose the judges that pre-fill, the most trusted first. A worker applies the choice. For leads."""
        campaign = self.require_role(Role.LEAD).campaign
        start_selection(campaign, validate_data(JudgeChoiceSerializer, request.data)["chosen"], actor=self.person)
        campaign.refresh_from_db()
        return Response({"chosen": campaign.judges, "applied": campaign.selection_cursor is None})


class JudgeItemsView(BaseAPIView):
    @describe_operation(
        "compare_judge_items", {200: AgreementByItemSerializer(many=True)}, query=[JudgeItemsQuerySerializer]
    )
    def get(self, request: Request, campaign_id: int) -> Response:
        """Compare one judge with people on each item of one exam, most disagreements first. For leads."""
        campaign = self.require_role(Role.LEAD).campaign
        query = validate_data(JudgeItemsQuerySerializer, request.query_params)
        name = JudgeComparison(campaign).get_report(query["judge"]).name
        return Response([row.dump() for row in compare_items(campaign, name, query["exam"], query["marks"])])


urlpatterns = [path("judges/", JudgesView.as_view()), path("judges/items/", JudgeItemsView.as_view())]
