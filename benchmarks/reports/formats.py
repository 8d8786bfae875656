"""Tables as CSV, plain text, Markdown and LaTeX. User-supplied text is escaped in each format."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal

from benchmarks.marks import format_mark
from benchmarks.reports.latex import escape_latex, split_formulas
from benchmarks.reports.types import Table, TableCell, TableRow
from benchmarks.text import CONTROL_CHARACTER, escape_cell

MEDAL_COLOURS = {"gold": "F8E7A4", "silver": "E2E6EA", "bronze": "F0D5BD"}
MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~$#@]|:(?=//)|(?<=www)\.")


class _Echo:
    def write(self, line: str) -> str:
        return line


def _format_csv_cell(cell: object) -> object:
    return escape_cell(cell) if isinstance(cell, str) else format_mark(cell) if isinstance(cell, Decimal) else cell


def iter_csv_lines(rows: Iterable[Iterable[object]]) -> Iterator[str]:
    writer = csv.writer(_Echo(), lineterminator="\n")
    return (writer.writerow(map(_format_csv_cell, row)) for row in rows)


def to_single_line(text: str) -> str:
    return CONTROL_CHARACTER.sub(" ", text)


def _append_notes(text: str, notes: Sequence[str]) -> str:
    return to_single_line(f"{text} ({', '.join(notes)})".strip() if notes else text)


def _format_text_cell(cell: TableCell) -> str:
    return _append_notes(f"{cell.text} {cell.medal}".strip(), cell.notes)


def format_text_rows(table: Table) -> list[list[str]]:
    return [[_format_text_cell(cell) for cell in line] for line in (table.header, *table.reference, *table.rows)]


def _escape_markdown(text: str) -> str:
    return MARKDOWN_SPECIAL.sub(r"\\\g<0>", to_single_line(text))


def _format_markup(markup: str, escape: Callable[[str], str]) -> str:
    """Return `markup` with its formulas between dollar signs, and the rest passed through `escape`."""
    parts = split_formulas(to_single_line(markup))
    return "".join(f"${part}$" if is_formula else escape(part) for part, is_formula in parts)


def _format_markdown_cell(cell: TableCell) -> str:
    return _format_markup(cell.text, _escape_markdown) if cell.markup else _escape_markdown(_format_text_cell(cell))


def render_markdown_table(table: Table) -> str:
    header, *body = (list(map(_format_markdown_cell, row)) for row in (table.header, *table.reference, *table.rows))
    rule = [":--", *["--:"] * (len(header) - 1)]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body))
    parts = f"### {_escape_markdown(table.title)}", grid, _escape_markdown(" ".join(table.notes))
    return "\n\n".join(filter(None, parts)) + "\n"


def _escape_latex(text: str) -> str:
    return escape_latex(to_single_line(text))


def _format_latex_cell(cell: TableCell) -> str:
    text = _format_markup(cell.text, escape_latex) if cell.markup else _escape_latex(cell.text)
    if cell.medal:
        text = rf"\cellcolor[HTML]{{{MEDAL_COLOURS[cell.medal]}}}{text}\textsuperscript{{{cell.medal[0].upper()}}}"
    return text + (rf" {{\scriptsize ({_escape_latex(', '.join(cell.notes))})}}" if cell.notes else "")


def _format_latex_heading(cell: TableCell) -> str:
    """Format a heading with any trailing year on a separate line, which keeps a table of many exams narrow."""
    lines = [_escape_latex(part) for part in re.split(r" (?=\d{4}$)", cell.text)]
    lines += [rf"\scriptsize {_escape_latex(note)}" for note in cell.notes]
    return r"\shortstack{" + r"\\".join(line + r"\strut" for line in lines) + "}" if lines[1:] else lines[0]


def _format_latex_rows(lines: Sequence[TableRow]) -> list[str]:
    return [" & ".join(map(_format_latex_cell, line)) + r" \\" for line in lines]


def render_latex_table(table: Table) -> str:
    key = ["G, S and B are gold, silver and bronze."] * any(cell.medal for line in table.rows for cell in line)
    lines = [
        r"% Needs \usepackage{booktabs,graphicx} and \usepackage[table]{xcolor}.",
        r"\begin{table*}",
        r"\centering\small\setlength{\tabcolsep}{4pt}\setlength{\belowcaptionskip}{6pt}",
        rf"\caption{{{_escape_latex(' '.join([table.title + '.', *table.notes, *key]))}}}",
        rf"\label{{tab:{table.name}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'c' * (len(table.header) - 1)}}}",
        r"\toprule",
        " & ".join(map(_format_latex_heading, table.header)) + r" \\",
        *([r"\midrule", *_format_latex_rows(table.reference)] if table.reference else []),
        r"\midrule",
        *_format_latex_rows(table.rows),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"
