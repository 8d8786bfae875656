"""Merges the findings of the rules and the judge into one suggestion."""

from collections.abc import Mapping

from benchmarks.answers import AnswerCheck, CheckResult
from benchmarks.exam import AnswerPart, Options
from benchmarks.marks import format_mark
from benchmarks.text import sanitize_text
from grading.actions.suggestions import build_suggestion
from grading.llm.answer_checks import CopiedAnswer, check_copied_answers, find_rejected_formulas
from grading.llm.response_parser import Finding
from grading.models import Solution, Suggestion
from grading.queries.judges import RULES_JUDGE
from grading.queries.problems import load_solution_problem


def _build_rule_findings(check_result: CheckResult) -> dict[str, Finding]:
    findings = {}
    for item, mark in check_result.marks.items():
        check = check_result.parts.get(item) or next(
            iter(check_result.parts.values())
        )  # The option uses the only answer part.
        findings[item] = Finding(
            mark, sanitize_text(check.reason), check.span and list(check.span), not check.ambiguous
        )
    return findings


def _format_disagreement(item: str, rule_reason: str, judge_finding: Finding) -> str:
    judge_result = f"{'reads option' if item == Options.id else 'gives'} {format_mark(judge_finding.mark)}"
    return f"By the rules: {rule_reason} But the judge {judge_result}: {judge_finding.reason}"


def _merge_findings(item: str, rule_finding: Finding, judge_finding: Finding, *, is_rejected_formula: bool) -> Finding:
    """Merge the judge's finding for `item` with the one that the rules made from their own extraction.

    If they differ, use the rules' mark, which is immune to prompt injection, unless `is_rejected_formula`.
    """
    if rule_finding.mark == judge_finding.mark:
        return judge_finding._replace(evidence=rule_finding.evidence or judge_finding.evidence, sure=rule_finding.sure)
    reason = _format_disagreement(item, rule_finding.reason, judge_finding)
    return (judge_finding if is_rejected_formula else rule_finding)._replace(reason=reason, sure=False)


def _disagrees(part: AnswerPart, check: AnswerCheck, judge_finding: Finding) -> bool:
    return check.decided and judge_finding.mark != part.points * check.is_correct


def _select_check(
    part: AnswerPart, own_check: AnswerCheck | None, copied: CopiedAnswer | None, judge_finding: Finding | None
) -> AnswerCheck | None:
    """Return the check of `part` to store: one that disagrees with the judge, else a decided one, else `own_check`."""
    if not (copied and judge_finding and copied.check.decided):
        return own_check
    if not own_check:
        return copied.check
    return max(own_check, copied.check, key=lambda check: (_disagrees(part, check, judge_finding), check.decided))


def _apply_copied_check(part: AnswerPart, check: AnswerCheck, judge_finding: Finding) -> Finding:
    """Return `judge_finding`, sure if the decided `check` of its copied answer agrees with it and otherwise unsure.

    The mark stays the judge's, because the rules saw only the passage that it chose.
    """
    if _disagrees(part, check, judge_finding):
        reason = _format_disagreement(part.id, sanitize_text(check.reason), judge_finding)
        return judge_finding._replace(reason=reason, sure=False)
    return judge_finding._replace(sure=not check.ambiguous)


def _dump_check(
    part: AnswerPart, check: AnswerCheck, copied: CopiedAnswer | None, judge_finding: Finding | None
) -> dict[str, str]:
    values = {"verdict": check.verdict, "answer": sanitize_text(check.answer), "reason": sanitize_text(check.reason)}
    if judge_finding:
        values["judge_verdict"] = "correct" if judge_finding.mark == part.points else "incorrect"
    if copied and not check.decided:
        values["copied_answer"] = copied.text
    return values


def build_merged_suggestion(
    solution: Solution, judge: str, check_result: CheckResult, judge_findings: Mapping[str, Finding]
) -> Suggestion:
    """Return an unsaved suggestion for `solution`. `judge_findings` is empty if the judge was not called, or failed."""
    problem, findings = load_solution_problem(solution), dict(judge_findings)
    rejected_formulas = find_rejected_formulas(problem, check_result)
    for item, finding in _build_rule_findings(check_result).items():
        if item in judge_findings:
            is_rejected_formula = item in rejected_formulas
            findings[item] = _merge_findings(item, finding, findings[item], is_rejected_formula=is_rejected_formula)
        elif judge == RULES_JUDGE or item not in rejected_formulas:
            findings[item] = finding
    copied_answers, checks = check_copied_answers(solution, judge_findings), {}
    for part in problem.answers:
        copied, judge_finding = copied_answers.get(part.id), judge_findings.get(part.id)
        if check := _select_check(part, check_result.parts.get(part.id), copied, judge_finding):
            checks[part.id] = _dump_check(part, check, copied, judge_finding)
            if copied and check is copied.check:
                findings[part.id] = _apply_copied_check(part, check, judge_findings[part.id])
    suggestion = build_suggestion(solution, judge, {item: finding.mark for item, finding in findings.items()})
    suggestion.reasons = {item: finding.reason for item, finding in findings.items()}
    suggestion.evidence = {item: finding.evidence for item, finding in findings.items() if finding.evidence}
    suggestion.checks = checks
    suggestion.key_errors = {item: finding.key_error for item, finding in judge_findings.items() if finding.key_error}
    for item, key_error in suggestion.key_errors.items():
        if key_error not in suggestion.reasons[item]:
            suggestion.reasons[item] += f" The judge doubts the key: {key_error}"
    unsure_items = {item for item, finding in findings.items() if not finding.sure} | suggestion.key_errors.keys()
    unsure_items |= {part for part, check in check_result.parts.items() if check.ambiguous}
    unsure_items |= {*(part.id for part in problem.answers), Options.id} - findings.keys()
    # A doubt that cannot change the score needs no grader's attention.
    unsure_items -= problem.rubric.unscored_ids - suggestion.key_errors.keys()
    suggestion.unsure = [item for item in problem.items if item in unsure_items]
    if suggestion.score is not None and not judge_findings and not suggestion.unsure:
        suggestion.group = check_result.group
    return suggestion
