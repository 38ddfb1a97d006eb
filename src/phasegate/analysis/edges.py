"""The compiled rules as edges between states. The diagrams and the bounds are all read from these."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from phasegate.contract.outcomes import Code
from phasegate.contract.scans import FILES_CHANGED, STALE_GATE
from phasegate.contract.trail import Entry
from phasegate.definition.machine import Machine
from phasegate.engine.guards import always
from phasegate.engine.rules import Rule, rules_of

CELL_RULES = ("table", "overruled", STALE_GATE)
"""The rules that follow a cell, or a seal. The other rules of a code override it."""

JOINED = (Code.SUCCESS, Code.FAILURE)
"""The only codes that a state can end with when child runs do its work."""

_LIMITS = {"failure-limit": "failures", "timeout-limit": "timeouts", "stall-limit": "stalls", "step-limit": "steps"}
_LABELS = {
    "failure-limit": "{}x FAILURE",
    "timeout-limit": "{}x TIMEOUT",
    "stall-limit": "{}x stalled PARTIAL",
    "step-limit": "{} steps",
    "blocking-error": "open P1 error",
    "missing": "MISSING",
    "retries-exhausted": "no retry left",
    "permanent-fault": "permanent fault",
    "fallback": "fallback takes over",
    "cost-limit": "budget spent",
    "token-limit": "tokens used up",
    "time-limit": "time is up",
    "child-stopped": "child {target}",
    "overruled": "overruled SUCCESS",
    STALE_GATE: "files changed",
    FILES_CHANGED: "edited before approval",
    "unreviewed": "unreviewed concern",
    "open-errors": "open P1 or P2 error",
    "all-skipped": "all tasks skipped",
}
"""Each rule in a few words, in the order in which they are listed."""


class Edge(NamedTuple):
    source: str
    target: str
    rule: str
    label: str
    """When it is taken, in a few words."""


def live_rules(machine: Machine) -> Iterator[Rule]:
    """The rules that can fire: all but those that come after a rule that always holds."""
    settled = set()
    for rule in rules_of(machine):
        if (place := (rule.trigger, rule.source, rule.cell)) not in settled:
            yield rule
        if rule.guard is always:
            settled.add(place)


def limit_of(machine: Machine, rule: str) -> int | None:
    """The count at which a rule holds, if it is one that counts."""
    return getattr(machine.limits, _LIMITS[rule]) if rule in _LIMITS else None


def edges_of(machine: Machine) -> list[Edge]:
    edges = dict.fromkeys(
        _edge(machine, str(rule.source), rule.target, rule.name, rule.trigger, limit_of(machine, rule.name))
        for rule in live_rules(machine)
    )
    places = {rule: place for place, rule in enumerate(["table", *_LABELS])}
    return sorted(edges, key=lambda edge: places.get(edge.rule, len(places)))


def edges_taken(machine: Machine, trail: Iterable[Entry]) -> Counter[Edge]:
    """How often a run took each edge. A limit is named as it stood then, since a resume can change the machine."""
    return Counter(
        _edge(machine, entry.source, entry.target, entry.rule, entry.code or "", count_of(entry))
        for entry in trail
        if entry.source and entry.target and entry.rule
    )


def count_of(entry: Entry) -> int | None:
    """The counter that the entry's rule looked at."""
    return {"stall-limit": entry.stalls, "step-limit": entry.steps}.get(entry.rule or "", entry.streak)


def _edge(machine: Machine, source: str, target: str, rule: str, trigger: str, count: int | None) -> Edge:
    controller = machine.controller
    if rule != "table":
        label = _LABELS.get(rule, rule).format(count, target=target)
    elif controller and source == controller.name and trigger == Code.SUCCESS:
        label = "next task" if target == controller.task else "no task left"
    else:
        label = str(trigger)
    return Edge(source, target, rule, label)
