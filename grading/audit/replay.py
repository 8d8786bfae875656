"""Rebuilds a campaign's marks and results from its audit log alone. Export and verify both use it."""

import errno
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from decimal import Decimal
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import assert_never

import orjson

from benchmarks import scoring
from benchmarks.corrections import attach_figures
from benchmarks.errors import InputError
from benchmarks.exam import Cutoffs, Exam, Options, Problem, SolutionKey
from benchmarks.marks import format_mark
from benchmarks.metrics.aggregation import ScoreRow
from benchmarks.metrics.results import Results, compute_results_from_rows
from benchmarks.text import to_canonical_json
from grading.audit.events import (
    CorrectionReverted,
    EventKind,
    GradeMade,
    LoggedDecimal,
    ModelRenamed,
    Payload,
    PlanDiscarded,
    RulingMade,
    SampleDrawn,
    SamplePlanned,
    SolutionsAdded,
    SuggestionMade,
    parse_payload,
)
from grading.audit.hash_chain import HashChain
from grading.audit.solution_records import (
    AdditionRecord,
    AppealRecord,
    CommentRecord,
    CorrectionRecord,
    GradeRecord,
    GradeWithdrawalRecord,
    NoAnswerRemovalRecord,
    ReopeningRecord,
    RulingRecord,
    SelectionRecord,
    SolutionWithdrawalRecord,
    SuggestedScoreRecord,
    SuggestionWithdrawalRecord,
)
from grading.audit.solution_state import PackedOutcome, PackedSolution, pack_outcome, parse_marks_json, replay_solution
from grading.audit.solution_store import DISPLACED_PREFIX, SolutionStore


def _build_suggestion_record(number: int, payload: SuggestionMade) -> SuggestedScoreRecord:
    option_mark, score = payload["marks"].get(Options.id), payload["score"]
    return SuggestedScoreRecord(
        number,
        None if score is None else str(score),
        int(option_mark) if option_mark else None,
        payload["id"],
        payload.get("group", ""),
        payload["judge"],
        payload.get("trial", False),
    )


class ReplayedCampaign:
    """A campaign's state, replayed from the `lines` of its log. `load_problem` returns the problem with a given
    version.

    The first pass applies campaign-level events and writes each solution's records to a temporary file. The second
    replays one solution at a time, so that memory use does not grow with the number of solutions.
    """

    def __init__(
        self,
        lines: Iterable[str],
        load_problem: Callable[[str], Problem],
        chain: HashChain | None = None,
        solutions: SolutionStore | None = None,
    ) -> None:
        self._load_problem = load_problem
        self.chain = chain or HashChain()
        self.name = self.notice = self.seed = self.last_event_at = ""
        self.double_share = Decimal(1)
        self.blind_share: Decimal | None = None
        self.whole_solutions = "none"
        self.settles_medals = self.closed = self.archived = False
        self.guidance = ""
        self.judges: list[str] = []
        self.prefill_counts: Counter[str] = Counter()
        """The number of suggested scores by the name of their judge or panel."""
        self.notes: dict[str, str] = {}
        self.resolved_flag_counts: Counter[str] = Counter()
        self.assignments: dict[int, str] = {}
        """The assigned exams by person id, in the format of `MemberAssigned.exams`."""
        self.exams_by_id: dict[str, Exam] = {}
        self.cutoffs_sources: dict[str, str] = {}
        self.problems: dict[str, Problem] = {}
        self.problem_versions: dict[str, Problem] = {}
        """Every problem version that the campaign has had, by digest."""
        self.person_ids: set[int] = set()
        """The id of everyone who appears in the log as an actor, a grader or a member."""
        self.roles: dict[int, str] = {}
        self.sample_events: list[tuple[int, SamplePlanned | SampleDrawn | PlanDiscarded | ModelRenamed]] = []
        """The number and payload of each event that `replay_plans` replays."""
        self.draw_names: dict[str, str] = {}
        """For each renamed model, the name that its draws hash."""
        self.solutions = SolutionStore() if solutions is None else solutions
        self._corrections: dict[str, list[CorrectionRecord]] = defaultdict(list)
        self._revertible_corrections: dict[str, list[CorrectionRecord]] = defaultdict(list)
        self._validate_marks_cached = lru_cache(4096)(self._validate_marks)  # Most sets of marks recur.
        try:
            for event in self.chain.read_events(lines):
                self.last_event_at = event["at"]
                try:  # A context manager for each event would be slower.
                    self._apply_event(event["number"], event["actor"], parse_payload(event))
                except InputError as error:
                    raise InputError(f"event {event['number']}: {error}") from None
            self.solutions.insert_solutions(self._replay_solutions())
        except sqlite3.OperationalError as error:
            raise OSError(errno.EIO, f"{error}, in the directory for temporary files (TMPDIR)") from None

    def _apply_event(self, number: int, actor: int | None, payload: Payload) -> None:
        """Apply a campaign-level event now, or store a solution's event for the per-solution replay."""
        add_record = self.solutions.add_record
        if actor is not None:
            self.person_ids.add(actor)
        match payload["kind"]:  # The most frequent kinds come first.
            case EventKind.GRADE_MADE:
                grader, revision = payload["grader"], payload["revision"]
                self.person_ids.add(grader)
                marks_json, comments = self._validate_marking(payload), tuple(payload.get("item_comments", {}).items())
                comment_text, from_excerpts = payload["comment"], payload.get("from_excerpts", False)
                grade = GradeRecord(
                    number, grader, self.last_event_at, marks_json, comment_text, revision, comments, from_excerpts
                )
                add_record(payload["solution"], grade)
            case EventKind.SUGGESTION_MADE:
                add_record(payload["solution"], _build_suggestion_record(number, payload))
            case EventKind.SUGGESTION_SELECTED:
                add_record(payload["solution"], SelectionRecord(number, payload["suggestion"]))
            case EventKind.RULING_MADE:
                if actor is None:
                    raise InputError("the ruling's actor is null")
                marks_json = self._validate_marking(payload)
                ruling = RulingRecord(
                    number, actor, self.last_event_at, marks_json, payload["reason"], payload["grades"]
                )
                add_record(payload["solution"], ruling)
            case EventKind.GRADE_COMMENTED:
                comments = tuple(payload["item_comments"].items())
                comment = CommentRecord(
                    number, payload["grader"], payload["revision"], comments, payload.get("comment")
                )
                add_record(payload["solution"], comment)
            case EventKind.SOLUTIONS_ADDED:
                self._add_solutions(number, payload)
            case EventKind.NO_ANSWER_RECORDED:
                add_record(payload["solution"], AdditionRecord(number))
            case EventKind.SOLUTION_REOPENED:
                add_record(payload["solution"], ReopeningRecord(number))
            case EventKind.SOLUTION_APPEALED:
                add_record(payload["solution"], AppealRecord(number, payload["reason"]))
            case EventKind.NO_ANSWER_REMOVED:
                add_record(payload["solution"], NoAnswerRemovalRecord(number))
            case EventKind.CORRECTION_REVERTED:
                self._revert_correction(number, payload)
            case EventKind.FIGURES_ATTACHED:
                old, new = self.problems[payload["problem"]], self._load_problem(payload["version"])
                if new != attach_figures(old, new):
                    raise InputError(f"it changes more of {old.id} than its missing figures")
                self._replace_problem(old, new)
                self._corrections[old.id].append(CorrectionRecord(number, old, new))  # It invalidates suggestions.
            case EventKind.PROBLEM_CORRECTED:
                old, new = self.problems[payload["problem"]], self._load_problem(payload["version"])
                self._replace_problem(old, new)
                self._corrections[old.id].append(correction := CorrectionRecord(number, old, new))
                self._revertible_corrections[old.id].append(correction)
            case EventKind.SOLUTIONS_WITHDRAWN:
                for row in payload["solutions"]:
                    add_record(row, SolutionWithdrawalRecord(number))
            case EventKind.GRADES_WITHDRAWN:
                for row in payload["solutions"]:
                    add_record(row[:3], GradeWithdrawalRecord(number, payload["grader"], *row[3:]))
            case EventKind.SUGGESTIONS_WITHDRAWN:
                for row in payload["solutions"]:
                    add_record(row[:3], SuggestionWithdrawalRecord(number, *row[3:]))
            case EventKind.MODEL_RENAMED:
                self.solutions.rename_model(payload["old"], payload["new"], number)
                scoring.rename_draw_name(self.draw_names, payload["old"], payload["new"])
                self.sample_events.append((number, payload))
            case EventKind.CAMPAIGN_CREATED:
                self.name, self.notice, self.seed = payload["name"], payload["notice"], payload["seed"]
            case EventKind.CAMPAIGN_CLOSED | EventKind.CAMPAIGN_OPENED:
                self.closed = payload["kind"] is EventKind.CAMPAIGN_CLOSED
            case EventKind.CAMPAIGN_RENAMED:
                self.name = payload["name"]
            case EventKind.CAMPAIGN_ARCHIVED | EventKind.CAMPAIGN_UNARCHIVED:
                self.archived = payload["kind"] is EventKind.CAMPAIGN_ARCHIVED
            case EventKind.POLICY_SET:
                self.double_share, self.blind_share = Decimal(payload["double_share"]), Decimal(payload["blind_share"])
                self.whole_solutions = payload.get("whole_solutions", "none")
            case EventKind.GUIDANCE_SET:
                self.guidance = payload["guidance"]
            case EventKind.JUDGES_CHOSEN:
                self.judges = payload["judges"]
            case EventKind.MEMBER_SET:
                self.person_ids.add(payload["person"])
                self.roles[payload["person"]] = payload["role"]
            case EventKind.MEMBER_ASSIGNED:
                self.assignments[payload["person"]] = payload["exams"]
            case EventKind.MEMBER_REMOVED:
                del self.roles[payload["person"]]
                self.assignments.pop(payload["person"], None)
            case EventKind.EXAM_ADDED:
                problems = tuple(map(self._load_problem, payload["problems"]))
                self._add_exam(Exam(payload["exam"], problems, Cutoffs.load(payload["cutoffs"])))
            case EventKind.CUTOFFS_SET:
                exam = self.exams_by_id[payload["exam"]]
                self.exams_by_id[exam.id] = replace(exam, cutoffs=Cutoffs.load(payload["cutoffs"]))
                self.cutoffs_sources[exam.id] = payload["source"]
            case EventKind.NOTE_SET:
                self.notes[payload["problem"]] = payload["note"]
            case EventKind.FLAGS_RESOLVED:
                self.resolved_flag_counts[payload["problem"]] += payload["count"]
            case EventKind.SAMPLING_SET:
                self.settles_medals = payload["settles_medals"]
            case EventKind.SAMPLE_PLANNED | EventKind.SAMPLE_DRAWN | EventKind.PLAN_DISCARDED:
                self.sample_events.append((number, payload))
            case (
                EventKind.SOLVE_REPLIED
                | EventKind.SOLVE_STARTED
                | EventKind.SOLVE_STOPPED
                | EventKind.PREFILL_STARTED
                | EventKind.PREFILL_STOPPED
                | EventKind.SOLUTION_SKIPPED
                | EventKind.SKIPS_CLEARED
                | EventKind.PROBLEM_FLAGGED
                | EventKind.LINK_ISSUED
                | EventKind.POLICY_APPLIED
            ):
                pass  # These change no replayed state.
            case _:
                assert_never(payload)

    def _add_solutions(self, number: int, payload: SolutionsAdded) -> None:
        rows = payload["solutions"]
        reasoning_digests = payload.get("reasoning_digests", [None] * len(rows))
        for (problem, model, sample, digest, *rest), reasoning_digest in zip(rows, reasoning_digests, strict=True):
            options_shown = rest[0] if rest else None
            record = AdditionRecord(number, str(digest), options_shown, reasoning_digest)
            self.solutions.add_record((problem, model, sample), record)

    def _add_exam(self, exam: Exam) -> None:
        if exam.id in self.exams_by_id or any(problem.id in self.problems for problem in exam.problems):
            raise InputError(f"{exam.id}, or one of its problems, was added before")
        self.exams_by_id[exam.id] = exam
        for problem in exam.problems:
            self.problems[problem.id] = self.problem_versions[problem.version] = problem
            self.solutions.add_problem(problem.id)

    def _replace_problem(self, old: Problem, new: Problem) -> None:
        if new.id != old.id:
            raise InputError(f"it corrects {old.id} with another problem")
        self.problems[new.id] = self.problem_versions[new.version] = new
        for exam in self.exams_by_id.values():
            problems = tuple(self.problems[problem.id] for problem in exam.problems)
            self.exams_by_id[exam.id] = replace(exam, problems=problems)

    def _revert_correction(self, number: int, payload: CorrectionReverted) -> None:
        current, restored = self.problems[payload["problem"]], self._load_problem(payload["version"])
        in_force = self._revertible_corrections[current.id]
        if not in_force or in_force[-1].event_number != payload["correction"]:
            raise InputError(f"event {payload['correction']} is not the latest correction of {current.id} in force")
        if restored != attach_figures(in_force.pop().old, current):
            raise InputError(f"its version of {current.id} is not the one before the correction")
        self._replace_problem(current, restored)
        self._corrections[current.id].append(CorrectionRecord(number, current, restored, reverts=payload["correction"]))

    def _validate_marking(self, payload: GradeMade | RulingMade) -> str:
        """Validate the version, marks and score of a grade or ruling, and return its marks as canonical JSON."""
        problem_id = payload["solution"][0]
        if payload["version"] != self.problems[problem_id].version:
            raise InputError(f"it marks another version of {problem_id} than the campaign's")
        return self._validate_marks_cached(payload["version"], orjson.dumps(payload["marks"]), payload["score"])

    def _validate_marks(self, version: str, marks_json: bytes, score: LoggedDecimal) -> str:
        problem = self.problem_versions[version]
        marks = scoring.check_marks(problem, orjson.loads(marks_json))
        if (total := format_mark(scoring.require_score(problem, marks))) != score:
            raise InputError(f"its marks give {total}, not {score}")
        return to_canonical_json(marks)

    def _replay_solutions(self) -> Iterator[tuple[SolutionKey, AdditionRecord, PackedSolution]]:
        """Replay each solution's records, merged with the corrections made to its problem after its first record."""
        compute_outcome, no_answer = lru_cache(4096)(self._compute_outcome), pack_outcome(scoring.NO_ANSWER)
        for key, records in self.solutions.iter_records():
            if corrections := self._corrections.get(key.problem):
                records += [record for record in corrections if record.event_number > records[0].event_number]
                records.sort(key=attrgetter("event_number"))
            history = replay_solution(key, records)
            if not history.addition.event_number:  # Its "no answer" was removed.
                continue
            if key.model.startswith(DISPLACED_PREFIX):
                raise InputError(f"event {key.model.strip()}: it gives a model the name of another model")
            if history.suggestions and history.suggestions[-1].score is not None:
                self.prefill_counts[history.suggestions[-1].judge] += 1
            outcome = no_answer
            if history.addition.digest:
                grades_needed = self.count_required_grades(key)
                grades_json = tuple([grade.marks_json for grade in history.grades.values()])
                ruling_json = history.ruling.marks_json if history.ruling else None
                outcome = compute_outcome(
                    key.problem,
                    grades_json,
                    ruling_json,
                    history.is_ruling_current,
                    grades_needed,
                    bool(history.appeal),
                )
            yield key, history.addition, history.pack(outcome)

    def count_required_grades(self, key: SolutionKey) -> int:
        draw_name = self.draw_names.get(key.model, key.model)
        return scoring.count_required_grades(self.seed, self.double_share, key.problem, draw_name, key.sample)

    def _compute_outcome(
        self,
        problem_id: str,
        grades_json: tuple[str, ...],
        ruling_json: str | None,
        is_ruling_current: bool,
        grades_needed: int,
        is_appealed: bool,
    ) -> PackedOutcome:
        verdict = (
            None if ruling_json is None else scoring.LatestRuling(parse_marks_json(ruling_json), is_ruling_current)
        )
        grades = list(map(parse_marks_json, grades_json))
        problem = self.problems[problem_id]
        return pack_outcome(scoring.compute_outcome(problem, grades, verdict, grades_needed, is_appealed=is_appealed))

    @property
    def exams(self) -> list[Exam]:
        return list(self.exams_by_id.values())

    def iter_score_rows(self) -> Iterator[ScoreRow]:
        """Yield each solution's key, final score, chosen option and `options_shown`, for the metrics."""
        for key, solution in self.solutions.items():
            option = scoring.get_option_number(solution.outcome.marks) if solution.digest else 0
            yield *key, solution.outcome.score, option, solution.options_shown

    @cached_property
    def results(self) -> Results:
        return compute_results_from_rows("final", self.exams, self.iter_score_rows())
