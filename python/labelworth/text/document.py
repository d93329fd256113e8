"""A report as plain values, which `document_html` and `document_terminal` each lay out.

Every string is plain text, and is escaped by whatever shows it.
"""

from __future__ import annotations

from dataclasses import dataclass, field

Range = tuple[float, float, float]
"""An estimate, and the low and the high end of its interval."""


@dataclass(frozen=True)
class TextTable:
    """Rows of text, the first cell of each being its name."""

    header: list[str]
    rows: list[list[str]]
    caption: str = ""
    ranges: list[Range | None] = field(default_factory=list)
    """For each row, a finite interval to plot beside it. All are on one axis."""
    percent: bool = True
    """Whether that axis shows shares."""
    marks_zero: bool = False
    """Whether it reaches to zero and marks that, as differences need."""
    shades: list[list[float]] = field(default_factory=list)
    """For a heat map: how dark each of the cells after a row's name is, from 0 to 1."""

    @property
    def axis(self) -> tuple[float, float]:
        """The ends of the axis that holds all of `ranges`."""
        ends = [end for each in self.ranges if each for end in each]
        ends += [0.0] * (self.marks_zero or not ends)
        return min(ends), max(ends) if max(ends) > min(ends) else min(ends) + 1

    def tick(self, value: float) -> str:
        """A value on that axis."""
        return f"{value:.1%}" if self.percent else f"{value:,.4g}"


@dataclass(frozen=True)
class Curve:
    """A line in its 95% band. Every number is finite."""

    x_name: str
    y_name: str
    x: list[float]
    y: list[Range]
    percent: bool = True
    exact: bool = False
    """Whether it is a record of many counts, which needs no band and no marks."""


@dataclass(frozen=True)
class Box:
    """A box of a flow diagram."""

    title: str
    lines: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class FlowStep:
    """One row of a flow diagram: what reached a stage, and what left the flow there."""

    stage: str
    reached: Box
    left: Box | None = None


@dataclass(frozen=True)
class Section:
    """One topic. Its parts are shown in this order, and any may be left out."""

    title: str
    paragraphs: list[str] = field(default_factory=list)
    figures: list[tuple[str, str]] = field(default_factory=list)
    """Names and values."""
    curve: Curve | None = None
    tables: list[TextTable] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    summary: str = ""
    """Its sentences in the report's opening paragraph."""
    method: str = ""
    """Its paragraph in the report's last section, on how the figures were obtained."""
    flow: list[FlowStep] = field(default_factory=list)
    """A diagram of `figures`, which only the HTML file draws, straight after them."""


@dataclass(frozen=True)
class Document:
    """A whole report."""

    title: str
    subtitle: str
    summary: str
    sections: list[Section]
