"""`init`."""

from pathlib import Path

import click

from phasegate.cli.project_tests import find_setup, find_tests, with_report
from phasegate.cli.session import DEFAULT_MACHINE, Session, command, say, write_json
from phasegate.cli.starters import AGENTS, backlog_lines, starter
from phasegate.contract.exceptions import InvalidArgument
from phasegate.evidence.git import GitError, Repository, RepositoryNotFound


@command("init")
@click.option("--agent", type=click.Choice([*AGENTS, "adw"]), help="Who does the work. [default: a person]")
@click.option("--backlog", is_flag=True, help="Do tasks at once, and land each as a tested commit on a branch.")
def init(session: Session, agent: str | None, backlog: bool) -> None:
    """Write phasegate.yaml, a starter machine for the project in this folder."""
    tests = find_tests(Path())
    # The phase scripts of `adw` work in worktrees of their own.
    watch = agent != "adw" and _is_in_a_repository()
    reporting = with_report(Path(), tests) if watch and tests else None
    landing = _backlog(agent, tests) if backlog else []
    try:
        with Path(DEFAULT_MACHINE).open("x", encoding="utf-8") as file:
            file.write(starter(Path.cwd().name, agent, tests, watch=watch, reporting=reporting, backlog=landing))
    except FileExistsError:
        raise InvalidArgument(
            f"{DEFAULT_MACHINE} exists, and was left as it is.", "Edit it, or move it away."
        ) from None
    if session.json:
        write_json({"path": DEFAULT_MACHINE, "agent": agent, "tests": tests})
    else:
        found = f"TEST runs `{tests}`." if tests else "No test command was found, so a person reports TEST."
        say(f"Wrote {DEFAULT_MACHINE}. {found}")
        if not watch and agent != "adw":
            say("This is no git repository, so the machine judges only the reports, and not the files.")
        if backlog and not tests:
            say("It will not load until `verify` lists the commands that every commit must pass.")
        work = "--tasks-file TODO.md" if backlog else '--goal "what you want done"'
        say(f"Read it, then: phasegate run {work}")


def _backlog(agent: str | None, tests: str | None) -> list[str]:
    if agent == "adw":
        raise InvalidArgument("The phase scripts of `adw` make their own worktrees.", "Leave --backlog out.")
    return backlog_lines(tests, find_setup(Path(), tests, Repository.find(Path.cwd()).prefix))


def _is_in_a_repository() -> bool:
    try:
        Repository.find(Path.cwd())
    except (RepositoryNotFound, GitError):
        return False
    return True
