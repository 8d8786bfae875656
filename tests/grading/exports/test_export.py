import io
from dataclasses import replace

import pytest
from django.core.management import CommandError, call_command

from benchmarks.corrections import build_corrected_problem
from benchmarks.errors import InputError
from grading.actions.import_marks import import_marks
from grading.actions.import_solutions import import_solutions
from grading.actions.problems import correct_problem
from grading.exports.verify import verify_export
from grading.exports.writer import write_export
from grading.models import Campaign
from grading.queries.problems import load_solution_problem
from tests.support.exports import export, parse_csv, unpack_zip, verify
from tests.support.scenario import CIRCUIT, MODEL, PARTLY, RIGHT


@pytest.fixture
def files(scenario):
    scenario.submit_ruling(scenario.create_dispute(), PARTLY, reason="理由")
    return export(scenario)


def test_an_export_holds_the_final_marks_and_verifies(scenario, files):
    assert {row["item"]: row["mark"] for row in parse_csv(files["marks.csv"])} == PARTLY
    assert files["scores.csv"].decode().splitlines()[1] == f'{CIRCUIT},{MODEL},1,1.75,3,final,ruling,"Ann, Ben",Ref,0'
    assert "理由" in files["audit.jsonl"].decode()
    summary = verify(scenario, files)
    assert (summary["final"], summary["fingerprint"]) == (False, Campaign.objects.get().log_head)


@pytest.mark.parametrize("model", ["=cmd()", "+1", "-1", "@a", "'=quoted", 'a,"b" 模型'])
def test_names_stay_text_in_a_spreadsheet_and_round_trip(scenario, model):
    scenario.set_policy(double=0)
    scenario.import_marks(scenario.add_solutions(model=model, text="a\0\ud83d\u2028b"), RIGHT, grader="=Eve")
    files = export(scenario)
    cells = [cell for name in files if name.endswith(".csv") for row in parse_csv(files[name]) for cell in row.values()]
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]
    assert verify(scenario, files)["solutions"] == 1
    for name in ("marks.csv", "solutions.jsonl"):
        (scenario.directory / name).write_bytes(files[name])
    assert import_marks(scenario.campaign, scenario.directory / "marks.csv", actor=None, grader="=Eve").unchanged == 1
    assert import_solutions(scenario.campaign, [scenario.directory / "solutions.jsonl"], actor=None).unchanged == 1


def test_export_is_a_snapshot_despite_concurrent_writes(scenario):
    solution = scenario.add_solutions()

    class ConcurrentWriteStream(io.BytesIO):
        def write(self, data):
            if not self.tell():
                scenario.import_marks(solution, RIGHT, grader="Ann")
                scenario.add_solutions(model="late")
            return super().write(data)

    write_export(scenario.campaign, out := ConcurrentWriteStream())
    (scenario.directory / "busy.zip").write_bytes(out.getvalue())
    assert verify_export(scenario.directory / "busy.zip")["solutions"] == 1


def test_a_superseded_problem_keeps_its_figure(scenario):
    solution, before = scenario.add_solutions(), export(scenario, documents=False)
    old = load_solution_problem(solution)
    new = replace(build_corrected_problem(old, answers=[{"reference": "4"}, {}]), figures=())
    correct_problem(solution.problem, new, "A slip.", actor=None)
    files = export(scenario, documents=False)
    assert files.keys() == before.keys()
    name = next(name for name in files if old.figures[0].digest in name)
    assert verify(scenario, files)["solutions"] == 1
    with pytest.raises(InputError, match="not the figure that the log records"):
        verify(scenario, files | {name: b"another"})


def test_command_selects_the_format_by_file_extension(scenario):
    scenario.create_dispute()

    def run_export(name, *options):
        call_command(
            "export", "--campaign", "study", "--out", scenario.directory / name, *options, stdout=io.StringIO()
        )
        return (scenario.directory / name).read_bytes()

    assert run_export("a.PDF", "--model", MODEL, "--exam", "Sample_2027").startswith(b"%PDF")
    assert "xl/workbook.xml" in unpack_zip(run_export("a.xlsx"))
    files = unpack_zip(run_export("a.zip", "--no-documents", "--pseudonyms"))
    assert ("workbook.xlsx" in files, b"Ann" in files["people.json"]) == (False, False)
    with pytest.raises(CommandError, match="its signer is"):
        call_command("verify", scenario.directory / "a.zip", "--signer", "0" * 64)
