"""The audit log, exports, consistency checks and export verification."""

from typing import Any

import orjson
from django.conf import settings
from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from grading.actions.exports import start_export
from grading.actions.jobs import start_job
from grading.api.schema import describe_operation, make_multipart_request
from grading.api.views.base import BaseAPIView, DefaultPagination, validate_data
from grading.audit.model_history import list_event_kinds
from grading.exports.signing import get_signer_fingerprint
from grading.exports.verify import verify_export
from grading.http import build_export_response, save_uploads
from grading.models import Job, Role
from grading.permissions import require_organiser
from grading.queries.events import (
    MAX_BIGINT,
    EventFilter,
    find_events,
    load_person_names,
    parse_solution_filter,
)
from grading.queries.exports import FORMATS, ExportOptions


class EventSerializer(serializers.Serializer[Any]):
    number = serializers.IntegerField()
    previous = serializers.CharField()
    at = serializers.DateTimeField()
    actor = serializers.IntegerField(allow_null=True)
    kind = serializers.CharField()
    data = serializers.DictField()  # type: ignore[assignment]


class EventPageSerializer(serializers.Serializer[Any]):
    next = serializers.URLField(allow_null=True)
    results = EventSerializer(many=True)


class EventQuerySerializer(serializers.Serializer[Any]):
    kind = serializers.CharField(default="")
    person = serializers.IntegerField(
        default=None, min_value=1, max_value=MAX_BIGINT, help_text="The id of the actor or the subject."
    )
    problem = serializers.CharField(default="", help_text="With model and sample, it names one solution.")
    model = serializers.CharField(default="")
    sample = serializers.IntegerField(default=None, min_value=1)
    after = serializers.IntegerField(
        default=0, min_value=0, max_value=MAX_BIGINT, help_text="Start after the event of this number."
    )


class AuditStateSerializer(serializers.Serializer[Any]):
    signer = serializers.CharField(help_text="The fingerprint of this installation's key")
    fingerprint = serializers.CharField()
    events = serializers.IntegerField()
    kinds = serializers.ListField(child=serializers.CharField())
    people = serializers.DictField(child=serializers.CharField(), help_text="Names, by the ids that the log uses")


@extend_schema_serializer(component_name="ExportOrder")
class ExportOptionsSerializer(serializers.Serializer[Any]):
    format = serializers.ChoiceField(list(FORMATS), default="zip")
    pseudonyms = serializers.BooleanField(
        default=None, allow_null=True, help_text="By default, true for a site and otherwise false."
    )
    documents = serializers.BooleanField(default=True, help_text="Whether a zip holds the workbook and the PDFs.")
    model = serializers.CharField(default="", help_text="Limits a PDF to one model.")
    exam = serializers.CharField(default="", help_text="Limits a PDF to one exam.")
    problem_texts = serializers.BooleanField(default=True, help_text="Whether a site shows problems and schemes.")
    solution_texts = serializers.BooleanField(default=True, help_text="Whether a site shows the solutions' texts.")
    full_history = serializers.BooleanField(
        default=False,
        help_text="Whether a site's archive may reveal replaced model names, withdrawn marks and providers' errors.",
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        return attrs | {"pseudonyms": attrs["format"] == "site"} if attrs["pseudonyms"] is None else attrs


class AuditJobSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    state = serializers.CharField(help_text=", ".join(Job.State.values))
    share_done = serializers.FloatField()
    result = serializers.DictField()
    error = serializers.CharField()


class ExportUploadSerializer(serializers.Serializer[Any]):
    file = serializers.FileField()
    fingerprint = serializers.CharField(default="", help_text="Fail unless the log has this fingerprint.")
    signer = serializers.CharField(default="", help_text="Fail unless the signing key has this fingerprint.")


@extend_schema_serializer(component_name="Verified")
class VerificationReportSerializer(serializers.Serializer[Any]):
    format = serializers.IntegerField()
    campaign = serializers.CharField()
    notice = serializers.CharField()
    final = serializers.BooleanField()
    events = serializers.IntegerField()
    solutions = serializers.IntegerField()
    as_of = serializers.CharField()
    pseudonyms = serializers.BooleanField()
    fingerprint = serializers.CharField()
    signer = serializers.CharField()
    final_overstated = serializers.BooleanField(
        help_text="A format 1 export says that it is final, but a metric is a range"
    )
    documents_unchecked = serializers.ListField(
        child=serializers.CharField(), help_text="Documents that only the signature covers"
    )


class AuditStateView(BaseAPIView):
    @describe_operation("audit_state", {200: AuditStateSerializer})
    def get(self, request: Request, campaign_id: int) -> Response:
        """Return the fingerprints of the log and the signing key, and the log's filter values. For leads."""
        campaign = self.require_role(Role.LEAD).campaign
        log = {"fingerprint": campaign.log_head, "events": campaign.log_length, "kinds": list_event_kinds(campaign)}
        return Response({"signer": get_signer_fingerprint(settings.HOME), **log, "people": load_person_names(campaign)})


class EventListView(BaseAPIView):
    @describe_operation("list_events", {200: EventPageSerializer}, query=[EventQuerySerializer])
    def get(self, request: Request, campaign_id: int) -> Response:
        """List the audit log's events, oldest first. For leads."""
        campaign, query = (
            self.require_role(Role.LEAD).campaign,
            validate_data(EventQuerySerializer, request.query_params),
        )
        solution = parse_solution_filter(query["problem"], query["model"], query["sample"])
        event_filter, page_size = EventFilter(query["kind"], query["person"], solution), DefaultPagination.page_size
        events: list[Any] = list(
            map(orjson.loads, find_events(campaign, event_filter, page_size + 1, after=query["after"]))
        )
        next_url = None
        if len(events) > page_size:
            next_url = replace_query_param(request.build_absolute_uri(), "after", events[page_size - 1]["number"])
        return Response({"next": next_url, "results": events[:page_size]})


class ExportListView(BaseAPIView):
    @describe_operation("start_export", {202: AuditJobSerializer}, request=ExportOptionsSerializer)
    def post(self, request: Request, campaign_id: int) -> Response:
        """Start a job that writes the signed archive, a document, the dataset or the public site. For leads."""
        campaign = self.require_role(Role.LEAD).campaign
        job = start_export(
            campaign, ExportOptions.load(validate_data(ExportOptionsSerializer, request.data)), actor=self.person
        )
        return Response(AuditJobSerializer(job).data, 202)


class ExportDetailView(BaseAPIView):
    @describe_operation("get_export", {200: AuditJobSerializer})
    def get(self, request: Request, campaign_id: int, job_id: int) -> Response:
        """Return the export job's state and progress. For leads."""
        return Response(
            AuditJobSerializer(
                get_object_or_404(self.require_role(Role.LEAD).campaign.jobs, kind="export", pk=job_id)
            ).data
        )


class ExportFileView(BaseAPIView):
    @describe_operation("download_export", {(200, "application/octet-stream"): OpenApiTypes.BINARY})
    def get(self, request: Request, campaign_id: int, job_id: int) -> HttpResponseBase:
        """Download the file of a finished export job. For leads."""
        return build_export_response(self.require_role(Role.LEAD).campaign, job_id)


class CheckListView(BaseAPIView):
    @describe_operation("start_check", {202: AuditJobSerializer})
    def post(self, request: Request, campaign_id: int) -> Response:
        """Start a job that checks the database against the audit log. For leads."""
        return Response(
            AuditJobSerializer(start_job(self.require_role(Role.LEAD).campaign, "check", actor=self.person)).data, 202
        )


class CheckDetailView(BaseAPIView):
    @describe_operation("get_check", {200: AuditJobSerializer})
    def get(self, request: Request, campaign_id: int, job_id: int) -> Response:
        """Return the check job's state. If the database and the log differ, its error says where. For leads."""
        return Response(
            AuditJobSerializer(
                get_object_or_404(self.require_role(Role.LEAD).campaign.jobs, kind="check", pk=job_id)
            ).data
        )


class VerifyView(BaseAPIView):
    @describe_operation(
        "verify", {200: VerificationReportSerializer}, request=make_multipart_request(ExportUploadSerializer)
    )
    def post(self, request: Request) -> Response:
        """Verify an export. A 400 response names the first error. For the owner and leads."""
        require_organiser(self.person)
        data = validate_data(ExportUploadSerializer, request.data)
        with save_uploads([data["file"]]) as paths:
            return Response(
                VerificationReportSerializer(verify_export(paths[0], data["fingerprint"], data["signer"])).data
            )


urlpatterns = [
    path("audit/", AuditStateView.as_view()),
    path("events/", EventListView.as_view()),
    path("exports/", ExportListView.as_view()),
    path("exports/<int:job_id>/", ExportDetailView.as_view()),
    path("exports/<int:job_id>/file/", ExportFileView.as_view()),
    path("checks/", CheckListView.as_view()),
    path("checks/<int:job_id>/", CheckDetailView.as_view()),
]
