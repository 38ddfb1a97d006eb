"""The shared scenarios, those of trees too, come to the same decisions in each kind of store, and replay from it."""

import pytest

from phasegate import Run, drive, load_machine
from phasegate.runtime.replay import replay_in
from phasegate.runtime.run import live_of

from scenarios import GOAL, SCENARIOS, TREE_SCENARIOS


@pytest.mark.parametrize("scenario", [*SCENARIOS, *TREE_SCENARIOS], ids=lambda scenario: scenario.name)
@pytest.mark.parametrize("kind", ["memory", "store", "postgres_store"])
def test_a_scenario_is_stored_whole_and_replays(request, kind, scenario, here):
    store = None if kind == "memory" else request.getfixturevalue(kind)
    scenario.prepare(here)
    machine, replies = load_machine(scenario.machine), iter(scenario.sent)
    handlers = {path: lambda _: next(replies) for path, state in machine.paths().items() if state.kind == "agent"}
    run = drive(Run.start(machine, goal=GOAL, tasks=scenario.tasks, store=store), handlers)
    if scenario.note:
        run = Run.open(store, run.id) if store else run
        run.resume(scenario.note)
        drive(run, handlers)
    run = Run.open(store, run.id) if store else run
    scenario.assert_played(run.trail)
    assert (run.state, run.exit_code) == (scenario.state, scenario.exit_code)
    assert replay_in(live_of(run).backend, run.id).finding is None
