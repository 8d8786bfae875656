"""Measures how long annotators wait for a request during each of a lead's actions, and with none."""

import threading
import time
from contextlib import contextmanager
from functools import partial

from tests.bench._campaigns import create_page_client, write_import_files
from tests.bench._olygrade import CAMPAIGN_ARGS, create_client, upload_file
from tests.bench._timing import time_call
from tests.bench._urls import build_correction, find_problem_number, wait_for_job
from tests.support.api_client import ApiError, choose_marks
from tests.support.judge_server import build_completion

ANNOTATOR_COUNT = 3
READING_SECONDS = 0.25
IDLE_SECONDS = 20
MAX_ADDED_SOLUTIONS = 10_000
JUDGE_SOLUTION_COUNT = 200
REASON = {"reason": "A benchmark."}


class Team:
    """Annotators who claim, read and confirm without end. `requests` has each request's start, end and HTTP error."""

    def __init__(self, site):
        self.requests, self._stopping = [], threading.Event()
        self._clients = [create_client(site, f"patient-{index}") for index in range(ANNOTATOR_COUNT)]
        self._threads = [threading.Thread(target=self._grade, args=[client]) for client in self._clients]

    def _send(self, client, *arguments):
        start, result, error = time.perf_counter(), None, None
        try:
            result = client(*arguments)
        except (ApiError, OSError) as failure:
            error = getattr(failure, "status", 0)
        self.requests.append((start, time.perf_counter(), error))
        return result

    def _grade(self, client):
        while not self._stopping.is_set():
            assignment = (self._send(client, "claim/", {}) or {}).get("assignment")
            time.sleep(READING_SECONDS)
            if assignment:
                self._send(client, f"grades/{assignment['handle']}/", {"marks": choose_marks(assignment)})

    @contextmanager
    def grade_in_background(self):
        for client in self._clients:  # A process's first claim loads code.
            client.confirm_next()
        for thread in self._threads:
            thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            for thread in self._threads:
                thread.join()

    def measure_waits(self, action):
        """Run `action`, and return its seconds with figures for the requests that overlap it or start just after."""
        start = time.perf_counter()
        seconds = time_call(action)
        time.sleep(2 * READING_SECONDS)
        requests = [(end - begin, error) for begin, end, error in list(self.requests) if end > start]
        waits = sorted(wait for wait, _ in requests)
        return {
            "s": round(seconds, 2),
            "longest_wait_ms": round(waits[-1] * 1000),
            "median_wait_ms": round(waits[len(waits) // 2] * 1000),
            "requests": len(waits),
            # A 404 or 409 is the correct reply once the action has withdrawn or corrected the annotator's solution.
            "failed": sum(error not in (None, 404, 409) for _, error in requests),
        }


def _apply_previewed(lead, endpoint, body):
    lead(endpoint, body | REASON | {"stamp": lead(endpoint, body)["stamp"]})


def _withdraw(lead, **target):
    if "state" in (reply := lead("withdrawal/", target | REASON)):
        wait_for_job(lead, "withdrawal/", reply)


def _withdraw_import(lead, source):
    imports = lead("imports/")["imports"]
    _withdraw(lead, import_id=[record["id"] for record in imports[4:] if record["source"] == source][-1])


def _upload_and_import(lead, path):
    job = wait_for_job(lead, "uploads/", upload_file(lead, "uploads/", "files", path))
    wait_for_job(lead, "uploads/", lead(f"uploads/{job['id']}/continue/", {"step": "import"}))


def _start_and_stop_run(lead):
    lead("prefill/", {"again": True})
    lead("prefill/", method="DELETE")


def _build_actions(site, judge_server, plan):
    """Return the lead's actions by name, in the order in which they run. Their files are written now."""
    lead, workload, size = create_page_client(site, "lead", "lead"), plan.workload, plan.size.solution_count
    added = range(size, size + min(size, MAX_ADDED_SOLUTIONS))
    imports = write_import_files(site.directory, workload, added)
    judged = range(added.stop, added.stop + JUDGE_SOLUTION_COUNT)
    judged_path = workload.write_solutions(site.directory / "judged.jsonl", judged)
    uploaded = range(judged.stop, judged.stop + len(added))
    uploaded_path = workload.write_solutions(site.directory / "uploaded.jsonl", uploaded)
    problem = plan.correctable_problem
    problem_path = f"problems/{find_problem_number(lead, problem.id)}/"
    correction = build_correction(problem, "67890")
    missing = {"id": problem.id, "model": "model-1", "sample": workload.samples + 1}
    final = lead(f"solutions/?status=final&problem={workload.problems[-2].id}")["results"][0]["handle"]
    members = partial(lead, "members/")

    def solve():
        judge_server.respond = lambda _: build_completion(workload.text(len(judge_server.requests)))
        site.run("solve", *CAMPAIGN_ARGS, "--exam", plan.exam, "--url", judge_server.url, "--model", "instant")

    def remove_member():
        member = members({"name": "newcomer", "role": "annotator"})
        lead(f"members/{member['id']}/", method="DELETE")

    def switch_sampling():
        lead("sampling/", {"settles_medals": True}, "PUT")
        lead("sampling/", {"settles_medals": False}, "PUT")

    def draw():
        lead("sampling/", {"settles_medals": True}, "PUT")
        lead("sampling/draw/", {})

    return lead, {
        **{name: partial(site.run, *arguments) for name, arguments in imports.items()},
        "import_for_judge": partial(site.run, "import_solutions", judged_path, *CAMPAIGN_ARGS),
        "judge": partial(site.run, "judge", *CAMPAIGN_ARGS),
        "upload": partial(_upload_and_import, lead, uploaded_path),
        "withdraw_solutions": partial(_withdraw_import, lead, "uploaded.jsonl"),
        "withdraw_grades": partial(_withdraw_import, lead, "second.csv"),
        "withdraw_suggestions": partial(_withdraw_import, lead, "judge.csv"),
        "start_run": partial(_start_and_stop_run, lead),
        "solve": solve,
        "policy": partial(lead, "", {"double": "0.9"}, "PATCH"),
        "appeal": partial(_apply_previewed, lead, f"solutions/{final}/appeal/", {}),
        "reopen": partial(lead, f"solutions/{final}/reopen/", REASON),
        "correction": partial(_apply_previewed, lead, f"{problem_path}corrections/", correction),
        "revert": partial(_apply_previewed, lead, f"{problem_path}revert/", {}),
        "no_answer": partial(lead, "no-answers/", missing),
        "undo_no_answer": partial(lead, "no-answers/undo/", missing | REASON),
        "rename_model": partial(site.run, "rename_model", "model-2", "renamed", *CAMPAIGN_ARGS),
        "rename_model_in_request": partial(lead, "model-rename/", {"old": "renamed", "new": "model-2"} | REASON),
        "withdraw_model": partial(site.run, "withdraw", *CAMPAIGN_ARGS, "--model", "model-2", "--reason", "x", "--yes"),
        "remove_member": remove_member,
        "choose_judges": partial(site.run, "judges", *CAMPAIGN_ARGS, "--use", "judge"),
        "export_job": lambda: wait_for_job(lead, "exports/", lead("exports/", {"documents": False})),
        "check_job": lambda: wait_for_job(lead, "checks/", lead("checks/", {})),
        "backup": partial(site.run, "backup", "during.zip"),
        "switch_sampling": switch_sampling,
        "draw": draw,
    }


def time_stalls(site, judge_server, plan, metrics):
    """Record in `metrics` the annotators' waits with no action, as `idle`, and during each action."""
    lead, actions = _build_actions(site, judge_server, plan)
    team = Team(site)
    with team.grade_in_background():
        metrics["idle"] = team.measure_waits(partial(time.sleep, IDLE_SECONDS))
        for name, action in actions.items():
            lead.connection.close()  # The server may have dropped it during a long command.
            metrics.record(name, partial(team.measure_waits, action))
