"""What every command shares: the store, `--json`, and the way that a run's standing is printed."""

import functools
import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO, TypeVar

import click
from attrs import define, field

from phasegate.contract.exceptions import InvalidArgument, MachineNotFound, PersonRequired, RunNotFound
from phasegate.contract.trail import Decision
from phasegate.definition import load_machine
from phasegate.definition.machine import Machine
from phasegate.runtime.run import Run, node_of
from phasegate.runtime.view import root_of
from phasegate.storage.postgres.url import Url
from phasegate.storage.store import Store, existing_store_at, resolve_id, store_at, store_location
from phasegate.text.phrases import one_line, printable
from phasegate.views import terminal
from phasegate.views.advice import Commands
from phasegate.views.run_data import run_data
from phasegate.workflow.importing import source_for, workflow_named

F = TypeVar("F", bound=Callable[..., Any])

DEFAULT_STORE = ".phasegate/runs.db"
DEFAULT_MACHINE = "phasegate.yaml"


def say(*lines: str, error: bool = False) -> None:
    """Print lines with nothing in them that a terminal, or a CI runner, would act on."""
    text = printable("\n".join(lines))
    if os.environ.get("GITHUB_ACTIONS"):
        text = re.sub(r"(?m)^(\s*:):", r"\1 :", text).replace("##[", "## [")
    write_line(text, sys.stderr if error else sys.stdout)


def write_json(data: object) -> None:
    """Print one line of JSON. A CI runner acts on `##[` anywhere in a line, so that is spelt with an escape."""
    write_line(json.dumps(data).replace("##[", r"##\u005b"), sys.stdout)


def write_line(text: str, stream: TextIO) -> None:
    with flushed(stream):
        print(text, file=stream)


@contextmanager
def flushed(stream: TextIO) -> Iterator[None]:
    """Every write to a standard stream goes in here. A reader that has gone away is no error."""
    try:
        yield
        stream.flush()
    except OSError as error:
        # What is still in the buffer would fail again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(error, BrokenPipeError):
            raise


@define
class Session:
    json: bool = False
    store_option: str | None = field(default=None, repr=False)
    temporal: str | None = None

    @property
    def store_path(self) -> Path | Url:
        given = self.store_option or os.environ.get("PHASEGATE_STORE") or DEFAULT_STORE
        return store_location(given)

    @property
    def where(self) -> tuple[str, ...]:
        """The options with which another command finds the store, in any folder. They hold no password."""
        if isinstance(location := self.store_path, Url):  # One in the environment may have its password there.
            return ("--store", str(location)) if self.store_option else ()
        with suppress(OSError):  # The working directory may be gone.
            location = location.absolute()
        return "--store", str(location)

    def store(self) -> Store:
        """The store, created if need be, and closed when the command ends."""
        return click.get_current_context().with_resource(store_at(self.store_path))

    def existing_store(self) -> Store | None:
        store = existing_store_at(self.store_path)
        return store and click.get_current_context().with_resource(store)

    def find(self, name: str) -> tuple[Store, str]:
        """The store, and the id that a RUN argument stands for. Looking creates no store."""
        if (store := self.existing_store()) is None:
            raise RunNotFound(
                f"There is no run {one_line(name)!r}: there is no store at {self.store_path}.",
                "Change to the folder where the run was started, or name its store with --store.",
            )
        return store, resolve_id(store, name)

    def open(self, name: str) -> Run:
        store, run_id = self.find(name)
        try:
            run = Run.open(store, run_id)
        except RunNotFound as error:
            raise self._why_no_run(store, run_id) or error from None
        self.leave_out(run, Path(os.path.realpath("/dev/stdout")))
        return run

    def _why_no_run(self, store: Store, run_id: str) -> RunNotFound | None:
        """A backlog's task has no run until it starts."""
        root_id, _, task_id = run_id.rpartition("/")
        with suppress(RunNotFound):
            if root_id and node_of(root := Run.open(store, root_id)).position.branch:
                from phasegate.views.backlog import not_started

                return not_started(root, task_id, self.commands(root))
        return None

    def leave_out(self, run: Run, file: Path) -> None:
        """Keep a reply, or output about the run, from counting as its work. What its own commands write does count."""
        if root_of(run).machine.watches and file.is_file() and not (self.temporal or _is_own_command(run)):
            from phasegate.runtime.diffs import overlook

            overlook(run, file)

    def commands(self, run: Run) -> Commands:
        if self.temporal:
            return Commands(run.id, ("--temporal", self.temporal))
        return Commands(run.id, self.where, source_for(root_of(run).machine))

    def conclude(self, run: Run, decision: Decision | None = None) -> None:
        """Print where the run stands after a command that may have moved it.

        The move is committed, so a failure to print must not change the exit code: a caller would try again.
        """
        with suppress(OSError):
            if self.json:
                write_json(run_data(run, decision))
            else:
                say(*terminal.standing(run, self.commands(run)))
            if run.exit_code is not None and os.environ.get("GITHUB_ACTIONS") == "true":
                self._tell_github(run)

    def _tell_github(self, run: Run) -> None:
        from phasegate.views import github

        if annotation := github.annotation(run):
            write_line(annotation, sys.stderr if self.json else sys.stdout)
        if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
            try:
                with Path(summary).open("ab") as file:
                    used = os.fstat(file.fileno()).st_size
                    file.write(github.step_summary(run, self.commands(run), used).encode())
            except OSError as error:
                say(f"phasegate: the step summary was not written ({error.strerror}).", error=True)


def machine_from(source: str) -> Machine:
    """The machine of a MACHINE argument."""
    if flow := workflow_named(source):
        return flow.machine
    try:
        return load_machine(source)
    except MachineNotFound as error:
        error.recovery = "`phasegate init` writes one." if source == DEFAULT_MACHINE else ""
        raise


def _is_own_command(run: Run) -> bool:
    return root_of(run).id == os.environ.get("PHASEGATE_ROOT", os.environ.get("PHASEGATE_RUN"))


def refuse_own_commands(run: Run, act: str) -> None:
    """Keep an agent from wandering past a gate of its run's tree. It is no defence against one that means to."""
    if _is_own_command(run):
        raise PersonRequired(
            f"Only a person may {act}, and this comes from one of the run's own commands.",
            "Report your step as it really stands. A person will take it from there.",
        )


def _setting(*names: str, **settings: Any) -> Callable[[F], F]:
    def keep(context: click.Context, option: click.Parameter, value: object) -> None:
        if value == "":
            raise click.BadParameter("it is empty. Is a shell variable unset?", context, option)
        if value:
            setattr(context.ensure_object(Session), option.name or "", value)

    return click.option(*names, expose_value=False, callback=keep, **settings)


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several options as one decorator. The help lists them in this order."""
    return lambda function: functools.reduce(lambda inner, option: option(inner), reversed(options), function)


_STORE_HELP = f"The store's file or URL. [default: $PHASEGATE_STORE, or {DEFAULT_STORE}]"
shared_options = together(
    _setting("--store", "store_option", metavar="PATH", help=_STORE_HELP),
    _setting("--json", "json", is_flag=True, help="Print only JSON."),
)
"""`--store` and `--json`, which may stand before or after the subcommand."""


class _StoreOnly(click.Option):
    def __init__(self, names: list[str], *, on_temporal: str, **settings: Any) -> None:
        super().__init__(names, **settings)
        self.on_temporal = on_temporal


def store_only(*names: str, on_temporal: str, **settings: Any) -> Callable[[F], F]:
    """A `click.option` that is refused with `--temporal`. The reason completes the sentence "On Temporal, ..."."""
    return click.option(*names, cls=_StoreOnly, on_temporal=on_temporal, **settings)


def cwd_option(help: str) -> Callable[[F], F]:
    return store_only("--cwd", metavar="DIR", help=help, on_temporal="commands run in each worker's own folder")


def _one_list(context: click.Context, option: click.Parameter, names: tuple[str, ...]) -> str | None:
    if len(names) > 1:
        raise click.BadParameter("it picks one list. Once the run has begun, `phasegate add` can give it another.")
    return next(iter(names), None)


list_option = click.option(
    "--list",
    "list_name",
    metavar="NAME",
    multiple=True,
    callback=_one_list,
    help="Only the tasks under this heading or key of the file. Or say what they are: marked, all or headings.",
)


def _refuse_store_only(context: click.Context) -> None:
    for option in context.command.params:
        given = context.get_parameter_source(option.name or "") is click.core.ParameterSource.COMMANDLINE
        if given and isinstance(option, _StoreOnly):
            raise InvalidArgument(f"On Temporal, {option.on_temporal}.", f"Leave {option.opts[-1]} out.")


def command(name: str, *, temporal: bool = False) -> Callable[[Callable[..., int | None]], click.Command]:
    """Declare a subcommand. It takes the `Session` first, and returns its exit code.

    With `temporal`, it has `--temporal`, and must reach its run through `backend_of(session)`.
    """

    def declare(function: Callable[..., int | None]) -> click.Command:
        @functools.wraps(function)
        def invoke(**arguments: Any) -> int | None:
            context = click.get_current_context()
            session = context.ensure_object(Session)
            if session.temporal:
                _refuse_store_only(context)
            return function(session, **arguments)

        declared = shared_options(click.command(name)(invoke))
        option = _setting("--temporal", "temporal", metavar="ADDRESS", help="Use a Temporal server, not the store.")
        return option(declared) if temporal else declared

    return declare
