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


def pictures(drawn: Sketch) -> dict[str, Markup]:
    """The diagram for a wide screen and for a narrow one, if it can be drawn."""
    pictures = {}
    with suppress(MissingExtra):
        if len(drawn.arrows) <= _MOST_ARROWS:
            for name, shape in (("wide", drawn), ("narrow", _path_alone(drawn))):
                svg = dot.render(shape, "svg").decode()
                # Graphviz has escaped the names. Its ids would clash, and its titles would show as tooltips.
                svg = re.sub(r'<title>.*?</title>|<!--.*?-->|(?<=<g) id="\w+"', "", svg[svg.index("<svg") :])
                pictures[name] = Markup(svg)
    return pictures


def _path_alone(drawn: Sketch) -> Sketch:
    """A phone has room only for the edges that were taken, from top to bottom."""
    arrows = [evolve(arrow, back=False) for arrow in drawn.arrows if arrow.taken]
    ends = {end for arrow in arrows for end in (arrow.source, arrow.target)}
    return evolve(drawn, nodes=[n for n in drawn.nodes if n.id in ends or n.here], arrows=arrows, across=False)
