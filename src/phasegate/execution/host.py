"""What a job needs of the process that does it. A local run and a Temporal worker each provide it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from attrs import Factory, define

from phasegate.contract import sizes
from phasegate.contract.arguments import checked_text
from phasegate.contract.clock import Clock
from phasegate.contract.events import Usage
from phasegate.contract.history import PastStep
from phasegate.contract.meter import Meter
from phasegate.contract.outcomes import Success
from phasegate.contract.replies import Reply
from phasegate.contract.results import FinishedTask
from phasegate.contract.step import Step, briefing_of, source_of
from phasegate.contract.trail import Entry
from phasegate.execution.masking import Secrets, secrets_of
from phasegate.execution.secret_values import Settings
from phasegate.storage.folder import RunFolder
from phasegate.system.changes import Wake
from phasegate.text.json_data import EMPTY, FrozenDict
from phasegate.tree.node import Node
from phasegate.tree.steps import step_of
from phasegate.tree.tree import Tree

if TYPE_CHECKING:
    from phasegate.evidence.git import Repository

Handler = Callable[[Step], Reply | Awaitable[Reply]]
Check = Callable[[Step, Success], str | Awaitable[str | None] | None]


class Echo(Protocol):
    """Someone who watches a driver's commands. It may be called from several threads."""

    def output(self, run_id: str, chunk: bytes) -> None:
        """A piece of a command's output, with secrets masked. An empty one ends it."""

    def announce(self, run_id: str, words: str) -> None:
        """Long work has begun that is no step, and so has no entry in the trail."""


class GitData(Protocol):
    """What judges ask of a `Place`'s own repository. `base` is the commit that its work began from."""

    def is_damaged(self, base: str) -> bool: ...

    def descends_from(self, base: str) -> bool: ...

    def nested_work(self, base: str) -> list[str]: ...


class Place(Protocol):
    """A checkout in which a run works, in place of the user's own."""

    @property
    def name(self) -> str:
        """A relative path that no other checkout of the run has."""

    @property
    def repository(self) -> Repository:
        """The user's own."""

    @property
    def top(self) -> Path: ...

    @property
    def subfolder(self) -> str:
        """The path from `top` to `cwd`."""

    @property
    def cwd(self) -> Path: ...

    @property
    def own(self) -> GitData: ...

    def environment(self, inherited: dict[str, str]) -> dict[str, str]:
        """The variables for a command that runs there."""

    def copied_settings(self) -> Settings:
        """Those of the user's files that are copied into the run's checkouts: as they are, and as they were copied."""


class Host(ABC):
    handlers: Mapping[str, Handler] = EMPTY
    echo: Echo | None = None
    is_driver: bool = False
    """Whether it drives the tree, so that the next driver must clear up after it if it dies."""
    on_usage: Callable[[str, Usage], None] | None = None
    """Is given a run's id and each new total of its attempt. It is for a host that has no folder to keep that in."""

    def __init__(self, tree: Tree, checks: Mapping[str, Sequence[Check]], clock: Clock) -> None:
        self.tree = tree
        """The latest that it knows of."""
        self.checks, self.clock = checks, clock
        self._sources: dict[str, _Source] = {}
        self._steps: tuple[Tree, dict[str, Step]] | None = None

    @abstractmethod
    def folder(self, run_id: str) -> RunFolder | None:
        """Where the run's logs and other files go. A run in memory has no such place."""

    @abstractmethod
    def save_checkpoint(self, step: Step, text: str) -> None: ...

    def has_room_for(self, checkpoint: str) -> bool:
        return len(checkpoint) <= sizes.OUTCOME_BYTES

    @abstractmethod
    def task_results(self, run: Node) -> Mapping[int, Mapping[str, Success]]:
        """For each task's number, each state's latest SUCCESS."""

    @abstractmethod
    def history(self, run: Node, seq: int) -> tuple[PastStep, ...]:
        """The outcomes of the run's task, up to the entry with that number."""

    def entries(self, run: Node) -> Iterable[Entry]:
        """The run's trail. Only a host that can drive a backlog is asked for it."""
        raise NotImplementedError

    @abstractmethod
    def emit(self, step: Step, value: Any) -> None:
        """Pass a value on to those who follow the run, or refuse if this host has no way to them."""

    def keep_up(self) -> bool:
        """Take in what others have done to the tree. False if they have taken the run from this host."""
        return True

    def waking(self, wake: Wake) -> AbstractContextManager[object]:
        """Call `wake`, from any thread, whenever it is worth keeping up."""
        return nullcontext()

    def is_under_way(self, run: Node) -> bool:
        """Whether the latest start of the run's attempt is still going on."""
        return run.under_way

    def clone(self, tree: Tree, run: Node) -> Place | None:
        """The checkout that the run works in, if it is part of a backlog."""
        return None

    def secrets(self) -> Secrets:
        root = (tree := self.tree).root
        settings = clone.copied_settings() if (clone := self.clone(tree, root)) else frozenset()
        return secrets_of(root.machine, settings, root.assignment.secrets)

    def rules(self, tree: Tree, run: Node) -> tuple[str, ...]:
        """What the judges have to tell the run's step. They are in a layer above this one, so each host asks them."""
        return ()

    def step(self, tree: Tree, run: Node) -> Step:
        """The step of a run that is in a working state. It is built once for each tree."""
        if (known := self._steps) is None or known[0] is not tree:
            known = self._steps = tree, {}
        steps = known[1]
        if (step := steps.get(run.id)) is None or step.wait:
            cwd = str(clone.cwd) if (clone := self.clone(tree, run)) else tree.placed(run).cwd
            under_way = run.position.attempts.starts > 0 and self.is_under_way(run)
            source, rules = self._source(run.id), self.rules(tree, run)
            step = step_of(tree, run, source, now=self.clock.now(), cwd=cwd, under_way=under_way, rules=rules)
            steps[run.id] = step
        return step

    def meter(self, run_id: str) -> Meter:
        return self._source(run_id).meter

    def _source(self, run_id: str) -> _Source:
        return self._sources.get(run_id) or self._sources.setdefault(run_id, _Source(self, run_id))


def host_of(step: Step) -> Host:
    source = source_of(step)
    assert isinstance(source, _Source)
    return source.host


@define(eq=False)
class _Source:
    """The callbacks that a `Step` uses for its prompt, its checkpoints and its usage."""

    host: Host
    run_id: str
    meter: Meter = Factory(Meter)

    def finished_tasks(self) -> tuple[FinishedTask, ...]:
        """Every task once the last is over. A child that has none of its own to tell of has its parent's."""
        lineage = self.host.tree.lineage(self.host.tree[self.run_id])
        if (run := next((run for run in reversed(lineage) if run.position.plan.is_over), None)) is None:
            return ()
        plan, results = run.position.plan, self.host.task_results(run)
        return tuple(
            FinishedTask(task.text, plan.status(number), task.id, FrozenDict(results.get(number, {})))
            for number, task in enumerate(run.task_specs(), 1)
        )

    def history_for(self, step: Step) -> tuple[PastStep, ...]:
        return self.host.history(self.host.tree[self.run_id], briefing_of(step).seq)

    def prompt_for(self, step: Step) -> str:
        from phasegate.replies.prompt import build_prompt

        return build_prompt(step)

    def schema_for(self, step: Step) -> dict[str, Any]:
        from phasegate.replies.schema import build_schema

        briefing = briefing_of(step)
        concerns = [concern.name for concern in briefing.files.concerns]
        return build_schema(briefing.requirements, resolves=bool(step.errors), concerns=concerns)

    def save_checkpoint(self, step: Step, text: str) -> None:
        self.host.save_checkpoint(step, self.host.secrets().text(checked_text(text, "A checkpoint")))

    def emit(self, step: Step, value: Any) -> None:
        self.host.emit(step, value)

    def latest_checkpoint(self) -> str | None:
        at = self.host.tree[self.run_id].position
        return at.handoff.checkpoints.get(at.state)
