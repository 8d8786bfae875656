"""The installation's Ed25519 key, which signs each export's manifest."""

from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from benchmarks.errors import InputError
from benchmarks.text import digest
from grading.data_directory import acquire_file_lock, ensure_private_file

KEY_FILE = "signing-key.pem"


def load_signing_key(data_directory: Path) -> Ed25519PrivateKey:
    """Return the key in `data_directory`, generating it on first use.

    A corrupt key is never replaced, because its fingerprint may have been published.
    """
    key_path = data_directory / KEY_FILE
    with acquire_file_lock(data_directory, "signing"):
        if not key_path.exists():
            temporary_path = ensure_private_file(key_path.with_suffix(".new"))
            new_key = Ed25519PrivateKey.generate()
            temporary_path.write_bytes(new_key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
            temporary_path.replace(key_path)
    try:
        key = serialization.load_pem_private_key(key_path.read_bytes(), None)
    except ValueError, TypeError, UnsupportedAlgorithm:
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(f"{key_path} is not an Ed25519 key. Restore it, or remove it to sign with a new one.")
    return key


def serialize_public_key(key: Ed25519PublicKey) -> bytes:
    return key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


def read_public_key(pem: bytes) -> Ed25519PublicKey:
    try:
        key = serialization.load_pem_public_key(pem)
    except ValueError, UnsupportedAlgorithm:
        key = None
    if not isinstance(key, Ed25519PublicKey) or serialize_public_key(key) != pem:
        raise InputError("it is not an Ed25519 public key")
    return key


def compute_fingerprint(key: Ed25519PublicKey) -> str:
    return digest(serialize_public_key(key))


def get_signer_fingerprint(data_directory: Path) -> str:
    """Return the fingerprint of this installation's public key."""
    return compute_fingerprint(load_signing_key(data_directory).public_key())


def find_signing_key(data_directory: Path, signer: str) -> Ed25519PrivateKey | None:
    """Return the key in `data_directory` if its fingerprint is `signer`, or else None. It generates no key."""
    with suppress(InputError, OSError):
        if (data_directory / KEY_FILE).exists():
            key = load_signing_key(data_directory)
            return key if compute_fingerprint(key.public_key()) == signer else None
    return None


def check_signature(key: Ed25519PublicKey, signature: bytes, manifest: bytes) -> None:
    try:
        key.verify(signature, manifest)
    except InvalidSignature:
        raise InputError("the signature does not match the manifest, which was changed after signing") from None
