"""A `Document` as one HTML file, with no script and no outside asset."""

from __future__ import annotations

import base64
import hashlib
import math
import re
import textwrap
from xml.etree.ElementTree import Element, SubElement, tostring

from labelworth.text.display import printable
from labelworth.text.document import Box, Curve, Document, FlowStep, Range, Section, TextTable

_SHADES = 10
_STYLE = """
:root { color-scheme: light; print-color-adjust: exact; -webkit-print-color-adjust: exact }
body { font: 15px/1.5 system-ui, "Segoe UI", Roboto, Helvetica, Arial, sans-serif; color: #1c2430;
  background: #fff; max-width: 52rem; margin: 0 auto; padding: 2.5rem 1.25rem 4rem;
  overflow-wrap: break-word }
h1 { font-size: 1.9em; line-height: 1.2; margin: 0 }
h2 { font-size: 1.2em; margin: 2.2em 0 .6em; padding-bottom: .25em; break-after: avoid;
  border-bottom: 2px solid #0b5cad }
p { margin: .6em 0 }
header p, caption, dt { color: #515c6b }
.summary { font-size: 1.1em; background: #eef4fb; padding: .9em 1.1em; margin: 1.4em 0 0;
  border-radius: 4px }
.warning { background: #fff6e3; border-left: 4px solid #b86e00; padding: .5em .9em }
dl { display: grid; grid-template-columns: minmax(8em, 16em) 1fr; margin: .8em 0 }
dt, dd { margin: 0; padding: .3em .6em .3em 0; border-bottom: 1px solid #e2e6ec }
dd { font-weight: 600 }
code { font: .92em ui-monospace, Menlo, Consolas, monospace }
.table { overflow-x: auto }
table { border-collapse: collapse; width: 100%; margin: .8em 0; font-size: .9em;
  font-variant-numeric: tabular-nums }
caption { text-align: left; padding-bottom: .4em; break-after: avoid }
th, td { padding: .35em .8em .35em 0; text-align: left; border-bottom: 1px solid #e2e6ec }
thead th { border-bottom-color: #8d97a5; vertical-align: bottom }
tbody th { font-weight: 500 }
th, td { max-width: 22em }
.heat { font-size: .8em }
.heat td, .heat thead th + th { text-align: center; padding: .35em .3em }
.plot { width: 240px; padding: 0; line-height: 0 }
svg { max-width: 100%; font-size: 12px; font-weight: 400; fill: #515c6b }
.curve { display: block; margin: 1em 0 }
.flow { display: block; margin: 1.5em 0; fill: #1c2430 }
.flow rect, .flow line { fill: none; stroke: #1c2430 }
.flow .stage { fill: #cfe2f7; stroke: none }
.grid { stroke: #e2e6ec }
.band { fill: #0b5cad; opacity: .15 }
.line { fill: none; stroke: #0b5cad; stroke-width: 2 }
circle { fill: #0b5cad }
tr, dl, svg, .heat, .warning { break-inside: avoid }
@page { size: A4; margin: 18mm }
@media print { body { font-size: 10pt; max-width: none; padding: 0 } .table { overflow: visible } }
""" + "".join(
    f".shade{n} {{ background: rgb(64 145 226 / {7 * n}%) }}\n" for n in range(_SHADES + 1)
)

CONTENT_POLICY = (
    "default-src 'none'; base-uri 'none'; form-action 'none'; "
    f"style-src 'sha256-{base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()}'"
)
"""The content security policy that the file states. A server that sends it should use the same."""

_PLOT_WIDTH, _PLOT_MARGIN = 240, 8
_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 680, 250, 56, 24, 28, 44
_BOX_WIDTH, _BOX_LETTERS, _LINE_HEIGHT, _ARROW = 296, 42, 17, 40


def _add(parent: Element, tag: str, text: str = "", kind: str = "", **more: object) -> Element:
    """A child of class `kind`. Its text and attributes are escaped on writing."""
    attributes = {
        name.replace("_", "-"): f"{value:.1f}"
        if isinstance(value, float)
        else printable(str(value))
        for name, value in more.items()
    }
    child = SubElement(parent, tag, attributes | ({"class": kind} if kind else {}))
    child.text = printable(text)
    return child


def _prose(parent: Element, tag: str, text: str) -> None:
    """Our own sentences, in which commands and settings stand between backticks."""
    first, *rest = re.split("`([^`]+)`", text)
    element = _add(parent, tag, first)
    for code, after in zip(rest[::2], rest[1::2], strict=True):
        _add(element, "code", code).tail = printable(after)


def to_html(document: Document) -> str:
    """The whole file."""
    root = Element("html", lang="en")
    head = _add(root, "head")
    _add(head, "meta", charset="utf-8")
    _add(head, "meta", http_equiv="Content-Security-Policy", content=CONTENT_POLICY)
    _add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    _add(head, "title", document.title)
    SubElement(head, "style").text = _STYLE
    body = _add(_add(root, "body"), "main")
    header = _add(body, "header")
    _add(header, "h1", document.title)
    _add(header, "p", document.subtitle)
    _add(body, "p", document.summary, "summary")
    for section in document.sections:
        _section(_add(body, "section"), section)
    return f"<!doctype html>\n{tostring(root, encoding='unicode', method='html')}\n"


def _section(parent: Element, section: Section) -> None:
    _add(parent, "h2", section.title)
    for paragraph in section.paragraphs:
        _prose(parent, "p", paragraph)
    if section.figures:
        listed = _add(parent, "dl")
        for name, value in section.figures:
            _add(listed, "dt", name)
            _prose(listed, "dd", value)
    if section.flow:
        _flow(parent, section.flow)
    if section.curve is not None:
        _curve(parent, section.curve)
    for table in section.tables:
        _table(_add(parent, "div", kind="table"), table)
    for warning in section.warnings:
        _add(parent, "p", warning, "warning")


def _table(parent: Element, table: TextTable) -> None:
    element = _add(parent, "table", kind="heat" * bool(table.shades))
    if table.caption:
        _prose(element, "caption", table.caption)
    header = _add(_add(element, "thead"), "tr")
    for name in table.header:
        _add(header, "th", name, scope="col")
    low, high = table.axis
    if plotted := any(table.ranges):
        axis = _strip(_add(header, "th", kind="plot"))
        _add(axis, "text", table.tick(low), x=0, y=14)
        _add(axis, "text", table.tick(high), x=_PLOT_WIDTH, y=14, text_anchor="end")
    body = _add(element, "tbody")
    for number, (name, *cells) in enumerate(table.rows):
        row = _add(body, "tr")
        _add(row, "th", name, scope="row")
        for at, cell in enumerate(cells):
            shade = f"shade{round(_SHADES * table.shades[number][at])}" if table.shades else ""
            _add(row, "td", cell, shade, dir="auto")
        if plotted:
            _interval(_strip(_add(row, "td", kind="plot")), table.ranges[number], table)


def _strip(cell: Element) -> Element:
    return _add(cell, "svg", viewBox=f"0 0 {_PLOT_WIDTH} 20", width=_PLOT_WIDTH, aria_hidden="true")


def _interval(strip: Element, found: Range | None, table: TextTable) -> None:
    low, high = table.axis

    def place(value: float) -> float:
        return _PLOT_MARGIN + (value - low) / (high - low) * (_PLOT_WIDTH - 2 * _PLOT_MARGIN)

    if table.marks_zero:
        _add(strip, "line", x1=place(0), x2=place(0), y1=0, y2=20, stroke="#8d97a5")
    if found is not None:
        value, start, stop = map(place, found)
        _add(strip, "line", kind="line", x1=start, x2=stop, y1=10, y2=10)
        _add(strip, "circle", cx=value, cy=10, r=4)


def _flow(parent: Element, steps: list[FlowStep]) -> None:
    """Boxes down the left, with an arrow to the right for what leaves at each stage."""
    said = "; ".join(box.title for step in steps for box in (step.reached, step.left) if box)
    svg = _add(parent, "svg", kind="flow", role="img", aria_label=f"Flow diagram: {said}")
    left, top = 40, 1
    right, middle = left + _BOX_WIDTH + _ARROW, left + _BOX_WIDTH // 2
    for number, step in enumerate(steps):
        if number:
            _arrow(svg, middle, top - _ARROW, 0, 1)
        boxes = {x: _box_lines(box) for x, box in ((left, step.reached), (right, step.left)) if box}
        height = max(5, *map(len, boxes.values())) * _LINE_HEIGHT + 16
        centre = top + height // 2
        _add(svg, "rect", kind="stage", x=0, y=top, width=28, height=height, rx=6)
        turned = f"translate(18 {centre}) rotate(-90)"
        _add(svg, "text", step.stage, transform=turned, text_anchor="middle", font_weight=600)
        for x, lines in boxes.items():
            _add(svg, "rect", x=x, y=top, width=_BOX_WIDTH, height=height)
            first = centre - (len(lines) - 1) * _LINE_HEIGHT // 2 + 4
            for at, (line, weight) in enumerate(lines):
                _add(svg, "text", line, x=x + 10, y=first + at * _LINE_HEIGHT, font_weight=weight)
        if step.left:
            _arrow(svg, left + _BOX_WIDTH, centre, 1, 0)
        top += height + _ARROW
    svg.set("viewBox", f"0 0 {_WIDTH} {top - _ARROW + 1}")


def _box_lines(box: Box) -> list[tuple[str, int]]:
    """A box's lines, each with its font weight. A count is not broken."""
    parts = [(box.title, 600), *((line, 400) for line in box.lines)]
    return [
        (line, weight)
        for text, weight in parts
        for line in textwrap.wrap(text.replace("(n = ", "(n\u00a0=\u00a0"), _BOX_LETTERS)
    ]


def _arrow(svg: Element, x: int, y: int, across: int, down: int) -> None:
    tip_x, tip_y = x + across * _ARROW, y + down * _ARROW
    _add(svg, "line", x1=x, y1=y, x2=tip_x, y2=tip_y)
    corners = [
        (tip_x - 8 * across + side * down, tip_y - 8 * down + side * across) for side in (-4, 4)
    ]
    _add(svg, "polygon", points=" ".join(f"{a},{b}" for a, b in [(tip_x, tip_y), *corners]))


def _ticks(low: float, high: float) -> list[float]:
    """Three to seven round numbers that enclose these two."""
    rough = (high - low or 1.0) / 5
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(each * power for each in (1, 2, 5, 10) if each * power >= rough)
    first = math.floor(low / step + 1e-9)
    return [n * step for n in range(first, max(math.ceil(high / step - 1e-9), first + 1) + 1)]


def _curve(parent: Element, curve: Curve) -> None:
    label = f"{curve.y_name} against {curve.x_name}"
    svg = _add(
        parent, "svg", kind="curve", viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=label
    )
    across = _ticks(0, max(curve.x))
    up = _ticks(min(map(min, curve.y)), max(map(max, curve.y)))

    def x(value: float) -> float:
        return _LEFT + value / across[-1] * (_WIDTH - _LEFT - _RIGHT)

    def y(value: float) -> float:
        return _TOP + (up[-1] - value) / (up[-1] - up[0]) * (_HEIGHT - _TOP - _BOTTOM)

    def points(part: int) -> list[str]:
        return [f"{x(at):.1f},{y(own[part]):.1f}" for at, own in zip(curve.x, curve.y, strict=True)]

    for tick in up:
        _add(svg, "line", kind="grid", x1=_LEFT, x2=_WIDTH - _RIGHT, y1=y(tick), y2=y(tick))
        name = f"{100 * tick:g}%" if curve.percent else f"{tick:,g}"
        _add(svg, "text", name, x=_LEFT - 8, y=y(tick) + 4, text_anchor="end")
    for tick in across:
        _add(svg, "text", f"{tick:,g}", x=x(tick), y=_HEIGHT - _BOTTOM + 18, text_anchor="middle")
    _add(svg, "text", curve.y_name, x=0, y=12)
    _add(svg, "text", curve.x_name, x=x(across[-1] / 2), y=_HEIGHT - 6, text_anchor="middle")
    if curve.exact:
        _add(svg, "polyline", kind="line", points=" ".join(points(0)))
        return
    _add(svg, "polygon", kind="band", points=" ".join(points(1) + points(2)[::-1]))
    _add(svg, "polyline", kind="line", points=" ".join(points(0)))
    for at, own in zip(curve.x, curve.y, strict=True):
        _add(svg, "circle", cx=x(at), cy=y(own[0]), r=3.5)
