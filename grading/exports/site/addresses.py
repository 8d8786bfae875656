"""The paths and fragments of a site. Each depends only on its subject, so that it is the same in every edition."""

import re
from collections import Counter
from functools import lru_cache

from benchmarks.metrics.results import Scope
from benchmarks.text import digest


@lru_cache(16384)
def build_slug(name: str) -> str:
    """Return an ASCII file name for `name`. Its digest separates names that differ only in case or punctuation."""
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', name)[:60].strip('-').lower()}-{digest(name)[:8]}".lstrip("-")


def build_problem_path(problem_id: str) -> str:
    return f"problems/{build_slug(problem_id)}.html"


def build_scope_fragment(scope: Scope) -> str:
    return f"{scope.by}-{build_slug(scope.category)}"


class ModelIds:
    """Gives each model an id that a rename keeps. Call `rename` for each rename in the log, in order.

    An id is a digest of the model's first name and the campaign's `seed`, without which a guess cannot be tested.
    """

    def __init__(self, seed: str) -> None:
        self._seed = seed
        self._ids_by_name: dict[str, str] = {}
        self.names_by_id: dict[str, str] = {}
        self._use_counts: Counter[str] = Counter()
        """How many models have had each name as their first. A rename frees a name for another model."""

    def get_id(self, model: str) -> str:
        """Return the id of the model that is now named `model`."""
        if model not in self._ids_by_name:
            self._ids_by_name[model] = digest(f"{self._seed}:{self._use_counts[model]}:{model}")[:12]
            self.names_by_id[self._ids_by_name[model]] = model
            self._use_counts[model] += 1
        return self._ids_by_name[model]

    def rename(self, old: str, new: str) -> None:
        model_id = self.get_id(old)
        del self._ids_by_name[old]
        self._ids_by_name[new], self.names_by_id[model_id] = model_id, new

    def build_model_path(self, model: str) -> str:
        return f"models/{self.get_id(model)}.html"

    def build_solution_fragment(self, model: str, sample: int) -> str:
        """Return the fragment that selects a solution on its problem's page."""
        return f"{self.get_id(model)}-{sample}"
