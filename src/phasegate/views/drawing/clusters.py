"""A picture of a whole tree of machines: each state that children do is opened up into a cluster.

Work enters a cluster at its fork and leaves at its join. A child's stops are not drawn, since each of them only
hands its result to the join.
"""

from collections.abc import Iterator

from attrs import evolve

from phasegate.definition.machine import COMPLETED, FAILED, Delegation, Machine
from phasegate.text.phrases import counted
from phasegate.views.drawing.sketch import FORK, JOIN, LONGEST_ROW, START, Arrow, Cluster, Journey, Node, Sketch, level


def sketch(machine: Machine, journey: Journey | None = None, all_rules: bool = False) -> Sketch:
    drawn = _opened(machine, level(machine, journey, all_rules), journey, all_rules)
    if not machine.delegations:
        return drawn
    # With COMPLETED last, Graphviz keeps a join's way to ESCALATED from crossing the way there.
    nodes = sorted(drawn.nodes, key=lambda node: node.id == COMPLETED)
    return evolve(drawn, nodes=nodes, across=_length(machine) < LONGEST_ROW)


def _length(machine: Machine) -> int:
    """About how many nodes stand in a row. A fork and its join take the room of one."""
    below = (max(map(_length, how.machines.values())) for how in machine.delegations.values())
    return len(machine.states) + bool(machine.controller) + sum(below)


def _opened(machine: Machine, drawn: Sketch, journey: Journey | None, all_rules: bool) -> Sketch:
    nodes, inner, clusters, opened = [], [], [], set()
    for node in drawn.nodes:
        if node.shape == "state" and (how := machine.delegations.get(node.name)):
            part = _cluster(machine, node, how, journey, all_rules)
            nodes += part.nodes
            inner += part.arrows
            clusters += part.clusters
            opened.add(node.id)
        else:
            nodes.append(node)
    arrows = [
        evolve(
            arrow,
            source=arrow.source + JOIN if arrow.source in opened else arrow.source,
            target=arrow.target + FORK if arrow.target in opened else arrow.target,
            back=arrow.back or (arrow.source == arrow.target and arrow.source in opened),
        )
        for arrow in drawn.arrows
    ]
    return Sketch(nodes, [*arrows, *inner], drawn.across, clusters)


def _cluster(parent: Machine, state: Node, how: Delegation, journey: Journey | None, all_rules: bool) -> Sketch:
    """What stands in a state's place."""
    shape = "bar" if how.parallel or how.each else "start"
    colour = "ink" if not journey else "faint" if state.line == "faint" else "blue"
    fork, join = (
        Node(state.id + end, "", shape, line=colour, fill=colour, main=state.main, cluster=state.id)
        for end in (FORK, JOIN)
    )
    own_limits = () if how.parallel else _own_limits(how.machines[state.name], parent)
    notes = (*state.notes, *manner(how), *own_limits)
    nodes, clusters = [fork], [Cluster(state.id, state.name, notes, state.line if journey else "grey")]
    arrows: list[Arrow] = []
    for number, (name, child) in enumerate(how.machines.items()):
        below = journey and journey.below.get((state.name, name), Journey({}, ()))
        drawn = _opened(child, level(child, below, all_rules, is_child=True), below, all_rules)
        prefix, home = f"{state.id}_c{number}_", state.id
        if how.parallel and not child.is_branch:
            home = f"{prefix}all"
            clusters.append(
                Cluster(home, name, (f"machine {child.name}", *_own_limits(child, parent)), "grey", state.id)
            )
        clusters += (
            evolve(inner, id=prefix + inner.id, parent=prefix + inner.parent if inner.parent else home)
            for inner in drawn.clusters
        )
        # Only a child in the very middle lines up with the flow, and the others spread out around it.
        is_main = state.main and 2 * number + 1 == len(how.machines)
        nodes += (
            evolve(n, id=prefix + n.id, cluster=prefix + n.cluster if n.cluster else home, main=n.main and is_main)
            for n in drawn.nodes
            if n.id != START and n.shape != "stop"
        )
        between = _arrows_between(fork, join, drawn, prefix, child.is_branch and not journey)
        arrows += (evolve(a, straight=a.straight and (is_main or not child.is_branch)) for a in between)
    return Sketch([*nodes, join], arrows, True, clusters)


def _arrows_between(fork: Node, join: Node, child: Sketch, prefix: str, is_plain: bool) -> list[Arrow]:
    """A child's arrows, with its start at the fork and its stops at the join. Those from one state are made one."""
    stops = {node.id for node in child.nodes if node.shape == "stop"}
    found: dict[tuple[str, str], Arrow] = {}
    for arrow in sorted(child.arrows, key=lambda arrow: (not arrow.taken, arrow.kind != "main")):
        if arrow.source in stops:
            continue
        labels = arrow.labels
        if arrow.target in (COMPLETED, FAILED) and is_plain:
            labels = ()
        elif arrow.target in stops - {COMPLETED, FAILED}:
            labels = tuple((f"{text}: {arrow.target}", colour) for text, colour in labels)
        source = fork.id if arrow.source == START else prefix + arrow.source
        target = join.id if arrow.target in stops else prefix + arrow.target
        first = found.get((source, target), evolve(arrow, source=source, target=target, labels=()))
        found[source, target] = evolve(first, labels=first.labels + labels, back=first.back and target != join.id)
    return list(found.values())


def _own_limits(child: Machine, parent: Machine) -> Iterator[str]:
    """The limits in which a child differs, since the picture shows the root's alone."""
    for name in ("failures", "timeouts", "stalls", "steps"):
        if (limit := getattr(child.limits, name)) != getattr(parent.limits, name):
            yield f"at most {counted(limit, name[:-1])}"


def manner(how: Delegation) -> Iterator[str]:
    """How a state's children do it, in a few words for each point."""
    lone = next(iter(how.machines.values()))
    if not (how.parallel or lone.is_branch):
        yield f"machine {lone.name}"
    if how.each:
        yield f"for each of {'.'.join(how.each)}"
    if how.parallel and how.jobs >= len(how.machines):
        yield "all at once"
    elif how.parallel or how.each:
        yield f"{how.jobs:,} at a time"
    if how.need is not None:
        yield f"{how.need:,} must complete"
