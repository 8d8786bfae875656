"""The real IPhO 2025 study's recorded judge."""

import json
import re

from benchmarks.text import digest
from tests.support.judge_server import build_completion, get_prompt


def build_replay_responder(directory, solutions):
    """Return a JudgeServer responder that gives each of `solutions` its reply in `directory`/judge-replies.jsonl."""
    rows = map(json.loads, (directory / "judge-replies.jsonl").read_text(encoding="utf-8").splitlines())
    replies = {(row["id"], row["model"], row["sample"]): json.dumps(row["reply"]) for row in rows}
    replies_by_fence = {
        f"SOLUTION-{digest(solution.text.body)[:16]}": replies[solution.key]
        for solution in solutions.exclude(text=None).select_related("problem", "text")
    }
    return lambda request: build_completion(replies_by_fence[re.findall(r"SOLUTION-\w+", get_prompt(request))[-1]])
