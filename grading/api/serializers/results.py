"""Serializers of results and of their query parameters."""

from typing import Any

from drf_spectacular.utils import extend_schema_serializer
from rest_framework import serializers

from benchmarks.metrics.results import BASES, SCOPES
from grading.api.serializers.common import ExactDecimalField
from grading.queries.reports import REPORT_BASES


class BasisSerializer(serializers.Serializer[Any]):
    basis = serializers.ChoiceField(BASES, default="final")


class ReportBasisSerializer(serializers.Serializer[Any]):
    basis = serializers.ChoiceField(REPORT_BASES, default="final")


class FiguresSerializer(serializers.Serializer[Any]):
    score = serializers.FloatField(allow_null=True, help_text="Null until it is final.")
    low = serializers.FloatField()
    high = serializers.FloatField()
    sd = serializers.FloatField(
        allow_null=True, help_text="The standard deviation of the metric from one sample a problem."
    )
    problems = serializers.IntegerField()
    problems_unsolved = serializers.IntegerField()
    solutions = serializers.IntegerField()
    solutions_scored = serializers.IntegerField()
    no_answers = serializers.IntegerField(help_text="Solutions that are recorded as no answer, and score zero.")
    samples_min = serializers.IntegerField()
    samples_max = serializers.IntegerField()


class ExamResultSerializer(FiguresSerializer):
    exam = serializers.CharField()
    full_mark = serializers.FloatField()
    medal = serializers.CharField(
        allow_null=True, help_text="gold, silver, bronze or none; null if unsettled or no cutoffs."
    )
    cutoffs = serializers.DictField(child=serializers.FloatField(), allow_null=True)


class DistractorSerializer(serializers.Serializer[Any]):
    problem = serializers.CharField()
    option = serializers.IntegerField()
    label = serializers.CharField()  # type: ignore[assignment]
    value = serializers.CharField()
    options_shown = serializers.BooleanField()
    chosen = serializers.IntegerField()
    samples = serializers.IntegerField()


def _make_fraction_field() -> serializers.FloatField:
    return serializers.FloatField(allow_null=True, help_text="Null until it is final, or for the reason in `absent`.")


class AvgAtKSerializer(serializers.Serializer[Any]):
    k = serializers.IntegerField(help_text="The maximum sample count of any problem.")
    uneven = serializers.BooleanField()
    all, text, image, gap = (
        _make_fraction_field(),
        _make_fraction_field(),
        _make_fraction_field(),
        _make_fraction_field(),
    )
    standalone, among_choices, distractor_rate = _make_fraction_field(), _make_fraction_field(), _make_fraction_field()
    gap_bounds = serializers.ListField(child=serializers.FloatField(), allow_null=True)
    absent = serializers.DictField(child=serializers.CharField())
    detail = serializers.DictField(child=FiguresSerializer())
    by_split = serializers.DictField(child=FiguresSerializer())
    by_kind = serializers.DictField(child=FiguresSerializer())
    by_technique = serializers.DictField(child=FiguresSerializer())
    distractors = DistractorSerializer(many=True)


class ModelResultSerializer(serializers.Serializer[Any]):
    model = serializers.CharField()
    exams = ExamResultSerializer(many=True)
    medals = serializers.DictField(child=serializers.IntegerField())
    mns = serializers.DictField(child=serializers.DictField(child=serializers.FloatField(allow_null=True)))
    mns_detail = serializers.DictField(child=serializers.DictField(child=FiguresSerializer()))
    avg_at_k = AvgAtKSerializer(allow_null=True)


class JudgeCountSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(help_text="A judge or a panel.")
    solutions = serializers.IntegerField()


class CampaignResultsSerializer(BasisSerializer):
    judges = JudgeCountSerializer(
        many=True, required=False, help_text="On the suggested basis: whose scores these are."
    )
    final = serializers.BooleanField()
    models = ModelResultSerializer(many=True)
    distractors = DistractorSerializer(many=True, help_text="Over all models.")


class ScopeSerializer(serializers.Serializer[Any]):
    by = serializers.ChoiceField(SCOPES)
    category = serializers.CharField(
        help_text='Such as an exam\'s id, a field, or for "figure" a key of avg_at_k.detail.'
    )


class BreakdownQuerySerializer(BasisSerializer, ScopeSerializer):
    model = serializers.CharField()


@extend_schema_serializer(component_name="FigureSample")
class BreakdownSampleSerializer(serializers.Serializer[Any]):
    sample = serializers.IntegerField()
    handle = serializers.CharField(help_text="Of the solution, whose record has its marks, graders and suggestions.")
    state = serializers.CharField()
    settled_by = serializers.CharField()
    score = ExactDecimalField(allow_null=True)
    suggested_score = ExactDecimalField(allow_null=True)
    option = serializers.IntegerField(allow_null=True)
    suggested_option = serializers.IntegerField(allow_null=True)
    options_shown = serializers.BooleanField(allow_null=True)


@extend_schema_serializer(component_name="FigureProblem")
class BreakdownProblemSerializer(serializers.Serializer[Any]):
    problem = serializers.CharField()
    full_mark = ExactDecimalField()
    mean = serializers.FloatField(allow_null=True)
    samples = BreakdownSampleSerializer(many=True)


@extend_schema_serializer(component_name="FigureBreakdown")
class BreakdownSerializer(BreakdownQuerySerializer, FiguresSerializer):
    made_of = BreakdownProblemSerializer(many=True)


class ModelPairSerializer(BasisSerializer):
    a = serializers.CharField()
    b = serializers.CharField()


class DifferenceSerializer(ScopeSerializer):
    a = serializers.FloatField()
    b = serializers.FloatField()
    difference = serializers.FloatField()
    interval = serializers.ListField(child=serializers.FloatField(), allow_null=True)
    higher = serializers.CharField(allow_null=True, help_text='"a" or "b" when the interval leaves out zero.')
    no_answers = serializers.ListField(child=serializers.IntegerField(), help_text="The recorded zeros of a and of b.")
    problems = serializers.IntegerField(help_text="Problems that the metric covers for both models.")
    problems_either = serializers.IntegerField(help_text="Problems that the metric covers for either model.")
    problems_paired = serializers.IntegerField(
        help_text="Problems that are fully marked for both models. Others are excluded."
    )


class ProblemDifferenceSerializer(serializers.Serializer[Any]):
    problem = serializers.CharField()
    full_mark = serializers.FloatField()
    a = serializers.FloatField()
    b = serializers.FloatField()


class ComparisonSerializer(ModelPairSerializer):
    level = serializers.FloatField()
    differences = DifferenceSerializer(many=True)

    def get_fields(self) -> dict[str, Any]:
        largest_differences = ProblemDifferenceSerializer(many=True)
        return super().get_fields() | {"widest": largest_differences}


class MedalChangeSerializer(serializers.Serializer[Any]):
    model = serializers.CharField()
    suggested = ExamResultSerializer()
    final = ExamResultSerializer()


class MedalChangesSerializer(serializers.Serializer[Any]):
    compared = serializers.IntegerField(help_text="The medals that are settled on both bases.")
    changes = MedalChangeSerializer(many=True)


class FileQuerySerializer(ReportBasisSerializer):
    file = serializers.CharField(
        help_text="Such as leaderboard.tex or mns-field.svg. The 404 for an unknown name lists the files."
    )
    a = serializers.CharField(default="", help_text="With b, for the tables of two models side by side.")
    b = serializers.CharField(default="")


class ExamReferenceSerializer(serializers.Serializer[Any]):
    exam = serializers.CharField()


class ExamCutoffsSerializer(ExamReferenceSerializer):
    cutoffs = serializers.DictField(
        child=ExactDecimalField(),
        allow_null=True,
        help_text="gold, silver, bronze, and optionally full_mark_human and best_human. Null for no medals.",
    )
    source = serializers.CharField(  # type: ignore[assignment]  # The serializer's metaclass moves it out of Field.source's way.
        help_text="The source that a lead cited. Empty for cutoffs imported with the exam."
    )
