"""An export as a dict of its files, to read or to tamper with."""

import csv
import io
import json
import zipfile

from benchmarks.text import digest
from grading.audit.hash_chain import HashChain
from grading.exports import signing
from grading.exports.verify import verify_export
from grading.exports.writer import write_export
from grading.queries.exports import ExportOptions

SIGNATURE_FILES = ("manifest.json", "manifest.sig", "signer.pem")


def unpack_zip(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def pack_zip(files):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


def export_bytes(scenario, **options):
    write_export(scenario.campaign, out := io.BytesIO(), ExportOptions(**options))
    return out.getvalue()


def export(scenario, **options):
    return unpack_zip(export_bytes(scenario, **options))


def verify(scenario, files, **expected):
    (scenario.directory / "export.zip").write_bytes(pack_zip(files))
    return verify_export(scenario.directory / "export.zip", **expected)


def parse_csv(content):
    return list(csv.DictReader(io.StringIO(content.decode())))


def rewrite_manifest(files, **fields):
    digests = {name: digest(content) for name, content in files.items() if name not in SIGNATURE_FILES}
    files["manifest.json"] = json.dumps(json.loads(files["manifest.json"]) | {"files": digests} | fields).encode()


def sign_again(scenario, files, **fields):
    """Rewrite the manifest with `fields` and sign it with a different key. Return that key's fingerprint."""
    key = signing.load_signing_key(scenario.directory / "forger")
    rewrite_manifest(files, signer=signing.compute_fingerprint(key.public_key()), **fields)
    files |= {
        "manifest.sig": key.sign(files["manifest.json"]),
        "signer.pem": signing.serialize_public_key(key.public_key()),
    }
    return signing.compute_fingerprint(key.public_key())


def forge_log(scenario, files, old, new):
    """Replace `old` with `new` in the log, rebuild its hash chain, and sign the export again."""
    assert old in files["audit.jsonl"].decode()
    chain, events = HashChain(), map(json.loads, files["audit.jsonl"].decode().replace(old, new).splitlines())
    lines = [chain.append(e["at"], e["actor"], e["kind"], e["data"]) + "\n" for e in events]
    files["audit.jsonl"] = "".join(lines).encode()
    sign_again(scenario, files, fingerprint=chain.head)
