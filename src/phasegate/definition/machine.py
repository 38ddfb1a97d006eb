"""A machine as it was defined. Where a run stands in it is a `Position`."""

from __future__ import annotations

import hashlib
import json
import shlex
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from attrs import astuple, evolve, field, frozen

from phasegate.contract.profiles import Profile
from phasegate.contract.step import Requirements
from phasegate.definition import backlog, derived
from phasegate.definition.data_classes import LOADED, DataClass
from phasegate.definition.routers import DECLARED, Router
from phasegate.text.json_data import EMPTY, FrozenDict, dumps

COMPLETED, FAILED, ESCALATED, HALTED, CANCELLED = "COMPLETED", "FAILED", "ESCALATED", "HALTED", "CANCELLED"
STOPS = (COMPLETED, FAILED, ESCALATED, HALTED, CANCELLED)
RESUMABLE = (FAILED, ESCALATED, HALTED)

DEFAULT_TIMEOUT = 3600.0
DEFAULT_JOBS = 4

_EXECUTOR_KINDS = {"land": "run", "run": "run", "agent": "agent"}
"""Each key of a state that names an executor, and the kind of state that it makes."""

Command = str | tuple[str, ...]
"""A shell string, or a program and its arguments."""


def _command(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _commands(values: Iterable[Any]) -> tuple[Command, ...]:
    return tuple(map(_command, values))


def shown(command: Command) -> str:
    """A command as a person would type it."""
    return command.strip() if isinstance(command, str) else shlex.join(command)


@frozen
class Limits:
    failures: int = 3
    timeouts: int = 2
    stalls: int = 3
    steps: int = 50
    planned_tasks: int = 50
    cost: float | None = None
    items: int = derived.DEFAULT_ITEMS
    task_cost: float | None = None
    tokens: int | None = None
    time: float | None = None

    @property
    def has_budget(self) -> bool:
        """Whether money, tokens or time are limited."""
        return bool(self.cost or self.task_cost or self.tokens or self.time)


@frozen
class Retry:
    waits: tuple[float, ...] = field(default=(0, 2, 8), converter=tuple[float, ...])
    max_wait: float = 6 * 3600


@frozen
class Controller:
    """The state between tasks. It leads to the state `task` while one is left, and then to `finished`."""

    name: str
    task: str
    finished: str


@frozen
class Backlog:
    """How tasks are done as child runs, each in a clone, and landed on a branch."""

    verify: tuple[Command, ...] = field(converter=_commands)
    setup: Command | None = field(default=None, converter=_command)
    copy: tuple[str, ...] = field(default=(), converter=tuple[str, ...])
    jobs: int = 1
    keep_going: bool = False
    known_failures: bool = False
    teardown: Command | None = field(default=None, converter=_command)
    tick: bool = False


@frozen
class Delegation:
    """How a state is done by child runs."""

    machines: Mapping[str, Machine]
    """Each branch's machine in the order written, or else the one machine under the state's own name."""
    parallel: bool
    each: tuple[str, str] | None
    """Where the list of items is: a state or `inputs`, and the key."""
    jobs: int
    need: int | None
    keep_going: bool
    first_jobs: int
    """`jobs` before version 3 of the rules, when agents did not take turns."""

    def jobs_under(self, rules: int) -> int:
        return self.jobs if rules > 2 else self.first_jobs

    @cached_property
    def kinds(self) -> frozenset[str]:
        """The `kind` of each state in the machines below, at any depth."""
        return frozenset(state.kind for child in self.machines.values() for state in child.paths().values())

    @property
    def runs_commands(self) -> bool:
        return "run" in self.kinds

    def prefix(self, path: str, name: str) -> str:
        """What stands before a state's name in the paths of the child `name`, if the parent state is at `path`."""
        if self.machines[name].is_branch:
            return f"{path}." if self.parallel else path.removesuffix(name)
        return f"{path}.{name}." if self.parallel else f"{path}."


@frozen
class State:
    """A working state."""

    name: str
    on: Mapping[str, tuple[str, ...]]
    """The states that each code may lead to, the default first."""
    kind: str
    """Who does the work: `agent`, `run`, `manual` or `children`."""
    executor: str | None
    """Its row in the table of executors. None if it waits for a handler, a report or its children."""
    command: Command | None
    instructions: str
    timeout: float | None
    retry: Retry
    verify: tuple[Command, ...]
    verify_deliverables: bool
    exit_codes: Profile | None
    halt_on_missing: bool
    cwd: str | None
    env: Mapping[str, str]
    lists: Mapping[str, int] = EMPTY
    """The keys of its SUCCESS's `data` from which an `each` takes its items, with the most items of each."""
    must_choose: tuple[str, ...] = ()
    """The codes whose reports must give `return_to` where their cell lists several targets."""
    delegation: Delegation | None = None
    """How the children do it, if its kind is `children`."""
    fallback: Command | None = None
    """Another agent, tried before a person is called."""
    must_change: bool = False
    read_only: bool = False
    keep_tests: bool | str = False
    """True, or `strict`, under which no agent may accept a concern."""
    hidden_tests: str | None = None
    """A folder of tests that are laid over a copy of the work."""
    must_prove: bool = False
    protect: tuple[str, ...] = ()
    """The patterns of the files that an agent may not change here: its own, or else the machine's."""
    has_own_protect: bool = False
    data: tuple[Mapping[str, Any], ...] = ()
    """The JSON Schemas that its SUCCESS's `data` must meet: its own, and any that a parent gives."""
    when: Mapping[str, Mapping[str, str]] = EMPTY
    """For each cell that is written as a mapping, a few words on when to pick each target."""
    guarded: tuple[str, ...] = ()
    """The codes whose target is picked by a workflow's conditions, and never by whoever reports."""

    def words_for(self, code: str, target: str) -> str:
        return " ".join(self.when.get(code, EMPTY).get(target, "").split())

    @property
    def is_built_in(self) -> bool:
        """Whether phasegate's own code does it, so that it takes no handler and no report."""
        return self.executor is not None and self.command is None

    @property
    def file_keys(self) -> tuple[str, ...]:
        """The keys in force here that judge the work by its files."""
        return tuple(key for key in ("must_change", "read_only", "protect", "keep_tests") if getattr(self, key))

    def target(self, code: str, return_to: str | None = None) -> str:
        """The target that an outcome picks from its cell."""
        targets = self.on[code]
        return return_to if return_to and return_to in targets else targets[0]


@frozen(repr=False, unsafe_hash=True)
class Machine:
    """A loaded machine. It is immutable, and any number of runs and threads can share it."""

    name: str = field(eq=False)
    description: str = field(eq=False)
    initial: str = field(eq=False)
    states: Mapping[str, State] = field(eq=False)
    """The working states. The controller and the stops are not among them."""
    controller: Controller | None = field(eq=False)
    limits: Limits = field(eq=False)
    gates: tuple[str, ...] = field(eq=False)
    on_stop: Command | None = field(eq=False)
    strict_shell: bool = field(eq=False)
    """Whether a string of several commands fails when any of them does."""
    secrets: tuple[str, ...] = field(eq=False)
    """The variables whose values are always masked."""
    text: str
    """The whole definition as JSON, with nothing left to extend. It is a valid machine file."""
    is_branch: bool = field(default=False, eq=False)
    """Whether it is the machine of one state that is derived for a branch or an item."""
    backlog: Backlog | None = field(default=None, eq=False)
    notify: Command | None = field(default=None, eq=False)
    is_task: bool = field(default=False, eq=False)
    """Whether it is the machine that is derived for one task of a backlog."""
    not_secrets: tuple[str, ...] = field(default=(), eq=False)
    """The variables that are no secrets, whatever they look like."""
    tests: tuple[str, ...] = field(default=(), eq=False)
    """Patterns that add to, or take from, the files that `keep_tests` counts as tests."""
    _classes: tuple[DataClass, ...] = field(default=(), eq=False)
    _routers: Mapping[str, Router] = field(default=EMPTY, eq=False)

    if TYPE_CHECKING:  # A definition knows nothing of the rules, so the package's `__init__` adds this method.

        def as_transitions(self, cls: Any = ..., **options: Any) -> Any: ...

    def with_routers(self, routers: Mapping[str, Router]) -> Machine:
        """The same machine, with the functions that pick in its `guarded` cells."""
        DECLARED[self.digest] = routers
        return evolve(self, routers=routers)

    @property
    def is_a_workflows(self) -> bool:
        """Whether this process knows it as the machine of a `Workflow`."""
        return self.digest in DECLARED

    def lend_to(self, older: Machine) -> None:
        """Let another definition of the same name use its classes and routers, unless this process has that one's."""
        if older.name != self.name:
            return
        if self.is_a_workflows:
            DECLARED.setdefault(older.digest, self.routers)
        if self.classes and not older.classes:
            ours, theirs = self.paths(), older.paths()
            lent = (
                c.lent(ours[c.path].data, theirs[c.path].data) for c in self.classes if c.path in ours.keys() & theirs
            )
            older.with_classes(tuple(lent))

    @property
    def routers(self) -> Mapping[str, Router]:
        """The router of each state that has `guarded` cells, by its path, as far as this process has them."""
        return self._routers or DECLARED.get(self.digest, EMPTY)

    def with_classes(self, classes: tuple[DataClass, ...]) -> Machine:
        """The same machine, knowing the classes that its schemas were made from."""
        if not classes:
            return self
        LOADED[self._states_digest] = classes
        return evolve(self, classes=classes)

    @property
    def classes(self) -> tuple[DataClass, ...]:
        """The classes of its tree's `data` keys, as far as this process has them."""
        return self._classes or LOADED.get(self._states_digest, ())

    @cached_property
    def _states_digest(self) -> str:
        return hashlib.sha256(dumps(json.loads(self.text)["states"]).encode()).hexdigest()

    @cached_property
    def of_one_task(self) -> Machine:
        """The machine that each task of this backlog follows."""
        return machine_from_text(dumps(backlog.of_one_task(json.loads(self.text))), self.name)

    def with_jobs(self, jobs: int) -> Machine:
        """The same machine, with this many of its backlog's tasks at work at once."""
        if self.backlog is None or self.backlog.jobs == jobs:
            return self
        data = json.loads(self.text)
        text = dumps(data | {"backlog": data["backlog"] | {"jobs": jobs}})
        return machine_from_text(text, self.name).with_classes(self._classes)

    def is_landing(self, state: str) -> bool:
        """Whether the state is a backlog's LAND, whose SUCCESS moves the branch and ends the task."""
        return self.backlog is not None and state == backlog.LAND

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:32]

    @cached_property
    def routing(self) -> str:
        """A digest of the ways that work can go and of what guards a SUCCESS. Limits and wording are not in it."""
        states = [(s.name, sorted(s.on.items()), s.kind, s.verify, s.verify_deliverables) for s in self.states.values()]
        controller = self.controller and astuple(self.controller)
        children = sorted(
            (name, how.parallel, how.each, how.need, sorted((key, m.routing) for key, m in how.machines.items()))
            for name, how in self.delegations.items()
        )
        judged = sorted((s.name, s.file_keys, s.protect) for s in self.states.values() if s.file_keys)
        guarded = sorted((s.name, s.guarded) for s in self.states.values() if s.guarded)
        text = dumps([sorted(states), controller, *children, *judged, *guarded])
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    @cached_property
    def watches(self) -> bool:
        """Whether any state is judged by the files. If none is, a run never calls git."""
        return any(state.file_keys for _, state in self.every_state())

    def watches_under(self, rules: int) -> bool:
        return self.watches if rules > 2 else self._first_watches

    @cached_property
    def _first_watches(self) -> bool:
        """Before version 3 of the rules, the keys of a state whose items have no `machine` did not count."""
        return any(state.file_keys for state in self.paths().values())

    @cached_property
    def protections(self) -> frozenset[tuple[str, ...]]:
        """Each state's patterns for `protect`."""
        return frozenset(state.protect for state in self.states.values() if state.protect)

    @cached_property
    def delegations(self) -> Mapping[str, Delegation]:
        """The states that children do, and how."""
        return FrozenDict((name, state.delegation) for name, state in self.states.items() if state.delegation)

    @cached_property
    def has_children(self) -> bool:
        """Whether a run of it can start child runs."""
        return bool(self.delegations) or self.has_backlog

    @cached_property
    def has_backlog(self) -> bool:
        """Whether its tasks are child runs."""
        return self.backlog is not None and not self.is_task

    @property
    def has_steps_after_tasks(self) -> bool:
        return self.controller is not None and self.controller.finished != COMPLETED

    def paths(self) -> dict[str, State]:
        """Every working state of the tree by its path. An item with no `machine` stands in its parent's place."""
        return dict(self.every_state())

    def every_state(self, prefix: str = "") -> Iterator[tuple[str, State]]:
        """The same, but with such a parent too, just before its item. It has the keys that judge the join."""
        for name, state in self.states.items():
            yield prefix + name, state
            if how := state.delegation:
                for key, child in how.machines.items():
                    yield from child.every_state(how.prefix(prefix + name, key))

    def requirements(self, name: str, unplanned: bool) -> Requirements:
        """What a state asks of a report. `unplanned` says that the run has no tasks yet."""
        return self._requirements[name, unplanned]

    @cached_property
    def _requirements(self) -> Mapping[tuple[str, bool], Requirements]:
        return {
            (name, unplanned): self._asked_by(state, unplanned)
            for name, state in self.states.items()
            for unplanned in (False, True)
        }

    def _asked_by(self, state: State, unplanned: bool) -> Requirements:
        controller = self.controller.name if self.controller else None
        return Requirements(
            instructions=state.instructions,
            verify=tuple(map(shown, state.verify)),
            verify_deliverables=state.verify_deliverables,
            choices={
                code: targets for code, targets in state.on.items() if len(targets) > 1 and code not in state.guarded
            },
            when=state.when,
            planned_tasks=self.limits.planned_tasks if unplanned and controller in state.on["SUCCESS"] else 0,
            controller=controller,
            lists=state.lists,
            data=state.data,
            must_choose=state.must_choose,
            linked_tasks=self.backlog is not None,
        )

    def __repr__(self) -> str:
        return f"<Machine {self.name!r}: {', '.join(self.states)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return machine_from_text, (self.text, self.name)


@lru_cache(maxsize=64)
def machine_from_text(text: str, name: str | None = None) -> Machine:
    """The machine whose `text` this is. `name` is the one that it is known by, if that is not in the text."""
    data = json.loads(text)
    if "backlog" in data:
        data = backlog.with_landing(data)
    specs, lists = data["states"].items(), derived.lists_owed(data)
    controllers = [Controller(name, **spec["controller"]) for name, spec in specs if "controller" in spec]
    return Machine(
        name=name or data["name"],
        description=data.get("description", ""),
        initial=data["initial"],
        states=FrozenDict((name, _state(name, spec, data, lists[name])) for name, spec in specs if "on" in spec),
        controller=controllers[0] if controllers else None,
        limits=Limits(**data.get("limits", {})),
        gates=tuple(data.get("gates", ())),
        on_stop=_command(data.get("on_stop")),
        notify=_command(data.get("notify")),
        strict_shell=data.get("shell") != "plain",
        secrets=tuple(data.get("secrets", ())),
        not_secrets=tuple(data.get("not_secrets", ())),
        tests=tuple(data.get("tests", ())),
        text=text,
        is_branch=derived.BRANCH_MARK in data,
        backlog=Backlog(**data["backlog"]) if "backlog" in data else None,
        is_task=backlog.TASK_MARK in data,
    )


def _state(name: str, spec: Mapping[str, Any], machine: Mapping[str, Any], lists: Mapping[str, int]) -> State:
    delegation = _delegation(name, spec, machine) if derived.delegates(spec) else None
    spec = derived.own_keys(spec)
    executor = next((key for key in _EXECUTOR_KINDS if spec.get(key)), None)
    kind = "children" if delegation else "manual" if spec.get("manual") else _EXECUTOR_KINDS[executor or "agent"]
    profile = spec.get("exit_codes")
    return State(
        name=name,
        on=FrozenDict((code, tuple(targets)) for code, targets in spec["on"].items()),
        kind=kind,
        executor=executor,
        command=_command(spec.get("run") or spec.get("agent")),
        instructions=spec.get("instructions", ""),
        timeout=None if delegation else spec.get("timeout", None if kind == "manual" else DEFAULT_TIMEOUT),
        retry=Retry(**machine.get("retry", {}) | spec.get("retry", {})),
        verify=_commands(spec.get("verify", ())),
        verify_deliverables=spec.get("verify_deliverables", False),
        exit_codes={int(k): v for k, v in profile.items()} if isinstance(profile, dict) else profile,
        halt_on_missing=spec.get("halt_on_missing", True),
        cwd=spec.get("cwd"),
        env=FrozenDict(spec["env"]) if "env" in spec else EMPTY,
        lists=FrozenDict(lists),
        data=tuple(derived.schemas_owed(name, machine)),
        must_choose=tuple(code for code in _must_choose(spec, machine) if code not in spec.get("guarded", ())),
        when=FrozenDict((code, FrozenDict(cell)) for code, cell in spec["on"].items() if isinstance(cell, dict)),
        guarded=tuple(spec.get("guarded", ())),
        delegation=delegation,
        fallback=_command(spec.get("fallback")),
        must_change=spec.get("must_change", False),
        read_only=spec.get("read_only", False),
        keep_tests=spec.get("keep_tests", False),
        protect=tuple(spec.get("protect", machine.get("protect", ()))),
        hidden_tests=spec.get("hidden_tests"),
        must_prove=spec.get("must_prove", False),
        has_own_protect="protect" in spec,
    )


def _must_choose(spec: Mapping[str, Any], machine: Mapping[str, Any]) -> tuple[str, ...]:
    """By default only a SUCCESS must: its targets are different ways on, where a FAILURE's are places to try again."""
    required = spec.get("require_return_to", machine.get("require_return_to"))
    return ("SUCCESS",) if required is None else tuple(spec["on"]) if required else ()


def _delegation(name: str, spec: Mapping[str, Any], machine: Mapping[str, Any]) -> Delegation:
    children, each = derived.children_of(name, spec, machine), derived.source_of(spec)
    machines = {child: machine_from_text(dumps(data)) for child, data in children.items()}
    at_once = DEFAULT_JOBS if each else len(children)
    # Children share one folder, where two agents at once would write over each other's edits.
    editors = sum(map(_has_an_editing_agent, machines.values()))
    take_turns = not spec.get("read_only") and bool(editors or spec.get("must_change") if each else editors > 1)
    return Delegation(
        machines=FrozenDict(machines),
        parallel="parallel" in spec,
        each=each,
        jobs=spec.get("jobs", 1 if take_turns else at_once),
        first_jobs=spec.get("jobs", at_once),
        need=spec.get("need"),
        keep_going=spec.get("keep_going", False),
    )


def _has_an_editing_agent(machine: Machine) -> bool:
    return any(
        state.must_change
        or state.executor == "agent"
        or (state.delegation and any(map(_has_an_editing_agent, state.delegation.machines.values())))
        for state in machine.states.values()
        if not state.read_only
    )
