"""A site and the archive beside it reveal no name or text that the site's options hide."""

import json
import re
from dataclasses import replace

import pytest
from django.core.management import CommandError, call_command

from benchmarks.errors import InputError
from benchmarks.text import digest, to_canonical_json
from grading.actions.appeals import appeal_solution, preview_appeal
from grading.actions.campaigns import rename_campaign
from grading.actions.cutoffs import set_cutoffs
from grading.actions.import_marks import import_marks
from grading.actions.import_solutions import import_solutions
from grading.actions.prefill import set_guidance
from grading.actions.problems import correct_problem, set_note
from grading.actions.rename_model import rename_model
from grading.actions.withdrawals import WithdrawalTarget, withdraw
from grading.audit.consistency import check_consistency
from grading.exports import writer
from grading.exports.formats import FORMAT_1
from grading.exports.free_text import replace_names
from grading.exports.verify import verify_export
from grading.models.exams import load_problem
from tests.support.exports import export, export_bytes, pack_zip, unpack_zip
from tests.support.judge_server import build_completion
from tests.support.judging import PROSE, import_puzzles
from tests.support.sampling import grade_queue, start_study
from tests.support.scenario import CIRCUIT, MODEL, PARTLY, SAME_TOTAL
from tests.support.site import publish
from tests.support.suggestions import store_suggestions

NAMES = re.compile(r"\b(Lea|Ref|Ann|Ben|Cat)\b")


def settle_dispute(scenario, reason):
    scenario.submit_ruling(scenario.create_dispute(), PARTLY, reason)


def test_an_archive_with_names_is_published_with_pseudonyms_and_still_verifies(scenario):
    settle_dispute(scenario, "The third step is missing.")
    site = publish(scenario, export_bytes(scenario))
    assert NAMES.findall(site.read_everything()) == []
    assert f"Person {scenario.adjudicator.pk} 1.75 ruled" in site.read_only_solution()
    assert "The third step is missing." in site.read_only_solution()
    original = site.publication.summary
    assert verify_export(site.archive_path, original["fingerprint"], original["signer"])["pseudonyms"] is True
    assert unpack_zip(site.archive_path.read_bytes()) == export(scenario, pseudonyms=True, documents=False)
    assert site.publication.warnings == []


def test_an_archive_with_names_is_withheld_without_its_signing_key(scenario, settings, tmp_path):
    settle_dispute(scenario, "The third step is missing.")
    archive, settings.HOME = export_bytes(scenario), tmp_path / "elsewhere"
    site = publish(scenario, archive)
    assert not site.archive_path.exists() and not settings.HOME.exists()
    assert NAMES.findall(site.read_everything()) == []
    assert "The archive is not beside this site, because it lists the members’ names" in site.read_text("methods.html")


def test_a_name_in_a_reason_becomes_a_pseudonym_and_the_archive_is_withheld(scenario):
    settle_dispute(scenario, "Ann is right, and ben’s mark is not.")
    site = publish(scenario)
    assert f"Person {scenario.ann.pk} is right, and Person {scenario.ben.pk}’s mark" in site.read_only_solution()
    assert NAMES.findall(site.read_everything()) == [] and not site.archive_path.exists()
    assert "reasons in its log name members" in site.read_text("methods.html")
    assert "The archive is not beside the site" in site.publication.warnings[-1]


def test_a_name_in_a_superseded_or_undisplayed_text_also_withholds_the_archive(scenario):
    scenario.add_solutions()
    problem = scenario.campaign.problems.get(key=CIRCUIT)
    set_note(problem, "Ask Cat.", actor=scenario.lead)
    set_note(problem, "", actor=scenario.lead)
    assert not publish(scenario).archive_path.exists()


@pytest.mark.parametrize("pseudonyms", [False, True])
def test_no_page_or_report_has_a_name_from_any_kind_of_free_text(db, tmp_path, monkeypatch, pseudonyms):
    study = start_study(tmp_path, monkeypatch)
    campaign, lead = study.campaign, study.lead
    solution = study.add_solutions(model="wren")
    study.import_marks(solution, PARTLY, judge="Ann-v2")
    study.import_marks(solution, PARTLY, grader="Ben")
    solution.refresh_from_db()
    appeal_solution(solution, "Cat disagrees.", actor=lead, version_token=preview_appeal(solution).stamp)
    grade_queue(study, limit=20)
    set_note(solution.problem, "Ask Cat.", actor=lead)
    set_guidance(campaign, "Mark as Ben does.", actor=lead)
    set_cutoffs(campaign, "Sample_2027", {"gold": 3, "silver": 2, "bronze": 1}, source="Lea's notes", actor=lead)
    rename_campaign(campaign, "Study by Lea", reason="Ref asked.", actor=lead)
    study.add_solutions(model="leaked")
    withdraw(WithdrawalTarget(campaign, model="leaked"), "Ann saw the key.", actor=lead)
    site = publish(study, export_bytes(study, pseudonyms=pseudonyms, documents=False))
    assert "Estimate" in site.read_text("index.html")
    assert NAMES.findall(site.read_everything()) == []


def test_a_models_former_name_is_public_only_with_the_full_history(scenario):
    scenario.add_solutions()
    rename_model(scenario.campaign, MODEL, "public", actor=None)
    site = publish(scenario)
    assert MODEL not in site.read_everything() and digest(f"0:{MODEL}")[:12] not in site.read_everything()
    assert "because its log holds model names that were replaced" in site.read_text("methods.html")
    assert site.publication.warnings[-1].endswith(f"(--full-history). The names are: {MODEL}.")
    site = publish(scenario, full_history=True)
    assert (MODEL in site.read_everything(), site.publication.warnings) == (True, [])
    rename_model(scenario.campaign, "public", MODEL, actor=None)
    assert "The names are: public." in publish(scenario).publication.warnings[-1]


@pytest.mark.parametrize(("name", "is_published"), [("Codename high", True), ("Model X", False)])
def test_a_model_that_a_run_names_differently_is_private(scenario, judge_server, name, is_published):
    judge_server.respond = lambda _: build_completion("So $3$.")
    options = ["--url", judge_server.url, "--model", "codename", "--name", name, "--samples", "1"]
    call_command("solve", "--campaign", "study", "--exam", "Sample_2027", *options)
    assert ("codename" in publish(scenario).read_everything().lower()) == is_published


@pytest.mark.parametrize("source", [{"grader": "Ann"}, {"judge": "heron"}])
@pytest.mark.parametrize("import_index", [0, -1], ids=["solutions", "marks"])
def test_withdrawn_marks_withhold_the_archive(scenario, source, import_index):
    scenario.import_marks(scenario.add_solutions(), PARTLY, **source)
    record = list(scenario.campaign.imports.order_by("number"))[import_index]
    withdraw(WithdrawalTarget(scenario.campaign, record), "A mistake.", actor=None)
    site = publish(scenario)
    assert not site.archive_path.exists() and "marks that were withdrawn" in site.read_text("methods.html")


def test_solutions_that_were_withdrawn_before_any_marks_do_not_withhold_the_archive(scenario):
    scenario.add_solutions()
    withdraw(WithdrawalTarget(scenario.campaign, model=MODEL), "The wrong file.", actor=None)
    scenario.import_marks(scenario.add_solutions(), PARTLY, grader="Ann")
    assert publish(scenario).archive_path.exists()


@pytest.mark.parametrize("status", [400, 401])
def test_a_servers_error_message_reaches_the_lead_and_not_the_log(scenario, judge_server, capsys, status):
    scenario.add_solutions(text=PROSE)
    judge_server.respond = lambda _: (status, {"error": {"message": "Account org-4711 is suspended."}})
    options = ["--campaign", "study", "--url", judge_server.url, "--model", "m"]
    for command in (["judge"], ["solve", "--exam", "Sample_2027", "--samples", "1"]):
        with pytest.raises(CommandError) as failure:
            call_command(*command, *options)
        assert "org-4711" in f"{capsys.readouterr()} {failure.value}"
    check_consistency(scenario.campaign)
    text = publish(scenario).read_everything()
    assert f"The server answered {status}." in text and "org-4711" not in text


def test_a_servers_error_message_in_an_earlier_log_withholds_the_archive(scenario, monkeypatch):
    monkeypatch.setattr("grading.actions.suggestions.remove_server_message", str)
    store_suggestions([scenario.add_solutions()], {}, error="The server answered 429: org-4711 has no credit.")
    check_consistency(scenario.campaign)
    site = publish(scenario)
    assert "org-4711" not in site.read_everything() and "providers’ error messages" in site.read_text("methods.html")


def test_a_pseudonymous_archive_says_which_texts_to_leave_out(scenario):
    solution = scenario.add_solutions()
    scenario.grade(scenario.ann, PARTLY, comment="The units are missing.")
    scenario.grade(scenario.ben, SAME_TOTAL)
    clean_archive = export_bytes(scenario, pseudonyms=True)
    assert publish(scenario, clean_archive).archive_path.read_bytes() == clean_archive
    scenario.submit_ruling(solution, PARTLY, "Ann is right.")
    site = publish(scenario, export_bytes(scenario, pseudonyms=True))
    assert NAMES.findall(site.read_everything()) == [] and not site.archive_path.exists()
    assert "[Left out, because it names a member.]" in site.read_only_solution()
    assert "The units are missing." in site.read_only_solution()


def test_the_list_of_texts_with_names_cannot_be_emptied(scenario):
    settle_dispute(scenario, "Ann is right.")
    files = export(scenario, pseudonyms=True, documents=False)
    files["manifest.json"] = json.dumps(json.loads(files["manifest.json"]) | {"texts_with_names": []}).encode()
    with pytest.raises(InputError, match="the signature does not match"):
        publish(scenario, pack_zip(files))


def test_the_comments_of_a_pseudonymous_format_1_archive_are_left_out(scenario, monkeypatch):
    settle_dispute(scenario, "Ann is right.")
    monkeypatch.setattr(writer, "CURRENT_FORMAT", FORMAT_1)
    site = publish(scenario, export_bytes(scenario, pseudonyms=True, documents=False))
    assert NAMES.findall(site.read_everything()) == [] and not site.archive_path.exists()
    assert "[Left out, because it may name a member.]" in site.read_only_solution()


def test_names_are_shown_when_chosen(scenario):
    settle_dispute(scenario, "Ann is right.")
    site = publish(scenario, archive := export_bytes(scenario), pseudonyms=False)
    assert "Ref 1.75 ruled" in site.read_only_solution() and "Ann is right." in site.read_only_solution()
    assert site.archive_path.read_bytes() == archive


@pytest.mark.parametrize(
    ("option", "hidden", "shown"), [("problem_texts", "wombat", "quokka"), ("solution_texts", "quokka", "wombat")]
)
def test_left_out_texts_are_in_no_file_even_where_a_reason_quotes_them(scenario, option, hidden, shown):
    row = {"id": CIRCUIT, "model": MODEL, "sample": 1}
    solution = scenario.add_solutions(text="<think>A quokka.</think>So the quokka gives $I = 3$ A.")
    campaign_problem = scenario.campaign.problems.get(key=CIRCUIT)
    problem = load_problem(campaign_problem.version_id)
    steps = tuple(replace(step, text="Finds the wombat.") for step in problem.schemes[0])
    new_problem = replace(problem, question="A wombat?", context="Wombat", data_sheet="wombat", schemes=(steps,))
    correct_problem(campaign_problem, new_problem, "The wombat and the quokka.", actor=scenario.lead)
    set_note(campaign_problem, "Accept a quokka for a wombat.", actor=scenario.lead)
    rows = [row | {"item": item, "mark": mark, "comment": "“quokka”, “wombat”"} for item, mark in PARTLY.items()]
    for source in ({"judge": "j"}, {"grader": "Ann"}):
        import_marks(scenario.campaign, scenario.write_solutions_file(*rows, name="m.jsonl"), actor=None, **source)
    scenario.import_marks(solution, SAME_TOTAL, grader="Ben")
    scenario.submit_ruling(solution, PARTLY, "“quokka” is not “wombat”.")
    site = publish(scenario, **{option: False})
    text = site.read_everything().lower()
    assert hidden not in text and shown in text and not site.archive_path.exists()
    assert (site.directory / "figures").exists() == (option == "solution_texts")
    assert "1.75 of 3" in site.read_only_solution() and site.list_broken_links() == []
    assert "it holds the texts that this site leaves out" in site.read_text("methods.html")


def test_the_distractors_are_left_out_with_the_problem_texts(scenario):
    import_puzzles(scenario.directory)
    scenario.set_policy(double=0)
    path = scenario.write_solutions_file({"id": "alone", "model": MODEL, "response": "12"})
    import_solutions(scenario.campaign, [path], actor=None, options="hidden")
    scenario.import_marks(scenario.campaign.solutions.get(), {"a1": "0", "option": "3"}, grader="Ann")
    assert "distractors that attract" in publish(scenario).read_everything()
    assert "distractors that attract" not in publish(scenario, problem_texts=False).read_everything()


def build_log(*payloads):
    return [to_canonical_json({"kind": "new.kind", "data": payload}) for payload in payloads]


@pytest.mark.parametrize(
    ("names", "text", "expected"),
    [
        (["Ann Lee"], "Ann Lee, ANN, lee's and _Ann_", "Person 1, Person 1, Person 1's and _Person 1_"),
        (["Ann", "Max"], r"Annual planning of $\max x$", None),
        (["Ann Lee", "Ann Wu"], "Ann Wu told Ann", "Person 2 told [a member]"),
        (["José van Dijk"], "Jose and Jose\u0301 in a van", "Person 1 and Person 1 in a van"),
        (["张伟", "Ann"], "张伟说Ann对", "Person 1说Person 2对"),
        (["He Li"], "he asked Li", "he asked Person 1"),
        (["ann.lee@example.org"], "Lee wrote an example", "Person 1 wrote an example"),
        (["Mark Long", "max"], "Mark and Max give the max mark", "Person 1 and Person 2 give the max mark"),
        (["first", "Grader 2", "model-labelled"], "The first grader says that the model labelled it", None),
        (["ann-lee"], "ann-lee, or Lee", "Person 1, or Person 1"),
        (["Grader 2"], "grader 2 is right", "Person 1 is right"),
        (["a+b (c)"], "Ask a+b (c).", "Ask Person 1."),
        (["Weiß"], "Frau Weiß", "Frau Person 1"),
        (["İpek"], "İpek and Ipek", "Person 1 and Person 1"),
    ],
)
def test_names_are_replaced_as_whole_words_under_any_key(names, text, expected):
    replacements = replace_names(build_log({"new_key": {"a1": [text]}}), dict(enumerate(names, 1)))
    assert replacements.get(text) == expected


def test_a_judge_names_a_member_only_after_a_person_has():
    suggestion = {"request": {}, "reasons": {"a1": "Max is right."}}
    assert replace_names(build_log(suggestion), {1: "Max"}) == {}
    assert "Max is right." in replace_names(build_log({"guidance": "Follow Max."}, suggestion), {1: "Max"})
