"""Grading. No response here names a model or contains another grader's marks."""

from typing import Any

from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from grading.actions import answer_groups, grades, problems, queue
from grading.api.schema import PAGE_PARAMETER, describe_operation, make_page_serializer
from grading.api.serializers import common
from grading.api.serializers.common import make_marks_field
from grading.api.views.base import BaseAPIView, validate_data
from grading.models import Role
from grading.queries.answer_groups import MAX_BATCH_SIZE
from grading.queries.assignments import explain_empty_queue, get_assignment, list_member_grades
from grading.queries.solutions import get_campaign_solution


class SolutionContentSerializer(serializers.Serializer[Any]):
    handle = serializers.CharField(source="solution.handle")
    problem = common.ProblemSerializer()
    note = serializers.CharField(source="solution.problem.note", help_text="A lead's marking note.")
    response = serializers.CharField(source="solution.text.body")
    reasoning = serializers.CharField(source="solution.text.reasoning")
    options_shown = serializers.BooleanField(
        source="solution.options_shown", allow_null=True, help_text="Whether the model saw the options."
    )


class AssignmentSerializer(SolutionContentSerializer):
    blind = serializers.BooleanField()
    suggestion = common.SuggestionSerializer(allow_null=True)
    grade = common.GradeSerializer(allow_null=True, help_text="Your own latest grade.")
    expires = serializers.DateTimeField(allow_null=True, help_text="When your lease ends.")


class EmptyQueueSerializer(serializers.Serializer[Any]):
    held = serializers.IntegerField(help_text="Solutions leased to other graders.")
    held_until = serializers.DateTimeField(allow_null=True)
    skipped = serializers.IntegerField()
    waiting = serializers.IntegerField(help_text="Graded by you, and waiting for someone else.")
    practised = serializers.IntegerField(help_text="Practised on by you, and now waiting for someone else.")


class ClaimedSerializer(serializers.Serializer[Any]):
    assignment = AssignmentSerializer(allow_null=True)
    empty = EmptyQueueSerializer(allow_null=True, help_text="Why there is no assignment.")


class GroupMemberSerializer(serializers.Serializer[Any]):
    handle = serializers.CharField(source="solution.handle")
    response = serializers.CharField(source="solution.text.body")
    suggestion = common.SuggestionSerializer()


class ClaimedBatchSerializer(ClaimedSerializer):
    others = GroupMemberSerializer(many=True, help_text="The solutions that have the same answers as the assignment.")


class ConfirmationSerializer(serializers.Serializer[Any]):
    handles = serializers.ListField(
        child=serializers.SlugField(), max_length=MAX_BATCH_SIZE, help_text="The members to confirm."
    )


class NewFlagSerializer(serializers.Serializer[Any]):
    text = serializers.CharField()


class NewGradeSerializer(serializers.Serializer[Any]):
    marks = make_marks_field()
    comment = serializers.CharField(default="", allow_blank=True)
    item_comments = serializers.DictField(
        child=serializers.CharField(allow_blank=True),
        required=False,
        help_text="By item id. Omit it to keep the earlier ones.",
    )
    revises = serializers.IntegerField(default=0, help_text="The revision of your grade that this replaces.")
    version = serializers.CharField(default="", help_text="The problem version that you saw. A stale one is rejected.")


class OwnGradeSerializer(common.GradeSerializer):
    handle = serializers.CharField(source="solution.handle")
    id = serializers.CharField(source="solution.problem.key")


class LeaseSerializer(serializers.Serializer[Any]):
    expires = serializers.DateTimeField()


class ClaimView(BaseAPIView):
    @describe_operation("claim", {200: ClaimedSerializer})
    def post(self, request: Request, campaign_id: int) -> Response:
        """Return the solution leased to you, or else lease the next one."""
        member = self.require_role(Role.ANNOTATOR)
        assignment = queue.claim_next(member.campaign, actor=self.person)
        empty = None if assignment else explain_empty_queue(member)
        return Response(ClaimedSerializer({"assignment": assignment, "empty": empty}).data)


class ClaimBatchView(BaseAPIView):
    @describe_operation("claim_batch", {200: ClaimedBatchSerializer})
    def post(self, request: Request, campaign_id: int) -> Response:
        """Claim a solution as `claim` does, with the rest of its answer group if it has one."""
        member = self.require_role(Role.ANNOTATOR)
        assignment = queue.claim_next(member.campaign, actor=self.person, batching=queue.Batching.ANSWER_GROUP)
        others, empty = (assignment.others, None) if assignment else ((), explain_empty_queue(member))
        return Response(ClaimedBatchSerializer({"assignment": assignment, "others": others, "empty": empty}).data)


class ConfirmGroupView(BaseAPIView):
    @describe_operation("confirm_group", {200: OwnGradeSerializer(many=True)}, request=ConfirmationSerializer)
    def post(self, request: Request, campaign_id: int, handle: str) -> Response:
        """Confirm the suggestion for the group members in `handles`. The others are assigned next, one at a time."""
        solution = get_campaign_solution(self.require_role(Role.ANNOTATOR).campaign, handle)
        new_grades = answer_groups.confirm_group(
            solution, validate_data(ConfirmationSerializer, request.data)["handles"], actor=self.person
        )
        return Response(OwnGradeSerializer(new_grades, many=True).data)


class FlagProblemView(BaseAPIView):
    @describe_operation("flag_problem", {204: None}, request=NewFlagSerializer)
    def post(self, request: Request, campaign_id: int, handle: str) -> Response:
        """Report an error in this solution's problem, key or scheme to the leads."""
        problem = get_campaign_solution(self.require_role(Role.ANNOTATOR).campaign, handle).problem
        problems.flag_problem(problem, validate_data(NewFlagSerializer, request.data)["text"], actor=self.person)
        return Response(status=204)


class GradeListView(BaseAPIView):
    @describe_operation("list_own_grades", {200: make_page_serializer(OwnGradeSerializer)}, query=[PAGE_PARAMETER])
    def get(self, request: Request, campaign_id: int) -> Response:
        """List your latest grade of each solution, newest first."""
        return self.paginate(
            request, list_member_grades(self.require_role(Role.ANNOTATOR)).select_related("grader"), OwnGradeSerializer
        )


class GradeDetailView(BaseAPIView):
    @describe_operation("get_assignment", {200: AssignmentSerializer})
    def get(self, request: Request, campaign_id: int, handle: str) -> Response:
        """Return a solution that is leased to you or that you have graded."""
        return Response(AssignmentSerializer(get_assignment(self.require_role(Role.ANNOTATOR), handle)).data)

    @describe_operation("submit_grade", {200: common.GradeSerializer}, request=NewGradeSerializer)
    def post(self, request: Request, campaign_id: int, handle: str) -> Response:
        """Grade a solution that is leased to you, or revise your grade. The request is idempotent."""
        solution = get_campaign_solution(self.require_role(Role.ANNOTATOR).campaign, handle)
        data = validate_data(NewGradeSerializer, request.data)
        return Response(
            common.GradeSerializer(grades.submit_grade(solution, data.pop("marks"), actor=self.person, **data)).data
        )


class RenewLeaseView(BaseAPIView):
    @describe_operation("renew_lease", {200: LeaseSerializer})
    def post(self, request: Request, campaign_id: int, handle: str) -> Response:
        """Extend your lease."""
        solution = get_campaign_solution(self.require_role(Role.ANNOTATOR).campaign, handle)
        return Response(LeaseSerializer(queue.renew_claim(solution, actor=self.person)).data)


class SkipView(BaseAPIView):
    @describe_operation("skip", {204: None})
    def post(self, request: Request, campaign_id: int, handle: str) -> Response:
        """Release a leased solution and the rest of its group. It is not assigned to you again."""
        queue.skip_solution(
            get_campaign_solution(self.require_role(Role.ANNOTATOR).campaign, handle), actor=self.person
        )
        return Response(status=204)


class SkippedListView(BaseAPIView):
    @describe_operation("take_back_skipped", {204: None})
    def delete(self, request: Request, campaign_id: int) -> Response:
        """Return the solutions that you skipped to your queue."""
        queue.clear_skips(self.require_role(Role.ANNOTATOR).campaign, actor=self.person)
        return Response(status=204)


urlpatterns = [
    path("claim/", ClaimView.as_view()),
    path("claim/batch/", ClaimBatchView.as_view()),
    path("skipped/", SkippedListView.as_view()),
    path("grades/", GradeListView.as_view()),
    path("grades/<slug:handle>/", GradeDetailView.as_view()),
    path("grades/<slug:handle>/group/", ConfirmGroupView.as_view()),
    path("grades/<slug:handle>/flag/", FlagProblemView.as_view()),
    path("grades/<slug:handle>/renew/", RenewLeaseView.as_view()),
    path("grades/<slug:handle>/skip/", SkipView.as_view()),
]
