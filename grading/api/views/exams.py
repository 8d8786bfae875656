"""Imported exams and their problems' figures."""

from typing import Any

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from benchmarks.registry import BENCHMARK_NAMES
from grading.actions.import_benchmark import import_benchmark
from grading.api.schema import describe_operation, make_multipart_request
from grading.api.serializers.common import ExactDecimalField, ImportReportSerializer
from grading.api.views.base import BaseAPIView, validate_data
from grading.api.views.uploads import ENCODING_HELP
from grading.http import build_figure_response, save_uploads
from grading.models import LibraryExam
from grading.permissions import require_organiser


class ExamSerializer(serializers.Serializer[Any]):
    id = serializers.CharField(source="key")
    benchmark = serializers.CharField()
    problems = serializers.SerializerMethodField()
    full_mark = ExactDecimalField()
    cutoffs = serializers.DictField(child=ExactDecimalField(), allow_null=True)

    def get_problems(self, exam: LibraryExam) -> list[str]:
        return [key for key, _ in exam.problems]


class BenchmarkUploadSerializer(serializers.Serializer[Any]):
    benchmark = serializers.ChoiceField(BENCHMARK_NAMES)
    file = serializers.FileField(help_text="A zip of the dataset, or one of its files.")
    dry_run = serializers.BooleanField(default=False, help_text="Check the exams, and store nothing.")
    encoding = serializers.CharField(required=False, help_text=f"{ENCODING_HELP} Only for the benchmark exam.")


class ExamListView(BaseAPIView):
    @describe_operation("list_exams", {200: ExamSerializer(many=True)})
    def get(self, request: Request) -> Response:
        """List the imported exams. For the owner and leads."""
        require_organiser(self.person)
        return Response(ExamSerializer(LibraryExam.objects.order_by("key"), many=True).data)

    @describe_operation(
        "import_benchmark", {200: ImportReportSerializer}, request=make_multipart_request(BenchmarkUploadSerializer)
    )
    def post(self, request: Request) -> Response:
        """Import a benchmark atomically. For the owner and leads."""
        require_organiser(self.person)
        data = validate_data(BenchmarkUploadSerializer, request.data)
        with save_uploads([data["file"]]) as paths:
            report = import_benchmark(
                data["benchmark"], paths[0], actor=self.person, dry_run=data["dry_run"], encoding=data.get("encoding")
            )
        return Response(ImportReportSerializer(report).data)


class FigureFileView(BaseAPIView):
    @describe_operation("get_figure", {(200, "image/*"): OpenApiTypes.BINARY})
    def get(self, request: Request, version: str, number: int) -> HttpResponse:
        """Return the image of a figure of a problem in one of your campaigns."""
        return build_figure_response(self.person, version, number)
