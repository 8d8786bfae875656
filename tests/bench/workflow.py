"""Times the commands, pages and endpoints at several sizes, and how long a lead's work makes annotators wait.

Each campaign has the real exams and one multiple-choice problem, and the default settings except for no blind grades.
Every solution has a suggestion. Half of them have two grades, with a dispute in every 20 of those.

The parts:
  slow      The five operations that were slowest at 1,000,000 solutions, on a server that has just started. With
            --baseline, also those of another checkout, on a campaign that its own commands build from the same files.
            The search is timed to its end; the pages part times only its first request.
  pages     Every route and method, with valid input, on its own copy of the campaign: the first request, and the median
            of 3 more. A sequence of writes is not repeated after 10 s. A job is timed until it has been queued.
  commands  Each command, including its start-up. A server is timed until it accepts requests.
  grading   The grading page in Chromium, and 8 annotators without pause.
  stalls    Three annotators claim and confirm through the API, with nothing else running and then during each action.

The summary:
  worst_stall_ratio           An annotator's longest request during any action, over the longest in 20 s with none.
  worst_page_growth           A URL's mean time, first request included, at the largest size over that at the smallest.
  worst_first_request_growth  The same for the first request alone, which is a single sample.
  slow_speedups               The baseline's time over this checkout's, at the largest size that has both.
  not_timed                   Each route and method, and each command, that has no figure at any size.

Each figure goes to standard error as it is measured. A step that fails is listed under `failures`.
"""

import json
import re
import sys
import tempfile
import time
from functools import partial
from html import unescape
from pathlib import Path
from urllib.parse import urljoin

from benchmarks import sample
from tests.bench._browser import require_chromium
from tests.bench._campaigns import (
    CampaignPlan,
    CampaignSize,
    copy_campaign,
    create_page_client,
    prepare_campaign,
    write_import_files,
)
from tests.bench._olygrade import CAMPAIGN, CAMPAIGN_ARGS, create_client, time_grading
from tests.bench._routes import format_operation, iter_operations, list_commands
from tests.bench._scenarios import Scenarios
from tests.bench._stalls import time_stalls
from tests.bench._timed_client import PAGES, summarize_latencies
from tests.bench._timing import MetricLog, time_command
from tests.bench._urls import REPEATS, time_request, time_urls
from tests.bench._workload import add_hipho_argument, read_exams
from tests.support.data import ROOT
from tests.support.installation import TEAM_STACK, Installation
from tests.support.judge_server import JudgeServer, build_completion

PARTS = ("slow", "pages", "commands", "grading", "stalls")
DEFAULT_SIZES = ("100000", "1000000", "108000:300")
MAX_PAGE_GROWTH = 3
MAX_SCENARIO_SECONDS = 10
ADDED_SOLUTION_COUNT = 300
# The path of each slow page, and which of its times is compared.
SLOW_PAGES = {
    "first_results": ("results/", "first_ms"),
    "estimates": ("estimates/", "mean_ms"),
    "quality": ("quality/", "mean_ms"),
    "search": ("solutions/?search=in+no+text", "mean_ms"),
}


def add_arguments(parser):
    add_hipho_argument(parser)
    parser.set_defaults(solutions=None)
    add_argument, resolve_path = parser.add_argument, lambda text: Path(text).resolve()
    add_argument(
        "--sizes",
        nargs="+",
        type=CampaignSize.parse,
        default=list(map(CampaignSize.parse, DEFAULT_SIZES)),
        metavar="SOLUTIONS[:MODELS]",
        help=f"the campaigns, unless --solutions is given (default: {' '.join(DEFAULT_SIZES)})",
    )
    add_argument("--parts", nargs="*", choices=PARTS, default=PARTS, help="default: all; with none, only build")
    add_argument("--skip", type=re.compile, metavar="REGEX", help="leave out the steps whose name it matches")
    add_argument("--real-texts", action="store_true", help="use real solutions of about 7 KB, and not one line")
    add_argument("--baseline", type=resolve_path, metavar="CHECKOUT", help="compare the slow part with this checkout")
    add_argument("--directory", type=resolve_path, help="keep the campaigns and figures here, and reuse the campaigns")
    add_argument("--merge", action="store_true", help="add to the figures of the previous run in --directory")


def _build_command_groups(site, plan):
    """Return groups of commands, in which each command depends on the first."""
    (site.directory / "answers.csv").write_text("reference,answer\n\\frac{1}{2} m v^2,\\frac{m v^2}{2}\n")
    results, export = ("results", *CAMPAIGN_ARGS), ("export", *CAMPAIGN_ARGS, "--out")
    exam, first_number = plan.exam, 2 * plan.size.solution_count * plan.workload.samples
    imports = write_import_files(
        site.directory, plan.workload, range(first_number, first_number + ADDED_SOLUTION_COUNT)
    )
    solver = ("--url", site.env["OLYGRADE_JUDGE_URL"], "--model", "solver")
    return [
        {"help": ("--help",), "command_help": ("export", "--help")},
        {"campaign": ("campaign", CAMPAIGN)},
        {"adduser": ("adduser", "invited", *CAMPAIGN_ARGS, "--role", "annotator"), "token": ("token", "invited")},
        {"check_answers": ("check_answers", "answers.csv")},
        {"check_working": ("check_working", *CAMPAIGN_ARGS)},
        {"imports": ("imports", *CAMPAIGN_ARGS)},
        {"withdraw_preview": ("withdraw", *CAMPAIGN_ARGS, "--model", "model-1", "--reason", "x")},
        {"judges": ("judges", *CAMPAIGN_ARGS, "--json")},
        {"results": (*results, "--json")},
        {"results_estimated": (*results, "--basis", "estimated")},
        {"results_compare": (*results, "--compare", "model-1", "model-2")},
        {"results_files": (*results, "--out", "results")},
        {
            "export_bare": (*export, "bare.zip", "--no-documents"),
            "verify_bare": ("verify", "bare.zip"),
            "verify_extends": ("verify", "bare.zip", "--extends", "bare.zip"),
            "publish": ("publish", "bare.zip", "--out", "site"),
        },
        {"export_documents": (*export, "whole.zip"), "verify_documents": ("verify", "whole.zip")},
        {"export_dataset": (*export, "dataset.zip", "--dataset")},
        {"export_one_sheet": (*export, "sheet.pdf", "--model", "model-1", "--exam", exam)},
        {"backup": ("backup", "backup.zip"), "restore": ("restore", site.directory / "backup.zip")},
        {"import_benchmark": ("import_benchmark", "hipho", sample.EXAM)},
        imports,
        {
            "solve": ("solve", *CAMPAIGN_ARGS, "--exam", exam, *solver),
            "judge_rules_only": ("judge", *CAMPAIGN_ARGS, "--rules-only", "--exam", exam),
            "rename_model": ("rename_model", "solver", "withdrawn", *CAMPAIGN_ARGS),
            "withdraw": ("withdraw", *CAMPAIGN_ARGS, "--model", "withdrawn", "--reason", "x", "--yes"),
        },
    ]


def _time_command(site, *arguments):
    seconds, megabytes = time_command(site, "", *arguments).values()
    return {"s": seconds, "mb": megabytes, "command": None if "--help" in arguments else arguments[0]}


def _time_server_start(site, command):
    start = time.perf_counter()
    with site.serve(command):
        return {"s": round(time.perf_counter() - start, 2), "command": command}


def _time_commands(site, judge_server, plan, metrics):
    metrics.record("serve", partial(_time_server_start, site, "serve"))
    metrics.record("demo", partial(_time_server_start, Installation(site.directory / "demo"), "demo"))
    respond, judge_server.respond = judge_server.respond, lambda _: build_completion(plan.workload.text(0))
    for group in _build_command_groups(site, plan):
        for index, (name, arguments) in enumerate(group.items()):
            target = Installation(site.directory / "restored") if name == "restore" else site
            if not metrics.record(name, partial(_time_command, target, *arguments)) and not index:
                break
    judge_server.respond = respond
    if sizes := [path.stat().st_size for path in (site.directory / "site").rglob("*") if path.is_file()]:
        metrics["site"] = {"files": len(sizes), "mb": round(sum(sizes) / 1e6), "largest_mb": round(max(sizes) / 1e6, 1)}


def _fetch_to_end(lead, url):
    """Request `url`, and each continuation of a search, as the page's script does."""
    while link := re.search(r'id="continue-search" href="(.*?)"', lead.fetch(url).decode()):
        url = urljoin(url, unescape(link[1]))


def _time_slow_operations(site, plan, metrics):
    def time_page(path, figure):
        lead.connection.close()
        times = time_request(partial(_fetch_to_end, lead, PAGES + path), annotator, repeats=1)
        return times | {"s": round(times[figure] / 1000, 3)}

    with site.serve(allow_errors=True):
        lead, annotator = create_page_client(site, "lead", "lead"), create_client(site, "steady")
        for name, arguments in SLOW_PAGES.items():
            metrics.record(name, partial(time_page, *arguments))
    sheet = ("export", *CAMPAIGN_ARGS, "--out", "sheet.pdf", "--model", "model-1", "--exam", plan.exam)
    metrics.record("one_sheet", partial(_time_command, site, *sheet))


def _time_pages(site, plan, metrics):
    def repeat_scenario(name):
        scenarios.latencies.clear()
        deadline, round_count = time.monotonic() + MAX_SCENARIO_SECONDS, 0
        while round_count <= REPEATS and time.monotonic() < deadline:
            getattr(scenarios, name)()
            annotator.connection.close()
            annotator.confirm_next()
            round_count += 1
        metrics.update({request: summarize_latencies(times) for request, times in scenarios.latencies.items()})
        return {"rounds": round_count}

    annotator = create_client(site, "steady")
    time_urls(site, plan, annotator, metrics)
    scenarios = Scenarios(site, plan)
    for name in Scenarios.list_names():
        metrics.record(name, partial(repeat_scenario, name))


def _time_grading(site, plan, metrics):
    time_grading(site, metrics)
    del metrics["duplicate_handouts"]  # Here each solution is assigned to two annotators.


def _run_part(part, site, judge_server, plan, metrics):
    if part == "slow":
        _time_slow_operations(site, plan, metrics)
    elif part == "commands":
        _time_commands(site, judge_server, plan, metrics)
    else:
        with site.serve(allow_errors=True):  # A failed request is reported in the metrics.
            if part == "stalls":
                time_stalls(site, judge_server, plan, metrics)
            else:
                (_time_pages if part == "pages" else _time_grading)(site, plan, metrics)


def _iter_part_metrics(options, plan, checkout, parts):
    """Yield the name and metrics of the build, and of each of `parts`, on the campaign of `plan` in `checkout`."""
    prefix = "" if checkout == ROOT else "baseline_"
    with tempfile.TemporaryDirectory(dir=options.directory) as scratch, JudgeServer() as judge_server:
        directory = (options.directory or Path(scratch)) / f"{prefix}{plan.size}-{plan.texts}".replace(":", "-")
        original, build_metrics = prepare_campaign(plan, directory, checkout, is_kept=bool(options.directory))
        yield f"{prefix}build", build_metrics
        shared_site = None if options.directory else original
        for part in parts:
            # The pages part changes the settings and leaves jobs queued, which would distort the other parts.
            if part != "pages":
                site = shared_site = shared_site or copy_campaign(original, Path(scratch), checkout)
            elif TEAM_STACK and not options.directory:
                site, _ = prepare_campaign(plan, Path(scratch, part), checkout, is_kept=False)
            else:
                site = copy_campaign(original, Path(scratch, part), checkout)
            site.env |= {"OLYGRADE_JUDGE_URL": judge_server.url, "OLYGRADE_JUDGE_MODEL": "instant"}
            metrics = MetricLog(f"{plan.size}, {prefix}{part}", options.skip)
            metrics.record("setup", partial(_run_part, part, site, judge_server, plan, metrics))
            yield prefix + part, metrics


def _summarize_stalls(campaigns):
    ratios = {
        f"{action} at {size}": round(waits["longest_wait_ms"] / stalls["idle"]["longest_wait_ms"], 1)
        for size, parts in campaigns.items()
        if "idle" in (stalls := parts.get("stalls", {}))
        for action, waits in stalls.items()
        if action != "idle" and "longest_wait_ms" in waits
    }
    worst = max(ratios, key=ratios.get, default=None)
    return {"worst_stall_ratio": ratios.get(worst), "worst_stall": worst}


def _summarize_growth(campaigns):
    sizes = sorted(int(size) for size, parts in campaigns.items() if size.isdecimal() and "pages" in parts)
    small, large = (campaigns[str(sizes[index])]["pages"] if sizes[1:] else {} for index in (0, -1))

    def compute_ratios(figure):
        shared = [url for url, times in large.items() if figure in times and figure in small.get(url, {})]
        ratios = {url: round(large[url][figure] / small[url][figure], 1) for url in shared}
        return sorted(ratios.items(), key=lambda entry: -entry[1]) or [(None, None)]

    ratios, first_ratios = compute_ratios("mean_ms"), compute_ratios("first_ms")
    return {
        "worst_page_growth": ratios[0][1],
        "worst_page": ratios[0][0],
        "worst_first_request_growth": first_ratios[0][1],
        "worst_first_request": first_ratios[0][0],
        "pages_above_target": {url: ratio for url, ratio in ratios if url and ratio > MAX_PAGE_GROWTH},
    }


def _summarize_slow_operations(campaigns):
    measured = [size for size, parts in campaigns.items() if size.isdecimal() and "slow" in parts]
    size = max(measured, key=lambda size: ("baseline_slow" in campaigns[size], int(size)), default=None)
    current, baseline = (
        {name: times["s"] for name, times in campaigns.get(size, {}).get(part, {}).items() if "s" in times}
        for part in ("slow", "baseline_slow")
    )
    speedups = {name: round(baseline[name] / seconds, 1) for name, seconds in current.items() if name in baseline}
    return {"slow_size": size, "slow_s": current, "baseline_slow_s": baseline, "slow_speedups": speedups}


def _list_not_timed(campaigns):
    """Return each operation and command that has no figure in `campaigns`."""
    timed = {
        figures.get("command") or re.split(r"\?| \(", step)[0]
        for parts in campaigns.values()
        for part in ("pages", "commands")
        for step, figures in parts.get(part, {}).items()
        if "mean_ms" in figures or "command" in figures
    }
    names = [*(format_operation(*operation) for operation in iter_operations()), *list_commands()]
    return [name for name in names if name not in timed]


def summarize(campaigns):
    """Return the summary of `campaigns`, which has the metrics by size, part and step."""
    failures = {
        f"{size}, {part}, {step}": figures["error"]
        for size, parts in campaigns.items()
        for part, metrics in parts.items()
        for step, figures in metrics.items()
        if isinstance(figures, dict) and "error" in figures
    }
    summary = _summarize_stalls(campaigns) | _summarize_growth(campaigns) | _summarize_slow_operations(campaigns)
    return summary | {"not_timed": _list_not_timed(campaigns), "failures": failures}


def measure(options):
    if options.merge and not options.directory:
        sys.exit("--merge needs --directory.")
    if "grading" in options.parts:
        require_chromium()
    exams = [exam for exam in read_exams(options.hipho) if exam.cutoffs]
    sizes = [CampaignSize(options.solutions)] if options.solutions else options.sizes
    plans = [CampaignPlan.create(size, exams, options.hipho, real_texts=options.real_texts) for size in sizes]
    figures_path = options.directory and options.directory / "figures.json"
    campaigns = json.loads(figures_path.read_text()) if options.merge and figures_path.exists() else {}
    if options.directory:
        options.directory.mkdir(parents=True, exist_ok=True)
    parts = [part for part in PARTS if part in options.parts]
    checkouts = {ROOT: parts} | ({options.baseline: parts[:1] if "slow" in parts else []} if options.baseline else {})
    for plan in plans:
        for checkout, checkout_parts in checkouts.items():
            for name, metrics in _iter_part_metrics(options, plan, checkout, checkout_parts):
                campaigns.setdefault(str(plan.size), {}).setdefault(name, {}).update(metrics)
                if figures_path:
                    figures_path.write_text(json.dumps(campaigns))
    return summarize(campaigns) | {"campaigns": campaigns}
