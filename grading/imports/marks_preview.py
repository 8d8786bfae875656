"""A summary of a marks file, which a lead reviews before anything is stored."""

from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import batched, chain
from pathlib import Path
from typing import Any

from benchmarks.errors import InputError
from benchmarks.exam import SolutionKey
from benchmarks.marks import dump_marks
from benchmarks.progress import ProgressCallback
from benchmarks.scoring import State
from benchmarks.text import sanitize_text
from grading.db.bulk import BATCH_SIZE
from grading.imports.grader_names import are_similar_names, describe_duplicate_grader, is_member
from grading.imports.marks_changes import PRACTISED_WARNING, iter_grade_changes, iter_suggestion_changes
from grading.imports.marks_settings import MarksImportSettings
from grading.imports.marks_validator import ImportedMarks, validate_marks_file
from grading.models import Campaign, Grade, Person
from grading.models.exams import load_problem
from grading.models.users import fold_name
from grading.queries.score_impact import compute_score_impact

COUNT_KEYS = ("new", "revised", "commented", "unchanged", "set_aside", "final", "disputed", "reopened")
UNSAVED_GRADER_ID = 0


def preview_marks(
    campaign: Campaign, path: Path, settings: MarksImportSettings, progress: ProgressCallback
) -> dict[str, Any]:
    """Return the API's preview of the marks file at `path`."""
    name, counts, read_count = settings.name, Counter[str](), 0
    scores: dict[SolutionKey, Decimal | None] = {}
    is_unknown = bool(settings.grader) and not is_member(campaign, name)
    grader_id = Person.objects.filter(folded_name=fold_name(name)).values_list("id", flat=True).first()
    warnings, errors = [], []
    try:
        with validate_marks_file(
            campaign,
            path,
            lambda fraction: progress(fraction / 2),
            complete=bool(settings.grader),
            encoding=settings.encoding,
        ) as file:
            warnings = file.get_warnings()
            for batch in batched(chain.from_iterable(file.batches), BATCH_SIZE):
                if settings.grader:
                    counts.update(_iter_grade_effects(batch, grader_id, settings.regraded, scores))
                else:
                    changes = iter_suggestion_changes(
                        batch, name, replaces_prefill=not (settings.trial or campaign.judges)
                    )
                    counts.update(change.kind for change in changes)
                read_count += len(batch)
                progress((1 + read_count / file.solution_count) / 2)
            if counts["practised"]:
                warnings.append(PRACTISED_WARNING.format(counts["practised"]))
            if is_unknown and (reason := describe_duplicate_grader(campaign, name, chain.from_iterable(file.batches))):
                warnings.append(reason)
    except InputError as error:
        errors = sanitize_text(str(error)).splitlines()
    member_names = campaign.members.order_by("id").values_list("person__name", flat=True) if is_unknown else ()
    return {
        **{key: counts[key] for key in COUNT_KEYS},
        "score_changes": [change.dump() for change in compute_score_impact(campaign, scores=scores)],
        "unknown_grader": is_unknown,
        "similar_graders": [other for other in member_names if are_similar_names(name, other)],
        "needs": ["new_grader"] if is_unknown and not settings.new_grader else [],
        "warnings": warnings,
        "faults": errors,
    }


def _iter_grade_effects(
    batch: Sequence[ImportedMarks], grader_id: int | None, regraded: bool, scores: dict[SolutionKey, Decimal | None]
) -> Iterator[str]:
    """Yield a key of COUNT_KEYS for each effect of `batch`, and add each final score that changes to `scores`."""
    for kind, imported, solution, grading_state in iter_grade_changes(batch, grader_id, regraded):
        yield kind
        if kind not in ("new", "revised"):
            continue
        author_id = grader_id or UNSAVED_GRADER_ID
        revision = grading_state.last_revisions.get(author_id, 0) + 1
        grade = Grade(grader_id=author_id, revision=revision, marks=dump_marks(imported.marks))
        grading_state.grades_by_grader[author_id] = grade
        outcome = grading_state.compute_outcome(load_problem(imported.version), solution.needed)
        if outcome.state != solution.state and outcome.state != State.OPEN:
            yield outcome.state.value
        if solution.settled_by == "ruling":
            yield "reopened"
        if outcome.score != solution.score:
            scores[imported.key] = outcome.score
