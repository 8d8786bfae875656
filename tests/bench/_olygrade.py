"""Olygrade's part of the speed benchmark, and the setup that other benchmarks share."""

import json
import os
import secrets
from functools import partial
from itertools import chain

from tests.bench._browser import READING_MS, TimedPage, launch_chromium, time_page
from tests.bench._timing import ANNOTATOR_COUNT, MetricLog, time_call, time_command, time_team
from tests.bench._workload import parse_solution_number
from tests.support.api_client import ApiClient, ApiError, choose_marks
from tests.support.installation import Installation

CAMPAIGN = "c"
CAMPAIGN_ARGS = ("--campaign", CAMPAIGN)
PAUSES = {"next_ms": READING_MS, "next_without_pause_ms": 0}


def create_installation(directory, hipho, metrics, *policy):
    """Create an installation with HiPhO and an empty campaign that has no blind grades."""
    site = Installation(directory)
    site.run("campaign", CAMPAIGN, "--blind", "0", *policy)
    metrics.update(time_command(site, "import_benchmark", "import_benchmark", "hipho", hipho))
    return site


def create_client(site, name, role="annotator"):
    return ApiClient(site.url, site.create_token(name, CAMPAIGN, role))


def sign_in(browser, site, name, role):
    """Sign the user `name` in through an invitation, and return the session's cookies."""
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(site.create_sign_in_link(name, CAMPAIGN, role))
        page.get_by_label("Choose a password").fill("a long enough phrase")
        page.get_by_role("button", name="Save and sign in").click()
        page.wait_for_url(lambda url: "/welcome/" not in url)
        return {cookie["name"]: cookie["value"] for cookie in context.cookies()}


def _confirm_next(annotator):
    solution = None
    try:
        assignment = annotator("claim/", {})["assignment"]
        solution = parse_solution_number(assignment["response"])
        annotator(f"grades/{assignment['handle']}/", {"marks": choose_marks(assignment)})
    except ApiError:
        return solution, False
    return solution, True


def time_grading(site, metrics):
    """Time one annotator in the browser, then a team through the API. Return the solutions that were graded."""
    with launch_chromium() as browser:
        cookies = sign_in(browser, site, "reader", "annotator")
        text, confirm = "#solution .typeset", "#marks button.primary"
        target = TimedPage(f"{site.url}/campaigns/1/grade/", cookies, text, confirm, typeset=True)
        browser_metrics, graded_in_browser = time_page(browser, target, PAUSES)
    metrics.update(browser_metrics)
    team = [partial(_confirm_next, create_client(site, f"annotator-{number}")) for number in range(ANNOTATOR_COUNT)]
    team_metrics, graded_by_team = time_team(team)
    metrics.update(team_metrics)
    return graded_in_browser | graded_by_team


def upload_file(lead, endpoint, field, path, **form_fields):
    boundary = secrets.token_hex()
    part = f"--{boundary}\r\nContent-Disposition: form-data; name="
    head = "".join(f'{part}"{name}"\r\n\r\n{value}\r\n' for name, value in form_fields.items())
    head, tail = f'{head}{part}"{field}"; filename="{path.name}"\r\n\r\n'.encode(), f"\r\n--{boundary}--\r\n".encode()
    headers = lead.headers | {
        "Content-Type": f"multipart/form-data; boundary={boundary}",
        "Content-Length": len(head) + path.stat().st_size + len(tail),
    }
    with path.open("rb") as file:
        body = chain([head], iter(partial(file.read, 2**20), b""), [tail])
        lead.connection.request("POST", f"/api/campaigns/1/{endpoint}", body, headers)
    response = lead.connection.getresponse()
    content = response.read()
    assert response.status < 300, content
    return json.loads(content)


def measure(hipho, directory, workload, size):
    metrics = MetricLog("Olygrade")
    site = create_installation(directory, hipho, metrics, "--double", "0")
    solutions = workload.write_solutions(directory / "solutions.jsonl", range(size))
    suggestions = workload.write_marks(directory / "suggestions.csv", range(size))
    os.sync()  # Otherwise the import's commits would wait for these files to reach the disk.
    with site.serve():
        lead = create_client(site, "lead", "lead")
        solutions_seconds = time_call(upload_file, lead, "solutions/", "files", solutions)
        suggestions_seconds = time_call(partial(upload_file, judge="judge"), lead, "marks/", "file", suggestions)
        metrics.update(
            {
                "import_s": round(solutions_seconds + suggestions_seconds, 2),
                "import_suggestions_s": round(suggestions_seconds, 2),
            }
        )
        assert lead("")["progress"]["prefilled"] == size
        lead.connection.close()
        graded = time_grading(site, metrics)
        remaining_marks = workload.write_marks(directory / "rest.csv", (n for n in range(size) if n not in graded))
        site.run("import_marks", remaining_marks, *CAMPAIGN_ARGS, "--grader", "lead")
        metrics["grades_exported"] = lead("")["progress"]["final"]
        assert metrics["grades_exported"] == size
    export = directory / "export.zip"
    metrics.update(time_command(site, "export", "export", *CAMPAIGN_ARGS, "--out", export, "--no-documents"))
    metrics["export_bytes"] = export.stat().st_size
    site.run("verify", export)
    return metrics
