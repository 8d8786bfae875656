"""Timers for functions, commands and concurrent annotators."""

import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

ANNOTATOR_COUNT = 8
GRADES_PER_ANNOTATOR = 30

# A process inherits its parent's peak memory, so each command is spawned by a minimal parent process.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - start, usage.ru_maxrss)
sys.exit(status != 0)
"""


class CommandFailedError(Exception):
    pass


class MetricLog(dict):
    """A dictionary that prints each metric to stderr when it is set, to show the progress of a long run."""

    def __init__(self, title, skip=None):
        self.title, self._skip = title, skip

    def record(self, name, measure):
        """Store what `measure()` returns, or its error, as `name`. Return whether it ran without an error.

        Nothing is stored for None, or if the pattern `skip` matches `name`.
        """
        if self._skip and self._skip.search(name):
            return False
        try:
            figures = measure()
        except Exception as error:
            self[name] = {"error": f"{type(error).__name__}: {str(error).strip()[-400:]}"}
            return False
        if figures is not None:
            self[name] = figures
        return True

    def __setitem__(self, name, value):
        super().__setitem__(name, value)
        print(f"{self.title}: {name} {value}", file=sys.stderr, flush=True)

    def update(self, others):
        for name, value in others.items():
            self[name] = value


def time_call(function, *arguments):
    """Call `function(*arguments)`, and return the elapsed seconds."""
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def to_megabytes(maxrss):
    return round(maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)


def time_command(site, name, *arguments):
    """Run a command. Return its seconds, including start-up, and the peak memory of its largest process."""
    command = [sys.executable, "-S", "-c", LAUNCHER, *map(str, [*site.program, *arguments])]
    process = subprocess.run(command, env=site.env, cwd=site.directory, capture_output=True, text=True)
    if process.returncode:
        raise CommandFailedError(process.stderr)
    elapsed, maxrss = process.stdout.split()[-2:]
    return {f"{name}_s": round(float(elapsed), 2), f"{name}_mb": to_megabytes(int(maxrss))}


def time_team(annotators):
    """Run `annotators` concurrently with no pause. Return the metrics, and the set of solutions that were graded.

    Each annotator is a function that claims and confirms one solution. It returns that solution, or None, and
    whether the grade was accepted.
    """
    start = time.perf_counter()
    with ThreadPoolExecutor(len(annotators)) as pool:
        outcomes_by_annotator = list(pool.map(lambda grade: [grade() for _ in range(GRADES_PER_ANNOTATOR)], annotators))
    elapsed = time.perf_counter() - start
    graded = [solution for outcomes in outcomes_by_annotator for solution, accepted in outcomes if accepted]
    handout_counts = Counter(
        solution for outcomes in outcomes_by_annotator for solution in {solution for solution, _ in outcomes} - {None}
    )
    metrics = {
        "grades_per_second": round(len(graded) / elapsed, 2),
        "failed_grades": len(annotators) * GRADES_PER_ANNOTATOR - len(graded),
        "duplicate_handouts": handout_counts.total() - len(handout_counts),
    }
    return metrics, set(graded)
