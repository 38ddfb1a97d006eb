"""The runs of cases/runs.yaml, in memory, through a snapshot at every step, and through a store."""

import builtins
import json

import pytest
import yaml

from phasegate import Run, load_machine
from phasegate.runtime.replay import replay

from support import CASES, sample

RUNS = yaml.safe_load((CASES / "runs.yaml").read_text())


def take(run, given, extra):
    if given == "RESUME":
        return run.resume("Go on.")
    if given == "INVALID":
        return run.report("All done!")
    if given.endswith("Error"):
        return run.fault(getattr(builtins, given)("It broke."))
    return run.report(sample(given) | extra)


@pytest.mark.parametrize("keeping", ["memory", "snapshot", "store"])
@pytest.mark.parametrize("case", RUNS, ids=lambda case: case["name"])
def test_a_shared_run_goes_as_written(case, keeping, store):
    machine = load_machine("standard")
    run = Run.start(machine, goal="Export to CSV", store=store if keeping == "store" else None)
    for given, state, *rest in case["steps"]:
        decision = take(run, given, rest[1] if len(rest) > 1 else {})
        assert run.state == state
        if rest:
            assert (decision.rule, decision.target) == (rest[0], state)
        if keeping == "snapshot":
            run = Run.restore(machine, json.loads(json.dumps(run.snapshot())))
        elif keeping == "store":
            run = Run.open(store, run.id)
    assert run.exit_code == case.get("exit")
    if keeping == "store":
        assert replay(store, run.id).finding is None
