"""Times each GET route whose parameters exist in the campaign. A new one is included automatically."""

import re
import time
from functools import partial
from urllib.parse import urlencode

from tests.bench._campaigns import CHOICE_PROBLEM, create_page_client
from tests.bench._routes import iter_operations
from tests.bench._timed_client import summarize_latencies
from tests.bench._timing import time_call
from tests.support.api_client import ApiError, choose_marks

REPEATS = 3


def wait_for_job(lead, endpoint, job):
    """Poll the API's `endpoint` until `job` is done, and return it."""
    while job["state"] != "done":
        assert not job["error"], job
        time.sleep(0.2)
        job = lead(f"{endpoint}{job['id']}/")
    return job


def find_problem_number(lead, problem_id):
    for page in range(1, 100):
        for row in lead(f"problems/?page={page}")["results"]:
            if row["id"] == problem_id:
                return row["number"]
    raise LookupError(problem_id)


def time_request(send, annotator, repeats=REPEATS):
    """Time calls of `send`. A grade is submitted after each, as during grading, so that no response is cached."""
    latencies = []
    for _ in range(1 + repeats):
        latencies.append(time_call(send) * 1000)
        annotator.confirm_next()
        annotator.connection.close()  # Otherwise the server would close it during a very slow request.
    return summarize_latencies(latencies)


def _build_queries(key):
    """Map each route suffix to its queries: required parameters, and filters that take another database query path."""
    model, problem = {"model": key["model"]}, {"problem": key["id"]}
    list_filters = [{}, model, problem, {"status": "disputed"}, {"status": "judge_failed"}]
    searches = [{"grader": "first"}, {"search": "begins"}, {"search": "in no text"}]
    log_filters = [{}, {"kind": "grade.made"}, {"person": 1}, problem | model | {"sample": key["sample"]}]
    return {
        r"/results/": [{}, {"basis": "suggested"}],
        r"/results/exam/": [model | {"exam": key["exam"]}],
        r"/estimates/attempt/": [model | {"exam": key["exam"]}],
        r"/results/figure/": [model | {"by": "exam", "category": key["exam"]}],
        r"/results/compare/": [{"a": "model-1", "b": "model-2"}],
        r"/results/download/": [{"file": "leaderboard.csv"}],
        r"/results/distractor/": [{"problem": CHOICE_PROBLEM.id, "option": 1, "basis": "suggested"}],
        r"/withdraw(al)?/": [model],
        r"/rename-model/": [{"old": key["model"]}],
        r"/model-rename/": [{"old": key["model"], "new": "renamed"}],
        r"/judges/(report|items)/": [{"judge": "judge", "exam": key["exam"]}],
        r"/solutions/": [*list_filters, *searches],
        r"^/campaigns/.*/audit/|/events/": log_filters,
    }


def _build_parameters(lead, plan):
    """Map a pattern for each route parameter, with any text that precedes it, to the value to substitute."""
    workload = plan.workload
    # A correction gives the revert something to preview.
    corrected = plan.correctable_problem
    corrections = f"problems/{(corrected_number := find_problem_number(lead, corrected.id))}/corrections/"
    body = build_correction(corrected, "12345")
    lead(corrections, body | {"stamp": lead(corrections, body)["stamp"]})
    version, figure_number = next((p.version, f.number) for p in workload.problems for f in p.figures if f.digest)
    final = lead(f"solutions/?status=final&problem={workload.problems[-2].id}")["results"][0]["handle"]
    practice = lead("practice/")["next"]
    lead(f"practice/grades/{practice['handle']}/", {"marks": choose_marks(practice | {"suggestion": None})})
    return {
        r"practice/(grades/)?{handle}": practice["handle"],
        r"{member_id}": next(member["id"] for member in lead("members/") if member["name"] == "lead"),
        r"grades?/{handle}(?!/part/)": lead("claim/", {})["assignment"]["handle"],
        r"solutions/{handle}": final,
        r"disputes/{handle}": lead("disputes/")["results"][0]["handle"],
        r"{problem_id}": corrected_number,
        r"{version}": version,
        r"{number}": figure_number,
        r"fonts/{name}": "maths-core.ttf",
    }


def _fill_route(route, parameters):
    for pattern, value in parameters.items():
        route = re.sub(pattern, lambda match, value=value: f"{match[0].partition('{')[0]}{value}", route)
    return route


def _fetch_without_following(lead, url):
    try:
        lead.fetch(url)
    except ApiError as error:
        if error.status != 302:
            raise


def time_urls(site, plan, annotator, metrics):
    """Record in `metrics` the latency of each GET route that `_build_parameters` has the parameters of."""
    lead = create_page_client(site, "lead", "lead")
    parameters = _build_parameters(lead, plan)
    queries = _build_queries(plan.workload.get_key(0) | {"exam": plan.exam})
    for method, route in iter_operations():
        if method != "GET" or "{" in (path := _fill_route(route, parameters)):
            continue
        for query in next((values for suffix, values in queries.items() if re.search(f"({suffix})$", route)), [{}]):
            query_string = f"?{urlencode(query)}" if query else ""
            send = partial(_fetch_without_following, lead, path + query_string)
            metrics.record(route + query_string, partial(time_request, send, annotator))


def build_correction(problem, reference):
    """Return the body of a request that gives every answer part of `problem` the new `reference`."""
    return {"answers": [{"reference": reference} for _ in problem.answers], "reason": "A benchmark."}
