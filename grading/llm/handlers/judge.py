"""Pre-fills one solution: the rules run first, and the judge only if they do not determine its score."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial

from benchmarks.answers import CheckResult
from benchmarks.errors import InputError
from benchmarks.scoring import compute_score
from grading.actions.prefill import store_suggestions
from grading.actions.runs import TaskResult
from grading.actions.transaction import CampaignTransaction
from grading.llm.answer_checks import find_rejected_formulas, run_answer_checker
from grading.llm.handlers.base import PendingRequest, SendPrompt, load_cached_image
from grading.llm.prompt import REPLY_TOKENS_PER_ITEM, build_judge_prompt, build_repair_prompt
from grading.llm.response_parser import Finding, parse_judge_reply
from grading.llm.suggestion_builder import build_merged_suggestion
from grading.models import JudgeRun, JudgeTask, Solution, Suggestion
from grading.providers.messages import ModelReply, Prompt, ReplyFormat, RequestErrorKind
from grading.queries.judges import PROMPT_VERSION, RULES_JUDGE
from grading.queries.precedents import load_examples
from grading.queries.problems import load_solution_problem
from grading.queries.solutions import get_solution_text

CUT_OFF_MESSAGE = "The judge's reply was cut off at the length limit."


class JudgeHandler:
    def __init__(self, run: JudgeRun) -> None:
        self.run = run
        # Tasks are ordered by problem.
        self.load_examples = lru_cache(4)(partial(load_examples, precedents=run.settings.get("precedents", ())))

    def prepare(self, task: JudgeTask) -> TaskResult[Suggestion] | PendingRequest[Suggestion]:
        solution = task.solution
        assert solution
        problem = load_solution_problem(solution)
        check_result = run_answer_checker(solution)
        is_settled = compute_score(problem, check_result.marks) is not None
        needs_judge = not is_settled or bool(find_rejected_formulas(problem, check_result))
        if not needs_judge or self.run.kind == JudgeRun.Kind.RULES:
            suggestion = build_merged_suggestion(solution, RULES_JUDGE, check_result, {})
            suggestion.needs_judge = is_settled and needs_judge
            return TaskResult(task, suggestion, by_rules=is_settled)
        examples = self.load_examples(solution.problem)
        prompt = build_judge_prompt(solution, self.run.settings["guidance"], load_cached_image, examples)
        tokens = prompt.estimated_tokens + REPLY_TOKENS_PER_ITEM * len(problem.items)
        return PendingRequest(tokens, partial(self._request_suggestion, task, solution, check_result, prompt))

    def store(
        self, change: CampaignTransaction, results: Sequence[TaskResult[Suggestion]]
    ) -> Sequence[TaskResult[Suggestion]]:
        return store_suggestions(change, results, self.run)

    def _request_suggestion(
        self, task: JudgeTask, solution: Solution, check_result: CheckResult, prompt: Prompt, send_prompt: SendPrompt
    ) -> TaskResult[Suggestion]:
        reply = send_prompt(prompt)
        findings, parse_error = _parse_findings(solution, reply)
        if parse_error:
            retry_reply = send_prompt(build_repair_prompt(prompt, parse_error))
            if retry_reply.error_kind is not RequestErrorKind.CANCELLED:
                combined_text = (
                    f"{reply.text}\n\n[Rejected: {parse_error}. The second reply follows.]\n\n{retry_reply.text}"
                )
                findings, parse_error = _parse_findings(solution, retry_reply)
                reply = replace(retry_reply, text=combined_text, usage=reply.usage.add(retry_reply.usage))
        error = reply.error or (
            CUT_OFF_MESSAGE if reply.cut_off else parse_error and f"The judge's reply is invalid: {parse_error}"
        )
        suggestion = build_merged_suggestion(solution, self.run.judge, check_result, findings)
        suggestion.error, suggestion.reply = error, reply.text
        suggestion.request = {"run": self.run.pk, "prompt_version": PROMPT_VERSION, "served_by": reply.served_by}
        suggestion.request |= reply.usage.serialize()
        if reply.reply_format is not ReplyFormat.JSON_SCHEMA:
            suggestion.request["reply_format"] = reply.reply_format.value
        return TaskResult(task, suggestion, reply.usage, error, reply.error_kind)


def _parse_findings(solution: Solution, reply: ModelReply) -> tuple[dict[str, Finding], str]:
    """Return the findings in `reply`, and the parse error to report in a retry, or "" if there is none."""
    if reply.error or reply.cut_off:
        return {}, ""
    try:
        return parse_judge_reply(load_solution_problem(solution), get_solution_text(solution), reply.text), ""
    except InputError as error:
        return {}, str(error)
