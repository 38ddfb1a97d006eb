"""What a worker can do for the runs of one machine's name, including those that began under an older definition."""

from collections.abc import Iterator
from pathlib import Path

from attrs import frozen

from phasegate.contract.exceptions import InvalidArgument
from phasegate.definition.machine import Machine
from phasegate.execution.host import Check
from phasegate.runtime.callbacks import Handlers, require_doers
from phasegate.tree.tree import Tree


@frozen
class Offer:
    machine: Machine
    handlers: Handlers
    replace: tuple[str, ...]
    checks: dict[str, tuple[Check, ...]]

    def handlers_for(self, machine: Machine) -> Handlers:
        """Those of the same names. A state that was a person's or a command's when the run began stays so."""
        ours, theirs = self.machine.paths(), machine.paths()
        return {
            path: handler
            for path, handler in self.handlers.items()
            if path in theirs and (theirs[path].kind, theirs[path].executor) == (ours[path].kind, ours[path].executor)
        }

    def require_fit(self, tree: Tree) -> None:
        """Refuse a run that this worker cannot do, or must not: whoever can write to the store can store a command."""
        root, ours = tree.root, list(_commands(self.machine))
        theirs = [each for machine in {run.machine for run in tree.nodes.values()} for each in _commands(machine)]
        if foreign := [where for where, command in theirs if all(command != own for _, own in ours)]:
            raise InvalidArgument(
                f"Its {foreign[0]} has a command that is not in this worker's machine.",
                "Keep a worker of the run's own definition until it ends.",
            )
        try:
            require_doers(root.machine, self.handlers_for(root.machine))
        except InvalidArgument as error:
            remedy = "Restore the function under its old name, or move the run to the new machine with `run.upgrade`."
            raise InvalidArgument(error.message, remedy) from None
        cwd = root.position.cwd or root.assignment.cwd
        if (theirs or root.machine.watches) and not Path(cwd).is_dir():
            raise InvalidArgument(f"It works in {cwd}, which this host lacks.", "Start a worker where that folder is.")


def _commands(machine: Machine) -> Iterator[tuple[str, object]]:
    """Each command of the machine's tree, after where it is. A state's comes with its folder and its variables."""
    yield from ((key, command) for key in ("on_stop", "notify") if (command := getattr(machine, key)))
    if backlog := machine.backlog:
        yield from (("backlog", command) for command in (backlog.setup, backlog.teardown, *backlog.verify) if command)
    if machine.has_backlog:
        yield from _commands(machine.of_one_task)
    for name, state in machine.states.items():
        for command in filter(None, (state.command, state.fallback, *state.verify)):
            yield f"state {name}", (command, state.cwd, dict(state.env))
        for child in state.delegation.machines.values() if state.delegation else ():
            yield from _commands(child)
