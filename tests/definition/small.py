"""The smallest machines, and the faults of one that does not load."""

import pytest

from phasegate import MachineError, load_machine

ON = {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}
CHILD = {"states": {"C": {"on": ON}}}


def one(**state):
    return {"states": {"A": {"on": ON, **state}}}


def faults(machine):
    with pytest.raises(MachineError) as refused:
        load_machine(machine)
    return refused.value.problems
