"""What a picture of a machine shows, whatever it is drawn with.

Every working state has the same guards, and most repeat on PARTIAL and TIMEOUT. Drawn state by state they would bury
the flow, so they are drawn once, from a node that stands for any working state. An edge that a run took is always
drawn from the state that it left.
"""

from __future__ import annotations

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from attrs import evolve, field, frozen

from phasegate.analysis.edges import CELL_RULES, Edge, edges_of
from phasegate.contract.outcomes import Code
from phasegate.definition.gates import graph_of
from phasegate.definition.machine import CANCELLED, COMPLETED, ESCALATED, FAILED, HALTED, STOPS, Machine
from phasegate.text.phrases import counted, one_line

START, ANY = "start", "any_state"
"""The ids of the nodes that are no states. A state's id is in upper case, or like `s1`."""

FORK, JOIN = "_fork", "_join"
"""What follows a state's id in those of its fork and its join."""

COLOURS = {
    "paper": ("#ffffff", "#161a20"),
    "ink": ("#1c2430", "#e7ebf0"),
    "grey": ("#5b6675", "#9ba6b4"),
    "faint": ("#c2c9d2", "#48515d"),
    "grey-wash": ("#f3f5f8", "#20262e"),
    "frame-wash": ("#f6f9ff", "#19202b"),
    "blue": ("#1d5bd0", "#79adff"),
    "blue-wash": ("#e8f0fe", "#172a47"),
    "green": ("#17723b", "#5fd08a"),
    "green-wash": ("#e2f5e8", "#14301f"),
    "red": ("#bb2a2a", "#ff8e85"),
    "red-wash": ("#fdeaea", "#3c1b1c"),
    "amber": ("#935400", "#f2b552"),
    "amber-wash": ("#fdf0d8", "#372910"),
    "violet": ("#6b3fc4", "#bfa3ff"),
    "violet-wash": ("#f0eafd", "#2a2144"),
}
"""Each colour on a light page and on a dark one."""

WASHES = ("frame-wash", "paper")
"""What fills a cluster, by turns as they nest."""

TONES = {COMPLETED: "green", FAILED: "red", ESCALATED: "amber", HALTED: "violet", CANCELLED: "grey"}

_RARE = ("retry", "fallback", "resume", "cancel", "all-skipped")
LONGEST_ROW = 7
_LONGEST_LINE = 22


@frozen
class Journey:
    """Where a run has been."""

    taken: Mapping[Edge, int]
    here: tuple[str, ...]
    """The state that it is in. Several children of one kind can be in several."""
    below: Mapping[tuple[str, str], Journey] = field(factory=dict)
    """Where its children have been, by the state that they did and the name of their machine there."""
    who: Mapping[str, str] = field(factory=dict)
    """Which tasks or items are in each state, where several runs share the picture."""


@frozen
class Node:
    id: str
    name: str
    shape: str
    """`start`, `state`, `controller`, `stop`, `any`, or `bar` for a fork or a join."""
    notes: tuple[str, ...] = ()
    line: str = "grey"
    fill: str = "paper"
    text: str = "ink"
    width: float = 1.2
    main: bool = False
    here: bool = False
    cluster: str | None = None


@frozen
class Cluster:
    """A frame around the children of a state, or around a branch's machine."""

    id: str
    name: str
    notes: tuple[str, ...]
    line: str
    parent: str | None = None


@frozen
class Arrow:
    source: str
    target: str
    labels: tuple[tuple[str, str], ...]
    """Each line of its label, and that line's colour."""
    kind: str
    """`main`, `plain` or `guard`."""
    line: str
    width: float
    taken: bool
    straight: bool = False
    back: bool = False
    """Whether it is laid out against the direction of the picture."""


@frozen
class Sketch:
    nodes: list[Node]
    arrows: list[Arrow]
    across: bool
    """Whether the main path is short enough to run from left to right."""
    clusters: list[Cluster] = field(factory=list)


def light(colour: str) -> str:
    return COLOURS[colour][0]


def level(machine: Machine, journey: Journey | None, all_rules: bool, *, is_child: bool = False) -> Sketch:
    """One machine, with a node for each state. In a child, the edges that every state has are left to the root."""
    taken = journey.taken if journey else {}
    edges = [edge for edge in edges_of(machine) if all_rules or _is_usual(machine, edge)]
    if not all_rules:
        edges = [edge for edge in edges if not (is_child and _goes_without_saying(edge))]
    own, shared = (edges, []) if all_rules or is_child else _fold(machine, edges)
    own = list(dict.fromkeys([*own, *taken]))
    path = _main_path(machine)
    met = [*path, *(name for edge in own for name in edge[:2]), *(edge.target for edge in shared if edge.target)]
    names = list(dict.fromkeys([*met, *(journey.here if journey else ())]))
    ids = {name: name if re.fullmatch("[A-Z][A-Z0-9_]*", name) else f"s{n}" for n, name in enumerate(names, 1)}
    been = {*(journey.here if journey else ()), *(name for edge in taken for name in edge[:2])}

    nodes = [Node(START, "", "start", fill="ink", line="ink", main=True)]
    nodes += (_node(machine, ids[name], name, name in path, journey, name in been) for name in names)
    first = "blue" if been else "faint" if journey else "ink"
    arrows = [Arrow(START, ids[machine.initial], (), "main", first, 1.1 if first == "faint" else 2.2, bool(been), True)]
    first_to_fail = min((path.get(edge.source, 0) for edge in own if edge.target == FAILED), default=0)
    # One stop goes before the node for any state, if no other edge needs it further on.
    needed = {edge.target for edge in own if edge.rule != "child-stopped"}
    before = next((stop for stop in (HALTED, ESCALATED) if shared and stop not in needed), None)
    for (source, target), group in _parallel(own).items():
        forward = any(edge.label in (Code.SUCCESS, "next task", "no task left") for edge in group)
        main = forward and source in path and target in path and source != target
        place = path.get(source, -1)
        # FAILED sits between the states that lead to it, which keeps their edges short.
        back = place > first_to_fail + 1 if target == FAILED else source in STOPS and target not in STOPS
        arrow = _with_words(_arrow(ids[source], ids[target], group, journey, main), group, machine)
        arrows.append(evolve(arrow, straight=main and path[target] > place, back=back or target == before))
    if shared:
        nodes.append(Node(ANY, "any working state", "any", text="grey"))
    for (_, target), group in _parallel(shared).items():
        labels = [*_in_lines([edge.label for edge in group]), *([] if target else ["(the same state again)"])]
        arrow = _arrow(ANY, ids.get(target, ANY), [Edge("", target, "", label) for label in labels], journey)
        arrows.append(evolve(arrow, straight=bool(target), back=target == before))
    return Sketch(nodes, arrows, len(path) <= LONGEST_ROW)


def _is_usual(machine: Machine, edge: Edge) -> bool:
    if edge.rule != "overruled":
        return edge.rule not in _RARE
    state = machine.states[edge.source]
    return (
        bool(state.verify or state.verify_deliverables or state.must_change)
        and edge.target not in state.on[Code.FAILURE]
    )


def _goes_without_saying(edge: Edge) -> bool:
    repeats = edge.source == edge.target and edge.label in (Code.PARTIAL, Code.TIMEOUT)
    return repeats or edge.rule not in CELL_RULES


def _fold(machine: Machine, edges: list[Edge]) -> tuple[list[Edge], list[Edge]]:
    """The edges to draw from their own states, and those to draw once. An empty target is the same state again."""

    def likeness(edge: Edge) -> tuple[str, str] | None:
        if edge.rule == "child-stopped":
            return None
        if edge.source == edge.target:
            return ("", edge.label) if edge.label in (Code.PARTIAL, Code.TIMEOUT) else None
        return (edge.target, edge.label) if edge.rule not in CELL_RULES or edge.label == Code.MISSING else None

    sources = defaultdict(set)
    for edge in edges:
        sources[likeness(edge)].add(edge.source)
    shared = {}
    for like, states in sources.items():
        if like and len(states) > max(1, len(machine.states) / 2):
            others = [name for name in machine.states if name not in states]
            named = ", ".join(others) if len(others) <= 2 else counted(len(others), "state")
            shared[like] = Edge("", like[0], "", f"{like[1]} (not in {named})" if others else like[1])
    return [edge for edge in edges if likeness(edge) not in shared], list(shared.values())


def _in_lines(labels: list[str]) -> list[str]:
    lines = labels[:1]
    for label in labels[1:]:
        lines[-1:] = [f"{lines[-1]}, {label}"] if len(lines[-1] + label) <= _LONGEST_LINE else [f"{lines[-1]},", label]
    return lines


def _main_path(machine: Machine) -> dict[str, int]:
    path = graph_of(machine).main_path
    return {**path, COMPLETED: len(path)}


def _parallel(edges: list[Edge]) -> dict[tuple[str, str], list[Edge]]:
    groups = defaultdict(list)
    for edge in edges:
        groups[edge.source, edge.target].append(edge)
    return groups


def _node(machine: Machine, id: str, name: str, main: bool, journey: Journey | None, been: bool) -> Node:
    here, idle = bool(journey and name in journey.here), bool(journey and not been)
    notes = (*_notes(machine, name), *([journey.who.get(name, "the run is here")] if journey and here else []))
    controls = machine.controller and machine.controller.name == name
    shape = "stop" if name in STOPS else "controller" if controls else "state"
    tone = TONES.get(name, "blue")
    if here:
        return Node(id, name, shape, notes, tone, tone, "paper", 2.2, main, here)
    if idle:
        return Node(id, name, shape, notes, "faint", "paper", "grey", main=main)
    if name in STOPS or journey:
        return Node(id, name, shape, notes, tone, f"{tone}-wash", tone if name in STOPS else "ink", main=main)
    return Node(id, name, shape, notes, "ink", "grey-wash", "ink", 2.4 if name in machine.gates else 1.2, main)


def _notes(machine: Machine, name: str) -> Iterator[str]:
    if state := machine.states.get(name):
        marks = {
            "gate": name in machine.gates,
            "command": state.kind == "run",
            "person": state.kind == "manual",
            "verified": state.verify or state.verify_deliverables,
        }
        if any(marks.values()):
            yield ", ".join(mark for mark, holds in marks.items() if holds)
        if keys := [key for key in state.file_keys if key != "protect" or state.has_own_protect]:
            yield ", ".join(keys)
    elif name not in STOPS and not (machine.controller and machine.controller.name == name):
        yield "not in this machine"


def _arrow(source: str, target: str, edges: list[Edge], journey: Journey | None, main: bool = False) -> Arrow:
    counts: Counter[str] = Counter()
    for edge in edges:
        counts[edge.label] += journey.taken.get(edge, 0) if journey else 0
    kind = "main" if main else "plain" if any(edge.rule in CELL_RULES for edge in edges) else "guard"
    if journey and counts.total():
        line = text = TONES.get(target, "blue")
    elif journey:
        line, text = "faint", "grey"
    else:
        line = text = "ink" if main else TONES.get(target, "red" if Code.FAILURE in counts else "grey")
    labels = tuple((tallied(label, count), text if count or not journey else "grey") for label, count in counts.items())
    return Arrow(source, target, labels, kind, line, 2.2 if counts.total() or main else 1.1, counts.total() > 0)


def _with_words(arrow: Arrow, edges: list[Edge], machine: Machine) -> Arrow:
    """Under each code, what the machine says of when this target is picked."""
    labels = []
    for code, (text, colour) in zip(dict.fromkeys(edge.label for edge in edges), arrow.labels, strict=True):
        state = machine.states.get(edges[0].source)
        words = state.words_for(code, edges[0].target) if state else ""
        lines = textwrap.wrap(f"[{one_line(words, 120)}]", _LONGEST_LINE, break_long_words=False) if words else []
        labels += [(line, colour) for line in (text, *lines)]
    return evolve(arrow, labels=tuple(labels))


def tallied(label: str, count: int) -> str:
    """A label, with how often a run took its edge."""
    return f"{label} ({count:,})" if count else label
