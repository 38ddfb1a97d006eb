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
from phasegate.contract.exceptions import RunNotFound
from phasegate.contract.extras import needs
from phasegate.dashboard.site import Site
from phasegate.definition.machine import Machine
from phasegate.runtime.acts import user_name
from phasegate.text.phrases import one_line
from phasegate.workflow.importing import handlers_for


@command("worker")
@click.argument("sources", metavar="[MACHINE]...", nargs=-1)
@click.option("--temporal", "address", metavar="ADDRESS", required=True, help="The Temporal server, as HOST:PORT.")
@click.option(
    "--concurrency",
    type=click.IntRange(1),
    default=10,
    show_default=True,
    help="The most steps of one machine to do at once.",
)
def worker(session: Session, sources: tuple[str, ...], address: str, concurrency: int) -> None:
    """Do the steps of these machines' runs on Temporal, in this folder, until told to end."""
    machines = [machine_from(source) for source in sources or [DEFAULT_MACHINE]]
    asyncio.run(_serve(machines, address, concurrency))


async def _serve(machines: list[Machine], address: str, concurrency: int) -> None:
    from phasegate.adapters import temporal
    from phasegate.adapters.temporal.server import task_queue_named
    from phasegate.cli.temporal_backend import connected

    client, ending = await connected(address), asyncio.Event()
    async with AsyncExitStack() as stack:
        for machine in dict.fromkeys(machines):  # One each, since their states may share a name.
            worker = temporal.worker(client, machine, handlers=handlers_for(machine), concurrency=concurrency)
            await stack.enter_async_context(worker)
        # The handlers stay while the commands are being ended, so that a second Ctrl-C leaves none running.
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            if hasattr(signal, "SIGHUP") and signal.getsignal(getattr(signal, name)) is not signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(getattr(signal, name), ending.set)
        names = ", ".join(f"{one_line(machine.name)} ({machine.digest[:8]})" for machine in machines)
        say(f"Working for {names} on the task queue {task_queue_named(None)}, in {Path.cwd()}", error=True)
        await ending.wait()
        say("Ending. Other workers take over the steps that were under way.", error=True)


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
