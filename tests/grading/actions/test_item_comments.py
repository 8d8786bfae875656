"""The `comment` column of a marks file."""

import csv
import json

import openpyxl
import pytest

from benchmarks.errors import InputError
from grading.actions.grades import submit_grade
from grading.actions.import_marks import import_marks
from grading.actions.problems import reopen_solution
from grading.audit.consistency import check_consistency
from grading.models import Event, Grade
from grading.models.grading_state import load_grading_state
from grading.queries.solutions import filter_solutions
from tests.support.exports import export, verify
from tests.support.scenario import PARTLY, RIGHT, SAME_TOTAL, get_outcome

HEADER = ("id", "model", "sample", "item", "mark", "comment")
COMMENTS = {"a2": "Wrong sign.", "s1.3": '=缺少 "units", <script>x</script>\nsecond line'}


def build_rows(solution, marks, comments):
    return [(*solution.key, item, mark, comments.get(item, "")) for item, mark in marks.items()]


def import_rows(scenario, rows, *, header=HEADER, suffix="csv", judge=None, grader="Ann"):
    path = scenario.directory / f"commented.{suffix}"
    if suffix == "csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header, *rows])
    elif suffix == "jsonl":
        path.write_text("".join(json.dumps(dict(zip(header, row, strict=True))) + "\n" for row in rows))
    else:
        workbook = openpyxl.Workbook()
        for row in (header, *rows):
            workbook.active.append(row)
        workbook.save(path)
    return import_marks(scenario.campaign, path, actor=None, grader=None if judge else grader, judge=judge)


def get_comments(scenario, solution):
    return load_grading_state(solution).grades_by_grader[scenario.ann.pk].item_comments


def get_events(kind):
    return [json.loads(event.line)["data"] for event in Event.objects.filter(kind=kind).order_by("number")]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx"])
def test_comments_are_stored_and_logged_once(scenario, suffix):
    rows = build_rows(solution := scenario.add_solutions(), PARTLY, COMMENTS)
    assert import_rows(scenario, rows, suffix=suffix).warnings == []
    assert get_comments(scenario, solution) == get_events("grade.made")[0]["item_comments"] == COMMENTS
    event_count = Event.objects.count()
    assert (import_rows(scenario, rows, suffix=suffix).unchanged, Event.objects.count()) == (1, event_count)


def test_the_event_has_no_key_for_blank_comments(scenario):
    import_rows(scenario, build_rows(scenario.add_solutions(), RIGHT, {"a1": None, "a2": float("nan")}), suffix="jsonl")
    assert "item_comments" not in get_events("grade.made")[0]


def test_adjudicators_and_leads_see_all_comments_and_annotators_only_their_own(scenario):
    solution = scenario.add_solutions()
    import_rows(scenario, build_rows(solution, PARTLY, COMMENTS))
    assert "Wrong sign." not in scenario.create_page_client(scenario.ben).get(f"{scenario.url}/grade/").text
    import_rows(scenario, build_rows(solution, SAME_TOTAL, {"s1.3": "Half shown."}), grader="Ben")
    dispute_url = f"{scenario.url}/disputes/{solution.handle}/"
    for person, url in (
        (scenario.adjudicator, dispute_url),
        (scenario.lead, f"{scenario.url}/solutions/{solution.handle}/"),
    ):
        html = scenario.create_page_client(person).get(url).text
        item_html = html.partition('data-item="s1.3"')[2].partition("data-item=")[0]
        assert all(text in item_html for text in ("缺少", "&lt;script&gt;", "Half shown."))
        assert "Wrong sign." not in item_html
    grades = scenario.create_api_client(scenario.adjudicator).get(f"/api{dispute_url}").json()["grades"]
    assert [grade["item_comments"] for grade in grades] == [COMMENTS, {"s1.3": "Half shown."}]
    annotator_html = scenario.create_page_client(scenario.ben).get(f"{scenario.url}/grade/{solution.handle}/").text
    assert "Half shown." in annotator_html
    assert "Wrong sign." not in annotator_html
    assert "1 item comment<" in scenario.create_page_client(scenario.ben).get(f"{scenario.url}/my-grades/").text


def test_adding_comments_to_imported_marks_keeps_the_ruling(scenario):
    scenario.import_marks(solution := scenario.add_solutions(), PARTLY, grader="Ann")
    scenario.import_marks(solution, SAME_TOTAL, grader="Ben")
    scenario.submit_ruling(solution, PARTLY)
    rows = build_rows(solution, PARTLY, COMMENTS)
    assert "0 revised, 1 with only their comments updated, 0 unchanged" in import_rows(scenario, rows).summary
    assert import_rows(scenario, rows).unchanged == 1
    assert (get_outcome(solution), Grade.objects.count()) == (("final", "1.75", "ruling"), 2)
    assert [event["item_comments"] for event in get_events("grade.commented")] == [get_comments(scenario, solution)]
    assert get_comments(scenario, solution) == COMMENTS
    assert check_consistency(scenario.campaign)["solutions"] == 1
    verify(scenario, export(scenario))


def test_a_missing_column_keeps_comments_and_a_blank_cell_removes_one(scenario):
    import_rows(scenario, build_rows(solution := scenario.add_solutions(), PARTLY, COMMENTS))
    assert scenario.import_marks(solution, PARTLY, grader="Ann").unchanged == 1
    scenario.import_marks(solution, SAME_TOTAL, grader="Ann")
    assert get_comments(scenario, solution) == COMMENTS
    import_rows(scenario, build_rows(solution, SAME_TOTAL, {"a2": "Edited."}))
    assert get_comments(scenario, solution) == {"a2": "Edited."}


def test_a_revision_on_the_page_keeps_comments_and_names_the_mark_that_they_were_for(scenario):
    rows = build_rows(solution := scenario.add_solutions(), PARTLY, COMMENTS)
    import_rows(scenario, rows)
    assert submit_grade(solution, SAME_TOTAL, actor=scenario.ann, revises=1).item_comments == COMMENTS
    assert import_rows(scenario, rows).unchanged == 1
    scenario.import_marks(solution, RIGHT, grader="Ben")
    html = scenario.create_page_client(scenario.adjudicator).get(f"{scenario.url}/disputes/{solution.handle}/").text
    assert (html.count("<b>Ann:</b>"), html.count("<b>Ann, on the earlier mark of 0:</b>")) == (1, 1)


def test_the_record_keeps_the_comments_of_a_grade_that_was_set_aside(scenario):
    import_rows(scenario, build_rows(solution := scenario.add_solutions(), PARTLY, COMMENTS))
    reopen_solution(solution, "Look again.", actor=scenario.lead)
    assert (
        "Wrong sign."
        in scenario.create_page_client(scenario.lead).get(f"{scenario.url}/solutions/{solution.handle}/").text
    )


def test_a_judges_comments_are_its_reasons(scenario):
    scenario.import_marks(solution := scenario.add_solutions(), PARTLY, judge="j")
    rows = build_rows(solution, PARTLY, COMMENTS)
    assert [import_rows(scenario, rows, judge="j").added for _ in range(2)] == [1, 0]
    assert scenario.import_marks(solution, PARTLY, judge="j").unchanged == 1
    solution.refresh_from_db()
    assert solution.suggestion.reasons == COMMENTS
    assert "Wrong sign." in scenario.create_page_client(scenario.ann).get(f"{scenario.url}/grade/").text


def test_a_comment_with_a_blank_mark_is_kept_or_reported(scenario):
    solution, unmarked = scenario.add_solutions(), scenario.add_solutions(model="other")
    rows = build_rows(solution, RIGHT | {"s1.1": "", "overall": ""}, {"s1.1": "Not needed.", "overall": "Good."})
    unknown_item, no_mark = import_rows(
        scenario, rows + build_rows(unmarked, {"a1": ""}, {"a1": "Illegible."})
    ).warnings
    assert get_comments(scenario, solution) == {"s1.1": "Not needed."}
    assert "no such item: commented.csv, row 5" in unknown_item
    assert "has no mark: commented.csv, row 6" in no_mark


def test_repeated_rows_keep_each_distinct_comment(scenario):
    solution, other = scenario.add_solutions(), scenario.add_solutions(model="other")
    rows = [build_rows(solution, RIGHT, {"a1": text}) + build_rows(other, RIGHT, {}) for text in ("A", "", "B", "A")]
    import_rows(scenario, [row for group in rows for row in group])
    assert get_comments(scenario, solution) == {"a1": "A\n\nB"}


@pytest.mark.parametrize(
    ("comment", "message"), [("x" * 10_001, "more than 10,000 characters"), (["a"], "text")], ids=["long", "list"]
)
def test_an_invalid_comment_is_refused(scenario, comment, message):
    with pytest.raises(InputError, match=f"line 2: the comment .*{message}"):
        import_rows(scenario, build_rows(scenario.add_solutions(), RIGHT, {"a2": comment}), suffix="jsonl")
    assert not Grade.objects.exists()


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx"])
def test_ignored_columns_are_named(scenario, suffix):
    rows = [(*row, "x", "y") for row in build_rows(scenario.add_solutions(), RIGHT, {})]
    header = (*HEADER[:-1], " Comment", "Notes", "time")
    for _ in range(2):
        (warning,) = import_rows(scenario, rows, header=header, suffix=suffix).warnings
        assert warning.startswith("Ignored columns: 'Notes', 'time'.")


@pytest.mark.parametrize(("search", "count"), [("wrong SIGN", 1), ('缺少 "units"', 1), ("s1.3", 0)])
def test_search_reads_the_text_of_item_comments(scenario, search, count):
    scenario.import_marks(solution := scenario.add_solutions(), PARTLY, grader="Ann")
    import_rows(scenario, build_rows(solution, PARTLY, COMMENTS))
    assert len(filter_solutions(scenario.campaign, search=search)) == count


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx"])
def test_floating_point_error_in_a_marks_file_is_removed(scenario, suffix):
    marks = PARTLY | {"a1": 1.4999999999999998, "a2": 0.1 + 0.2 - 0.3, "s1.3": 0.3 - 0.2 - 0.1}
    import_rows(scenario, build_rows(scenario.add_solutions(), marks, {}), suffix=suffix)
    assert Grade.objects.get().marks == PARTLY
