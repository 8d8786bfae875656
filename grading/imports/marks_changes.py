"""What importing a batch of marks would change. The preview counts these changes, and the import stores them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from benchmarks.marks import load_marks
from grading.imports.marks_validator import ImportedMarks
from grading.models import Grade, PracticeGrade, Solution
from grading.models.grading_state import GradingState, load_grading_states
from grading.queries.judges import list_valid_suggestions

type GradeChangeKind = Literal["new", "revised", "commented", "unchanged", "set_aside", "practised"]
PRACTISED_WARNING = "Left out, since the grader practised on them and saw their final marks: {:,}."


class GradeChange(NamedTuple):
    kind: GradeChangeKind
    imported: ImportedMarks
    """Its `comments` are merged with those of the grader's current grade."""
    solution: Solution
    grading_state: GradingState


class SuggestionChange(NamedTuple):
    kind: Literal["new", "revised", "unchanged"]
    imported: ImportedMarks
    """Its `marks` and `comments` are merged with those of the judge's current suggestion."""


def iter_grade_changes(batch: Sequence[ImportedMarks], grader_id: int | None, regraded: bool) -> Iterator[GradeChange]:
    """Yield the change that each of `batch` makes as a grade. `grader_id` is None for a person with no account.

    Marks that differ from the grader's last import create a revision. A change to comments alone does not.
    """
    solutions_by_id = Solution.objects.prefetch_related("problem").in_bulk([entry.solution_id for entry in batch])
    solutions = [solutions_by_id[entry.solution_id] for entry in batch]
    grading_states = load_grading_states(solutions)
    # An unchanged file must not undo a revision that the grader has since made on the page.
    offline_grades = Grade.objects.filter(solution__in=solutions, kind=Grade.Kind.OFFLINE).order_by("revision")
    imported_marks = {
        pk: marks
        for pk, author_id, marks in offline_grades.values_list("solution_id", "grader", "marks")
        if author_id == grader_id
    }
    practice_grades = PracticeGrade.objects.filter(solution__in=solutions, person=grader_id)
    practised_ids = set(practice_grades.values_list("solution", flat=True))
    for solution, imported in zip(solutions, batch, strict=True):
        grading_state = grading_states[solution.pk]
        previous_grade = grading_state.grades_by_grader.get(grader_id) if grader_id else None
        is_repeated = imported.has_same_marks(imported_marks.get(solution.pk))
        comments = imported.merge_comments(previous_grade.item_comments if previous_grade else {})
        kind: GradeChangeKind
        if solution.pk in practised_ids:
            kind = "practised"
        elif previous_grade is None:
            kind = "set_aside" if is_repeated and not regraded else "new"  # Do not undo a correction or a reopening.
        elif not (is_repeated or imported.has_same_marks(previous_grade.marks)):
            kind = "revised"
        else:
            kind = "unchanged" if comments == previous_grade.item_comments else "commented"
        yield GradeChange(kind, imported._replace(comments=comments), solution, grading_state)


def iter_suggestion_changes(
    batch: Sequence[ImportedMarks], judge: str, *, replaces_prefill: bool
) -> Iterator[SuggestionChange]:
    """Yield the change that each of `batch` makes as a suggestion by `judge`, with comments as reasons.

    It is compared with the pre-fill if `replaces_prefill` is set, and otherwise with the judge's current suggestion.
    """
    ids = [imported.solution_id for imported in batch]
    rows: Iterable[tuple[Any, ...]]
    if replaces_prefill:
        solutions = Solution.objects.filter(pk__in=ids, suggestion__judge=judge)
        rows = solutions.values_list("id", "suggestion__marks", "suggestion__reasons")
    else:
        rows = list_valid_suggestions(ids).filter(judge=judge).values_list("solution", "marks", "reasons")
    stored_by_id = {pk: (marks, reasons) for pk, marks, reasons in rows}
    for imported in batch:
        stored_marks, stored_reasons = stored_by_id.get(imported.solution_id, (None, {}))
        if imported.has_same_marks(stored_marks):
            reasons = imported.merge_comments(stored_reasons)
            # The stored marks can include an option that the file omits.
            merged = imported._replace(marks=load_marks(stored_marks), comments=reasons)
            yield SuggestionChange("unchanged" if reasons == stored_reasons else "revised", merged)
        else:
            merged = imported._replace(comments=imported.merge_comments({})) if imported.comments else imported
            yield SuggestionChange("new" if stored_marks is None else "revised", merged)
