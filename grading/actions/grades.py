"""Records grades and rulings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from benchmarks.errors import InputError, format_list, quote_value
from benchmarks.exam import Problem
from benchmarks.marks import Marks, dump_marks
from benchmarks.scoring import State, check_marks, merge_ruling_marks, require_score
from benchmarks.text import sanitize_text
from grading.actions.outcomes import store_outcomes
from grading.actions.queue import require_claim
from grading.actions.transaction import CampaignTransaction, campaign_transaction
from grading.audit.events import EventKind, GradeCommented, GradeMade
from grading.db.bulk import insert_models
from grading.exceptions import Stale
from grading.models import Claim, Grade, Person, Role, Ruling, Solution
from grading.models.grading_state import GradingState, load_grading_state
from grading.models.marks import MAX_NOTE_LENGTH
from grading.queries.assignments import Assignment
from grading.queries.disputes import Dispute, require_adjudicable
from grading.queries.problems import load_solution_problem
from grading.queries.solutions import find_solution_by_handle

PROBLEM_CORRECTED_MESSAGE = (
    "A lead has corrected this problem since you opened it, so nothing was recorded. Open it again."
)


def clean_note(text: str, label: str, required_message: str = "") -> str:
    """Return `text` sanitized and stripped. Raise InputError, naming `label`, if it exceeds MAX_NOTE_LENGTH.

    If `required_message` is set, blank text raises InputError with that message.
    """
    if len(text) > MAX_NOTE_LENGTH:
        raise InputError(f"The {label} has more than {MAX_NOTE_LENGTH:,} characters.")
    cleaned = sanitize_text(text).strip()
    if required_message and not cleaned:
        raise InputError(required_message)
    return cleaned


def clean_item_comments(problem: Problem, comments: Mapping[str, str]) -> dict[str, str]:
    """Return the non-blank `comments`, cleaned as by `clean_note`. Raise InputError for an unknown item id."""
    if unknown_items := [item for item in comments if item not in problem.markable_items]:
        raise InputError(f"{problem.id} has no item {quote_value(unknown_items[0])} to comment on.")
    return {item: cleaned for item, text in comments.items() if (cleaned := clean_note(text, f"comment on {item}"))}


def reload_solution(solution: Solution, version: str = "") -> Solution:
    """Reload `solution` inside the campaign's transaction.

    Raise Stale if it was deleted, or if `version` is set and is not its problem's current version.
    """
    if not (current := find_solution_by_handle(solution.handle)):
        raise Stale("This solution was withdrawn, undone or replaced, so nothing was recorded.")
    if version and version != current.problem.version_id:
        raise Stale(PROBLEM_CORRECTED_MESSAGE)
    return current


def _classify_grade(assignment: Assignment, marks: Marks) -> Grade.Kind:
    """Return the kind of a grade with `marks`, from what `assignment` displayed to the grader."""
    if assignment.grade:  # The grader may have seen a dispute, so a revision is neither blind nor independent.
        return Grade.Kind.REVISED
    if assignment.blind:
        return Grade.Kind.BLIND
    if assignment.suggestion is None or not assignment.suggestion.marks:
        return Grade.Kind.UNAIDED
    return Grade.Kind.CONFIRMED if assignment.suggestion.exact_marks == marks else Grade.Kind.CHANGED


def submit_grade(
    solution: Solution,
    values: Mapping[str, object],
    *,
    actor: Person,
    comment: str = "",
    revises: int = 0,
    unaided: bool = False,
    version: str = "",
    item_comments: Mapping[str, str] | None = None,
) -> Grade:
    """Record the marks in `values` as the grade of `solution` by `actor`. Idempotent.

    `revises` is the revision of the actor's grade that this replaces, or 0 for a first grade. `unaided` means that
    the page displayed no suggestion, even if one has since been attached to the claim. `version` is the problem
    version that the page displayed. `item_comments` replaces the earlier grade's unless it is None. A change to
    comments alone makes no revision.
    """
    comment = clean_note(comment, "comment")
    with campaign_transaction(solution.campaign_id, actor=actor, role=Role.ANNOTATOR) as change:
        solution = reload_solution(solution, version or solution.problem.version_id)
        marks = check_marks(load_solution_problem(solution), values)
        grading_state = load_grading_state(solution)
        previous_grade = grading_state.grades_by_grader.get(actor.pk)
        if item_comments is None:
            comments = previous_grade.item_comments if previous_grade else {}
        else:
            comments = clean_item_comments(load_solution_problem(solution), item_comments)
        if previous_grade is None:
            assignment = Assignment.from_claims(require_claim(change, solution))
            assignment = replace(assignment, suggestion=None) if unaided else assignment
        elif (previous_grade.exact_marks, previous_grade.comment, previous_grade.item_comments) == (
            marks,
            comment,
            comments,
        ):
            return previous_grade
        elif revises == previous_grade.revision and previous_grade.exact_marks == marks:
            replace_item_comments(change, solution, previous_grade, comments, comment)
            return previous_grade
        elif revises == previous_grade.revision:
            assignment = Assignment.from_grade(solution, previous_grade)
        else:
            raise Stale("You have already graded this solution, and that grade stands. Open it to revise it.")
        grade = build_grade(solution, grading_state, actor, marks, _classify_grade(assignment, marks))
        grade.comment, grade.suggestion = comment, assignment.suggestion
        grade.item_comments = comments
        record_grades(change, [grade], {solution.pk: grading_state})
        return grade


def build_grade(
    solution: Solution, grading_state: GradingState, grader: Person, marks: Marks, kind: Grade.Kind
) -> Grade:
    """Return an unsaved grade of `solution` with the next revision number for `grader`."""
    return Grade(
        campaign_id=solution.campaign_id,
        solution=solution,
        grader=grader,
        first=grader.pk not in grading_state.grades_by_grader,
        revision=grading_state.last_revisions.get(grader.pk, 0) + 1,
        version_id=solution.problem.version_id,
        marks=dump_marks(marks),
        score=require_score(load_solution_problem(solution), marks),
        kind=kind,
    )


def record_grades(
    change: CampaignTransaction, grades: Sequence[Grade], grading_states: Mapping[int, GradingState]
) -> None:
    """Store and log `grades`, which have one grader. Delete their claims and update their solutions' outcomes."""
    for grade in grades:
        grade.created = change.now
        grading_states[grade.solution_id].grades_by_grader[grade.grader_id] = grade
        payload = GradeMade(
            kind=EventKind.GRADE_MADE,
            solution=grade.solution.key,
            version=grade.version_id,
            grader=grade.grader_id,
            revision=grade.revision,
            how=str(grade.kind),
            suggestion=grade.suggestion_id,
            marks=grade.marks,
            score=grade.score,
            comment=grade.comment,
        )
        if grade.item_comments:
            payload["item_comments"] = grade.item_comments
        if grade.from_excerpts:
            payload["from_excerpts"] = True
        change.log(payload)
    insert_models(grades)
    solutions = [grade.solution for grade in grades]
    Claim.objects.filter(solution__in=solutions, member__person=grades[0].grader_id).delete()
    store_outcomes(solutions, grading_states)


def replace_item_comments(
    change: CampaignTransaction,
    solution: Solution,
    grade: Grade,
    item_comments: dict[str, str],
    comment: str | None = None,
) -> None:
    """Replace the `item_comments` of a stored `grade`, and its `comment` unless that is None.

    This makes no new revision, so a ruling on the grade stays valid.
    """
    payload = GradeCommented(
        kind=EventKind.GRADE_COMMENTED,
        solution=solution.key,
        grader=grade.grader_id,
        revision=grade.revision,
        item_comments=item_comments,
    )
    grade.item_comments = item_comments
    if comment is not None:
        grade.comment = payload["comment"] = comment
    grade.save(update_fields=["comment", "item_comments"])
    change.log(payload)


def submit_ruling(
    solution: Solution, values: Mapping[str, object], *, actor: Person, reason: str, version_token: str
) -> Ruling:
    """Record a ruling on the dispute over `solution`, or replace its ruling. Idempotent.

    Items on which the graders agree keep their marks unless they are in `values`. Raise Stale if `version_token` is
    not that of the current grades and ruling.
    """
    problem = load_solution_problem(solution)
    submitted_marks = check_marks(problem, values)
    reason = clean_note(reason, "reason", required_message="A ruling needs a reason.")
    with campaign_transaction(solution.campaign_id, actor=actor, role=Role.ADJUDICATOR) as change:
        solution = reload_solution(solution, solution.problem.version_id)
        grading_state = load_grading_state(solution)
        previous_ruling = grading_state.ruling
        if solution.state != State.DISPUTED and previous_ruling is None:
            raise Stale("This solution is not in dispute, so nothing was recorded.")
        require_adjudicable(change.member, solution, grading_state)
        dispute = Dispute(solution, grading_state)
        marks = merge_ruling_marks(
            problem, {item: mark for item, mark in dispute.agreed.items() if item not in values}, submitted_marks
        )
        is_final = solution.state == State.FINAL
        if (
            previous_ruling
            and is_final
            and (previous_ruling.adjudicator_id, previous_ruling.exact_marks, previous_ruling.reason)
            == (actor.pk, marks, reason)
        ):
            return previous_ruling
        if version_token != grading_state.version_token:
            raise Stale("A grade or ruling was added while you worked, so nothing was recorded. Reload to see it.")
        if unresolved_items := [item for item in dispute.conflicting if item not in marks]:
            raise InputError(f"The graders differ on {format_list(unresolved_items, 12)}; give a mark for each.")
        grading_state.ruling = ruling = Ruling.objects.create(
            solution=solution,
            adjudicator=actor,
            version_id=solution.problem.version_id,
            marks=dump_marks(marks),
            score=require_score(problem, marks),
            reason=reason,
            grades=grading_state.revisions,
            own_grade=actor.pk in grading_state.grades_by_grader,
            created=change.now,
        )
        change.log(
            {
                "kind": EventKind.RULING_MADE,
                "solution": solution.key,
                "version": ruling.version_id,
                "grades": ruling.grades,
                "own_grade": ruling.own_grade,
                "marks": ruling.marks,
                "score": ruling.score,
                "reason": reason,
            }
        )
        store_outcomes([solution], {solution.pk: grading_state})
        return ruling
