import io
import re

import pytest
from openpyxl import load_workbook
from pypdf import PdfReader

from benchmarks.errors import InputError
from benchmarks.exam import SolutionKey
from benchmarks.marks import load_marks
from grading.actions.cutoffs import set_cutoffs
from grading.actions.grades import build_grade, record_grades, replace_item_comments, submit_grade
from grading.actions.no_answers import record_no_answers
from grading.actions.transaction import campaign_transaction
from grading.audit.consistency import check_consistency
from grading.exports import signing, workbook
from grading.exports.writer import write_export
from grading.models import Grade, Role
from grading.models.grading_state import load_grading_state
from grading.queries.exports import ExportOptions
from tests.support.exports import export, export_bytes, unpack_zip, verify
from tests.support.scenario import CHOICE, CIRCUIT, MODEL, PARTLY, RIGHT, SAME_TOTAL

SPECIAL_STRINGS = ["=1+1", "+1", "-1", "@a", "007", "https://example.org", "<r><t>x</t></r>", "{=A1}", "a&b<c", "模型"]


def read_workbook(content):
    sheets = load_workbook(io.BytesIO(content))
    return {sheet.title: [[cell.value for cell in row] for row in sheet.rows] for sheet in sheets}


def extract_pdf_text(pdf):
    return " ".join(" ".join(page.extract_text() for page in PdfReader(io.BytesIO(pdf)).pages).split())


def test_the_workbook_holds_marks_as_numbers_and_unknowns_as_blanks(scenario):
    scenario.submit_ruling(scenario.create_dispute(), PARTLY, reason="理由")
    scenario.add_solutions(problem=CHOICE)
    sheets = read_workbook(export_bytes(scenario, format="xlsx"))
    header, *rows = sheets["Marks"]
    ruled, unmarked = (dict(zip(header, row, strict=True)) for row in rows)
    assert {item: ruled[item] for item in PARTLY} == {item: float(mark) for item, mark in PARTLY.items()}
    assert (ruled["score"], ruled["graders"], ruled["adjudicator"]) == (1.75, "Ann, Ben", "Ref")
    assert (unmarked["score"], unmarked["a1"], unmarked["state"]) == (None, None, "open")
    assert sheets["Remarks"][1][-1] == "理由"
    assert list(sheets) == ["About", "Exams", "MNS", "Marks", "Remarks"]


def test_item_comments_are_in_the_workbook_and_checked_against_the_log(scenario):
    def assert_comments(expected):
        files = export(scenario)
        assert {row[3]: row[-1] for row in read_workbook(files["workbook.xlsx"])["Remarks"][1:]} == expected
        assert verify(scenario, files)["documents_unchecked"] == []
        assert check_consistency(scenario.campaign)["solutions"] == 1

    solution = scenario.add_solutions()
    with campaign_transaction(scenario.campaign.pk, actor=None, role=Role.LEAD) as change:
        grading_state = load_grading_state(solution)
        grade = build_grade(solution, grading_state, scenario.ann, load_marks(PARTLY), Grade.Kind.OFFLINE)
        grade.comment, grade.item_comments = "Close.", {"a2": "Wrong sign."}
        record_grades(change, [grade], {solution.pk: grading_state})
    assert_comments({"grade": "Close.", "grade, a2": "Wrong sign."})
    with campaign_transaction(scenario.campaign.pk, actor=None, role=Role.LEAD) as change:
        replace_item_comments(change, solution, Grade.objects.get(), {"s1.3": "No unit."})
    assert_comments({"grade": "Close.", "grade, s1.3": "No unit."})
    Grade.objects.update(item_comments={})
    with pytest.raises(InputError, match=r"item_comments: \{\} in the database, but .*No unit"):
        check_consistency(scenario.campaign)


def test_users_text_stays_text_in_the_workbook(scenario):
    for text in SPECIAL_STRINGS:
        scenario.add_solutions(model=text)
        scenario.grade(scenario.ann, RIGHT, comment=text)
    remarks = list(load_workbook(io.BytesIO(export_bytes(scenario, format="xlsx")))["Remarks"].rows)[1:]
    cells = [(cell.value, cell.data_type, cell.hyperlink) for row in remarks for cell in (row[1], row[-1])]
    assert cells == [(text, "s", None) for text in sorted(SPECIAL_STRINGS * 2)]


def test_workbook_continues_past_row_and_cell_limits(scenario, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_ROWS", 4)
    monkeypatch.setattr(workbook, "MAX_CHUNK_LENGTH", 4000)
    scenario.add_solutions(7)
    scenario.grade(scenario.ann, RIGHT, comment=(long_comment := "0123456789" * 1000))
    sheets = read_workbook(export_bytes(scenario, format="xlsx"))
    assert [[row[2] for row in sheets[name]] for name in ("Marks", "Marks 2", "Marks 3")] == [
        *(["sample", 1, 2, 3], ["sample", 4, 5, 6], ["sample", 7])
    ]
    assert "".join(row[-1] for row in sheets["Remarks"][1:]) == long_comment


def test_a_score_sheet_shows_steps_sign_off_total_cutoffs_medal_and_fingerprint(scenario, sample_exam):
    scenario.set_policy(double=0)
    for problem in sample_exam.problems:
        marks = {name: item.points for name, item in problem.items.items()}
        scenario.import_marks(
            scenario.add_solutions(problem=problem.id), PARTLY if problem.id == CIRCUIT else marks, grader="Ann"
        )
    scenario.import_marks(circuit := scenario.add_solutions(), SAME_TOTAL, grader="Ben")
    scenario.submit_ruling(circuit, PARTLY)
    set_cutoffs(scenario.campaign, "Sample_2027", {"gold": 11, "silver": 9, "bronze": 5}, source="Jury", actor=None)
    files = export(scenario)
    text = extract_pdf_text(files[f"sheets/001_{MODEL}_Sample_2027.pdf"])
    for expected_text in (
        "10.75 of 12",
        "Medal Silver",
        "gold 11 · silver 9 · bronze 5",
        "Jury",
        "Ann Ben",
        "s1.4",
        "Ruled",
    ):
        assert expected_text in text
    assert verify(scenario, files)["fingerprint"] in text


def test_any_name_prints_in_embedded_fonts_and_makes_a_safe_file_name(scenario):
    models = ["../深度求索 Erdős Nguyễn 한국 🙂 𠀀", "a/b", "a:b", "长" * 150]
    for model in models:
        scenario.import_marks(scenario.add_solutions(model=model), RIGHT, grader="张伟")
    sheets = {name: content for name, content in export(scenario).items() if name.endswith(".pdf")}
    assert [name for name in sheets if re.fullmatch(r"sheets/[\w.-]+", name) and len(name.encode()) < 255] == [*sheets]
    first, *_, last = sheets.values()
    assert len(sheets) == 4
    assert all(part in extract_pdf_text(first) for part in ("深度求索", "Erdős", "Nguyễn", "한국", "[U+20000]", "张伟"))
    assert extract_pdf_text(last).count("长") >= 150
    fonts = PdfReader(io.BytesIO(first)).pages[0]["/Resources"]["/Font"].values()
    assert all("/FontFile2" in font.get_object()["/FontDescriptor"] for font in fonts)


def test_every_sample_is_on_the_sheet(scenario):
    scenario.add_solutions(20)
    assert re.findall(r"#(\d+)", extract_pdf_text(export_bytes(scenario, format="pdf")))[-1] == "20"
    assert extract_pdf_text(export_bytes(scenario, format="pdf")).count("open") == 1 + 20  # Once in the key.


def test_documents_are_deterministic(scenario, monkeypatch):
    scenario.create_dispute()
    files = export(scenario)
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "400000000")  # 1982; a zip file has no date before 1980.
    assert verify(scenario, files)["documents_unchecked"] == []


def test_pseudonyms_leave_no_name_anywhere_and_still_verify(scenario):
    names = ["Quillfeather", "Zanzibar", "Xylander"]
    first, second, referee = (scenario.add_member(name, Role.LEAD) for name in names)
    scenario.add_solutions()
    submit_grade(solution := scenario.claim(first).solution, PARTLY, actor=first)
    scenario.import_marks(solution, SAME_TOTAL, grader=second.name)
    scenario.submit_ruling(solution, PARTLY, by=referee)

    def dump_all_exports(**options):
        files = export(scenario, **options)
        assert verify(scenario, files)["pseudonyms"] == options["pseudonyms"]
        pdfs = [
            export_bytes(scenario, format="pdf", **options),
            *(files[name] for name in files if name.endswith(".pdf")),
        ]
        parts = [
            *unpack_zip(files["workbook.xlsx"]).values(),
            *unpack_zip(export_bytes(scenario, format="xlsx", **options)).values(),
        ]
        return str(
            [files, parts, list(map(extract_pdf_text, pdfs)), [PdfReader(io.BytesIO(pdf)).metadata for pdf in pdfs]]
        )

    named, masked = dump_all_exports(pseudonyms=False), dump_all_exports(pseudonyms=True)
    assert [(name in named, name in masked) for name in names] == [(True, False)] * 3
    assert f"Person {referee.pk}" in masked


def test_signing_key_is_private_persistent_and_never_replaced(scenario, settings, tmp_path):
    settings.HOME = tmp_path
    signer = verify(scenario, export(scenario))["signer"]
    key = tmp_path / signing.KEY_FILE
    assert key.stat().st_mode & 0o777 == 0o600
    assert signing.get_signer_fingerprint(tmp_path) == signer
    key.write_text("damaged")
    with pytest.raises(InputError, match="is not an Ed25519 key"):
        write_export(scenario.campaign, io.BytesIO(), ExportOptions())
    assert key.read_text() == "damaged"


def test_a_score_sheet_cites_the_imported_cutoffs_and_counts_recorded_zeros(scenario):
    scenario.add_solutions()
    record_no_answers(scenario.campaign, [SolutionKey(CIRCUIT, MODEL, 2)], actor=None)
    text = extract_pdf_text(export(scenario)[f"sheets/001_{MODEL}_Sample_2027.pdf"])
    assert all(part in text for part in ("Sample 2027", "The imported exam file", "Recorded zeros: 1."))
