"""Finds members' names in the free text of a log: comments, reasons, notes and labels."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import starmap
from typing import Any, NamedTuple

import orjson

from benchmarks.text import digest
from grading.audit.events import EventKind
from grading.exports.contents import People, format_pseudonym

IDENTIFIER_KEYS = frozenset(
    {"solution", "solutions", "reasoning_digests", "problem", "problems", "exam", "exams", "model", "old", "new"}
    | {"version", "previous_version", "seed", "marks", "score", "cutoffs", "double_share", "blind_share"}
    | {"how", "role", "evidence", "unsure", "panel", "group", "request", "provider", "temperature", "whole_solutions"}
)
"""The payload keys that hold no free text. Any other key is searched, so that a new one cannot leak a name."""
LABEL_KEYS = frozenset({"name", "notice", "judge", "judges", "source"})
"""The payload keys of the free text that a lead writes for readers of the results."""
GENERATED_KEYS = frozenset({"request", "checks", "panel"})
"""A suggestion with one of these keys was not imported from a file."""
# Chinese, Japanese and Korean put no space after a name, so their characters do not continue a word.
WORD_CHARACTER = r"[^\W_\u3040-\u9fff\uac00-\ud7af]"
MIN_CASELESS_LENGTH = 3
"""A shorter name, such as "He" or "An", matches only with a capital."""
NAMES_THAT_ARE_WORDS = frozenset(
    {"bill", "black", "brown", "can", "chance", "dot", "field", "grace", "grant", "green", "guy", "long", "man"}
    | {"mark", "max", "may", "min", "page", "power", "ray", "sin", "sun", "tan", "white", "will", "you", "young"}
)
"""These too match only with a capital. Replacing each "mark" with a pseudonym would reveal who is named Mark."""
ROLE_WORDS = frozenset(
    {"adjudicator", "admin", "annotator", "expert", "grader", "human", "judge", "lead", "marker", "model", "reviewer"}
    | {"first", "second", "third", "one", "two", "three", "other", "the", "team", "test"}
)
"""An account may be called "first" or "Grader 2". Alone, these words identify nobody."""
AMBIGUOUS_NAME_REPLACEMENT = "[a member]"


class FreeText(NamedTuple):
    text: str
    is_label: bool
    is_generated: bool
    """Whether a model or the answer checker wrote it. Neither is told the members' names."""


def _iter_strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _iter_strings(child)


def iter_free_texts(log_lines: Iterable[str]) -> Iterator[FreeText]:
    """Yield each non-empty free text in `log_lines`, in order."""
    for line in log_lines:
        event = orjson.loads(line)
        data: dict[str, Any] = event["data"]
        is_generated = not GENERATED_KEYS.isdisjoint(data) or event["kind"] == EventKind.SOLVE_REPLIED
        for key in data.keys() - IDENTIFIER_KEYS:
            is_label = key in LABEL_KEYS
            for text in filter(None, _iter_strings(data[key])):
                yield FreeText(text, is_label, is_generated and not is_label)


def _list_name_forms(name: str) -> dict[str, bool]:
    """Return `name` and its words, with and without accents, each mapped to whether it matches only with a capital.

    Initials and particles such as "van" are omitted. A name such as "model-labelled" is often made of common words.
    """
    local_part = name.partition("@")[0]
    words = [word for word in re.findall(r"[^\W_]{2,}", local_part) if not word.isdigit()]
    forms = {name, *(word for word in words if local_part.islower() or not word.islower())}
    forms = {form for form in forms if form.lower() not in ROLE_WORDS}
    decomposed = {unicodedata.normalize("NFD", form) for form in forms}
    forms |= decomposed | {re.sub("[\u0300-\u036f]", "", form) or form for form in decomposed}
    is_label = name.islower() and "-" in local_part
    return {
        form: len(form) < MIN_CASELESS_LENGTH or form.lower() in NAMES_THAT_ARE_WORDS or (is_label and "-" not in form)
        for form in forms
    }


def _build_form_pattern(form: str, needs_capital: bool) -> str:
    pattern = f"(?-i:{re.escape(form[0].upper() + form[1:])})" if needs_capital else re.escape(form)
    # After a backslash, it is a LaTeX command such as \max.
    prefix = rf"(?<!{WORD_CHARACTER})(?<!\\)" if re.match(WORD_CHARACTER, form[0]) else ""
    return prefix + pattern + (f"(?!{WORD_CHARACTER})" if re.match(WORD_CHARACTER, form[-1]) else "")


def replace_names(log_lines: Iterable[str], names: People) -> dict[str, str]:
    """Map each free text in `log_lines` that has one of `names` to the same text with pseudonyms.

    In a generated text, a name counts only after a person has written it, as in the judge's guidance. Until then it is
    a coincidence, such as "Max" in "max height".
    """
    forms: set[tuple[str, bool]] = set()
    people_by_form: dict[str, set[int]] = defaultdict(set)
    for person, name in names.items():
        for form, needs_capital in _list_name_forms(name).items():
            forms.add((form, needs_capital))
            people_by_form[form.casefold()].add(person)
    if not forms:
        return {}
    ordered_forms = sorted(forms, key=lambda entry: (-len(entry[0]), entry))
    pattern = re.compile("|".join(starmap(_build_form_pattern, ordered_forms)), re.IGNORECASE)
    prefilter = re.compile("|".join(re.escape(form.casefold()) for form, _ in ordered_forms))  # Many times faster.

    def get_pseudonym(match: re.Match[str]) -> str:
        people = people_by_form[match[0].casefold()]
        return format_pseudonym(*people) if len(people) == 1 else AMBIGUOUS_NAME_REPLACEMENT

    replacements: dict[str, str] = {}
    written_forms: set[str] = set()
    for text, _, is_generated in iter_free_texts(log_lines):
        if (is_generated and not written_forms) or not prefilter.search(text.casefold()):
            continue
        found_forms = {form.casefold() for form in pattern.findall(text)}
        if not is_generated:
            written_forms |= found_forms
        if found_forms & written_forms:
            replacements[text] = pattern.sub(get_pseudonym, text)
    return replacements


def compute_text_id(text: str) -> str:
    """Return the identifier of `text` in a manifest's `texts_with_names`."""
    return digest(text)[:16]
