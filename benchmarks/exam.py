"""Exams and problems."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

from benchmarks.items import AnswerPart as AnswerPart  # A benchmark's module imports these from here.
from benchmarks.items import Item as Item
from benchmarks.items import Options as Options
from benchmarks.items import Scheme as Scheme
from benchmarks.items import Step as Step
from benchmarks.items import Total, load_scheme_item
from benchmarks.marks import ZERO, load_marks
from benchmarks.rubric import Rubric, ScoringRule
from benchmarks.text import digest, to_canonical_json

FIGURE_MARKER = re.compile(r"\[figure([0-9]{1,3})\]")


MODALITIES = {
    "TO": "text-only",
    "TI": "text+illustration figure",
    "TV": "text+variable figure",
    "TD": "text+data figure",
}
CUTOFF_KEYS = ("gold", "silver", "bronze", "full_mark_human", "best_human")


@dataclass(frozen=True)
class Figure:
    """An image in a problem's statement or reference solution."""

    number: int
    """The N of `[figureN]` in the problem's text."""
    name: str
    digest: str | None
    """The digest of the stored image, or None if the dataset lacks the file."""
    in_solution: bool = False
    """Whether it belongs to the reference solution, which a solving model must not see."""

    def dump(self) -> dict[str, Any]:
        return {"number": self.number, "name": self.name, "digest": self.digest, "in_solution": self.in_solution}

    @classmethod
    def load(cls, data: dict[str, Any]) -> Self:
        return cls(number=data["number"], name=data["name"], digest=data["digest"], in_solution=data["in_solution"])


@dataclass(frozen=True)
class Problem:
    """An immutable problem: its statement, reference answers and alternative marking schemes."""

    id: str
    data_sheet: str
    context: str
    question: str
    figures: tuple[Figure, ...]
    answers: tuple[AnswerPart, ...]
    schemes: tuple[Scheme, ...]
    full_mark: Decimal
    modality: str
    field: str
    benchmark: str = "hipho"
    measure: Literal["points", "avg@k"] = "points"
    """Whether it counts towards exam scores, MNS and medals, or towards avg@k."""
    options: Options | None = None
    reference_solution: str = ""
    kind: str = ""
    """The benchmark's own name for this type of problem."""
    technique: str = ""
    scoring: ScoringRule = ScoringRule.BEST_OF_ANSWERS_AND_STEPS
    holistic: Total | None = None
    """The only scored item of a problem that is marked as a whole. Such a problem has no schemes."""
    alternative_solutions: tuple[str, ...] = ()
    """The reference solutions that follow `reference_solution`."""
    subject: str = ""
    """The exam's subject, such as "mathematics", or an empty string for the benchmark's own."""

    @cached_property
    def rubric(self) -> Rubric:
        return Rubric(self.full_mark, self.answers, self.schemes, self.scoring, self.holistic)

    @property
    def reference_solutions(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.reference_solution, *self.alternative_solutions)))

    @cached_property
    def items(self) -> dict[str, Item]:
        """The items that a grader and the judge are asked to mark, by id."""
        return {item.id: item for item in (*self.rubric.items, self.options) if item}

    @cached_property
    def markable_items(self) -> dict[str, Item]:
        """The items that can have a mark, by id: `items`, and the total that may replace them."""
        total = self.rubric.total
        return self.items | {total.id: total} if total else self.items

    @cached_property
    def item_ids_by_lowercase(self) -> dict[str, str]:
        """Each item id by its lowercase form, because marks files ignore case."""
        return {item_id.lower(): item_id for item_id in self.items}

    @cached_property
    def json(self) -> str:
        """The stored form, which `version` hashes. Its keys are frozen.

        Write a new optional field only when it differs from its default, so that no existing version changes.
        """
        optional = {
            "scoring": self.scoring.value if self.scoring is ScoringRule.STEPS else None,
            "holistic": self.holistic.dump() if self.holistic else None,
            "alternative_solutions": self.alternative_solutions,
            "subject": self.subject,
        }
        return to_canonical_json(
            {key: value for key, value in optional.items() if value}
            | {
                "id": self.id,
                "data_sheet": self.data_sheet,
                "context": self.context,
                "question": self.question,
                "figures": [figure.dump() for figure in self.figures],
                "answers": [part.dump() for part in self.answers],
                "schemes": [[step.dump() for step in scheme] for scheme in self.schemes],
                "full_mark": self.full_mark,
                "modality": self.modality,
                "field": self.field,
                "benchmark": self.benchmark,
                "measure": self.measure,
                "options": self.options.dump() if self.options else None,
                "reference_solution": self.reference_solution,
                "kind": self.kind,
                "technique": self.technique,
            }
        )

    @cached_property
    def version(self) -> str:
        """The digest of `json`. It changes whenever anything that a grader sees changes."""
        return digest(self.json)

    @classmethod
    def load(cls, data: dict[str, Any]) -> Self:
        """Build a problem from the parsed form of `json`."""
        return cls(
            id=data["id"],
            data_sheet=data["data_sheet"],
            context=data["context"],
            question=data["question"],
            figures=tuple(map(Figure.load, data["figures"])),
            answers=tuple(map(AnswerPart.load, data["answers"])),
            schemes=tuple(tuple(map(load_scheme_item, scheme)) for scheme in data["schemes"]),
            full_mark=Decimal(data["full_mark"]),
            modality=data["modality"],
            field=data["field"],
            benchmark=data["benchmark"],
            measure=data["measure"],
            options=Options.load(data["options"]) if data["options"] else None,
            reference_solution=data["reference_solution"],
            kind=data["kind"],
            technique=data["technique"],
            scoring=ScoringRule(data.get("scoring", ScoringRule.BEST_OF_ANSWERS_AND_STEPS)),
            holistic=Total.load(data["holistic"]) if "holistic" in data else None,
            alternative_solutions=tuple(data.get("alternative_solutions", ())),
            subject=data.get("subject", ""),
        )


@dataclass(frozen=True)
class Cutoffs:
    """The human contestants' medal thresholds. They are never rescaled to a model's lower full mark."""

    gold: Decimal
    silver: Decimal
    bronze: Decimal
    full_mark_human: Decimal | None = None
    best_human: Decimal | None = None

    @cached_property
    def by_key(self) -> dict[str, Decimal]:
        """The values that are set, by their stored keys."""
        values = {
            "gold": self.gold,
            "silver": self.silver,
            "bronze": self.bronze,
            "full_mark_human": self.full_mark_human,
            "best_human": self.best_human,
        }
        return {key: value for key, value in values.items() if value is not None}

    @classmethod
    def from_keys(cls, values: Mapping[str, Decimal]) -> Self:
        """Build cutoffs from `values`, a mapping in the form of `by_key`."""
        if unknown_keys := values.keys() - CUTOFF_KEYS:
            raise ValueError(f"unknown cutoff keys: {sorted(unknown_keys)}")
        return cls(
            gold=values["gold"],
            silver=values["silver"],
            bronze=values["bronze"],
            full_mark_human=values.get("full_mark_human"),
            best_human=values.get("best_human"),
        )

    def dump(self) -> dict[str, str]:
        return {key: str(value) for key, value in self.by_key.items()}

    @classmethod
    def load(cls, data: dict[str, str] | None) -> Self | None:
        return cls.from_keys(load_marks(data)) if data else None


@dataclass(frozen=True)
class Exam:
    id: str
    problems: tuple[Problem, ...]
    cutoffs: Cutoffs | None

    @cached_property
    def full_mark(self) -> Decimal:
        return sum((problem.full_mark for problem in self.problems), ZERO)

    def outline(self) -> dict[str, Any]:
        """Return the id, problem versions and cutoffs, which identify this edition of the exam exactly."""
        return {
            "exam": self.id,
            "problems": [problem.version for problem in self.problems],
            "cutoffs": self.cutoffs.dump() if self.cutoffs else None,
        }


@dataclass(frozen=True)
class Dataset:
    """The result of a benchmark's `read` function."""

    exams: list[Exam]
    images: dict[str, bytes]
    """The content of each image by its digest."""
    warnings: list[str]
    aliases: dict[str, str] = field(default_factory=dict)
    """By problem id: the name that a harness records instead of the id."""


class SolutionKey(NamedTuple):
    """Identifies a solution in a campaign. Its `str` form is stored in events, and must not change."""

    problem: str
    model: str
    sample: int

    def __str__(self) -> str:
        return f"{self.problem}, {self.model}, sample {self.sample}"


def format_options(options: Options) -> str:
    """Return `options` as a labelled list for a solver prompt."""
    lines = (f"{options.label(number)}) {value}" for number, value in enumerate(options.values, 1))
    return "\n".join(["Options:", *lines])
