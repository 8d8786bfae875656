import io

import pytest

from benchmarks.errors import InputError
from grading.actions.rename_model import rename_model
from grading.audit import partial_replay
from grading.audit.log_reader import replay_campaign
from grading.exports import writer
from grading.models import Campaign
from grading.queries.exports import ExportOptions
from tests.support.scenario import MODEL, PARTLY, RIGHT


def write_sheet(campaign, **options):
    summary = writer.write_export(campaign, output := io.BytesIO(), ExportOptions("pdf", **options))
    return summary, output.getvalue()


@pytest.mark.parametrize(
    "options", [{"model": 'é"b'}, {"model": MODEL, "exam": "Sample_2027"}, {"exam": "Sample_2027"}]
)
def test_a_limited_pdf_equals_the_one_from_the_whole_log(scenario, monkeypatch, options):
    scenario.submit_ruling(scenario.create_dispute(), PARTLY)
    scenario.import_marks(scenario.add_solutions(2, model="other"), RIGHT, grader="Ann")
    for old, new in [(MODEL, 'é"b'), ("other", MODEL)]:
        rename_model(scenario.campaign, old, new, actor=None)
    scenario.add_solutions(model="unrelated")
    actual = write_sheet(scenario.campaign, **options)
    monkeypatch.setattr(writer, "replay_solutions", lambda campaign, _, *rest: replay_campaign(campaign, *rest))
    assert actual == write_sheet(scenario.campaign, **options)


def test_a_limited_pdf_reads_no_event_of_another_model(scenario, monkeypatch):
    scenario.create_dispute()
    scenario.import_marks(scenario.add_solutions(model="unrelated"), RIGHT, grader="Ann")
    scenario.set_policy(double=0)
    read_lines, lines = partial_replay._read_checked_lines, []

    def record_lines(*arguments):
        lines.extend(read_lines(*arguments))
        return lines

    monkeypatch.setattr(partial_replay, "_read_checked_lines", record_lines)
    write_sheet(scenario.campaign, model=MODEL)
    assert [line for line in lines if MODEL in line]
    assert not [line for line in lines if "unrelated" in line]


def test_a_limited_pdf_is_refused_if_a_line_has_another_digest(scenario):
    scenario.create_dispute()
    Campaign.objects.update(log_head="0" * 64)
    with pytest.raises(InputError, match="The audit log is damaged"):
        write_sheet(scenario.campaign, model=MODEL)
