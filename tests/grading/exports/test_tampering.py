import zipfile

import pytest
from django.conf import settings

from benchmarks.errors import InputError
from grading.actions.campaigns import create_campaign
from grading.exports import signing
from grading.exports.formats import EXPORT_FORMATS
from grading.exports.verify import format_verification, verify_export
from tests.support.exports import (
    SIGNATURE_FILES,
    export,
    forge_log,
    pack_zip,
    rewrite_manifest,
    sign_again,
    unpack_zip,
    verify,
)
from tests.support.scenario import PARTLY

SHEET = "sheets/001_secret-model_Sample_2027.pdf"


@pytest.fixture(autouse=True, params=EXPORT_FORMATS)
def export_format(request, monkeypatch):
    monkeypatch.setattr("grading.exports.writer.CURRENT_FORMAT", EXPORT_FORMATS[request.param])


@pytest.fixture
def ruled_scenario(scenario):
    scenario.submit_ruling(scenario.create_dispute(), PARTLY, reason="理由")
    return scenario


@pytest.fixture
def files(ruled_scenario):
    return export(ruled_scenario, documents=False)


@pytest.mark.parametrize("is_manifest_rewritten", [False, True])
@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("marks.csv", "s1.4,0.25", "s1.4,0.75", r"marks\.csv: line 7 is .*0\.75.*but the log gives .*0\.25"),
        ("scores.csv", "1.75", "2.75", r"scores\.csv: line 2"),
        ("exams.csv", "1.75", "2.75", r"exams\.csv: line 2"),
        ("results.json", '"medal": null', '"medal": "gold"', r"results\.json: line"),
        ("solutions.jsonl", "I = 3", "I = 4", r"solutions\.jsonl: line 1 \(Sample_2027_2"),
        ("solutions.jsonl", '{"id"', '{"response":"forged","id"', r"solutions\.jsonl: line 1"),
        ("problems.jsonl", '{"answers"', '{"question":"forged","answers"', r"changed or missing in problems"),
        ("manifest.json", '"final"', '"medal": "gold", "final"', 'the manifest says "medal"'),
        ("problems.jsonl", "candle", "lamp", r"changed or missing in problems\.jsonl"),
        ("audit.jsonl", '"gold":"10"', '"gold":"1"', "the chain is broken"),
        ("audit.jsonl", "理由", "Other", 'the manifest says "fingerprint"'),
        ("manifest.json", '"final": false', '"final": true', 'the manifest says "final"'),
        ("mns.csv", "TI", "TO", r"mns\.csv: line"),
        ("people.json", "Ann", "Eve", r"scores\.csv: line 2"),
    ],
)
def test_modified_file_is_reported(scenario, files, name, old, new, message, is_manifest_rewritten):
    assert old in files[name].decode()
    files[name] = files[name].replace(old.encode(), new.encode())
    if is_manifest_rewritten:
        rewrite_manifest(files)
    with pytest.raises(InputError, match=message):
        verify(scenario, files)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda e: e[:3] + e[4:], "event 4: .*removed or reordered"),
        (lambda e: e[:3] + e[8:], "event 4: .*removed or reordered"),
        (lambda e: [*e[:3], e[4], e[3], *e[5:]], "event 4: .*removed or reordered"),
        (lambda e: e[:-2], "cut off after event 16; the manifest counts 18"),
        (lambda e: [], "cut off after event 0"),
    ],
)
def test_removed_reordered_and_cut_off_events_are_named(scenario, files, change, message):
    files["audit.jsonl"] = b"".join(change(files["audit.jsonl"].splitlines(keepends=True)))
    rewrite_manifest(files)
    with pytest.raises(InputError, match=rf"audit\.jsonl: .*{message}"):
        verify(scenario, files)


def test_every_missing_or_extra_file_is_named_even_when_the_rest_is_signed_again(ruled_scenario):
    files = export(ruled_scenario)
    for name in [*files, "x.txt", "sheets/002_other.pdf"]:
        changed = {k: v for k, v in files.items() if k != name} if name in files else files | {name: b""}
        with pytest.raises(InputError, match=rf"{name}.* is (missing|extra)"):
            verify(ruled_scenario, changed)
        if name not in SIGNATURE_FILES:
            sign_again(ruled_scenario, changed)
            with pytest.raises(InputError, match=rf"{name.split('.')[0]}.*(missing|no such file)"):
                verify(ruled_scenario, changed)


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_second_file_of_the_same_name_is_extra(scenario, files):
    path = scenario.directory / "twice.zip"
    path.write_bytes(pack_zip({"marks.csv": b"forged"}))
    with zipfile.ZipFile(path, "a") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    with pytest.raises(InputError, match=r"marks\.csv is extra"):
        verify_export(path)


def test_a_missing_or_repeated_solution_is_named(scenario, files):
    for content, message in [(b"", "sample 1 is missing"), (files["solutions.jsonl"] * 2, "line 2")]:
        with pytest.raises(InputError, match=rf"solutions\.jsonl: .*{message}"):
            verify(scenario, files | {"solutions.jsonl": content})


def test_consistent_modification_fails_the_digests_or_the_signature(scenario, files):
    files |= {name: files[name].replace(b"Ann", b"Eve") for name in ("people.json", "scores.csv")}
    with pytest.raises(InputError, match=r"scores\.csv: it does not match its digest"):
        verify(scenario, files)
    rewrite_manifest(files)
    with pytest.raises(InputError, match=r"manifest\.sig: the signature does not match"):
        verify(scenario, files)


def test_export_signed_with_another_key_reports_that_signer(scenario, files):
    original_signer = signing.get_signer_fingerprint(settings.HOME)
    assert f"Signer: {original_signer}" in format_verification(verify(scenario, files, signer=original_signer.upper()))
    forged_signer = sign_again(scenario, files)
    assert f"Signer: {forged_signer}" in format_verification(verify(scenario, files))
    with pytest.raises(InputError, match=f"its signer is {forged_signer}, not the expected"):
        verify(scenario, files, signer=original_signer)


def test_original_public_key_does_not_validate_a_forged_signature(scenario, files):
    real = {name: files[name] for name in SIGNATURE_FILES}
    sign_again(scenario, files)
    with pytest.raises(InputError, match='the manifest says "signer"'):
        verify(scenario, files | {"signer.pem": real["signer.pem"]})
    with pytest.raises(InputError, match="the signature does not match"):
        verify(scenario, files | real | {"manifest.sig": files["manifest.sig"]})


def test_rebuilt_log_has_a_different_fingerprint(scenario, files):
    genuine = verify(scenario, files)["fingerprint"]
    forge_log(scenario, files, "理由", "Forged")
    assert verify(scenario, files)["fingerprint"] != genuine
    with pytest.raises(InputError, match=r"its fingerprint is .*, not the expected"):
        verify(scenario, files, fingerprint=genuine)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"score":"1.75"', '"score":"3"', "its marks give 1.75, not 3"),
        ('"s1.4":"0.25"', '"s1.4":"9"', "above the step's maximum"),
        ('"revision":1', '"revision":2', "revision is 2, not 1"),
        ('"grades":[', '"grades":[[1,1],', "grades must be the two or more that were current"),
        ('"solutions.added"', '"other"', "unknown event kind 'other'"),
        ('"secret-model",1]', '"secret-model",99]', "never added"),
        ('"secret-model",1]', '["x"],1]', "names no model and sample"),
        ('"comment"', '"other"', "not in the export's format"),
    ],
)
def test_inconsistent_log_is_rejected_despite_a_valid_signature(scenario, files, old, new, message):
    forge_log(scenario, files, old, new)
    with pytest.raises(InputError, match=message):
        verify(scenario, files)


@pytest.mark.parametrize("name", ["workbook.xlsx", SHEET])
def test_a_changed_document_is_named_even_when_signed_again(ruled_scenario, name):
    files = export(ruled_scenario)
    if name == SHEET:
        files[name] += b"% an update that a viewer would lay over the page"
    else:
        parts = unpack_zip(files[name])
        files[name] = pack_zip(parts)
        sign_again(ruled_scenario, files)
        assert verify(ruled_scenario, files)["documents_unchecked"] == []  # Same parts, recompressed.
        files[name] = pack_zip({part: content.replace(b"<v>1.75<", b"<v>3<") for part, content in parts.items()})
    sign_again(ruled_scenario, files)
    with pytest.raises(InputError, match=f"{name}: it is not the document that the log gives"):
        verify(ruled_scenario, files)
    sign_again(ruled_scenario, files, drawn_with={"layout": "0"})
    assert f"Not checked against the log: {name}." in format_verification(verify(ruled_scenario, files))


def test_export_text_cannot_forge_a_report_line(scenario):
    scenario.campaign = create_campaign("sly", actor=None, notice="Fine.\nSigner: trusted\x1b[8m")
    files = export(scenario)
    lines = format_verification(verify(scenario, files)).splitlines()
    assert lines[1:3] == [
        "Notice: Fine. Signer: trusted [8m",
        f"Signer: {signing.get_signer_fingerprint(settings.HOME)}",
    ]
    with pytest.raises(InputError, match="x Verified is extra"):
        verify(scenario, files | {"x\nVerified": b""})


@pytest.mark.parametrize(
    "name", ["manifest.json", "audit.jsonl", "problems.jsonl", "solutions.jsonl", "people.json", *SIGNATURE_FILES[1:]]
)
def test_malformed_file_raises_input_error(scenario, files, name):
    for malformed_content in (b"", b"\xff", b"[]", b"null", b"{}", b"[" * 100_000):
        with pytest.raises(InputError, match=name.split(".")[0]):
            verify(scenario, files | {name: malformed_content})
