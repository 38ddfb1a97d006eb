"""The tree itself, and the ways to find one's way in it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping

from attrs import Factory, evolve, frozen

from phasegate.contract.assignment import Assignment
from phasegate.contract.step import Step
from phasegate.contract.tasks import Status
from phasegate.definition.approvals import approvals_in
from phasegate.definition.machine import CANCELLED
from phasegate.engine.children import is_stopped_by_a_child
from phasegate.engine.controller import awaits_tasks
from phasegate.engine.decide import RULES
from phasegate.text.phrases import masked
from phasegate.tree.children import Children
from phasegate.tree.delegates import Delegates
from phasegate.tree.node import Node
from phasegate.tree.tasks import Tasks


@frozen(eq=False, slots=False)
class Tree:
    """A run with no children is a tree of one."""

    root_id: str
    nodes: Mapping[str, Node] = Factory(dict)
    """Every run that a decision can depend on, by id. Children of earlier steps are here only if someone asked."""
    below: Mapping[str, tuple[str, ...]] = Factory(dict)
    """The ids of each run's children among those, in the order in which they were started."""
    present: Mapping[str, Children] = Factory(dict)
    """For each run that is in a state which children do, or was stopped in one, those children."""
    version: int = 0
    """How many entries all its runs have made. It numbers each entry, and a store takes no change of an old tree."""
    started: float = 0
    """When the root was started. It tells the tree from a later one that has the same id."""

    # How its host runs it. None of this is stored.
    handled: Collection[str] = ()
    """The paths that the driver has handlers for."""
    rules: int = RULES
    dry: bool = False
    """Whether no command is to be started and no file scanned, as in a simulation."""
    fork: str = ""
    """The name of its branch, if the host has run it again from an earlier point. It is in each step's id."""

    def __getitem__(self, run_id: str) -> Node:
        return self.nodes[run_id]

    @property
    def root(self) -> Node:
        return self.nodes[self.root_id]

    def is_watched(self, run: Node) -> bool:
        """Whether a child watches the files with no file key of its own: it has an approval, and the root watches.

        Under the first version of the rules none does, since Temporal could not replay a history that lacks its scans.
        """
        may_be = self.root.machine.watches_under(self.rules) and not run.machine.watches_under(self.rules)
        return may_be and self.rules > 1 and not self.dry and bool(approvals_in(run.machine))

    def watches(self, run: Node) -> bool:
        """Whether the run's attempts are judged by the files."""
        return (run.machine.watches_under(run.position.rules) and not self.dry) or self.is_watched(run)

    def with_nodes(self, moved: Iterable[Node], version: int | None = None) -> Tree:
        """The tree with these runs in it, each new one after its parent."""
        nodes, below, present = dict(self.nodes), self.below, self.present
        touched: dict[str, list[Node]] = {}
        new: dict[str, list[str]] = {}
        for node in moved:
            if node.parent:
                touched.setdefault(node.parent, []).append(node)
                if node.id not in nodes:
                    new.setdefault(node.parent, []).append(node.id)
            if node.machine.has_children or node.id in present:
                touched.setdefault(node.id, [])
            nodes[node.id] = node
        if new:
            below = {**below, **{parent: (*below.get(parent, ()), *ids) for parent, ids in new.items()}}
        if touched:
            present = dict(present)
            for run_id, children in touched.items():
                everyone = map(nodes.__getitem__, below.get(run_id, ()))
                if now := self._children(nodes[run_id], present.pop(run_id, None), children, everyone):
                    present[run_id] = now
        version = self.version if version is None else version
        return Tree(
            self.root_id, nodes, below, present, version, self.started, self.handled, self.rules, self.dry, self.fork
        )

    def _children(self, run: Node, known: Children | None, moved: list[Node], all: Iterable[Node]) -> Children | None:
        if known and _footing(known.parent) == _footing(run):
            return known.updated(run, moved)
        if awaits_tasks(run.machine, run.position):
            return Tasks.of(run, all)
        return Delegates.of(run, all, self.rules) if run.position.working_state in run.machine.delegations else None

    def released(self) -> Tree:
        """The tree once its driver has left. An attempt that was cut off is then handed out as such."""
        touched = [run for run in self.nodes.values() if run.under_way or run.scanned_at or run.timed_from is not None]
        return evolve(
            self.with_nodes([evolve(run, under_way=False, timed_from=None, scanned_at=0) for run in touched]),
            handled=(),
        )

    def lineage(self, run: Node) -> list[Node]:
        """Each run from the root down to this one."""
        return [*self.ancestors(run), run]

    def ancestors(self, run: Node) -> list[Node]:
        return self.lineage(self.nodes[run.parent]) if run.parent else []

    def children(self, run: Node) -> list[Node]:
        return [self.nodes[child] for child in self.below.get(run.id, ())]

    def present_children(self, run: Node) -> list[Node]:
        """The children that the run's step depends on, those kept from before a resume too, in the order written."""
        children = self.present.get(run.id)
        return children.in_order([*children.kept.values(), *children.started]) if children else []

    def unfinished(self, run: Node) -> list[Node]:
        """The run and those of its present descendants that are not over, each before its own children."""
        children = self.present.get(run.id)
        return [
            run,
            *(below for child in (children.unfinished if children else ()) for below in self.unfinished(child)),
        ]

    def stopped_below(self, run: Node) -> Iterator[Node]:
        """The descendants that have stopped on their own account, in a way that is for a person to lift."""
        if children := self.present.get(run.id):
            for child in children.in_order(children.stopped.values()):
                if is_stopped_by_a_child(child.position):
                    yield from self.stopped_below(child)
                elif child.state in children.STOPPING:
                    yield child

    def task_statuses(self, run: Node) -> list[str]:
        """How each of the run's tasks stands, in their order."""
        tasks = self.present.get(run.id)
        if run.tally.dropped and not (isinstance(tasks, Tasks) or run.position.plan.started):
            tasks = Tasks.of(run, ())  # A person has skipped one before the run came to its tasks.
        if isinstance(tasks, Tasks):
            return [status.value for status in tasks.statuses().values()]
        if run.position.branch and run.state == CANCELLED:  # A plan only counts, and these did not end in order.
            told = (run.tally.statuses.get(number) for number in range(1, run.position.plan.total + 1))
            ends = {None: Status.PENDING, Status.DONE: Status.DONE}
            return [ends.get(status, Status.SKIPPED).value for status in told]
        return [run.position.plan.status(number) for number in range(1, run.position.plan.total + 1)]

    def own_assignment(self, run: Node) -> Assignment:
        """The run's assignment as it is stored: without what a child inherits."""
        return self.nodes[run.parent].own_part(run.assignment) if run.parent else run.assignment

    def placed(self, run: Node) -> Assignment:
        """The assignment with the working directory as it is now, which for most children is their parent's."""
        own, at = run.assignment, run.position
        if at.cwd:
            return evolve(own, cwd=at.cwd, store=at.store)
        if own.cwd or run.parent is None:
            return own
        above = self.placed(self.nodes[run.parent])
        return evolve(own, cwd=above.cwd, store=above.store)

    def masked(self, text: str) -> str:
        """A goal, a task or an item as it may be shown: without the secrets that the root was started with."""
        return masked(text, self.root.assignment.secrets)

    def step_id(self, run: Node) -> str:
        return f"{run.id}:{run.position.step}{self.fork and f'@{self.fork}'}"

    def is_current(self, step: Step) -> bool:
        """Whether its run is still at that attempt of that step."""
        run = self.nodes[step.run_id]
        return step.id == self.step_id(run) and step.attempt == run.position.attempt and not run.position.stop


def _footing(run: Node) -> tuple[object, ...]:
    """What decides which children a run has."""
    at = run.position
    return run.machine, at.step, at.working_state, at.files.tree, len(run.tally.added), run.tally.dropped
