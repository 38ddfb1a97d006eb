"""A sketch as Mermaid text. It is a flowchart, since Mermaid's state diagrams have only one kind of arrow."""

import re
from collections import defaultdict
from collections.abc import Iterator

from phasegate.views.drawing.sketch import WASHES, Arrow, Node, Sketch, light

_SHAPES = {"state": '("{}")', "controller": '{{{{"{}"}}}}', "stop": '(["{}"])', "any": '("{}")', "start": '((" "))'}
_ARROWS = {"plain": "-->", "main": "==>", "guard": "-.->"}


def mermaid(sketch: Sketch) -> str:
    # Mermaid 11 puts the label of an arrow to itself on top of other labels, so a node lists its own.
    repeats = {arrow.source: arrow for arrow in sketch.arrows if arrow.source == arrow.target}
    lines = list(_contents(sketch, repeats, None))
    node_styles, arrow_styles = defaultdict(list), defaultdict(list)
    for node in sketch.nodes:
        style = f"fill:{light(node.fill)},stroke:{light(node.line)},color:{light(node.text)}"
        dashes = ",stroke-dasharray:4 3" if node.shape == "any" else ""
        node_styles[f"{style},stroke-width:{node.width}px{dashes}"].append(node.id)
    for number, arrow in enumerate(_in_order(sketch)):
        label = "<br>".join(_text(text) for text, _ in arrow.labels)
        between = f'{_ARROWS[arrow.kind]}|"{label}"|' if label else _ARROWS[arrow.kind]
        lines.append(f"{arrow.source} {between} {arrow.target}")
        # The theme's own colour is left to the main path, so that it shows on a dark page too.
        if arrow.line != "ink":
            arrow_styles[f"stroke:{light(arrow.line)},stroke-width:{arrow.width * 1.4:.1f}px"].append(str(number))
    for number, (style, ids) in enumerate(node_styles.items()):
        lines += [f"classDef look{number} {style}", f"class {','.join(ids)} look{number}"]
    lines += (f"linkStyle {','.join(numbers)} {style}" for style, numbers in arrow_styles.items())
    return f"flowchart {'LR' if sketch.across else 'TB'}\n" + "".join(f"    {line}\n" for line in lines)


def _contents(sketch: Sketch, repeats: dict[str, Arrow], inside: str | None, depth: int = 0) -> Iterator[str]:
    """The nodes and the clusters that are directly in a cluster, or in none."""
    yield from (_node(node, repeats.get(node.id)) for node in sketch.nodes if node.cluster == inside)
    for cluster in sketch.clusters:
        if cluster.parent == inside:
            yield f'subgraph {cluster.id}["{_text(cluster.name)} ({_text(", ".join(cluster.notes))})"]'
            yield from (f"    {line}" for line in _contents(sketch, repeats, cluster.id, depth + 1))
            yield "end"
            fill = light(WASHES[depth % 2])
            yield f"style {cluster.id} fill:{fill},stroke:{light(cluster.line)},color:{light('ink')}"


def _in_order(sketch: Sketch) -> list[Arrow]:
    """The arrows between nodes. Mermaid's layout follows their order, and this one gives few crossings."""
    place = {node.id: number for number, node in enumerate(sketch.nodes)}
    arrows = (arrow for arrow in sketch.arrows if arrow.source != arrow.target)
    return sorted(arrows, key=lambda a: (list(_ARROWS).index(a.kind), place[a.source], place[a.target]))


def _node(node: Node, repeat: Arrow | None) -> str:
    if node.shape == "bar":
        return f"{node.id}@{{ shape: fork }}"
    lines = [node.name, *(f"({note})" for note in node.notes)]
    if repeat:
        lines += (text if text.startswith("(") else f"\u21bb {text}" for text, _ in repeat.labels)
    return node.id + _SHAPES[node.shape].format("<br>".join(map(_text, lines)))


def _text(text: str) -> str:
    """Text that Mermaid shows as it is. Even inside quotes it acts on HTML, Markdown, `%%` and `direction TB`."""
    return re.sub(r"[^\w ,()\x80-\U0010ffff]|_|(?<=direction) |(?<=^\d)\)", lambda found: f"#{ord(found[0])};", text)
