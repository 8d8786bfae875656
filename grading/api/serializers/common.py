"""Serializers of problems, marks and import reports, which several views share."""

from decimal import Decimal
from typing import Any

from django.urls import reverse
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from benchmarks.exam import Problem as BenchmarkProblem
from benchmarks.marks import format_mark
from grading.models import Grade as GradeModel

_PROBLEM_CACHE: dict[str, dict[str, Any]] = {}


@extend_schema_field({"type": "string", "format": "decimal", "example": "0.25"})
class ExactDecimalField(serializers.Field[Any, Any, str, Any]):
    """Serialize a mark as a decimal string. Pass input (a string or a number) through for the action to validate."""

    def to_representation(self, value: Decimal | str) -> str:
        return format_mark(Decimal(value))

    def to_internal_value(self, data: Any) -> Any:
        return data


def make_marks_field() -> serializers.DictField:
    return serializers.DictField(
        child=ExactDecimalField(), help_text="By item id. An item that is left out is unmarked."
    )


class AnswerPartSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    points = ExactDecimalField()
    reference = serializers.CharField()
    type = serializers.CharField()
    unit = serializers.CharField()
    tolerance = ExactDecimalField(allow_null=True, help_text="Relative. Null: the checker's default rules.")


class StepSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    kind = serializers.CharField(
        help_text="step; deduction, whose mark is subtracted; cap, whose mark is 1 if it applies; or total"
    )
    points = ExactDecimalField(help_text="The highest valid mark.")
    text = serializers.CharField()
    partial_marks = serializers.ListField(child=ExactDecimalField())
    allowed_marks = serializers.ListField(child=ExactDecimalField(), help_text="Empty: any mark from 0 to `points`.")
    best_of = serializers.CharField(help_text="Of a scheme's steps with one non-empty value, the highest mark counts.")
    limit = ExactDecimalField(allow_null=True, help_text="For a cap, the most that its scheme gives if it applies.")


class FigureSerializer(serializers.Serializer[Any]):
    number = serializers.IntegerField()
    url = serializers.CharField(allow_null=True, help_text="Null when the dataset lacks the file.")
    in_solution = serializers.BooleanField(help_text="Whether it belongs to the reference solution.")


class OptionsSerializer(serializers.Serializer[Any]):
    values = serializers.ListField(child=serializers.CharField())
    key = serializers.IntegerField(help_text="The number of the correct option, from 1.")
    standalone = serializers.BooleanField()


class ProblemSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    version = serializers.CharField()
    data_sheet = serializers.CharField()
    context = serializers.CharField()  # type: ignore[assignment]
    question = serializers.CharField()
    figures = serializers.SerializerMethodField()
    answers = AnswerPartSerializer(many=True)
    schemes = serializers.ListField(child=StepSerializer(many=True))
    scoring = serializers.CharField(help_text="best-of-answers-and-steps, or steps, under which answers earn nothing")
    holistic = StepSerializer(allow_null=True, help_text="The item `total` of a problem that is marked as a whole.")
    full_mark = ExactDecimalField()
    modality = serializers.CharField()
    field = serializers.CharField()
    options = OptionsSerializer(
        allow_null=True, help_text="The mark of the item `option` is the number of the selected option, or 0 for none."
    )
    subject = serializers.CharField()
    reference_solution = serializers.CharField()
    alternative_solutions = serializers.ListField(
        child=serializers.CharField(), help_text="The reference solutions after the first."
    )

    def to_representation(self, problem: BenchmarkProblem) -> dict[str, Any]:
        """Cache the result by version, since a version is immutable and is sent with each of its solutions."""
        if problem.version not in _PROBLEM_CACHE:
            _PROBLEM_CACHE[problem.version] = super().to_representation(problem)
        return dict(_PROBLEM_CACHE[problem.version])

    @extend_schema_field(FigureSerializer(many=True))
    def get_figures(self, problem: BenchmarkProblem) -> list[dict[str, Any]]:
        return [
            {
                "number": figure.number,
                "url": figure.digest and reverse("api_figure", args=[problem.version, figure.number]),
                "in_solution": figure.in_solution,
            }
            for figure in problem.figures
        ]


class CheckSerializer(serializers.Serializer[Any]):
    verdict = serializers.CharField(help_text="correct, incorrect or uncertain")
    answer = serializers.CharField()
    reason = serializers.CharField()


class SuggestionSerializer(serializers.Serializer[Any]):
    """The fields of a suggestion that a grader may see."""

    marks = make_marks_field()
    reasons = serializers.DictField(child=serializers.CharField())
    evidence = serializers.SerializerMethodField(help_text="By item, the first of its `passages`.")
    passages = serializers.DictField(
        child=serializers.ListField(child=serializers.ListField(child=serializers.IntegerField())),
        help_text="By item, the start and end of each quote, in characters.",
    )
    unsure = serializers.ListField(
        child=serializers.CharField(), help_text="The items that a person should review first."
    )
    checks = serializers.DictField(child=CheckSerializer(), help_text="By answer part, the answer checker's result.")
    score = ExactDecimalField(allow_null=True)
    failed = serializers.SerializerMethodField()

    def get_evidence(self, suggestion: Any) -> dict[str, list[int]]:
        return {item: list(passages[0]) for item, passages in suggestion.passages.items()}

    def get_failed(self, suggestion: Any) -> bool:
        return bool(suggestion.error)


class GradeSerializer(serializers.Serializer[Any]):
    grader = serializers.CharField(source="grader.name")
    revision = serializers.IntegerField()
    kind = serializers.ChoiceField(GradeModel.Kind.values)
    marks = make_marks_field()
    score = ExactDecimalField()
    comment = serializers.CharField()
    item_comments = serializers.DictField(child=serializers.CharField(), help_text="Comments by item id.")
    from_excerpts = serializers.BooleanField(help_text="Whether its author was shown only excerpts of the solution.")
    set_aside = serializers.BooleanField(help_text="Whether a reopening or a correction has invalidated it.")
    created = serializers.DateTimeField()


class RulingSerializer(serializers.Serializer[Any]):
    adjudicator = serializers.CharField(source="adjudicator.name")
    marks = make_marks_field()
    score = ExactDecimalField()
    reason = serializers.CharField()
    own_grade = serializers.BooleanField()
    set_aside = serializers.BooleanField(help_text="Whether a reopening or a correction has invalidated it.")
    created = serializers.DateTimeField()


class ImportReportSerializer(serializers.Serializer[Any]):
    summary = serializers.CharField()
    warnings = serializers.ListField(child=serializers.CharField())


class RowsImportReportSerializer(ImportReportSerializer):
    added = serializers.IntegerField()
    unchanged = serializers.IntegerField()
