"""Practice on solutions that have final marks. No response here names a model or a grader."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from grading.actions.practice import submit_practice_grade
from grading.api.schema import PAGE_PARAMETER, describe_operation, make_page_serializer
from grading.api.serializers.common import ExactDecimalField, make_marks_field
from grading.api.views.base import BaseAPIView, validate_data
from grading.api.views.grading import SolutionContentSerializer
from grading.api.views.quality import DeviationSerializer
from grading.exceptions import NotFound
from grading.models import PracticeGrade, Role
from grading.queries import practice
from grading.queries.problems import load_solution_problem
from grading.queries.solutions import get_campaign_solution


class PracticeStatusSerializer(serializers.Serializer[Any]):
    comparison = DeviationSerializer(help_text="Your practice scores against the current final scores.")
    next = SolutionContentSerializer(allow_null=True, help_text="The solution to practise on; null if none is left.")


class NextPracticeSerializer(serializers.Serializer[Any]):
    after = serializers.SlugField(default="", help_text="The handle of a solution to skip.")


class PracticeGradeSerializer(serializers.Serializer[Any]):
    handle = serializers.CharField(source="solution.handle")
    id = serializers.CharField(source="solution.problem.key")
    marks = make_marks_field()
    score = ExactDecimalField()
    final_score = serializers.SerializerMethodField(help_text="Null after a reopening or a correction.")
    created = serializers.DateTimeField()

    @extend_schema_field(ExactDecimalField(allow_null=True))
    def get_final_score(self, grade: PracticeGrade) -> str | None:
        score = practice.get_final_score(grade)
        return None if score is None else ExactDecimalField().to_representation(score)


class PracticeReasonSerializer(serializers.Serializer[Any]):
    source = serializers.CharField(help_text="ruling, grader or judge")  # type: ignore[assignment]
    item = serializers.CharField(allow_null=True, help_text="Null if it concerns the whole solution.")
    text = serializers.CharField()


class PracticeFeedbackSerializer(serializers.Serializer[Any]):
    grade = PracticeGradeSerializer()
    final_marks = serializers.DictField(child=ExactDecimalField(), allow_null=True)
    differing = serializers.ListField(child=serializers.CharField(), help_text="The items whose marks differ.")
    reasons = PracticeReasonSerializer(many=True)


class NewPracticeGradeSerializer(serializers.Serializer[Any]):
    marks = make_marks_field()
    version = serializers.CharField(default="", help_text="The problem version that you saw. A stale one is rejected.")


class PracticeScoreSerializer(serializers.Serializer[Any]):
    member = serializers.IntegerField(source="member.pk")
    name = serializers.CharField(source="member.person.name")
    comparison = DeviationSerializer()


class PracticeStatusView(BaseAPIView):
    @describe_operation("get_practice", {200: PracticeStatusSerializer}, query=[NextPracticeSerializer])
    def get(self, request: Request, campaign_id: int) -> Response:
        """Return your practice score, and the next solution to practise on."""
        member = self.require_role(Role.ANNOTATOR)
        solution = practice.find_next_practice(
            member, validate_data(NextPracticeSerializer, request.query_params)["after"]
        )
        content = solution and {"solution": solution, "problem": load_solution_problem(solution)}
        comparison = practice.compute_practice_scores([member])[0].comparison
        return Response(PracticeStatusSerializer({"comparison": comparison, "next": content}).data)


class PracticeGradeListView(BaseAPIView):
    @describe_operation(
        "list_practice_grades", {200: make_page_serializer(PracticeGradeSerializer)}, query=[PAGE_PARAMETER]
    )
    def get(self, request: Request, campaign_id: int) -> Response:
        """List your practice grades, newest first."""
        grades = practice.list_practice_grades(self.require_role(Role.ANNOTATOR))
        return self.paginate(request, grades, PracticeGradeSerializer)


class PracticeGradeView(BaseAPIView):
    @describe_operation("get_practice_feedback", {200: PracticeFeedbackSerializer})
    def get(self, request: Request, campaign_id: int, handle: str) -> Response:
        """Return your practice grade of a solution, with its final marks and their reasons."""
        feedback = practice.load_practice(self.require_role(Role.ANNOTATOR), handle)
        if not isinstance(feedback, practice.PracticeFeedback):
            raise NotFound("You have not practised on this solution.")
        return Response(PracticeFeedbackSerializer(feedback).data)

    @describe_operation("submit_practice_grade", {200: PracticeFeedbackSerializer}, request=NewPracticeGradeSerializer)
    def post(self, request: Request, campaign_id: int, handle: str) -> Response:
        """Submit practice marks, and get the final ones. You can then never grade this solution."""
        solution = get_campaign_solution(self.require_role(Role.ANNOTATOR).campaign, handle)
        data = validate_data(NewPracticeGradeSerializer, request.data)
        grade = submit_practice_grade(solution, data["marks"], actor=self.person, version=data["version"])
        return Response(PracticeFeedbackSerializer(practice.build_practice_feedback(grade)).data)


class PracticeScoreListView(BaseAPIView):
    @describe_operation("list_practice_scores", {200: PracticeScoreSerializer(many=True)})
    def get(self, request: Request, campaign_id: int) -> Response:
        """List the score of each member who has practised. For leads."""
        scores = practice.list_team_practice_scores(self.require_role(Role.LEAD))
        return Response(PracticeScoreSerializer(scores, many=True).data)


urlpatterns = [
    path("practice/", PracticeStatusView.as_view()),
    path("practice/grades/", PracticeGradeListView.as_view()),
    path("practice/grades/<slug:handle>/", PracticeGradeView.as_view()),
    path("quality/practice/", PracticeScoreListView.as_view()),
]
