"""Writes the dataset: a ZIP file with the same rows as JSON Lines and as Parquet, and a data card."""

import io
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from itertools import batched
from typing import IO, Any

import orjson
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet
from django.template.loader import render_to_string

from benchmarks.marks import format_mark
from benchmarks.progress import ProgressTracker
from benchmarks.reports.formats import to_single_line
from grading.audit.log_reader import iter_log_lines
from grading.db.bulk import BATCH_SIZE
from grading.exports.contents import People
from grading.exports.dataset.rows import Naming, iter_rows
from grading.exports.dataset.schema import SCHEMA, iter_descriptions
from grading.exports.free_text import replace_names
from grading.models import Campaign

CARD, JSON_LINES, PARQUET = "README.md", "marks.jsonl", "marks.parquet"
MARKDOWN_SYNTAX = re.compile(r"[][\\`*_<>&#|!$~:+-]")
ROW_GROUP_BYTES = 8 * 2**20


def write_dataset(
    campaign: Campaign,
    summary: dict[str, Any],
    people: People,
    hidden_names: People,
    output: IO[bytes],
    progress: ProgressTracker,
) -> None:
    """Write the dataset of `campaign` to `output`. `summary` has the fields of an export's manifest.

    Each of `hidden_names` is replaced with its pseudonym in free text.
    """
    naming = Naming(people, replace_names(iter_log_lines(campaign), hidden_names))
    row_count, chunks = 0, _iter_json_chunks(campaign, naming, progress)
    with (
        zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        tempfile.TemporaryFile() as parquet_file,
    ):
        with (
            archive.open(JSON_LINES, "w", force_zip64=True) as json_file,
            pyarrow.parquet.ParquetWriter(parquet_file, SCHEMA, compression="zstd") as parquet_writer,
        ):
            for chunk in chunks:
                json_file.write(chunk)
                parquet_writer.write_table(table := _parse_json_chunk(chunk))
                row_count += table.num_rows
        parquet_file.seek(0)
        with archive.open(zipfile.ZipInfo(PARQUET), "w", force_zip64=True) as entry:
            shutil.copyfileobj(parquet_file, entry)
        archive.writestr(CARD, _render_card(summary, naming, row_count))


def _iter_json_chunks(campaign: Campaign, naming: Naming, progress: ProgressTracker) -> Iterator[bytes]:
    """Yield the rows as JSON Lines, in chunks of about ROW_GROUP_BYTES."""
    problems = list(campaign.problems.select_related("exam").order_by("id"))
    chunk = bytearray()
    for problem in progress.track_stage(problems, len(problems), 1):
        for solutions in batched(list(problem.solutions.order_by("model", "sample")), BATCH_SIZE):
            for row in iter_rows(problem, solutions, naming):
                chunk += orjson.dumps(row, format_mark, orjson.OPT_APPEND_NEWLINE)
                if len(chunk) > ROW_GROUP_BYTES:
                    yield bytes(chunk)
                    chunk.clear()
    if chunk:
        yield bytes(chunk)


def _parse_json_chunk(chunk: bytes) -> pa.Table:
    read_options = pyarrow.json.ReadOptions(block_size=len(chunk))  # A row must not span two blocks.
    parse_options = pyarrow.json.ParseOptions(explicit_schema=SCHEMA, unexpected_field_behavior="error")
    return pyarrow.json.read_json(io.BytesIO(chunk), read_options, parse_options).cast(SCHEMA)


def _escape_markdown(text: str) -> str:
    return MARKDOWN_SYNTAX.sub(r"\\\g<0>", to_single_line(text))


def _render_card(summary: dict[str, Any], naming: Naming, row_count: int) -> str:
    texts = {name: _escape_markdown(naming.redact_text(summary[name]) or "") for name in ("campaign", "notice")}
    context = summary | texts | {"row_count": row_count, "columns": list(iter_descriptions())}
    return render_to_string("exports/data_card.md", context)
