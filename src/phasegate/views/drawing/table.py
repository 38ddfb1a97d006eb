"""A machine as tables: its cells, and the rules that override them."""

import re
from collections import defaultdict
from collections.abc import Iterator

from phasegate.analysis.edges import Edge, edges_of
from phasegate.contract.outcomes import Code
from phasegate.definition.machine import Delegation, Machine
from phasegate.views.drawing.clusters import manner
from phasegate.views.drawing.sketch import Journey, tallied

_ANY = "any working state"

Table = list[list[str]]
"""Rows of text. The first has the headings."""


def tables(machine: Machine, journey: Journey | None = None, all_rules: bool = False) -> list[Table]:
    """The root's tables, with its descendants' rows under their paths, and a table of each state's children."""
    found = _tables_of(machine, journey, all_rules)
    children = list(_descendants(machine, journey, ""))
    for prefix, child, below in children:
        for table, more in zip(found, _tables_of(child, below, all_rules), strict=True):
            table += ([_with_path(prefix, child, row[0]), *row[1:]] for row in more[1:])
    levels = [("", machine), *((prefix, child) for prefix, child, _ in children)]
    rows = [[prefix + name, _done_by(how)] for prefix, m in levels for name, how in m.delegations.items()]
    return [*found, [["state", "its children"], *rows]] if rows else found


def _descendants(machine: Machine, journey: Journey | None, at: str) -> Iterator[tuple[str, Machine, Journey | None]]:
    for state, how in machine.delegations.items():
        for name, child in how.machines.items():
            prefix, below = how.prefix(at + state, name), journey and journey.below.get((state, name), Journey({}, ()))
            yield prefix if how.parallel or not child.is_branch else f"each of {prefix}", child, below
            yield from _descendants(child, below, prefix)


def _with_path(prefix: str, machine: Machine, where: str) -> str:
    return f"{prefix}*" if where == _ANY and not machine.is_branch else prefix + where


def _done_by(how: Delegation) -> str:
    return ", ".join([*(how.machines if how.parallel else ()), *manner(how)])


def _tables_of(machine: Machine, journey: Journey | None, all_rules: bool) -> list[Table]:
    taken = journey.taken if journey else {}
    edges = list(dict.fromkeys([*edges_of(machine), *taken]))
    if all_rules:
        rows = [[edge.source, edge.label, edge.rule, edge.target, f"{taken.get(edge, 0):,}"] for edge in edges]
        found = [[["state", "when", "rule", "goes to", "taken"], *rows]]
    else:
        in_cell = [edge for edge in edges if edge.label in Code.__members__]
        rest = [edge for edge in edges if edge.label not in Code.__members__]
        found = [list(_cells(machine, in_cell, journey)), list(_rules(machine, rest, journey))]
    return found if journey else [*found[:-1], [row[:-1] for row in found[-1]]]


def _cells(machine: Machine, edges: list[Edge], journey: Journey | None) -> Iterator[list[str]]:
    cells: dict[str, dict[str, list[str]]] = defaultdict(lambda: {code: [] for code in Code})
    for edge in edges:
        words = state.words_for(edge.label, edge.target) if (state := machine.states.get(edge.source)) else ""
        target = f"{edge.target}: {words}" if words else edge.target
        cells[edge.source][edge.label].append(tallied(target, journey.taken.get(edge, 0) if journey else 0))
    yield ["state", *map(str, Code)]
    yield from ([state, *map(", ".join, row.values())] for state, row in cells.items())


def _rules(machine: Machine, edges: list[Edge], journey: Journey | None) -> Iterator[list[str]]:
    """The controller's passes and the guards, each on one row. Other rules have a row only if the run took them."""
    taken = journey.taken if journey else {}
    groups = defaultdict(list)
    for edge in edges:
        if edge in taken or edge.rule not in ("overruled", "retry", "resume", "cancel", "all-skipped"):
            groups[edge.label, edge.rule, edge.target].append(edge)
    yield ["state", "when", "rule", "goes to", "taken"]
    for (label, rule, target), group in groups.items():
        sources = [edge.source for edge in group]
        where = _ANY if len(sources) > 1 and machine.states.keys() <= {*sources} else ", ".join(sources)
        counts = ", ".join(tallied(edge.source, taken[edge]) for edge in group if edge in taken)
        yield [where, label, rule, target, counts]


def markdown(machine: Machine, journey: Journey | None = None, all_rules: bool = False) -> str:
    blocks = [_markdown(table) for table in tables(machine, journey, all_rules)]
    if journey:
        blocks.append(f"The run is in {_text(journey.here[0])}. A number in brackets is how often it went that way.\n")
    return "\n".join(blocks)


def _markdown(table: Table) -> str:
    rows = [list(map(_text, row)) for row in table]
    widths = [min(40, max(3, *map(len, column))) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, row, widths))} |\n" for row in rows)


def _text(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
