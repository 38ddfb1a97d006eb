"""Tell the machine's `on_stop` command that a run has stopped badly."""

from contextlib import closing

from phasegate.execution.context import Context
from phasegate.execution.workspace import Workspace, log
from phasegate.text.json_data import dumps

LIMIT = 60.0


def run_on_stop(context: Context) -> None:
    """The stop is already committed, so whatever goes wrong here is only logged."""
    stop, command = context.position.stop, context.machine.on_stop
    if stop is None or command is None:
        return
    try:
        with closing(Workspace(context, None, lambda: None)) as workspace:
            report = workspace.write("error.json", dumps(stop.error.to_dict()) + "\n")
            ended = workspace.execute(command, LIMIT, stdin=report)
    except Exception as error:
        log.warning("on_stop could not be run: %s", error)
    else:
        if ended.status != 0:
            log.warning("on_stop failed: %s", ended.account())
