"""A run and its descendants as the root's workflow holds them. It stands where a store does for a local driver."""

from collections.abc import Iterable, Iterator

from attrs import evolve
from temporalio import workflow

from phasegate.adapters.temporal import limits, messages
from phasegate.adapters.temporal.messages import Act, Ancestor, Call, Page, Saved, queue_of, size_of
from phasegate.contract.clock import Now
from phasegate.contract.events import Begin, Checkpoint, Result, Spend, Usage, Withhold
from phasegate.contract.exceptions import InvalidArgument, RunStopped
from phasegate.contract.faults import TransientError, classify
from phasegate.contract.trail import Entry
from phasegate.definition.machine import STOPS, Machine, machine_from_text
from phasegate.engine.metrics import Tally
from phasegate.storage.snapshot import data_of, data_of_one
from phasegate.tree.acts import ResumeWith
from phasegate.tree.apply import Advanced, Joined, TreeEvent, apply, start, taken_up
from phasegate.tree.change import Change
from phasegate.tree.children import machine_for
from phasegate.tree.node import Node
from phasegate.tree.schedule import Job, Work, due, must_scan, progress_of, step_job
from phasegate.tree.tree import Tree


def now() -> Now:
    return Now(workflow.time(), workflow.time())


class HeldTree:
    def __init__(self, saved: Saved) -> None:
        self.entries: list[Entry] = []
        """The entries that the whole tree has made in this execution, in order."""
        self.before = saved.count
        """How many the earlier executions made."""
        self.duties = saved.duties
        self.stops: list[tuple[Machine, Call]] = []
        """The root's stops, and the calls of its `notify`, that a worker has yet to see to."""
        self.verifying: set[str] = set()
        """The runs with a report that a worker is verifying."""
        self._tally, self._sizes = (saved.tally or Tally()).after(()), dict[str, tuple[Node, int]]()
        machine = machine_from_text(saved.machine, saved.name)
        self.machines = {machine.digest: machine}
        """The machines that the root has followed in this execution."""
        if saved.position is None:
            empty = Tree(saved.id, handled=saved.handled, rules=saved.rules)
            self._take_up(start(empty, machine, saved.brief, saved.tasks, now()))
        else:
            self.tree = saved.tree()
        if machine.has_children or machine.watches:
            self.commit(saved.id, Advanced())

    @property
    def root(self) -> Node:
        return self.tree.root

    @property
    def queue(self) -> str:
        return queue_of(workflow.info().task_queue, self.root.machine.digest)

    def member(self, run_id: str | None) -> Node:
        if run := self.tree.nodes.get(run_id or self.tree.root_id):
            return run
        raise RunStopped(f"The tree has gone on from the child run {run_id}.", "Act on its root.")

    def jobs(self) -> list[Job]:
        """What is due, for the runs that no worker has."""
        return [job for job in due(self.tree, (), now()) if not self.is_with_a_worker(job.run_id)]

    def is_busy(self) -> bool:
        """Whether the tree will move on without a person."""
        owed = (self.is_with_a_worker(id) or self.member(id).state in STOPS for id in self.duties)
        return bool(self.stops or self.verifying or any(owed) or self.jobs())

    def is_at_work(self, run: Node) -> bool:
        """Whether the workers have the run's step, so that it takes no report."""
        is_stopping = not run.parent and any(call.activity == "stopped" for _, call in self.stops)
        has_a_job = must_scan(self.tree, run) or step_job(self.tree, run, now()) is not None
        return is_stopping or run.id in self.verifying or has_a_job

    def is_with_a_worker(self, run_id: str) -> bool:
        """Whether a child's workflow has an order that it has yet to answer."""
        duty = self.duties.get(run_id)
        return duty is not None and (duty.is_ending or duty.progress is not None)

    def has_ending_children(self, run_id: str) -> bool:
        """Whether a descendant that has stopped may still have a command running."""
        return any(duty.is_ending and below.startswith(f"{run_id}/") for below, duty in self.duties.items())

    def commit(self, run_id: str, event: TreeEvent) -> None:
        before = self.root.position
        # An attempt that no worker finished may have left a command running, and its files.
        is_unfinished = before.attempts.starts or before.run_id in self.verifying
        self._take_up(apply(self.tree, run_id, event, now()))
        self.tree = _compacted(self.tree, self.tree.lineage(self.tree[run_id]))
        stop, is_untidy = self.root.position.stop, is_unfinished and not isinstance(event, Result | Joined)
        if stop and stop is not before.stop and (self.root.machine.on_stop or is_untidy):
            self.stops.append((self.root.machine, self.call("stopped", self.root)))

    def _take_up(self, change: Change) -> None:
        self.tree = change.tree
        self.entries += (entries := change.entries)
        self._tally.add(entry for entry in entries if entry.run_id == self.tree.root_id)
        self.machines[self.root.machine.digest] = self.root.machine
        for notice in change.notices:
            if not notice.for_on_stop:
                run = evolve(self.tree[notice.at.run_id], position=notice.at)
                self.stops.append((self.root.machine, self.call("notify", run)))

    def begin(self, job: Job, checkpoint: str | None) -> Call | None:
        """Commit what comes before a job, and give the call that has a worker do it. None if it needs no worker.

        `checkpoint` is what a lost worker left. The engine counts the second start of an attempt as an interruption.
        """
        if job.work is Work.SCAN:
            return self.call("look", job.run)
        if job.result:
            return self.call("attempt", job.run, limits.sendable(job.result))
        first: dict[Work, TreeEvent] = {Work.ADVANCE: Advanced(), Work.WITHHOLD: Withhold()}
        self.commit(job.run_id, first.get(job.work) or Begin(checkpoint))
        run = self.tree[job.run_id]
        return self.call("attempt", run) if job.work is Work.ATTEMPT and run.under_way else None

    def take_up(self, run_id: str) -> None:
        self.tree = taken_up(self.tree, run_id, now())

    def conclude(self, run_id: str, result: Result) -> None:
        """Take what a worker made of an attempt, or of a join."""
        result, run = self.fitted(run_id, result), self.tree[run_id]
        self.commit(run_id, Joined(result, progress_of(self.tree, run)) if run_id in self.tree.present else result)

    def let_go(self, run_id: str) -> None:
        """Take note that a worker was lost. An attempt counts that when it begins again, and a join as a fault."""
        self.tree = self.tree.with_nodes([evolve(self.tree[run_id], under_way=False)])
        if run_id in self.tree.present:
            self.commit(run_id, Result(classify(TransientError("No worker finished checking the join."))))
        else:
            self.commit(self.tree.root_id, Advanced())

    def spend(self, run_id: str, usage: Usage | None, checkpoint: str | None = None) -> None:
        """Count what an attempt had used, though the run got no result from it."""
        if usage and workflow.patched("count-cut-off"):
            # A parent that has left its children behind takes no more from them, so then it is charged itself.
            holders = (run for run in self.tree.unfinished(self.root) if f"{run_id}/".startswith(f"{run.id}/"))
            run = max(holders, key=lambda run: len(run.id))
            if checkpoint and run.id == run_id and run.state not in STOPS:
                self.commit(run_id, Checkpoint(checkpoint))  # The usage may halt the run before its next start.
            self.commit(run.id, Spend(usage))

    def act(self, act: Act) -> None:
        self.tree = self._offered(act)
        self.commit(self.member(act.run).id, _event_of(act))

    def check(self, act: Act) -> None:
        """Raise if the act would be refused."""
        after = apply(self._offered(act), self.member(act.run).id, _event_of(act), now()).tree
        if act.resume:
            limits.require_room(self.saved(after), limits.RESUMED)
            _require_known_machines(after)

    def _offered(self, act: Act) -> Tree:
        return evolve(self.tree, handled=act.handled) if act.resume else self.tree

    def call(self, activity: str, run: Node, result: Result | None = None) -> Call:
        tree, task = self.tree, run.position.plan.current
        *above, own = (Ancestor(tree.own_assignment(each), each.position) for each in tree.lineage(run))
        handled, text = run.path_of(run.state) in tree.handled, run.task(task) if task else None
        return Call(activity, self.queue, messages.Job(own.brief, own.position, text, handled, result, tuple(above)))

    def saved(self, tree: Tree) -> Saved:
        clocks = {run.id: run.timed_from for run in tree.unfinished(tree.root) if run.timed_from is not None}
        children = [data_of(tree, child) for child in tree.present_children(tree.root)]
        clocks = clocks if tree.root.machine.has_children else {}
        return evolve(self._saved_root(tree), children=children, duties=self.duties, clocks=clocks)

    def _saved_root(self, tree: Tree) -> Saved:
        root = tree.root
        return Saved(
            id=root.id,
            machine=root.machine.text,
            brief=root.assignment,
            tasks=list(root.tasks),
            handled=tuple(tree.handled),
            position=root.position,
            tally=self._tally,
            name=root.machine.name,
            below=tree.version - root.position.seq,
            rules=tree.rules,
            entered=root.entered if root.time_to_answer else None,
        )

    def page_after(self, after: int) -> Page:
        """The next of this execution's entries.

        The workflow stops carrying a machine that was mended and a child that was joined, so their entries bring them.
        """
        page, room = Page(self.before + 1, workflow.info().continued_run_id, ()), limits.PAGE
        for entry in self.entries[max(after - self.before, 0) :]:
            part, run = Page(0, None, (entry,)), self.tree[entry.run_id]
            if entry.machine and not run.parent:
                part.machines = ((self.machines[entry.machine].text, self.machines[entry.machine].name),)
            if entry.seq == run.position.seq and run.parent:
                part.children = ((run.machine.digest, data_of_one(self.tree, run)),)
            if (room := room - size_of(part)) < 0 and page.entries:
                break
            page.entries += part.entries
            page.machines += part.machines
            page.children += part.children
        return page

    def fitted(self, run_id: str, result: Result) -> Result:
        """The result, or a rejection if the workflow could not carry the tree with it."""
        (trial := Change(self.tree, now())).decide(run_id, result)
        tree = _compacted(trial.tree, [trial.tree[run_id]])
        if tree.present and tree.rules > 2:  # The children that it starts need room too, even if a scan comes first.
            tree = apply(evolve(tree, dry=True), run_id, Advanced(), now()).tree
        size = size_of(self._saved_root(tree)) + sum(self._sizes_below(tree, tree.root))
        # A child's result must also have room in the join that passes it up.
        size += size_of(result) if tree[run_id].parent and run_id not in self.tree.present else 0
        return result if size <= limits.CARRIED else limits.overflowing(result)

    def _sizes_below(self, tree: Tree, run: Node) -> Iterator[int]:
        """Each is measured once for each change, or a child's step would cost as much as all the children."""
        for child in tree.present_children(run):
            if (known := self._sizes.get(child.id)) is None or known[0] is not child:
                known = self._sizes[child.id] = child, size_of(data_of_one(tree, child))
            yield known[1]
            yield from self._sizes_below(tree, child)


def _event_of(act: Act) -> TreeEvent:
    if act.resume and act.machine:
        return ResumeWith(act.resume, machine_from_text(act.machine, act.name))
    return act.resume or act.cancel or act.result or Advanced()


def _compacted(tree: Tree, runs: Iterable[Node]) -> Tree:
    """Stop carrying the text of these runs' closed errors. The trail still has it."""
    for run in runs:
        # A history without the patch may hold a report that was rejected for want of this room, and must replay so.
        if (ledger := run.position.ledger.compacted()) != run.position.ledger and workflow.patched("compact-ledger"):
            tree = tree.with_nodes([evolve(run, position=evolve(run.position, ledger=ledger))])
    return tree


def _require_known_machines(tree: Tree) -> None:
    """A worker finds a child's machine in its own copy of the root's, and runs no other."""
    for run in (run for run in tree.unfinished(tree.root) if run.state not in STOPS):
        if run.parent and run.machine != machine_for(tree[run.parent].machine, run.link.state, run.link.name):
            raise InvalidArgument(
                f"The child run {run.id} would follow another machine than its root's has for it, "
                "and the workers know only that one.",
                f"Give the mended machine to the root, {tree.root_id}, once its other children have ended.",
            )
