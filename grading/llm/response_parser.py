"""Parses the judge's reply. A reply with any invalid part yields no marks."""

import json
import re
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

from benchmarks.errors import InputError, format_list, quote_value
from benchmarks.exam import AnswerPart, Problem, Step
from benchmarks.scoring import check_mark, infer_option
from benchmarks.solutions.reasoning import split_reasoning
from benchmarks.text import sanitize_text
from grading.llm.evidence import QuoteFinder, restore_backslashes

FENCED = re.compile(r"```(?:json)?\n(.*)```", re.DOTALL)
MAX_REASON_LENGTH = 2000
MAX_PASSAGE_COUNT = 8
NO_KEY_ERROR = re.compile(r"\W*(?:none|null|no|false|n/?a|empty|no errors?)?\W*", re.IGNORECASE)
"""The placeholders that models write instead of an empty `key_error`."""
KEY_ERROR_STATEMENT = re.compile(
    r"\b(?:key|reference|scheme|official answer)(?:['’]s\b[^.;]{0,80}?)? (?:is|has|contains) (?:an? )?"
    r"(?:typo|misprint|error|mistake|wrong|incorrect)",
    re.IGNORECASE,
)


class Finding(NamedTuple):
    """The mark that the judge or the rules give to one item, with its reason and evidence offsets."""

    mark: Decimal
    reason: str
    evidence: list[int] | None
    """The start and end offsets of each passage, in one flat list."""
    sure: bool
    key_error: str = ""
    """The judge's description of an error in the item's key or step."""


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(parsed := dict(pairs)) != len(pairs):
        raise InputError("it gives the same key twice")
    return parsed


def _parse_json_object(reply: str) -> dict[str, Any]:
    # A quote within the object may contain the tag that ends a model's reasoning.
    text = (reply if reply.startswith(("{", "```")) else split_reasoning(reply)[0]).strip()
    if fenced := FENCED.fullmatch(text):
        text = fenced[1]
    try:
        verdicts = json.loads(text, parse_float=Decimal, object_pairs_hook=_reject_duplicate_keys)
    except ValueError, RecursionError, InvalidOperation:
        verdicts = None
    if not isinstance(verdicts, dict):
        raise InputError(f"it is not a JSON object: {quote_value(text)}")
    return verdicts


def _clean_text(text: str) -> str:
    return sanitize_text(restore_backslashes(text[:MAX_REASON_LENGTH])).strip()


def _parse_key_error(verdict: dict[str, Any], reason: str) -> str:
    if "key_error" not in verdict:  # A reply to prompt version 2 can report the error only in its reason.
        return reason if KEY_ERROR_STATEMENT.search(reason) else ""
    text = _clean_text(verdict["key_error"]) if isinstance(verdict["key_error"], str) else ""
    return "" if NO_KEY_ERROR.fullmatch(text) else text


def _list_quotes(verdict: dict[str, Any], is_answer: bool) -> list[str]:
    """Return the distinct, non-blank quotes in `verdict`. An answer has at most one."""
    # Replies to earlier prompt versions have one "quote" instead.
    value = next(
        (verdict[key] for key in ("answer" if is_answer else "quotes", "quote") if verdict.get(key) is not None), ""
    )
    quotes = value if isinstance(value, list) and not is_answer else [value]
    return [quote for quote in dict.fromkeys(str(quote) for quote in quotes if quote is not None) if quote.strip()]


def _parse_finding(problem: Problem, item: str, verdict: object, quote_finder: QuoteFinder) -> Finding:
    if not isinstance(verdict, dict) or not isinstance(verdict.get("reason"), str) or "mark" not in verdict:
        raise InputError(f"{quote_value(item)} is not a reason and a mark")
    mark = check_mark(problem, item, verdict["mark"])
    if item not in problem.items:
        raise InputError(f"it has a {quote_value(item)}, but the score is computed from the other items")
    reason = _clean_text(verdict["reason"])
    key_error = _parse_key_error(verdict, reason)
    quotes = _list_quotes(verdict, isinstance(problem.items[item], AnswerPart))[:MAX_PASSAGE_COUNT]
    # The evidence for a step is the quote's first occurrence, and for an answer its last.
    spans = [quote_finder.find(quote, last=not isinstance(problem.items[item], Step)) for quote in quotes]
    evidence = [offset for span in sorted(filter(None, spans)) for offset in span] or None
    if is_quote_missing := None in spans:
        reason += " (The judge's quote is not in the solution.)"
    # A mark of 0 or a penalty for an omission may have nothing to quote. Any other mark is unsure without evidence.
    is_penalty = isinstance(step := problem.items[item], Step) and step.is_penalty
    is_sure = verdict.get("sure") is True and not is_quote_missing and bool(evidence or not mark or is_penalty)
    return Finding(mark, reason, evidence, is_sure, key_error)


def parse_judge_reply(problem: Problem, solution: str, reply: str) -> dict[str, Finding]:
    """Return a finding for every item of `problem`, in order. Raise `InputError` if `reply` is invalid."""
    quote_finder = QuoteFinder(solution)
    findings = {
        item: _parse_finding(problem, item, verdict, quote_finder)
        for item, verdict in _parse_json_object(reply).items()
    }
    if missing := [item for item in problem.items if item not in findings]:
        raise InputError(f"it has no mark for {format_list(missing)}")
    infer_option(problem, {item: finding.mark for item, finding in findings.items()})
    return {item: findings[item] for item in problem.items}
