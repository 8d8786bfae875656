"""Detects a run in which every request fails although the server is up, so that it stops before it spends more."""

from typing import Any

from grading.actions.runs import TaskResult
from grading.models import JudgeRun
from grading.providers.messages import RequestErrorKind

MIN_FAILURES = 20
MIN_FAILED_PROBLEMS = 3
"""One problem's samples are consecutive and may all fail for a reason of its own, such as a large figure."""


class FailureMonitor:
    def __init__(self, run: JudgeRun) -> None:
        previous_runs = JudgeRun.objects.filter(
            campaign=run.campaign_id, kind=run.kind, endpoint=run.endpoint, pk__lt=run.pk
        )
        # A resumed run retries the previous run's failures first, and they must not block the remaining tasks.
        self._max_failures = MIN_FAILURES + (previous_runs.values_list("failed", flat=True).order_by("id").last() or 0)
        self._has_succeeded = run.done > run.by_rules
        self._failure_count = 0
        self._failed_problems: set[object] = set()
        self._last_error = ""

    def record_result(self, result: TaskResult[Any]) -> None:
        """Count `result`, which is the outcome of a request to the model."""
        if not result.error:
            self._has_succeeded = True
        elif result.error_kind is not RequestErrorKind.CANCELLED:
            self._failure_count += 1
            self._failed_problems.add(
                result.task.solution.problem_id if result.task.solution else result.task.version_id
            )
            self._last_error = result.error

    def get_stop_reason(self) -> str:
        """Return why the run must stop, or "" if it may continue."""
        is_failing = self._failure_count >= self._max_failures and len(self._failed_problems) >= MIN_FAILED_PROBLEMS
        if self._has_succeeded or not is_failing:
            return ""
        return f"Its first {self._failure_count:,} solutions all failed. The last error: {self._last_error}"
