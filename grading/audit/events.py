"""The kinds of audit event, and the payload type of each.

The values of `EventKind` and the keys of the payloads are a stored format, so they never change, and a key that is
added later is `NotRequired`. A payload's `kind` tags the `Payload` union; a log line stores it beside `data`, which
holds the other keys.

To add a kind, declare it and its payload here. mypy then reports each `match` that must handle it.
"""

from decimal import Decimal
from enum import StrEnum
from typing import Any, Literal, NotRequired, TypedDict

from benchmarks.errors import InputError
from benchmarks.exam import SolutionKey


class EventKind(StrEnum):
    CAMPAIGN_CREATED = "campaign.created"
    CAMPAIGN_CLOSED = "campaign.closed"
    CAMPAIGN_OPENED = "campaign.opened"
    CAMPAIGN_RENAMED = "campaign.renamed"
    CAMPAIGN_ARCHIVED = "campaign.archived"
    CAMPAIGN_UNARCHIVED = "campaign.unarchived"
    POLICY_SET = "policy.set"
    POLICY_APPLIED = "policy.applied"
    GUIDANCE_SET = "guidance.set"
    MEMBER_SET = "member.set"
    MEMBER_ASSIGNED = "member.assigned"
    MEMBER_REMOVED = "member.removed"
    LINK_ISSUED = "link.issued"
    EXAM_ADDED = "exam.added"
    CUTOFFS_SET = "cutoffs.set"
    NOTE_SET = "note.set"
    PROBLEM_FLAGGED = "problem.flagged"
    FLAGS_RESOLVED = "flags.resolved"
    PROBLEM_CORRECTED = "problem.corrected"
    CORRECTION_REVERTED = "correction.reverted"
    FIGURES_ATTACHED = "figures.attached"
    SOLUTIONS_ADDED = "solutions.added"
    SOLUTIONS_WITHDRAWN = "solutions.withdrawn"
    GRADES_WITHDRAWN = "grades.withdrawn"
    SUGGESTIONS_WITHDRAWN = "suggestions.withdrawn"
    MODEL_RENAMED = "model.renamed"
    NO_ANSWER_RECORDED = "no_answer.recorded"
    NO_ANSWER_REMOVED = "no_answer.removed"
    SUGGESTION_MADE = "suggestion.made"
    SUGGESTION_SELECTED = "suggestion.selected"
    JUDGES_CHOSEN = "judges.chosen"
    GRADE_MADE = "grade.made"
    GRADE_COMMENTED = "grade.commented"
    RULING_MADE = "ruling.made"
    SOLUTION_REOPENED = "solution.reopened"
    SOLUTION_APPEALED = "solution.appealed"
    SOLUTION_SKIPPED = "solution.skipped"
    SKIPS_CLEARED = "skips.cleared"
    PREFILL_STARTED = "prefill.started"
    PREFILL_STOPPED = "prefill.stopped"
    SOLVE_STARTED = "solve.started"
    SOLVE_STOPPED = "solve.stopped"
    SOLVE_REPLIED = "solve.replied"
    SAMPLING_SET = "sampling.set"
    SAMPLE_PLANNED = "sample.planned"
    SAMPLE_DRAWN = "sample.drawn"
    PLAN_DISCARDED = "plan.discarded"


type LoggedDecimal = Decimal | str
"""A Decimal when written, and its string when read."""
type LoggedSolution = SolutionKey | list[Any]
"""A SolutionKey when written, and `[problem, model, sample]` when read."""


class CampaignCreated(TypedDict):
    kind: Literal[EventKind.CAMPAIGN_CREATED]
    name: str
    notice: str
    seed: str


class CampaignClosedOrOpened(TypedDict):
    kind: Literal[EventKind.CAMPAIGN_CLOSED, EventKind.CAMPAIGN_OPENED]


class CampaignRenamed(TypedDict):
    kind: Literal[EventKind.CAMPAIGN_RENAMED]
    name: str
    reason: str


class CampaignArchivedOrUnarchived(TypedDict):
    kind: Literal[EventKind.CAMPAIGN_ARCHIVED, EventKind.CAMPAIGN_UNARCHIVED]
    reason: str


class PolicySet(TypedDict):
    kind: Literal[EventKind.POLICY_SET]
    double_share: LoggedDecimal
    blind_share: LoggedDecimal
    whole_solutions: NotRequired[str]
    """A `WholeSolutions`; absent if it is "none"."""


class PolicyApplied(TypedDict):
    kind: Literal[EventKind.POLICY_APPLIED]


class GuidanceSet(TypedDict):
    kind: Literal[EventKind.GUIDANCE_SET]
    guidance: str


class MemberSet(TypedDict):
    kind: Literal[EventKind.MEMBER_SET]
    person: int
    role: str


class MemberAssigned(TypedDict):
    kind: Literal[EventKind.MEMBER_ASSIGNED]
    person: int
    exams: str
    """The sorted exam ids, joined by ", ", or "all"."""


class MemberRemoved(TypedDict):
    kind: Literal[EventKind.MEMBER_REMOVED]
    person: int


class LinkIssued(TypedDict):
    kind: Literal[EventKind.LINK_ISSUED]
    person: int


class ExamAdded(TypedDict):
    kind: Literal[EventKind.EXAM_ADDED]
    exam: str
    problems: list[str]
    """The version of each problem, in the exam's order."""
    cutoffs: dict[str, str] | None


class CutoffsSet(TypedDict):
    kind: Literal[EventKind.CUTOFFS_SET]
    exam: str
    cutoffs: dict[str, str] | None
    source: str


class NoteSet(TypedDict):
    kind: Literal[EventKind.NOTE_SET]
    problem: str
    note: str


class ProblemFlagged(TypedDict):
    kind: Literal[EventKind.PROBLEM_FLAGGED]
    problem: str
    text: str


class FlagsResolved(TypedDict):
    kind: Literal[EventKind.FLAGS_RESOLVED]
    problem: str
    count: int


class ProblemCorrected(TypedDict):
    kind: Literal[EventKind.PROBLEM_CORRECTED]
    problem: str
    version: str
    reason: str
    previous_version: NotRequired[str]


class CorrectionReverted(TypedDict):
    kind: Literal[EventKind.CORRECTION_REVERTED]
    problem: str
    correction: int
    """The event number of the problem's latest correction that was not reverted before."""
    version: str
    reason: str


class FiguresAttached(TypedDict):
    kind: Literal[EventKind.FIGURES_ATTACHED]
    problem: str
    version: str
    reason: str


class SolutionsAdded(TypedDict):
    kind: Literal[EventKind.SOLUTIONS_ADDED]
    solutions: list[list[Any]]
    """Rows of problem, model, sample, text digest and, for a problem with options, `options_shown`."""
    reasoning_digests: NotRequired[list[str]]


class Withdrawal(TypedDict):
    """The keys that every batch of one withdrawal shares."""

    reason: str
    import_number: int | None
    """None if a whole model is withdrawn."""


class SolutionsWithdrawn(Withdrawal):
    kind: Literal[EventKind.SOLUTIONS_WITHDRAWN]
    solutions: list[list[Any]]
    """Rows of problem, model and sample."""


class GradesWithdrawn(Withdrawal):
    kind: Literal[EventKind.GRADES_WITHDRAWN]
    grader: int
    solutions: list[list[Any]]
    """Rows of problem, model, sample, the withdrawn revision, and the revision that then counts or None.
    A further True ends the solution's appeal.
    """


class SuggestionsWithdrawn(Withdrawal):
    kind: Literal[EventKind.SUGGESTIONS_WITHDRAWN]
    solutions: list[list[Any]]
    """Rows of problem, model, sample, the withdrawn suggestion's id, and the id that is then current or None."""


class ModelRenamed(TypedDict):
    kind: Literal[EventKind.MODEL_RENAMED]
    old: str
    new: str
    reason: str


class NoAnswerRecorded(TypedDict):
    kind: Literal[EventKind.NO_ANSWER_RECORDED]
    solution: LoggedSolution


class NoAnswerRemoved(TypedDict):
    kind: Literal[EventKind.NO_ANSWER_REMOVED]
    solution: LoggedSolution
    reason: str


class PanelRecord(TypedDict):
    """What a panel's median was computed from, with its judges in order of precedence."""

    sources: list[int]
    """The id of each judge's suggestion."""
    scores: list[str]
    conflicts: list[str]
    """The items on which the judges differ."""


class SuggestionValues(TypedDict):
    """The values that a `Suggestion` row and its event share. An event omits the optional ones that are empty."""

    judge: str
    marks: dict[str, str]
    score: LoggedDecimal | None
    option: int | None
    reasons: NotRequired[dict[str, str]]
    evidence: NotRequired[dict[str, list[int]]]
    unsure: NotRequired[list[str]]
    checks: NotRequired[dict[str, Any]]
    key_errors: NotRequired[dict[str, str]]
    group: NotRequired[str]
    error: NotRequired[str]
    request: NotRequired[dict[str, Any]]
    needs_judge: NotRequired[bool]
    trial: NotRequired[bool]
    """The suggestion does not become the pre-fill by this event."""
    panel: NotRequired[PanelRecord]


class SuggestionMade(SuggestionValues):
    kind: Literal[EventKind.SUGGESTION_MADE]
    id: int
    solution: LoggedSolution
    version: str


class SuggestionSelected(TypedDict):
    kind: Literal[EventKind.SUGGESTION_SELECTED]
    solution: LoggedSolution
    suggestion: int | None
    """The id of the suggestion that becomes the pre-fill, or None to clear it."""


class JudgesChosen(TypedDict):
    kind: Literal[EventKind.JUDGES_CHOSEN]
    judges: list[str]


class GradeMade(TypedDict):
    kind: Literal[EventKind.GRADE_MADE]
    solution: LoggedSolution
    version: str
    grader: int
    revision: int
    how: str
    """A `Grade.Kind`."""
    suggestion: int | None
    marks: dict[str, str]
    score: LoggedDecimal
    comment: str
    item_comments: NotRequired[dict[str, str]]
    from_excerpts: NotRequired[bool]


class GradeCommented(TypedDict):
    kind: Literal[EventKind.GRADE_COMMENTED]
    solution: LoggedSolution
    grader: int
    revision: int
    item_comments: dict[str, str]
    comment: NotRequired[str]
    """Absent if the grade's comment is unchanged."""


class RulingMade(TypedDict):
    kind: Literal[EventKind.RULING_MADE]
    solution: LoggedSolution
    version: str
    grades: list[list[int]]
    """The sorted `[grader, revision]` pairs of the grades that were ruled on."""
    own_grade: bool
    marks: dict[str, str]
    score: LoggedDecimal
    reason: str


class SolutionReopened(TypedDict):
    kind: Literal[EventKind.SOLUTION_REOPENED]
    solution: LoggedSolution
    reason: str


class SolutionAppealed(TypedDict):
    kind: Literal[EventKind.SOLUTION_APPEALED]
    solution: LoggedSolution
    reason: str


class SolutionSkipped(TypedDict):
    kind: Literal[EventKind.SOLUTION_SKIPPED]
    solution: LoggedSolution


class SkipsCleared(TypedDict):
    kind: Literal[EventKind.SKIPS_CLEARED]
    count: int


class RequestSettings(TypedDict, total=False):
    """The optional settings of a model's requests. `extra_body` is JSON text, with its secrets redacted."""

    reasoning_effort: str
    thinking: str | int
    extra_body: str
    header_names: list[str]


class PrecedentRecord(TypedDict):
    """Final marks that a judge is shown as an example. `digest` is that of the solution's text."""

    problem: str
    digest: str
    marks: dict[str, str]
    reason: str


class PrefillSettings(RequestSettings, total=False):
    """The `JudgeRun.settings` of a prefill. They are empty if the run uses only the rules."""

    model: str
    prompt_version: int
    precedents: list[PrecedentRecord]
    guidance: str
    provider: str
    temperature: str | None
    max_tokens: int | None


class PrefillStarted(PrefillSettings):
    kind: Literal[EventKind.PREFILL_STARTED]
    run: int
    judge: str
    solutions: int
    again: bool
    trial: NotRequired[bool]


class SolveSettings(RequestSettings):
    """The `JudgeRun.settings` of a `solve` run."""

    name: str
    exams: list[str]
    samples: int
    provider: str
    temperature: str | None
    max_tokens: int | None
    prompt_template: NotRequired[str | None]
    prompt_versions: NotRequired[dict[str, int]]


class SolveStarted(SolveSettings):
    kind: Literal[EventKind.SOLVE_STARTED]
    run: int
    model: str
    solutions: int


class RunStopped(TypedDict):
    kind: Literal[EventKind.PREFILL_STOPPED, EventKind.SOLVE_STOPPED]
    run: int
    why: str


class TokenCounts(TypedDict):
    requests: int
    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int


class SolveReplied(TokenCounts):
    kind: Literal[EventKind.SOLVE_REPLIED]
    run: int
    solution: LoggedSolution
    cut_off: bool
    error: str
    served_by: str


class SamplingSet(TypedDict):
    kind: Literal[EventKind.SAMPLING_SET]
    settles_medals: bool


class PlanReference(TypedDict):
    """The keys that identify a sample plan: its model, its exam and its number."""

    model: str
    exam: str
    plan: int


class SamplePlanned(PlanReference):
    kind: Literal[EventKind.SAMPLE_PLANNED]
    solutions: list[list[Any]]
    """The serialized plan entry of each solution."""


class SampleDrawn(PlanReference):
    kind: Literal[EventKind.SAMPLE_DRAWN]
    round: int
    solutions: list[tuple[str, int]]
    """The problem and sample of each solution that was drawn."""


class PlanDiscarded(PlanReference):
    kind: Literal[EventKind.PLAN_DISCARDED]


type Payload = (
    CampaignCreated
    | CampaignClosedOrOpened
    | CampaignRenamed
    | CampaignArchivedOrUnarchived
    | PolicySet
    | PolicyApplied
    | GuidanceSet
    | MemberSet
    | MemberAssigned
    | MemberRemoved
    | LinkIssued
    | ExamAdded
    | CutoffsSet
    | NoteSet
    | ProblemFlagged
    | FlagsResolved
    | ProblemCorrected
    | CorrectionReverted
    | FiguresAttached
    | SolutionsAdded
    | SolutionsWithdrawn
    | GradesWithdrawn
    | SuggestionsWithdrawn
    | ModelRenamed
    | NoAnswerRecorded
    | NoAnswerRemoved
    | SuggestionMade
    | SuggestionSelected
    | JudgesChosen
    | GradeMade
    | GradeCommented
    | RulingMade
    | SolutionReopened
    | SolutionAppealed
    | SolutionSkipped
    | SkipsCleared
    | PrefillStarted
    | SolveStarted
    | RunStopped
    | SolveReplied
    | SamplingSet
    | SamplePlanned
    | SampleDrawn
    | PlanDiscarded
)

_KINDS_BY_VALUE = {kind.value: kind for kind in EventKind}  # Several times as fast as calling the enum.


def parse_payload(event: dict[str, Any]) -> Payload:
    """Return the `data` of a parsed log line, tagged in place with its kind. Raise InputError for an unknown kind."""
    if (kind := _KINDS_BY_VALUE.get(event["kind"])) is None:
        raise InputError(f"unknown event kind {event['kind']!r:.80}; the log was changed, or a later release wrote it")
    event["data"]["kind"] = kind
    payload: Payload = event["data"]
    return payload
