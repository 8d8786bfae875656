"""Builds the dataset's rows, which have the columns of `schema.SCHEMA`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from benchmarks.exam import Problem
from benchmarks.scoring import NO_ANSWER
from grading.exports.contents import People
from grading.models import CampaignProblem, Solution
from grading.models.exams import load_problem
from grading.models.grading_state import GradingState, load_grading_states
from grading.queries.judges import list_valid_suggestions

type Row = dict[str, Any]


class Naming(NamedTuple):
    """How the dataset refers to people, as authors and within free text."""

    people: People
    replacements: dict[str, str]
    """As `replace_names` returns them. Empty unless `people` are pseudonyms."""

    def redact_text(self, text: str | None) -> str | None:
        return text and self.replacements.get(text, text)


def iter_rows(campaign_problem: CampaignProblem, solutions: Sequence[Solution], naming: Naming) -> Iterator[Row]:
    """Yield a row for each item of each of `solutions`, which all belong to `campaign_problem`."""
    problem, grading_states = load_problem(campaign_problem.version_id), load_grading_states(solutions)
    suggestions: dict[int, dict[str, Row]] = defaultdict(dict)
    valid_suggestions = list_valid_suggestions([solution.pk for solution in solutions])
    prefill_ids = {solution.suggestion_id for solution in solutions}
    for row in valid_suggestions.values("id", "solution", "judge", "marks", "reasons", "score", "panel"):
        by_judge, is_prefill = suggestions[row["solution"]], row["id"] in prefill_ids
        # A judge's later trial does not hide its suggestion that still pre-fills.
        if (is_prefill or not row["panel"]) and not by_judge.get(row["judge"], {}).get("is_prefill"):
            by_judge[row["judge"]] = {**row, "is_prefill": is_prefill}
    for solution in solutions:
        key = {"exam": campaign_problem.exam.key, "id": problem.id, "model": solution.model, "sample": solution.sample}
        judged = list(suggestions[solution.pk].values())
        for item_row in _iter_item_rows(problem, solution, grading_states[solution.pk], judged, naming):
            yield key | item_row


def _iter_item_rows(
    problem: Problem, solution: Solution, grading_state: GradingState, suggestions: list[Row], naming: Naming
) -> Iterator[Row]:
    people, redact_text = naming.people, naming.redact_text
    outcome = grading_state.compute_outcome(problem, solution.needed) if solution.text_id else NO_ANSWER
    ruling, grades = grading_state.ruling if outcome.settled_by == "ruling" else None, grading_state.grades
    all_marks = [outcome.marks or {}, *(grade.marks for grade in grades), *(row["marks"] for row in suggestions)]
    for item_id, item in problem.markable_items.items():
        if item_id not in problem.items and not any(item_id in marks for marks in all_marks):
            continue  # A total that replaces the breakdown has a row only where one was given.
        yield {
            "item": item_id,
            "kind": item.kind,
            "points": item.points,
            "final_mark": (outcome.marks or {}).get(item_id),
            "final_score": outcome.score,
            "full_mark": problem.full_mark,
            "state": outcome.state.value,
            "settled_by": outcome.settled_by or None,
            "grades": [
                {
                    "grader": people[grade.grader_id],
                    "mark": grade.marks.get(item_id),
                    "comment": redact_text(grade.item_comments.get(item_id)),
                    "score": grade.score,
                    "solution_comment": redact_text(grade.comment or None),
                    "how": grade.kind,
                    "from_excerpts": grade.from_excerpts,
                }
                for grade in grades
            ],
            "judges": [
                {
                    "judge": redact_text(row["judge"]),
                    "mark": row["marks"].get(item_id),
                    "reason": redact_text(row["reasons"].get(item_id)),
                    "score": row["score"],
                    "is_prefill": row["is_prefill"],
                }
                for row in suggestions
            ],
            "adjudicator": people[ruling.adjudicator_id] if ruling else None,
            "ruling_mark": ruling.marks.get(item_id) if ruling else None,
            "ruling_reason": redact_text(ruling.reason) if ruling else None,
        }
