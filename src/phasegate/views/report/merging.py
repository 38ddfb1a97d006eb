"""How a backlog's branch stands against the user's own, and the commands that merge it."""

import shlex
from collections.abc import Container, Iterator, Sequence
from itertools import takewhile

from phasegate.contract.tasks import Status
from phasegate.contract.trail import Entry
from phasegate.runtime.backlog_view import moved_branch_of, tasks_in_head
from phasegate.runtime.run import Run, node_of
from phasegate.text.phrases import counted, one_line
from phasegate.views.advice import Commands, git_command
from phasegate.views.backlog import Row
from phasegate.views.names import tasks_named
from phasegate.views.report.model import Advice


def branch_advice(run: Run, trail: Sequence[Entry], rows: Sequence[Row], commands: Commands | None) -> Iterator[Advice]:
    branch, base = node_of(run).position.branch or "", node_of(run).assignment.base or ""
    own = sum(bool(entry.findings and entry.findings.checkout and entry.outcome) for entry in trail)
    if came := tasks_in_head(run):
        taken = {task for task, is_there in came.items() if is_there}
        if lacking := tasks_named(r.task for r in rows if r.commit and r.task.id not in taken):
            some = f"HEAD has {counted(len(taken), 'task')} of the branch {branch}, but not {lacking}."
            yield Advice(some if taken else f"HEAD has no task of the branch {branch}.")
            if reverted := tasks_named(r.task for r in rows if came.get(r.task.id) is False):
                yield Advice(f"It has reverted {reverted}.")
            yield from _the_rest(run, trail, rows, taken, commands or Commands(run.id))
        else:
            yield Advice(f"HEAD has every task that landed on the branch {branch}.")
        return
    if commits := own + sum(row.commit is not None for row in rows):
        git = git_command(run) if commands else "git"
        ways = [
            f"{git} -c core.quotePath=false log --stat {base[:10]}..{shlex.quote(branch)}",
            f"{git} merge {shlex.quote(branch)}",
        ]
        yield Advice(f"The branch {branch} has {counted(commits, 'new commit')}. To read and to merge it:", ways)
    else:
        yield Advice(f"Nothing has landed on the branch {branch}.")
    if moved := moved_branch_of(run):
        options = shlex.join([f"{branch.removeprefix('phasegate/')}-rebased", "--onto", moved])
        yield Advice(
            f"Your {one_line(moved)} has moved since the start, so that merge is untested. For a tested branch on it:",
            [(commands or Commands(run.id))("branch", options)],
        )


def _the_rest(
    run: Run, trail: Sequence[Entry], rows: Sequence[Row], taken: Container[str], commands: Commands
) -> Iterator[Advice]:
    """Offer the tasks that landed after all those that HEAD has. The person has passed over the earlier ones."""
    latest_first = (rows[entry.task - 1] for entry in reversed(trail) if entry.task and entry.status == Status.DONE)
    since = takewhile(lambda row: row.task.id not in taken, latest_first)
    if later := [row.task for row in since if row.commit][::-1]:
        name = f"{(node_of(run).position.branch or '').removeprefix('phasegate/')}-rest"
        options = shlex.join([name, "--onto", "HEAD", *(word for task in later for word in ("--only", task.id))])
        advice = f"For a tested branch that adds {tasks_named(later)} to it:"
        yield Advice(advice, [commands("branch", options)])
