"""`branch`."""

import click

from phasegate.backlog.picking import Request, make_branch
from phasegate.cli.session import Session, command, say, write_json
from phasegate.contract.exceptions import InvalidArgument
from phasegate.runtime.run import live_of, node_of
from phasegate.runtime.view import root_of
from phasegate.text.phrases import counted
from phasegate.views.advice import git_command
from phasegate.views.backlog import rows
from phasegate.views.names import tasks_named


@command("branch")
@click.argument("run_name", metavar="RUN")
@click.argument("name")
@click.option("--onto", metavar="REF", help="The commit to build on. [default: the one that the run started from]")
@click.option("--only", multiple=True, metavar="ID", help="Take this task, and those it needs. Give it once for each.")
@click.option("--without", multiple=True, metavar="ID", help="Leave out this task, and those that need it. Likewise.")
def branch(
    session: Session, run_name: str, name: str, onto: str | None, only: tuple[str, ...], without: tuple[str, ...]
) -> None:
    """Make a new branch of a backlog's landed tasks, in which every commit has passed `verify`."""
    run = session.open(run_name)
    if not node_of(root := root_of(run)).position.branch:
        raise InvalidArgument(f"Run {root.id} is no backlog, so it has landed no commits.", "Try `phasegate diff`.")
    if run.id != root.id:
        raise InvalidArgument(f"{run.id} is a part of the backlog {root.id}.", "Name that, and choose with --only.")
    landed = [row.task for row in rows(run) if row.commit]
    try:
        request = Request(name, onto, only, without)
        made, had = make_branch(live_of(run).context(run.id), request, lambda line: say(line, error=True))
    except KeyboardInterrupt as interrupt:
        interrupt.add_note("The run and its branch are as they were. Give the command again.")
        raise
    there = [pick.task for pick in had if pick.task]
    taken = {pick.task.id for pick, _ in made if pick.task} | {task.id for task in there}
    left_out = [task for task in landed if task.id not in taken]
    if session.json:
        commits = [{"task": pick.task and pick.task.id, "commit": commit} for pick, commit in made]
        others = {"already_there": [task.id for task in there], "left_out": [task.id for task in left_out]}
        write_json({"branch": name, "commits": commits, **others})
        return
    if there:
        say(f"Already there: {tasks_named(there)}")
    if left_out:
        say(f"Left out: {tasks_named(left_out)}")
    merge = git_command(run, "merge", name)
    say(f"The branch {name} has {counted(len(made), 'new commit')}. To merge it:", f"  {merge}")
