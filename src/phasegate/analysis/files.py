"""What the keys that judge the work mean for a machine: which gates are sealed, and what to warn of."""

from collections.abc import Iterator

from phasegate.contract.outcomes import Code
from phasegate.definition.gates import graph_of
from phasegate.definition.graph import reachable
from phasegate.definition.machine import COMPLETED, Machine


def writers_after(machine: Machine, name: str) -> list[str]:
    """The first states that may change files between a read-only state's SUCCESS and the end of its task."""
    graph = graph_of(machine)
    ends = (COMPLETED, graph.controller)

    def onward(state: str) -> tuple[str, ...]:
        return machine.states[state].on[Code.SUCCESS] if state in machine.states else ()

    def looking(state: str) -> tuple[str, ...]:
        return onward(state) if state in machine.states and machine.states[state].read_only else ()

    def without_it(state: str) -> tuple[str, ...]:
        return () if state == name else onward(state)

    writers = (state for state in reachable([name], looking) if onward(state) and not machine.states[state].read_only)
    return [state for state in writers if any(end in reachable([state], without_it) for end in ends)]


def sealed_gates(machine: Machine) -> list[str]:
    """The gates that are sure to have passed exactly the files that their task, or their run, ends on."""
    return [gate for gate in machine.gates if machine.states[gate].read_only and not writers_after(machine, gate)]


UNSEEN_TESTS = "A deleted test will go unseen. Have TEST write a report to $PHASEGATE_JUNIT, and add `keep_tests`."


def misses_lost_tests(machine: Machine) -> bool:
    """Whether it has the TEST command that `init` writes for a runner whose report it cannot ask for."""
    test = machine.states.get("TEST")
    is_gate = test and test.kind == "run" and test.read_only and machine.protections
    return bool(is_gate) and not any(state.keep_tests for state in machine.paths().values())


def file_warnings(machine: Machine, prefix: str = "") -> Iterator[str]:
    if misses_lost_tests(machine):
        yield UNSEEN_TESTS[0].lower() + UNSEEN_TESTS[1:]
    for name, state in machine.states.items():
        if state.read_only and name in machine.gates and (writers := writers_after(machine, name)):
            after = " and ".join(prefix + writer for writer in writers)
            yield (
                f"{after} may change files after the gate {prefix}{name} has passed them, and they are not tested "
                "again. Add `read_only: true` there, or put it before the gate."
            )
        if state.keep_tests and machine.is_branch:
            yield (
                f"the baseline of {prefix}{name} cannot be taken before the work, since a branch starts after it. "
                "Give `keep_tests` to a state of its own."
            )
