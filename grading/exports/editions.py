"""Proves that one export continues another, and lists the metrics that changed between them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from benchmarks.errors import InputError
from benchmarks.metrics.aggregation import ProblemTally
from benchmarks.metrics.results import ModelResult, Results, Scope
from benchmarks.reports.formats import to_single_line
from benchmarks.reports.formatting import format_count, format_range, get_decimal_places
from grading.audit.events import EventKind
from grading.exports.contents import LOG
from grading.exports.verify import VerifiedExport, format_verification, open_verified_export

CAUSE_NOUNS = {
    EventKind.PROBLEM_CORRECTED: "correction",
    EventKind.CORRECTION_REVERTED: "reverted correction",
    EventKind.SOLUTIONS_ADDED: "added solution",
    EventKind.SOLUTIONS_WITHDRAWN: "withdrawn solution",
    EventKind.NO_ANSWER_RECORDED: "recorded zero",
    EventKind.NO_ANSWER_REMOVED: "removed zero",
    EventKind.GRADE_MADE: "grade",
    EventKind.GRADES_WITHDRAWN: "withdrawn grade",
    EventKind.RULING_MADE: "ruling",
    EventKind.SOLUTION_REOPENED: "reopening",
    EventKind.SOLUTION_APPEALED: "appeal",
}
"""The kinds of event that can change the scores of particular problems."""
REPORTED_GROUPS = ("exam", "modality", "field", "figure")
ABSENT = "absent"

type Causes = Counter[tuple[str, str]]
"""Event counts by noun and reason."""


class MetricChange(NamedTuple):
    model: str
    metric: str
    before: str
    after: str
    causes: list[str]


class Extension(NamedTuple):
    """The summaries of two exports, and what changed from the `earlier` to the `later`."""

    earlier: dict[str, Any]
    later: dict[str, Any]
    renamed_models: dict[str, str]
    changes: list[MetricChange]


def verify_extension(path: Path, earlier_path: Path, fingerprint: str = "", signer: str = "") -> Extension:
    """Verify both exports, and raise InputError unless the one at `path` continues the one at `earlier_path`.

    `fingerprint` and `signer` are those expected of the later export. Without `signer`, both need the same signer.
    """
    with open_verified_export(earlier_path) as earlier, open_verified_export(path, fingerprint, signer) as later:
        log = later.archive.iter_lines(LOG)
        if cause := _find_divergence(earlier, later, log) or (not signer and _find_signer_change(earlier, later)):
            raise InputError(f"{path.name} does not extend {earlier_path.name}: {cause}")
        index = _CauseIndex((model.model for model in earlier.ledger.results.models), log)
    changes = list(_iter_changes(earlier.ledger.results, later.ledger.results, index))
    renamed_models = {old: new for old, new in index.later_names.items() if new and new != old}
    return Extension(earlier.summary, later.summary, renamed_models, changes)


def format_extension(extension: Extension) -> str:
    earlier, later, renamed_models, changes = extension
    lines = [
        f"It extends the export with the fingerprint {earlier['fingerprint']}: all its {earlier['events']:,} events "
        f"are unchanged, and {later['events'] - earlier['events']:,} follow them.",
        *(f"Renamed: {old} -> {new}" for old, new in renamed_models.items()),
    ]
    # An export's own text must not forge a line of the report.
    lines = list(map(to_single_line, lines))
    for model, metric, before, after, causes in changes:
        lines.append(to_single_line(f"{model}, {metric}: {before} -> {after}"))
        lines += [f"  {to_single_line(cause)}" for cause in causes]
    return "\n".join([format_verification(later), *lines, *([] if changes else ["No score or medal changed."])])


def _find_divergence(earlier: VerifiedExport, later: VerifiedExport, later_log: Iterator[str]) -> str:
    """Consume the lines of `later_log` that `earlier` also has. Return why they are not all of its lines, or ""."""
    earlier_count, later_count = earlier.summary["events"], later.summary["events"]
    pairs = zip(earlier.archive.iter_lines(LOG), islice(later_log, earlier_count), strict=False)
    for number, (earlier_line, later_line) in enumerate(pairs, 1):
        if earlier_line.removesuffix("\n") != later_line.removesuffix("\n"):
            return f"event {number} differs, so {'the log was rewritten' if number > 1 else 'it is another campaign'}"
    if later_count < earlier_count:
        return f"its log ends after event {later_count:,} of {earlier_count:,}; name the later export first"
    return ""


def _find_signer_change(earlier: VerifiedExport, later: VerifiedExport) -> str:
    if (signer := later.summary["signer"]) == earlier.summary["signer"]:
        return ""
    return f"its log continues that one, but another key signed it. If you trust that key, pass --signer {signer}"


class _CauseIndex:
    """The events in `lines` that can change a metric, by what they concern. `models` are the names before them."""

    def __init__(self, models: Iterable[str], lines: Iterable[str]) -> None:
        self.later_names: dict[str, str | None] = {model: model for model in models}
        """None for a withdrawn model whose name another model has taken."""
        self._by_model: dict[str | None, dict[str, Causes]] = defaultdict(lambda: defaultdict(Counter))
        self._by_problem: dict[str, Causes] = defaultdict(Counter)
        self.cutoffs_sources: dict[str, str] = {}
        self.has_policy_change = False
        for event in map(orjson.loads, lines):
            self._add_event(event["kind"], event["data"])

    def _add_event(self, kind: EventKind, data: dict[str, Any]) -> None:
        if kind == EventKind.MODEL_RENAMED:
            self._rename_model(data["old"], data["new"])
        elif kind == EventKind.CUTOFFS_SET:
            self.cutoffs_sources[data["exam"]] = data["source"]
        elif kind == EventKind.POLICY_SET:
            self.has_policy_change = True
        elif kind in CAUSE_NOUNS:
            cause = CAUSE_NOUNS[kind], str(data.get("reason", ""))
            if "problem" in data:
                self._by_problem[data["problem"]][cause] += 1
                return
            for problem, model, *_ in data["solutions"] if "solutions" in data else [data["solution"]]:
                self._by_model[model][problem][cause] += 1

    def _rename_model(self, old: str, new: str) -> None:
        for source, target in ((new, None), (old, new)):
            for problem, causes in self._by_model.pop(source, {}).items():
                self._by_model[target][problem] += causes
            self.later_names = {key: target if name == source else name for key, name in self.later_names.items()}

    def describe_causes(self, model: str | None, problem: str) -> str:
        causes = self._by_problem[problem] + self._by_model[model][problem]
        texts = [
            format_count(count, noun) + (f' ("{reason}")' if reason else "") for (noun, reason), count in causes.items()
        ]
        return ", ".join(texts) or ("a change of the share graded twice" if self.has_policy_change else "")


def _iter_changes(earlier: Results, later: Results, index: _CauseIndex) -> Iterator[MetricChange]:
    unmatched = {model.model: model for model in later.models}
    pairs: list[tuple[str | None, ModelResult | None, ModelResult | None]] = []
    for model in earlier.models:
        name = index.later_names[model.model]
        pairs.append((name, model, unmatched.pop(name or "", None)))
    for name, before, after in [*pairs, *((name, None, model) for name, model in unmatched.items())]:
        scopes_before, scopes_after = before.scopes if before else {}, after.scopes if after else {}
        for scope in scopes_before | scopes_after:
            if scope.by not in REPORTED_GROUPS:
                continue
            (old_value, old_text), (new_value, new_text) = _get_metric(before, scope), _get_metric(after, scope)
            if old_value == new_value:
                continue
            causes = []
            if scope.by == "exam" and scope.category in index.cutoffs_sources:
                causes.append(f'The cutoffs were set ("{index.cutoffs_sources[scope.category]}")')
            if scope.by == "exam" or scope == Scope("figure", "all"):
                problems = _list_changed_problems(scopes_before.get(scope, []), scopes_after.get(scope, []))
                causes += [f"{key}: {text}" for key in problems if (text := index.describe_causes(name, key))]
            label = name or f"{before.model if before else ''} (withdrawn)"
            yield MetricChange(label, scope.label, old_text, new_text, causes)


def _get_metric(model: ModelResult | None, scope: Scope) -> tuple[object, str]:
    """Return the exact value of a metric, to compare, and its text."""
    if not model or scope not in model.scopes:
        return None, ABSENT
    if scope.by == "exam":
        result = model.exams[scope.category]
        medal = f" ({result.medal_label})" if result.exam.cutoffs else ""
        return (result.bounds.low, result.bounds.high, result.medal), result.display + medal
    if model.avg_at_k and scope.by == "figure":
        bounds = model.avg_at_k.metrics[scope.category]
    else:
        bounds = model.mns[scope.by][scope.category]
    return (bounds.low, bounds.high), format_range(bounds, get_decimal_places(scope))


def _list_changed_problems(before: Iterable[ProblemTally], after: Iterable[ProblemTally]) -> list[str]:
    old, new = ({problem.id: (problem.full_mark, tally) for problem, tally in cells} for cells in (before, after))
    return [key for key in old | new if old.get(key) != new.get(key)]
