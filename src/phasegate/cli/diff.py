"""`diff`, and what `resume --skip` says of the files."""

import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress

import click

from phasegate.cli.session import Session, command, flushed, say, write_json
from phasegate.contract.exceptions import InvalidArgument, PhasegateError
from phasegate.definition.machine import CANCELLED
from phasegate.evidence.git import Repository
from phasegate.evidence.patches import FilePatch
from phasegate.runtime.diffs import Diffs
from phasegate.runtime.run import Run, live_of, node_of
from phasegate.text.phrases import counted, one_line, shown_path

_MOST_NAMED = 30


@command("diff")
@click.argument("name", metavar="RUN")
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option("--step", type=click.IntRange(1), metavar="N", help="Only what this step changed.")
@click.option("--task", type=click.IntRange(1), metavar="N", help="Only what this task changed.")
@click.option("--stat", is_flag=True, help="List the files, with the lines added and removed.")
@click.option("--unmasked", is_flag=True, help="Print secrets as they are, so that the patch applies.")
def diff(
    session: Session, name: str, paths: tuple[str, ...], step: int | None, task: int | None, stat: bool, unmasked: bool
) -> None:
    """Print what a run changed in the files, as a patch that `git apply` takes.

    It shows the files as the run last saw them. Each PATH is a file or a folder, from the run's working directory.
    """
    if step and task:
        raise InvalidArgument("A diff is of one step or of one task.", "Leave out --step or --task.")
    if outside := [path for path in paths if not path or path.startswith("/") or ".." in path.split("/")]:
        raise InvalidArgument(f"{one_line(outside[0])!r} is not a path from the run's working directory.")
    diffs = Diffs(run := session.open(name))
    if run.machine.is_task and run.state != CANCELLED and node_of(run).position.files.checkout.work:
        say("This work is kept, and goes back into the task's clone once that is set up.", error=True)
    span = diffs.span(step=step, task=task)
    exact = b"" if stat else diffs.patch(span, paths)
    if (shown := exact if unmasked else diffs.masked(exact)) != exact:
        say("Secrets are masked in this patch. For one to apply, add --unmasked.", error=True)
    if session.json:
        files = [
            {"path": path, "added": counts and counts[0], "removed": counts and counts[1]}
            for path, counts in diffs.line_counts(span, paths).items()
        ]
        patch = {} if stat else {"patch": shown.decode(errors="surrogateescape")}
        write_json({"before": span.before, "after": span.after, "files": files} | patch)
    elif stat:
        listed = diffs.stat(span, paths)
        say(*_lines(listed), f"{counted(len(listed), 'file')} changed.")
    elif not shown:
        say(f"No file changed{' under those paths' if paths else ''}.", error=True)
    elif sys.stdout.isatty():
        say(shown.decode(errors="replace").removesuffix("\n"))
    else:
        with flushed(sys.stdout):
            sys.stdout.buffer.write(shown)


def _lines(files: Sequence[FilePatch]) -> Iterator[str]:
    for file in files:
        names = " => ".join(map(shown_path, dict.fromkeys((file.old_path, file.path))))
        yield f"{'+{} -{}'.format(*file.counts) if file.counts else 'binary':>13}  {names}"


def name_what_is_left(session: Session, run: Run, task: int) -> None:
    """Name the files that a skipped task leaves changed, with the command that undoes them."""
    with suppress(PhasegateError):  # The skip is committed, and stands whether or not git can say more.
        diffs = Diffs(run)
        if lines := list(_lines(diffs.stat(span := diffs.until_now(diffs.span(task=task))))):
            more = [f"and {len(lines) - _MOST_NAMED:,} more"] if len(lines) > _MOST_NAMED else []
            patch = diffs.patch(span)
            options = f"--task {task}" + ("" if diffs.masked(patch) == patch else " --unmasked")
            top = shlex.quote(str(Repository.find(live_of(run).context(run.id).cwd).top))
            undo = f"To undo that: {session.commands(run)('diff', options)} | git -C {top} apply --reverse"
            say(f"Task {task} leaves these files changed:", *lines[:_MOST_NAMED], *more, undo, error=session.json)
