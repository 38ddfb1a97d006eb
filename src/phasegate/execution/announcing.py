"""Run the commands that hear of a run's moves: the machine's `on_stop` and `notify`."""

import logging
import shlex
from contextlib import closing

from attrs import evolve

from phasegate.definition.machine import RESUMABLE, Command
from phasegate.engine.notices import Notice, Occasion, reason_at
from phasegate.execution.context import Context
from phasegate.execution.workspace import Workspace
from phasegate.text.json_data import dumps

log = logging.getLogger("phasegate")

LIMIT = 60.0


def send(root: Context, notice: Notice, where: tuple[str, ...] = ()) -> None:
    """`where` holds the options with which a command finds a run that is not in a store."""
    root = evolve(root, clone=None)  # A backlog's clones come and go, so these run in the user's own folder.
    if notice.for_on_stop:
        _run_on_stop(evolve(root, run=evolve(root.run, position=notice.at)))
    else:
        _run_notify(root, notice, where)


def _run_on_stop(context: Context) -> None:
    if (stop := context.position.stop) and context.machine.on_stop:
        _announce(context, "on_stop", context.machine.on_stop, stop.error.to_dict())


def _run_notify(root: Context, notice: Notice, where: tuple[str, ...]) -> None:
    at, where = notice.at, where or (("--store", root.folder.url or str(root.folder.store)) if root.folder else ())
    if root.machine.notify:
        told = {
            "id": notice.id,
            "event": str(notice.event),
            "run": at.run_id,
            "root": root.position.run_id,
            "state": at.state,
            "task": root.secrets.text(notice.task),
            "reason": notice.red_base or reason_at(at),
            "command": _way_on(notice, where) if where else None,
        }
        _announce(root, "notify", root.machine.notify, told)


def _way_on(notice: Notice, where: tuple[str, ...]) -> str | None:
    at = notice.at
    if notice.event is Occasion.WAITING:
        return shlex.join(["phasegate", "approve", at.run_id, *where, "--step", f"{at.run_id}:{at.step}"])
    if at.state in RESUMABLE:
        return shlex.join(["phasegate", "resume", at.run_id, *where, "--note", "what you changed"])
    return None


def _announce(context: Context, key: str, command: Command, data: object) -> None:
    """The move is already committed, so whatever goes wrong here is only logged."""
    try:
        with closing(Workspace(context, None, lambda: None, f"{key}.log")) as workspace:
            ended = workspace.execute(command, LIMIT, stdin=workspace.write("told.json", dumps(data) + "\n"))
    except Exception as error:
        log.warning("%s could not be run: %s", key, error)
    else:
        if ended.status != 0:
            log.warning("%s failed: %s", key, ended.account())
