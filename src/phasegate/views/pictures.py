"""A diagram as SVG that can stand inside a page."""

import re
from contextlib import suppress

from attrs import evolve
from markupsafe import Markup

from phasegate.contract.extras import MissingExtra
from phasegate.views.drawing import dot
from phasegate.views.drawing.sketch import Sketch

_MOST_ARROWS = 120
"""Past this, the table is easier to read than the picture."""
_PHONE_PIXELS = 334
_TEXT = re.compile("<text.*?</text>")


def pictures(drawn: Sketch) -> dict[str, Markup]:
    """The diagram for a wide screen and for a narrow one, if it can be drawn."""
    pictures = {}
    with suppress(MissingExtra):
        if len(drawn.arrows) <= _MOST_ARROWS:
            for name, shape in (("wide", drawn), ("narrow", _path_alone(drawn))):
                svg = dot.render(shape, "svg").decode()
                # Graphviz has escaped the names. Its ids would clash, and its titles would show as tooltips.
                svg = re.sub(r'<title>.*?</title>|<!--.*?-->|(?<=<g) id="\w+"', "", svg[svg.index("<svg") :])
                svg = _labels_on_top(svg)
                pictures[name] = Markup(_readable_on_a_phone(svg) if name == "narrow" else svg)
    return pictures


def _labels_on_top(svg: str) -> str:
    """Graphviz cannot keep every arrow off every label. Drawn last, a label can hide the line behind it."""
    labels: list[str] = []

    def without_label(edge: re.Match[str]) -> str:
        labels.extend(_TEXT.findall(edge[0]))
        return _TEXT.sub("", edge[0])

    drawing, _, end = re.sub(r'(?s)<g class="edge">.*?</g>', without_label, svg).rpartition("</g>")
    return f'{drawing}<g class="labels">{"".join(labels)}</g></g>{end}'


def _readable_on_a_phone(svg: str) -> str:
    """It shrinks to fit, but only until a point is a pixel, so that no text is under 10. Past that it scrolls."""

    def in_pixels(size: re.Match[str]) -> str:
        points = int(size[1])
        return f'width="{max(points, min(points * 4 // 3, _PHONE_PIXELS))}"'

    return re.sub(r'width="(\d+)pt" height="\d+pt"', in_pixels, svg, count=1)


def _path_alone(drawn: Sketch) -> Sketch:
    """A phone has room only for the edges that were taken, from top to bottom."""
    arrows = [evolve(dot.in_short_lines(arrow, 9), back=False) for arrow in drawn.arrows if arrow.taken]
    ends = {end for arrow in arrows for end in (arrow.source, arrow.target)}
    return evolve(drawn, nodes=[n for n in drawn.nodes if n.id in ends or n.here], arrows=arrows, across=False)
