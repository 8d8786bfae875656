"""Estimates and the sampling policy. All endpoints are for leads."""

from typing import Any

from django.http import HttpResponse
from django.urls import path
from drf_spectacular.utils import extend_schema_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from grading.actions.sampling import draw_next_round, set_sampling
from grading.api.schema import describe_operation
from grading.api.serializers.common import ExactDecimalField
from grading.api.views.base import BaseAPIView, validate_data
from grading.models import Role
from grading.queries.attempt_draws import load_attempt_draws
from grading.queries.estimate_summaries import load_model_summaries
from grading.queries.estimates import compute_sampling_forecast, serialize_estimates


class EstimateSerializer(serializers.Serializer[Any]):
    score = serializers.FloatField(
        allow_null=True, help_text="Null until a finished round covers all that is not marked."
    )
    low = serializers.FloatField(help_text="The lower bound of the 95% interval.")
    high = serializers.FloatField()
    lowest_possible = serializers.FloatField(help_text="By the final marks alone.")
    highest_possible = serializers.FloatField()
    problems = serializers.IntegerField()
    problems_unsolved = serializers.IntegerField()
    solutions = serializers.IntegerField()
    solutions_scored = serializers.IntegerField()


class ExamEstimateSerializer(EstimateSerializer):
    exam = serializers.CharField()
    full_mark = serializers.FloatField()
    medal = serializers.CharField(allow_null=True, help_text="What the whole interval earns. It is not a final medal.")
    firmness = serializers.CharField(allow_null=True, help_text="open, settled, firm or certain; null without cutoffs.")
    round = serializers.IntegerField(help_text="The round that the interval is based on; 0 before any draw.")
    drawn = serializers.IntegerField()
    drawn_waiting = serializers.IntegerField(help_text="Drawn solutions that have no final mark yet.")


class ModelEstimatesSerializer(serializers.Serializer[Any]):
    model = serializers.CharField()
    exams = ExamEstimateSerializer(many=True)
    medals = serializers.DictField(child=serializers.IntegerField())
    mns = serializers.DictField(child=serializers.DictField(child=serializers.FloatField(allow_null=True)))
    mns_detail = serializers.DictField(child=serializers.DictField(child=EstimateSerializer()))
    avg_at_k = serializers.DictField(
        allow_null=True, help_text="k, each metric's estimate, and their intervals in `detail`."
    )


class CampaignEstimatesSerializer(serializers.Serializer[Any]):
    basis = serializers.CharField()
    final = serializers.BooleanField(help_text="Always false.")
    confidence = serializers.FloatField()
    models = ModelEstimatesSerializer(many=True)


class AttemptQuerySerializer(serializers.Serializer[Any]):
    model = serializers.CharField()
    exam = serializers.CharField()


class RoundSerializer(EstimateSerializer):
    round = serializers.IntegerField()
    drawn = serializers.IntegerField(help_text="By this round and the earlier ones.")


class DrawnSolutionSerializer(serializers.Serializer[Any]):
    problem = serializers.CharField()
    sample = serializers.IntegerField()
    round = serializers.IntegerField(allow_null=True, help_text="Null if it was added after the plan was made.")
    probability = serializers.FloatField(help_text="Its inclusion probability in the latest round.")
    prediction = ExactDecimalField(allow_null=True, help_text="The judge's score when the plan was made.")
    state = serializers.CharField()
    score = ExactDecimalField(allow_null=True, help_text="The final score.")


class AttemptEstimateSerializer(ExamEstimateSerializer):
    model = serializers.CharField()
    rounds = RoundSerializer(many=True)
    draws = DrawnSolutionSerializer(many=True)


class SamplingPolicySerializer(serializers.Serializer[Any]):
    settles_medals = serializers.BooleanField(help_text="The queue holds only what the sampler draws.")


@extend_schema_serializer(component_name="Outlook")
class SamplingForecastSerializer(SamplingPolicySerializer):
    medals = serializers.DictField(
        child=serializers.IntegerField(), help_text="How many are open, settled, firm and certain."
    )
    unfinished = serializers.IntegerField(help_text="Pairs of a model and an exam that need more marking.")
    solutions = serializers.IntegerField()
    final = serializers.IntegerField()
    disputed = serializers.IntegerField(help_text="Of those sent for marking.")
    skipped = serializers.IntegerField(help_text="Of those sent for marking.")
    graded_once = serializers.IntegerField(help_text="Drawn solutions that wait for another person's second grade.")
    unjudged = serializers.IntegerField()
    grades = serializers.IntegerField(help_text="A forecast of how many more are needed.")
    seconds = serializers.FloatField(allow_null=True, help_text="The time for those grades, at the recent rate.")


class DrawsSerializer(serializers.Serializer[Any]):
    drawn = serializers.IntegerField()


class EstimatesView(BaseAPIView):
    @describe_operation("get_estimates", {200: CampaignEstimatesSerializer})
    def get(self, request: Request, campaign_id: int) -> HttpResponse:
        """Return the same data as `results --basis estimated --json`. For leads."""
        return HttpResponse(serialize_estimates(self.require_role(Role.LEAD).campaign), "application/json")


class AttemptEstimateView(BaseAPIView):
    @describe_operation("get_attempt_estimate", {200: AttemptEstimateSerializer}, query=[AttemptQuerySerializer])
    def get(self, request: Request, campaign_id: int) -> Response:
        """Return the estimate of one model on one exam, with its rounds and draws. For leads."""
        campaign = self.require_role(Role.LEAD).campaign
        query = validate_data(AttemptQuerySerializer, request.query_params)
        result = load_attempt_draws(campaign, query["model"], query["exam"])
        data = result.attempt.estimate.dump() | {
            "model": result.attempt.model,
            "rounds": [score.dump() | {"round": number, "drawn": count} for number, count, score in result.rounds],
            "draws": [draw.dump() for draw in result.draws],
        }
        return Response(AttemptEstimateSerializer(data).data)


class SamplingView(BaseAPIView):
    @describe_operation("get_sampling", {200: SamplingForecastSerializer})
    def get(self, request: Request, campaign_id: int) -> Response:
        """Return the number of settled medals and a forecast of the remaining work. For leads."""
        campaign = self.require_role(Role.LEAD).campaign
        forecast = compute_sampling_forecast(campaign, load_model_summaries(campaign))
        return Response(SamplingForecastSerializer(forecast).data)

    @describe_operation("set_sampling", {200: SamplingForecastSerializer}, request=SamplingPolicySerializer)
    def put(self, request: Request, campaign_id: int) -> Response:
        """Enable or disable the sampling policy that settles medals. For leads."""
        campaign = self.require_role(Role.LEAD).campaign
        set_sampling(
            campaign, validate_data(SamplingPolicySerializer, request.data)["settles_medals"], actor=self.person
        )
        return self.get(request, campaign_id)


class DrawView(BaseAPIView):
    @describe_operation("draw_now", {200: DrawsSerializer})
    def post(self, request: Request, campaign_id: int) -> Response:
        """Draw for every score that needs it, without waiting for disputed or skipped solutions. For leads."""
        return Response({"drawn": draw_next_round(self.require_role(Role.LEAD).campaign, actor=self.person)})


urlpatterns = [
    path("estimates/", EstimatesView.as_view()),
    path("estimates/attempt/", AttemptEstimateView.as_view()),
    path("sampling/", SamplingView.as_view()),
    path("sampling/draw/", DrawView.as_view()),
]
