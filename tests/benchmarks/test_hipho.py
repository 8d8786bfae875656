import csv
import io
import json
import shutil
from decimal import Decimal as D

import pytest
from PIL import Image

from benchmarks import figures, sample
from benchmarks.errors import InputError
from benchmarks.exam import Cutoffs, Problem
from benchmarks.hipho.reader import read_hipho
from benchmarks.metrics.medals import MEDALS, get_medal
from benchmarks.registry import read_dataset
from benchmarks.text import digest
from tests.support.data import ROOT


def read_table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def index_problems(dataset):
    return {problem.id: problem for exam in dataset.exams for problem in exam.problems}


def test_real_problems_keep_their_released_versions(hipho):
    # A figure's digest depends on Pillow's encoder, so problems with figures are excluded.
    versions = sorted(problem.version for problem in index_problems(hipho).values() if not problem.figures)
    assert digest("".join(versions)) == "542263e70964a6b28b1a22ca452f5b4fa210f3dfdc889a96b1646acbc03fcb75"


def test_all_real_problems_schemes_and_steps_are_read(hipho):
    schemes = [scheme for problem in index_problems(hipho).values() for scheme in problem.schemes]
    assert (len(hipho.exams), len(index_problems(hipho)), len(schemes), sum(map(len, schemes))) == (14, 403, 240, 1037)
    assert sum(len(problem.schemes) > 1 for problem in index_problems(hipho).values()) == 15
    assert sum(not problem.answers for problem in index_problems(hipho).values()) == 6
    assert hipho.warnings == []
    assert all(max(Image.open(io.BytesIO(image)).size) <= figures.MAX_SIDE for image in hipho.images.values())


def test_full_marks_and_cutoffs_match_the_paper(hipho, real_data):
    exams = {exam.id: exam for exam in hipho.exams}
    for row in read_table(real_data / "hipho-paper/cutoffs.csv"):
        exam = exams.pop(row["exam"])
        assert exam.full_mark == D(row["full_mark_model"])
        assert exam.cutoffs == Cutoffs(*(D(row[name]) for name in (*MEDALS, "full_mark_human", "top1_human")))
    assert [(exam.id, exam.cutoffs) for exam in exams.values()] == [("CPhO_2025", None)]


def test_medals_reproduce_every_row_of_the_papers_table(hipho, real_data):
    rows = read_table(real_data / "hipho-paper/table3.csv")
    assert len(rows) == 30
    for row in rows:
        medals = [get_medal(D(row[exam.id]), exam.cutoffs) for exam in hipho.exams if exam.cutoffs]
        assert [medals.count(name) for name in MEDALS] == [int(row[name]) for name in MEDALS], row["model"]


def test_markers_that_skip_numbers_get_the_right_files(hipho):
    markers = [(figure.number, figure.name[-9:]) for figure in index_problems(hipho)["IPhO_2025_1_D_1"].figures]
    assert markers == [(1, "1_b_1.png"), (4, "1_d_1.png")]


def test_data_sheets_and_partial_marks_are_parsed(hipho):
    by_id = index_problems(hipho)
    assert by_id["IPhO_2025_1_A_1"].data_sheet.startswith("General Data Sheet")
    assert by_id["IPhO_2024_1_A_1"].data_sheet == ""
    (step,) = [step for step in by_id["EuPhO_2024_2_1"].items.values() if "deduct 0.3 pt for one mistake" in str(step)][
        :1
    ]
    assert (step.points, step.partial_marks) == (D("0.5"), (D("0.2"),))


def test_a_problem_round_trips_through_json(hipho):
    for problem in index_problems(hipho).values():
        assert Problem.load(json.loads(problem.json)) == problem


@pytest.fixture
def checkout(tmp_path):
    root = tmp_path / "HiPhO-main"
    shutil.copytree(sample.DIRECTORY / "figures", root / "data/figures")
    shutil.copy(sample.EXAM, root / "data/É=1.json")
    (root / "package.json").write_text("{}")
    (root / "data/._É=1.json").write_bytes(b"\0macOS")
    return root


def update_exam(checkout, change):
    path = checkout / "data/É=1.json"
    entries = json.loads(path.read_text("utf-8"))
    change(entries)
    path.write_text(json.dumps(entries), "utf-8-sig")


def test_directory_checkout_zip_and_file_give_the_same_exam(checkout, tmp_path, sample_exam):
    archive = shutil.make_archive(tmp_path / "hipho", "zip", tmp_path, "HiPhO-main")
    for path in (checkout, checkout / "data", tmp_path / archive, checkout / "data/É=1.json"):
        dataset = read_hipho(path)
        assert (dataset.exams, len(dataset.images)) == ([sample_exam], 3)


def test_every_scheme_that_does_not_add_up_is_named(checkout):
    def invalidate_schemes(entries):
        entries[1]["marking"][1].pop()
        entries[3]["points"] = [1, 2]

    update_exam(checkout, invalidate_schemes)
    with pytest.raises(InputError) as raised:
        read_hipho(checkout)
    assert str(raised.value).splitlines() == [
        "É=1.json, entry 2 (Sample_2027_1): scheme 2 adds up to 1.5, but the problem's full mark is 3",
        "É=1.json, entry 4 (Sample_2027_3): scheme 1 adds up to 2, but the problem's full mark is 3",
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"marking": [["Well done"]]}, "step s1.1 does not state its points"),
        ({"marking": [{"text": "Well done"}]}, 'step s1.1 needs "text" and "points"'),
        ({"marking": [{"text": "Well done", "points": 2}]}, "scheme 1 adds up to 2"),
        ({"points": ["many", 1]}, "'many' is not a number"),
        ({"points": [3]}, '"answer" has 2 entries, but "points" has 1'),
        ({"points": 3}, '"points" must be a list'),
        ({"question": None}, '"question" is missing'),
        ({"id": "Sample_2027_2"}, "Sample_2027_2 appears more than once"),
        ({"modality": "video"}, "the modality 'video'"),
        ({"source": "Other"}, "a file holds one exam"),
        ({"image_question": ["../package.json"]}, "leads outside"),
        ({"image_question": ["É=1.json"]}, "not an image"),
    ],
)
def test_an_invalid_entry_is_reported_with_its_cause(checkout, change, message):
    update_exam(checkout, lambda entries: entries[1].update(change))
    with pytest.raises(InputError, match=message):
        read_dataset("hipho", checkout)


def test_a_step_can_be_text_with_points(checkout):
    steps = [{"text": "Conserves energy. Award 0.5 pt for a wrong value.", "points": "1,0"}, "Award 2 pt for the rest."]
    update_exam(checkout, lambda entries: entries[1].update(marking=steps))
    first, second = read_hipho(checkout).exams[0].problems[0].schemes[0]
    assert (first.text, first.points, first.partial_marks, second.points) == (steps[0]["text"], 1, (D("0.5"),), 2)


def test_the_documented_exam_is_read(tmp_path):
    (tmp_path / "own.json").write_text((ROOT / "docs/exams.md").read_text("utf-8").split("```json")[2].split("```")[0])
    exam = read_hipho(tmp_path / "own.json").exams[0]
    assert (exam.id, exam.cutoffs.silver) == ("own", D("7.5"))
    assert [step.points for step in exam.problems[0].schemes[0]] == [1, 1, 1]


def test_one_invalid_file_fails_the_import(checkout):
    (checkout / "data/other.json").write_text('[\n{"id": ')
    with pytest.raises(InputError, match=r"other\.json: not valid JSON .*line 2"):
        read_hipho(checkout)


def test_a_missing_figure_is_a_warning(checkout):
    (checkout / "data/figures/ramp.png").unlink()
    dataset = read_hipho(checkout)
    assert dataset.exams[0].problems[0].figures[0].digest is None
    assert "figures/ramp.png" in dataset.warnings[0]


def test_part_of_a_known_exam_gets_no_medals(checkout):
    update_exam(
        checkout, lambda entries: [entries[0].pop("cutoffs"), *(e.update(source="IPhO_2025") for e in entries[1:])]
    )
    dataset = read_hipho(checkout)
    assert dataset.exams[0].cutoffs is None
    assert "not the paper's 29.4" in dataset.warnings[0]


def encode_png(image):
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return buffer.getvalue()


def test_a_large_transparent_figure_is_shrunk_onto_white():
    image = Image.open(io.BytesIO(figures.prepare_image(encode_png(Image.new("RGBA", (3200, 800))))))
    assert (image.size, image.getpixel((5, 5))) == ((1600, 400), (255, 255, 255))


def test_truncated_and_oversized_figures_are_rejected():
    with pytest.raises(InputError, match="damaged"):
        figures.prepare_image((sample.DIRECTORY / "figures/ramp.png").read_bytes()[:2000])
    with pytest.raises(InputError, match="50,000,000 pixels"):
        figures.prepare_image(encode_png(Image.new("1", (8000, 8000))))
