"""The methods page: how the marks were made, what is unfinished, and how to verify the results."""

from collections.abc import Iterator
from typing import Any

from benchmarks.exam import Exam
from benchmarks.metrics.agreement import compute_agreement, compute_krippendorff_alpha
from benchmarks.metrics.results import Scope
from benchmarks.registry import get_imported_cutoffs_source
from benchmarks.reports.formatting import describe_coverage, format_count, sort_in_paper_order
from grading.audit.events import EventKind
from grading.exports.site.addresses import build_problem_path, build_scope_fragment
from grading.exports.site.archive import ARCHIVE_PATH, PublishedArchive
from grading.exports.site.site import Site
from grading.exports.site.solution_views import GRADE_METHODS
from grading.exports.site.statistics import GradingStatistics
from grading.markup.render import render

OUTCOME_LABELS = {
    "agreement": "Final: the graders agreed",
    "ruling": "Final: an adjudicator ruled",
    "one grade": "Final: graded once",
    "no answer": "Final: recorded as no answer, which scores zero",
    "disputed": "Not final: waiting for a ruling",
    "open": "Not final: lacking a grade",
}


def _build_verify_command(site: Site, archive: PublishedArchive) -> str:
    """Return the shell commands that verify `archive`, in the directory that holds its files."""
    summary, name = site.export.summary, ARCHIVE_PATH.rpartition("/")[2]
    join_command = f"cat {name}.[0-9]* > {name}\n" if archive.paths[1:] else ""
    return f"{join_command}olygrade verify {name} --signer {summary['signer']} --fingerprint {summary['fingerprint']}"


def _iter_partial_metrics(site: Site) -> Iterator[dict[str, Any]]:
    for result in site.export.ledger.results.models:
        metrics = {Scope("exam", exam): exam_result.bounds for exam, exam_result in result.exams.items()}
        if result.avg_at_k:
            metrics |= {Scope("figure", name): bounds for name, bounds in result.avg_at_k.metrics.items()}
        for scope, bounds in metrics.items():
            if not bounds.final:
                url = f"{site.history.model_ids.build_model_path(result.model)}#{build_scope_fragment(scope)}"
                yield {"model": result.model, "scope": scope, "url": url, "coverage": describe_coverage(bounds)}


def _iter_withdrawals(site: Site) -> Iterator[dict[str, Any]]:
    for withdrawal in site.history.withdrawals.values():
        counts = withdrawal.counts_by_model_id
        yield {
            "at": withdrawal.at,
            "subject": format_count(counts.total(), withdrawal.noun),
            "models": [site.history.model_ids.names_by_id[model_id] for model_id in counts],
            "reason": site.disclosure.redact_remark(withdrawal.reason),
        }


def _get_cutoffs_source(site: Site, exam: Exam) -> str:
    source = site.export.ledger.cutoffs_sources.get(exam.id)
    return site.disclosure.redact_label(source) if source else get_imported_cutoffs_source(exam)


def write_methods_page(site: Site, statistics: GradingStatistics, archive: PublishedArchive) -> None:
    ledger, disclosure, history, pairs = site.export.ledger, site.disclosure, site.history, statistics.grader_pairs
    scored_exams = sort_in_paper_order(ledger.results.exams)
    site.write_page(
        "methods.html",
        "methods.html",
        summary=site.export.summary,
        ledger=ledger,
        disclosure=disclosure,
        archive=archive,
        verify_command=_build_verify_command(site, archive),
        first_event_at=history.first_event_at,
        partial_metrics=list(_iter_partial_metrics(site)),
        is_sampled=bool(history.event_counts[EventKind.SAMPLE_DRAWN]),
        statistics=statistics,
        outcomes=[(label, statistics.outcome_counts[name]) for name, label in OUTCOME_LABELS.items()],
        grade_methods=[(label, statistics.method_counts[name]) for name, label in GRADE_METHODS.items()],
        people=[
            (disclosure.people[person], statistics.grade_counts[person], statistics.ruling_counts[person])
            for person in sorted(statistics.grade_counts.keys() | statistics.ruling_counts.keys())
        ],
        grade_count=statistics.grade_counts.total(),
        ruling_count=statistics.ruling_counts.total(),
        agreement=compute_agreement(pairs),
        alpha=compute_krippendorff_alpha(pairs),
        judges=[(disclosure.redact_label(name), judge) for name, judge in sorted(statistics.judges.items())],
        guidance=render(disclosure.redact_remark(ledger.guidance)),
        exams=[(exam, _get_cutoffs_source(site, exam)) for exam in scored_exams],
        scoring_rules={problem.scoring.value for problem in ledger.problems.values() if problem.measure == "points"},
        has_avg_at_k=bool(ledger.results.ranked_avg_at_k),
        corrections=[
            (correction, build_problem_path(correction.problem), disclosure.redact_remark(correction.reason))
            for correction in history.corrections
        ],
        withdrawals=list(_iter_withdrawals(site)),
        reopening_count=history.event_counts[EventKind.SOLUTION_REOPENED],
        appeal_count=history.event_counts[EventKind.SOLUTION_APPEALED],
        rename_count=history.event_counts[EventKind.MODEL_RENAMED],
    )
