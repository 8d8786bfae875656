"""The public record of one solution, with every name and free text already redacted."""

from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from benchmarks.exam import SolutionKey
from benchmarks.marks import dump_marks
from benchmarks.scoring import Outcome, compute_score
from grading.audit.events import SuggestionMade
from grading.audit.solution_state import ReplayedMarking, ReplayedSolution
from grading.exports.site.history import SolutionEvents
from grading.exports.site.site import Site

GRADE_METHODS = {
    "confirmed": "confirmed the suggestion",
    "group": "confirmed the suggestion in a group of equal answers",
    "changed": "changed the suggestion",
    "blind": "graded blind, with the suggestion hidden",
    "unaided": "graded with no suggestion",
    "offline": "graded offline",
    "revised": "revised their grade",
}
"""By the `how` of a grade."""


class Opinion(NamedTuple):
    """The marks of one judge, grader or adjudicator."""

    role: str
    author: str
    method: str
    score: Decimal | str | None
    marks: Mapping[str, str]
    item_remarks: Mapping[str, str]
    remark: str = ""
    at: datetime | None = None


class SolutionView(NamedTuple):
    key: SolutionKey
    fragment: str
    model_url: str
    digest: str
    outcome: Outcome
    grade_count: int
    required_grade_count: int
    options_shown: bool | None
    opinions: list[Opinion]
    appeal: str
    response: str | None
    """None if the site leaves it out."""
    reasoning: str
    evidence: dict[str, list[int]]
    """By item, the start and end offset of each passage that the judge quoted."""


def find_grade_method(grade: ReplayedMarking, events: SolutionEvents) -> str:
    """Return the `how` of `grade`. A withdrawn revision's number can be used again, so the latest event is its own."""
    return next(
        event["how"]
        for event in reversed(events.grades.values())
        if (event["grader"], event["revision"]) == (grade.person, grade.revision)
    )


def _describe_suggestion(suggestion: SuggestionMade) -> str:
    if "panel" in suggestion:
        return "suggested the median of its judges’ marks"
    if suggestion["score"] is None:
        return "a judge that gave no complete marks"
    return "a judge’s suggestion, which is never final"


def _list_opinions(site: Site, key: SolutionKey, solution: ReplayedSolution, events: SolutionEvents) -> list[Opinion]:
    disclosure, problem = site.disclosure, site.export.ledger.problems[key.problem]

    def redact_item_remarks(remarks: Mapping[str, str]) -> dict[str, str]:
        return {item: disclosure.redact_remark(text) for item, text in remarks.items()}

    def build_opinion(role: str, method: str, marking: ReplayedMarking) -> Opinion:
        return Opinion(
            role,
            disclosure.people[marking.person],
            method + ", from excerpts of the solution" * marking.from_excerpts,
            compute_score(problem, marking.marks),
            dump_marks(marking.marks),
            redact_item_remarks(dict(marking.item_comments)),
            disclosure.redact_remark(marking.remark),
            datetime.fromisoformat(marking.at),
        )

    opinions = [
        Opinion(
            "judge",
            disclosure.redact_label(suggestion["judge"]),
            _describe_suggestion(suggestion),
            suggestion["score"],
            suggestion["marks"],
            {} if "panel" in suggestion else redact_item_remarks(suggestion.get("reasons", {})),
        )
        for suggestion in events.prefill
    ]
    for grade in solution.grades:
        opinions.append(build_opinion("grader", GRADE_METHODS.get(find_grade_method(grade, events), "graded"), grade))
    if solution.ruling and solution.adjudicator:
        has_graded = any(grade.person == solution.adjudicator for grade in solution.grades)
        opinions.append(build_opinion("ruling", "ruled" + ", having also graded it" * has_graded, solution.ruling))
    return opinions


def build_solution_view(
    site: Site, key: SolutionKey, solution: ReplayedSolution, events: SolutionEvents
) -> SolutionView:
    shows_text, model_ids = site.disclosure.options.solution_texts, site.history.model_ids
    response, reasoning = site.history.load_texts(key) if shows_text else (None, "")
    evidence = events.prefill[-1].get("evidence", {}) if events.prefill else {}
    return SolutionView(
        key,
        model_ids.build_solution_fragment(key.model, key.sample),
        f"../{model_ids.build_model_path(key.model)}",
        solution.digest,
        solution.outcome,
        len(solution.grades),
        site.export.ledger.count_required_grades(key),
        solution.options_shown,
        _list_opinions(site, key, solution, events),
        site.disclosure.redact_remark(solution.appeal),
        response,
        reasoning,
        evidence if shows_text else {},
    )
