"""`Run`: one execution of a machine."""

from __future__ import annotations

import os
from collections.abc import AsyncGenerator, Generator, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar, overload

from attrs import evolve, frozen

from phasegate.contract import exit_codes
from phasegate.contract.arguments import checked_cwd, checked_id, checked_inputs, checked_tags, checked_text
from phasegate.contract.assignment import Assignment
from phasegate.contract.clock import Clock, checked_clock, read
from phasegate.contract.error_report import ErrorReport
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.ledger import LedgerEntry
from phasegate.contract.outcomes import Data, Outcome
from phasegate.contract.progress import Progress
from phasegate.contract.replies import Reply
from phasegate.contract.results import TypedState, latest, typed_data
from phasegate.contract.step import Step
from phasegate.contract.tasks import GivenTask, TaskSpec, checked_tasks, in_order, packed
from phasegate.contract.trail import Decision, Entry
from phasegate.definition.machine import COMPLETED, Machine
from phasegate.engine.entries import decision_of
from phasegate.engine.items import require_input_lists
from phasegate.engine.metrics import Metrics, TaskResult
from phasegate.execution.host import Check
from phasegate.execution.masking import secrets_of
from phasegate.execution.runners import Runner, blocking
from phasegate.execution.secret_values import settings_in
from phasegate.execution.shelter import shelter
from phasegate.runtime import acts, backlogs, deadlines, forking
from phasegate.runtime.acts import Answer
from phasegate.runtime.callbacks import Checks, Listener, checked_checks, checked_listeners, checked_machine
from phasegate.runtime.figures import metrics_of
from phasegate.runtime.following import Follower
from phasegate.runtime.following_progress import ProgressFollower
from phasegate.runtime.jobs import do_chores_after_a_commit
from phasegate.runtime.live import LiveTree
from phasegate.runtime.steps import ready_steps
from phasegate.storage.history import carried_history
from phasegate.storage.memory import MemoryBackend
from phasegate.storage.snapshot import read_snapshot, write_snapshot
from phasegate.storage.store import Store, backend_of
from phasegate.text.json_data import FrozenDict, thaw
from phasegate.tree.acts import Act
from phasegate.tree.apply import start
from phasegate.tree.node import Node
from phasegate.tree.outcome import outcome_of
from phasegate.tree.totals import whole_ledger
from phasegate.tree.tree import Tree

T = TypeVar("T")


@frozen
class Task:
    text: str
    status: str
    """`pending`, `active`, `done` or `skipped`; and in a backlog, `stopped` or `blocked`."""
    id: str
    needs: tuple[str, ...]
    """The ids of the tasks that must be done first."""


class Run:
    """Make one with `Run.start`, `Run.open` or `Run.restore`."""

    def __init__(self, _live: LiveTree, _id: str = "") -> None:
        if not isinstance(_live, LiveTree):
            raise InvalidArgument("A run is not made by calling `Run`.", "Use `Run.start(machine)`.")
        self._live, self._id = _live, _id or _live.tree.root_id

    @classmethod
    def start(
        cls,
        machine: Machine,
        *,
        goal: str = "",
        tasks: Iterable[GivenTask] = (),
        inputs: Data | None = None,
        id: str | None = None,
        cwd: str | os.PathLike[str] | None = None,
        store: Store | None = None,
        listeners: Iterable[Listener] = (),
        checks: Checks | None = None,
        clock: Clock | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> Run:
        """A new run, in memory unless there is a store. A used id raises `RunExists`."""
        given: dict[str, Any] = {"goal": goal, "tasks": tasks, "inputs": inputs, "id": id, "cwd": cwd, "store": store}
        return start_run(machine, **given, listeners=listeners, checks=checks, clock=clock, tags=tags)

    @classmethod
    def open(
        cls,
        store: Store,
        id: str,
        *,
        listeners: Iterable[Listener] = (),
        checks: Checks | None = None,
        clock: Clock | None = None,
    ) -> Run:
        """A stored run as it now stands. Raises `RunNotFound`. For a child, the options are those of its root."""
        tree = backend_of(store).load(id)
        return cls(LiveTree(backend_of(store), tree, *_options(tree.root.machine, listeners, checks, clock)), id)

    @classmethod
    def restore(
        cls,
        machine: Machine,
        snapshot: Mapping[str, Any],
        *,
        listeners: Iterable[Listener] = (),
        checks: Checks | None = None,
        clock: Clock | None = None,
    ) -> Run:
        """The run that `snapshot()` described, in memory. Its `trail` starts empty."""
        backlogs.refuse_backlog(checked_machine(machine))
        tree, backend = read_snapshot(machine, snapshot), MemoryBackend()
        backend.take_in(tree)
        return cls(LiveTree(backend, tree, *_options(machine, listeners, checks, clock)))

    @property
    def tags(self) -> Mapping[str, str]:
        """What `store.runs` finds it by. A child has its root's."""
        return self._live.tree.root.assignment.tags

    def snapshot(self, *, history: bool = True) -> dict[str, Any]:
        """The run as plain JSON data, without its trail. Only `history`, for `step.history`, grows with a task."""
        if node_of(self).parent:
            raise InvalidArgument(f"{self.id} is a child run.", "Its root's snapshot holds it.")
        return write_snapshot(self._live.tree, partial(self._summed, with_history=history))

    def _summed(self, run: Node, with_history: bool) -> Node:
        by_task = self._live.task_results(run) if run.machine.has_steps_after_tasks else {}
        results = [TaskResult(task, *pair) for task, outcomes in by_task.items() for pair in outcomes.items()]
        history = carried_history(self._live.backend, self._live.tree, run) if with_history else None
        entered = deadlines.entered(self._live, run)
        return evolve(run, tally=self._live.tally(run), results=results, history=history, entered=entered)

    def report(
        self,
        reply: Reply | Data | list[Any],
        *,
        step_id: str | None = None,
        by: str | None = None,
        cost: float | None = None,
    ) -> Decision:
        """Answer the current step with an `Outcome`, a mapping or the agent's text.

        A bad reply comes back as a decision, not an exception. `by` is the name of the person who reports,
        and `cost` what the attempt cost in US dollars. `step_id` picks one of several `steps`.
        A person may give just a value of the class that the state names as its `data`, which is a SUCCESS.
        """
        return blocking(partial(report_with, self, Answer(reply, step_id, by, cost)))

    async def areport(
        self,
        reply: Reply | Data | list[Any],
        *,
        step_id: str | None = None,
        by: str | None = None,
        cost: float | None = None,
    ) -> Decision:
        """`report`, without blocking the event loop."""
        from phasegate.execution.async_runner import on_loop

        return await on_loop(partial(report_with, self, Answer(reply, step_id, by, cost)))

    def fault(self, exception: BaseException) -> Decision:
        """Say that the current attempt gave no outcome. The exception's type decides whether it is retried."""
        if not isinstance(exception, BaseException):
            raise InvalidArgument(f"`fault` takes an exception, not {type(exception).__name__}.")
        return blocking(partial(report_with, self, Answer(exception, is_fault=True)))

    def resume(
        self,
        note: str,
        *,
        to: str | None = None,
        skip: bool = False,
        resolves: Iterable[str] = (),
        machine: Machine | None = None,
        cwd: str | os.PathLike[str] | None = None,
        unprotect: bool = False,
        fresh: bool = False,
    ) -> None:
        """Continue a FAILED, ESCALATED or HALTED run. The note goes into the trail and this task's prompts.

        `cwd` is the working directory from here on. Given alone, it also moves a run that has not stopped.
        `unprotect` lifts `protect`, and the comparison of `keep_tests`, until this task ends.
        `fresh` starts a backlog's task again from the branch's tip. Its files are kept under a git ref.
        """
        options = {"to": to, "skip": skip, "resolves": resolves, "machine": machine, "cwd": cwd, "unprotect": unprotect}
        carry_out(self, parse_act(self, "resume", note=note, fresh=fresh, **options))

    def add(self, tasks: Iterable[GivenTask], *, first: bool = False) -> None:
        """Give a backlog that is not over more tasks, which may need those that it has. `first` puts them ahead."""
        carry_out(self, parse_act(self, "add", tasks=tasks, first=first))

    def skip(self, task_id: str, note: str) -> None:
        """Leave out a backlog's task that has not started, with those that need it."""
        carry_out(self, parse_act(self, "drop", task=checked_text(task_id, "The task's id"), note=note))

    def upgrade(self, machine: Machine) -> None:
        """Move a run that is between steps to a new definition, if its state is still there and it skips no gate.

        Raises `RunBusy` while a driver has the run.
        """
        from phasegate.runtime.upgrading import upgrade

        upgrade(self._live, self._id, machine)

    def cancel(self, note: str) -> None:
        """End the run and its children for good. Its driver, wherever that is, stops and ends its commands."""
        carry_out(self, parse_act(self, "cancel", note=note))

    def note(self, text: str) -> None:
        """Give a hint to the next steps of this task. The attempt under way goes on undisturbed."""
        carry_out(self, parse_act(self, "note", note=text))

    def fork(
        self, step_id: str | int, *, machine: Machine | None = None, note: str | None = None, id: str | None = None
    ) -> Run:
        """A new run that stands just before a step of this one, given by its id or number. This run is untouched.

        The fork's steps have new ids, so whatever they pay or send happens again.
        """
        return Run(forking.fork(self._live, self._id, step_id, machine, note, id))

    @overload
    def follow(self, after: int = 0, *, progress: Literal[False] = False) -> Generator[Entry, None, None]: ...
    @overload
    def follow(self, after: int = 0, *, progress: bool) -> Generator[Entry | Progress, None, None]: ...
    def follow(self, after: int = 0, *, progress: bool = False) -> Generator[Entry | Progress, None, None]:
        """Yield each entry of the run and its children as it is committed, by any process, until the run stops.

        `after` is how many of them you already have: for a run with no children, the last one's `seq`.
        This object keeps up with the run meanwhile. With `progress`, what its steps `emit` comes among the entries.
        """
        return (ProgressFollower if progress else Follower)(self._live, self._id, after).blocking()

    @overload
    def afollow(self, after: int = 0, *, progress: Literal[False] = False) -> AsyncGenerator[Entry, None]: ...
    @overload
    def afollow(self, after: int = 0, *, progress: bool) -> AsyncGenerator[Entry | Progress, None]: ...
    def afollow(self, after: int = 0, *, progress: bool = False) -> AsyncGenerator[Entry | Progress, None]:
        """`follow`, for `async for`. It holds no thread while it waits."""
        return (ProgressFollower if progress else Follower)(self._live, self._id, after).on_loop()

    @overload
    def data(self, state: TypedState[T]) -> T: ...
    @overload
    def data(self, state: str, cls: type[T]) -> T: ...
    def data(self, state: str | TypedState[T], cls: type[T] | None = None) -> T:
        """The `data` of that state's latest SUCCESS, as an instance of the type."""
        handoff, of_tasks = node_of(self).position.handoff, self._live.task_results(node_of(self)).values()
        return typed_data(latest([handoff.before_tasks, *of_tasks], handoff.outcomes), state, cls)

    def outcome(self) -> Outcome:
        """The stopped run as one outcome with its open errors, for a parent run."""
        return outcome_of(self._live.tree, node_of(self), self._live.tally(node_of(self)))

    @property
    def id(self) -> str:
        return self._id

    @property
    def machine(self) -> Machine:
        return node_of(self).machine

    @property
    def goal(self) -> str:
        """With its secrets masked, as in `tasks`. Only a step gets them as they were given."""
        return self._live.tree.masked(node_of(self).assignment.goal)

    @property
    def state(self) -> str:
        return node_of(self).position.state

    @property
    def step(self) -> Step | None:
        """What to do next: the first of `steps`. None once the run has stopped."""
        return next(ready_steps(self._live, self._id), None)

    @property
    def steps(self) -> list[Step]:
        """Each step that is ready, in this run or its children.

        Reading it writes nothing, unless a crash has left a join of children to be made.
        """
        return list(ready_steps(self._live, self._id))

    @property
    def children(self) -> list[Run]:
        """Its child runs, those of earlier steps too, in the order in which they were started."""
        return [Run(self._live, child.id) for child in self._live.children(node_of(self))]

    @property
    def parent(self) -> Run | None:
        return Run(self._live, parent) if (parent := node_of(self).parent) else None

    @property
    def name(self) -> str | None:
        """What its parent knows a child run by: its branch, its item's number, or its state."""
        return link.name if (link := node_of(self).assignment.link) else None

    @property
    def tasks(self) -> list[Task]:
        tree = self._live.tree
        specs, statuses = tree[self._id].task_specs(), tree.task_statuses(tree[self._id])
        return [Task(tree.masked(t.text), status, t.id, t.needs) for t, status in zip(specs, statuses, strict=False)]

    @property
    def error(self) -> ErrorReport | None:
        """Why the run stopped, in every stop but COMPLETED."""
        stop = node_of(self).position.stop
        return stop.error if stop else None

    @property
    def exit_code(self) -> int | None:
        """The exit code of the run's stop, or None until it stops."""
        if stop := node_of(self).position.stop:
            return stop.exit_code
        return exit_codes.EXIT_SUCCESS if self.state == COMPLETED else None

    @property
    def open_errors(self) -> list[LedgerEntry]:
        """P1 first. Its children's are among them."""
        return list(whole_ledger(tree := self._live.tree, tree[self._id]))

    @property
    def metrics(self) -> Metrics:
        """The figures so far, of the run and all its children. A join of children is not a step."""
        return metrics_of(self._live, node_of(self))

    @property
    def trail(self) -> list[Entry]:
        return list(self._live.entries(node_of(self)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Run) and (self._live, self._id) == (other._live, other._id)

    def __hash__(self) -> int:
        return hash((self._live, self._id))

    def __repr__(self) -> str:
        return f"<Run {self.id} of {self.machine.name}: {self.state}>"


def live_of(run: Run) -> LiveTree:
    """The open tree that the run is part of."""
    return run._live


def node_of(run: Run) -> Node:
    """The run as it now stands."""
    return run._live.tree.nodes[run._id]


def parse_act(run: Run, name: str, **fields: Any) -> Act | Answer:
    return acts.parse(run._live, run.id, name, **fields)


def carry_out(run: Run, act: Act | Answer) -> Decision | None:
    """Only an answer comes back as a decision."""
    entries = blocking(partial(acts.carry_out, run._live, run.id, act))
    return decision_of(entries) if entries else None


async def report_with(run: Run, answer: Answer, runner: Runner) -> Decision:
    """`run.report`, for a front end that already has a runner."""
    return decision_of(await acts.carry_out(run._live, run._id, answer, runner))


def start_run(
    machine: Machine,
    *,
    goal: str = "",
    tasks: Iterable[GivenTask] = (),
    inputs: Data | None = None,
    id: str | None = None,
    cwd: str | os.PathLike[str] | None = None,
    store: Store | None = None,
    listeners: Iterable[Listener] = (),
    checks: Checks | None = None,
    clock: Clock | None = None,
    tags: Mapping[str, str] | None = None,
    dry: bool = False,
    machine_file: str | None = None,
    to_drive: bool = False,
) -> Run:
    """What `Run.start` does. A `dry` run starts no command and looks at no file, so it needs no repository.

    With `to_drive`, the run is claimed for the caller as it is stored, whose driver then does its first chores.
    """
    listeners, checks, clock = _options(checked_machine(machine), listeners, checks, clock)
    backend = MemoryBackend() if store is None else backend_of(store)
    assignment = Assignment(
        cwd=checked_cwd(cwd),
        goal=checked_text(goal, "The goal", blank=True),
        inputs=checked_inputs(inputs),
        checked=tuple(state for state, functions in checks.items() if functions),
        store=str(backend.path) if backend.path else None,
        machine_file=machine_file,
        tags=FrozenDict(checked_tags(tags)),
    )
    copies = machine.backlog.copy if machine.backlog else ()
    secrets = secrets_of(machine, settings_in(*(Path(assignment.cwd, name) for name in copies)))
    if tags and (held := secrets.variables_in(dict(assignment.tags))):
        raise InvalidArgument(f"A tag holds a secret ({held[0]}), and tags are stored and shown.", "Leave it out.")
    require_input_lists(machine, assignment.inputs)
    tasks = list(tasks) if isinstance(tasks, Iterator) else tasks
    listed, run_id, branch = checked_tasks(tasks), checked_id(id), None
    if found := secrets.held_in([assignment.goal, thaw(assignment.inputs), *(task.text for task in listed)]):
        assignment = evolve(assignment, secrets=FrozenDict(found))
    if machine.backlog:
        assignment, branch = backlogs.begin(machine, assignment, tasks, run_id, backend, dry=dry)
    if not dry:
        acts.require_repository(machine, assignment.cwd)
    given = packed(listed if branch else (TaskSpec(task.text, task.id, task.needs) for task in in_order(listed)))
    change = start(Tree(run_id, dry=dry), machine, assignment, given, read(clock), branch)
    if not backend.is_shared:  # It may be meant for a simulation, so its own start is announced to no command.
        change.notices = [notice for notice in change.notices if notice.at.run_id != run_id]
    live = LiveTree(backend, change.tree, listeners, checks, clock)
    if to_drive:
        live.claim = backend.commit_claimed(change)
    else:
        backend.commit(change)
    if backend.path:
        shelter(backend.path.parent)
    live.take_up(change)
    live.tell_of(change)
    if machine.watches and not to_drive:
        blocking(partial(do_chores_after_a_commit, live))
    return Run(live)


def _options(
    machine: Machine, listeners: Iterable[Listener], checks: Checks | None, clock: Clock | None
) -> tuple[Sequence[Listener], Mapping[str, Sequence[Check]], Clock]:
    """What `start`, `open` and `restore` all take."""
    return checked_listeners(listeners), checked_checks(machine, checks), checked_clock(clock)
