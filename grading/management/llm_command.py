"""The base class of `judge` and `solve`: request limit flags, and running with progress output."""

import sys
import time
from argparse import ArgumentParser
from datetime import timedelta
from typing import Any

from benchmarks.errors import InputError
from grading.actions import runs
from grading.management import base
from grading.models import JudgeRun
from grading.providers.config import ModelConfig
from grading.providers.setting_parsers import REASONING_EFFORTS
lazy from grading.llm.worker import run_worker

LIMIT_FLAGS = {
    "concurrency": ("N", f"requests in flight (default: {ModelConfig.concurrency})"),
    "rate": ("N", "the most requests a minute"),
    "budget": ("TOKENS", "stop before the run takes more tokens than this"),
    "max_tokens": ("N", "the longest reply, with its reasoning"),
    "temperature": ("T", "default: the server's"),
    "reasoning_effort": ("LEVEL", f"{', '.join(REASONING_EFFORTS)} (default: the model's, which may be none)"),
    "thinking": ("MODE", "for Anthropic: adaptive, disabled, or a budget in tokens"),
    "extra_body": ("JSON", "further fields for each request"),
    "provider": ("API", "openai or anthropic (default: anthropic at api.anthropic.com, else openai)"),
}
MAX_FAILURES_DISPLAYED = 10
SECONDS_BETWEEN_LINES = 10
SECONDS_BETWEEN_REDRAWS = 0.5


def get_limits(options: dict[str, Any]) -> dict[str, Any]:
    return {name: options[name] for name in LIMIT_FLAGS}


def _format_progress(run: JudgeRun, elapsed_seconds: float) -> str:
    line = f"{run.finished:,} of {run.total:,}, {run.failed:,} failed, {run.tokens:,} tokens"
    if run.waiting:
        return f"{line}; waiting for the rate limit"
    return (
        f"{line}; {timedelta(seconds=round(elapsed_seconds * run.unfinished_count / run.finished))} to go"
        if run.finished
        else line
    )


class Command(base.Command):
    def add_limit_arguments(self, parser: ArgumentParser) -> None:
        for name, (metavar, help_text) in LIMIT_FLAGS.items():
            parser.add_argument("--" + name.replace("_", "-"), metavar=metavar, help=help_text)
        parser.add_argument("--estimate", action="store_true", help="print what it would take, and stop")

    def execute_run(self, run: JudgeRun, judge: ModelConfig | None) -> None:
        """Execute `run` in this process, and write its progress to standard error."""
        is_terminal = sys.stderr.isatty()
        start_time = last_report_time = time.monotonic()

        def report_progress() -> bool:
            nonlocal last_report_time
            if time.monotonic() - last_report_time > (
                SECONDS_BETWEEN_REDRAWS if is_terminal else SECONDS_BETWEEN_LINES
            ):
                last_report_time = time.monotonic()
                run.refresh_from_db()
                line = _format_progress(run, last_report_time - start_time)
                self.stderr.write(f"\r\x1b[K{line}" if is_terminal else line, str, "" if is_terminal else "\n")
                self.stderr.flush()
            return True

        if judge and not (judge.reasoning_effort or judge.thinking or judge.extra_body):
            self.print_notes("Reasoning is the model's default, which may be none. --reasoning-effort sets it.")
        self.print_notes("Ctrl-C is safe: run the command again to go on.")
        try:
            run_worker(judge, run, report_progress)
        except KeyboardInterrupt:
            runs.stop_run(run, "Its command was interrupted.", actor=None)
            raise
        finally:
            if is_terminal:
                self.stderr.write("\r\x1b[K", str, "")
        run.refresh_from_db()

    def report_outcome(self, run: JudgeRun, failures: list[str], retry_message: str) -> None:
        """Print token usage and `failures`. Raise InputError if `run` stopped early or is incomplete."""
        if run.requests:
            self.stdout.write(
                f"Requests: {run.requests:,}. Tokens in: {run.prompt_tokens:,} ({run.cached_tokens:,} cached). "
                f"Tokens out: {run.completion_tokens:,}."
            )
        self.print_notes(*failures)
        if run.stopped:
            raise InputError(f"The run stopped early. {run.stopped}")
        if run.failed or run.unfinished_count:
            raise InputError(retry_message)
