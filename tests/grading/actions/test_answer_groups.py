from dataclasses import replace

import pytest

from grading.actions import queue
from grading.actions.answer_groups import confirm_group
from grading.actions.grades import submit_grade
from grading.actions.problems import correct_problem
from grading.exceptions import Reassigned, Stale
from grading.models import Grade
from grading.queries.answer_groups import MAX_BATCH_SIZE
from grading.queries.assignments import is_drawn_blind
from tests.grading.actions.test_queue import expire_leases, run_concurrently
from tests.support.scenario import PARTLY, RIGHT
from tests.support.suggestions import store_suggestions


def add_suggested_solutions(scenario, count, marks=RIGHT, model="m", **fields):
    scenario.add_solutions(count, model=model)
    solutions = list(scenario.campaign.solutions.filter(model=model))
    store_suggestions(solutions, marks, **{"group": "same"} | fields)
    return solutions


def claim_group(scenario, person):
    return queue.claim_next(scenario.campaign, actor=person, batching=queue.Batching.ANSWER_GROUP)


def get_handles(assignment):
    return [entry.solution.handle for entry in (assignment, *assignment.others)]


def grade_queue(scenario, person):
    """Grade or confirm every assignment of `person`, and return the assignments."""
    assignments = []
    while assignment := claim_group(scenario, person):
        assignments.append(assignment)
        if assignment.others:
            confirm_group(assignment.solution, get_handles(assignment), actor=person)
        else:
            submit_grade(assignment.solution, RIGHT, actor=person)
    return assignments


def test_each_group_solution_gets_a_grade_and_double_grading_applies(scenario):
    add_suggested_solutions(scenario, 5, RIGHT | {"s1.1": "0"})
    assert [len(get_handles(a)) for a in grade_queue(scenario, scenario.ann)] == [5]
    assert set(scenario.campaign.solutions.values_list("graders", "state")) == {(1, "open")}
    grade_queue(scenario, scenario.ben)
    assert set(scenario.campaign.solutions.values_list("score", "settled_by")) == {(3, "agreement")}
    assert claim_group(scenario, scenario.cat) is None
    for grade in Grade.objects.all():
        assert (grade.kind, grade.marks, grade.suggestion) == ("group", RIGHT, grade.solution.suggestion)
    record = scenario.create_page_client(scenario.lead).get(f"{scenario.url}/solutions/{grade.solution.handle}/")
    assert record.text.count("confirmed the suggestion in a group") == 2


@pytest.mark.parametrize(
    ("marks", "fields"), [(RIGHT, {"group": ""}), (RIGHT, {"unsure": ["a1"]}), (PARTLY, {}), ({"a1": "1.5"}, {})]
)
def test_only_confident_answers_that_determine_the_score_are_grouped(scenario, marks, fields):
    add_suggested_solutions(scenario, 3)
    add_suggested_solutions(scenario, 2, marks, model="other", **fields)
    assert sorted(len(get_handles(a)) for a in grade_queue(scenario, scenario.ann)) == [1, 1, 3]


def test_groups_are_split_by_answer_and_by_maximum_size(scenario):
    add_suggested_solutions(scenario, MAX_BATCH_SIZE + 3)
    add_suggested_solutions(scenario, 2, model="other", group="another")
    assert sorted(len(get_handles(a)) for a in grade_queue(scenario, scenario.ann)) == [2, 3, MAX_BATCH_SIZE]


def test_excluded_solution_is_assigned_next_and_confirmation_is_idempotent(scenario):
    add_suggested_solutions(scenario, 4)
    scenario.add_solutions(5, model="later")
    while not (group := claim_group(scenario, scenario.ann)).others:
        submit_grade(group.solution, RIGHT, actor=scenario.ann)
    excluded, *confirmed = get_handles(group)
    for _ in range(2):
        assert [g.solution.handle for g in confirm_group(group.solution, confirmed, actor=scenario.ann)] == confirmed
    assert Grade.objects.filter(kind="group").count() == 3
    assert get_handles(claim_group(scenario, scenario.ann)) == [excluded]
    assert scenario.grade(scenario.ann, PARTLY).kind == "changed"


def test_confirming_a_solution_outside_the_claimed_group_is_rejected(scenario):
    add_suggested_solutions(scenario, 2)
    group, unrelated = claim_group(scenario, scenario.ann), scenario.add_solutions(model="other")
    with pytest.raises(Stale):
        confirm_group(group.solution, [*get_handles(group), unrelated.handle], actor=scenario.ann)
    with pytest.raises(Reassigned):
        confirm_group(group.solution, get_handles(group), actor=scenario.ben)
    assert not Grade.objects.exists()


def test_blind_draws_are_assigned_individually_before_their_group(scenario):
    scenario.set_policy(blind="0.5")
    solutions = add_suggested_solutions(scenario, 30)
    member = scenario.campaign.members.get(person=scenario.ann)
    drawn = {solution.handle for solution in solutions if is_drawn_blind(member, *solution.key)}
    *blind, group = grade_queue(scenario, scenario.ann)
    assert [(a.blind, a.suggestion, a.others) for a in blind] == [(True, None, ())] * len(drawn)
    assert set(get_handles(group)) == {solution.handle for solution in solutions} - drawn


def test_a_grade_is_not_blind_once_a_group_has_shown_those_answers(scenario):
    add_suggested_solutions(scenario, 2)
    grade_queue(scenario, scenario.ann)
    scenario.set_policy(blind=1)
    add_suggested_solutions(scenario, 1, model="late")
    add_suggested_solutions(scenario, 1, model="later", group="another")
    assert {a.solution.model: a.blind for a in grade_queue(scenario, scenario.ann)} == {"late": False, "later": True}


def test_reassigned_group_solution_gets_no_second_grade(scenario):
    scenario.set_policy(double=0)
    add_suggested_solutions(scenario, 3)
    group = claim_group(scenario, scenario.ann)
    assert claim_group(scenario, scenario.ben) is None
    expire_leases()
    scenario.grade(scenario.ben, RIGHT)
    assert len(confirm_group(group.solution, get_handles(group), actor=scenario.ann)) == 2
    assert set(scenario.campaign.solutions.values_list("graders", flat=True)) == {1}


def test_skip_and_renewal_apply_to_the_entire_group(scenario):
    scenario.set_policy(double=0)
    add_suggested_solutions(scenario, 3)
    group = claim_group(scenario, scenario.ann)
    expire_leases()
    queue.renew_claim(group.solution, actor=scenario.ann)
    assert claim_group(scenario, scenario.ben) is None
    queue.skip_solution(group.solution, actor=scenario.ann)
    assert (claim_group(scenario, scenario.ann), len(get_handles(claim_group(scenario, scenario.ben)))) == (None, 3)


def test_correction_invalidates_a_claimed_group(scenario):
    add_suggested_solutions(scenario, 3)
    group = claim_group(scenario, scenario.ann)
    correct_problem(group.solution.problem, replace(group.problem, question="Another?"), "A typo.", actor=scenario.lead)
    with pytest.raises(Reassigned, match="corrected"):
        confirm_group(group.solution, get_handles(group), actor=scenario.ann)
    assert [(a.suggestion, a.others) for a in grade_queue(scenario, scenario.ann)] == [(None, ())] * 3


@pytest.mark.django_db(transaction=True)
def test_concurrent_annotators_grade_each_group_solution_exactly_twice(scenario):
    scenario.set_policy(blind="0.1")
    add_suggested_solutions(scenario, 80)
    run_concurrently(lambda person: grade_queue(scenario, person), [scenario.ann, scenario.ben, scenario.cat])
    assert set(scenario.campaign.solutions.values_list("graders", "state")) == {(2, "final")}


def test_api_returns_groups_only_from_the_batch_endpoint(scenario):
    add_suggested_solutions(scenario, 3)
    ann, ben, url = (
        scenario.create_api_client(scenario.ann),
        scenario.create_api_client(scenario.ben),
        f"/api{scenario.url}",
    )
    assert "others" not in ben.post(f"{url}/claim/").json()
    assert scenario.campaign.members.get(person=scenario.ben).claims.count() == 1
    batch = ann.post(f"{url}/claim/batch/").json()
    first, confirmed = batch["assignment"]["handle"], [other["handle"] for other in batch["others"]]
    grades = ann.post(f"{url}/grades/{first}/group/", {"handles": confirmed}, content_type="application/json").json()
    assert [(grade["handle"], grade["kind"], grade["score"]) for grade in grades] == [
        (h, "group", "3") for h in confirmed
    ]
    batch = ann.post(f"{url}/claim/batch/").json()
    assert (batch["assignment"]["handle"], batch["others"]) == (first, [])
