"""Recognizes a cell whose text a spreadsheet replaced, as it does with 1/2, 1-2, 1:2 or -x."""

import re
from collections.abc import Mapping

from benchmarks.errors import InputError, quote_value

CONVERTED_CELL = re.compile(
    r"#(?:NAME\?|VALUE!|REF!|DIV/0!|NUM!|N/A|ERROR!)|\d{4}-\d\d-\d\d 00:00:00|(?:0\d|\d+ days?, \d+):\d\d:\d\d"
    r"|\d\d?:\d\d:00"
)
"""An invalid formula's error, or the text of a workbook's date, time or duration."""
MONTH = (
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec|mrz|mär|mai|okt|dez|janv|févr|mars|avr|juin|juil|août|déc"
    r"|ene|abr|ago|dic|fev|set|out|gen|mag|giu|lug|ott|янв|фев|мар|апр|май|июн|июл|авг|сен|окт|ноя|дек)\.?"
)
"""Abbreviations in English, German, French, Spanish, Portuguese, Italian and Russian."""
FORMATTED_DATE = re.compile(
    rf"\d\d?(?:[-/]|\. ?){MONTH}(?:-\d{{2,4}})?|{MONTH}-\d\d"
    r"|\d\d?/\d\d?/(?:19|20)?\d\d|(?:19|20)\d\d/\d\d?/\d\d?|\d\d[-.]\d\d[-.](?:19|20)\d\d|\d{4}-\d\d-\d\d"
    r"|\d\d?[月월] ?\d\d?[日일]|\d{4}[年년] ?\d\d?[月월]"
    r"|\d+:0\d(?::\d\d)?|\d+:\d\d:00(?: [AP]M)?",
    re.IGNORECASE,
)
"""A date or a time as a spreadsheet displays it, which is all that it saves in a CSV file."""


def reject_converted_cells(row: Mapping[str, str], *, is_csv: bool) -> None:
    """Raise InputError if a cell of `row`, which maps columns to texts, looks like a spreadsheet's conversion."""
    for column, text in row.items():
        if CONVERTED_CELL.fullmatch(text):
            raise InputError(
                f'"{column}" is {quote_value(text)}: the spreadsheet converted the text to a date or a formula; '
                "format the cell as Text, and type it again"
            )
        if is_csv and FORMATTED_DATE.fullmatch(text):
            raise InputError(
                f'"{column}" is {quote_value(text)}, which is how a spreadsheet saves a text such as 1/2 or 1:2 that '
                "it converted to a date or a time; format the cell as Text, type it again, and save the file as XLSX"
            )
