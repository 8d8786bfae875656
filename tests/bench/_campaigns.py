"""The workflow benchmark's campaigns, which are built by the real commands and can be kept for later runs."""

import json
import os
import secrets
import shutil
import sys
from dataclasses import dataclass
from math import ceil
from pathlib import Path

from benchmarks import sample
from benchmarks.combigraph.reader import read_combigraph
from tests.bench._olygrade import CAMPAIGN, CAMPAIGN_ARGS, create_client
from tests.bench._timing import MetricLog, time_command
from tests.bench._workload import Workload, build_short_text
from tests.support.data import REAL_DATA, ROOT
from tests.support.installation import Installation

MAX_SAMPLES = 8
CHOICE_EXAM = read_combigraph(sample.COMBINATORICS).exams[0]
CHOICE_PROBLEM = CHOICE_EXAM.problems[0]
REFRESH_SUMMARIES = "from grading.actions.summaries import refresh_summaries; refresh_summaries()"
PRINT_COOKIE_NAMES_AND_SESSION = """
from django.conf import settings
from django.test import Client
from grading.models import Person
client = Client()
client.force_login(Person.objects.get(name=%r))
print(settings.CSRF_COOKIE_NAME, settings.SESSION_COOKIE_NAME, client.cookies[settings.SESSION_COOKIE_NAME].value)
"""


@dataclass(frozen=True)
class CampaignSize:
    solution_count: int
    model_count: int | None = None

    @classmethod
    def parse(cls, text):
        """Parse SOLUTIONS or SOLUTIONS:MODELS."""
        return cls(*map(int, text.split(":")))

    def __str__(self):
        return f"{self.solution_count}:{self.model_count}" if self.model_count else str(self.solution_count)


@dataclass(frozen=True)
class CampaignPlan:
    """Everything that determines a campaign's contents. `exam` is the one that per-exam measurements use."""

    size: CampaignSize
    workload: Workload
    exam: str
    hipho: Path
    texts: str

    @classmethod
    def create(cls, size, exams, hipho, *, real_texts):
        problems = [problem for exam in exams for problem in exam.problems]
        samples_per_problem = size.solution_count // len(problems)
        # Fewer samples in a small campaign, which would otherwise have no two models to compare.
        samples = (
            samples_per_problem // size.model_count if size.model_count else min(MAX_SAMPLES, samples_per_problem // 2)
        )
        if not samples:
            sys.exit(f"The size {size} is too small: each model needs a solution to each of {len(problems)} problems.")
        workload = Workload(problems, _load_real_texts() if real_texts else build_short_text, samples)
        return cls(size, workload, exams[0].id, hipho, "real" if real_texts else "short")

    @property
    def correctable_problem(self):
        """A problem with an answer, late in the queue, so that no annotator's grade outdates a correction's preview."""
        return next(problem for problem in reversed(self.workload.problems[:-2]) if problem.answers)

    @property
    def model_count(self):
        return ceil(self.size.solution_count / len(self.workload.problems) / self.workload.samples)


def _load_real_texts():
    path = REAL_DATA / "hipho-solutions/ipho2025.jsonl"
    if not path.is_file():
        sys.exit("--real-texts needs the real solutions in the directory that OLYGRADE_TEST_DATA names.")
    texts = [json.loads(line)["response"] for line in path.read_bytes().splitlines() if line]
    return lambda number: f"Attempt {number} begins with $n = {number}$.\n\n{texts[number % len(texts)]}"


def write_import_files(directory, workload, numbers):
    """Write the files for the solutions `numbers`, and return the import commands. Half of them get two grades."""
    half = numbers[: len(numbers) // 2]
    solutions = workload.write_solutions(directory / "solutions.jsonl", numbers)
    suggestions = workload.write_marks(directory / "judge.csv", numbers)
    first = workload.write_marks(directory / "first.csv", half)
    second = workload.write_marks(directory / "second.csv", half, opposed=half[::20])
    return {
        "import_solutions": ("import_solutions", solutions, *CAMPAIGN_ARGS),
        "import_suggestions": ("import_marks", suggestions, *CAMPAIGN_ARGS, "--judge", "judge"),
        "import_grades": ("import_marks", first, *CAMPAIGN_ARGS, "--grader", "first"),
        "import_second_grades": ("import_marks", second, *CAMPAIGN_ARGS, "--grader", "second"),
    }


def build_choice_row(model):
    response = f"Attempt 0 begins and ends with $\\boxed{{{CHOICE_PROBLEM.options.values[0].strip('$')}}}$."
    return {"id": CHOICE_PROBLEM.id, "model": model, "response": response}


def _populate(site, plan, metrics):
    site.run("campaign", CAMPAIGN, "--blind", "0")
    metrics.update(time_command(site, "import_benchmark", "import_benchmark", "hipho", plan.hipho))
    for name, arguments in write_import_files(site.directory, plan.workload, range(plan.size.solution_count)).items():
        metrics.update(time_command(site, name, *arguments))
        arguments[1].unlink()
    rows = [build_choice_row(f"model-{index + 1}") for index in range(plan.model_count)]
    (site.directory / "choices.json").write_text(json.dumps(rows * plan.workload.samples))
    site.run("import_benchmark", "combigraph", sample.COMBINATORICS)
    site.run("import_solutions", "choices.json", *CAMPAIGN_ARGS, "--options", "hidden")
    site.run("judge", *CAMPAIGN_ARGS, "--rules-only")


def _create_installation(directory, checkout, **options):
    """Return an installation that runs `checkout` with its own virtual environment, if it has one."""
    python = checkout / ".venv/bin/python"
    directory.mkdir(parents=True, exist_ok=True)
    site = Installation(directory, (python if python.exists() else sys.executable, checkout / "manage.py"), **options)
    if checkout != ROOT:
        site.env["PYTHONPYCACHEPREFIX"] = str(directory.parent / "bytecode")  # Nothing is written to the checkout.
    return site


def prepare_campaign(plan, directory, checkout, *, is_kept):
    """Build the campaign of `plan` in `directory` unless it is there. Return its installation and the build's metrics.

    A kept campaign is on SQLite. Its summaries are current, as `serve` makes them before it accepts a request.
    """
    site = _create_installation(directory, checkout, **({"team": False} if is_kept else {}))
    metrics, metrics_path = MetricLog(f"{plan.size}, build"), directory / "build.json"
    if metrics_path.exists():
        metrics.update(json.loads(metrics_path.read_text()))
        site.run("adduser", "first", *CAMPAIGN_ARGS, "--role", "annotator")  # Applies any new migration.
    else:
        shutil.rmtree(site.home, ignore_errors=True)
        _populate(site, plan, metrics)
    if (checkout / "grading/actions/summaries.py").exists():
        refresh = time_command(site, "summaries", "shell", "--no-imports", "--command", REFRESH_SUMMARIES)
        metrics.update({name: value for name, value in refresh.items() if name not in metrics})
    metrics_path.write_text(json.dumps(metrics))
    return site, metrics


def copy_campaign(site, directory, checkout):
    """Return a copy in `directory` of the SQLite installation `site`, which a run can change."""
    shutil.copytree(site.home, directory / "home")
    os.sync()  # Otherwise the first commits would wait for the copy to reach the disk.
    return _create_installation(directory, checkout, team=False)


def create_page_client(site, name, role):
    """Return a client with an API token, a session and a CSRF token."""
    client, csrf_token = create_client(site, name, role), secrets.token_hex(16)
    output = site.run("shell", "--no-imports", "--command", PRINT_COOKIE_NAMES_AND_SESSION % name).stdout
    csrf_name, session_name, session = output.split()
    client.headers |= {"Cookie": f"{csrf_name}={csrf_token}; {session_name}={session}", "X-CSRFToken": csrf_token}
    return client
