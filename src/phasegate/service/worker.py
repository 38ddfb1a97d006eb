"""`phasegate.worker`: check what it is given, and work for as long as its block lasts."""

import math
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from phasegate.contract.exceptions import InvalidArgument
from phasegate.definition.machine import Machine
from phasegate.execution.host import Handler
from phasegate.runtime.callbacks import (
    Checks,
    Handlers,
    Listener,
    checked_checks,
    checked_handlers,
    checked_listeners,
    checked_machine,
    require_doers,
)
from phasegate.service.offer import Offer
from phasegate.storage.store import Store
from phasegate.workflow.workflow import Workflow

GRACE = 20
"""The seconds that steps get to finish. Kubernetes and systemd wait longer than this before they kill a process."""


@asynccontextmanager
async def worker(
    store: Store,
    machine: Workflow | Machine,
    *,
    handlers: Handler | Handlers | None = None,
    replace: Iterable[str] = (),
    checks: Checks | None = None,
    listeners: Iterable[Listener] = (),
    concurrency: int = 10,
    grace: float = GRACE,
) -> AsyncIterator[None]:
    """Drive each run of the store that has this machine's name and has work due, at most `concurrency` at once.

    `handlers` and `replace` are as for `drive`, and a workflow brings its own. On leaving the block, it begins no step,
    and gives those under way `grace` seconds to finish. It then ends them, and other workers take them over.
    """
    from phasegate.service.dispatcher import Dispatcher  # It imports asyncio, which a cold command has no need of.

    if type(concurrency) is not int or concurrency < 1:
        raise InvalidArgument(f"`concurrency` must be a whole number of at least 1, not {concurrency!r}.")
    if type(grace) not in (int, float) or not 0 <= grace < math.inf:
        raise InvalidArgument(f"`grace` must be a number of seconds, 0 or more, not {grace!r}.")
    if isinstance(machine, Workflow):
        handlers = machine.handlers if handlers is None else handlers
        machine = machine.machine
    replaced = (replace,) if isinstance(replace, str) else tuple(replace)
    handled = checked_handlers(checked_machine(machine), handlers, replaced)
    require_doers(machine, handled)
    offer = Offer(machine, handled, replaced, checked_checks(machine, checks))
    async with Dispatcher(store, offer, checked_listeners(listeners), concurrency).working(grace):
        yield
