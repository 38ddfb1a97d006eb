"""`worker` and `ui`: the commands that serve until they are stopped."""

import asyncio
import os
import signal
import threading
import webbrowser
from contextlib import AsyncExitStack, closing, suppress
from pathlib import Path

import click

from phasegate.cli.session import DEFAULT_MACHINE, Session, command, machine_from, refuse_own_commands, say, write_json
from phasegate.contract.exceptions import InvalidArgument, RunNotFound
from phasegate.contract.extras import needs
from phasegate.dashboard.site import Site
from phasegate.definition.machine import Machine
from phasegate.runtime.acts import user_name
from phasegate.service.worker import GRACE
from phasegate.service.worker import worker as store_worker
from phasegate.storage.backend import Filter
from phasegate.storage.store import Store, backend_of
from phasegate.text.phrases import counted, one_line
from phasegate.workflow.importing import handlers_for


@command("worker")
@click.argument("sources", metavar="[MACHINE]...", nargs=-1)
@click.option("--temporal", "address", metavar="ADDRESS", help="Work for this Temporal server, as HOST:PORT.")
@click.option(
    "--concurrency",
    type=click.IntRange(1),
    default=10,
    show_default=True,
    help="The most runs of one machine to drive at once. On Temporal, the most steps.",
)
@click.option(
    "--grace",
    type=click.IntRange(0),
    default=GRACE,
    show_default=True,
    metavar="SECONDS",
    help="How long the steps under way may take once it is told to end. Not on Temporal.",
)
def worker(session: Session, sources: tuple[str, ...], address: str | None, concurrency: int, grace: int) -> None:
    """Do the steps of these machines' runs, in the store or on Temporal, until told to end."""
    machines = [machine_from(source) for source in sources or [DEFAULT_MACHINE]]
    asyncio.run(_serve(session, list(dict.fromkeys(machines)), address, concurrency, grace))


async def _on_temporal(stack: AsyncExitStack, machines: list[Machine], address: str, concurrency: int) -> str:
    from phasegate.adapters import temporal
    from phasegate.adapters.temporal.server import task_queue_named
    from phasegate.cli.temporal_backend import connected

    # A process has one worker for a task queue, and that gives a handler its state in every machine.
    handlers = {path: handler for machine in machines for path, handler in (handlers_for(machine) or {}).items()}
    if shared := [path for path in handlers if sum(path in machine.paths() for machine in machines) > 1]:
        raise InvalidArgument(
            f"A workflow's state {one_line(shared[0])} is in two of these machines.", "Start a worker for each."
        )
    client = await connected(address)
    await stack.enter_async_context(temporal.worker(client, *machines, handlers=handlers, concurrency=concurrency))
    return f"the task queue {task_queue_named(None)}, in {Path.cwd()}"


async def _on_the_store(
    stack: AsyncExitStack, machines: list[Machine], session: Session, concurrency: int, grace: int
) -> str:
    store, stacks = session.store(), [AsyncExitStack() for _ in machines]
    found = " ".join(_runs_of(store, machine.name) for machine in machines)
    # They leave together, so that none takes new work while another finishes its steps.
    stack.push_async_callback(lambda: asyncio.gather(*(each.aclose() for each in stacks), return_exceptions=True))
    for machine, own in zip(machines, stacks, strict=True):
        worker = store_worker(store, machine, handlers=handlers_for(machine), concurrency=concurrency, grace=grace)
        await own.enter_async_context(worker)
    return f"the store {session.store_path}\n{found}"


def _runs_of(store: Store, name: str) -> str:
    """What the store has of a machine, by which a person notices a misspelt name or the wrong store."""
    count = sum(not run.is_over for run in backend_of(store).standings(Filter(machine=name)))
    said = f"It has {counted(count, 'unfinished run')} of {one_line(name)}."
    names = [] if count else sorted({run.machine for run in store.runs()})
    return f"{said} Its runs are of {one_line(', '.join(names), 300)}." if names else said


async def _serve(session: Session, machines: list[Machine], address: str | None, concurrency: int, grace: int) -> None:
    ending = asyncio.Event()
    async with AsyncExitStack() as stack:
        if address is None:
            where = await _on_the_store(stack, machines, session, concurrency, grace)
        else:
            where = await _on_temporal(stack, machines, address, concurrency)
        # The handlers stay while the commands are being ended, so that a second Ctrl-C leaves none running.
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            if hasattr(signal, "SIGHUP") and signal.getsignal(getattr(signal, name)) is not signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(getattr(signal, name), ending.set)
        names = ", ".join(f"{one_line(machine.name)} ({machine.digest[:8]})" for machine in machines)
        say(f"Working for {names} on {where}", error=True)
        await ending.wait()
        if address is not None:
            return say("Ending. Other workers take over the steps that were under way.", error=True)
        say(f"Ending. The steps under way have {grace} s to finish. A second signal ends them now.", error=True)
        ending.clear()
        leaving, told_again = asyncio.create_task(stack.aclose()), asyncio.create_task(ending.wait())
        await asyncio.wait([leaving, told_again], return_when=asyncio.FIRST_COMPLETED)
        leaving.cancel()
        await asyncio.wait([leaving])
    return None


@command("ui")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The port. [default: any free one]")
@click.option("--no-open", is_flag=True, help="Only print the address, and open no browser.")
@click.option("--by", metavar="NAME", default=user_name, help="Who approves. [default: your user name]")
def ui(session: Session, port: int, no_open: bool, by: str) -> None:
    """Watch and steer the store's runs in a browser, until Ctrl-C."""
    with needs("ui"):
        from phasegate.dashboard.routes import serve

    def announce(url: str) -> None:
        if session.json:
            write_json({"url": url})
        else:
            say(f"The dashboard is at {url}", "Whoever has that address can steer your runs. Ctrl-C closes it.")
        if not no_open:
            # A browser that runs in the terminal does not return until it is closed.
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    with closing(Site(session.store_path, by, session.where)) as site:
        with suppress(RunNotFound):
            refuse_own_commands(site.open(os.environ.get("PHASEGATE_RUN", "")), "open the dashboard")
        with suppress(KeyboardInterrupt):
            serve(site, port, announce)
