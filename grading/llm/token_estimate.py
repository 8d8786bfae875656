"""Estimates the maximum token usage of a judge run from a sample of its prompts."""

import random
from dataclasses import dataclass

from django.db.models import Exists, F, OuterRef, QuerySet

from grading.llm.prompt import REPLY_TOKENS_PER_ITEM, build_judge_prompt
from grading.models import Solution
from grading.queries.precedents import load_examples
from grading.queries.prefill_plan import PrefillPlan
from grading.queries.problems import load_solution_problem

SAMPLE_SIZE = 64
MAX_PROBE_COUNT = 10_000
HASH_MULTIPLIER = 2654435761


@dataclass(frozen=True)
class TokenEstimate:
    solutions: int
    prompt_tokens: int
    completion_tokens: int

    def __str__(self) -> str:
        return (
            f"Up to {self.solutions:,} request{'s' * (self.solutions != 1)}, with about {self.prompt_tokens:,} tokens "
            f"in and {self.completion_tokens:,} out, plus any reasoning. Solutions that the rules settle cost nothing."
        )


def _round_to_two_digits(number: float) -> int:
    return int(float(f"{number:.2g}"))


def _sample_solution_ids(solutions: QuerySet[Solution], solution_count: int) -> list[int]:
    """Return an unbiased, deterministic sample of the ids of `solutions`, which has `solution_count` rows."""
    last_id = Solution.objects.order_by("id").values_list("id", flat=True).last() or 0
    probe_count = 2 * SAMPLE_SIZE * last_id // solution_count
    if probe_count < min(MAX_PROBE_COUNT, solution_count):  # Testing random ids is then faster than sorting them all.
        probes = random.Random(0).sample(range(1, last_id + 1), probe_count)
        solutions = Solution.objects.filter(Exists(solutions.filter(pk=OuterRef("pk"))), pk__in=probes)
    return list(solutions.order_by(F("id") * HASH_MULTIPLIER % 2**32).values_list("id", flat=True)[:SAMPLE_SIZE])


def estimate_run_tokens(plan: PrefillPlan) -> TokenEstimate:
    """Estimate the tokens that a judge needs for `plan`."""
    if not (solution_count := plan.count_solutions()):
        return TokenEstimate(0, 0, 0)
    sample_ids = _sample_solution_ids(plan.select_current_solutions(), solution_count)
    sample = Solution.objects.filter(pk__in=sample_ids).select_related("problem", "text").defer("text__reasoning")
    guidance, precedents = plan.settings["guidance"], plan.settings.get("precedents", ())
    prompt_tokens = sum(
        build_judge_prompt(
            solution, guidance, lambda _: b"", load_examples(solution.problem, precedents)
        ).estimated_tokens
        for solution in sample
    )
    completion_tokens = sum(len(load_solution_problem(solution).items) for solution in sample) * REPLY_TOKENS_PER_ITEM
    scale = solution_count / max(len(sample_ids), 1)
    return TokenEstimate(
        solution_count, _round_to_two_digits(prompt_tokens * scale), _round_to_two_digits(completion_tokens * scale)
    )
