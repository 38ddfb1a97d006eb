"""`init`."""

from pathlib import Path

import click

from phasegate.analysis.files import UNSEEN_TESTS
from phasegate.cli.session import DEFAULT_MACHINE, Session, command, say, write_json
from phasegate.cli.starters import AGENTS, backlog_lines, starter
from phasegate.contract.exceptions import InvalidArgument
from phasegate.evidence.git import GitError, Repository, RepositoryNotFound
from phasegate.projects import find_project
from phasegate.projects.hooks import pre_commit_command
from phasegate.projects.project import Folder
from phasegate.text.phrases import one_line


@command("init")
@click.option("--agent", type=click.Choice([*AGENTS, "adw"]), help="Who does the work. [default: a person]")
@click.option("--backlog", is_flag=True, help="Do tasks at once, and land each as a tested commit on a branch.")
def init(session: Session, agent: str | None, backlog: bool) -> None:
    """Write phasegate.yaml, a starter machine for the project in this folder."""
    if backlog and agent == "adw":
        raise InvalidArgument("The phase scripts of `adw` make their own worktrees.", "Leave --backlog out.")
    top = _repository_root(is_required=backlog)
    folder = Folder(Path.cwd(), top or Path.cwd(), for_clones=backlog)
    project = find_project(folder)
    tests = project.tests if project else None
    hook = pre_commit_command(folder) if backlog else None
    # The phase scripts of `adw` work in worktrees of their own.
    watch = agent != "adw" and top is not None
    text = starter(
        folder.path.name, agent, project, watch=watch, backlog=backlog_lines(project, hook) if backlog else ()
    )
    try:
        with Path(DEFAULT_MACHINE).open("x", encoding="utf-8") as file:
            file.write(text)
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
        if watch and project and not project.reporting:
            say(UNSEEN_TESTS)
        if backlog and not tests:
            say("It will not load until `verify` lists the commands that every commit must pass.")
        if hook:
            say(f"A backlog's commits skip your pre-commit hook. A comment offers `{one_line(hook)}` for `verify`.")
        manual = [state for state, doer in (("WORK", agent), ("TEST", tests), ("DONE", agent)) if not doer]
        if backlog and manual:
            say(
                f"It cannot run overnight yet, since each task waits for a person in {', '.join(manual)}.",
                "Replace each `manual: true` with an `agent` or a `run`."
                + ("" if agent else " Or delete the file, and give `init` an --agent."),
            )
        tasks = "--tasks-file TODO.md" if Path("TODO.md").is_file() else '--task "one thing" --task "another"'
        say(f"""Read it, then: phasegate run {tasks if backlog else '--goal "what you want done"'}""")


def _repository_root(*, is_required: bool) -> Path | None:
    try:
        return Repository.find(Path.cwd()).top
    except (RepositoryNotFound, GitError):
        if is_required:
            raise
        return None
