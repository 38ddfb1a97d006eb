"""`diagram` and `view`."""

import sys
from pathlib import Path

import click

from phasegate.cli.backend import backend_of
from phasegate.cli.session import DEFAULT_MACHINE, Session, command, flushed, machine_from, say, write_json
from phasegate.contract.exceptions import InvalidArgument
from phasegate.runtime.run import Run, live_of
from phasegate.storage.folder import file_name
from phasegate.views.diagram import FORMATS
from phasegate.views.diagram import diagram as draw

_ENDINGS = {".dot": "dot", ".gv": "dot", ".svg": "svg", ".png": "png"}


@command("diagram")
@click.argument("source", metavar="[MACHINE]", required=False)
@click.option("--run", "name", metavar="RUN", help="Add this run's path. MACHINE then defaults to the run's own.")
@click.option("--format", type=click.Choice(FORMATS), help="[default: by the ending of FILE, or mermaid]")
@click.option("--all-rules", is_flag=True, help="Draw every rule from its own state.")
@click.option("-o", "--output", metavar="FILE", default="-", help="Write to this file, not to standard output.")
def diagram(
    session: Session, source: str | None, name: str | None, format: str | None, all_rules: bool, output: str
) -> None:
    """Draw a machine, and the path that a run took through it."""
    run = None if name is None else session.open(name)
    machine = run.machine if run and source is None else machine_from(source or DEFAULT_MACHINE)
    format = format or _ENDINGS.get(Path(output).suffix.lower(), "mermaid")
    if format == "png" and output == "-" and (session.json or sys.stdout.isatty()):
        raise InvalidArgument("A PNG is not text, so it cannot be printed.", "Name a file with -o.")
    if run and run.machine != machine:
        say(f"phasegate: the run {run.id} follows another machine. Leave MACHINE out to draw that one.", error=True)
    _deliver(session, run, draw(machine, format=format, run=run, all_rules=all_rules), format, output)


@command("view", temporal=True)
@click.argument("name", metavar="RUN")
@click.option("-o", "--output", metavar="FILE", help="Or - for standard output. [default: beside the run's logs]")
def view(session: Session, name: str, output: str | None) -> None:
    """Write one HTML file that explains a run. With -o FILE.md, its table as Markdown."""
    from phasegate.views.page import page
    from phasegate.views.report.markdown import markdown

    run = backend_of(session).open(name).with_trail()
    if output and Path(output).suffix.lower() == ".md":
        _deliver(session, run, markdown(run), "markdown", output)
    else:
        _deliver(session, run, page(run, session.commands(run)), "html", _own_page(run) if output is None else output)


def _own_page(run: Run) -> str:
    folder = live_of(run).folder(run.id)
    return str(folder.make_logs() / "run.html") if folder else f"{file_name(run.id)}.html"


def _deliver(session: Session, run: Run | None, content: str | bytes, format: str, output: str) -> None:
    data = content.encode() if isinstance(content, str) else content
    if output == "-":
        if session.json:
            write_json({"format": format, "text": content})
        else:
            # These formats are UTF-8, whatever the terminal's encoding is.
            with flushed(sys.stdout):
                sys.stdout.buffer.write(data)
        return
    try:
        path = Path(output).expanduser()
    except RuntimeError:
        raise InvalidArgument(
            f"{output} cannot be written: {Path(output).parts[0]} is no user's home folder.",
            "Write ~/ for your own, or ./~ for a name that begins with a tilde.",
        ) from None
    if path.exists() and isinstance(store := session.store_path, Path) and store.exists() and path.samefile(store):
        raise InvalidArgument(f"{path} is the store, and writing there would destroy its runs.", "Name another file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    if run:
        session.leave_out(run, path)
    if session.json:
        write_json({"format": format, "path": str(path)})
    else:
        say(f"Wrote {path}.")
