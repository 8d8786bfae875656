"""Typesets solutions into chunk files, in worker processes if there are many.

A chunk is a script, because a page that is opened from `file://` can load a script but cannot fetch. It holds the HTML
of several solutions to one problem, compressed, since MathML is several times as large as its source.
"""

import base64
import gzip
import multiprocessing
import os
from collections.abc import Generator, Iterable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from decimal import Decimal
from functools import lru_cache
from html import escape
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

import orjson
from django.template.loader import render_to_string

from benchmarks.errors import InputError
from benchmarks.exam import Problem
from benchmarks.items import TOTAL_ID, Item
from grading.exports.site.item_labels import classify_item_mark, describe_maximum, format_item_mark
from grading.exports.site.site import join_html
from grading.exports.site.solution_views import Opinion, SolutionView
from grading.exports.site.worker import initialize_worker
from grading.markup.items import list_item_groups
from grading.markup.render import render
from grading.markup.sections import render_solution

MIN_PARALLEL_SOLUTIONS = 500
"""Fewer solutions are typeset in less time than the workers take to start."""
MAX_WORKERS = 8

_render_remark = lru_cache(4096)(render)


class Chunk(NamedTuple):
    path: Path
    problem: Problem
    solutions: list[SolutionView]


def _render_item_opinion(problem: Problem, item: Item, opinion: Opinion) -> str:
    """Return the mark and remark that `opinion` gives to `item`. A template would take as long as the typesetting."""
    mark = format_item_mark(problem, item, Decimal(opinion.marks[item.id])) if item.id in opinion.marks else "–"
    remark = opinion.item_remarks.get(item.id)
    remark_html = f'<div class="prose">{_render_remark(remark)}</div>' if remark else ""
    author = escape(opinion.author) + " (ruling)" * (opinion.role == "ruling")
    return f'<div class="opinion {opinion.role}">{author} <b>{mark}</b>{remark_html}</div>'


def _build_item_row(problem: Problem, item: Item, view: SolutionView) -> dict[str, Any]:
    mark = (view.outcome.marks or {}).get(item.id)
    opinions = [
        _render_item_opinion(problem, item, opinion)
        for opinion in view.opinions
        if item.id in opinion.marks or opinion.item_remarks.get(item.id)
    ]
    return {
        "id": item.id,
        "mark": "–" if mark is None else format_item_mark(problem, item, mark),
        "level": "pending" if mark is None else classify_item_mark(item, mark),
        "maximum": describe_maximum(problem, item),
        "opinions": join_html(opinions),
        "has_evidence": item.id in view.evidence,
    }


def _render_solution_view(problem: Problem, view: SolutionView) -> str:
    has_total = any(TOTAL_ID in opinion.marks for opinion in view.opinions)
    final_marks = view.outcome.marks or {}
    groups = [
        {
            "title": title,
            "is_unused": view.outcome.score is not None and not any(item.id in final_marks for item in items),
            "rows": [_build_item_row(problem, item, view) for item in items],
        }
        for _, title, items in list_item_groups(problem, has_total=has_total)
        if items
    ]
    spans = {
        f"{item}#{index}": span
        for item, offsets in view.evidence.items()
        for index, span in enumerate(batched(offsets, 2))
    }
    context = {
        "view": view,
        "problem": problem,
        "groups": groups,
        "is_settled_by_answers": problem.rubric.is_settled_by_answers(final_marks),
        "opinions": [(opinion, _render_remark(opinion.remark)) for opinion in view.opinions],
        "text_html": render_solution(view.response or "", spans),
    }
    return render_to_string("site/solution.html", context)


def _write_chunk(chunk: Chunk) -> int:
    """Write `chunk`, and return its solution count."""
    html_by_fragment = {view.fragment: _render_solution_view(chunk.problem, view) for view in chunk.solutions}
    payload = base64.b64encode(gzip.compress(orjson.dumps(html_by_fragment), 6, mtime=0))
    chunk.path.write_bytes(b'document.currentScript.payload = "' + payload + b'";\n')
    return len(chunk.solutions)


def write_chunks(chunks: Iterable[Chunk], solution_count: int) -> Generator[int]:
    """Write `chunks`, which hold `solution_count` solutions in all, and yield the solution count of each."""
    worker_count = min(os.process_cpu_count() or 1, MAX_WORKERS)
    if solution_count < MIN_PARALLEL_SOLUTIONS or worker_count == 1:
        yield from map(_write_chunk, chunks)
        return
    # Not forked: a Celery worker has threads and database connections.
    executor = ProcessPoolExecutor(worker_count, multiprocessing.get_context("spawn"), initialize_worker)
    try:
        yield from executor.map(_write_chunk, chunks, buffersize=4 * worker_count)
    except BrokenProcessPool:
        raise InputError("A typesetting process was killed. The machine may be short of memory.") from None
    finally:
        executor.shutdown(cancel_futures=True)
