from argparse import ArgumentParser, BooleanOptionalAction
from contextlib import nullcontext
from typing import Any

from django.db import transaction

from grading.actions.campaigns import create_campaign, update_campaign
from grading.actions.sampling import set_sampling
from grading.management import base
from grading.management.messages import format_single_grader_warning
from grading.models.campaigns import WholeSolutions
from grading.queries.prefill import compute_prefill_coverage
from grading.queries.progress import compute_progress
from grading.queries.sampling import count_unsampled_queued


class Command(base.Command):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--double", metavar="SHARE", help="of solutions graded twice, 0 to 1 (at first 1)")
        parser.add_argument("--blind", metavar="SHARE", help="of grades made with no suggestion (at first 0.1)")
        parser.add_argument(
            "--whole-solutions", choices=WholeSolutions.values, help="the grades that need them (at first none)"
        )
        parser.add_argument(
            "--settle-medals", action=BooleanOptionalAction, help="queue only what the sampler draws (at first no)"
        )
        parser.add_argument("--rename", metavar="NAME", help="give an existing campaign this name")
        archival = parser.add_mutually_exclusive_group()
        archival.add_argument("--archive", action="store_const", const=True, help="close it and list it apart")
        archival.add_argument("--unarchive", action="store_const", const=False, dest="archive", help="list it again")
        parser.add_argument("--reason", default="", help="for the log; needed to rename, archive or unarchive")

    def run(self, **options: Any) -> None:
        must_exist = options["rename"] is not None or options["archive"] is not None
        existing = (base.get_campaign_by_name if must_exist else base.find_campaign)(options["name"])
        with nullcontext() if existing else transaction.atomic():  # An invalid option creates no campaign.
            campaign = existing or create_campaign(options["name"], actor=None)
            campaign = update_campaign(
                campaign,
                actor=None,
                name=options["rename"],
                archived=options["archive"],
                reason=options["reason"],
                double=options["double"],
                blind=options["blind"],
                whole_solutions=options["whole_solutions"],
            )
        if options["settle_medals"] is not None:  # Outside the transaction, to take the lock an exam at a time.
            campaign = set_sampling(campaign, options["settle_medals"], actor=None)
        progress, coverage = compute_progress(campaign), compute_prefill_coverage(campaign)
        members = campaign.members.select_related("person").order_by("id")
        summary = {
            "Campaign": campaign.name + (" (archived)" if campaign.archived else "" if existing else " (new)"),
            "Graded twice": campaign.double_share,
            "Graded blind": campaign.blind_share,
            "Whole solutions": campaign.whole_solutions,
            "Queue": "closed" if campaign.closed else "settles medals" if campaign.settles_medals else "every solution",
            "Members": ", ".join(f"{member.person.name} ({member.role})" for member in members) or "none",
            "Exams": ", ".join(campaign.exams.order_by("key").values_list("key", flat=True)) or "none",
            "Solutions": progress.solutions,
            "  not graded": progress.ungraded,
            "  graded once of twice": progress.waiting,
            "  disputed": progress.disputed,
            "  final": progress.final,
            "Outside the queue": progress.resting,
            "Pre-filled": coverage.prefilled,
            "Judge failed": coverage.failed,
            "Fingerprint": campaign.log_head,
        }
        self.print_table([[name, str(value)] for name, value in summary.items()])
        self.print_notes(*format_single_grader_warning(campaign, progress))
        if campaign.settles_medals and (queued_count := count_unsampled_queued(campaign)):
            self.print_notes(
                f"The switch to sampling is incomplete. Solutions queued without a draw: {queued_count:,}. "
                "Run this command with --settle-medals to complete it."
            )
