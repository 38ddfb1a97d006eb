"""A sketch as DOT text, and the picture that Graphviz makes of it."""

import html
import textwrap
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

from attrs import evolve

from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.extras import needs
from phasegate.definition.machine import FAILED
from phasegate.views.drawing.sketch import ANY, FORK, JOIN, START, WASHES, Arrow, Node, Sketch, light

_SHAPES = {
    "start": "shape=circle, style=filled, width=0.13, height=0.13, fixedsize=true",
    "state": 'style="rounded,filled"',
    "controller": 'shape=hexagon, style=filled, margin="0.07,0"',
    "stop": 'shape=ellipse, style=filled, margin="0.1,0.04"',
    "bar": "style=filled, fixedsize=true",
    "any": 'style="rounded,dashed"',
}
_BARS = {True: ", width=0.06, height=0.7", False: ", width=0.9, height=0.06"}
"""A bar stands across the flow."""
_BREAK = '<br align="left"/>'
_LARGE = 150
"""With more arrows than this, a careful layout could take minutes."""
_MOST_ARROWS = 300
"""With more than this, so could any layout, and Ctrl-C cannot stop one."""

_graphviz = threading.Lock()
"""Graphviz keeps its state in globals."""


def dot(sketch: Sketch) -> str:
    hurry = ", nslimit=1, nslimit1=1, mclimit=0.1, splines=line" if len(sketch.arrows) > _LARGE else ""
    # A second pass against crossings would shuffle the branches.
    order = ", remincross=false" if any(any(_in_written_order(sketch, c.id)) for c in sketch.clusters) else ""
    looped = {arrow.source for arrow in sketch.arrows if arrow.source == arrow.target}
    # These font sizes are whole pixels. Graphviz measures others too narrow, and sets them off centre.
    lines = [
        f'graph [rankdir={"LR" if sketch.across else "TB"}, bgcolor="{light("paper")}", pad=0.2, '
        f"nodesep={0.3 if sketch.across else 0.15}, ranksep=0.25{hurry}{order}]",
        'node [shape=box, fontname="Helvetica,Arial,sans-serif", fontsize=12, height=0.55, margin="0.16,0.06"]',
        'edge [fontname="Helvetica,Arial,sans-serif", fontsize=10.5, arrowsize=0.7]',
        *_contents(sketch, None),
        *(_arrow(arrow, sketch.across, arrow.source in looped) for arrow in sketch.arrows),
        *_band(sketch),
    ]
    return "digraph machine {\n" + "".join(f"    {line}\n" for line in lines) + "}\n"


def _contents(sketch: Sketch, inside: str | None, depth: int = 0) -> Iterator[str]:
    """The nodes and the clusters that are directly in a cluster, or in none."""
    yield from (_node(node, sketch.across) for node in sketch.nodes if node.cluster == inside)
    for cluster in sketch.clusters:
        if cluster.parent == inside:
            lines = [", ".join(cluster.notes)] if sketch.across else _wrapped(cluster.notes, 16)
            notes = _BREAK.join(map(_text, lines))
            label = f'<<b>{_text(cluster.name)}</b>{_BREAK}<font point-size="10">{notes}</font>{_BREAK}>'
            first = next((node.id for node in sketch.nodes if node.cluster == cluster.id), None)
            yield f'subgraph "cluster_{cluster.id}" {{'
            if first and not sketch.across:
                # The way in comes from above. Graphviz leads an arrow around a node, but not around a caption.
                caption = f'"{cluster.id} caption"'
                yield f'    {caption} [label={label}, shape=plain, fontcolor="{light("ink")}"]'
                yield f'    {{ rank=same {caption} -> "{first}" [style=invis] }}'
                label = '""'
            yield (
                f"    graph [label={label}, labeljust=l, margin={14 if sketch.across else 8}, "
                f'fontname="Helvetica,Arial,sans-serif", fontsize=12, fontcolor="{light("ink")}", '
                f'style="rounded,filled", color="{light(cluster.line)}", fillcolor="{light(WASHES[depth % 2])}"]'
            )
            yield from (f"    {line}" for line in _contents(sketch, cluster.id, depth + 1))
            yield from (f"    {line}" for line in _in_written_order(sketch, cluster.id))
            yield "}"


def _in_written_order(sketch: Sketch, cluster: str) -> Iterator[str]:
    """Unseen edges that keep a fork's branches side by side, as they were written."""
    forked = {arrow.target for arrow in sketch.arrows if arrow.source == cluster + FORK}
    if len(branches := [f'"{node.id}"' for node in sketch.nodes if node.id in forked and node.cluster == cluster]) > 1:
        # From left to right, Graphviz stacks a cluster's row upwards.
        yield f"{{ rank=same {' -> '.join(reversed(branches) if sketch.across else branches)} [style=invis] }}"


def _band(sketch: Sketch) -> list[str]:
    """The shared edges, on a band of their own beside the flow."""
    arrows = [arrow for arrow in sketch.arrows if arrow.source == ANY]
    if not arrows:
        return []
    members = " ".join(f'"{id}"' for id in dict.fromkeys([ANY, *(arrow.target for arrow in arrows)]))
    tail, head = START, next((arrow.target for arrow in arrows if arrow.back), ANY)
    if any(arrow.back and arrow.target == FAILED for arrow in sketch.arrows):
        tail, head = FAILED, ANY
    look = f'graph [style="rounded,filled", color="{light("grey-wash")}", margin=12]'
    return [
        f"subgraph cluster_shared {{ {look} {members} }}",
        # An unseen edge lines the band up with the flow, and puts it below.
        f'"{tail}" -> "{head}" [style=invis, weight=0]',
    ]


def _node(node: Node, across: bool) -> str:
    name = _text(node.name) if node.shape == "any" else f"<b>{_text(node.name)}</b>"
    notes = "".join(f'<br/><font point-size="10">{_text(note)}</font>' for note in node.notes)
    label = f"<{name}{notes}>" if node.name else '""'
    colours = f'color="{light(node.line)}", fillcolor="{light(node.fill)}", fontcolor="{light(node.text)}"'
    group = ", group=main" if node.main and node.shape != "stop" else ""
    size = _BARS[across] if node.shape == "bar" else ""
    return f'"{node.id}" [label={label}, {_SHAPES[node.shape]}{size}, {colours}, penwidth={node.width}{group}]'


def _arrow(arrow: Arrow, across: bool, has_loop: bool) -> str:
    settings = [f'color="{light(arrow.line)}"', f"penwidth={arrow.width}"]
    if labels := arrow.labels:
        if arrow.source == arrow.target != ANY:  # Graphviz keeps arrows clear of a loop, but not of a wider label.
            labels = in_short_lines(arrow).labels
        lines = "<br/>".join(f'<font color="{light(colour)}">{_text(text)}</font>' for text, colour in labels)
        # A table is the only way to keep a label clear of its line.
        settings.append(f'label=<<table border="0" cellspacing="0" cellpadding="3"><tr><td>{lines}</td></tr></table>>')
    if arrow.kind == "guard":
        settings.append("style=dashed")
    if arrow.straight:
        settings.append("weight=20, minlen=2" if arrow.source == ANY else "weight=20")
    source, target = f'"{arrow.source}"', f'"{arrow.target}"'
    if across and arrow.source.endswith(JOIN) and arrow.kind == "guard":
        source += ":s"  # The middle of the bar is crowded.
    elif across and has_loop and arrow.kind == "main" and not arrow.straight:
        source += ":e"  # The loop is on top.
    ends = f"{source} -> {target}"
    if arrow.back:
        ends, settings = f"{target} -> {source}", [*settings, "dir=back"]
    return f"{ends} [{', '.join(settings)}]"


def in_short_lines(arrow: Arrow, width: int = 11) -> Arrow:
    return evolve(arrow, labels=tuple((line, tone) for text, tone in arrow.labels for line in _wrapped([text], width)))


def _wrapped(texts: Iterable[str], width: int) -> list[str]:
    return [line for text in texts for line in textwrap.wrap(text, width, break_long_words=False)]


def _text(text: str) -> str:
    """Text that Graphviz shows as it is. In a label, it would put the node's id in place of `\\N`."""
    return html.escape(text).replace("\\", "\\\\")


def render(sketch: Sketch, format: str) -> bytes:
    """The picture as `svg` or `png`."""
    if len(sketch.arrows) > _MOST_ARROWS:
        raise InvalidArgument(
            f"The picture would have {len(sketch.arrows):,} arrows, and the limit is {_MOST_ARROWS}.",
            "Use the format `table`, or `dot` for a Graphviz of your own.",
        )
    with needs("diagrams"):
        import pygraphviz

    return _laid_out(pygraphviz.AGraph, dot(sketch), format)


@lru_cache(maxsize=16)
def _laid_out(read: Callable[..., Any], text: str, format: str) -> bytes:
    """The dashboard asks for the same picture at each poll."""
    with _graphviz:
        graph = read(string=text)
        if format == "png":
            graph.graph_attr.update(dpi=192, size="80,80")
        picture: bytes = graph.draw(format=format, prog="dot")
        graph.close()
    return picture
