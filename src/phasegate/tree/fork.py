"""Make a fork: a new run whose trail begins with a copy of another's, up to just before one of its steps.

The copy is decided again under the new id, so the fork needs nothing of its origin afterwards, and replays as any run
does. What a copied entry cost moves from `usage` to `inherited`, where a replay finds it and no sum does.
"""

from collections.abc import Callable, Sequence

from attrs import evolve

from phasegate.contract.clock import Now
from phasegate.contract.events import Fork
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.outcomes import Code
from phasegate.contract.trail import Entry, Kind
from phasegate.definition import gates
from phasegate.definition.machine import Machine
from phasegate.engine import decide
from phasegate.engine.entries import event_of
from phasegate.tree.apply import Advanced, apply
from phasegate.tree.change import Change, Commit
from phasegate.tree.node import Node
from phasegate.tree.tree import Tree

_BEFORE_ANY_WORK = (Kind.NOTE, Kind.LOOK, Kind.RESUME, Kind.FORK)


def copied(
    origin: Node, trail: Sequence[Entry], step: int, run_id: str, machines: Callable[[str], Machine]
) -> list[Commit]:
    """The commits that take a new run to where the origin stood just before it began that step."""
    first, machine = trail[0], machines(trail[0].machine or "")
    at, entries = decide.start(machine, run_id, first.tasks or 0, first.at, None, first.rules or 1)
    commits: list[Commit] = []
    tasks = tuple(origin.tasks)  # Read now, since the origin may be deleted first.
    while True:
        before = commits[-1].after if commits else None
        run = Node(machine, origin.assignment, at, tasks if at.plan.total else ())
        commits.append(Commit(before, run, [_copy(entry, run_id) for entry in trail[at.seq - len(entries) : at.seq]]))
        entry = trail[at.seq] if at.seq < len(trail) else None
        if at.step == step and at.state in machine.states and not (entry and entry.kind in _BEFORE_ANY_WORK):
            return commits
        if entry is None or at.step > step:
            raise InvalidArgument(f"The run {origin.id} has had no step {step}.", "`phasegate log` shows its steps.")
        machine = machines(entry.machine) if entry.machine else machine
        at, entries = decide.decide(machine, at, event_of(entry), entry.at, entry.rules or at.rules)


def _copy(entry: Entry, run_id: str) -> Entry:
    """The logs stay with the origin."""
    return evolve(entry, run_id=run_id, usage=None, inherited=entry.usage or entry.inherited, unpriced=False, log=None)


def forked(commits: Sequence[Commit], event: Fork, machine: Machine, empty: Tree, now: Now) -> Change:
    """The start of the fork, as one change. `empty` has its id, and how its host runs it."""
    run = commits[-1].after
    if machine != run.machine:
        trail = [entry for commit in commits for entry in commit.entries]
        require_fit(run, machine, trail, "the fork", "Fork from an earlier step, or start a new run.")
    change = Change(evolve(empty, started=now.time).with_nodes([run], version=run.position.seq), now)
    change.decide(run.id, event, machine)
    moves = apply(change.tree, run.id, Advanced(), now)
    return Change(moves.tree, now, 0, [*commits, *change.commits, *moves.commits], change.notices + moves.notices)


def require_fit(run: Node, machine: Machine, trail: Sequence[Entry], subject: str, remedy: str) -> None:
    """Refuse another machine that has no place for the run, or in which it could finish without passing a gate."""
    graph, plan = gates.graph_of(machine), run.position.plan
    if run.state not in machine.states:
        raise InvalidArgument(f"The machine {machine.name} has no working state {run.state}.", remedy)
    if (run.state in graph.task_loop) != bool(plan.current) or (plan.total and not machine.controller):
        raise InvalidArgument(f"The machine {machine.name} does the tasks elsewhere than this run did.", remedy)
    for gate in dict.fromkeys((*machine.gates, *run.machine.gates)):
        of_a_task = gate in (graph if gate in machine.states else gates.graph_of(run.machine)).task_loop
        if of_a_task and not plan.current and (not plan.started or gate in run.machine.gates):
            continue  # The tasks are all to come, or have all been through it.
        own = (entry for entry in trail if not of_a_task or entry.task == plan.started)
        # A person who resumes in another state sends the work back, as a FAILURE does.
        moves = [(e.source or "", e.code or Code.FAILURE, e.target or "") for e in own if e.outcome or e.to]
        if way := gates.way_around_after(graph, gate, moves, run.state, in_a_task=of_a_task):
            raise InvalidArgument(f"With the machine {machine.name}, {subject} would skip {gate}: {way}.", remedy)
