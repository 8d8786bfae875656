"""The items that marks are given to: answer parts, options, steps, deductions, caps and totals."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any, ClassVar, Self

from benchmarks.marks import ZERO

TOTAL_ID = "total"


@dataclass(frozen=True)
class AnswerPart:
    """One final answer of a problem. It earns either 0 or all of its `points`."""

    id: str
    points: Decimal
    reference: str
    type: str
    unit: str
    tolerance: Decimal | None = None
    """The relative tolerance, such as 0.05, that replaces the checker's default rules for numbers."""

    kind: ClassVar[str] = "answer"

    def dump(self) -> dict[str, Any]:
        data = {"id": self.id, "points": self.points, "reference": self.reference, "type": self.type, "unit": self.unit}
        return data if self.tolerance is None else data | {"tolerance": self.tolerance}

    @classmethod
    def load(cls, data: dict[str, Any]) -> Self:
        return cls(
            id=data["id"],
            points=Decimal(data["points"]),
            reference=data["reference"],
            type=data["type"],
            unit=data["unit"],
            tolerance=Decimal(data["tolerance"]) if "tolerance" in data else None,
        )


@dataclass(frozen=True)
class Step:
    """One step of a marking scheme, and the base class of the other items that are described by a text."""

    id: str
    points: Decimal
    """The highest valid mark."""
    text: str
    partial_marks: tuple[Decimal, ...] = ()
    """The marks between 0 and `points` that the text mentions. They restrict nothing."""
    allowed_marks: tuple[Decimal, ...] = ()
    """The only valid marks, in ascending order. If it is empty, any mark from 0 to `points` is valid."""
    best_of: str = ""
    """The name of a group of steps in one scheme, of which only the highest mark counts."""

    kind: ClassVar[str] = "step"
    is_penalty: ClassVar[bool] = False
    """Whether a higher mark lowers the score."""

    def dump(self) -> dict[str, Any]:
        data = {"id": self.id, "points": self.points, "text": self.text, "partial_marks": self.partial_marks}
        optional = {"allowed_marks": self.allowed_marks, "best_of": self.best_of}
        kind = {} if self.kind == Step.kind else {"kind": self.kind}
        return data | kind | {key: value for key, value in optional.items() if value}

    @classmethod
    def load(cls, data: dict[str, Any], **fields: Any) -> Self:
        return cls(
            id=data["id"],
            points=Decimal(data["points"]),
            text=data["text"],
            partial_marks=tuple(map(Decimal, data["partial_marks"])),
            allowed_marks=tuple(map(Decimal, data.get("allowed_marks", ()))),
            best_of=data.get("best_of", ""),
            **fields,
        )


@dataclass(frozen=True)
class Deduction(Step):
    """A fault that a scheme penalizes. Its mark is the amount that is subtracted from the steps' sum."""

    kind = "deduction"
    is_penalty = True


@dataclass(frozen=True, kw_only=True)
class Cap(Step):
    """A condition under which a scheme gives at most `limit`. Its mark is 1 if the condition holds, and otherwise 0."""

    points: Decimal = Decimal(1)
    allowed_marks: tuple[Decimal, ...] = (ZERO, Decimal(1))
    limit: Decimal

    kind = "cap"
    is_penalty = True

    def dump(self) -> dict[str, Any]:
        return super().dump() | {"limit": self.limit}

    @classmethod
    def load(cls, data: dict[str, Any], **fields: Any) -> Self:
        return super().load(data, limit=Decimal(data["limit"]), **fields)


@dataclass(frozen=True)
class Total(Step):
    """A solution's score as a single mark. Its id is TOTAL_ID, and its `points` are the problem's full mark."""

    kind = "total"


def load_scheme_item(data: dict[str, Any]) -> Step:
    """Build a step, deduction or cap from the result of its `dump` method."""
    classes: dict[str, type[Step]] = {item_class.kind: item_class for item_class in (Step, Deduction, Cap)}
    return classes[data.get("kind", Step.kind)].load(data)


@dataclass(frozen=True)
class Options:
    """The options of a multiple-choice problem.

    As an item, its "mark" is the number of the option that the solution's answer equals, or 0 for none of them. It
    earns no points, but is agreed, disputed and ruled on like any other mark.
    """

    values: tuple[str, ...]
    key: int
    """The 1-based number of the correct option."""
    standalone: bool
    """Whether the problem can be solved without seeing the options."""
    lettered: bool = False
    """Whether the labels are A, B, ... instead of 1, 2, ... One option's text may refer to another's label."""

    id: ClassVar[str] = "option"
    kind: ClassVar[str] = "option"
    points: ClassVar[Decimal] = ZERO

    def label(self, number: int) -> str:
        """Return the label of the option with the 1-based `number`, such as "B" or "2"."""
        return chr(ord("A") + number - 1) if self.lettered else str(number)

    def dump(self) -> dict[str, Any]:
        return {"values": self.values, "key": self.key, "standalone": self.standalone, "lettered": self.lettered}

    @classmethod
    def load(cls, data: dict[str, Any]) -> Self:
        values = tuple(data["values"])
        return cls(values=values, key=data["key"], standalone=data["standalone"], lettered=data["lettered"])


Item = AnswerPart | Step | Options
Scheme = tuple[Step, ...]
"""A marking scheme's steps, deductions and caps, in the order of display."""
