"""Looks up and filters solutions, and reads their marks."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet

from benchmarks import scoring
from benchmarks.exam import SolutionKey
from benchmarks.marks import dump_marks
from grading.db.prepared_query import PreparedQuery
from grading.exceptions import NotFound
from grading.models import Campaign, CampaignProblem, Grade, Person, Solution
from grading.models.grading_state import load_grading_state
from grading.models.users import fold_name
from grading.queries.counted_rows import CountedRows
from grading.queries.problems import load_solution_problem
from grading.queries.solution_counts import count_solutions
from grading.queries.solution_search import ScanResult, SolutionMatcher, find_problem_ids, scan_solutions

STATUS_FILTERS: dict[str, dict[str, object]] = {
    "ungraded": {"state": scoring.State.OPEN, "graders": 0},
    "waiting": {"state": scoring.State.OPEN, "graders__gt": 0},
    "disputed": {"state": scoring.State.DISPUTED},
    "final": {"state": scoring.State.FINAL},
    "judge_failed": {"suggested_score": None, "suggestion__error__gt": ""},
}
MAX_MATERIALIZED_MATCHES = 10_000
MAX_LISTED_CANDIDATES = 20_000
"""A search of more solutions reads ranges of ids instead of listing them first."""
MIN_DENSE_SHARE = 0.75
"""A search of this share of all solution ids reads the texts directly, including those that it does not need."""
MAX_SORTED_ROWS = 2000
"""More matches than this are dense enough to find by reading the solutions in display order."""
SEARCH_TIMEOUT_SECONDS = 0.5
find_solution_by_handle = PreparedQuery(Solution, "it.handle = %s", "problem")


def get_campaign_solution(campaign: Campaign, handle: str) -> Solution:
    """Return the solution of `campaign` that has `handle`, or raise NotFound."""
    solution = find_solution_by_handle(handle)
    if not solution or solution.campaign_id != campaign.pk:
        raise NotFound("This campaign has no such solution.")
    solution.campaign = campaign
    return solution


def find_solution_ids(campaign_id: int, handles: Iterable[str]) -> list[int]:
    """Return the ids of the campaign's solutions with `handles`. With a filter on the campaign, SQLite scans it."""
    rows = Solution.objects.filter(handle__in=handles).values_list("id", "campaign")
    return [pk for pk, row_campaign_id in rows if row_campaign_id == campaign_id]


def get_solution_text(solution: Solution) -> str:
    """Return the graded text of `solution`, or an empty string for a recorded "no answer"."""
    return solution.text.body if solution.text else ""


def filter_by_campaign_unindexed(solutions: QuerySet[Solution], campaign: Campaign) -> QuerySet[Solution]:
    """Restrict `solutions` to `campaign`. The addition keeps the database from choosing an index on the campaign."""
    return solutions.alias(owner=F("campaign_id") + 0).filter(owner=campaign.pk)


def select_in_storage_order(solutions: QuerySet[Solution]) -> QuerySet[Solution]:
    """Return `solutions` as a query that SQLite reads in id order, for callers that read every row.

    Reading in index order causes random access to the table, which is several times slower.
    """
    return Solution.objects.filter(pk__in=solutions.values("pk"))


@dataclass(frozen=True)
class SolutionFilter:
    """The solutions of `campaign` that match every non-empty field."""

    campaign: Campaign
    status: str = ""
    """A key of STATUS_FILTERS."""
    model: str = ""
    exam: str = ""
    problem: str = ""
    """A problem id, or part of one."""
    grader: str = ""

    @cached_property
    def _problems(self) -> QuerySet[CampaignProblem]:
        problems = self.campaign.problems.filter(exam__key=self.exam) if self.exam else self.campaign.problems.all()
        return problems.filter(pk__in=find_problem_ids(self.campaign, self.problem)) if self.problem else problems

    @cached_property
    def _grader_id(self) -> int | None:
        """The id of `grader`, 0 if nobody has that name, or None if there is no such filter."""
        people = Person.objects.filter(folded_name=fold_name(self.grader))
        return (people.values_list("id", flat=True).first() or 0) if self.grader else None

    @cached_property
    def condition(self) -> Q:
        """The filters on a solution's own columns and grades."""
        condition = Q(**STATUS_FILTERS.get(self.status, {}))
        if self.model:
            condition &= Q(model=self.model)
        if self.grader:
            condition &= Q(Exists(Grade.objects.filter(solution=OuterRef("pk"), grader=self._grader_id)))
        return condition

    @property
    def rows(self) -> QuerySet[Solution]:
        return Solution.objects.filter(self.condition, problem__in=self._problems)

    def _count_by_exam(self) -> Counter[int]:
        """Return the number of matches in each exam from the summaries, ignoring `exam` and `problem`."""
        counts: Counter[int] = Counter()
        for group, count in count_solutions(self.campaign, model=self.model or None, grader_id=self._grader_id).items():
            has_failed = self.status == "judge_failed" and group.suggestion_status == "failed"
            if self.status not in STATUS_FILTERS or self.status == group.status or has_failed:
                counts[group.exam_id] += count
        return counts

    def _select_rare_rows(self) -> QuerySet[Solution]:
        """Return `rows` as a query that starts from the grader's grades or from an index that covers `status`."""
        if self.grader:
            rows = Solution.objects.filter(
                pk__in=self.campaign.grades.filter(grader=self._grader_id).values("solution")
            )
        else:
            rows = select_in_storage_order(self.campaign.solutions.filter(self.condition))
        return rows.filter(self.condition, **({"problem__exam__key": self.exam} if self.exam else {}))

    def list_rows(self) -> CountedRows[Solution]:
        """Return the solutions in display order, for a paginator."""
        if self.problem:
            return CountedRows([(_sort_for_display(self.rows), self.rows.count())])
        counts = self._count_by_exam()
        exam_ids = sorted(self._problems.values_list("exam_id", flat=True).distinct())
        if (self.status or self.grader) and not self.model and counts.total() <= MAX_SORTED_ROWS:
            return CountedRows([(_sort_for_display(self._select_rare_rows()), sum(counts[pk] for pk in exam_ids))])
        rows, problems = _sort_for_display(Solution.objects.filter(self.condition)), CampaignProblem.objects
        chunks = ((rows.filter(problem__in=problems.filter(exam=pk)), counts[pk]) for pk in exam_ids if counts[pk])
        return CountedRows(chunks)

    @property
    def rows_in_storage_order(self) -> QuerySet[Solution]:
        """The same solutions as `rows`, as a query that reads the table in id order."""
        if self.model or self.exam or self.problem:
            return select_in_storage_order(self.rows)
        return filter_by_campaign_unindexed(Solution.objects.filter(self.condition), self.campaign)

    def scan(self, matcher: SolutionMatcher, **limits: Any) -> ScanResult:
        """Search the solutions with `matcher`. `limits` are keyword arguments of `scan_solutions`."""
        if self.model or self.exam or self.problem or (count := self._count_by_exam().total()) <= MAX_LISTED_CANDIDATES:
            ids = sorted(self.rows.values_list("id", flat=True))
            return scan_solutions(matcher, Solution.objects.all(), ids, **limits)
        all_ids = Solution.objects.order_by("id").values_list("id", flat=True)
        rows, id_range = self.rows_in_storage_order, range(all_ids.first() or 0, (all_ids.last() or 0) + 1)
        return scan_solutions(matcher, rows, id_range, is_dense=count >= MIN_DENSE_SHARE * len(id_range), **limits)


def _sort_for_display(solutions: QuerySet[Solution]) -> QuerySet[Solution]:
    return solutions.select_related("problem").order_by("problem_id", "model", "sample")


def filter_solutions(campaign: Campaign, *, search: str = "", **filters: str) -> CountedRows[Solution]:
    """Return all the solutions that contain `search` and match `filters`, which are fields of SolutionFilter."""
    selection = SolutionFilter(campaign, **filters)
    if not (query := search.strip()):
        return selection.list_rows()
    result = selection.scan(matcher := SolutionMatcher(campaign, query), max_matches=MAX_MATERIALIZED_MATCHES)
    if result.is_complete:  # The ids save a second scan of the texts.
        matches = Solution.objects.filter(pk__in=result.match_ids)
        return CountedRows([(_sort_for_display(matches), len(result.match_ids))])
    # One scan counts each problem's matches, so that a page reads only its own problems again.
    matches = matcher.filter_matches(selection.rows_in_storage_order)
    counts = matches.values_list(F("problem_id") + 0).annotate(count=Count("*"))
    rows = _sort_for_display(matcher.filter_matches(Solution.objects.filter(selection.condition)))
    return CountedRows((rows.filter(problem=pk), count) for pk, count in sorted(counts))


def search_solutions(
    selection: SolutionFilter, query: str, *, matches: Sequence[int] = (), after: int = 0, until: int | None = None
) -> tuple[QuerySet[Solution], ScanResult]:
    """Continue a search that has the ids in `matches` up to the id `after`, and return all matches and its state.

    It stops at the id `until` if that is set, and otherwise after about SEARCH_TIMEOUT_SECONDS.
    """
    limits = {"timeout": SEARCH_TIMEOUT_SECONDS} if until is None else {"until": until}
    matcher = SolutionMatcher(selection.campaign, query)
    result = selection.scan(matcher, max_matches=MAX_MATERIALIZED_MATCHES, after=after, **limits)
    earlier = Solution.objects.filter(pk__in=matches).values_list("id", "campaign_id")
    match_ids = [pk for pk, campaign_id in earlier if campaign_id == selection.campaign.pk] + result.match_ids
    return _sort_for_display(Solution.objects.filter(pk__in=match_ids)), result._replace(match_ids=match_ids)


def load_solution_record(solution: Solution) -> dict[str, Any]:
    """Return `solution` with its text, final marks and every suggestion, grade and ruling. For leads only."""
    problem, grading_state = load_solution_problem(solution), load_grading_state(solution)
    final_marks = grading_state.compute_outcome(problem, solution.needed).marks if solution.text_id else {}
    return {
        "solution": solution,
        "problem": problem,
        "response": get_solution_text(solution),
        "standing": grading_state,
        "final_marks": None if final_marks is None else dump_marks(final_marks),
        "suggestions": solution.suggestions.order_by("id"),
        "grades": solution.grades.select_related("grader").order_by("id"),
        "rulings": solution.rulings.select_related("adjudicator").order_by("id"),
    }


KEY_BATCH_SIZE = 2000


class StoredSolution(NamedTuple):
    """The columns that an import compares to detect a duplicate solution."""

    id: int
    digest: str
    """Empty for a recorded "no answer"."""
    options_shown: bool | None


def load_stored_solutions(
    problem_ids: Mapping[str, int], keys: Iterable[SolutionKey]
) -> dict[SolutionKey, StoredSolution]:
    """Return the stored solution for each of `keys` that exists.

    `problem_ids` maps problem keys to the campaign's CampaignProblem ids.
    """
    keys_by_row = {(problem_ids[key.problem], key.model, key.sample): key for key in keys if key.problem in problem_ids}
    stored = {}
    with connection.cursor() as cursor:
        for batch in batched(keys_by_row, KEY_BATCH_SIZE):
            # The ORM has no join with a list of tuples, and three IN clauses would match their cross product.
            cursor.execute(
                "SELECT s.problem_id, s.model, s.sample, s.id, s.digest, s.options_shown "
                f"FROM (VALUES {', '.join(['(%s, %s, %s)'] * len(batch))}) AS k CROSS JOIN {Solution._meta.db_table} s "
                "WHERE s.problem_id = k.column1 AND s.model = k.column2 AND s.sample = k.column3",
                [value for row in batch for value in row],
            )
            for problem, model, sample, pk, digest, options_shown in cursor.fetchall():
                stored[keys_by_row[problem, model, sample]] = StoredSolution(
                    pk, digest, None if options_shown is None else bool(options_shown)
                )
    return stored
