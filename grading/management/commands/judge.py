from argparse import ArgumentParser
from typing import Any, cast

from grading.actions.prefill import start_prefill_run
from grading.llm.token_estimate import estimate_run_tokens
from grading.management import base, llm_command
from grading.models import JudgeRun
from grading.providers.config import is_other_endpoint, load_judge_config
from grading.queries.prefill import list_run_failures
from grading.queries.prefill_plan import RunOptions, plan_prefill

NOTHING_TO_TRY = "Nothing to try: the judge has a score for every selected solution."


class Command(llm_command.Command):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--campaign", required=True)
        parser.add_argument("--judge", metavar="NAME", help="use the variables OLYGRADE_JUDGE_NAME_URL and so on")
        parser.add_argument("--url", help="the judge's base URL (default: OLYGRADE_JUDGE_URL)")
        parser.add_argument("--model", help="default: OLYGRADE_JUDGE_MODEL")
        parser.add_argument("--rules-only", action="store_true", help="use the answer checker alone, and no judge")
        parser.add_argument("--again", action="store_true", help="also renew the suggestions that are there")
        parser.add_argument(
            "--trial", action="store_true", help="store the judge's marks without changing the pre-fill"
        )
        parser.add_argument("--name", help="the judge's name in the campaign (default: its model's)")
        parser.add_argument("--exam", help="only this exam")
        parser.add_argument("--problem", dest="problems", action="extend", nargs="+", metavar="ID", help="only these")
        parser.add_argument("--marked", action="store_true", help="only the solutions that people have graded")
        parser.add_argument("--random", type=int, metavar="N", help="only N solutions, the same for every judge")
        parser.add_argument(
            "--precedents", action="store_true", help="judge again, with rulings and corrected marks as examples"
        )
        self.add_limit_arguments(parser)

    def run(self, **options: Any) -> None:
        campaign = base.get_campaign_by_name(options["campaign"])
        run_options = cast(RunOptions, {name: options[name] for name in RunOptions.__optional_keys__})
        judge, cost = None, "The rules make no request."
        if not options["rules_only"]:
            limits = llm_command.get_limits(options)
            judge = load_judge_config(options["url"], options["model"], name=options["judge"], **limits)
            if is_other_endpoint(judge.url, judge.name):
                self.print_notes("No key is sent, since OLYGRADE_JUDGE_API_KEY is for the URL in OLYGRADE_JUDGE_URL.")
            cost = str(estimate_run_tokens(plan_prefill(campaign, judge, **run_options)))
        if options["estimate"]:
            self.stdout.write(cost)
            return
        run = start_prefill_run(campaign, judge, actor=None, attended=True, **run_options)
        if run is None:
            self.stdout.write(
                NOTHING_TO_TRY if options["trial"] else "Nothing to pre-fill: no solution lacks a suggestion."
            )
            return
        self.print_notes(f"{'Trying' if run.trial else 'Pre-filling'} {run.total:,} solutions with {run.judge}. {cost}")
        self.execute_run(run, judge)
        self.stdout.write(_format_summary(run))
        failures = list_run_failures(run, min(run.failed, llm_command.MAX_FAILURES_DISPLAYED))
        self.report_outcome(
            run,
            [f"{failure.solution.key}: {failure.error}" for failure in failures],
            "Some solutions have no new suggested score. Run the command again to retry them.",
        )


def _format_summary(run: JudgeRun) -> str:
    if run.kind == run.Kind.RULES:
        return f"Settled by the rules: {run.by_rules:,}. Left for a judge or a person: {run.total - run.by_rules:,}."
    label = "Judged as a trial" if run.trial else "Pre-filled"
    return (
        f"{label}: {run.done:,}. Failed: {run.failed:,}. Not asked: {run.unfinished_count:,}. "
        f"Settled by the rules alone: {run.by_rules:,}."
    )
