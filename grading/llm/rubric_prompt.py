"""The sections of the judge's prompt that state a rubric's schemes and explain the constructs that it uses."""

from benchmarks.items import Cap, Deduction, Step
from benchmarks.marks import format_mark
from benchmarks.rubric import Rubric, ScoringRule

STEPS_RULE = """\
- Only the reasoning is scored. A final answer earns nothing beyond what the marking gives for stating it. A claim \
earns marks for being proved only where the solution proves it: asserting it, using it, or checking a few cases is not \
a proof. A correct solution may take another approach than a reference solution."""
HOLISTIC_RULE = '- The solution is marked as a whole: the mark of the item "total" is its score.'
BEST_OF_RULE = "- Of the steps in one group, only the highest mark counts. Mark each of them all the same."
DEDUCTION_RULE = """\
- The mark of a deduction (d1.1, ...) is the amount to subtract, as a positive number, or 0 if the solution does not \
have that fault. Do not also lower a step's mark for it."""
CAP_RULE = """\
- The mark of a cap (c1.1, ...) is 1 if its condition holds for the solution, and otherwise 0. A program applies the \
limit, so do not lower a step's mark for it."""


def _format_item(item: Step) -> str:
    marks = " or ".join(map(format_mark, item.allowed_marks)) or f"0 to {format_mark(item.points)}"
    label = f"In the group {item.best_of!r}. " if item.best_of else ""
    if isinstance(item, Cap):
        label = f"Cap at {format_mark(item.limit)}. "
    elif isinstance(item, Deduction):
        label = "Deduction. "
    return f"{item.id} ({marks}): {label}{item.text or 'The whole solution.'}"


def build_rubric_sections(rubric: Rubric) -> dict[str, str]:
    """Return the text of each section by its title. An empty text means that the section is omitted."""
    items = [item for scheme in rubric.schemes for item in scheme]
    is_rule_used = {
        STEPS_RULE: rubric.scoring is ScoringRule.STEPS,
        HOLISTIC_RULE: rubric.holistic is not None,
        BEST_OF_RULE: any(item.best_of for item in items),
        DEDUCTION_RULE: any(isinstance(item, Deduction) for item in items),
        CAP_RULE: any(isinstance(item, Cap) for item in items),
    }
    return {
        **{f"Marking scheme {n}": "\n".join(map(_format_item, scheme)) for n, scheme in enumerate(rubric.schemes, 1)},
        "Marking": _format_item(rubric.holistic) if rubric.holistic else "",
        "Rules for this problem, which take precedence": "\n".join(
            rule for rule, is_used in is_rule_used.items() if is_used
        ),
    }
