"""A report as one SVG image that needs no script, font or other file."""

import statistics
import textwrap
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from cuebook.bench.report.documents import conditions
from cuebook.bench.report.model import Panel, Report

_WIDTH = 920
_MARGIN = 20
_BARS_LEFT = 360
_BARS_WIDTH = 420
_ROW = 22
_INK, _FAINT, _ACCENT, _PLAIN = "#1f2328", "#59636e", "#0969da", "#afb8c1"
_LEGEND = "Bars are medians. A line runs from the least round to the greatest."


def as_svg(report: Report) -> str:
    svg = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "role": "img"})
    SubElement(svg, "title").text = "cuebook bench"
    _add(svg, "rect", width="100%", height="100%", fill="white")  # for dark pages
    y = _MARGIN
    for section in report.sections:
        for panel in section.findings.panels:
            y = _draw_panel(svg, panel, y) + _ROW // 2
    for line in [_LEGEND, *textwrap.wrap(conditions(report), 125)]:
        y += 16
        _add(svg, "text", x=_MARGIN, y=y, fill=_FAINT, font_size=11).text = line
    height = y + _MARGIN
    svg.attrib |= _attributes(
        width=_WIDTH,
        height=height,
        viewBox=f"0 0 {_WIDTH} {height}",
        font_family="system-ui, sans-serif",
        font_size=13,
        fill=_INK,
    )
    ElementTree.indent(svg)
    return ElementTree.tostring(svg, encoding="unicode") + "\n"


def _draw_panel(svg: Element, panel: Panel, y: int) -> int:
    _add(svg, "text", x=_MARGIN, y=y + 14, font_weight="bold").text = panel.title
    y += _ROW + 2
    scale = _BARS_WIDTH / max((value for bar in panel.bars for value in bar.values), default=1)
    for bar in panel.bars:
        _add(svg, "text", x=_BARS_LEFT - 8, y=y + 13, text_anchor="end").text = bar.label
        end = float(_BARS_LEFT)
        if bar.values:
            length = max(statistics.median(bar.values) * scale, 1)
            colour = _ACCENT if bar.stands_out else _PLAIN
            _add(svg, "rect", x=_BARS_LEFT, y=y, width=length, height=_ROW - 5, fill=colour)
            start, end = (_BARS_LEFT + pick(bar.values) * scale for pick in (min, max))
            _add(svg, "line", x1=start, x2=end, y1=y + 8.5, y2=y + 8.5, stroke=_INK)
        _add(svg, "text", x=end + 6, y=y + 13, fill=_FAINT).text = bar.text
        y += _ROW
    return y


def _add(svg: Element, tag: str, **attributes: str | float) -> Element:
    return SubElement(svg, tag, _attributes(**attributes))


def _attributes(**attributes: str | float) -> dict[str, str]:
    return {
        name.replace("_", "-"): value if isinstance(value, str) else f"{value:.1f}"
        for name, value in attributes.items()
    }
