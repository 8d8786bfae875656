"""A pool of threads that send requests to a model and wait for its replies."""

import logging
import queue
import threading
import time
from contextlib import suppress
from typing import Any, NamedTuple

from grading.actions.runs import TaskResult
from grading.llm.handlers.base import PendingRequest
from grading.providers.client import ModelClient
from grading.providers.config import ModelConfig
from grading.providers.messages import ModelReply, RequestErrorKind

logger = logging.getLogger(__name__)
BATCH_WAIT_SECONDS = 0.1
type ResultQueue = queue.SimpleQueue[TaskResult[Any]]


def collect_results(result_queue: ResultQueue, timeout: float, batch_size: float) -> list[TaskResult[Any]]:
    """Return the available results, waiting up to `timeout` seconds for the first.

    It then waits briefly for `batch_size` results, because storing a batch in a transaction costs as much as a request.
    """
    results = []
    with suppress(queue.Empty):
        results.append(result_queue.get(timeout=timeout))
        deadline = time.monotonic() + min(timeout, BATCH_WAIT_SECONDS)
        while True:
            remaining_seconds = max(0, deadline - time.monotonic()) if len(results) < batch_size else 0
            results.append(result_queue.get(timeout=remaining_seconds))
    return results


class _QueuedRequest(NamedTuple):
    request: PendingRequest[Any]
    stop_event: threading.Event


class RequestPool:
    """The threads of one model. They put each result in `results`, which the pools of all models share."""

    def __init__(self, config: ModelConfig, results: ResultQueue) -> None:
        self.client = ModelClient(config)
        self._requests: queue.SimpleQueue[_QueuedRequest | None] = queue.SimpleQueue()
        self._results = results
        for _ in range(config.concurrency):
            # Daemon threads, so that stopping never waits for a slow reply.
            threading.Thread(target=self._serve, daemon=True).start()

    def submit(self, request: PendingRequest[Any], stop_event: threading.Event) -> None:
        self._requests.put(_QueuedRequest(request, stop_event))

    def close(self) -> None:
        for _ in range(self.client.config.concurrency):
            self._requests.put(None)
        self.client.close()

    def _serve(self) -> None:
        while queued := self._requests.get():
            self._results.put(self._execute(queued))

    def _execute(self, queued: _QueuedRequest) -> TaskResult[Any]:
        try:
            return queued.request.execute(lambda prompt: self.client.send_prompt(prompt, queued.stop_event))
        except Exception as error:  # The task would otherwise stay leased indefinitely.
            failure = ModelReply(
                error=self.client.config.redact_secrets(f"Asking failed: {error!r}"),
                error_kind=RequestErrorKind.PERMANENT,
            )
            logger.error("%s", failure.error)
            return queued.request.execute(lambda _: failure)
