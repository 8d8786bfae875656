"""Rows with named columns, from JSON Lines, JSON, CSV, XLSX or Parquet."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from itertools import chain, islice
from typing import IO, Any, NamedTuple

from benchmarks.errors import ErrorContext, InputError, format_list
from benchmarks.json_stream import MAX_ENTRY_SIZE, open_text, read_json_rows, read_parquet_rows
from benchmarks.solutions.source import FileKind, Source
from benchmarks.text import unescape_cell
lazy from benchmarks.solutions.workbooks import iter_sheets

MAX_HEADER_ROW = 20
SEPARATORS = ",;\t|"
ESCAPED_COLUMNS = {"id", "model"}
"""The columns whose values an export prefixes with an apostrophe if they look like formulas."""
PLAIN_FORMATS = {"csv": "CSV", "xlsx": "XLSX", "json": "JSON", "parquet": "Parquet"}
OVERFLOW_INFIX = "__xlsx_overflow_"
"""VLMEvalKit continues a long `prediction` in the columns `prediction__xlsx_overflow_1` and so on."""

LocatedRow = tuple[str, dict[str, Any]]
"""A row's location, such as "row 3", and its values by column name."""


@dataclass(frozen=True, eq=False)
class Columns:
    """The required and optional column names of a table, in lowercase."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    harness: str = ""
    """The tool that writes a table with these columns."""

    def find_indexes(self, names: Iterable[object]) -> dict[str, int]:
        """Return the index in `names` of each known column, ignoring case and surrounding white space."""
        indexes: dict[str, int] = {}
        for index, raw_name in enumerate(names):
            name = str(raw_name).strip().casefold()
            if name.replace(" ", "_") in self.optional:
                name = name.replace(" ", "_")
            if name in indexes:
                raise InputError(f'there are two "{name}" columns')
            base_name = name.partition(OVERFLOW_INFIX)[0] if self.harness else name
            if base_name in self.required or base_name in self.optional:
                indexes[name] = index
        return indexes

    def list_missing(self, names: Iterable[str]) -> list[str]:
        """Return the required column names that are not in `names`."""
        return [name for name in self.required if name not in names]


@dataclass(frozen=True, eq=False)
class TrackedColumns(Columns):
    """Collects in `ignored` the unknown column names of each header that has the required columns."""

    ignored: set[str] = field(default_factory=set)

    def find_indexes(self, names: Iterable[object]) -> dict[str, int]:
        header = [str(name).strip() for name in names]
        indexes = super().find_indexes(header)
        if not self.list_missing(indexes):
            self.ignored.update(name for index, name in enumerate(header) if name and index not in indexes.values())
        return indexes


class TableHeader(NamedTuple):
    """A table's header row: its 1-based row number, its cells, and the layout that it matches."""

    number: int
    names: Sequence[str]
    columns: Columns


def read_rows(source: Source, columns: Columns) -> Iterator[LocatedRow]:
    """Yield the location and the `columns` of each non-blank row. Locations and errors start with the file name."""
    with source.open_content() as (kind, file):
        if kind in ("json", "parquet"):
            rows = _select_columns(read_records(source, kind, file), columns)
        else:
            rows = read_table_rows(source, kind, file, [columns])
        yield from add_file_name(source, rows)


def read_records(source: Source, kind: FileKind, file: IO[bytes]) -> Iterator[tuple[str, Any]]:
    """Stream the rows of a JSON or Parquet file, each with its location."""
    if kind == "json":
        return read_json_rows(file, source.encoding)
    return (
        (location, {name: _convert_float(value) for name, value in row.items()})
        for location, row in read_parquet_rows(file)
    )


def _convert_float(value: object) -> object:
    """Convert a float to the Decimal that JSON would give, and NaN, a data frame's empty cell, to None."""
    if not isinstance(value, float):
        return value
    return Decimal(repr(value).removesuffix(".0")) if value == value else None


def add_file_name[T](source: Source, rows: Iterable[tuple[str, T]]) -> Iterator[tuple[str, T]]:
    """Yield `rows` with the file name of `source` before each location. Raise InputError if there are none."""
    name, location = source.path.name, None
    for location, row in rows:
        yield f"{name}, {location}", row
    if location is None:
        raise InputError("the file has no rows")


def read_table_rows(
    source: Source, kind: FileKind, file: IO[bytes], layouts: Sequence[Columns]
) -> Iterator[LocatedRow]:
    """Yield the rows of a CSV file or a workbook, using the first of `layouts` that matches its header."""
    if kind not in ("csv", "xlsx"):
        raise InputError(f"expected rows with {', '.join(layouts[0].required)}, but this is an Inspect log")
    has_header = False
    for header, rows in _read_csv(source, file, layouts) if kind == "csv" else _read_xlsx(source, file, layouts):
        source.format, has_header = header.columns.harness or PLAIN_FORMATS[kind], True
        yield from rows
    if not has_header:
        raise InputError(f"none of the first {MAX_HEADER_ROW} rows names the columns {', '.join(layouts[0].required)}")


@lru_cache(16)  # A file's rows nearly all have the same keys.
def _map_keys(columns: Columns, names: tuple[str, ...]) -> dict[str, str]:
    indexes = columns.find_indexes(names)
    if missing_names := columns.list_missing(indexes):
        raise InputError(f'"{missing_names[0]}" is missing; the row has {format_list(names, 8) or "nothing"}')
    return {name: names[index] for name, index in indexes.items()}


def extract_values(row: object, columns: Columns) -> dict[str, Any]:
    """Return the values of the object `row` by their names in `columns`."""
    if not isinstance(row, dict):
        raise InputError(f"expected an object with {', '.join(columns.required)}")
    return {name: row[key] for name, key in _map_keys(columns, tuple(row)).items()}


def _select_columns(records: Iterable[tuple[str, Any]], columns: Columns) -> Iterator[LocatedRow]:
    for location, row in records:
        with ErrorContext(location):
            values = extract_values(row, columns)
        yield location, values


def _find_header(rows: Iterable[Sequence[str]], layouts: Sequence[Columns]) -> TableHeader | None:
    """Consume `rows` up to the first that matches one of `layouts`, and return it. A title may precede it."""
    for number, cells in enumerate(islice(rows, MAX_HEADER_ROW), 1):
        names = [cell.strip().casefold() for cell in cells]
        for columns in layouts:
            if not columns.list_missing(names):
                return TableHeader(number, cells, columns)
    return None


def _iter_data_rows(rows: Iterable[Sequence[str]], header: TableHeader, sheet: str = "") -> Iterator[LocatedRow]:
    number, names, columns = header
    indexes, width = columns.find_indexes(names), len(names)
    escaped_columns = () if sheet else ESCAPED_COLUMNS & indexes.keys()
    try:
        for cells in rows:
            number += 1
            if not (row_text := "".join(cells).strip()) or cells == names:
                continue
            if len(cells) > width and not sheet and "".join(cells[width:]).strip():
                raise InputError(
                    f"row {number}: there are more cells than the header has; "
                    "a value that contains the separator needs quotes"
                )
            padded_cells = cells if len(cells) >= width else [*cells, *[""] * width]
            values = {name: padded_cells[index] for name, index in indexes.items()}
            for name in escaped_columns if "'" in row_text else ():
                values[name] = unescape_cell(values[name])
            yield f"{sheet}row {number}", values
    except csv.Error as error:
        raise InputError(f"row {number + 1}: not valid CSV ({error})") from None


def _reject_split_marks(rows: Iterable[list[str]], header: TableHeader) -> Iterator[list[str]]:
    """Yield `rows`. Raise InputError if an unquoted decimal comma may have split a mark into two cells."""
    number, names, columns = header
    next_index = columns.find_indexes(names).get("mark", -1) + 1
    has_uneven_rows, ambiguous_value, width = False, "", len(names)
    for row_number, cells in enumerate(rows, number + 1):
        yield cells
        if not next_index or len(cells) == next_index == width:  # Nothing follows the mark.
            continue
        if len(cells) > 1 or "".join(cells).strip():
            has_uneven_rows |= len(cells) != width
            if (
                not ambiguous_value
                and len(cells) > next_index
                and cells[next_index - 1].isdecimal()
                and cells[next_index].isdecimal()
            ):
                ambiguous_value = f"row {row_number}: {cells[next_index - 1]},{cells[next_index]}"
            if has_uneven_rows and ambiguous_value:
                raise InputError(
                    f"{ambiguous_value} could be one mark or two cells; use a decimal point, or quote the mark"
                )


def _read_csv(
    source: Source, file: IO[bytes], layouts: Sequence[Columns]
) -> Iterator[tuple[TableHeader, Iterator[LocatedRow]]]:
    csv.field_size_limit(MAX_ENTRY_SIZE)
    with open_text(file, "", source.encoding) as text:
        for separator in SEPARATORS:
            text.seek(0)
            rows = csv.reader(text, delimiter=separator, strict=True)
            try:
                header = _find_header(rows, layouts)
            except csv.Error:
                continue  # The quoting is invalid with this separator.
            if header:
                yield header, _iter_data_rows(_reject_split_marks(rows, header) if separator == "," else rows, header)
                return


def _read_xlsx(
    source: Source, file: IO[bytes], layouts: Sequence[Columns]
) -> Iterator[tuple[TableHeader, Iterator[LocatedRow]]]:
    columns = layouts[0]
    for title, rows in iter_sheets(source.path, file):
        leading_rows = list(islice(rows, MAX_HEADER_ROW))
        if header := _find_header(leading_rows, layouts):
            yield header, _iter_data_rows(chain(leading_rows[header.number :], rows), header, f"sheet {title}, ")
        elif len(best_match := max(map(columns.find_indexes, leading_rows), key=len, default={})) > 1:
            missing_name = columns.list_missing(best_match)[0]
            raise InputError(f'sheet {title} has the columns {", ".join(best_match)}, but not "{missing_name}"')
