"""Opening, decompression and type detection of a user's file."""

import gzip
import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal, cast

from benchmarks.errors import ErrorContext, InputError
from benchmarks.files import MAX_EXPANDED_BYTES, convert_read_errors, open_zip
from benchmarks.json_stream import PARQUET_SIGNATURE
from benchmarks.progress import ProgressCallback
from benchmarks.text import check_encoding, select_encoding

FileKind = Literal["csv", "json", "xlsx", "eval", "parquet"]
PREFIX_SIZE = 4096
GZIP_SIGNATURE = b"\x1f\x8b"
UNSUPPORTED_SIGNATURES = {
    b"\xd0\xcf\x11\xe0": "an XLS workbook, or one with a password; save it as XLSX without one",
    GZIP_SIGNATURE: "compressed with gzip twice; unpack it first",
    b"%PDF": "a PDF, not JSON Lines, JSON, CSV, XLSX or Parquet",
}


class Source:
    """A user's file, with its encoding, its detected format and the read position."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        check_encoding(encoding)
        self.path = path
        self.encoding = encoding
        """The encoding of a text file that has no BOM. The default is UTF-8."""
        self.format = ""
        """The format that its reader detected, such as "CSV" or "Inspect"."""
        self.start = b""
        """The first bytes of the content, as UTF-8 without leading white space."""
        self._file: IO[bytes] | None = None

    @contextmanager
    def open_content(self) -> Iterator[tuple[FileKind, IO[bytes]]]:
        """Yield the file's kind and its decompressed content. Errors in the block are prefixed with its name."""
        with ErrorContext(self.path.name), convert_read_errors(), self.path.open("rb", buffering=2**20) as file:
            self._file = file
            is_gzip = file.read(len(GZIP_SIGNATURE)) == GZIP_SIGNATURE
            file.seek(0)
            content = _open_gzip(file) if is_gzip else file
            start = content.read(PREFIX_SIZE)
            content.seek(0)
            encoding = select_encoding(start, self.encoding)
            try:
                self.start = start.decode(encoding, "ignore").encode(errors="ignore").lstrip()
                yield self._detect_kind(start, is_gzip=is_gzip), content
            except UnicodeError:
                name = "UTF-8" if encoding.startswith("utf-8") else encoding
                raise InputError(
                    f'the text is not {name}; save it as UTF-8 (in Excel, "CSV UTF-8"), '
                    "or name its encoding, such as cp1252 or gbk (--encoding)"
                ) from None

    @property
    def fraction_read(self) -> float:
        """The fraction of the file that has been read, from 0 to 1."""
        if not self._file or self._file.closed:
            return float(bool(self._file))
        return self._file.tell() / max(1, os.fstat(self._file.fileno()).st_size)

    def _detect_kind(self, start: bytes, *, is_gzip: bool) -> FileKind:
        suffix = Path(self.path.name.lower().removesuffix(".gz")).suffix
        for signature, description in UNSUPPORTED_SIGNATURES.items():
            if start.startswith(signature):
                raise InputError(f"the file is {description}")
        if start.startswith(PARQUET_SIGNATURE):
            return "parquet"
        if start.startswith(b"PK\x03\x04") or suffix in (".xlsx", ".eval"):
            if is_gzip:
                raise InputError("the file is a workbook or archive compressed with gzip; unpack it first")
            with open_zip(self.path) as archive:
                names = archive.namelist()
            if "[Content_Types].xml" in names:
                return "xlsx"
            if {"header.json", "_journal/start.json"}.intersection(names):
                return "eval"
            raise InputError("the archive is neither an XLSX workbook nor an Inspect log; unpack it, or save as XLSX")
        # A table's title could start with a bracket too.
        is_json = self.start.startswith((b"{", b"[")) and suffix not in (".csv", ".tsv")
        return "json" if is_json or suffix in (".json", ".jsonl", ".ndjson") else "csv"


def _open_gzip(file: IO[bytes]) -> IO[bytes]:
    """Return the decompressed stream, after one pass that checks its size and its checksum."""
    content = gzip.GzipFile(fileobj=file)
    try:
        while content.read(2**20):
            if content.tell() > MAX_EXPANDED_BYTES:
                raise InputError(f"the file expands to more than {MAX_EXPANDED_BYTES // 2**30} GiB")
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"not a valid gzip file ({error})") from None
    content.seek(0)
    return cast(IO[bytes], content)


def iter_sources(
    paths: Sequence[Path], report_progress: ProgressCallback, encoding: str | None = None
) -> Iterator[tuple[Source, Callable[[], None]]]:
    """Yield a Source for each of `paths`, with a function that reports the fraction read of all the files."""
    sizes = [path.stat().st_size if path.is_file() else 0 for path in paths]
    for index, path in enumerate(paths):
        source = Source(path, encoding)

        def report(source: Source = source, index: int = index) -> None:
            report_progress((sum(sizes[:index]) + sizes[index] * source.fraction_read) / max(1, sum(sizes)))

        yield source, report
