"""Selects the rulings and corrected marks that a judge is shown as examples."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Length

from benchmarks.marks import dump_marks
from grading.audit.events import PrecedentRecord
from grading.models import CampaignProblem, Solution, Suggestion
from grading.models.grading_state import load_grading_states
from grading.queries.judges import HAS_PREFILLED
from grading.queries.problems import load_solution_problem

MAX_PRECEDENTS = 4
"""For each problem."""
MAX_EXAMPLE_LENGTH = 30_000
MAX_REASON_LENGTH = 2_000


class Example(NamedTuple):
    """A precedent with its solution's text, for the prompt."""

    text: str
    marks: dict[str, str]
    reason: str


def _build_record(solution: Solution) -> PrecedentRecord | None:
    state = load_grading_states([solution])[solution.pk]
    outcome = state.compute_outcome(load_solution_problem(solution), solution.needed)
    if outcome.marks is None:  # It was reopened since the query.
        return None
    remarks = [state.ruling.reason] if state.ruling else [grade.comment for grade in state.grades]
    return PrecedentRecord(
        problem=solution.problem.key,
        digest=solution.digest,
        marks=dump_marks(outcome.marks),
        reason=" ".join(filter(None, remarks))[:MAX_REASON_LENGTH],
    )


def select_precedents(problems: QuerySet[CampaignProblem]) -> list[PrecedentRecord]:
    """Return up to MAX_PRECEDENTS for each of `problems`: rulings, and then final marks that correct a pre-fill.

    Within each kind the order is that of the solutions' random handles.
    """
    prefills = Suggestion.objects.filter(HAS_PREFILLED, solution=OuterRef("pk"))
    is_corrected = Exists(prefills.filter(score__isnull=False).exclude(score=OuterRef("score")))
    final = Solution.objects.filter(problem__in=problems, score__isnull=False, text__isnull=False)
    rows = final.filter(Q(settled_by="ruling") | is_corrected).values_list("problem", "settled_by", "handle", "id")
    candidates = defaultdict(list)
    for problem_id, _, _, pk in sorted(rows, key=lambda row: (row[0], row[1] != "ruling", row[2])):
        candidates[problem_id].append(pk)
    records: list[PrecedentRecord] = []
    for ids in candidates.values():
        short = Solution.objects.alias(length=Length("text__body")).filter(length__lte=MAX_EXAMPLE_LENGTH)
        by_digest: dict[str, PrecedentRecord] = {}
        for pk in ids:
            solution = short.filter(pk=pk).select_related("problem").first()
            if solution and solution.digest not in by_digest and (record := _build_record(solution)):
                by_digest[solution.digest] = record
            if len(by_digest) == MAX_PRECEDENTS:
                break
        records += by_digest.values()
    return records


def load_examples(problem: CampaignProblem, precedents: Sequence[PrecedentRecord]) -> list[Example]:
    """Return those of `precedents` that concern `problem`, except any whose solution has been withdrawn."""
    if not (records := [record for record in precedents if record["problem"] == problem.key]):
        return []
    solutions = problem.solutions.filter(digest__in=[record["digest"] for record in records])
    texts = dict(solutions.values_list("digest", "text__body"))
    return [Example(texts[r["digest"]], r["marks"], r["reason"]) for r in records if r["digest"] in texts]
