import io
import json
import re
from decimal import Decimal

import pyarrow.parquet
import pytest
from django.core.management import CommandError, call_command
from django.urls import reverse
from markdown_it import MarkdownIt

from grading.actions.campaigns import rename_campaign
from grading.actions.import_benchmark import import_benchmark
from grading.actions.import_marks import import_marks
from grading.actions.judges import choose_judges
from grading.exports.dataset.schema import SCHEMA
from grading.models import Job
from grading.queries.exports import ExportOptions
from grading.tasks.job_runner import run_jobs
from tests.support.exports import export, unpack_zip
from tests.support.rubrics import PROOF_ENTRY, write_exam_file
from tests.support.scenario import CIRCUIT, MODEL, PARTLY, RIGHT, SAME_TOTAL


def read_json_rows(files):
    return {row["item"]: row for row in map(json.loads, files["marks.jsonl"].splitlines())}


def read_parquet_rows(files):
    return {row["item"]: row for row in pyarrow.parquet.read_table(io.BytesIO(files["marks.parquet"])).to_pylist()}


def import_comment(scenario, mark, comment, **source):
    path = scenario.directory / "comment.csv"
    path.write_text(f"id,model,sample,item,mark,comment\n{CIRCUIT},{MODEL},1,s1.4,{mark},{comment}\n")
    import_marks(scenario.campaign, path, actor=None, **source)


def test_a_row_has_each_graders_and_judges_mark_and_the_ruling(scenario):
    solution = scenario.create_dispute()
    import_comment(scenario, "0.75", "Superseded", judge="first")
    import_comment(scenario, "0.5", "理由", judge="first")
    scenario.import_marks(solution, RIGHT, judge="second", trial=True)
    scenario.submit_ruling(solution, PARTLY, reason="Ann is right.")
    files = export(scenario, format="dataset")
    rows = read_json_rows(files)
    assert list(rows) == ["a1", "a2", "s1.1", "s1.2", "s1.3", "s1.4"]
    row = rows["s1.4"]
    assert list(row) == SCHEMA.names
    assert [(grade["grader"], grade["mark"], grade["how"]) for grade in row["grades"]] == [
        ("Ann", "0.25", "unaided"),
        ("Ben", "0", "unaided"),
    ]
    assert row["judges"] == [
        {"judge": "first", "mark": "0.5", "reason": "理由", "score": None, "is_prefill": True},
        {"judge": "second", "mark": None, "reason": None, "score": "3", "is_prefill": False},
    ]
    assert (row["adjudicator"], row["ruling_mark"], row["ruling_reason"]) == ("Ref", "0.25", "Ann is right.")
    assert (row["final_mark"], row["final_score"], row["settled_by"]) == ("0.25", "1.75", "ruling")
    parquet_row = read_parquet_rows(files)["s1.4"]
    assert (parquet_row["final_mark"], parquet_row["judges"][0]["reason"]) == (Decimal("0.25"), "理由")
    assert [grade["mark"] for grade in parquet_row["grades"]] == [Decimal("0.25"), 0]


def test_a_disputed_solution_has_no_final_mark_and_pseudonyms_hide_names(scenario):
    scenario.create_dispute()
    files = export(scenario, format="dataset", pseudonyms=True)
    row = read_parquet_rows(files)["a1"]
    assert (row["state"], row["final_mark"], row["final_score"]) == ("disputed", None, None)
    assert [grade["grader"] for grade in row["grades"]] == [f"Person {scenario.ann.pk}", f"Person {scenario.ben.pk}"]


def test_pseudonyms_replace_names_in_every_free_text(scenario):
    solution = scenario.add_solutions()
    scenario.grade(scenario.ann, PARTLY, comment="Ask Ben.", item_comments={"s1.4": "Unlike ben's."})
    scenario.grade(scenario.ben, SAME_TOTAL)
    import_comment(scenario, "0.5", "As Ben marked it", judge="Ann-v2")
    scenario.submit_ruling(solution, PARTLY, reason="Ann is right.")
    rename_campaign(scenario.campaign, "Study by Ben", reason="A test.", actor=None)
    ann, ben = f"Person {scenario.ann.pk}", f"Person {scenario.ben.pk}"
    files = export(scenario, format="dataset", pseudonyms=True)
    for row in (read_json_rows(files)["s1.4"], read_parquet_rows(files)["s1.4"]):
        assert row["ruling_reason"] == f"{ann} is right."
        assert (row["grades"][0]["solution_comment"], row["grades"][0]["comment"]) == (
            f"Ask {ben}.",
            f"Unlike {ben}'s.",
        )
        assert (row["judges"][0]["judge"], row["judges"][0]["reason"]) == (f"{ann}-v2", f"As {ben} marked it")
    assert not re.search(rb"(?i)\b(ann|ben)\b", files["marks.jsonl"] + files["README.md"])


def test_a_panel_is_listed_with_its_judges_while_it_prefills(scenario):
    solution = scenario.add_solutions()
    for judge, marks in {"heron": PARTLY, "ibis": RIGHT, "egret": PARTLY}.items():
        scenario.import_marks(solution, marks, judge=judge, trial=True)

    def list_judges(*chosen_judges):
        choose_judges(scenario.campaign, list(chosen_judges), actor=scenario.lead)
        judges = read_json_rows(export(scenario, format="dataset"))["a2"]["judges"]
        return [(judge["judge"], judge["mark"], judge["score"], judge["is_prefill"]) for judge in judges]

    expected = [("heron", "0", "1.75", False), ("ibis", "1.5", "3", False), ("egret", "0", "1.75", False)]
    assert list_judges("heron", "ibis", "egret") == [*expected, ("panel of heron + ibis + egret", "0", "1.75", True)]
    assert list_judges("ibis") == [expected[0], ("ibis", "1.5", "3", True), expected[2]]


def test_a_total_has_a_row_only_where_one_was_given(scenario):
    import_benchmark("exam", write_exam_file(scenario.directory, PROOF_ENTRY), actor=None)
    scenario.set_policy(double=0)
    marks = {"s1.1": "1", "s1.2": "2", "s1.3": "0", "s1.4": "4", "d1.1": "1", "c1.1": "1"}
    for model, model_marks in {"itemized": marks, "summed": {"total": "5"}}.items():
        scenario.import_marks(scenario.add_solutions(problem="proof_1", model=model), model_marks, grader="Ann")
    rows = pyarrow.parquet.read_table(io.BytesIO(export(scenario, format="dataset")["marks.parquet"])).to_pylist()
    values = {(row["model"], row["item"]): (row["kind"], row["final_mark"], row["final_score"]) for row in rows}
    assert (values["itemized", "d1.1"], values["itemized", "c1.1"]) == (("deduction", 1, 3), ("cap", 1, 3))
    assert (values["summed", "total"], values["summed", "s1.1"]) == (("total", 5, 5), ("step", None, 5))
    assert ("itemized", "total") not in values


def test_a_lead_downloads_the_dataset_from_the_audit_page(scenario):
    scenario.submit_ruling(scenario.create_dispute(), PARTLY, reason="Ann is right.")
    client = scenario.create_page_client(scenario.lead)
    client.post(reverse("prepare_export", args=[scenario.campaign.pk]), {"format": "dataset", "pseudonyms": "on"})
    run_jobs()
    response = client.get(reverse("download_export", args=[scenario.campaign.pk, Job.objects.get().pk]))
    assert response.filename == "study_dataset_pseudonyms.zip"
    row = read_json_rows(unpack_zip(response.getvalue()))["a1"]
    assert row["ruling_reason"] == f"Person {scenario.ann.pk} is right."


def test_the_card_describes_every_column_and_keeps_the_name_as_text(scenario):
    rename_campaign(scenario.campaign, "<img src=x> [a](b) *c*", reason="A test.", actor=None)
    files = export(scenario, format="dataset")
    html = MarkdownIt("commonmark").render(files["README.md"].decode())
    assert "<h1>Marks of &lt;img src=x&gt; [a](b) *c*</h1>" in html
    assert all(f"<code>{name}</code>" in html for name in [*SCHEMA.names, "grades[].comment", "judges[].reason"])
    assert read_parquet_rows(files) == {}


def test_the_command_writes_a_zip_file(scenario):
    scenario.add_solutions()
    arguments = "export", "--campaign", "study", "--dataset", "--out"
    call_command(*arguments, path := scenario.directory / "data.zip", stdout=io.StringIO())
    assert set(unpack_zip(path.read_bytes())) == {"README.md", "marks.jsonl", "marks.parquet"}
    with pytest.raises(CommandError, match=r"must end in \.zip"):
        call_command(*arguments, scenario.directory / "data.parquet")
    assert ExportOptions("dataset").build_file_name(scenario.campaign) == "study_dataset.zip"
