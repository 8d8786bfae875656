"""Validation of solutions files against a campaign. It stores nothing in the campaign."""

import filecmp
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from sqlite3 import Connection
from typing import Any, Self

from benchmarks.errors import ErrorCollector, InputError, WarningCollector, quote_value
from benchmarks.exam import SolutionKey
from benchmarks.progress import ProgressCallback
from benchmarks.solutions.completions import RawReply
from benchmarks.solutions.harnesses import BATCH_FORMATS, split_sample_suffix
from benchmarks.solutions.reader import is_harness_output, read_replies
from benchmarks.solutions.records import NewSolution, SampleNumberAllocator, build_solution, is_blank, parse_sample
from benchmarks.solutions.source import Source, iter_sources
from benchmarks.solutions.staging import Spool, open_spool, open_staging_database
from benchmarks.text import check_encoding, clean_name
from grading.imports.problem_index import ProblemIndex
from grading.models import Campaign
from grading.queries.folded_working import is_same_reply
from grading.queries.model_names import SIMILAR_MODELS, ModelNameResolver
from grading.queries.solutions import KEY_BATCH_SIZE, load_stored_solutions

OPTION_MODES = ("shown", "hidden")
MAX_BATCH_CHARACTERS = 12 * 2**20
MAX_UNKNOWN_IDS = 1000
MISSING_SETTING_MESSAGES = {
    "model": 'no model is named; add a "model" column, or name one for the whole file (--model)',
    "options": (
        "this problem has options, so say whether the model saw them (--options shown or --options hidden): "
        "\\boxed{3} means option 3 if it did, and the value 3 if it did not"
    ),
}
SCHEMA = (
    "CREATE TABLE solution_keys (problem, model, sample, location, PRIMARY KEY (problem, model, sample)) WITHOUT ROWID"
)


@dataclass(frozen=True)
class SolutionImportSettings:
    """The options that a lead sets for an import of solutions files."""

    model: str | None = None
    options: str | None = None
    first_sample: int = 1
    skip_unknown: bool = False
    encoding: str | None = None
    similar_models: str | None = None

    def __post_init__(self) -> None:
        if self.options not in (*OPTION_MODES, None, ""):
            raise InputError(f"The options must be shown or hidden, not {quote_value(self.options)}.")
        if not is_blank(self.model):
            clean_name(self.model, "model")
        parse_sample(self.first_sample)
        check_encoding(self.encoding)
        if self.similar_models not in (*SIMILAR_MODELS, None, ""):
            raise InputError(f"similar_models must be merge or separate, not {quote_value(self.similar_models)}.")

    def serialize(self) -> dict[str, Any]:
        """Return the form that `Job.arguments` stores. Its keys are a stored format, and never change."""
        return {
            "model": self.model,
            "options": self.options,
            "first_sample": self.first_sample,
            "skip_unknown": self.skip_unknown,
            "encoding": self.encoding,
            "similar_models": self.similar_models,
        }

    @classmethod
    def deserialize(cls, stored: dict[str, Any]) -> Self:
        return cls(
            model=stored.get("model"),
            options=stored.get("options"),
            first_sample=stored.get("first_sample", 1),
            skip_unknown=stored.get("skip_unknown", False),
            encoding=stored.get("encoding"),
            similar_models=stored.get("similar_models"),
        )


@contextmanager
def open_solutions_validator(
    campaign: Campaign | None, settings: SolutionImportSettings, *, preview: bool = False
) -> Iterator[SolutionsValidator]:
    """Yield a SolutionsValidator, and delete its temporary storage on exit."""
    with open_staging_database(SCHEMA) as database, open_spool() as spool:
        yield SolutionsValidator(campaign, settings, database, spool, preview)


class SolutionsValidator:
    """Validates and counts the rows of solutions files, and spools the new solutions.

    With `preview`, it continues past any error that a setting can resolve, and spools nothing.
    """

    def __init__(
        self,
        campaign: Campaign | None,
        settings: SolutionImportSettings,
        database: Connection,
        spool: Spool[NewSolution],
        preview: bool,
    ) -> None:
        self.settings, self._database, self._spool, self._is_preview = settings, database, spool, preview
        self._model = None if is_blank(settings.model) else clean_name(settings.model, "model")
        self._sample_offset = settings.first_sample - 1
        self.problem_index = ProblemIndex(campaign)
        self.model_names = ModelNameResolver(campaign, settings.similar_models)
        self._sample_numbers = SampleNumberAllocator()
        self._paths: list[Path] = []
        self.warnings, self.errors = WarningCollector(), ErrorCollector()
        self.row_counts: Counter[Source] = Counter()
        self.solution_counts: dict[str, Counter[str]] = defaultdict(Counter)
        """The number of solutions by model and problem."""
        self.unknown_ids: Counter[str] = Counter()
        self.missing_settings: set[str] = set()
        self.has_options = False
        self.new_count = self.unchanged_count = self.failed_count = 0
        self._pending: list[tuple[str, NewSolution]] = []
        self._gapless_keys: dict[SolutionKey, SolutionKey] = {}
        """For pending rows that follow a failed row: the key that they have if failed rows take no sample number."""
        self._matched_ids: set[int] = set()
        """The stored solutions that such rows have matched, so that two equal texts do not match the same one."""
        self._pending_characters = 0

    def read(self, paths: Sequence[Path], progress: ProgressCallback) -> None:
        """Validate the files at `paths`, or raise one InputError that lists the errors."""
        if not self.problem_index.exams:
            raise InputError("No benchmark has been imported yet. Import one first, then its solutions.")
        self._paths = list(self._deduplicate_paths(paths))
        for source, report in iter_sources(self._paths, progress, self.settings.encoding):
            self._sample_numbers.start_file(problem for _, problem, _ in self._scan_ids(source.path))
            for location, reply in read_replies(source):
                self.row_counts[source] += 1
                with self.errors.capture(location):
                    self._add_reply(location, reply, source)
                if self.row_counts[source] % KEY_BATCH_SIZE == 0 or self._pending_characters > MAX_BATCH_CHARACTERS:
                    self._flush_pending()
                    report()
            self._flush_pending()
            self._sample_numbers.finish_file()
        self.errors.raise_any()
        if not self.solution_counts and not (self._is_preview and self.unknown_ids):
            raise InputError("\n".join(["There is no solution to import.", *self.warnings.format_messages()]))

    def iter_new_solutions(self) -> Iterator[list[NewSolution]]:
        """Return the solutions that the campaign lacks, in batches that are quick to store.

        Each batch is sorted by problem, so that a problem's rows share database pages. A correction rewrites them all.
        """
        return iter(self._spool)

    def _deduplicate_paths(self, paths: Sequence[Path]) -> Iterator[Path]:
        for index, path in enumerate(paths):
            if path.is_file() and any(
                other.is_file() and filecmp.cmp(path, other, shallow=False) for other in paths[:index]
            ):
                self.warnings.add("The same as an earlier file, and read once", path.name)
            else:
                yield path

    def _add_reply(self, location: str, reply: RawReply, source: Source) -> None:
        raw_id = clean_name(reply.id, "id")
        problem, suffix = self._find_problem(raw_id, source)
        if reply.error:
            self.failed_count += 1
            if problem:
                has_model = self._model or not is_blank(reply.model)
                self._sample_numbers.reserve_number(self._get_model(reply, source) if has_model else None, problem)
            self.warnings.add(
                "The provider gave an error and no reply, so not imported", f"{location} ({raw_id}): {reply.error}"
            )
            return
        if not problem:
            self._record_unknown_id(location, raw_id)
            return
        model = self._get_model(reply, source)
        self.solution_counts[model][problem] += 1
        sample = self._sample_numbers.allocate_number(model, problem)
        if suffix is not None:
            sample = suffix + self._suffix_offset
        elif not is_blank(reply.sample):
            sample = parse_sample(reply.sample)
        key = SolutionKey(problem, model, sample + self._sample_offset)
        solution = build_solution(key, reply.response, reply.reasoning, self._are_options_shown(problem))
        if not self._database.execute(
            "INSERT OR IGNORE INTO solution_keys VALUES (?, ?, ?, ?)", (*key, location)
        ).rowcount:
            query = "SELECT location FROM solution_keys WHERE (problem, model, sample) = (?, ?, ?)"
            existing = self._database.execute(query, key)
            raise InputError(f"{key} is also at {existing.fetchone()[0]}")
        if reply.fills_cell:
            self.warnings.add("Fills its spreadsheet cell exactly, so it was probably cut short", location)
        if reply.cut_off:
            self.warnings.add("Cut off at the token limit, and kept for grading", location)
        if not solution.response or solution.response.isspace():
            self.warnings.add("Empty response, kept for grading", location)
        rank = self.solution_counts[model][problem]
        if suffix is None and is_blank(reply.sample) and rank < sample:
            self._gapless_keys[key] = key._replace(sample=rank + self._sample_offset)
        self._pending.append((location, solution))
        self._pending_characters += len(solution.response) + len(solution.reasoning)

    def _find_problem(self, raw_id: str, source: Source) -> tuple[str | None, int | None]:
        """Return the problem's id, and the sample suffix if `raw_id` is a batch request id that has one."""
        problem = self.problem_index.find_problem(raw_id)
        if not problem and source.format in BATCH_FORMATS and (parts := split_sample_suffix(raw_id)):
            return self.problem_index.find_problem(parts[0]), parts[1]
        return problem, None

    def _scan_ids(self, path: Path) -> Iterator[tuple[str, str | None, int | None]]:
        """Yield each row's location, problem id and sample suffix."""
        source = Source(path, self.settings.encoding)
        for location, reply in read_replies(source):
            yield location, *self._find_problem(str(reply.id).strip(), source)

    @cached_property
    def _suffix_offset(self) -> int:
        """1 if the sample suffixes count from 0, else 0. Batch results are unordered, so this needs its own pass."""
        for path in self._paths:
            for location, problem, suffix in self._scan_ids(path):
                if problem and suffix == 0:
                    self.warnings.add("The sample suffixes count from 0, so each sample is its suffix plus 1", location)
                    return 1
        return 0

    def _resolve_model(self, name: str) -> str:
        try:
            return self.model_names.resolve_name(name)
        except InputError:
            if self.settings.similar_models:
                raise
            self.missing_settings.add("similar_models")
            if not self._is_preview:
                raise
            return name

    def _require_setting(self, setting: str) -> None:
        """Record that `setting` is missing. Outside a preview, raise InputError the first time."""
        is_new = setting not in self.missing_settings
        self.missing_settings.add(setting)
        if is_new and not self._is_preview:
            raise InputError(MISSING_SETTING_MESSAGES[setting])

    def _get_model(self, reply: RawReply, source: Source) -> str:
        # A harness records the API's name for a model, which does not distinguish two runs.
        if self._model and (is_blank(reply.model) or is_harness_output(source)):
            return self._resolve_model(self._model)
        if is_blank(reply.model):
            self._require_setting("model")
            return ""
        model = self._resolve_model(clean_name(reply.model, "model"))
        if self._model and model != self._model and model not in self.solution_counts:
            self.warnings.add(f"Models that the rows name themselves, and so not filed under {self._model}", model)
        return model

    def _are_options_shown(self, problem: str) -> bool | None:
        standalone = self.problem_index.is_standalone(problem)
        if standalone is None:
            return None
        self.has_options = True
        if not self.settings.options:
            self._require_setting("options")
        elif self.settings.options == "hidden" and not standalone:
            self.warnings.add(
                "Solutions read with the options shown, since their problem is not marked as standalone", problem
            )
        return self.settings.options == "shown" or not standalone

    def _record_unknown_id(self, location: str, raw_id: str) -> None:
        is_new = raw_id not in self.unknown_ids
        self.unknown_ids[raw_id if not is_new or len(self.unknown_ids) < MAX_UNKNOWN_IDS else ""] += 1
        if self.settings.skip_unknown:
            self.warnings.add("No imported exam has the problem, so left out", f"{location} ({raw_id})")
        elif is_new and not self._is_preview:
            similar_ids = self.problem_index.find_similar_ids(raw_id)
            hint = (
                f"did you mean {similar_ids[0]}?"
                if similar_ids
                else "import its benchmark first, or leave it out (--skip-unknown)"
            )
            raise InputError(f"no imported exam has the problem {quote_value(raw_id)}; {hint}")

    def _flush_pending(self) -> None:
        """Compare the pending rows with the campaign's solutions, count the unchanged ones and spool the new ones."""
        stored, new_solutions = (
            load_stored_solutions(self.problem_index.ids, (solution.key for _, solution in self._pending)),
            [],
        )
        stored_gapless = load_stored_solutions(self.problem_index.ids, self._gapless_keys.values())
        for location, solution in self._pending:
            existing = stored.get(solution.key)
            if gapless_key := self._gapless_keys.pop(solution.key, None):
                # A campaign may hold this file's rows with no gaps for its failures. They must not be added twice.
                for match in (stored_gapless.get(gapless_key), existing):
                    if match and match.digest == solution.digest and match.id not in self._matched_ids:
                        self._matched_ids.add(match.id)
                        existing = match
                        break
            if not existing or not existing.digest:
                new_solutions.append(solution)
                continue
            with self.errors.capture(location):
                if existing.digest != solution.digest and not is_same_reply(existing.id, solution):
                    raise InputError(
                        f"the campaign already has {solution.key}, with another text; number further samples from "
                        "a later one (--first-sample), or give another run its own model name"
                    )
                if self.settings.options and existing.options_shown != solution.options_shown:
                    raise InputError(
                        f"the campaign already has {solution.key}, with its options "
                        f"{'shown' if existing.options_shown else 'hidden'}; to change that, use a new campaign"
                    )
                self.unchanged_count += 1
        self.new_count += len(new_solutions)
        self._pending, self._pending_characters = [], 0
        if not self._is_preview:
            if self.missing_settings:  # The remaining rows would only repeat the same error.
                self.errors.raise_any()
            self._spool.add(sorted(new_solutions, key=attrgetter("key.problem")))
