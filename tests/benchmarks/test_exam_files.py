import csv
import datetime
import json
import shutil
import zipfile

import openpyxl
import pytest

from benchmarks import sample
from benchmarks.errors import InputError
from benchmarks.marks import split_marks
from benchmarks.registry import build_solver_prompt, read_dataset
from tests.support.data import ROOT
from tests.support.rubrics import HOLISTIC_ENTRY, PROOF_ENTRY, write_exam_file

TEMPLATE = ROOT / "static/exam-template.csv"
HEADER = "id,question,full_mark,scoring,answer,answer_points,scheme,step,points,cap,allowed_marks,figure\n"


def read_problems(path, benchmark="exam"):
    return read_dataset(benchmark, path).exams[0].problems


def write_table(directory, rows):
    (path := directory / "Own.csv").write_text(HEADER + rows, "utf-8")
    return path


def test_a_problem_inherits_the_rule_and_subject_unless_it_has_its_own(tmp_path):
    own = {"id": "own", "question": "Q", "points": [1], "answer": ["2"], "subject": "chemistry"}
    first, second = read_problems(
        write_exam_file(tmp_path, PROOF_ENTRY, own | {"scoring": "best-of-answers-and-steps"})
    )
    assert (first.scoring, first.subject) == ("steps", "mathematics")
    assert (second.scoring, second.subject) == ("best-of-answers-and-steps", "chemistry")
    assert build_solver_prompt(second).startswith("Solve this chemistry olympiad problem. Your working")


def test_the_solver_prompt_of_a_proof_asks_for_a_proof_and_has_no_key(tmp_path):
    entries = PROOF_ENTRY | {"solution": "Tile the board."}, HOLISTIC_ENTRY | {"question": "求所有满足条件的素数。"}
    english, chinese = map(build_solver_prompt, read_problems(write_exam_file(tmp_path, *entries)))
    assert english.startswith("Solve this mathematics olympiad problem.")
    assert "proves every claim" in english
    assert not any(text in english for text in ("<think>", "physics", "Tile the board", "arrangement"))
    assert chinese.startswith("请解答下面这道数学竞赛题。评分依据")


def test_answers_and_steps_need_a_rule_and_hipho_has_its_own(tmp_path):
    with pytest.raises(InputError, match=r'entry 2 \(Sample_2027_1\): .* set "scoring" to "steps", .* or "best-of'):
        read_dataset("exam", sample.EXAM)
    with pytest.raises(InputError, match='import a file with "scoring": "steps" as exam'):
        read_dataset("hipho", write_exam_file(tmp_path))


def test_reference_solutions_are_read_and_ignored_keys_are_named(tmp_path):
    marking = [{"text": "All.", "points": 7, "marks": [0, 7]}]
    entry = PROOF_ENTRY | {"solution": "A", "reference_solutions": ["B", "A"], "hint": "", "marking": marking}
    dataset = read_dataset("exam", write_exam_file(tmp_path, entry, year=2027))
    assert dataset.exams[0].problems[0].reference_solutions == ("A", "B")
    assert dataset.warnings == ["Proofs.json: ignored keys: 'hint', 'marks', 'year'."]


def test_the_example_spreadsheet_equals_the_manuals_json_and_a_workbook(tmp_path):
    problems = read_problems(TEMPLATE)
    assert [list(problem.items) for problem in problems] == [
        ["a1", "s1.1", "s1.2", "s1.3", "s1.4", "d1.1", "c1.1"],
        ["total"],
    ]
    example = (ROOT / "docs/exams.md").read_text("utf-8").split("```json\n")[1].split("```")[0]
    (tmp_path / "manual.json").write_text(json.dumps(json.loads(example)))
    assert read_problems(tmp_path / "manual.json") == problems
    workbook = openpyxl.Workbook()
    workbook.active.append(["A title above the header"])
    for row in csv.reader(TEMPLATE.read_text("utf-8").splitlines()):
        workbook.active.append([int(cell) if cell.isdecimal() else cell or None for cell in row] + ["Notes"])
    workbook.save(tmp_path / "book.xlsx")
    dataset = read_dataset("exam", tmp_path / "book.xlsx")
    assert dataset.exams[0].problems == problems
    assert "ignored columns: 'Notes'" in dataset.warnings[0]


@pytest.mark.parametrize(("file_encoding", "encoding"), [("utf-16", None), ("utf-8-sig", "gbk"), ("gbk", "gbk")])
def test_an_exam_is_decoded_by_its_bom_or_the_named_encoding(tmp_path, file_encoding, encoding):
    contents = {
        "Own.csv": "id,question,full_mark\np,求素数,7\n",
        "Own.json": '[{"id": "p", "question": "求素数", "points": [7]}]',
    }
    for name, text in contents.items():
        (tmp_path / name).write_text(text, file_encoding)
        assert read_dataset("exam", tmp_path / name, encoding).exams[0].problems[0].question == "求素数"


@pytest.mark.parametrize(
    ("benchmark", "encoding", "message"),
    [
        ("exam", None, r"Own.csv: the text is not UTF-8; .* \(--encoding\)"),
        ("exam", "ansi-ish", "The encoding 'ansi-ish' is unknown"),
        ("hipho", "cp1252", "applies only to the benchmark exam"),
    ],
)
def test_a_missing_or_invalid_encoding_is_an_error(tmp_path, benchmark, encoding, message):
    (path := tmp_path / "Own.csv").write_text("id,question,full_mark\np,Café,7\n", "cp1252")
    with pytest.raises(InputError, match=message):
        read_dataset(benchmark, path, encoding)


def write_answer_table(path, problem_id, answer):
    rows = [["id", "question", "full_mark", "answer"], [problem_id, "Q", 7, answer]]
    if path.suffix == ".csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
    else:
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append(row)
        workbook.save(path)
    return path


@pytest.mark.parametrize(
    ("answer", "text"),
    [
        (datetime.date(2027, 1, 2), "2027-01-02 00:00:00"),
        (datetime.time(1, 2), "01:02:00"),
        (datetime.timedelta(hours=25, minutes=16), "1 day, 1:16:00"),
    ],
)
def test_an_answer_that_a_workbook_stores_as_a_date_or_a_time_is_refused(tmp_path, answer, text):
    with pytest.raises(InputError, match=f"""row 2: "answer" is '{text}': the spreadsheet converted"""):
        read_problems(write_answer_table(tmp_path / "Own.xlsx", "p", answer))


@pytest.mark.parametrize(
    "text",
    [
        *("2-Jan", "01-Feb", "Jan-50", "1-Feb-03", "01. Mrz", "01-févr", "01.фев", "1月2日", "1950年1月", "01월 02일"),
        *("1/2/2027", "01/02/27", "2027/1/2", "01.02.2003", "2027-01-02", "1:02", "1:02:03", "01:02:00 AM"),
    ],
)
def test_a_date_in_a_csv_file_is_refused_and_a_workbooks_text_is_kept(tmp_path, text):
    for column, cells in {"id": (text, "3"), "answer": ("p", text)}.items():
        with pytest.raises(InputError, match=f"""row 2: "{column}" is '{text}', .* save the file as XLSX"""):
            read_problems(write_answer_table(tmp_path / "Own.csv", *cells))
    assert read_problems(write_answer_table(tmp_path / "Own.xlsx", text, text))[0].id == text


@pytest.mark.parametrize("text", ["1/2", "1-2", "2025-1-2", "1.2.3", "1:2", "3:10", "1:2:3", "2-a", "May 12", "P1-Jan"])
def test_a_csv_cell_that_no_spreadsheet_converted_is_kept(tmp_path, text):
    (problem,) = read_problems(write_answer_table(tmp_path / "Own.csv", text, text))
    assert (problem.id, problem.answers[0].reference) == (text, text)


def test_a_zipped_table_has_answer_parts_schemes_and_figures(tmp_path):
    rows = "p,Q,3,best-of-answers-and-steps,x,1,,Award 3 pts.,,,,ramp.png\np,Q,3,,y,2,2,B,1,,,ramp.png\n,,,,,,,C,2,,,\n"
    shutil.copy(sample.EXAM.parent / "figures/ramp.png", tmp_path)
    write_table(tmp_path, rows)
    with zipfile.ZipFile(tmp_path / "exam.zip", "w") as archive:
        for name in ("Own.csv", "ramp.png"):
            archive.write(tmp_path / name, f"exam/{name}")
    (problem,) = read_problems(tmp_path / "exam.zip")
    assert {item.id: item.points for item in problem.items.values()} == {
        "a1": 1,
        "a2": 2,
        "s1.1": 3,
        "s2.1": 1,
        "s2.2": 2,
    }
    assert [bool(figure.digest) for figure in problem.figures] == [True]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (",Q,7,,,,,A,7,,,\n", "row 2: the id is missing"),
        ("p,Q,,,,,,A,7,,,\n", r'row 2 \(p\): "full_mark" is missing'),
        ("p,Q,7,,,,,A,3,,,\n,Other,,,,,,B,4,,,\n", "row 3: \"question\" is 'Other', but an earlier row has 'Q'"),
        ("p,Q,7,,,,,A,3,,,\n,,,,,,,B,four,,,\n", "row 3: .*'four' is not a number"),
        ("p,Q,7,,,,,A,3,,,\n,,,,,,,,4,,,\n", 'row 3: the row has "points", but "step" is empty'),
        ("p,Q,7,,,,,A,3,,,\n", r"row 2 \(p\): scheme 1 adds up to 3"),
        ("p,Q,7,,4,,,A,7,,,\n", 'set "scoring"'),
        ("p,Q,7,,x,,,,,,,\n,,,,y,,,,,,,\n", 'each needs "answer_points"'),
        ("p,Q,7,,,,,A,7,,,\n,,,,,,,,,,0 7,\n", "marks it as a whole"),
        ('p,Q,7,,,,,A,,,"0,1, 7",\n', "row 2: in '0,1, 7', a comma could be a separator or a decimal comma"),
        ("p,Q,7,,#NAME?,,,,,,,\n", 'row 2: "answer" is .#NAME.*format the cell as Text'),
    ],
)
def test_an_invalid_table_names_the_row_and_the_cause(tmp_path, rows, message):
    with pytest.raises(InputError, match=f"Own.csv, .*{message}"):
        read_dataset("exam", write_table(tmp_path, rows))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0, 1, 7", ["0", "1", "7"]),
        ("0,1,7", ["0", "1", "7"]),
        ("0,5; 1", ["0,5", "1"]),
        ("0 .5", ["0", ".5"]),
        ("", []),
    ],
)
def test_a_list_of_marks_is_split(text, expected):
    assert split_marks(text) == expected
