import json
from argparse import ArgumentParser
from typing import Any

from benchmarks.metrics.agreement import AgreementStats
from benchmarks.metrics.raters import RaterPair
from grading.actions.judges import choose_judges
from grading.management import base
from grading.queries.judge_comparison import JudgeComparison
from grading.queries.judge_items import compare_items
from grading.queries.judge_summaries import REFERENCE_LABELS, Reference
from grading.templatetags.grading_tags import percent


def _format_stats(stats: AgreementStats) -> list[str]:
    return [f"{stats.count:,}", percent(stats.exact), percent(stats.error), percent(stats.bias, "+")]


def _format_pair(pair: RaterPair) -> list[str]:
    interval = " to ".join(percent(end, "+") for end in pair.interval) if pair.interval else "–"
    return [pair.a, pair.b, f"{pair.solution_count:,}", percent(pair.difference, "+"), interval, pair.closer or "–"]


class Command(base.Command):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--campaign", required=True)
        parser.add_argument(
            "--use",
            nargs="*",
            metavar="NAME",
            help="pre-fill from these judges, the most trusted first; with no name, let any later run pre-fill",
        )
        parser.add_argument(
            "--marks",
            choices=list(map(str, Reference)),
            default=Reference.UNAIDED,
            help="compare with grades made without a suggestion (the default) or with one, or with final marks",
        )
        parser.add_argument("--json", action="store_true", help="also by exam, item and model")

    def run(self, **options: Any) -> None:
        campaign = base.get_campaign_by_name(options["campaign"])
        if options["use"] is not None:
            choose_judges(campaign, options["use"], actor=None)
            campaign.refresh_from_db()
        comparison = JudgeComparison(campaign, options["marks"])
        if options["json"]:
            self.print_json(comparison)
        elif comparison.reports:
            self.print_comparison(comparison)
        else:
            self.stdout.write(f"{campaign.name} has no judge yet. Run judge, or import_marks --judge.")
        if campaign.selection_cursor is not None:
            self.print_notes("The chosen judges do not pre-fill every solution yet. Repeat --use to complete it.")

    def print_json(self, comparison: JudgeComparison) -> None:
        document = comparison.dump()
        for entry in document["judges"] + document["panels"]:
            entry["by_item"] = [
                row.dump()
                for exam in entry["by_exam"]
                for row in compare_items(comparison.campaign, entry["name"], exam["exam"], comparison.reference)
            ]
        self.stdout.write(json.dumps(document, ensure_ascii=False, indent=1))

    def print_comparison(self, comparison: JudgeComparison) -> None:
        self.stdout.write(f"Against {REFERENCE_LABELS[comparison.reference]}. Errors are shares of the full mark.")
        rows = [
            ["Judge", "Compared", "Same score", "Mean error", "Bias", "Wrong medals", "Tokens", "Scored", "Pre-fills"]
        ]
        for report in comparison.reports:
            medals = f"{len(report.wrong_medals)} of {len(report.medals)}" if report.medals else "–"
            counts = report.tokens, report.coverage.scored, report.coverage.prefilled
            rows.append([report.name, *_format_stats(report.stats), medals, *(f"{count:,}" for count in counts)])
        if (people := comparison.summary.between_references).count:
            rows.append(["(people with each other)", *_format_stats(people)[:3], *[""] * 5])
        self.print_table(rows)
        if comparison.pairs:
            self.stdout.write("\nOn the solutions that both have scored")
            header = ["A", "B", "Compared", "A's error minus B's", "95% interval", "Closer"]
            self.print_table([header, *map(_format_pair, comparison.pairs)])
        if chosen := comparison.campaign.judges:
            self.stdout.write(f"\nChosen to pre-fill: {', '.join(chosen)}.")
