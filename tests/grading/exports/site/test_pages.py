"""What a site shows of a campaign."""

import re
from dataclasses import replace

import pytest

from benchmarks.marks import load_marks
from grading.actions import grades
from grading.actions.import_benchmark import import_benchmark
from grading.actions.import_marks import import_marks
from grading.actions.import_solutions import import_solutions
from grading.actions.judges import choose_judges
from grading.actions.no_answers import record_no_answers
from grading.actions.problems import correct_problem, reopen_solution, revert_correction
from grading.actions.rename_model import rename_model
from grading.actions.transaction import campaign_transaction
from grading.actions.withdrawals import WithdrawalTarget, withdraw
from grading.exports.site import chunks, problem_pages
from grading.exports.verify import verify_export
from grading.models import Grade, Role
from grading.models.exams import load_problem
from grading.models.grading_state import load_grading_state
from grading.queries.corrections import compute_revert_effect
from grading.queries.quality import compute_quality
from tests.support.data import ROOT
from tests.support.rubrics import PROOF_ENTRY, write_exam_file
from tests.support.scenario import CHOICE, CIRCUIT, MODEL, PARTLY, RIGHT, SAME_TOTAL
from tests.support.site import publish, strip_tags


def get_addresses_by_model(site):
    return {re.search(r"<a .*?>(.*?)</a>", html)[1]: address for address, html in site.read_solutions().items()}


@pytest.mark.parametrize(
    ("name", "leaderboard_text"),
    [
        ("physics", "Exam scores and medals"),
        ("physics-pseudonyms", "MNS by field"),
        ("combinatorics", "The distractors that attract most"),
        ("unknown-options", "Grading is unfinished"),
        ("sampled", "Exam scores and medals (estimated)"),
    ],
)
def test_each_released_export_is_published(scenario, name, leaderboard_text):
    archive = (ROOT / f"tests/fixtures/release_632cfc4/export-{name}.zip").read_bytes()
    site = publish(scenario, archive, pseudonyms=False, full_history=True)
    assert leaderboard_text in site.read_text("index.html")
    assert len(site.read_solutions()) == verify_export(site.archive_path)["solutions"]
    assert site.list_broken_links() == []


def test_a_released_export_with_a_providers_error_message_is_withheld(scenario):
    archive = (ROOT / "tests/fixtures/release_632cfc4/export-physics.zip").read_bytes()
    site = publish(scenario, archive, pseudonyms=False)
    assert "because its log holds providers’ error messages." in site.read_text("methods.html")


def test_a_campaign_with_no_solutions_is_published(scenario):
    site = publish(scenario)
    assert "no solutions yet" in site.read_text("index.html") and site.list_broken_links() == []


def test_an_address_survives_new_samples_corrections_and_renames(scenario, monkeypatch):
    monkeypatch.setattr(problem_pages, "MAX_CHUNK_SOLUTIONS", 1)
    scenario.import_marks(scenario.add_solutions(), PARTLY, judge="old-judge")
    address = get_addresses_by_model(publish(scenario))[MODEL]
    rename_model(scenario.campaign, MODEL, "public-model", actor=scenario.lead)
    for model in ("a-model", MODEL):  # The second reuses the name that was freed.
        scenario.add_solutions(model=model)
    site = publish(scenario)
    addresses = get_addresses_by_model(site)
    assert addresses["public-model"] == address and len(set(addresses.values())) == 3
    assert [key for key, html in site.read_solutions().items() if "old-judge" in html] == [address]
    problem = scenario.campaign.problems.get(key=CIRCUIT)
    correct_problem(problem, replace(load_problem(problem.version_id), question="New?"), "A typo.", actor=scenario.lead)
    site = publish(scenario)
    assert get_addresses_by_model(site) == addresses and "old-judge" not in site.read_solutions()[address]
    assert re.search(rf"{CIRCUIT} , corrected on \S+ A typo\.", site.read_text("methods.html"))


def test_each_solution_says_how_it_was_settled(scenario):
    scenario.submit_ruling(ruled := scenario.create_dispute(), PARTLY)
    for model, all_marks in {"agreed": [RIGHT, RIGHT], "disputed": [RIGHT, PARTLY], "open": [RIGHT]}.items():
        solution = scenario.add_solutions(model=model)
        for grader, marks in zip(("Ann", "Ben"), all_marks, strict=False):
            scenario.import_marks(solution, marks, grader=grader)
    scenario.add_solutions(problem=CHOICE, model="silent")
    record_no_answers(scenario.campaign, [ruled.key._replace(model="silent")], actor=scenario.lead)
    site = publish(scenario)
    text = " ".join(map(strip_tags, site.read_solutions().values()))
    for expected in (
        f"{MODEL} , sample 1 1.75 of 3 Settled by an adjudicator’s ruling.",
        "agreed , sample 1 3 of 3 Settled by agreement: 2 graders",
        "disputed , sample 1 not final It has no final marks, and waits for an adjudicator’s ruling.",
        "open , sample 1 not final It has no final marks: 1 of the 2 grades",
        "silent , sample 1 0 of 3 A lead recorded that the model gave no answer",
    ):
        assert expected in text
    assert "Not final: waiting for a ruling 1 Not final: lacking a grade 2 Solutions 6" in site.read_text(
        "methods.html"
    )


def test_the_methods_page_has_the_agreement_of_the_quality_page(scenario):
    reopened, revised = scenario.create_dispute(), scenario.add_solutions(model="revised")
    scenario.grade(scenario.ann, RIGHT)
    scenario.grade(scenario.ben, PARTLY)
    grades.submit_grade(revised, RIGHT, actor=scenario.ben, revises=1)
    reopen_solution(reopened, "Again.", actor=scenario.lead)
    scenario.grade(scenario.ann, dict.fromkeys(PARTLY, "0"))
    scenario.grade(scenario.ben, SAME_TOTAL)
    quality, text = compute_quality(scenario.campaign), publish(scenario).read_text("methods.html")
    assert f"equal scores 0.0% mean difference 50.0% Krippendorff’s alpha {quality.alpha:.3f} pairs of grades 2" in text
    assert "graders 2 grades 4" in text and "Solutions reopened: 1." in text


def test_a_withdrawn_model_is_only_listed_as_withdrawn(scenario):
    scenario.add_solutions(2, model="leaked", text="A memorized answer.")
    scenario.add_solutions()
    withdraw(WithdrawalTarget(scenario.campaign, model="leaked"), "It saw the key.", actor=scenario.lead)
    site = publish(scenario)
    assert re.search(r"2 solutions \(leaked\), withdrawn on \S+ It saw the key\.", site.read_text("methods.html"))
    assert "memorized" not in site.read_everything() and "leaked" not in site.read_text("index.html")


def test_a_panel_is_shown_with_its_judges_and_a_trial_only_in_the_methods(scenario):
    solution = scenario.add_solutions()
    for judge, marks in {"heron": PARTLY, "ibis": RIGHT, "egret": PARTLY, "novice": RIGHT}.items():
        scenario.import_marks(solution, marks, judge=judge, trial=True)
    choose_judges(scenario.campaign, ["heron", "ibis", "egret"], actor=scenario.lead)
    site = publish(scenario)
    text = site.read_only_solution()
    assert "ibis 3 a judge’s suggestion" in text and "panel of heron + ibis + egret 1.75 suggested the median" in text
    assert "novice" not in text and "novice 1 0" in site.read_text("methods.html")


def test_a_correction_hides_the_marks_that_it_sets_aside_until_it_is_reverted(scenario):
    solution = scenario.create_dispute()
    scenario.submit_ruling(solution, PARTLY)
    original_text, old = publish(scenario).read_only_solution(), load_problem(solution.problem.version_id)
    scenario.import_marks(solution, RIGHT, judge="heron")
    new = replace(old, answers=(replace(old.answers[0], reference="7"), old.answers[1]))
    correct_problem(solution.problem, new, "A typo.", actor=None)
    site = publish(scenario)
    assert "not final" in site.read_only_solution() and not re.search("heron|Person", site.read_only_solution())
    assert "No judge suggested marks" in site.read_text("methods.html")
    problem = scenario.campaign.problems.get(pk=solution.problem_id)
    revert_correction(problem, "It was right.", actor=None, version_token=compute_revert_effect(problem).stamp)
    site = publish(scenario)  # A revert restores no pre-fill.
    assert site.read_only_solution() == original_text and "heron 1 0" in site.read_text("methods.html")


def test_an_estimate_opens_to_its_problems(scenario):
    site = publish(scenario, (ROOT / "tests/fixtures/release_632cfc4/export-sampled.zip").read_bytes())
    estimates_html = (site.directory / "index.html").read_text().partition('id="estimates"')[2]
    estimates_html = estimates_html.partition('id="leaderboard"')[0]
    links = re.findall(r'href="(models/[^#]+)#([^"]+)">([\d.]+–[\d.]+)<', estimates_html)
    assert {fragment.partition("-")[0] for _, fragment, _ in links} == {"exam", "modality", "field"}
    for path, fragment, text in links:
        metric_html = (site.directory / path).read_text().partition(f'data-fragment="{fragment}"')[2]
        assert f"95% interval: {text}" in strip_tags(metric_html.partition("</div>")[0])


def test_deductions_caps_totals_and_reference_solutions_are_shown(scenario):
    entry = PROOF_ENTRY | {"solution": ["Tile the board.", "Use induction."]}
    import_benchmark("exam", write_exam_file(scenario.directory, entry), actor=None)
    scenario.set_policy(double=0)
    marks = {"s1.1": "1", "s1.2": "2", "s1.3": "0", "s1.4": "4", "d1.1": "1", "c1.1": "1"}
    for model, model_marks in {"itemized": marks, "summed": {"total": "5"}}.items():
        scenario.import_marks(scenario.add_solutions(problem="proof_1", model=model), model_marks, grader="Ann")
    site = publish(scenario)
    (address, itemized), (_, summed) = sorted(site.read_solutions().items(), key=lambda entry: "summed" in entry[1])
    for expected in (
        "3 of 7",
        "not scored a1",
        "−1 of 2 deduction d1.1",
        "applies at most 3 c1.1",
        "Scheme 2 no final marks",
    ):
        assert expected in strip_tags(itemized)
    assert "A total with no breakdown 5 of 7 total" in strip_tags(summed)
    assert "Reference solution 2 Use induction." in site.read_text(address.partition("#")[0])


def test_a_grade_from_excerpts_says_so(scenario):
    solution = scenario.add_solutions()
    scenario.import_marks(solution, PARTLY, judge="heron")
    with campaign_transaction(scenario.campaign.pk, actor=scenario.ann, role=Role.ANNOTATOR) as change:
        solution.refresh_from_db()
        state = load_grading_state(solution)
        grade = grades.build_grade(solution, state, scenario.ann, load_marks(PARTLY), Grade.Kind.CONFIRMED)
        grade.from_excerpts = True
        grades.record_grades(change, [grade], {solution.pk: state})
    site = publish(scenario)
    assert "confirmed the suggestion, from excerpts of the solution" in site.read_only_solution()
    assert "grades 1 from excerpts 1" in site.read_text("methods.html")


def test_the_real_proofs_are_published_with_their_graders_agreement_and_comments(scenario, real_data):
    if not (directory := real_data / "proofs").is_dir():
        pytest.skip("proofs is absent")
    import_benchmark("exam", directory / "IMO_2025.json", actor=None)
    import_solutions(scenario.campaign, [directory / "solutions.jsonl"], actor=None)
    for number, grader in enumerate(("Ann", "Ben"), 1):
        import_marks(scenario.campaign, directory / f"grader{number}.csv", actor=None, grader=grader)
    site = publish(scenario)
    assert re.search(r"equal scores 92.4% .* alpha 0.971 pairs of grades 132", site.read_text("methods.html"))
    solutions = site.read_solutions().values()
    assert len(solutions) == 168 and any("Wrong (for k=2)." in html for html in solutions)
    assert verify_export(site.archive_path)["solutions"] == 168 and site.list_broken_links() == []


def test_worker_processes_write_the_same_chunks(scenario, monkeypatch):
    scenario.create_dispute()
    scenario.add_solutions(70, model="many")
    expected = publish(scenario).read_solutions()
    monkeypatch.setattr(chunks, "MIN_PARALLEL_SOLUTIONS", 0)
    site = publish(scenario)
    assert site.read_solutions() == expected and len(expected) == 71
    assert len(list(site.directory.glob("solutions/*"))) == 3
