"""Listing imports, withdrawing an import or a model, and renaming a model."""

from typing import Any

from django.shortcuts import get_object_or_404
from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from grading.actions.rename_model import preview_rename, rename_model
from grading.actions.withdrawals import list_withdrawal_jobs, start_withdrawal
from grading.api.schema import describe_operation
from grading.api.serializers.previews import ScoreChangeSerializer
from grading.api.views.audit import AuditJobSerializer
from grading.api.views.base import BaseAPIView, validate_data
from grading.models import Import, Job, Role
from grading.queries.withdrawals import find_target, list_imports, preview_withdrawal, serialize_import


class ImportRecordSerializer(serializers.Serializer[Any]):
    def get_fields(self) -> dict[str, Any]:  # A serializer field has its own `source` attribute.
        return {
            "id": serializers.IntegerField(),
            "kind": serializers.CharField(help_text=" or ".join(Import.Kind.values)),
            "withdrawn": serializers.BooleanField(help_text="Whether all its rows are withdrawn."),
            "source": serializers.CharField(help_text="The file names, or the model that a solve run asked."),
            "grader": serializers.CharField(allow_null=True),
            "judge": serializers.CharField(allow_null=True),
            "by": serializers.CharField(allow_null=True, help_text="Null for a command."),
            "at": serializers.DateTimeField(),
            "rows": serializers.IntegerField(help_text="The solutions, grades or suggestions that it stored."),
            "withdrawn_rows": serializers.IntegerField(),
            "reason": serializers.CharField(),
        }


class ImportHistorySerializer(serializers.Serializer[Any]):
    imports = ImportRecordSerializer(many=True)


class WithdrawalTargetSerializer(serializers.Serializer[Any]):
    import_id = serializers.IntegerField(default=None, min_value=1, help_text="Give either this or model.")
    model = serializers.CharField(default=None)


class WithdrawSerializer(WithdrawalTargetSerializer):
    reason = serializers.CharField()
    version_token = serializers.CharField(default=None, help_text="The preview's. If it is outdated, the reply is 409.")


class WithdrawalEffectSerializer(serializers.Serializer[Any]):
    solutions = serializers.IntegerField()
    suggestions = serializers.IntegerField()
    grades = serializers.IntegerField()
    rulings = serializers.IntegerField()
    sample_plans = serializers.IntegerField()
    score_changes = ScoreChangeSerializer(source="changes", many=True)
    version_token = serializers.CharField()


class ModelNamesSerializer(serializers.Serializer[Any]):
    old = serializers.CharField()
    new = serializers.CharField()


class RenameModelSerializer(ModelNamesSerializer):
    reason = serializers.CharField()


class ModelRenameSerializer(ModelNamesSerializer):
    solutions = serializers.IntegerField()
    grades = serializers.IntegerField()


class ImportHistoryView(BaseAPIView):
    @describe_operation("list_imports", {200: ImportHistorySerializer})
    def get(self, request: Request, campaign_id: int) -> Response:
        """List the imports of solutions and marks, oldest first. For leads."""
        return Response({"imports": list(map(serialize_import, list_imports(self.require_role(Role.LEAD).campaign)))})


class WithdrawalView(BaseAPIView):
    @describe_operation("preview_withdrawal", {200: WithdrawalEffectSerializer}, query=[WithdrawalTargetSerializer])
    def get(self, request: Request, campaign_id: int) -> Response:
        """Return what withdrawing an import or a model would affect. For leads."""
        campaign = self.require_role(Role.LEAD).campaign
        data = validate_data(WithdrawalTargetSerializer, request.query_params)
        effect = preview_withdrawal(find_target(campaign, data["import_id"], data["model"]))
        return Response(WithdrawalEffectSerializer(effect).data)

    @describe_operation(
        "withdraw", {200: WithdrawalEffectSerializer, 202: AuditJobSerializer}, request=WithdrawSerializer
    )
    def post(self, request: Request, campaign_id: int) -> Response:
        """Withdraw an import or a model. With more than 1,000 rows, start a job that does so. For leads."""
        campaign, data = self.require_role(Role.LEAD).campaign, validate_data(WithdrawSerializer, request.data)
        target = find_target(campaign, data["import_id"], data["model"])
        effect = start_withdrawal(target, data["reason"], actor=self.person, version_token=data["version_token"])
        if isinstance(effect, Job):
            return Response(AuditJobSerializer(effect).data, 202)
        return Response(WithdrawalEffectSerializer(effect).data)


class WithdrawalJobView(BaseAPIView):
    @describe_operation("get_withdrawal", {200: AuditJobSerializer})
    def get(self, request: Request, campaign_id: int, job_id: int) -> Response:
        """Return the withdrawal job's state and progress. For leads."""
        jobs = list_withdrawal_jobs(self.require_role(Role.LEAD).campaign)
        return Response(AuditJobSerializer(get_object_or_404(jobs, pk=job_id)).data)


class ModelRenameView(BaseAPIView):
    @describe_operation("preview_model_rename", {200: ModelRenameSerializer}, query=[ModelNamesSerializer])
    def get(self, request: Request, campaign_id: int) -> Response:
        """Check a new name for a model, and return what would move to it. For leads."""
        campaign, data = (
            self.require_role(Role.LEAD).campaign,
            validate_data(ModelNamesSerializer, request.query_params),
        )
        return Response(ModelRenameSerializer(preview_rename(campaign, **data)).data)

    @describe_operation("rename_model", {200: ModelRenameSerializer}, request=RenameModelSerializer)
    def post(self, request: Request, campaign_id: int) -> Response:
        """Rename a model, keeping its grades and draws. For leads."""
        campaign, data = self.require_role(Role.LEAD).campaign, validate_data(RenameModelSerializer, request.data)
        return Response(ModelRenameSerializer(rename_model(campaign, **data, actor=self.person)).data)


urlpatterns = [
    path("imports/", ImportHistoryView.as_view()),
    path("withdrawal/", WithdrawalView.as_view()),
    path("withdrawal/<int:job_id>/", WithdrawalJobView.as_view()),
    path("model-rename/", ModelRenameView.as_view()),
]
