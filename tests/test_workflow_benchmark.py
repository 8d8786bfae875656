"""The workflow benchmark's summary follows from its figures, and a failing step loses no other."""

import re

from tests.bench._timing import MetricLog
from tests.bench.workflow import summarize


def build_parts(page_times, waits):
    return {
        "pages": {url: {"first_ms": first, "mean_ms": mean} for url, (first, mean) in page_times.items()},
        "stalls": {action: {"longest_wait_ms": wait} for action, wait in waits.items()},
    }


def test_the_summary_names_the_worst_page_and_stall():
    campaigns = {
        "1000000": build_parts({"/a/": (90, 30), "/b/": (50, 40)}, {"idle": 40, "policy": 80}),
        "100000": build_parts({"/a/": (10, 10), "/b/": (10, 10)}, {"idle": 20, "policy": 70}),
        "108000:300": build_parts({"/a/": (900, 900)}, {"idle": 20, "draw": 120}),
    }
    campaigns["1000000"] |= {"slow": {"quality": {"s": 0.2}}, "baseline_slow": {"quality": {"s": 3}}}
    expected = {
        "worst_stall_ratio": 6,
        "worst_stall": "draw at 108000:300",
        "worst_page_growth": 4,
        "worst_page": "/b/",
        "worst_first_request_growth": 9,
        "pages_above_target": {"/b/": 4},
        "slow_speedups": {"quality": 15},
    }
    assert expected.items() <= summarize(campaigns).items()


def test_a_failing_step_is_listed_and_the_next_one_runs():
    metrics = MetricLog("test", skip=re.compile("skipped"))
    for name, measure in {"failing": lambda: 1 / 0, "skipped": dict, "later": lambda: {"s": 1}}.items():
        metrics.record(name, measure)
    assert list(metrics) == ["failing", "later"]
    failures = summarize({"1000": {"commands": metrics}})["failures"]
    assert failures == {"1000, commands, failing": "ZeroDivisionError: division by zero"}


def test_the_summary_lists_each_operation_and_command_without_a_figure():
    policy, members = "POST /campaigns/1/policy/", "/api/campaigns/1/members/"
    pages = build_parts({f"{policy} (preview)": (1, 1), f"{members}?page=2": (1, 1)}, {})["pages"]
    commands = {"export_bare": {"s": 1, "command": "export"}, "backup": {"error": "It failed."}}
    campaigns = {"1000": {"pages": pages | {"/health/": {"error": "It failed."}}, "commands": commands}}
    not_timed = set(summarize(campaigns)["not_timed"])
    assert {"/health/", "POST /account/", f"POST {members}", f"DELETE {members}{{member_id}}/", "backup"} <= not_timed
    assert not {policy, members, "export", "/campaigns/1/policy/", "POST /health/", f"PUT {members}"} & not_timed
