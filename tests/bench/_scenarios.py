"""Sequences of requests that cover every write, and each GET that needs the result of one.

Each sequence can be repeated. It works on the large campaign, and leaves it open for the next.
"""

import json
import re
import shutil
import time
from collections import defaultdict
from dataclasses import replace
from html import unescape
from itertools import count

from benchmarks import sample
from tests.bench._campaigns import CHOICE_EXAM, CHOICE_PROBLEM, build_choice_row, create_page_client
from tests.bench._olygrade import CAMPAIGN, CAMPAIGN_ARGS
from tests.bench._timed_client import TimedClient
from tests.bench._urls import build_correction, find_problem_number, wait_for_job
from tests.bench._workload import build_long_text
from tests.support.api_client import ApiClient, choose_marks

REASON = {"reason": "A benchmark."}
PASSWORD, NEW_PASSWORD = "a long enough phrase", "another long phrase"
ADDED_CHOICE_COUNT = 300
"""Enough for every batch that the scenarios confirm, in a campaign of any size."""


def _find(pattern, text):
    match = re.search(pattern, text)
    assert match, f"The response has no match for {pattern}."
    return unescape(match[1])


def _find_stamp(page):
    return {"stamp": _find(r'name="stamp" value="(.+?)"', page)}


def _build_mark_fields(assignment):
    return {f"mark:{item}": mark for item, mark in choose_marks({"suggestion": None} | assignment).items()}


class Scenarios:
    """Each `time_` method is one sequence. They run in this order, so those that leave a job running come last."""

    def __init__(self, site, plan):
        self.site, self.plan, self.latencies, self._numbers = site, plan, defaultdict(list), count(10_000)
        roles = {"lead": "lead", "grader": "annotator", "reviewer": "annotator", "grouper": "annotator"}
        self.lead, self.grader, self.reviewer, self.grouper = clients = [
            TimedClient(create_page_client(site, name, role), self.latencies) for name, role in roles.items()
        ]
        choices = site.directory / "choices.json"
        choices.write_text(json.dumps([build_choice_row("added")] * ADDED_CHOICE_COUNT))
        site.run("import_solutions", choices, *CAMPAIGN_ARGS, "--options", "hidden")
        site.run("judge", *CAMPAIGN_ARGS, "--rules-only", "--exam", CHOICE_EXAM.id)
        for name in ("reviewer", "grouper"):
            self._call("PATCH", f"members/{self._find_member(name)}/", {"exams": [CHOICE_EXAM.id]})
        self._people = {client: _find(r'data-person="(\d+)"', client.untimed.get_page("grade/")) for client in clients}

    @classmethod
    def list_names(cls):
        return [name for name in vars(cls) if name.startswith("time_")]

    def _call(self, *arguments):
        """Send an API request as the lead, without timing it."""
        return self.lead.untimed.call_api(*arguments)

    def _post_script(self, client, path, fields=None):
        """Send a request of the grading page's script."""
        return client.post_form(path, {"person": self._people[client], **(fields or {})}, status=200)

    def _create_name(self):
        return f"name-{next(self._numbers)}"

    def _find_member(self, name):
        return next(member["id"] for member in self._call("GET", "members/") if member["name"] == name)

    def _write_model_files(self):
        """Return a new model's name, and files of its solutions and marks: too many to withdraw in a request."""
        workload, directory = replace(self.plan.workload, samples=3), self.site.directory
        size = len(workload.problems) * workload.samples
        numbers = range(start := next(self._numbers) * size, start + size)
        solutions = workload.write_solutions(directory / "added.jsonl", numbers)
        return workload.get_key(start)["model"], solutions, workload.write_marks(directory / "added.csv", numbers)

    def _import_solution(self, problem_id, response):
        row = {"id": problem_id, "model": self._create_name(), "response": response}
        (path := self.site.directory / "one.json").write_text(json.dumps([row]))
        self._call("POST", "solutions/", {"files": path})
        return row["model"]

    def _write_exam(self):
        """Return the id of a new copy of the sample exam, its file without figures, and an archive with them."""
        exam = f"Sample{next(self._numbers)}_2027"
        shutil.copytree(sample.DIRECTORY / "figures", (directory := self.site.directory / exam) / "figures")
        header, *problems = json.loads(sample.EXAM.read_text().replace(sample.EXAM.stem, exam))
        entries = [header, *(problem | {"scoring": "best-of-answers-and-steps"} for problem in problems)]
        (path := directory / f"{exam}.json").write_text(json.dumps(entries))
        shutil.make_archive(directory, "zip", directory)
        return exam, path, directory.with_suffix(".zip")

    def _wait_for_upload(self):
        """Wait for the upload that the lead's last form redirected to, and return its path."""
        path = self.lead.location
        wait_for_job(self.lead.client, "uploads/", self._call("GET", f"uploads/{path.split('/')[-2]}/"))
        return path

    def time_accounts(self):
        lead, name = self.lead, self._create_name()
        lead.post_form("team/add/", {"name": name, "role": "annotator"}, status=200)
        member = f"team/{self._find_member(name)}/"
        link = _find(r"(/welcome/[\w-]+/)", lead.post_form(f"{member}link/", status=200))
        csrf_cookie = next(cookie for cookie in lead.client.headers["Cookie"].split("; ") if "csrf" in cookie)
        visitor = TimedClient(ApiClient(self.site.url, Cookie=csrf_cookie), self.latencies)
        visitor.get_page(link)
        visitor.post_form(link, {"password": PASSWORD})
        passwords = {"old_password": PASSWORD, "new_password1": NEW_PASSWORD, "new_password2": NEW_PASSWORD}
        visitor.post_form("/account/", passwords)
        visitor.post_form("/sign-out/")
        visitor.post_form("/sign-in/", {"username": name, "password": NEW_PASSWORD})
        lead.post_form(f"{member}exams/", {"exam": self.plan.exam})
        lead.post_form(f"{member}remove/")
        member = "members/{id}/".format_map(lead.call_api("POST", "members/", {"name": f"{name}b", "role": "lead"}))
        lead.call_api("POST", f"{member}link/")
        lead.call_api("PATCH", member, {"exams": [self.plan.exam]})
        lead.call_api("DELETE", member)
        lead.post_form("/account/tokens/", {"label": name}, status=200)
        lead.post_form(f"/account/tokens/{self._call('GET', '/api/tokens/')[-1]['id']}/revoke/")
        lead.call_api("DELETE", "/api/tokens/{id}/".format_map(lead.call_api("POST", "/api/tokens/", {"label": name})))

    def time_grading(self):
        grader = self.grader

        def claim():
            assignment = grader.call_api("POST", "claim/")["assignment"]
            return assignment["handle"], assignment, {"version": assignment["problem"]["version"]}

        grader.post_form("grade/review/preference/", {"by_item": "no"})
        handle, assignment, version = claim()
        self._post_script(grader, f"grade/{handle}/ahead/", version)
        self._post_script(grader, f"grade/{handle}/renew/")
        self._post_script(grader, f"grade/{handle}/flag/", {"text": self._create_name()})
        self._post_script(grader, f"grade/{handle}/confirm/", version | _build_mark_fields(assignment))
        number = find_problem_number(self.lead.client, assignment["problem"]["id"])
        flag = self._call("GET", f"problems/{number}/")["flags"][-1]["id"]
        self.lead.post_form(f"problems/{number}/resolve/", {"flag": flag})
        handle, assignment, version = claim()
        grader.call_api("POST", f"grades/{handle}/renew/")
        grader.call_api("POST", f"grades/{handle}/flag/", {"text": self._create_name()})
        grader.call_api("POST", f"grades/{handle}/", {"marks": choose_marks(assignment)})
        self._post_script(grader, f"grade/{claim()[0]}/skip/", version)
        grader.post_form("grade/skipped/")
        grader.call_api("POST", f"grades/{claim()[0]}/skip/")
        grader.call_api("DELETE", "skipped/")

    def time_batches(self):
        rows = json.loads(_find(r'id="batch"[^>]*>(.*?)<', self.reviewer.get_page("grade/", label="review")))
        entries = {row[0]: {"handle": row[0], "marks": {}, "receipts": {}} for row in rows}

        def post_entries(path):
            fields = {"version": CHOICE_PROBLEM.version, "entries": json.dumps(list(entries.values()))}
            return self._post_script(self.reviewer, path, fields)

        row_pattern = r'(?s)data-item="(.*?)".*?data-handle="(.*?)" data-receipt="(.*?)".*?data-suggested="(.*?)"'
        for item, handle, receipt, mark in re.findall(row_pattern, post_entries("grade/review/item/")["html"]):
            entries[handle]["marks"][item], entries[handle]["receipts"][item] = mark, receipt
        assert post_entries("grade/review/save/")["saved"]
        batch = self.grouper.call_api("POST", "claim/batch/")
        handles = [solution["handle"] for solution in (batch["assignment"], *batch["others"])]
        self.grouper.call_api("POST", f"grades/{handles[0]}/group/", {"handles": handles})

    def time_practice(self):
        solution = self._call("GET", "practice/")["next"]
        path, version = f"practice/{solution['handle']}/", {"version": solution["problem"]["version"]}
        self._post_script(self.lead, f"{path}skip/")
        self._post_script(self.lead, f"{path}confirm/", version | _build_mark_fields(solution))
        solution = self._call("GET", "practice/")["next"] | {"suggestion": None}
        self.lead.call_api("POST", f"practice/grades/{solution['handle']}/", {"marks": choose_marks(solution)})

    def time_rulings(self):
        lead, rows = self.lead, self._call("GET", "disputes/")["results"][:2]
        first, second = (self._call("GET", f"disputes/{row['handle']}/") for row in rows)
        self._post_script(lead, f"disputes/{first['handle']}/renew/")
        fields = REASON | _build_mark_fields(first) | {"stamp": first["stamp"]}
        self._post_script(lead, f"disputes/{first['handle']}/rule/", fields)
        body = REASON | {"marks": choose_marks(second), "stamp": second["stamp"]}
        lead.call_api("POST", f"disputes/{second['handle']}/", body)
        finals = self._call("GET", "solutions/?status=final&model=model-1")["results"]
        paths = (f"solutions/{row['handle']}/" for row in reversed(finals))
        lead.post_form(path := f"{next(paths)}appeal/", REASON | _find_stamp(lead.untimed.get_page(path)))
        self._preview_and_apply(f"{next(paths)}appeal/")
        lead.post_form(f"{next(paths)}reopen/", REASON)
        lead.call_api("POST", f"{next(paths)}reopen/", REASON)

    def _preview_and_apply(self, path, body=REASON):
        stamp = self.lead.call_api("POST", path, body, label="preview")["stamp"]
        self.lead.call_api("POST", path, body | {"stamp": stamp})

    def time_corrections(self):
        lead, problem = self.lead, self.plan.correctable_problem
        path = f"problems/{find_problem_number(lead.client, problem.id)}/"
        lead.post_form(f"{path}note/", {"note": self._create_name()})
        version = lead.call_api("PATCH", path, {"note": self._create_name()})["problem"]["version"]
        fields = REASON | {"version": version, "scheme": list(range(len(problem.schemes)))}
        fields |= {"answer:reference": ["54321"] * len(problem.answers)}
        for prefix, items in [("answer", problem.answers), *enumerate(problem.schemes)]:
            for name in ("unit", "points") if prefix == "answer" else ("text", "kind", "points"):
                fields[f"{prefix}:{name}"] = [getattr(item, name) for item in items]
        preview = lead.post_form(f"{path}correct/", fields, status=200, label="preview")
        lead.post_form(f"{path}correct/", fields | _find_stamp(preview))
        lead.post_form(f"{path}revert/", REASON | _find_stamp(lead.untimed.get_page(f"{path}revert/")))
        self._preview_and_apply(f"{path}corrections/", build_correction(problem, "54321"))
        self._preview_and_apply(f"{path}revert/")

    def time_no_answers(self):
        key = {"id": self.plan.correctable_problem.id, "model": "model-1", "sample": self.plan.workload.samples + 1}
        fields = REASON | {"model": key["model"], "exam": self.plan.exam, "missing": "{sample}:{id}".format_map(key)}
        for suffix in ("", "undo/"):
            self.lead.post_form(f"results/no-answer/{suffix}", fields, status=200, label="preview")
            self.lead.post_form(f"results/no-answer/{suffix}", fields | {"confirm": "on"})
        for suffix in ("", "undo/"):
            self.lead.call_api("POST", f"no-answers/{suffix}", key | {"preview": True}, label="preview")
            self.lead.call_api("POST", f"no-answers/{suffix}", key | REASON)

    def time_settings(self):
        lead, exam = self.lead, {"exam": self.plan.exam}
        cutoffs, source = {"gold": "9", "silver": "6", "bronze": "3"}, {"source": "A benchmark."}
        lead.post_form("results/cutoffs/save/", exam | source | cutoffs)
        lead.call_api("POST", "cutoffs/restore/", exam)
        lead.call_api("POST", "cutoffs/", exam | source | {"cutoffs": cutoffs | {"gold": "10"}})
        lead.post_form("judge/guidance/", {"guidance": "Be strict."})
        lead.call_api("PATCH", "prefill/guidance/", {"guidance": ""})
        lead.post_form("policy/", {"blind": "0.1"})
        lead.post_form("rename/", REASON | {"name": self._create_name()})
        lead.post_form("close/", {"closed": "yes"})
        lead.post_form("archive/", REASON | {"archived": "yes"})
        lead.call_api("PATCH", "", REASON | {"name": CAMPAIGN, "archived": False, "closed": False, "blind": "0"})
        lead.post_form("/campaigns/new/", {"name": self._create_name()})
        lead.call_api("POST", "/api/campaigns/", {"name": self._create_name()})

    def time_exams(self):
        lead = self.lead
        for step in ("discard", "import"):
            lead.post_form("/exam-drafts/", {"file": self._write_exam()[2]})
            draft = lead.location
            lead.get_page(_find(r'"(/exam-drafts/[^"]+/images/[^"]+)"', lead.get_page(draft)))
            lead.post_form(f"{draft}{step}/")
        for uses_api in (False, True):
            exam, path, archive = self._write_exam()
            lead.call_api("POST", "/api/exams/", {"benchmark": "hipho", "file": path})
            self._import_solution(f"{exam}_1", "A solution.")
            lead.post_form("/benchmarks/import/", {"benchmark": "hipho", "file": archive})
            if uses_api:
                self._preview_and_apply("problems/figures/")
            else:
                lead.post_form("problems/figures/", REASON | _find_stamp(lead.get_page("problems/figures/")))

    def time_long_solution(self):
        model = self._import_solution(self.plan.workload.problems[0].id, "\n".join(map(build_long_text, range(50))))
        handle = self._call("GET", f"solutions/?model={model}")["results"][0]["handle"]
        self.lead.get_page(_find(r'data-part-url="(.+?)"', self.lead.get_page(f"solutions/{handle}/", label="300 KB")))

    def time_import_pages(self):
        lead, (model, solutions, marks) = self.lead, self._write_model_files()
        lead.post_form("import/solutions/", {"files": solutions})
        lead.get_page(upload := self._wait_for_upload())
        lead.post_form(f"{upload}continue/", {"step": "import"})
        self._wait_for_upload()
        lead.post_form("import/marks/", {"file": marks, "source": "judge", "name": "judge"})
        lead.post_form(f"{self._wait_for_upload()}continue/", {"step": "discard"}, label="discard")
        lead.post_form("import/rename-model/confirm/", REASON | {"old": model, "new": self._create_name()})
        target = {"model": self._import_solution(self.plan.workload.problems[0].id, "A solution.")}
        token = self._call("GET", "withdrawal/?model={model}".format_map(target))["version_token"]
        lead.post_form("import/withdraw/confirm/", REASON | target | {"version_token": token})

    def time_import_api(self):
        lead, (model, solutions, marks) = self.lead, self._write_model_files()
        job = wait_for_job(lead.client, "uploads/", lead.call_api("POST", "uploads/", {"files": solutions}))
        lead.call_api("GET", upload := f"uploads/{job['id']}/")
        wait_for_job(lead.client, "uploads/", lead.call_api("POST", f"{upload}continue/", {"step": "preview"}))
        lead.call_api("DELETE", upload)
        lead.call_api("POST", "solutions/", {"files": solutions})
        lead.call_api("POST", "marks/", {"file": marks, "judge": "judge"})
        lead.call_api("POST", "model-rename/", REASON | {"old": model, "new": (renamed := self._create_name())})
        job = lead.call_api("POST", "withdrawal/", REASON | {"model": renamed})
        lead.call_api("GET", "withdrawal/{id}/".format_map(wait_for_job(lead.client, "withdrawal/", job)))

    def time_downloads(self):
        """Download one PDF sheet, whose size does not depend on the campaign's."""
        job = self._call("POST", "exports/", {"format": "pdf", "model": "model-1", "exam": self.plan.exam})
        wait_for_job(self.lead.client, "exports/", job)
        self.lead.call_api("GET", f"exports/{job['id']}/")
        self.lead.call_api("GET", f"exports/{job['id']}/file/")
        self.lead.get_page(f"audit/export/{job['id']}/")

    def time_verification(self):
        """Verify a small campaign's export. The commands part times that of the large one."""
        if not (path := self.site.directory / "small.zip").exists():
            self.site.run("import_benchmark", "hipho", sample.EXAM)
            self.site.run("import_solutions", sample.SOLUTIONS, "--campaign", "small")
            self.site.run("export", "--campaign", "small", "--out", path, "--no-documents")
        self.lead.call_api("POST", "/api/verify/", {"file": path})
        self.lead.post_form("audit/verify/", {"file": path})

    def _wait_for_page_job(self, path):
        while "You can leave this page" in self.lead.untimed.get_page(path):
            time.sleep(0.5)

    def time_runs(self):
        """Start and stop small runs. The stalls part times a run that has a task for every solution."""
        lead = self.lead
        lead.post_form("judges/trial/", {"name": self._create_name(), "random": 20})
        lead.post_form("judges/trial/stop/")
        lead.post_form("prefill/")
        self._wait_for_page_job("judge/")
        lead.post_form("prefill/stop/")
        lead.call_api("POST", "prefill/", {"again": True, "random": 200})
        lead.call_api("DELETE", "prefill/")

    def time_sampling(self):
        self.lead.post_form("sampling/", {"settles_medals": "yes"})
        self._wait_for_page_job("estimates/?wait=yes")
        self.lead.post_form("sampling/draw/")
        self._wait_for_page_job("estimates/?wait=yes")
        self.lead.call_api("POST", "sampling/draw/")
        self.lead.call_api("PUT", "sampling/", {"settles_medals": False})

    def time_job_starts(self):
        """Start the jobs that read the whole campaign. The stalls part times them to their end."""
        lead = self.lead
        lead.call_api("GET", "checks/{id}/".format_map(lead.call_api("POST", "checks/")))
        lead.post_form("audit/check/")
        lead.call_api("POST", "exports/", {"documents": False})
        lead.post_form("audit/export/new/", {"format": "data"})
        lead.post_form("audit/export/site/")
        lead.post_form("judges/choose/", {"judge": "judge"})
        lead.post_form("judges/clear/")
        lead.call_api("PATCH", "judges/", {"chosen": ["judge"]})
