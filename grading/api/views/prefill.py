"""Start, monitor and stop the pre-fill, and set the judge's guidance."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from grading.actions import prefill
from grading.api.schema import describe_operation
from grading.api.views.base import BaseAPIView, validate_data
from grading.llm.token_estimate import estimate_run_tokens
from grading.models import Role
from grading.providers.config import load_judge_config, load_server_judges
from grading.queries.prefill import compute_prefill_coverage, get_current_run
from grading.queries.prefill_plan import plan_prefill


class JudgeRunSerializer(serializers.Serializer[Any]):
    judge = serializers.CharField(help_text='The name of the judge, or "rules".')
    total = serializers.IntegerField()
    done = serializers.IntegerField()
    by_rules = serializers.IntegerField(help_text="Those of `done` whose score the rules settled.")
    failed = serializers.IntegerField()
    remaining = serializers.IntegerField(help_text="0 once the run is over.")
    waiting = serializers.BooleanField(help_text="Whether the provider's rate limit is delaying the run.")
    stopped = serializers.CharField(help_text="Why it ended early, if it did.")
    requests = serializers.IntegerField()
    prompt_tokens = serializers.IntegerField()
    cached_tokens = serializers.IntegerField()
    completion_tokens = serializers.IntegerField()
    budget = serializers.IntegerField(allow_null=True)


class PrefillCoverageSerializer(serializers.Serializer[Any]):
    prefilled = serializers.IntegerField(help_text="Solutions with a suggested score.")
    failed = serializers.IntegerField()
    undecided = serializers.IntegerField(help_text="Their suggestion leaves the score open.")
    unseen = serializers.IntegerField()


class ServerJudgeSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    model = serializers.CharField()


class PrefillStateSerializer(serializers.Serializer[Any]):
    run = JudgeRunSerializer(allow_null=True)
    trial = JudgeRunSerializer(allow_null=True, help_text="As `run`, among the trials.")
    server_judges = ServerJudgeSerializer(many=True)
    coverage = PrefillCoverageSerializer()


class TrialQuerySerializer(serializers.Serializer[Any]):
    trial = serializers.BooleanField(default=False, help_text="A trial does not change the pre-fill.")


class RunOptionsSerializer(TrialQuerySerializer):
    judge = serializers.CharField(required=False, help_text="One of `server_judges`. The default is the first.")
    name = serializers.CharField(required=False, help_text="The judge's name in the campaign.")
    again = serializers.BooleanField(default=False, help_text="Also replace existing suggestions.")
    precedents = serializers.BooleanField(default=False, help_text="Show rulings and corrected marks as examples.")
    exam = serializers.CharField(required=False, help_text="Only this exam.")
    problems = serializers.ListField(child=serializers.CharField(), required=False, help_text="Only these.")
    marked = serializers.BooleanField(default=False, help_text="Only the solutions that people have graded.")
    random = serializers.IntegerField(required=False, help_text="Only this many, the same for every judge.")


@extend_schema_serializer(component_name="PrefillChoices")
class PrefillOptionsSerializer(RunOptionsSerializer):
    rules_only = serializers.BooleanField(default=False, help_text="The answer checker alone; it needs no judge.")
    budget = serializers.IntegerField(
        default=None, allow_null=True, help_text="In tokens. It can only lower the server's."
    )


class PrefillEstimateSerializer(serializers.Serializer[Any]):
    solutions = serializers.IntegerField(help_text="Each takes one request, unless the rules settle it.")
    prompt_tokens = serializers.IntegerField()
    completion_tokens = serializers.IntegerField(help_text="Without any reasoning.")


class JudgeGuidanceSerializer(serializers.Serializer[Any]):
    guidance = serializers.CharField(allow_blank=True)


class PrefillView(BaseAPIView):
    @describe_operation("get_prefill", {200: PrefillStateSerializer})
    def get(self, request: Request, campaign_id: int) -> Response:
        """Return the active run, or else the latest, and the coverage. For leads."""
        campaign = self.require_role(Role.LEAD).campaign
        state = {
            "run": get_current_run(campaign),
            "trial": get_current_run(campaign, trial=True),
            "server_judges": load_server_judges().configs,
            "coverage": compute_prefill_coverage(campaign),
        }
        return Response(PrefillStateSerializer(state).data)

    @describe_operation("start_prefill", {200: PrefillStateSerializer}, request=PrefillOptionsSerializer)
    def post(self, request: Request, campaign_id: int) -> Response:
        """Pre-fill each solution that has no suggested score. This also resumes and retries a run. For leads."""
        campaign = self.require_role(Role.LEAD).campaign
        prefill.start_background_prefill(
            campaign, actor=self.person, **validate_data(PrefillOptionsSerializer, request.data)
        )
        return self.get(request, campaign_id)

    @describe_operation("stop_prefill", {200: PrefillStateSerializer}, query=[TrialQuerySerializer])
    def delete(self, request: Request, campaign_id: int) -> Response:
        """Stop the active runs, or with `trial` the active trials. For leads."""
        campaign = self.require_role(Role.LEAD).campaign
        prefill.stop_prefill_runs(
            campaign, actor=self.person, **validate_data(TrialQuerySerializer, request.query_params)
        )
        return self.get(request, campaign_id)


class PrefillEstimateView(BaseAPIView):
    @describe_operation("estimate_prefill", {200: PrefillEstimateSerializer}, query=[RunOptionsSerializer])
    def get(self, request: Request, campaign_id: int) -> Response:
        """Estimate the maximum requests and tokens of a run with the server's judge. For leads."""
        campaign = self.require_role(Role.LEAD).campaign
        options = validate_data(RunOptionsSerializer, request.query_params)
        plan = plan_prefill(campaign, load_judge_config(name=options.pop("judge", None)), **options)
        return Response(PrefillEstimateSerializer(estimate_run_tokens(plan)).data)


class GuidanceView(BaseAPIView):
    @describe_operation("get_guidance", {200: JudgeGuidanceSerializer})
    def get(self, request: Request, campaign_id: int) -> Response:
        """Return the guidance that is added to the judge's prompt. For leads."""
        return Response(JudgeGuidanceSerializer(self.require_role(Role.LEAD).campaign).data)

    @describe_operation("set_guidance", {200: JudgeGuidanceSerializer}, request=JudgeGuidanceSerializer)
    def patch(self, request: Request, campaign_id: int) -> Response:
        """Set the judge's guidance for runs that start afterwards. For leads."""
        campaign = self.require_role(Role.LEAD).campaign
        prefill.set_guidance(
            campaign, validate_data(JudgeGuidanceSerializer, request.data)["guidance"], actor=self.person
        )
        return self.get(request, campaign_id)


urlpatterns = [
    path("prefill/", PrefillView.as_view()),
    path("prefill/estimate/", PrefillEstimateView.as_view()),
    path("prefill/guidance/", GuidanceView.as_view()),
]
