"""Decides from the suggestions for a problem which of its keys and steps may be wrong."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from benchmarks.exam import AnswerPart, Options, Problem, Step
from benchmarks.marks import Marks
from benchmarks.rubric import get_best_marks
lazy from benchmarks.answers import check_answer

MIN_COUNT = 3
"""The fewest models or solutions that raise a signal, so that a coincidence of two does not."""
MAX_COMPARED_GROUPS = 4
"""The most answer groups of a part that other answers are compared with, which bounds the time."""
VALUE_NAME = re.compile(r"^(\\boxed\{|\$*)[^=$]*=")

type SignalKind = Literal["key_error", "consensus", "rules_differ", "nobody_scores", "unsure"]


class SuggestedSolution(NamedTuple):
    """A solution and the fields of its current suggestion."""

    handle: str
    model: str
    is_judged: bool
    marks: Marks
    unsure: list[str]
    checks: dict[str, dict[str, Any]]
    key_errors: dict[str, str]

    def get_answer(self, part_id: str) -> str:
        check = self.checks.get(part_id, {})
        return str(check.get("copied_answer") or check.get("answer", ""))

    def get_verdicts(self, part_id: str) -> set[str]:
        """Return the decided verdicts of the rules and the judge on the part."""
        check = self.checks.get(part_id, {})
        return {check.get("verdict", ""), check.get("judge_verdict", "")} & {"correct", "incorrect"}


class Signal(NamedTuple):
    kind: SignalKind
    solution_count: int


@dataclass
class AnswerGroup:
    """The solutions whose answers to a part are equivalent to `answer`."""

    answer: str
    matches_key: bool
    solutions: list[SuggestedSolution]

    @property
    def models(self) -> list[str]:
        return sorted({solution.model for solution in self.solutions})


class SuspectItem(NamedTuple):
    item: AnswerPart | Step
    signals: list[Signal]
    key_errors: list[str]
    """The judge's distinct descriptions of the error."""
    answer_groups: list[AnswerGroup]
    lost_count: int
    """The number of solutions that the suggestions deny some of the item's points."""


def _matches_key(part: AnswerPart, solution: SuggestedSolution) -> bool:
    return solution.marks.get(part.id) == part.points and "incorrect" not in solution.get_verdicts(part.id)


def _get_answer_text(problem: Problem, part: AnswerPart, solution: SuggestedSolution) -> str:
    if problem.options and (number := int(solution.marks.get(Options.id, 0))):
        return problem.options.values[number - 1]
    return solution.get_answer(part.id)


def _are_equivalent(part: AnswerPart, first_answer: str, second_answer: str) -> bool:
    """Return whether the rules find two answers to `part` equivalent. Models name the same value differently."""
    if part.type not in ("Equation", "Inequality"):
        first_answer = VALUE_NAME.sub(r"\1", first_answer)
    return check_answer(first_answer, second_answer, part.type, part.unit).is_correct


def _group_answers(problem: Problem, part: AnswerPart, solutions: Sequence[SuggestedSolution]) -> list[AnswerGroup]:
    """Return the groups of equivalent answers to `part`, largest first. Answers that match the key form one group."""
    matching, by_text = [], dict[str, AnswerGroup]()
    for solution in solutions:
        if _matches_key(part, solution):
            matching.append(solution)
        elif part.id in solution.marks and (answer := _get_answer_text(problem, part, solution)):
            by_text.setdefault("".join(answer.split()), AnswerGroup(answer, False, [])).solutions.append(solution)
    groups: list[AnswerGroup] = []
    for group in sorted(by_text.values(), key=lambda group: (-len(group.solutions), len(group.answer))):
        for other in [] if problem.options else groups[:MAX_COMPARED_GROUPS]:
            if _are_equivalent(part, other.answer, group.answer):
                other.solutions += group.solutions
                break
        else:
            groups.append(group)
    if matching:
        answers = filter(None, (_get_answer_text(problem, part, solution) for solution in matching))
        groups.append(AnswerGroup(min(answers, key=len, default=""), True, matching))
    return sorted(groups, key=lambda group: -len(group.solutions))


def _count_consensus(problem: Problem, part: AnswerPart, solutions: Sequence[SuggestedSolution]) -> int:
    """Return the size of the largest answer group of `part` that is evidence against the key, or 0."""
    marked = [solution for solution in solutions if part.id in solution.marks]
    # A third of the solutions rules out a common mistake among many scattered answers.
    min_size = max(MIN_COUNT, sum(_matches_key(part, solution) for solution in marked) + 1, len(marked) / 3)
    if sum(not _matches_key(part, solution) for solution in marked) < min_size:
        return 0
    sizes = (
        len(group.solutions)
        for group in _group_answers(problem, part, solutions)
        if len(group.solutions) >= min_size and len(group.models) >= MIN_COUNT
    )
    return next(sizes, 0)


def _iter_signals(
    problem: Problem, item: AnswerPart | Step, solutions: Sequence[SuggestedSolution], scored: list[SuggestedSolution]
) -> Iterator[Signal]:
    """Yield the signals for `item`. `scored` are the `solutions` whose score depends on it."""
    judged_count = sum(solution.is_judged for solution in solutions)
    key_error_count = sum(item.id in solution.key_errors for solution in solutions)
    differ_count = sum(len(solution.get_verdicts(item.id)) > 1 for solution in solutions)
    unsure_count = sum(solution.is_judged and item.id in solution.unsure for solution in scored)
    has_key_error = key_error_count and key_error_count >= judged_count / 4
    rules_differ = differ_count >= max(MIN_COUNT, len(solutions) / 4)
    if has_key_error:
        yield Signal("key_error", key_error_count)
    if isinstance(item, AnswerPart) and (count := _count_consensus(problem, item, solutions)):
        yield Signal("consensus", count)
    if rules_differ:
        yield Signal("rules_differ", differ_count)
    # Models often omit a step of a problem that they solve, and every step of an alternative scheme.
    is_only_scheme = not problem.rubric.scored_answers and len(problem.schemes) == 1
    if isinstance(item, AnswerPart) or (is_only_scheme and not item.is_penalty and not item.best_of):
        marked = [solution for solution in solutions if item.id in solution.marks]
        is_mostly_marked = (
            len(marked) > len(solutions) / 2 and len({solution.model for solution in marked}) >= MIN_COUNT
        )
        if is_mostly_marked and not any(solution.marks[item.id] for solution in marked):
            yield Signal("nobody_scores", len(marked))
    # A key error or a disagreement also makes the item unsure.
    if not (has_key_error or rules_differ) and unsure_count >= MIN_COUNT and unsure_count > len(solutions) / 2:
        yield Signal("unsure", unsure_count)


def find_suspect_items(problem: Problem, solutions: Sequence[SuggestedSolution]) -> list[SuspectItem]:
    """Return the answer parts and steps of `problem` that have a signal in `solutions`."""
    # Steps cannot change a score whose answers all have full marks.
    scored_by_steps = [solution for solution in solutions if not problem.rubric.is_settled_by_answers(solution.marks)]
    best_marks = get_best_marks(problem.rubric.items)
    suspects = []
    for item in problem.items.values():
        if isinstance(item, Options) or not item.points:
            continue
        scored = scored_by_steps if isinstance(item, Step) else list(solutions)
        if signals := list(_iter_signals(problem, item, solutions, scored)):
            key_errors = [solution.key_errors[item.id] for solution in solutions if item.id in solution.key_errors]
            groups = _group_answers(problem, item, solutions) if isinstance(item, AnswerPart) else []
            lost_count = sum(solution.marks.get(item.id) not in (None, best_marks[item.id]) for solution in scored)
            suspects.append(SuspectItem(item, signals, list(dict.fromkeys(key_errors)), groups, lost_count))
    return suspects
