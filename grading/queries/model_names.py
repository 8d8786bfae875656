"""Detects model names that differ only in case, spacing or Unicode form, so that one model is not stored as two."""

import unicodedata
from collections import defaultdict

from django.db.models import QuerySet

from benchmarks.errors import InputError, quote_value
from grading.audit.events import EventKind
from grading.models import Campaign, Event
from grading.queries.solution_counts import list_model_names

SIMILAR_MODELS = ("merge", "separate")
SIMILAR_MODELS_HELP = "whether model names that differ only in case, spacing or Unicode form are one model"
MODEL_CHANGING_KINDS = (
    EventKind.SOLUTIONS_ADDED,
    EventKind.SOLUTIONS_WITHDRAWN,
    EventKind.NO_ANSWER_RECORDED,
    EventKind.NO_ANSWER_REMOVED,
    EventKind.MODEL_RENAMED,
)


def fold_model_name(name: str) -> str:
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())
    return "".join(char for char in folded if not char.isspace() and unicodedata.category(char) != "Cf")


class ModelNameResolver:
    """Resolves imported model names against those in `campaign`. `policy` is one of SIMILAR_MODELS, or None."""

    def __init__(self, campaign: Campaign | None, policy: str | None) -> None:
        self._policy = policy
        self._resolved: dict[str, str] = {}
        self._by_folded_name: dict[str, list[str]] = defaultdict(list)
        self.similar: dict[str, str] = {}
        """Maps each new name to the existing name that it is similar to."""
        for name in list_model_names(campaign) if campaign else ():
            self._resolved[name] = name
            self._by_folded_name[fold_model_name(name)].append(name)

    def resolve_name(self, name: str) -> str:
        """Return the name to store. Without a policy, raise InputError at the first use of a similar name."""
        if name in self._resolved:
            return self._resolved[name]
        self._resolved[name] = name
        existing_names = self._by_folded_name[fold_model_name(name)]
        if existing_names:
            self.similar[name] = existing_names[0]
        if existing_names and self._policy == "merge":
            if len(existing_names) > 1:
                raise InputError(
                    f"the model {quote_value(name)} could be {' or '.join(map(quote_value, existing_names))}; "
                    "use the exact name"
                )
            self._resolved[name] = existing_names[0]
        else:
            existing_names.append(name)
        if name in self.similar and not self._policy:
            raise InputError(
                f"the model {quote_value(name)} differs from {quote_value(existing_names[0])} "
                "only in case, spacing or Unicode form; "
                f"store it as {quote_value(existing_names[0])} (--similar-models merge), "
                "or as a second model (--similar-models separate)"
            )
        return self._resolved[name]


def has_model_changes(events: QuerySet[Event]) -> bool:
    """Return whether any of `events` adds, removes or renames solutions, and so may change the list of models."""
    return events.filter(kind__in=MODEL_CHANGING_KINDS).exists()
