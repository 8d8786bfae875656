"""Packs an export's files into a zip file, with their signed manifest."""

import hashlib
import zipfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from grading.exports import contents, signing
from grading.exports.documents import WORKBOOK

CHUNK_BYTES = 2**20


def write_signed_zip(
    output: IO[bytes], files: Iterable[tuple[str, Iterable[bytes]]], fields: dict[str, Any], key: Ed25519PrivateKey
) -> None:
    """Write `files`, which are pairs of name and chunks, and a manifest of their digests and `fields`."""
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        digests = {name: _write_entry(archive, name, chunks) for name, chunks in files}
        manifest = "".join(contents.iter_json_lines(fields | {"files": digests})).encode()
        _write_entry(archive, contents.MANIFEST, [manifest])
        _write_entry(archive, contents.SIGNATURE, [key.sign(manifest)])
        _write_entry(archive, contents.SIGNER, [signing.serialize_public_key(key.public_key())])


def encode_chunks(lines: Iterable[str]) -> Iterator[bytes]:
    chunk = bytearray()
    for line in lines:
        chunk += line.encode()
        if len(chunk) > CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)


def _write_entry(archive: zipfile.ZipFile, name: str, chunks: Iterable[bytes]) -> str:
    """Write `chunks` to `archive` as `name`, and return their SHA-256 digest."""
    digest = hashlib.sha256()
    is_compressed = name == WORKBOOK or name.startswith(contents.FIGURES)
    entry = zipfile.ZipInfo(name) if is_compressed else name
    # zlib releases the GIL, so one chunk is compressed while the next is generated.
    with (
        archive.open(entry, "w", force_zip64=True) as file,
        ThreadPoolExecutor(1) as writer,
    ):
        pending_write = writer.submit(file.write, b"")
        for chunk in chunks:
            digest.update(chunk)
            pending_write.result()
            pending_write = writer.submit(file.write, chunk)
        pending_write.result()
    return digest.hexdigest()
