"""`ui`."""

import os
import threading
import webbrowser
from contextlib import closing, suppress

import click

from phasegate.cli.session import Session, command, refuse_own_commands, say
from phasegate.contract.exceptions import RunNotFound
from phasegate.contract.extras import needs
from phasegate.dashboard.site import Site
from phasegate.runtime.acts import user_name


@command("ui")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The port. [default: any free one]")
@click.option("--no-open", is_flag=True, help="Only print the address, and open no browser.")
@click.option("--by", metavar="NAME", default=user_name, help="Who approves. [default: your user name]")
def ui(session: Session, port: int, no_open: bool, by: str) -> None:
    """Watch and steer the store's runs in a browser, until Ctrl-C."""
    with needs("ui"):
        from phasegate.dashboard.server import serve

    def announce(url: str) -> None:
        if session.json:
            session.print_json({"url": url})
        else:
            say(f"The dashboard is at {url}", "Whoever has that address can steer your runs. Ctrl-C closes it.")
        if not no_open:
            # A browser that runs in the terminal does not return until it is closed.
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    where = ("--store", session.store_option) if session.store_option else ()
    with closing(Site(session.store_path.absolute(), by, where)) as site:
        with suppress(RunNotFound):
            refuse_own_commands(site.open(os.environ.get("PHASEGATE_RUN", "")), "open the dashboard")
        with suppress(KeyboardInterrupt):
            serve(site, port, announce)
