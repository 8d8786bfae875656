"""Conversion of one entry of an exam file to a Problem."""

from collections.abc import Callable
from typing import Any

from benchmarks.entries import get_list_field, text_in, to_text
from benchmarks.errors import InputError, quote_value
from benchmarks.exam import FIGURE_MARKER, MODALITIES, Figure, Problem
from benchmarks.rubric import ScoringRule
from benchmarks.rubric_parser import RUBRIC_KEYS, parse_rubric
from benchmarks.text import clean_name

SOLUTION_KEYS = ("solution", "solutions", "reference_solution", "reference_solutions")
PROBLEM_KEYS = (
    *("id", "source", "context", "question", "image_question", "modality", "field", "subject", "scoring"),
    *RUBRIC_KEYS,
    *SOLUTION_KEYS,
)
MODALITY_CODES = {name.casefold(): code for code, full_name in MODALITIES.items() for name in (code, full_name)}


def _parse_figures(
    entry: dict[str, Any], text: str, get_image_digest: Callable[[str], str | None]
) -> tuple[Figure, ...]:
    names = [clean_name(name, "figure's path") for name in get_list_field(entry, "image_question")]
    # A question may list only the figures that it needs, while its markers keep the whole
    # problem's numbers: [figure1] and [figure4] are then the first and the second file.
    numbers = sorted({int(number) for number in FIGURE_MARKER.findall(text)})
    if len(numbers) != len(names):
        numbers = list(range(1, len(names) + 1))
    return tuple(Figure(number, name, get_image_digest(name)) for number, name in zip(numbers, names, strict=True))


def _parse_reference_solutions(entry: dict[str, Any]) -> list[str]:
    """Return the distinct texts at the SOLUTION_KEYS of `entry`, each of which holds one text or a list."""
    texts = (
        to_text(value, key)
        for key in SOLUTION_KEYS
        for value in (entry[key] if isinstance(entry.get(key), list) else [entry.get(key)])
    )
    return list(filter(None, dict.fromkeys(texts)))


def read_problem(
    entry: dict[str, Any], data_sheet: str, get_image_digest: Callable[[str], str | None], rule: ScoringRule | None
) -> Problem:
    """Parse `entry`, whose rubric is scored by `rule`, as in `parse_rubric`.

    `get_image_digest` maps a figure's path to its digest, or to None if the file is missing.
    """
    problem_id = clean_name(entry.get("id"), "id")
    context, question = text_in(entry, "context"), text_in(entry, "question")
    if not question:
        raise InputError('"question" is missing')
    rubric = parse_rubric(entry, rule)
    modality = text_in(entry, "modality")
    if modality and modality.casefold() not in MODALITY_CODES:
        raise InputError(f"the modality {quote_value(modality)} is not one of: {', '.join(MODALITIES.values())}")
    first_solution, *other_solutions = _parse_reference_solutions(entry) or [""]
    return Problem(
        id=problem_id,
        data_sheet=data_sheet,
        context=context,
        question=question,
        figures=_parse_figures(entry, context + question, get_image_digest),
        answers=rubric.answers,
        schemes=rubric.schemes,
        full_mark=rubric.full_mark,
        scoring=rubric.scoring,
        holistic=rubric.holistic,
        modality=MODALITY_CODES.get(modality.casefold(), ""),
        field=text_in(entry, "field"),
        reference_solution=first_solution,
        alternative_solutions=tuple(other_solutions),
        subject=clean_name(entry["subject"], "subject") if text_in(entry, "subject") else "",
    )
