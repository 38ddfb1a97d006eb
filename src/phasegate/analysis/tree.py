"""Facts about a machine together with the machines of its child runs, at every depth."""

from collections.abc import Iterator

from phasegate.definition.machine import Machine, State


def levels(machine: Machine, prefix: str = "") -> Iterator[tuple[str, Machine]]:
    """The machine and those of its child runs, parents first, each with the prefix of its states' paths."""
    yield prefix, machine
    for name, how in machine.delegations.items():
        for key, child in how.machines.items():
            yield from levels(child, how.prefix(prefix + name, key))


def most_children(machine: Machine, state: State) -> int:
    """How many runs of each of its machines one visit to a state can start."""
    return machine.limits.items if state.delegation and state.delegation.each else 1


def most_needed(machine: Machine) -> int:
    """The highest `need` at any depth. A list with so many items lets every `each` succeed."""
    return max((how.need or 1 for _, level in levels(machine) for how in level.delegations.values()), default=1)


def clashing(machine: Machine) -> Iterator[str]:
    """The path of each state in which several children at once may change the files that they share."""
    for name, how in machine.delegations.items():
        state = machine.states[name]
        if state.read_only:
            continue
        writers = sum(map(_may_change_files, how.machines.values())) * most_children(machine, state)
        if min(writers, how.jobs) > 1:
            yield name
        for key, child in how.machines.items():
            yield from (how.prefix(name, key) + path for path in clashing(child))


def _may_change_files(machine: Machine) -> bool:
    return any(
        any(map(_may_change_files, state.delegation.machines.values())) if state.delegation else state.kind != "manual"
        for state in machine.states.values()
        if not state.read_only
    )
