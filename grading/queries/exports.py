"""The options of an export, and the files of finished exports."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from django.db.models import QuerySet

from benchmarks.errors import InputError, quote_value
from benchmarks.text import sanitize_file_name
from grading.exceptions import NotFound
from grading.models import Campaign, Job, Solution
from grading.queries.solutions import SolutionFilter

FORMATS = {
    "zip": "Signed archive",
    "xlsx": "Workbook",
    "pdf": "Printable score sheets",
    "dataset": "Dataset",
    "site": "Public site",
}


@dataclass(frozen=True)
class ExportOptions:
    """The format and scope of an export."""

    format: str = "zip"
    pseudonyms: bool = False
    documents: bool = True
    """Whether a ZIP archive includes the workbook and the PDFs."""
    model: str = ""
    exam: str = ""
    problem_texts: bool = True
    solution_texts: bool = True
    """Only a site can leave out the problems' or the solutions' texts."""
    full_history: bool = False
    """As in `SiteOptions`. An archive on its own always has the whole log."""

    def dump(self) -> dict[str, Any]:
        """Return the options under the keys of `Job.arguments` and the API request."""
        return {
            "format": self.format,
            "pseudonyms": self.pseudonyms,
            "documents": self.documents,
            "model": self.model,
            "exam": self.exam,
            "problem_texts": self.problem_texts,
            "solution_texts": self.solution_texts,
            "full_history": self.full_history,
        }

    @classmethod
    def load(cls, data: dict[str, Any]) -> Self:
        return cls(
            format=data["format"],
            pseudonyms=data["pseudonyms"],
            documents=data["documents"],
            model=data["model"],
            exam=data["exam"],
            problem_texts=data.get("problem_texts", True),  # A job that an earlier release queued lacks these.
            solution_texts=data.get("solution_texts", True),
            full_history=data.get("full_history", False),
        )

    def select_solutions(self, campaign: Campaign) -> QuerySet[Solution]:
        return SolutionFilter(campaign, model=self.model, exam=self.exam).rows

    def validate(self, campaign: Campaign) -> None:
        """Raise InputError if the options are invalid, or select no solution in `campaign` for a PDF."""
        if self.format not in FORMATS:
            raise InputError(f"The format must be one of {', '.join(FORMATS)}, not {quote_value(self.format)}.")
        if self.format != "site" and not (self.problem_texts and self.solution_texts):
            raise InputError("Only a site can leave out the problems' or the solutions' texts.")
        if self.format != "pdf":
            if self.model or self.exam:
                raise InputError("Only a PDF can be limited to a model or an exam.")
            return
        if not self.select_solutions(campaign).exists():
            model_clause, exam_clause = (
                self.model and f" by {quote_value(self.model)}",
                self.exam and f" to {quote_value(self.exam)}",
            )
            raise InputError(
                f"The campaign has no solution{model_clause}{exam_clause}, so there is no score sheet to print."
            )

    def build_file_name(self, campaign: Campaign) -> str:
        """Return the download file name for this export of `campaign`."""
        parts = [campaign.name, self.model, self.exam]
        is_zipped = self.format in ("dataset", "site")
        suffixes = {
            "data": self.format == "zip" and not self.documents,
            self.format: is_zipped,
            "pseudonyms": self.pseudonyms,
            "no-problem-texts": not self.problem_texts,
            "no-solution-texts": not self.solution_texts,
            "full-history": self.format == "site" and self.full_history,
        }
        parts += [suffix for suffix, applies in suffixes.items() if applies]
        extension = "zip" if is_zipped else self.format
        return "_".join(sanitize_file_name(part)[:40] for part in parts if part) + f".{extension}"


def get_export_file(campaign: Campaign, job_id: int) -> tuple[Path, str]:
    """Return the path and the download name of the file that export job `job_id` wrote."""
    job = campaign.jobs.filter(pk=job_id, kind="export", state=Job.State.DONE).first()
    if not job or not (path := job.directory / job.result["file"]).is_file():
        raise NotFound("This export is not ready, or is no longer kept.")
    return path, job.result["name"]
