"""Olygrade against Label Studio (community, SQLite, its stock server), one after the other on the same work.

Both get HiPhO's problems that have a scheme, distinct solutions of 6 KB with maths, and a suggested mark for each
item. Both run with their default settings, over HTTP on loopback, and assign one problem's solutions consecutively.
Each ratio is how many times better Olygrade is, except `growth_ratio`, which is Olygrade's large over its small.

  next        From a click on Confirm until the next solution is drawn: the median of 30, each after 1 s of reading.
              Olygrade fetches the next one during that second, so its wait without any pause is given too.
  cold        From opening the grading page with an empty cache until the solution is drawn: the median of 5.
              Its window has just opened. For `cold_idle_browser`, Chromium first has 1 s to finish starting that.
  bytes       What that page has fetched 1 s later, without figures.
  throughput  Grades accepted a second, while 8 annotators take and confirm 30 solutions each through the JSON API.
  import      The requests that upload the solutions and their suggested marks, with earlier writes flushed first.
  export      With every solution graded, in a new process: the time, and the peak memory.

What differs:
- Olygrade is set to one grade a solution and no blind grades, since Label Studio works that way.
- Olygrade's page typesets the maths, and shows figures and every item. Label Studio's shows plain text, no figures,
  and a problem's first six items. Neither typesets anything for the JSON API.
- Olygrade imports the problems and figures once, beforehand: `import_benchmark_s`, which is not in the ratio.
  Label Studio's tasks each carry their problem, and go in batches of 1,000.
- Olygrade's export is the command `export --no-documents`, with its start-up: a signed zip with the log and scores.
  Label Studio's is its JSON download, without its server's start-up.
- Label Studio's server is one process, and Olygrade's has several. A grade that Label Studio accepts for a task that
  it assigned twice counts towards its throughput, and stays in its export.
"""

import json
import os
import sys
import tempfile
from datetime import datetime
from pathlib import Path

from tests.bench import _growth, _label_studio, _olygrade
from tests.bench._browser import READING_MS, WINDOW_STARTUP_MS, require_chromium
from tests.bench._label_studio_server import LABEL_STUDIO
from tests.bench._workload import Workload, add_hipho_argument, build_long_text, read_exams

MIN_SOLUTIONS = 400
PEER_PREFIX = "label_studio_"
# Maps each ratio to the metric that it compares. Lower is better for all of these metrics.
COSTS = {
    "next_ratio": "next_ms",
    "cold_ratio": "cold_ms",
    "cold_idle_browser_ratio": "cold_idle_browser_ms",
    "bytes_ratio": "cold_bytes",
    "import_ratio": "import_s",
    "export_ratio": "export_s",
    "export_memory_ratio": "export_mb",
}


def add_arguments(parser):
    add_hipho_argument(parser)
    parser.add_argument(
        "--growth",
        type=int,
        default=1_000_000,
        metavar="N",
        help="the large size of growth_ratio; 0 leaves it out (default: %(default)s)",
    )
    group = parser.add_mutually_exclusive_group()
    LABEL_STUDIO.add_arguments(parser, group)
    source = group.add_argument
    source("--saved", type=Path, metavar="FILE", help="take Label Studio's metrics from an earlier run's --json output")
    source("--ours-only", action="store_true", help="leave Label Studio and its ratios out")


def _load_saved_metrics(path, conditions):
    try:
        saved_metrics = json.loads(path.read_bytes())
        measured = saved_metrics[f"{PEER_PREFIX}measured"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"{path} is not the --json output of a run with Label Studio: {error!r}")
    for name, value in conditions.items():
        if saved_metrics.get(name) != value:
            sys.exit(f"{path} was measured with {name} {saved_metrics.get(name)}, and this run has {value}.")
    peer_metrics = {
        name.removeprefix(PEER_PREFIX): value for name, value in saved_metrics.items() if name.startswith(PEER_PREFIX)
    }
    return peer_metrics | {"figures": f"saved by an earlier run, at {measured}"}


def _compute_ratios(olygrade_metrics, peer_metrics):
    ratios = {ratio: peer_metrics[cost] / olygrade_metrics[cost] for ratio, cost in COSTS.items()}
    ratios["throughput_ratio"] = olygrade_metrics["grades_per_second"] / peer_metrics["grades_per_second"]
    return {name: round(ratio, 2) for name, ratio in ratios.items()}


def measure(options):
    size, hipho, venv = options.solutions, options.hipho, options.peer_venv.resolve()
    if size < MIN_SOLUTIONS or (options.growth and options.growth < _growth.SMALL_SIZE):
        sys.exit(f"--solutions must be at least {MIN_SOLUTIONS}, and --growth 0 or at least {_growth.SMALL_SIZE}.")
    require_chromium()
    problems = [problem for exam in read_exams(hipho) for problem in exam.problems]
    workload = Workload([problem for problem in problems if problem.schemes], build_long_text)
    conditions = {
        "solutions": size,
        "problems": len(workload.problems),
        "reading_ms": READING_MS,
        "window_startup_ms": WINDOW_STARTUP_MS,
        "cores": os.cpu_count(),
    }
    peer_metrics = _load_saved_metrics(options.saved, conditions) if options.saved else {}
    if run_peer := not (options.saved or options.ours_only):
        LABEL_STUDIO.install(venv, options.peer_python)
    load = round(os.getloadavg()[0], 2)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        olygrade_metrics = _olygrade.measure(hipho, directory / "olygrade", workload, size)
        if run_peer:
            peer_metrics = {"figures": "from this run", "version": LABEL_STUDIO.version}
            peer_metrics["measured"] = f"{datetime.now():%Y-%m-%d %H:%M}"
            peer_metrics |= _label_studio.measure(venv, directory / "label-studio", workload, size)
        growth = _growth.measure(hipho, directory, problems, options.growth) if options.growth else {}
    return {
        **(_compute_ratios(olygrade_metrics, peer_metrics) if peer_metrics else {}),
        "duplicate_handouts": olygrade_metrics["duplicate_handouts"],
        **growth,
        **conditions,
        "load_at_start": load,
        **{f"olygrade_{name}": value for name, value in olygrade_metrics.items()},
        **{PEER_PREFIX + name: value for name, value in peer_metrics.items()},
    }
