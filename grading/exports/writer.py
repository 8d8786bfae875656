"""Writes a campaign's audited score sheets: the signed archive, or the workbook, PDF or dataset alone."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import batched
from typing import IO, Any

from django.conf import settings

from benchmarks.exam import SolutionKey
from benchmarks.figures import get_media_type
from benchmarks.progress import ProgressTracker
from grading.audit.log_reader import iter_log_lines, open_snapshot, replay_campaign
from grading.audit.partial_replay import replay_solutions
from grading.audit.replay import ReplayedCampaign
from grading.exports import contents, signing
from grading.exports.documents import get_renderer_versions, render_documents
from grading.exports.formats import CURRENT_FORMAT
from grading.exports.free_text import compute_text_id, replace_names
from grading.exports.pdf.attempts import count_attempts, iter_attempts
from grading.exports.signed_zip import CHUNK_BYTES, encode_chunks, write_signed_zip
from grading.models import Campaign, Person, SolutionText
from grading.queries.exports import ExportOptions
from grading.queries.problems import load_image
from grading.queries.results import get_results
from grading.queries.solution_counts import count_solutions
lazy from grading.exports.dataset.writer import write_dataset
lazy from grading.exports.pdf.score_sheet import write_sheets
lazy from grading.exports.workbook import write_workbook


def write_export(
    campaign: Campaign, output: IO[bytes], options: ExportOptions | None = None, progress: ProgressTracker | None = None
) -> dict[str, Any]:
    """Write the export of `campaign` to `output`, and return the manifest's fields except `files`.

    Everything is read from one snapshot, so no lock blocks grading, and a concurrent rename or withdrawal is not seen.
    """
    with open_snapshot():
        return _write_snapshot(campaign, output, options or ExportOptions(), progress or ProgressTracker())


def _write_snapshot(
    campaign: Campaign, output: IO[bytes], options: ExportOptions, progress: ProgressTracker
) -> dict[str, Any]:
    options.validate(campaign)
    campaign = Campaign.objects.get(pk=campaign.pk)
    is_partial = bool(options.model or options.exam)
    if is_partial:
        ledger = replay_solutions(campaign, options.select_solutions(campaign), progress, 0.4)
    else:
        ledger = replay_campaign(campaign, progress, 0.2 if options.format == "zip" else 0.4)
    names = Person.objects.filter(pk__in=ledger.person_ids).order_by("id").values_list("id", "name")
    people = contents.build_pseudonyms(ledger) if options.pseudonyms else dict(names)
    summary = contents.build_summary(ledger, CURRENT_FORMAT) | {"pseudonyms": options.pseudonyms}
    if is_partial:  # These two describe the whole campaign.
        summary["final"] = CURRENT_FORMAT.is_final(get_results(campaign))
        summary["solutions"] = sum(count_solutions(campaign).values())
    if options.format == "xlsx":
        write_workbook(ledger, people, CURRENT_FORMAT, output, progress, 1)
    elif options.format == "dataset":
        write_dataset(campaign, summary, people, dict(names) if options.pseudonyms else {}, output, progress)
    elif options.format == "pdf":
        all_attempts = progress.track_stage(iter_attempts(ledger), count_attempts(ledger), 1)
        selected = (
            attempt
            for attempt in all_attempts
            if options.model in ("", attempt.result.model) and options.exam in ("", attempt.exam.id)
        )
        write_sheets(ledger, people, CURRENT_FORMAT, selected, output, compressed=True)
    else:
        key = signing.load_signing_key(settings.HOME)
        summary["signer"] = signing.compute_fingerprint(key.public_key())
        summary["drawn_with"] = get_renderer_versions() if options.documents else None
        fields = dict(summary)
        # Without the names, `publish` could not tell which comments have one.
        if options.pseudonyms and CURRENT_FORMAT.lists_texts_with_names:
            texts = replace_names(iter_log_lines(campaign), dict(names))
            fields[contents.TEXTS_WITH_NAMES] = sorted(map(compute_text_id, texts))
        write_signed_zip(output, _iter_files(campaign, ledger, people, options, progress), fields, key)
    return summary


def _iter_files(
    campaign: Campaign,
    ledger: ReplayedCampaign,
    people: contents.People,
    options: ExportOptions,
    progress: ProgressTracker,
) -> Iterator[tuple[str, Iterable[bytes]]]:
    solutions = progress.track_stage(
        _iter_solution_lines(campaign, ledger), len(ledger.solutions), 0.5 if options.documents else 1
    )
    texts: dict[str, Iterable[str]] = {
        **contents.build_derived_files(ledger, people, CURRENT_FORMAT),
        contents.LOG: (line + "\n" for line in iter_log_lines(campaign)),
        contents.PROBLEMS: (problem.json + "\n" for problem in ledger.problem_versions.values()),
        contents.SOLUTIONS: solutions,
    }
    yield from ((name, encode_chunks(lines)) for name, lines in texts.items())
    for digest in sorted(contents.collect_image_digests(ledger)):
        image = load_image(digest)
        yield f"{contents.FIGURES}{digest}.{get_media_type(image).removeprefix('image/')}", [image]
    if options.documents:
        for name, file in render_documents(ledger, people, CURRENT_FORMAT, progress):
            yield name, iter(partial(file.read, CHUNK_BYTES), b"")


def _iter_solution_lines(campaign: Campaign, ledger: ReplayedCampaign) -> Iterator[str]:
    """Yield the lines of solutions.jsonl. Texts are fetched separately, so that the database does not sort them."""
    queryset = (
        campaign.solutions.exclude(text=None).order_by("id").values_list("problem__key", "model", "sample", "text")
    )
    rows = ((SolutionKey(*row[:3]), row[3]) for row in queryset.iterator())
    logged = (row for row in rows if ledger.solutions.locate(row[0])[1])  # The rest came after the snapshot.
    for batch in batched(logged, 200):
        stored = SolutionText.objects.filter(pk__in=[pk for _, pk in batch]).values_list("id", "body", "reasoning")
        texts = {pk: (body, reasoning) for pk, body, reasoning in stored}
        yield from (CURRENT_FORMAT.serialize_solution(key, *texts[pk]) for key, pk in batch)
