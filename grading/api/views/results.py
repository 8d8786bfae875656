"""Results and medal cutoffs. All endpoints are for leads."""

from django.http import HttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import PolymorphicProxySerializer
from rest_framework.request import Request
from rest_framework.response import Response

from benchmarks.estimates.results import BASIS as ESTIMATED
from benchmarks.metrics.results import Scope
from grading.actions.cutoffs import restore_cutoffs, set_cutoffs
from grading.api.schema import describe_operation
from grading.api.serializers.results import (
    BreakdownQuerySerializer,
    BreakdownSerializer,
    CampaignResultsSerializer,
    ComparisonSerializer,
    ExamCutoffsSerializer,
    ExamReferenceSerializer,
    FileQuerySerializer,
    MedalChangesSerializer,
    ModelPairSerializer,
    ReportBasisSerializer,
)
from grading.api.views.base import BaseAPIView, validate_data
from grading.api.views.estimates import CampaignEstimatesSerializer
from grading.http import build_report_response
from grading.models import CampaignExam, Role
from grading.queries.breakdown import load_breakdown, load_breakdown_samples
from grading.queries.estimates import serialize_estimates
from grading.queries.results import get_results, load_medal_pairs, load_model_comparison, load_scored_exams

ANY_RESULTS = PolymorphicProxySerializer("AnyResults", [CampaignResultsSerializer, CampaignEstimatesSerializer], None)


class ResultsView(BaseAPIView):
    @describe_operation("get_results", {200: ANY_RESULTS}, query=[ReportBasisSerializer])
    def get(self, request: Request, campaign_id: int) -> HttpResponse:
        """Return the same data as `results --json`. For leads."""
        campaign = self.require_role(Role.LEAD).campaign
        basis = validate_data(ReportBasisSerializer, request.query_params)["basis"]
        if basis == ESTIMATED:
            return HttpResponse(serialize_estimates(campaign), "application/json")
        return Response(get_results(campaign, basis).dump())


class BreakdownView(BaseAPIView):
    @describe_operation("get_breakdown", {200: BreakdownSerializer}, query=[BreakdownQuerySerializer])
    def get(self, request: Request, campaign_id: int) -> Response:
        """Return the problems and samples that one of a model's metrics is computed from. For leads."""
        campaign = self.require_role(Role.LEAD).campaign
        query = validate_data(BreakdownQuerySerializer, request.query_params)
        breakdown = load_breakdown(campaign, query["basis"], query["model"], Scope(query["by"], query["category"]))
        samples = load_breakdown_samples(campaign, breakdown, breakdown.cells)
        problems = [
            {"problem": problem.id, "full_mark": problem.full_mark, "mean": tally.mean, "samples": samples[problem.id]}
            for problem, tally in breakdown.cells
        ]
        return Response(BreakdownSerializer(query | breakdown.bounds.dump() | {"made_of": problems}).data)


class ComparisonView(BaseAPIView):
    @describe_operation("compare_models", {200: ComparisonSerializer}, query=[ModelPairSerializer])
    def get(self, request: Request, campaign_id: int) -> Response:
        """Return two models' paired differences, and the problems with the largest differences. For leads."""
        campaign = self.require_role(Role.LEAD).campaign
        return Response(
            load_model_comparison(campaign, **validate_data(ModelPairSerializer, request.query_params)).dump()
        )


class MedalChangesView(BaseAPIView):
    @describe_operation("get_medal_changes", {200: MedalChangesSerializer})
    def get(self, request: Request, campaign_id: int) -> Response:
        """List the medals that differ between the suggested and the final marks. For leads."""
        campaign = self.require_role(Role.LEAD).campaign
        pairs = load_medal_pairs(campaign, get_results(campaign))
        return Response({"compared": len(pairs), "changes": [pair.dump() for pair in pairs if pair.changed]})


class ResultsDownloadView(BaseAPIView):
    @describe_operation("download_results", {(200, "*/*"): OpenApiTypes.BINARY}, query=[FileQuerySerializer])
    def get(self, request: Request, campaign_id: int) -> HttpResponse:
        """Download a table as CSV, Markdown or LaTeX, or a chart as SVG. For leads."""
        campaign = self.require_role(Role.LEAD).campaign
        return build_report_response(campaign, **validate_data(FileQuerySerializer, request.query_params))


def _serialize_cutoffs(exam: CampaignExam) -> dict[str, object]:
    return {"exam": exam.key, "cutoffs": exam.cutoffs, "source": exam.cutoffs_source}


class CutoffsView(BaseAPIView):
    @describe_operation("list_cutoffs", {200: ExamCutoffsSerializer(many=True)})
    def get(self, request: Request, campaign_id: int) -> Response:
        """List each exam's cutoffs. For leads."""
        return Response(
            [_serialize_cutoffs(exam) for _, exam in load_scored_exams(self.require_role(Role.LEAD).campaign)]
        )

    @describe_operation("set_cutoffs", {200: ExamCutoffsSerializer}, request=ExamCutoffsSerializer)
    def post(self, request: Request, campaign_id: int) -> Response:
        """Set, correct or remove one exam's cutoffs in this campaign, as an audited change. For leads."""
        campaign = self.require_role(Role.LEAD).campaign
        data = validate_data(ExamCutoffsSerializer, request.data)
        exam = set_cutoffs(campaign, data["exam"], data["cutoffs"], source=data["source"], actor=self.person)
        return Response(_serialize_cutoffs(exam))


class RestoreCutoffsView(BaseAPIView):
    @describe_operation("restore_cutoffs", {200: ExamCutoffsSerializer}, request=ExamReferenceSerializer)
    def post(self, request: Request, campaign_id: int) -> Response:
        """Set one exam's cutoffs back to those that it was imported with, as an audited change. For leads."""
        campaign = self.require_role(Role.LEAD).campaign
        exam = validate_data(ExamReferenceSerializer, request.data)["exam"]
        return Response(_serialize_cutoffs(restore_cutoffs(campaign, exam, actor=self.person)))


urlpatterns = [
    path("results/", ResultsView.as_view()),
    path("results/figure/", BreakdownView.as_view()),
    path("results/compare/", ComparisonView.as_view()),
    path("results/medal-changes/", MedalChangesView.as_view()),
    path("results/download/", ResultsDownloadView.as_view()),
    path("cutoffs/", CutoffsView.as_view()),
    path("cutoffs/restore/", RestoreCutoffsView.as_view()),
]
