"""Which read-only states can hold the seal that another is judged by."""

from collections.abc import Container, Mapping
from functools import lru_cache

from phasegate.contract.outcomes import Code
from phasegate.definition.graph import reachable
from phasegate.definition.machine import Machine


@lru_cache(maxsize=256)
def sealers(machine: Machine) -> Mapping[str, tuple[str, ...]]:
    """For each read-only state, the states whose seal it can be under. It is one of them."""
    looking = {name: state for name, state in machine.states.items() if state.read_only}
    others = (state for state in machine.states.values() if not state.read_only)
    entered = {machine.initial, *(target for state in others for cell in state.on.values() for target in cell)}
    if machine.controller:
        entered |= {machine.controller.task, machine.controller.finished}

    def covered_by(first: str) -> Container[str]:
        # A state that only a resume can begin with has no say over those that it sends work back to.
        codes = tuple(Code) if first in entered else (Code.SUCCESS,)
        return reachable([first], lambda name: (t for code in codes for t in looking[name].on[code] if t in looking))

    covered = {first: covered_by(first) for first in looking}
    return {name: tuple(first for first in looking if name in covered[first]) for name in looking}


def stale_targets(machine: Machine, name: str) -> tuple[str, ...]:
    """Where rule `stale-gate` can lead from a state. Only a command may pass the files that it has changed itself."""
    return tuple(
        first for first in sealers(machine).get(name, ()) if first != name or machine.states[name].kind == "run"
    )
