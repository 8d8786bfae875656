"""The files of an export that are derived from its log. The writer stores these lines; `verify` compares with them."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from benchmarks.errors import ErrorContext
from benchmarks.reports.formats import iter_csv_lines
from grading.audit.estimates import compute_logged_estimates
from grading.audit.replay import ReplayedCampaign
from grading.exports.format_1 import Cells as Cells
from grading.exports.format_1 import People as People
from grading.exports.formats import ExportFormat

MANIFEST = "manifest.json"
SIGNATURE = "manifest.sig"
SIGNER = "signer.pem"
LOG = "audit.jsonl"
PROBLEMS = "problems.jsonl"
SOLUTIONS = "solutions.jsonl"
PEOPLE = "people.json"
FIGURES = "figures/"
TEXTS_WITH_NAMES = "texts_with_names"
"""The key under which a pseudonymous manifest lists the free texts of the log that name a member."""


def build_summary(ledger: ReplayedCampaign, export_format: ExportFormat) -> dict[str, Any]:
    """Return the manifest's fields that describe the campaign."""
    return {
        "format": export_format.number,
        "campaign": ledger.name,
        "notice": ledger.notice,
        "final": export_format.is_final(ledger.results),
        "solutions": len(ledger.solutions),
        "events": ledger.chain.length,
        "as_of": ledger.last_event_at,
        "fingerprint": ledger.chain.head,
    }


def format_pseudonym(person_id: int) -> str:
    return f"Person {person_id}"


def build_pseudonyms(ledger: ReplayedCampaign) -> People:
    return {person: format_pseudonym(person) for person in sorted(ledger.person_ids)}


def collect_image_digests(ledger: ReplayedCampaign) -> set[str]:
    return {
        figure.digest for problem in ledger.problem_versions.values() for figure in problem.figures if figure.digest
    }


def build_result_tables(ledger: ReplayedCampaign, export_format: ExportFormat) -> dict[str, Iterator[Cells]]:
    return {name: build_rows(ledger.results) for name, build_rows in export_format.result_tables.items()}


def build_derived_files(
    ledger: ReplayedCampaign, people: People, export_format: ExportFormat
) -> dict[str, Iterable[str]]:
    """Return the lines of each CSV and JSON file that is computed from the log, by file name."""
    tables = {name: build_rows(ledger, people) for name, build_rows in export_format.solution_tables.items()}
    tables |= build_result_tables(ledger, export_format)
    with ErrorContext(LOG):
        estimates = compute_logged_estimates(ledger)
    results = export_format.serialize_results(ledger.results, export_format.is_final(ledger.results))
    return {
        **{f"{name}.csv": iter_csv_lines(table) for name, table in tables.items()},
        "results.json": iter_json_lines(results),
        **({"estimates.json": iter_json_lines(export_format.serialize_estimates(estimates))} if estimates else {}),
        PEOPLE: iter_json_lines(people),
    }


def iter_json_lines(value: object) -> Iterator[str]:
    return (line + "\n" for line in json.dumps(value, ensure_ascii=False, indent=1).split("\n"))
