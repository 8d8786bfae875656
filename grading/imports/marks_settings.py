"""The options of a marks import."""

from dataclasses import dataclass
from typing import Any, Self

from benchmarks.errors import InputError
from benchmarks.text import check_encoding, clean_name


@dataclass(frozen=True)
class MarksImportSettings:
    """Whose marks a file holds, and how to read it."""

    grader: str | None = None
    judge: str | None = None
    regraded: bool = False
    encoding: str | None = None
    new_grader: bool = False
    """The lead has confirmed that `grader`, who is not a member, is another person than every member."""
    trial: bool = False
    """The suggestions of `judge` do not change the pre-fill."""

    def __post_init__(self) -> None:
        if bool(self.grader) == bool(self.judge):
            raise InputError("Say whose marks these are: name either a grader or a judge.")
        if self.trial and self.grader:
            raise InputError("A trial holds a judge's marks, not a grader's.")
        _ = self.name
        check_encoding(self.encoding)

    @property
    def name(self) -> str:
        return clean_name(self.grader or self.judge, "grader's name" if self.grader else "judge's label")

    def serialize(self) -> dict[str, Any]:
        """Return the form that `Job.arguments` stores. Its keys are a stored format, and never change."""
        return {
            "grader": self.grader,
            "judge": self.judge,
            "regraded": self.regraded,
            "encoding": self.encoding,
            "new_grader": self.new_grader,
            "trial": self.trial,
        }

    @classmethod
    def deserialize(cls, stored: dict[str, Any]) -> Self:
        return cls(
            grader=stored.get("grader"),
            judge=stored.get("judge"),
            regraded=stored.get("regraded", False),
            encoding=stored.get("encoding"),
            new_grader=stored.get("new_grader", False),
            trial=stored.get("trial", False),
        )
