"""avg@k, the mean over problems of the fraction of correct samples, and CombiGraph-Vis's breakdowns of it."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

from benchmarks.exam import Problem
from benchmarks.metrics.aggregation import (
    Bounds,
    ChoiceOutcome,
    ProblemTally,
    Tally,
    compute_normalized_mean,
    group_by_category,
)

METRIC_LABELS = {
    "all": "All",
    "text": "Text-only",
    "image": "Image",
    "standalone": "Standalone",
    "among_choices": "Among-Choices",
    "distractor_rate": "Distractor rate",
}
BREAKDOWNS = {"split": "split", "kind": "problem type", "technique": "technique"}
MAX_DISTRACTORS = 10


def _is_among_choices(choice: ChoiceOutcome) -> bool | None:
    return choice.right or (None if choice.right is None or choice.option is None else choice.option > 0)


def _is_distractor(choice: ChoiceOutcome) -> bool | None:
    return False if choice.right else _is_among_choices(choice)


HIT_PREDICATES: dict[str, Callable[[ChoiceOutcome], bool | None]] = {
    "standalone": lambda choice: choice.right,
    "among_choices": _is_among_choices,
    "distractor_rate": _is_distractor,
}
"""By metric, whether a sample asked with its options hidden counts towards it. None means unknown."""


class Distractor(NamedTuple):
    """A wrong option, and how many samples of its problem gave it as their answer."""

    problem: str
    option: int
    label: str
    value: str
    options_shown: bool
    chosen: int
    samples: int

    def dump(self) -> dict[str, Any]:
        return {
            "problem": self.problem,
            "option": self.option,
            "label": self.label,
            "value": self.value,
            "options_shown": self.options_shown,
            "chosen": self.chosen,
            "samples": self.samples,
        }


@dataclass(frozen=True)
class AvgAtK:
    cells: Mapping[str, Sequence[ProblemTally]]
    """The tallies behind each metric in METRIC_LABELS. A metric that covers no problem is absent."""
    groups: Mapping[str, Mapping[str, Sequence[ProblemTally]]]
    metrics: dict[str, Bounds]
    by: dict[str, dict[str, Bounds]]
    """By each of BREAKDOWNS, then by category."""

    @property
    def k(self) -> int:
        """The maximum sample count of any problem."""
        return self.metrics["all"].sample_counts[1]

    @property
    def gap(self) -> tuple[Fraction, Fraction] | None:
        """The bounds of text-only minus image."""
        text, image = self.metrics.get("text"), self.metrics.get("image")
        return (text.low - image.high, text.high - image.low) if text and image else None

    @property
    def absent(self) -> dict[str, str]:
        """The reason for each metric that has no value even when all solutions are final."""
        reasons = {"text": "every problem has a figure", "image": "no problem has a figure"}
        if any(map(is_standalone, (problem for problem, _ in self.cells["all"]))):
            reasons |= dict.fromkeys(HIT_PREDICATES, "no standalone problem was asked with its options hidden")
        else:
            reasons |= dict.fromkeys(HIT_PREDICATES, "no problem is a standalone multiple-choice one")
        return {name: reason for name, reason in reasons.items() if name not in self.metrics}

    def dump(self) -> dict[str, Any]:
        gap = self.gap
        return {
            "k": self.k,
            "uneven": self.metrics["all"].uneven,
            **{name: self.metrics[name].value if name in self.metrics else None for name in METRIC_LABELS},
            "gap": float(gap[0]) if gap and gap[0] == gap[1] else None,
            "gap_bounds": gap and [float(end) for end in gap],
            "absent": self.absent,
            "detail": {name: bounds.dump() for name, bounds in self.metrics.items()},
            **{f"by_{by}": {name: b.dump() for name, b in group.items()} for by, group in self.by.items()},
            "distractors": [distractor.dump() for distractor in find_top_distractors(self.cells["all"])],
        }


def has_image(problem: Problem) -> bool:
    return bool(problem.figures) and any(not figure.in_solution for figure in problem.figures)


def is_standalone(problem: Problem) -> bool:
    return problem.options is not None and problem.options.standalone


def _iter_hidden_option_tallies(cells: Sequence[ProblemTally]) -> Iterator[tuple[Problem, tuple[Tally, ...]]]:
    """Yield each standalone problem asked with its options hidden, with a tally for each of HIT_PREDICATES.

    Whether options were shown is not recorded for a missing solution or a "no answer". It is inferred from the
    problem's other samples or, if there are none, from the split's other standalone problems.
    """
    standalone = [(problem, problem_tally.choices or {}) for problem, problem_tally in cells if is_standalone(problem)]
    if any(choice.shown is False for _, choices in standalone for choice in choices):
        for problem, choices in standalone:
            if tallies := _count_hits(problem.full_mark, frozenset(choices.items())):
                yield problem, tallies


@lru_cache(4096)  # Few samples and few options give few distinct inputs.
def _count_hits(full_mark: Decimal, choices: frozenset[tuple[ChoiceOutcome, int]]) -> tuple[Tally, ...]:
    """Tally the samples asked with their options hidden, scoring `full_mark` for each hit."""
    if {choice.shown for choice, _ in choices} - {None} == {True}:
        return ()
    tallies = tuple(Tally() for _ in HIT_PREDICATES)
    for choice in (choice for choice, count in choices if not choice.shown for _ in range(count)):
        for problem_tally, hit in zip(tallies, HIT_PREDICATES.values(), strict=True):
            outcome = hit(choice)
            problem_tally.add_sample(None if outcome is None else outcome * full_mark)
    return tallies


def find_top_distractors(cells: Iterable[ProblemTally]) -> list[Distractor]:
    """Return the most frequently chosen wrong options, pooling the models' tallies of each problem."""
    choice_counts: dict[tuple[str, bool, int], int] = defaultdict(int)
    sample_counts: dict[tuple[str, bool], int] = defaultdict(int)
    options = {}
    for problem, problem_tally in cells:
        if problem.options and problem_tally.choices:
            options[problem.id] = problem.options
            for (right, option, options_shown), count in problem_tally.choices.items():
                if options_shown is None:  # For a "no answer", infer it from the problem's other samples.
                    options_shown = all(choice.shown is not False for choice in problem_tally.choices)
                sample_counts[problem.id, options_shown] += count
                if option and right is False:
                    choice_counts[problem.id, options_shown, option] += count
    top = heapq.nsmallest(
        MAX_DISTRACTORS, ((-count, sample_counts[key[:2]], key) for key, count in choice_counts.items())
    )
    return [
        Distractor(name, n, options[name].label(n), options[name].values[n - 1], options_shown, -count, samples)
        for count, samples, (name, options_shown, n) in top
    ]


def compute_avg_at_k(splits: Mapping[str, Sequence[ProblemTally]]) -> AvgAtK:
    """Compute avg@k from `splits`, which holds every problem of each split that the model attempted."""
    all_cells = [cell for cells in splits.values() for cell in cells]
    hidden = [problem_hits for cells in splits.values() for problem_hits in _iter_hidden_option_tallies(cells)]
    scopes = {
        "all": all_cells,
        "text": [cell for cell in all_cells if not has_image(cell[0])],
        "image": [cell for cell in all_cells if has_image(cell[0])],
        **{name: [(problem, tallies[n]) for problem, tallies in hidden] for n, name in enumerate(HIT_PREDICATES)},
    }
    cells = {name: scope for name, scope in scopes.items() if scope}
    groups: dict[str, Mapping[str, Sequence[ProblemTally]]] = {
        "split": dict(splits),
        "kind": group_by_category(all_cells, "kind"),
        "technique": group_by_category(all_cells, "technique"),
    }
    return AvgAtK(
        cells,
        groups,
        {name: compute_normalized_mean(scope) for name, scope in cells.items()},
        {by: {name: compute_normalized_mean(scope) for name, scope in group.items()} for by, group in groups.items()},
    )
