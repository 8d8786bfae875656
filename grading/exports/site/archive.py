"""Puts the signed archive beside the site, unless it would reveal what the site hides."""

import shutil
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.conf import settings

from grading.exports import contents
from grading.exports.formats import get_export_format
from grading.exports.signed_zip import CHUNK_BYTES, encode_chunks, write_signed_zip
from grading.exports.signing import find_signing_key
from grading.exports.site.disclosure import Disclosure
from grading.exports.verify import VerifiedExport

ARCHIVE_PATH = "archive/export.zip"
MAX_PART_BYTES = 24 * 2**20
"""Below the 25 MiB that Cloudflare Pages allows for one file."""


class PublishedArchive(NamedTuple):
    paths: list[str]
    """The archive, or its parts in order. It is empty if the archive is withheld."""
    byte_count: int = 0
    is_pseudonymous_copy: bool = False
    withholding_reason: str = ""


def _write_pseudonymous_copy(export: VerifiedExport, path: Path, key: Ed25519PrivateKey) -> None:
    """Write the archive that `export --pseudonyms --no-documents` gives for the log of `export`, in its format."""
    archive, ledger, export_format = export.archive, export.ledger, get_export_format(export.summary["format"])
    derived_files = contents.build_derived_files(ledger, contents.build_pseudonyms(ledger), export_format)
    figures = [name for name in archive.names if name.startswith(contents.FIGURES)]

    def iter_files() -> Iterator[tuple[str, Iterable[bytes]]]:
        yield from ((name, encode_chunks(lines)) for name, lines in derived_files.items())
        for name in (contents.LOG, contents.PROBLEMS, contents.SOLUTIONS, *figures):
            with archive.open(name) as file:
                yield name, iter(partial(file.read, CHUNK_BYTES), b"")

    fields = contents.build_summary(ledger, export_format)
    fields |= {"pseudonyms": True, "signer": export.summary["signer"], "drawn_with": None}
    if export_format.lists_texts_with_names:
        fields[contents.TEXTS_WITH_NAMES] = []
    with path.open("wb") as output:
        write_signed_zip(output, iter_files(), fields, key)


def _split_file(path: Path) -> list[Path]:
    """Replace `path` with numbered parts of at most MAX_PART_BYTES, unless it is that small. Return the files."""
    if path.stat().st_size <= MAX_PART_BYTES:
        return [path]
    parts = []
    with path.open("rb") as file:
        for number, content in enumerate(iter(partial(file.read, MAX_PART_BYTES), b""), 1):
            parts.append(path.with_name(f"{path.name}.{number:04}"))
            parts[-1].write_bytes(content)
    path.unlink()
    return parts


def publish_archive(
    export: VerifiedExport, export_path: Path, disclosure: Disclosure, site_directory: Path
) -> PublishedArchive:
    """Copy the archive at `export_path` into `site_directory`, with pseudonyms if the site has them."""
    if reason := disclosure.explain_archive_leak():
        return PublishedArchive([], withholding_reason=reason)
    needs_copy = disclosure.has_names and disclosure.options.pseudonyms and bool(export.people)
    key = find_signing_key(settings.HOME, export.summary["signer"]) if needs_copy else None
    if needs_copy and not key:
        reason = "it lists the members’ names, and only its signer can sign a copy with pseudonyms"
        return PublishedArchive([], withholding_reason=reason)
    path = site_directory / ARCHIVE_PATH
    path.parent.mkdir()
    if key:
        _write_pseudonymous_copy(export, path, key)
    else:
        shutil.copyfile(export_path, path)
    byte_count = path.stat().st_size
    paths = [part.relative_to(site_directory).as_posix() for part in _split_file(path)]
    return PublishedArchive(paths, byte_count, is_pseudonymous_copy=needs_copy)
