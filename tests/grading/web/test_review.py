"""Review by item, through the endpoints that the page calls."""

import re
from dataclasses import replace

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from benchmarks.scoring import DRAW_RANGE
from grading.actions import queue
from grading.actions.grades import submit_grade
from grading.actions.import_benchmark import import_benchmark
from grading.actions.problems import correct_problem, reopen_solution
from grading.audit.consistency import check_consistency
from grading.markup import excerpts
from grading.models import Claim, Grade
from grading.queries.answer_groups import MAX_BATCH_SIZE
from grading.queries.assignments import is_drawn_blind
from grading.queries.problems import load_solution_problem
from tests.grading.actions.test_queue import expire_leases, run_concurrently
from tests.grading.web.test_invalid_input import INVALID_VALUES
from tests.support.review import ReviewClient
from tests.support.rubrics import write_exam_file
from tests.support.scenario import CHOICE, CIRCUIT, MODEL, PARTLY, RIGHT
from tests.support.suggestions import store_suggestions

STEPS = ["s1.1", "s1.2", "s1.3", "s1.4"]
TEXT = "Unquoted opening.\n\nBy Ohm's law $U = RI$.\n\nSo $I = 3$ A.\n\nAnd $P = 9$ W."
ALL_RIGHT = RIGHT | {"s1.1": "1", "s1.2": "0.5", "s1.3": "0.75", "s1.4": "0.75"}


def find_span(text, quote):
    return [text.rindex(quote), text.rindex(quote) + len(quote)]


def add_judged(scenario, count, marks=ALL_RIGHT, model=MODEL, text=TEXT, problem=CIRCUIT, omit=(), **fields):
    """Add `count` solutions with evidence for each item of `marks` but those in `omit`. Return their handles."""
    scenario.add_solutions(count, problem, model, text)
    solutions = list(scenario.campaign.solutions.filter(model=model, problem__key=problem))
    quotes = {"a1": re.search(r"I = \d+", text)[0], "a2": "P = 9"}
    evidence = {item: find_span(text, quotes.get(item, "U = RI")) for item in marks if item not in omit}
    store_suggestions(solutions, marks, **{"evidence": evidence} | fields)
    return [solution.handle for solution in solutions]


def open_review(scenario, person):
    return ReviewClient(scenario.create_page_client(person), scenario.url)


def review_and_save(scenario, person):
    review = open_review(scenario, person)
    review.confirm_remaining_items()
    return review.post("save").json()


def list_stacks(review):
    return [re.findall(r'data-handle="(\w+)"', stack) for stack in review.html.split('class="row-stack"')[1:]]


def test_steps_come_up_only_where_answers_fall_short_and_each_solution_gets_a_grade(scenario):
    changed, _ = add_judged(scenario, 2)
    [partly] = add_judged(scenario, 1, PARTLY, model="other")
    review = open_review(scenario, scenario.ann)
    assert (review.load_item(), len(review.rows)) == ("a1", 3)
    assert "Unquoted opening" not in review.page + review.html
    assert MODEL not in review.page + review.html
    review.confirm_item({changed: "0"})
    assert review.load_item() == "a2"
    review.confirm_item()
    assert (review.load_item(), set(review.rows)) == ("s1.1", {changed, partly})
    review.entries[changed]["comments"] = {"a1": " The unit is missing. ", "a2": " "}
    assert review.confirm_remaining_items() == STEPS
    assert review.post("save").json()["status"] == f"Saved 3 grades for {CIRCUIT}"

    grades = {grade.solution.handle: grade for grade in Grade.objects.all()}
    assert {handle: (g.kind, g.marks, g.item_comments) for handle, g in grades.items()} == {
        changed: ("changed", ALL_RIGHT | {"a1": "0"}, {"a1": "The unit is missing."}),
        _: ("confirmed", RIGHT, {}),
        partly: ("confirmed", PARTLY, {}),
    }
    assert all(grade.from_excerpts and grade.suggestion == grade.solution.suggestion for grade in grades.values())
    review_and_save(scenario, scenario.ben)
    assert sorted(scenario.campaign.solutions.values_list("state", flat=True)) == ["disputed", "final", "final"]
    dispute = scenario.create_page_client(scenario.adjudicator).get(f"{scenario.url}/disputes/{changed}/").text
    assert "The unit is missing." in dispute
    assert "changed the suggestion, from excerpts" in dispute
    check_consistency(scenario.campaign)


def test_steps_are_dropped_when_a_changed_answer_settles_the_score(scenario):
    handles = add_judged(scenario, 2, PARTLY)
    review = open_review(scenario, scenario.ann)
    review.confirm_remaining_items()
    assert review.load_item("a2") == "a2"
    review.confirm_item({handles[0]: "1.5"})
    review.post("save")
    assert Grade.objects.get(solution__handle=handles[0]).marks == RIGHT


def test_a_second_scheme_comes_up_only_when_it_becomes_the_best(scenario):
    problem = load_solution_problem(scenario.add_solutions(problem="Sample_2027_1", model="first"))
    first, second = ({step.id: step.points for step in scheme} for scheme in problem.schemes)
    marks = {part.id: 0 for part in problem.answers} | first | second | {next(iter(first)): 0}
    handles = add_judged(scenario, 2, marks, problem=problem.id)
    scenario.set_policy(double=0)
    scenario.import_marks(scenario.campaign.solutions.get(model="first"), marks, grader="Ben")
    review = open_review(scenario, scenario.ann)
    assert review.confirm_remaining_items() == [*(part.id for part in problem.answers), *second]
    for item in second:
        review.load_item(item)
        review.confirm_item({handles[0]: "0"})
    assert (review.load_item(), list(review.rows)) == (next(iter(first)), handles[:1])


def test_a_proof_needs_its_steps_only_and_the_whole_solution_for_a_penalty_that_is_not_applied(scenario):
    import_benchmark("exam", write_exam_file(scenario.directory), actor=None)
    steps = {"s1.1": "1", "s1.2": "2", "s1.3": "0", "s1.4": "4"}
    marks = {"a1": "7"} | steps | {"d1.1": "1", "c1.1": "0", "s2.1": "0", "s2.2": "0"}
    capped, uncapped = add_judged(scenario, 2, marks, problem="proof_1")
    add_judged(scenario, 2, {"total": "7"}, problem="proof_2")
    review = open_review(scenario, scenario.ann)
    assert review.confirm_remaining_items() == [*steps, "d1.1", "c1.1"]
    for item, tag, has_receipt in (
        ("s1.2", "best of", True),
        ("d1.1", "deduction", True),
        ("c1.1", "at most 3", False),
    ):
        review.load_item(item)
        assert (tag in review.html, bool(review.rows[capped][0])) == (True, has_receipt)
    review.confirm_item({capped: "1"})
    review.post("save")
    assert dict(Grade.objects.values_list("solution__handle", "score")) == {capped: 3, uncapped: 6}
    assert "The whole solution" in open_review(scenario, scenario.ann).page


def test_rows_that_need_attention_come_first_and_only_equal_statements_are_stacked(scenario):
    equivalent = add_judged(scenario, 2) + add_judged(scenario, 1, model="b", text=TEXT.replace("So", "Thus"))
    other_value = add_judged(scenario, 1, model="c", text=TEXT.replace("= 3", "= 4"))
    other_mark = add_judged(scenario, 1, ALL_RIGHT | {"a1": "0"}, model="d")
    unsure = add_judged(scenario, 2, model="e", unsure=["a1"])
    retracted = add_judged(scenario, 1, model="f", text=TEXT + "\n\nRather, $\\boxed{I=7}$.")
    review = open_review(scenario, scenario.ann)
    review.load_item()
    stacks = list_stacks(review)
    assert sorted(stacks[:3]) == sorted([handle] for handle in unsure + retracted)
    assert (stacks[3:5], sorted(stacks[5]), len(stacks)) == ([other_mark, other_value], sorted(equivalent), 6)
    assert review.html.count("A later statement may differ") == 1
    assert "<mn>7</mn>" in review.html


@pytest.mark.parametrize(
    ("quote", "suffix", "stack_count"),
    [
        ("I = U/R = 3", ".", 1),
        (r"I = \boxed{3}", "", 1),
        ("t = 3", "", 2),
        (r"I = 3 \text{ (or 4)}", "", 2),
        ("I = 3, I = 4", "", 2),
        ("I = 3", " (or perhaps 4).", 2),
    ],
)
def test_a_decided_answer_is_stacked_only_with_the_same_name_and_final_value(scenario, quote, suffix, stack_count):
    checks = {"a1": {"verdict": "correct", "answer": "3", "reason": ""}}
    for model, statement, ending in (("a", "I = 3", ""), ("b", quote, suffix)):
        text = f"{TEXT}\n\nSo ${statement}${ending}"
        add_judged(scenario, 1, model=model, text=text, evidence={"a1": find_span(text, statement)}, checks=checks)
    review = open_review(scenario, scenario.ann)
    review.load_item()
    assert len(list_stacks(review)) == stack_count


def test_each_passage_of_a_step_is_displayed(scenario):
    evidence = {"s1.1": find_span(TEXT, "Unquoted opening") + find_span(TEXT, "And")}
    add_judged(scenario, 2, PARTLY, evidence=evidence)
    review = open_review(scenario, scenario.ann)
    review.load_item("s1.1")
    assert (review.html.count("prose excerpt"), "Unquoted" in review.html, "Ohm" in review.html) == (4, True, False)
    whole = review.client.get(f"{review.url}/{next(iter(review.rows))}/text/").json()["html"]
    assert 'data-from="s1.1"' in whole
    assert 'data-from="s1.1#1"' in whole


@pytest.mark.parametrize("source", ["missing", "other item", "other solution", "other member"])
def test_nothing_is_recorded_without_the_receipt_of_each_row(scenario, source):
    first, second = add_judged(scenario, 2)
    review, other_review = open_review(scenario, scenario.ann), open_review(scenario, scenario.ben)
    review.confirm_remaining_items()
    other_review.confirm_remaining_items()
    receipts = review.entries[first]["receipts"]
    receipts["a2"] = {
        "missing": "",
        "other item": receipts["a1"],
        "other solution": review.entries[second]["receipts"]["a2"],
        "other member": other_review.entries[first]["receipts"]["a2"],
    }[source]
    response = review.post("save")
    assert (response.status_code, Grade.objects.count()) == (400, 0)
    assert "a2 must be displayed and marked first" in response.json()["detail"]


def test_a_row_without_evidence_needs_the_whole_solution(scenario):
    [unquoted], [quoted] = add_judged(scenario, 1, omit=["a2"]), add_judged(scenario, 1, model="other")
    review = open_review(scenario, scenario.ann)
    review.confirm_remaining_items()
    receipt = review.entries[unquoted]["receipts"].pop("*")
    assert review.post("save").status_code == 400
    review.entries[unquoted]["receipts"]["*"] = receipt
    review.post("save")
    assert dict(Grade.objects.values_list("solution__handle", "from_excerpts")) == {unquoted: False, quoted: True}


def test_blind_draws_are_claimed_with_the_batch_and_graded_before_it(scenario):
    scenario.set_policy(blind="0.5", double=0)
    add_judged(scenario, 30)
    member = scenario.campaign.members.get(person=scenario.ann)
    solutions = scenario.campaign.solutions.select_related("problem")
    drawn = {solution.handle for solution in solutions if is_drawn_blind(member, *solution.key)}
    while not (review := open_review(scenario, scenario.ann)).entries:
        assignment = scenario.claim(scenario.ann)
        assert (assignment.blind, assignment.suggestion) == (True, None)
        queue.prefetch_assignment(assignment.solution, actor=scenario.ann)
        review.entries = {handle: {"handle": handle} for handle in solutions.values_list("handle", flat=True)}
        assert review.post("item").status_code == 409
        submit_grade(assignment.solution, RIGHT, actor=scenario.ann)
    assert set(Grade.objects.values_list("solution__handle", flat=True)) == drawn
    assert len(review.entries) == 30 - len(drawn)


def test_a_skipped_blind_draw_is_in_no_batch_or_answer_group_and_returns_without_its_suggestion(scenario):
    scenario.set_policy(blind="0.5", double=0)
    add_judged(scenario, 30, group="same")
    skipped = set()
    while not (review := open_review(scenario, scenario.ann)).entries:
        solution = scenario.claim(scenario.ann).solution
        queue.skip_solution(solution, actor=scenario.ann)
        skipped.add(solution.handle)
    assert skipped and skipped.isdisjoint(review.entries)
    assert not queue.claim_next(scenario.campaign, actor=scenario.ann, batching=queue.Batching.ANSWER_GROUP).others
    review_and_save(scenario, scenario.ann)
    queue.clear_skips(scenario.campaign, actor=scenario.ann)
    review.entries = {handle: {"handle": handle} for handle in skipped}
    assert review.post("item").status_code == 409
    assignment = scenario.claim(scenario.ann)
    assert (assignment.solution.handle in skipped, assignment.blind, assignment.suggestion) == (True, True, None)


def test_a_batch_omits_solutions_without_evidence_and_reopened_ones_and_has_a_maximum_size(scenario):
    scenario.set_policy(double=0)
    reopened = scenario.campaign.solutions.get(handle=add_judged(scenario, 1, model="reopened")[0])
    scenario.grade(scenario.ben, RIGHT)
    reopen_solution(reopened, "Look again.", actor=scenario.lead)
    add_judged(scenario, 2, model="unquoted", evidence={})
    handles, batches = add_judged(scenario, MAX_BATCH_SIZE + 6), []
    while assignment := queue.claim_next(scenario.campaign, actor=scenario.ann, batching=queue.Batching.REVIEW):
        if assignment.others:
            batches.append(review_and_save(scenario, scenario.ann)["saved"])
        else:
            submit_grade(assignment.solution, RIGHT, actor=scenario.ann)
    assert sorted(handle for batch in batches for handle in batch) == sorted(handles)
    assert max(map(len, batches)) <= MAX_BATCH_SIZE


def test_an_excluded_solution_is_assigned_next_on_its_own(scenario):
    excluded, *_ = add_judged(scenario, 3)
    add_judged(scenario, 2, {"a1": "1"}, problem=CHOICE)
    review = open_review(scenario, scenario.ann)
    review.entries[excluded]["excluded"] = True
    review.confirm_remaining_items()
    assert review.post("save").json()["status"] == f"Saved 2 grades for {CIRCUIT}; 1 to grade whole"
    assert f"/{excluded}/confirm/" in open_review(scenario, scenario.ann).page


@pytest.mark.parametrize(
    ("first_excluded", "retry_changes", "expected_status"),
    [
        (False, {}, f"Saved 3 grades for {CIRCUIT}"),
        (False, {"excluded": True}, "All 3 were already saved, including the 1 that you then changed. Revise it here."),
        (False, {"marks": {"a1": "0"}}, "All 3 were already saved, including the 1 that you then changed."),
        (False, {"comments": {"a1": "Late."}}, "All 3 were already saved, including the 1 that you then changed."),
        (True, {"excluded": False}, f"Saved 2 grades for {CIRCUIT}; 1 to grade whole"),
    ],
)
def test_a_retry_reports_what_was_saved(scenario, first_excluded, retry_changes, expected_status):
    handle, *_ = add_judged(scenario, 3)
    review = open_review(scenario, scenario.ann)
    review.confirm_remaining_items()
    review.entries[handle]["excluded"] = first_excluded
    review.post("save")
    review.entries[handle] |= retry_changes
    response = review.post("save").json()
    assert response["status"].startswith(expected_status)
    assert response["location"].endswith(f"/{handle}/") == expected_status.startswith("All")
    assert Grade.objects.count() == 3 - first_excluded


@pytest.mark.parametrize(("taken_count", "status_code"), [(1, 200), (3, 409)])
def test_a_reassigned_solution_gets_no_second_grade(scenario, taken_count, status_code):
    scenario.set_policy(double=0)
    add_judged(scenario, 3)
    review = open_review(scenario, scenario.ann)
    review.confirm_remaining_items()
    assert scenario.claim(scenario.ben) is None
    expire_leases()
    for _ in range(taken_count):
        scenario.grade(scenario.ben, RIGHT)
    response = review.post("save")
    assert response.status_code == status_code
    assert re.search("1 no longer assigned to you|nothing was recorded", response.text)
    assert set(scenario.campaign.solutions.values_list("graders", flat=True)) == {1}


def test_a_correction_invalidates_the_batch(scenario):
    add_judged(scenario, 2)
    review, solution = open_review(scenario, scenario.ann), scenario.campaign.solutions.first()
    review.confirm_remaining_items()
    correct_problem(
        solution.problem, replace(load_solution_problem(solution), question="Another?"), "Typo.", actor=None
    )
    for action in ("item", "save"):
        assert "A lead has corrected this problem" in review.post(action).json()["detail"]
    assert (Grade.objects.count(), open_review(scenario, scenario.ann).entries) == (0, {})


@pytest.mark.parametrize("action", ["item", "save"])
def test_no_invalid_field_causes_a_server_error(scenario, action):
    add_judged(scenario, 2)
    review = open_review(scenario, scenario.ann)
    for value in INVALID_VALUES[1:]:
        for name in ("entries", "version"):
            assert review.post(action, **{name: value}).status_code in (400, 409), (name, value)
        assert review.post(action, item=value).status_code in (200, 400)


@pytest.mark.parametrize(
    "changes",
    [{"marks": {"a1": "0.7"}}, {"marks": {"a9": "0"}}, {"comments": {"a9": "?"}}, {"marks": []}, {"handle": "\0"}],
)
def test_an_invalid_entry_records_nothing(scenario, changes):
    handle, _ = add_judged(scenario, 2)
    review = open_review(scenario, scenario.ann)
    review.confirm_remaining_items()
    review.entries[handle] |= changes
    assert (review.post("save").status_code, Grade.objects.count()) == (400, 0)


def test_the_policy_can_require_every_whole_solution_even_of_an_open_batch(scenario):
    opened, _, _ = add_judged(scenario, 3)
    review = open_review(scenario, scenario.ann)
    review.confirm_remaining_items()
    review.open_solution(opened)
    lead = scenario.create_api_client(scenario.lead)
    policy = lead.patch(f"/api{scenario.url}/", {"whole_solutions": "all"}, content_type="application/json").json()
    assert policy["whole_solutions"] == "all"
    assert review.post("save").json()["status"] == f"Saved 1 grade for {CIRCUIT}; 2 to grade whole"
    assert open_review(scenario, scenario.ben).entries == {}
    assert list(Grade.objects.values_list("from_excerpts", flat=True)) == [False]
    scenario.campaign.refresh_from_db()
    check_consistency(scenario.campaign)


def test_the_policy_can_require_the_whole_solution_for_the_second_grade(scenario):
    add_judged(scenario, 3)
    early_review = open_review(scenario, scenario.ben)
    early_review.confirm_remaining_items()
    open_review(scenario, scenario.ann)
    scenario.set_policy(whole_solutions="second")
    assert len(review_and_save(scenario, scenario.ann)["saved"]) == 3
    assert early_review.post("save").json()["status"] == "None saved; 3 to grade whole"
    Claim.objects.all().delete()
    assert open_review(scenario, scenario.ben).entries == {}

    Claim.objects.all().delete()
    add_judged(scenario, 3, {"a1": "1"}, problem=CHOICE)
    scenario.campaign.members.update(
        bookmark=scenario.campaign.solutions.filter(problem__key=CIRCUIT).latest("place").place + 1
    )
    assert [len(open_review(scenario, person).entries) for person in (scenario.ann, scenario.cat)] == [3, 0]


def test_an_annotator_can_choose_one_solution_at_a_time(scenario):
    add_judged(scenario, 3)
    review = open_review(scenario, scenario.ann)
    for choice, expected_count in (("no", 0), ("yes", 3)):
        review.client.post(f"{review.url}/review/preference/", {"by_item": choice})
        assert len(open_review(scenario, scenario.ann).entries) == expected_count


def test_the_api_groups_only_the_equal_answers_of_a_review_batch(scenario):
    groups = [add_judged(scenario, 2, model=name, group=name) for name in ("a", "b")]
    assert len(open_review(scenario, scenario.ann).entries) == 4
    batch = scenario.create_api_client(scenario.ann).post(f"/api{scenario.url}/claim/batch/").json()
    assert {entry["handle"] for entry in (batch["assignment"], *batch["others"])} in map(set, groups)


def test_the_api_takes_item_comments_and_changing_one_makes_no_revision(scenario):
    handle = scenario.add_solutions().handle
    scenario.claim(scenario.ann)
    api, url = scenario.create_api_client(scenario.ann), f"/api{scenario.url}/grades/{handle}/"
    for revises, text in enumerate(["First.", "Second."]):
        body = {"marks": RIGHT, "revises": revises, "item_comments": {"a1": text}}
        grade = api.post(url, body, content_type="application/json").json()
        assert (grade["revision"], grade["item_comments"], grade["from_excerpts"]) == (1, {"a1": text}, False)


def test_the_page_shows_the_progress_through_the_problem_and_the_exam(scenario):
    add_judged(scenario, 2)
    add_judged(scenario, 3, {"a1": "1"}, problem=CHOICE)
    review_and_save(scenario, scenario.ann)
    assert re.findall(r"\d+ of \d+", open_review(scenario, scenario.ann).page) == ["0 of 3", "2 of 5"]


def test_only_the_text_near_the_evidence_is_parsed(scenario, monkeypatch):
    filler = "A line with $x = 1$.\n\n" * 25_000
    add_judged(scenario, 2, text=filler + TEXT + filler)
    lengths, find_markup = [], excerpts.find_markup
    monkeypatch.setattr(excerpts, "find_markup", lambda text: lengths.append(len(text)) or find_markup(text))
    review = open_review(scenario, scenario.ann)
    review.load_item()
    assert "<mn>3</mn>" in review.html
    assert max(lengths) < 4 * excerpts.WINDOW_MARGIN


def test_a_large_batch_takes_as_many_queries_as_a_small_one(scenario):
    def count_queries(count, problem):
        add_judged(scenario, count, problem=problem, marks=RIGHT if problem == CIRCUIT else {"a1": "1"})
        # The claim would otherwise search for its queue position, unless the problem has a low id.
        scenario.campaign.members.update(bookmark=scenario.campaign.problems.get(key=problem).pk * DRAW_RANGE)
        client = scenario.create_page_client(scenario.ann)
        with CaptureQueriesContext(connection) as loading:
            (review := ReviewClient(client, scenario.url)).load_item()
        query_count = len(loading)
        review.confirm_remaining_items()
        with CaptureQueriesContext(connection) as saving:
            assert len(review.post("save").json()["saved"]) == count
        return query_count, len(saving)

    assert count_queries(2, CIRCUIT) == count_queries(30, CHOICE)


@pytest.mark.django_db(transaction=True)
def test_concurrent_annotators_grade_each_solution_exactly_twice(scenario):
    def grade_queue(person):
        while assignment := queue.claim_next(scenario.campaign, actor=person, batching=queue.Batching.REVIEW):
            if assignment.others:
                review_and_save(scenario, person)
            else:
                submit_grade(assignment.solution, RIGHT, actor=person)

    scenario.set_policy(blind="0.1")
    add_judged(scenario, 80)
    run_concurrently(grade_queue, [scenario.ann, scenario.ben, scenario.cat])
    assert set(scenario.campaign.solutions.values_list("graders", "state")) == {(2, "final")}


def test_quality_compares_excerpt_grades_with_blind_ones(scenario):
    opened, missed, _ = add_judged(scenario, 3)
    review = open_review(scenario, scenario.ann)
    review.open_solution(opened)
    review.confirm_remaining_items()
    review.post("save")
    scenario.set_policy(blind=1)
    while assignment := scenario.claim(scenario.ben):
        submit_grade(assignment.solution, PARTLY if assignment.solution.handle == missed else RIGHT, actor=scenario.ben)
    from_excerpts, whole = (
        scenario.create_api_client(scenario.lead).get(f"/api{scenario.url}/quality/").json()["reading"]
    )
    gap = 1.25 / 3 / 2
    assert (from_excerpts["grade_count"], from_excerpts["changed_share"], whole["grade_count"]) == (2, 0, 1)
    assert from_excerpts["against_blind"] == pytest.approx(
        {"count": 2, "too_few": True, "exact": 0.5, "error": gap, "bias": gap}
    )
    assert (whole["against_blind"]["count"], whole["against_blind"]["exact"]) == (1, 1)
    assert "+20.8%" in scenario.create_page_client(scenario.lead).get(f"{scenario.url}/quality/").text
