"""A run and its descendants as the root's workflow holds them. Every change to them goes through here."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from attrs import evolve
from temporalio import workflow

from phasegate.adapters.temporal import limits
from phasegate.adapters.temporal.messages import Act, Ancestor, Call, Job, Looked, Saved, queue_of, size_of
from phasegate.contract.events import Cancel, Checkpoint, Event, Result, Spend, Usage
from phasegate.contract.exceptions import InvalidArgument, RunStopped
from phasegate.contract.faults import TransientError, classify
from phasegate.contract.trail import Entry
from phasegate.definition.machine import STOPS, Machine, machine_from_text
from phasegate.engine import decide
from phasegate.engine.actions import Action
from phasegate.engine.position import Position
from phasegate.engine.watching import wants_look
from phasegate.runtime import snapshots
from phasegate.runtime.children import acts, tending, tree
from phasegate.runtime.children.delegates import machine_for
from phasegate.runtime.file_looks import must_look
from phasegate.runtime.live import LiveRun
from phasegate.storage.snapshot import Snapshot, data_of


class _Clock:
    def now(self) -> float:
        return workflow.time()

    def sleep(self, seconds: float) -> None:
        raise RuntimeError("A workflow waits on timers.")


class HeldTree:
    def __init__(self, saved: Saved) -> None:
        self.entries: list[Entry] = []
        """The entries that the whole tree has made in this execution, in order."""
        self.before = saved.count
        """How many the earlier executions made."""
        if saved.position is None:
            machine = machine_from_text(saved.machine, saved.name)
            saved.position, self.entries = decide.start(
                machine, saved.id, len(saved.tasks), workflow.time(), rules=saved.rules
            )
        self.root, self.duties = saved.live(_Clock(), lambda journal: journal.trail.extend(self.entries)), saved.duties
        self.root.listeners, self.root.has_workers = (self.entries.append, self._notify), True
        self.machines = {self.root.machine.digest: self.root.machine}
        """The machines that the root has followed in this execution."""
        self.joins: list[LiveRun] = []
        """The runs whose children are to be joined, or whose files are to be looked at."""
        self.stops: list[tuple[Machine, Call]] = []
        """The root's stops, and the calls of its `notify`, that a worker has yet to see to."""
        self.verifying: set[LiveRun] = set()
        """The runs with a report that a worker is verifying."""
        self._looked: dict[LiveRun, int] = {}
        """Where each run stood after a worker last looked at its files."""
        self._sizes: dict[LiveRun, tuple[int, int]] = {}
        for entry in self.entries:
            self._notify(entry)
        if self.root.machine.has_children or self.root.machine.watches:
            self._change(lambda: None)

    @property
    def count(self) -> int:
        return self.before + len(self.entries)

    def member(self, run_id: str | None) -> LiveRun:
        if run := self.root.member(run_id or self.root.position.run_id):
            return run
        raise RunStopped(f"The tree has gone on from the child run {run_id}.", "Act on its root.")

    def is_busy(self) -> bool:
        """Whether the tree will move on without a person."""
        owed = (self.is_with_a_worker(id) or self.member(id).position.state in STOPS for id in self.duties)
        return (
            bool(self.stops or self.verifying or self.joins)
            or any(owed)
            or any(map(self.is_at_work, tree.ready(self.root)))
        )

    def is_at_work(self, run: LiveRun) -> bool:
        """Whether the workers have the run's step, so that it takes no report."""
        is_stopping = run is self.root and any(call.activity == "stopped" for _, call in self.stops)
        return is_stopping or run in self.verifying or must_look(run) or tree.action_for(run) is not Action.IDLE

    def needs_look(self, run: LiveRun) -> bool:
        """Whether a worker is to look at the files before the run's next piece of work."""
        if not wants_look(run.machine, run.position) or self.is_with_a_worker(run.position.run_id):
            return False
        return must_look(run) or self._looked.get(run) != run.position.seq

    def next_look(self) -> LiveRun | None:
        runs = (*self.joins, *tree.ready(self.root)) if self.root.machine.watches else ()
        return next((run for run in runs if self.needs_look(run) and not self.has_ending_children(run)), None)

    def take_look(self, run: LiveRun, looked: Looked) -> None:
        if event := looked.look or looked.fault:
            self.apply(run, event)
        if not looked.fault:
            self._looked[run] = run.position.seq

    def is_with_a_worker(self, run_id: str) -> bool:
        """Whether a child's workflow has an order that it has yet to answer."""
        duty = self.duties.get(run_id)
        return duty is not None and (duty.is_ending or duty.progress is not None)

    def has_ending_children(self, run: LiveRun) -> bool:
        """Whether a descendant that has stopped may still have a command running."""
        below = f"{run.position.run_id}/"
        return any(duty.is_ending and run_id.startswith(below) for run_id, duty in self.duties.items())

    def apply(self, run: LiveRun, event: Event) -> None:
        self._change(partial(run.apply, event), run, is_result=isinstance(event, Result))

    def conclude(self, run: LiveRun, result: Result) -> None:
        """Take what a worker made of an attempt, or of a join."""
        if run in self.joins:
            self._change(partial(tending.route, run, self.fitted(run, result)), run, is_result=True)
        else:
            self.apply(run, self.fitted(run, result))

    def spend(self, run_id: str, usage: Usage | None, checkpoint: str | None = None) -> None:
        """Count what an attempt had used, though the run got no result from it."""
        if usage and workflow.patched("count-cut-off"):
            # A parent that has left its children behind takes no more from them, so then it is charged itself.
            runs = {run.position.run_id: run for run in tree.unfinished(self.root)}
            run = runs[max((id for id in runs if f"{run_id}/".startswith(f"{id}/")), key=len)]
            if checkpoint and run is runs.get(run_id) and run.position.state not in STOPS:
                self.apply(run, Checkpoint(checkpoint))  # The usage may halt the run before the next start records it.
            self.apply(run, Spend(usage))

    def let_go(self, run: LiveRun) -> None:
        """Take note that a worker was lost. An attempt counts that when it begins again, and a join as a fault."""
        run.began = False
        if run in self.joins:
            self.apply(run, Result(classify(TransientError("No worker finished checking the join."))))
        else:
            self._change(lambda: None)

    def cancel(self, run: LiveRun, event: Cancel) -> None:
        self._change(partial(acts.cancel, run, event))

    def act(self, act: Act) -> None:
        run = self.member(act.run)
        if act.resume:
            self.root.handled = act.handled
            mended = machine_from_text(act.machine, act.name) if act.machine else None
            self._change(partial(acts.resume, run, act.resume, mended))
            self.machines[self.root.machine.digest] = self.root.machine
        elif act.cancel:
            self.cancel(run, act.cancel)
        elif act.result:
            self.apply(run, act.result)

    def _change(self, change: Callable[[], object], run: LiveRun | None = None, *, is_result: bool = False) -> None:
        root, before = self.root, self.root.position
        # An attempt that no worker finished may have left a command running, and its files.
        unfinished = (before.attempts.starts or root in self.verifying) and not is_result
        change()
        self.joins = tending.tend(root)
        for moved in (run or root).lineage:
            self.free_room(moved.position)
        if root.position.stop and root.position.stop is not before.stop and (root.machine.on_stop or unfinished):
            self.stops.append((root.machine, self.call("stopped", root)))

    def _notify(self, entry: Entry) -> None:
        run = self.root.member(entry.run_id) if self.root.machine.notify else None
        if run and entry.target == run.position.state and run.is_notified_of(entry):
            self.stops.append((self.root.machine, self.call("notify", run)))

    def free_room(self, position: Position) -> None:
        """Stop carrying the text of closed errors. The trail still has it."""
        # A history without the patch may hold a report that was rejected for want of this room, and must replay so.
        if (ledger := position.ledger.compacted()) != position.ledger and workflow.patched("compact-ledger"):
            position.ledger = ledger

    @property
    def queue(self) -> str:
        return queue_of(workflow.info().task_queue, self.root.machine.digest)

    def call(self, activity: str, run: LiveRun, result: Result | None = None) -> Call:
        *above, own = (Ancestor(snapshots.own_assignment(each), each.position) for each in run.lineage)
        task, handled = run.position.plan.current, run.path_of(run.position.state) in self.root.handled
        job = Job(own.brief, own.position, run.task(task) if task else None, handled, result, tuple(above))
        return Call(activity, self.queue, job)

    def join_call(self, run: LiveRun) -> Call:
        """The joined outcome is checked by a worker, like any other."""
        joined = tending.joined(run)
        assert joined
        return self.call("attempt", run, limits.sendable(joined))

    def saved(self) -> Saved:
        root, runs = self.root, tree.unfinished(self.root) if self.root.machine.has_children else []
        return evolve(
            self._saved_root(),
            children=[data_of(child) for child in _carried_below(root)],
            duties=self.duties,
            clocks={run.position.run_id: run.began_at for run in runs if run.began_at is not None},
        )

    def _saved_root(self) -> Saved:
        root = self.root
        return Saved(
            id=root.position.run_id,
            machine=root.machine.text,
            brief=root.assignment,
            tasks=list(root.journal.tasks()),
            handled=tuple(root.handled),
            position=root.position,
            tally=root.tally(),
            name=root.machine.name,
            below=self.count - root.position.seq,
            rules=root.rules,
        )

    def check(self, act: Act) -> None:
        """Raise if the act would be refused."""
        trial = _Trial(self.saved())
        trial.act(act)
        if act.resume:
            limits.require_room(trial.saved(), limits.RESUMED)
            _require_known_machines(trial.root)

    def fitted(self, run: LiveRun, result: Result) -> Result:
        """The result, or a rejection if the workflow could not carry it."""
        if run.parent and run not in self.joins:
            # A trial on a copy of the whole tree would make each child's step cost as much as all the children.
            after = decide.decide(run.machine, run.position, result, workflow.time(), self.root.rules)[0]
            self.free_room(after)
            size = size_of(self._saved_root()) + sum(self._sizes_below(self.root))
            size += size_of(after) - size_of(run.position) + size_of(result)
        else:
            trial = _Trial(self.saved())
            moved = trial.member(run.position.run_id)
            moved.apply(result)
            self.free_room(moved.position)
            size = size_of(evolve(trial.saved(), tally=self.root.tally()))
        return result if size <= limits.CARRIED else limits.overflowing(result)

    def _sizes_below(self, run: LiveRun) -> Iterator[int]:
        for child in tree.present_children(run):
            if self._sizes.get(child, (0, 0))[0] != child.position.seq:
                self._sizes[child] = child.position.seq, size_of(data_of(snapshots.of_child_alone(child)))
            yield self._sizes[child][1]
            yield from self._sizes_below(child)


class _Trial(HeldTree):
    """A copy to try a change on. A validator may not mark a patch, so the copy frees no room by itself."""

    def free_room(self, position: Position) -> None:
        pass


def _carried_below(run: LiveRun) -> tuple[Snapshot, ...]:
    return tuple(evolve(snapshots.of_child_alone(c), children=_carried_below(c)) for c in tree.present_children(run))


def _require_known_machines(root: LiveRun) -> None:
    """A worker finds a child's machine in its own copy of the root's, and runs no other."""
    for run in (run for run in tree.unfinished(root) if run.position.state not in STOPS):
        if run.parent and run.machine != machine_for(run.parent.machine, run.link.state, run.link.name):
            raise InvalidArgument(
                f"The child run {run.position.run_id} would follow another machine than its root's has for it, "
                "and the workers know only that one.",
                f"Give the mended machine to the root, {root.position.run_id}, once its other children have ended.",
            )
