"""A lead's endpoints for problems: notes, flags, corrections, reverts, missing figures and reopening."""

from typing import Any

from django.shortcuts import get_object_or_404
from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from benchmarks.corrections import build_corrected_problem
from grading.actions import problems
from grading.api.schema import PAGE_PARAMETER, describe_operation, make_page_serializer
from grading.api.serializers import common
from grading.api.serializers.common import ExactDecimalField
from grading.api.serializers.previews import LeadActionSerializer, PreviewedActionSerializer, ScoreImpactSerializer
from grading.api.views.base import BaseAPIView, validate_data
from grading.models import CampaignProblem, Role
from grading.models.exams import load_problem
from grading.queries.corrections import (
    CorrectionEffect,
    compute_correction_effect,
    compute_figure_attachment,
    compute_revert_effect,
)
from grading.queries.lead_actions import list_problem_actions
from grading.queries.problems import list_problems
from grading.queries.score_impact import compute_score_impact
from grading.queries.solutions import get_campaign_solution


class ProblemEntrySerializer(serializers.Serializer[Any]):
    number = serializers.IntegerField(source="pk", help_text="The problem's id in URLs.")
    id = serializers.CharField(source="key")
    exam = serializers.CharField(source="exam.key")
    note = serializers.CharField()
    open_flags = serializers.IntegerField()


class ProblemFlagSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    person = serializers.CharField(source="person.name")
    text = serializers.CharField()
    resolved = serializers.BooleanField()
    created = serializers.DateTimeField()


class ProblemRecordSerializer(serializers.Serializer[Any]):
    problem = common.ProblemSerializer()
    note = serializers.CharField()
    flags = ProblemFlagSerializer(many=True)
    lead_actions = LeadActionSerializer(many=True, help_text="Its corrections, reverts and attached figures.")


class ProblemChangeSerializer(serializers.Serializer[Any]):
    note = serializers.CharField(
        required=False, allow_blank=True, help_text="Shown to everyone who grades the problem."
    )
    resolve = serializers.ListField(
        child=serializers.IntegerField(max_value=2**62), default=list, help_text="The ids of flags."
    )


class CorrectedAnswerSerializer(serializers.Serializer[Any]):
    reference = serializers.CharField(required=False)
    unit = serializers.CharField(required=False, allow_blank=True)
    points = ExactDecimalField(required=False)
    tolerance = ExactDecimalField(
        required=False, allow_null=True, help_text="Relative, such as 0.05. Null: the default."
    )


class CorrectedStepSerializer(serializers.Serializer[Any]):
    text = serializers.CharField()
    points = ExactDecimalField(required=False, help_text="For a step.")
    deduct = ExactDecimalField(required=False, help_text="For a deduction.")
    cap = ExactDecimalField(required=False, help_text="For a cap.")
    allowed_marks = serializers.ListField(child=ExactDecimalField(), required=False)
    best_of = serializers.CharField(required=False, allow_blank=True)


class CorrectedHolisticSerializer(serializers.Serializer[Any]):
    text = serializers.CharField(required=False, allow_blank=True)
    allowed_marks = serializers.ListField(child=ExactDecimalField(), required=False)


class CorrectionSerializer(serializers.Serializer[Any]):
    answers = CorrectedAnswerSerializer(many=True, required=False, help_text="One for each answer part.")
    schemes = serializers.ListField(
        child=CorrectedStepSerializer(many=True), required=False, help_text="They replace all the schemes."
    )
    holistic = CorrectedHolisticSerializer(required=False, help_text="For a problem that is marked as a whole.")
    scoring = serializers.CharField(required=False, help_text="steps or best-of-answers-and-steps")
    key = serializers.IntegerField(required=False, help_text="The correct option, from 1.")
    reason = serializers.CharField(default="")
    stamp = serializers.CharField(default="", help_text="The version token from this correction's preview.")


class AffectedGradeSerializer(serializers.Serializer[Any]):
    handle = serializers.CharField(source="solution.handle")
    grader = serializers.CharField(source="grader.name")
    score = ExactDecimalField()


class CorrectionImpactSerializer(ScoreImpactSerializer):
    items = serializers.ListField(child=serializers.CharField(), help_text="The items that change.")
    grades = AffectedGradeSerializer(many=True, help_text="The grades that are set aside.")
    rulings = common.RulingSerializer(many=True, help_text="The rulings that are set aside.")
    kept = serializers.IntegerField(help_text="The number of grades that still count.")
    stamp = serializers.CharField()


class RevertImpactSerializer(CorrectionImpactSerializer):
    restored_grades = AffectedGradeSerializer(many=True, help_text="The grades that count again.")
    restored_rulings = common.RulingSerializer(many=True, help_text="The rulings that count again.")


class FigureAttachmentSerializer(serializers.Serializer[Any]):
    problems = serializers.ListField(
        child=serializers.CharField(), source="problem_ids", help_text="The problems that gain a figure."
    )
    figure_count = serializers.IntegerField()
    still_missing_count = serializers.IntegerField()
    suggestion_count = serializers.IntegerField(help_text="The suggestions that are invalidated.")
    stamp = serializers.CharField()


class ReopeningSerializer(serializers.Serializer[Any]):
    reason = serializers.CharField()


class ProblemListView(BaseAPIView):
    @describe_operation("list_problems", {200: make_page_serializer(ProblemEntrySerializer)}, query=[PAGE_PARAMETER])
    def get(self, request: Request, campaign_id: int) -> Response:
        """List the problems, those with open flags first. For leads."""
        return self.paginate(request, list_problems(self.require_role(Role.LEAD).campaign), ProblemEntrySerializer)


class _ProblemBaseView(BaseAPIView):
    def get_problem(self) -> CampaignProblem:
        return get_object_or_404(self.require_role(Role.LEAD).campaign.problems, pk=self.kwargs["problem_id"])


class ProblemDetailView(_ProblemBaseView):
    @describe_operation("get_problem", {200: ProblemRecordSerializer})
    def get(self, request: Request, campaign_id: int, problem_id: int) -> Response:
        """Return the problem's current version, marking note and flags. For leads."""
        campaign_problem = self.get_problem()
        flags = campaign_problem.flags.select_related("person").order_by("id")
        return Response(
            ProblemRecordSerializer(
                {
                    "problem": load_problem(campaign_problem.version_id),
                    "note": campaign_problem.note,
                    "flags": flags,
                    "lead_actions": list_problem_actions(campaign_problem),
                }
            ).data
        )

    @describe_operation("change_problem", {200: ProblemRecordSerializer}, request=ProblemChangeSerializer)
    def patch(self, request: Request, campaign_id: int, problem_id: int) -> Response:
        """Set the marking note, or resolve flags. For leads."""
        campaign_problem, data = self.get_problem(), validate_data(ProblemChangeSerializer, request.data)
        if "note" in data:
            problems.set_note(campaign_problem, data["note"], actor=self.person)
        problems.resolve_flags(campaign_problem, data["resolve"], actor=self.person)
        return self.get(request, campaign_id, problem_id)


def _describe_effect(problem: CampaignProblem, effect: CorrectionEffect) -> dict[str, Any]:
    """Return `effect`, which must not be applied yet, with its `score_changes`."""
    return vars(effect) | {"score_changes": compute_score_impact(problem.campaign, scores=effect.scores)}


class CorrectionView(_ProblemBaseView):
    @describe_operation(
        "correct_problem",
        {200: CorrectionImpactSerializer, 201: CorrectionImpactSerializer},
        request=CorrectionSerializer,
    )
    def post(self, request: Request, campaign_id: int, problem_id: int) -> Response:
        """Preview a correction's impact (200), or apply it if `stamp` is that of the preview (201). For leads."""
        campaign_problem, data = self.get_problem(), validate_data(CorrectionSerializer, request.data)
        reason, version_token = data.pop("reason"), data.pop("stamp")
        corrected_problem = build_corrected_problem(load_problem(campaign_problem.version_id), **data)
        impact = _describe_effect(campaign_problem, compute_correction_effect(campaign_problem, corrected_problem))
        if version_token:
            problems.correct_problem(
                campaign_problem, corrected_problem, reason, actor=self.person, version_token=version_token
            )
        return Response(CorrectionImpactSerializer(impact).data, status=201 if version_token else 200)


class RevertView(_ProblemBaseView):
    @describe_operation(
        "revert_correction",
        {200: RevertImpactSerializer, 201: RevertImpactSerializer},
        request=PreviewedActionSerializer,
    )
    def post(self, request: Request, campaign_id: int, problem_id: int) -> Response:
        """Preview reverting the latest correction (200), or apply it with the preview's `stamp` (201). For leads."""
        campaign_problem, data = self.get_problem(), validate_data(PreviewedActionSerializer, request.data)
        impact = _describe_effect(campaign_problem, compute_revert_effect(campaign_problem))
        if data["stamp"]:
            problems.revert_correction(campaign_problem, data["reason"], actor=self.person, version_token=data["stamp"])
        return Response(RevertImpactSerializer(impact).data, status=201 if data["stamp"] else 200)


class FigureAttachmentView(BaseAPIView):
    @describe_operation(
        "attach_figures",
        {200: FigureAttachmentSerializer, 201: FigureAttachmentSerializer},
        request=PreviewedActionSerializer,
    )
    def post(self, request: Request, campaign_id: int) -> Response:
        """Preview attaching missing figures (200), or attach them with the preview's `stamp` (201). For leads."""
        campaign, data = self.require_role(Role.LEAD).campaign, validate_data(PreviewedActionSerializer, request.data)
        if not data["stamp"]:
            return Response(FigureAttachmentSerializer(compute_figure_attachment(campaign)).data)
        attachment = problems.attach_missing_figures(
            campaign, data["reason"], actor=self.person, version_token=data["stamp"]
        )
        return Response(FigureAttachmentSerializer(attachment).data, status=201)


class ReopenView(BaseAPIView):
    @describe_operation("reopen_solution", {204: None}, request=ReopeningSerializer)
    def post(self, request: Request, campaign_id: int, handle: str) -> Response:
        """Set the solution's grades and rulings aside, and return it to the queue. For leads."""
        solution = get_campaign_solution(self.require_role(Role.LEAD).campaign, handle)
        problems.reopen_solution(
            solution, validate_data(ReopeningSerializer, request.data)["reason"], actor=self.person
        )
        return Response(status=204)


urlpatterns = [
    path("problems/", ProblemListView.as_view()),
    path("problems/<int:problem_id>/", ProblemDetailView.as_view()),
    path("problems/<int:problem_id>/corrections/", CorrectionView.as_view()),
    path("problems/<int:problem_id>/revert/", RevertView.as_view()),
    path("problems/figures/", FigureAttachmentView.as_view()),
    path("solutions/<slug:handle>/reopen/", ReopenView.as_view()),
]
