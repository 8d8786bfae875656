"""Dot plots as SVG: a row for each model, and panels side by side that each have an axis.

Colours are attributes, so that the file stands alone in any viewer. A page restyles them through their classes.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from benchmarks.metrics.aggregation import Bounds
from benchmarks.reports.formats import MEDAL_COLOURS, to_single_line
from benchmarks.reports.formatting import MetricSource

COLOURS = {"ink": "#1d2126", "quiet": "#5a6069", "rule": "#d9d6ce", "paper": "#ffffff", "stripe": "#f5f4f0"}
COLOURS |= {"first": "#1d2126", "second": "#0b7a85"} | {name: f"#{colour}" for name, colour in MEDAL_COLOURS.items()}
SERIES = ("first", "second")
FONT_SIZE, MARGIN, LINE_HEIGHT = 12, 16, 16
WIDTH = 1000
"""The target chart width. Long model names make a chart wider."""
NARROW_WIDTH = 400
MAX_PANELS_PER_ROW, MIN_AXIS_WIDTH = 5, 76
LinkBuilder = Callable[[MetricSource], str]


class ChartPoint(NamedTuple):
    bounds: Bounds
    text: str
    source: MetricSource


class Band(NamedTuple):
    start: float
    end: float
    medal: str
    label: str


@dataclass(frozen=True)
class Panel:
    heading: Sequence[str]
    axis_max: float
    series: Sequence[tuple[str, Sequence[ChartPoint | None]]]
    """One or two series, each with its name and a point for each model."""
    bands: Sequence[Band] = ()
    lines: Sequence[tuple[float, str]] = ()
    column: tuple[str, Sequence[str]] | None = None
    """An extra text column: its heading and a value for each model."""


@dataclass(frozen=True)
class Chart:
    name: str
    """The file name without its extension."""
    title: str
    models: list[str]
    panels: list[Panel]
    notes: list[str]


def estimate_text_width(text: str, size: int = FONT_SIZE) -> float:
    """Estimate the width of `text` in DejaVu Sans, the widest likely fallback font."""

    def get_em_width(c: str) -> float:
        wide = c in "MWmw@%" or unicodedata.east_asian_width(c) in "WF"
        return 1 if wide else 0.36 if c in " .,:-()/iljtfr" else 0.72 if c.isupper() else 0.64

    return size * sum(map(get_em_width, text))


def _wrap_text(text: str, width: float) -> list[str]:
    lines: list[str] = []
    for word in text.split():
        if lines and estimate_text_width(longer := f"{lines[-1]} {word}") <= width:
            lines[-1] = longer
        else:
            lines.append(word)
    return lines


def _add_element(parent: Element, tag: str, fill: str = "", stroke: str = "", **attributes: float | str) -> Element:
    values = {name.replace("_", "-"): v if isinstance(v, str) else f"{round(v, 1):g}" for name, v in attributes.items()}
    paints = {name: colour for name, colour in (("fill", fill), ("stroke", stroke)) if colour}
    values |= {name: COLOURS[colour] for name, colour in paints.items()}
    if paints:
        values["class"] = " ".join(f"{name}-{colour}" for name, colour in paints.items())
    return SubElement(parent, tag, values)


def _add_text(parent: Element, text: str, x: float, y: float, fill: str = "ink", **attributes: float | str) -> None:
    _add_element(parent, "text", fill, "", x=x, y=y, **attributes).text = to_single_line(text)


def _draw_marker(parent: Element, x: float, y: float, series: str) -> None:
    """Draw the marker of `series`. Markers differ in shape as well as colour, for monochrome printing."""
    if series == SERIES[0]:
        _add_element(parent, "circle", series, cx=x, cy=y, r=3)
    else:
        _add_element(parent, "path", series, d=f"M{x - 4.5:.1f} {y:.1f}l4.5 -4.5 4.5 4.5 -4.5 4.5z")


def _draw_point(parent: Element, bounds: Bounds, to_x: Callable[[float], float], y: float, series: str) -> None:
    low, high = float(bounds.low), float(bounds.high)
    if not bounds.final:
        _add_element(
            parent, "rect", "paper", series, x=to_x(low), y=y - 3, width=max(to_x(high) - to_x(low), 2), height=6, rx=1
        )
        return
    if bounds.sd:
        _add_element(
            parent, "line", "", series, x1=to_x(low - bounds.sd), x2=to_x(low + bounds.sd), y1=y, y2=y, stroke_width=1.5
        )
    _draw_marker(parent, to_x(low), y, series)


def _compute_ticks(axis_max: float, width: float) -> list[float]:
    min_step = axis_max / max(2, width // 64)
    power = 10 ** math.floor(math.log10(min_step))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= min_step * 0.999)
    return [step * n for n in range(int(axis_max / step + 1e-9) + 1)]


def _compute_column_widths(panel: Panel) -> list[float]:
    """Return the widths of the text columns to the right of the axis."""
    columns = [(name, [point.text for point in points if point]) for name, points in panel.series]
    widths = [
        max(estimate_text_width(name) + 16 * bool(name), 0, *map(estimate_text_width, texts)) + 12
        for name, texts in columns
    ]
    return (
        [*widths, max(map(estimate_text_width, [panel.column[0], *panel.column[1]])) + 12] if panel.column else widths
    )


def _draw_panel(
    svg: Element, panel: Panel, left: float, width: float, ys: list[float], row_height: int, link: LinkBuilder | None
) -> None:
    top, bottom = ys[0] - row_height / 2, ys[-1] + row_height / 2

    def to_x(value: float) -> float:
        return left + width * min(max(value / panel.axis_max, 0), 1)

    for number, heading in enumerate(reversed(panel.heading)):
        first = number == len(panel.heading) - 1
        _add_text(
            svg,
            heading,
            left,
            top - 6 - number * LINE_HEIGHT,
            "ink" if first else "quiet",
            font_weight=400 + 300 * first,
        )
    for band in panel.bands:
        band_width = to_x(band.end) - to_x(band.start)
        _add_element(
            svg, "rect", band.medal, x=to_x(band.start), y=top, width=band_width, height=bottom - top, opacity=0.8
        )
    for tick in _compute_ticks(panel.axis_max, width):
        _add_element(
            svg, "line", "", "rule", x1=to_x(tick), x2=to_x(tick), y1=bottom if panel.bands else top, y2=bottom + 4
        )
        _add_text(svg, f"{tick:g}", to_x(tick), bottom + LINE_HEIGHT, "quiet", text_anchor="middle")
    next_label_x = -math.inf
    for band in sorted(panel.bands):  # Each label starts at its band, or after the label before it.
        x = max(to_x(band.start), next_label_x)
        _add_element(svg, "rect", band.medal, "quiet", x=x, y=top - 16, width=10, height=10, stroke_width=0.5)
        _add_text(svg, band.label, x + 14, top - 7)
        next_label_x = x + estimate_text_width(band.label) + 22
    for value, label in panel.lines:
        _add_element(
            svg, "line", "", "quiet", x1=to_x(value), x2=to_x(value), y1=top, y2=bottom + 22, stroke_dasharray="3 3"
        )
        _add_text(svg, label, to_x(value), bottom + 2 * LINE_HEIGHT + 2, "quiet", text_anchor="middle")
    x = left + width + 12
    widths = _compute_column_widths(panel)
    for number, (name, points) in enumerate(panel.series):
        series, offset = SERIES[number], (number - (len(panel.series) - 1) / 2) * 9
        if name:
            _draw_marker(svg, x + 4, top - 11, series)
            _add_text(svg, name, x + 14, top - 7, series, font_weight=700)
        for y, point in zip(ys, points, strict=True):
            if point:
                group = _add_element(svg, "a", href=link(point.source)) if link else svg
                _draw_point(group, point.bounds, to_x, y + offset, series)
                _add_text(group, point.text, x, y + 4, series)
        x += widths[number]
    if panel.column:
        _add_text(svg, panel.column[0], x, top - 7, font_weight=700)
        for y, text in zip(ys, panel.column[1], strict=True):
            _add_text(svg, text, x, y + 4)


def _narrow_panel(panel: Panel) -> Panel:
    """Return `panel` without the text that a phone has no room for."""
    bands = [band._replace(label=band.medal[0].upper()) for band in panel.bands]
    return replace(panel, bands=bands, lines=panel.lines[:1], column=None)


def render_svg(chart: Chart, link: LinkBuilder | None = None, *, is_narrow: bool = False) -> str:
    """Render `chart` as SVG. With `link`, each point links to its metric's breakdown.

    If `is_narrow` is set, the panels are stacked, to fit a phone.
    """
    if is_narrow:
        chart = replace(chart, panels=list(map(_narrow_panel, chart.panels)))
    labels_width = MARGIN + max(map(estimate_text_width, chart.models)) + 20
    columns_width = max(sum(_compute_column_widths(panel)) for panel in chart.panels) + 18
    heading_width = max(
        (estimate_text_width(line) * 1.1 + 12 for panel in chart.panels for line in panel.heading), default=0
    )
    panels_per_row = 1 if is_narrow else min(len(chart.panels), MAX_PANELS_PER_ROW)
    pitch = max(
        ((NARROW_WIDTH if is_narrow else WIDTH) - labels_width) / panels_per_row,
        columns_width + (MIN_AXIS_WIDTH if is_narrow or panels_per_row > 1 else 400),
        heading_width,
    )
    width = max(labels_width + pitch * panels_per_row, estimate_text_width(chart.title, 17) + 2 * MARGIN)
    row_height = 12 + 7 * max(len(panel.series) for panel in chart.panels)

    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", role="group")
    svg.attrib |= {"font-family": "Helvetica, Arial, 'Liberation Sans', sans-serif", "font-size": str(FONT_SIZE)}
    _add_element(svg, "title").text = to_single_line(chart.title)
    _add_element(svg, "rect", "paper", width="100%", height="100%")
    _add_text(svg, chart.title, MARGIN, 28, font_size=16, font_weight=700)
    y = 40.0
    for panels in batched(chart.panels, panels_per_row):
        y += 10 + LINE_HEIGHT * max(1, *(len(panel.heading) for panel in panels))
        ys = [y + row_height * (number + 0.5) for number in range(len(chart.models))]
        for number, (middle, model) in enumerate(zip(ys, chart.models, strict=True)):
            if number % 2:
                _add_element(
                    svg,
                    "rect",
                    "stripe",
                    x=MARGIN - 6,
                    y=middle - row_height / 2,
                    width=width - 2 * MARGIN + 12,
                    height=row_height,
                )
            _add_text(svg, model, MARGIN, middle + 4)
        for number, panel in enumerate(panels):
            _draw_panel(svg, panel, labels_width + number * pitch, pitch - columns_width, ys, row_height, link)
        y += row_height * len(ys) + LINE_HEIGHT * (2 + any(panel.lines for panel in panels))
    for line in _wrap_text(" ".join(chart.notes), width - 2 * MARGIN):
        y += LINE_HEIGHT
        _add_text(svg, line, MARGIN, y - 4, "quiet")
    size = {"width": str(math.ceil(width)), "height": str(math.ceil(y + MARGIN))}
    svg.attrib |= size | {"viewBox": "0 0 {width} {height}".format(**size)}
    return re.sub("[\ufffe\uffff]", "\ufffd", tostring(svg, encoding="unicode"))  # XML cannot hold these two.
