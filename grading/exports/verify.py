"""Verifies that an export is internally consistent. It reads only the zip file."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import IO, Any, NamedTuple

import orjson

from benchmarks.errors import InputError, format_list
from benchmarks.exam import Problem, SolutionKey
from benchmarks.files import open_zip
from benchmarks.metrics.results import dump_judge_counts
from benchmarks.progress import ProgressTracker
from benchmarks.reports.formats import to_single_line
from benchmarks.reports.formatting import format_judge_counts
from benchmarks.text import digest, parse_json
from grading.audit.replay import ReplayedCampaign
from grading.exports import contents, signing
from grading.exports.archive_reader import ArchiveReader, hash_file, wrap_file_errors
from grading.exports.contents import LOG, MANIFEST, PEOPLE, PROBLEMS, SIGNATURE, SIGNER, SOLUTIONS, People
from grading.exports.documents import WORKBOOK, get_renderer_versions, render_documents
from grading.exports.formats import ExportFormat, get_export_format

MAX_EXPANDED_BYTES = 64 * 2**30


class VerifiedExport(NamedTuple):
    summary: dict[str, Any]
    ledger: ReplayedCampaign
    people: People
    archive: ArchiveReader


@contextmanager
def open_verified_export(
    path: Path, fingerprint: str = "", signer: str = "", progress: ProgressTracker | None = None
) -> Iterator[VerifiedExport]:
    """Verify the export at `path`, and yield it with its archive open. Raise InputError for the first inconsistency.

    If `fingerprint` or `signer` is given, the export's must equal it.
    """
    with ExitStack() as stack:
        try:
            with wrap_file_errors(path.name):
                archive = ArchiveReader(stack.enter_context(open_zip(path, MAX_EXPANDED_BYTES)))
                export = _Verifier(archive, progress or ProgressTracker()).run(fingerprint, signer)
        except InputError as error:
            raise InputError(to_single_line(str(error))[:2000]) from None
        yield export


def verify_export(
    path: Path, fingerprint: str = "", signer: str = "", progress: ProgressTracker | None = None
) -> dict[str, Any]:
    """Return the summary of `open_verified_export`."""
    with open_verified_export(path, fingerprint, signer, progress) as export:
        return export.summary


def format_verification(summary: dict[str, Any]) -> str:
    """Format the `summary` that `verify_export` returns as a report for the user."""
    lines = [
        f"Verified: {summary['campaign']} ({'final' if summary['final'] else 'partial'}). Every mark, score "
        f"and medal of its {summary['solutions']:,} solutions follows from its log of {summary['events']:,} events.",
        summary["notice"] and f"Notice: {summary['notice']}",
        format_judge_counts({judge["name"]: judge["solutions"] for judge in summary.get("judges", ())}),
    ]
    if summary.get("final_overstated"):  # Absent from the stored results of older jobs.
        lines.append(
            f'Its files say "final", but it is partial: Among-Choices and the distractor rate are still ranges, '
            f"which format {summary['format']} did not count. Their bounds are in avg_at_k.csv."
        )
    if unchecked := summary["documents_unchecked"]:
        lines.append(
            f"Not checked against the log: {format_list(unchecked, 3)}. Other versions of the libraries drew "
            "them, so only "
            "the signature vouches for them. Take figures from the CSV files."
        )
    lines += [f"Signer: {summary['signer']}", f"Fingerprint: {summary['fingerprint']}"]
    # An export's own text must not forge a line of the report, or inject terminal escape sequences.
    return "\n".join(to_single_line(line) for line in lines if line)


def _check_expected(label: str, actual: str, expected: str) -> None:
    if expected and expected.strip().lower() != actual:
        raise InputError(f"its {label} is {actual}, not the expected {expected.strip()}")


def _hash_workbook_parts(workbook: IO[bytes]) -> list[tuple[str, str]]:
    """Return the name and digest of each decompressed part, because zlib builds compress the same bytes differently."""
    with open_zip(workbook, MAX_EXPANDED_BYTES) as book:  # type: ignore[arg-type]
        return sorted((part.filename, hash_file(book.open(part))) for part in book.infolist())


class _Verifier:
    export_format: ExportFormat
    """Set by `run`, from the manifest."""

    def __init__(self, archive: ArchiveReader, progress: ProgressTracker) -> None:
        self.archive, self.progress = archive, progress

    def run(self, fingerprint: str, signer: str) -> VerifiedExport:
        """Check the contents first, because the digests and the signature can only show that something changed."""
        archive = self.archive
        with wrap_file_errors(MANIFEST):
            if MANIFEST not in archive.names:
                raise InputError("the file is missing, so this is not an Olygrade export")
            manifest = parse_json(archive.read(MANIFEST).decode())
            self.export_format = get_export_format(manifest["format"])
            manifest_digests, event_count = dict(manifest.pop("files")), int(manifest["events"])
            options = {"pseudonyms": bool(manifest["pseudonyms"]), "drawn_with": manifest["drawn_with"]}
            if options["pseudonyms"] and self.export_format.lists_texts_with_names:
                manifest.pop(contents.TEXTS_WITH_NAMES, None)
        if missing := [name for name in [*manifest_digests, SIGNATURE, SIGNER] if name not in archive.names]:
            raise InputError(f"{format_list(missing)} is missing")
        if extra := list(archive.names - Counter({*manifest_digests, MANIFEST, SIGNATURE, SIGNER})):
            raise InputError(f"{format_list(extra)} is extra: the manifest does not list it")
        with wrap_file_errors(SIGNER):
            key = signing.read_public_key(archive.read(SIGNER))
        _check_expected("signer", signing.compute_fingerprint(key), signer)
        ledger = self.replay_log(event_count)
        with wrap_file_errors(LOG):
            summary = (
                contents.build_summary(ledger, self.export_format)
                | options
                | {"signer": signing.compute_fingerprint(key)}
            )
        for name in sorted(summary.keys() | manifest.keys(), key=lambda name: (name != "fingerprint", name)):
            if manifest.get(name) != (value := summary.get(name)):
                raise InputError(f'the manifest says "{name}" is {manifest.get(name)}, but the export gives {value}')
        _check_expected("fingerprint", ledger.chain.head, fingerprint)
        people = self.load_people(ledger, options["pseudonyms"])
        for name, expected in contents.build_derived_files(ledger, people, self.export_format).items():
            with wrap_file_errors(name):
                self.compare_lines(name, expected)
        with wrap_file_errors(SOLUTIONS):
            self.verify_solutions(ledger, 0.5 if options["drawn_with"] else 1)
        self.verify_images(ledger)
        unchecked = self.verify_documents(ledger, people, options["drawn_with"]) if options["drawn_with"] else []
        for name in manifest_digests:
            if name not in archive.digests:
                raise InputError(f"{name}: the log records no such file")
            if archive.digests[name] != manifest_digests[name]:
                raise InputError(f"{name}: it does not match its digest in the manifest")
        with wrap_file_errors(SIGNATURE):
            signing.check_signature(key, archive.read(SIGNATURE), archive.read(MANIFEST))
        is_final = ledger.results.final
        finality = {"final": is_final, "final_overstated": summary["final"] and not is_final}
        summary |= {"judges": dump_judge_counts(ledger.prefill_counts)}
        return VerifiedExport(summary | finality | {"documents_unchecked": unchecked}, ledger, people, archive)

    def replay_log(self, event_count: int) -> ReplayedCampaign:
        with wrap_file_errors(PROBLEMS):
            lines = (line.removesuffix("\n") for line in self.archive.iter_lines(PROBLEMS))
            problems = {digest(line): Problem.load(parse_json(line)) for line in lines}

        def find_problem(version: str) -> Problem:
            if version not in problems:
                raise InputError(f"a problem of this exam is changed or missing in {PROBLEMS}")
            return problems[version]

        with wrap_file_errors(LOG):
            log = self.progress.track_stage(self.archive.iter_lines(LOG), event_count, 0.2)
            ledger = ReplayedCampaign((line.removesuffix("\n") for line in log), find_problem)
            if ledger.chain.length < event_count:
                raise InputError(f"it is cut off after event {ledger.chain.length}; the manifest counts {event_count}")
        if unused := problems.keys() - ledger.problem_versions.keys():
            raise InputError(f"{PROBLEMS}: the log never adds this {problems[min(unused)].id}")
        return ledger

    def load_people(self, ledger: ReplayedCampaign, pseudonyms: bool) -> People:
        with wrap_file_errors(PEOPLE):
            if pseudonyms:
                return contents.build_pseudonyms(ledger)
            names = parse_json(self.archive.read(PEOPLE).decode())
            return {person: str(names[str(person)]) for person in sorted(ledger.person_ids)}

    def compare_lines(self, name: str, expected_lines: Iterable[str]) -> None:
        for line_number, (actual, expected) in enumerate(
            zip_longest(self.archive.iter_lines(name), expected_lines, fillvalue=""), 1
        ):
            if actual != expected:
                raise InputError(f"line {line_number} is {actual[:300]!r}, but the log gives {expected[:300]!r}")

    def verify_solutions(self, ledger: ReplayedCampaign, progress_end: float) -> None:
        visited = bytearray(len(ledger.solutions))
        for line_number, line in enumerate(
            self.progress.track_stage(self.archive.iter_lines(SOLUTIONS), len(visited), progress_end), 1
        ):
            row = orjson.loads(line)
            key, text = SolutionKey(str(row["id"]), str(row["model"]), int(row["sample"])), row["response"]
            reasoning = row.get("reasoning", "")
            index, text_digest, reasoning_digest = ledger.solutions.locate(key)
            expected_line = self.export_format.serialize_solution(key, text, reasoning)
            if text_digest != digest(text) or visited[index] or line != expected_line:
                raise InputError(f"line {line_number} ({key}) is not the solution that the log records")
            if reasoning_digest not in (None, reasoning and digest(reasoning)):
                raise InputError(f"line {line_number} ({key}) does not have the reasoning that the log records")
            visited[index] = True
        if not all(visited):
            for (key, entry), is_present in zip(ledger.solutions.items(), visited, strict=True):
                if entry.digest and not is_present:
                    raise InputError(f"{key} is missing")

    def verify_images(self, ledger: ReplayedCampaign) -> None:
        for image_digest in sorted(contents.collect_image_digests(ledger)):
            names = [f"{contents.FIGURES}{image_digest}.{extension}" for extension in ("png", "jpeg")]
            name = next((name for name in names if name in self.archive.names), f"{contents.FIGURES}{image_digest}")
            with wrap_file_errors(name):
                if self.archive.get_digest(name) != image_digest:
                    raise InputError("it is not the figure that the log records")

    def verify_documents(self, ledger: ReplayedCampaign, people: People, renderer_versions: object) -> list[str]:
        """Render and compare each document. Return those that differ, if `renderer_versions` differ too."""
        unchecked = []
        for name, file in render_documents(ledger, people, self.export_format, self.progress):
            with wrap_file_errors(name):
                is_equal = self.archive.get_digest(name) == hash_file(file)
                if not is_equal and name == WORKBOOK:
                    is_equal = _hash_workbook_parts(self.archive.open(name)) == _hash_workbook_parts(file)
                if not is_equal and renderer_versions == get_renderer_versions():
                    raise InputError("it is not the document that the log gives")
                if not is_equal:
                    unchecked.append(name)
        return unchecked
