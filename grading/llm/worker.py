"""The worker loop, shared by the Celery worker and the `judge` and `solve` commands.

One thread uses the database and runs the rules. The request pools' threads only wait for replies.
"""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from pkgutil import resolve_name
from typing import Any

from django.db.models import F, QuerySet

from grading.actions import runs
from grading.actions.runs import TaskResult
from grading.llm.failure_monitor import FailureMonitor
from grading.llm.handlers.base import PendingRequest, TaskHandler
from grading.llm.request_pool import RequestPool, ResultQueue, collect_results
from grading.models import JudgeRun, JudgeTask
from grading.providers.config import ModelConfig
from grading.queries.prefill import filter_unfinished_runs, list_worker_runs

POLL_SECONDS = 0.25
BATCH_SIZE = 200
"""The maximum number of results per transaction, which may block annotators' writes."""
LEASE_BATCH_SIZES = {"rules": BATCH_SIZE, "judge": 32, "solve": 32}
# Resolved by name on first use, so that `solve` does not load the answer checker.
JUDGE_HANDLER = "grading.llm.handlers.judge:JudgeHandler"
SOLVE_HANDLER = "grading.llm.handlers.solve:SolveHandler"


class _RunState:
    """The tasks, pending requests and unstored results that this worker has for one run."""

    def __init__(self, run: JudgeRun) -> None:
        self.run = run
        self.handler: TaskHandler[Any] = resolve_name(SOLVE_HANDLER if run.kind == run.Kind.SOLVE else JUDGE_HANDLER)(
            run
        )
        self.failure_monitor = FailureMonitor(run)
        self.stop_event = threading.Event()
        self.queued_tasks: deque[JudgeTask] = deque()
        self.pending_tokens: dict[int, int] = {}
        """The estimated tokens of each submitted request, by task id."""
        self.results: list[TaskResult[Any]] = []

    @property
    def leased_task_ids(self) -> list[int]:
        return [
            *self.pending_tokens,
            *(task.pk for task in self.queued_tasks),
            *(result.task.pk for result in self.results),
        ]

    def is_within_budget(self, tokens: int) -> bool:
        return not self.run.budget or self.run.tokens + sum(self.pending_tokens.values()) + tokens <= self.run.budget

    def store_results(self) -> None:
        if self.results:
            runs.finish_tasks(self.run, self.results, self.handler.store)
            self.results = []
            if (reason := self.failure_monitor.get_stop_reason()) and self.run.tasks.exists():
                self.stop_event.set()
                runs.stop_run(self.run, reason, actor=None)

    def stop(self) -> None:
        self.stop_event.set()
        runs.release_leases([task.pk for task in self.queued_tasks])
        self.queued_tasks.clear()
        runs.delete_unleased_tasks(self.run)


class _Worker:
    def __init__(self, configs: Sequence[ModelConfig], run_queryset: QuerySet[JudgeRun]) -> None:
        self.configs = {config.endpoint: config for config in configs}
        self.run_queryset = run_queryset.annotate(closed=F("campaign__closed"))
        self.run_states: dict[int, _RunState] = {}
        self.request_pools: dict[str, RequestPool] = {}
        """By endpoint. Each judge has its own threads and rate limit, so that a slow one delays no other."""
        self.result_queue: ResultQueue = queue.SimpleQueue()
        self.last_renewal = time.monotonic()

    def run_until_idle(self, should_continue: Callable[[], bool]) -> None:
        try:
            while should_continue() and self.run_iteration():
                pass
        finally:
            self.close()

    def run_iteration(self) -> bool:
        """Dispatch tasks and store results once. Return whether any run is still active."""
        self._sync_runs()
        if time.monotonic() - self.last_renewal > runs.TASK_LEASE.total_seconds() / 4:
            runs.renew_leases(self._get_leased_task_ids())
            self.last_renewal = time.monotonic()
        states = sorted(
            self.run_states.values(), key=lambda state: len(state.pending_tokens)
        )  # So that no campaign starves.
        if states:
            self._store_results(0 if sum(map(self._dispatch_tasks, states)) else POLL_SECONDS)
        return bool(self.run_states)

    def close(self) -> None:
        for state in self.run_states.values():
            state.stop_event.set()
        try:
            self._store_results(0)
            runs.release_leases(self._get_leased_task_ids())
        finally:
            for pool in self.request_pools.values():
                pool.close()

    def _get_leased_task_ids(self) -> list[int]:
        return [task_id for state in self.run_states.values() for task_id in state.leased_task_ids]

    def _sync_runs(self) -> None:
        active_runs = {run.pk: run for run in self.run_queryset.all()}
        for run_id, state in list(self.run_states.items()):
            if run_id not in active_runs:  # Its tasks are finished, or moved to a later run.
                state.stop()
                if not state.pending_tokens:
                    del self.run_states[run_id]
        for run_id, run in active_runs.items():
            state = self.run_states[run_id] = self.run_states.get(run_id) or _RunState(run)
            state.run = run
            if run.closed and not run.stopped:
                runs.stop_run(run, runs.CAMPAIGN_CLOSED_REASON, actor=None)
            if run.closed or run.stopped:
                state.stop()
            waiting = bool(state.pending_tokens) and self.request_pools[run.endpoint].client.rate_limiter.is_paused
            if run.waiting != waiting:
                runs.set_run_waiting(run, waiting)

    def _has_capacity(self, state: _RunState) -> bool:
        """Return whether `state` may submit a request. Two per thread are allowed, so that no thread waits for the
        database.
        """
        if state.run.kind == JudgeRun.Kind.RULES:
            return True
        endpoint = state.run.endpoint
        states = (other for other in self.run_states.values() if other.run.endpoint == endpoint)
        return sum(len(other.pending_tokens) for other in states) < 2 * self.configs[endpoint].concurrency

    def _dispatch_tasks(self, state: _RunState) -> bool:
        """Lease and prepare the tasks of `state`. Return whether the next iteration should start without waiting."""
        deadline = time.monotonic() + POLL_SECONDS
        while not state.stop_event.is_set() and self._has_capacity(state):
            if len(state.results) == BATCH_SIZE or time.monotonic() > deadline:
                return True
            if not state.queued_tasks:
                state.queued_tasks.extend(
                    runs.lease_tasks(state.run, LEASE_BATCH_SIZES[state.run.kind], self._get_leased_task_ids())
                )
            if not state.queued_tasks:
                break
            prepared = state.handler.prepare(state.queued_tasks[0])
            if isinstance(prepared, TaskResult):
                state.results.append(prepared)
            elif state.is_within_budget(prepared.estimated_tokens):
                self._submit_request(state, prepared)
            else:
                if not state.pending_tokens:
                    reason = f"Its budget of {state.run.budget:,} tokens does not cover another request."
                    runs.stop_run(state.run, reason, actor=None)
                break
            state.queued_tasks.popleft()
        return bool(state.results) and not state.pending_tokens

    def _submit_request(self, state: _RunState, request: PendingRequest[Any]) -> None:
        if (endpoint := state.run.endpoint) not in self.request_pools:
            self.request_pools[endpoint] = RequestPool(self.configs[endpoint], self.result_queue)
        state.pending_tokens[state.queued_tasks[0].pk] = request.estimated_tokens
        self.request_pools[endpoint].submit(request, state.stop_event)

    def _store_results(self, timeout: float) -> None:
        thread_count = sum(self.configs[endpoint].concurrency for endpoint in self.request_pools)
        for result in collect_results(self.result_queue, timeout, batch_size=thread_count / 2):
            state = self.run_states[result.task.run_id]
            del state.pending_tokens[result.task.pk]
            state.results.append(result)
            state.failure_monitor.record_result(result)
        for state in self.run_states.values():
            state.store_results()


def run_worker(
    config: ModelConfig | None, run: JudgeRun | None = None, should_continue: Callable[[], bool] = lambda: True
) -> None:
    """Process `run`, or every run that waits for a worker, until none is left or `should_continue` returns false."""
    configs = [config] if config else []
    if run:
        _Worker(configs, filter_unfinished_runs(JudgeRun.objects.filter(pk=run.pk))).run_until_idle(should_continue)
    else:
        run_background_worker(configs, should_continue)


def run_background_worker(judges: Sequence[ModelConfig], should_continue: Callable[[], bool] = lambda: True) -> None:
    """Process the waiting runs of the rules and of `judges`, until none is left or `should_continue` returns false."""
    _Worker(judges, list_worker_runs(*judges)).run_until_idle(should_continue)
