"""A change to a tree while it is being made, and the finished change that a store takes whole or not at all."""

from collections.abc import Sequence

from attrs import Factory, define, evolve, frozen

from phasegate.contract.assignment import Assignment
from phasegate.contract.clock import Now
from phasegate.contract.events import Begin, Collect, Event, Result
from phasegate.contract.scans import RED_BASE
from phasegate.contract.tasks import MAY_CHANGE_TESTS, StoredTask, unpacked
from phasegate.contract.trail import Entry, Kind
from phasegate.definition.machine import Machine
from phasegate.engine import decide
from phasegate.engine.metrics import Tally
from phasegate.engine.notices import Notice, is_worth_telling
from phasegate.tree.node import Node, entered_in
from phasegate.tree.tree import Tree


@frozen(slots=False)
class Commit:
    """What one event did to one run."""

    before: Node | None
    """None if it started the run."""
    after: Node
    entries: Sequence[Entry]


@define
class Change:
    """Only this package adds to one. To everyone else it is a value."""

    tree: Tree
    """The tree afterwards."""
    now: Now
    version_before: int = Factory(lambda self: self.tree.version, takes_self=True)
    commits: list[Commit] = Factory(list)
    notices: list[Notice] = Factory(list)
    """What the root's `on_stop` and `notify` are to be told. A store keeps each until it has been sent."""

    @property
    def entries(self) -> list[Entry]:
        return [entry for commit in self.commits for entry in commit.entries]

    @property
    def is_a_start(self) -> bool:
        return bool(self.commits) and self.commits[0].before is None and self.commits[0].after.parent is None

    def start(
        self,
        run_id: str,
        machine: Machine,
        assignment: Assignment,
        tasks: Sequence[StoredTask],
        parent: str | None = None,
        branch: str | None = None,
    ) -> None:
        position, entries = decide.start(machine, run_id, len(tasks), self.now.time, branch, self.tree.rules)
        tally = Tally().after(entries) if parent or branch else Tally()
        given = (unpacked(task, number) for number, task in enumerate(() if parent else tasks, 1))
        if leave := tuple(task.id for task in given if task.text.rstrip().endswith(MAY_CHANGE_TESTS)):
            assignment = evolve(assignment, may_change_tests=leave)
        run = Node(machine, assignment, position, tasks, parent, tally, entered=self.now.time)
        self._add(Commit(None, run, entries))

    def decide(self, run_id: str, event: Event, mended: Machine | None = None) -> None:
        """Have the engine decide an event of one run. `mended` is the machine that a resume gives it."""
        run = self.tree[run_id]
        machine = mended or run.machine
        if isinstance(event, Result) and run.under_way and machine.limits.time:
            event = evolve(event, seconds=run.seconds_at_work(self.now.stopwatch))
        position, entries = decide.decide(machine, run.position, event, self.now.time, self.tree.rules)
        begins = isinstance(event, Begin) and entries[0].kind is Kind.ATTEMPT
        planned = getattr(entries[0].outcome, "tasks", ()) if position.plan.total != run.position.plan.total else ()
        timed_from = None if isinstance(event, (Result, Collect)) else run.timed_from
        after = Node(
            machine,
            run.assignment,
            position,
            planned or run.tasks,
            run.parent,
            run.tally.after(entries) if run.is_tallied else run.tally,
            run.results,
            run.history,
            entered_in(entries, run.entered),
            under_way=begins or run.is_still_under_way(position),
            timed_from=self.now.stopwatch if begins else timed_from,
        )
        self._add(Commit(run, after, entries))

    def _add(self, commit: Commit) -> None:
        run, last = commit.after, commit.entries[-1]
        tree = self.tree = self.tree.with_nodes([run], version=self.tree.version + len(commit.entries))
        self.commits.append(commit)
        if tree.dry or not (tree.root.machine.on_stop or tree.root.machine.notify):
            return
        at = run.position
        notice = Notice(at, run.task(at.plan.current) if at.plan.current else run.assignment.goal)
        if run.machine.on_stop and at.stop and last.stop_code and not run.parent:
            self.notices.append(evolve(notice, for_on_stop=True))
        if tree.root.machine.notify and last.findings and (red := last.findings.memory.get(RED_BASE)):
            self.notices.append(evolve(notice, red_base=last.warning or red))
        is_news = is_worth_telling(run.machine, at, last, is_child=run.parent is not None)
        if tree.root.machine.notify and is_news and run.path_of(at.state) not in tree.handled:
            self.notices.append(notice)
