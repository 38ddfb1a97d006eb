"""The figures of a run together with its descendants. Each step is counted once, in the run that did it."""

from collections import Counter, defaultdict

from attrs import evolve

from phasegate.contract.outcomes import Code
from phasegate.engine.metrics import Metrics, Tally
from phasegate.runtime.live import LiveTree
from phasegate.tree.node import Node
from phasegate.tree.totals import uncollected


def metrics_of(live: LiveTree, top: Node) -> Metrics:
    """Cost and tokens need no adding up here, since a run's trail collects its children's."""
    now, below = live.clock.now(), uncollected(live.tree, top)
    own = live.tally(top).metrics(top.position, now, below)
    own = evolve(own, time_worked=time_worked(top, live.tally(top)))
    if not top.machine.has_children:
        return own
    by_state: dict[str, Counter[str]] = defaultdict(Counter)
    in_state: dict[str, float] = defaultdict(float)
    worked: dict[str, float] = defaultdict(float)
    retries = overruled = 0
    for run in (top, *live.descendants(top)):
        part = live.tally(run).metrics(run.position, now)
        retries, overruled = retries + part.retries, overruled + part.overruled
        for state in part.time_in_state | part.by_state:
            if _only_waits_for_children(run, state):
                continue
            path = run.path_of(state).removeprefix(top.path_of(""))
            in_state[path] += part.time_in_state.get(state, 0)
            if state in part.by_state:
                by_state[path].update(part.by_state[state])
        for state, seconds in time_worked(run, live.tally(run)).items():
            worked[run.path_of(state).removeprefix(top.path_of(""))] += seconds
    by_code = {code.value: sum(counts[code] for counts in by_state.values()) for code in Code}
    steps = sum(by_code.values())
    return evolve(
        own,
        steps=steps,
        by_code=by_code,
        by_state={state: dict(counts) for state, counts in by_state.items()},
        retries=retries,
        overruled=overruled,
        time_in_state=dict(in_state),
        time_worked=dict(worked),
        success_rate=by_code[Code.SUCCESS] / steps if steps else None,
    )


def time_worked(run: Node, tally: Tally) -> dict[str, float]:
    """The run's own part. A manual state has none, though its deadline ends it as if it were an attempt."""
    waits = {name for name, state in run.machine.states.items() if state.kind in ("manual", "children")}
    return {state: seconds for state, seconds in tally.worked.items() if state not in waits}


def _only_waits_for_children(run: Node, state: str) -> bool:
    """Such a state's time is its children's, and its outcome is only their join."""
    return state in run.machine.delegations or (run.machine.has_backlog and state not in run.machine.states)
