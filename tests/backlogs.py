"""What the backlog's tests, kills and benchmarks share."""

import os
import subprocess
from pathlib import Path

from phasegate import Run
from phasegate.execution.runners import blocking
from phasegate.runtime.driver import driving

from repositories import git, write
from support import sample, standard

NO_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
"""With these, git has no identity and none of the settings of whoever runs the tests."""


def subjects(folder, branch="phasegate/night"):
    """The first line of each commit that the branch adds, the oldest first."""
    return git(folder, "log", "--reverse", "--format=%s", f"main..{branch}").splitlines()


def worktrees(folder, work=None):
    """The names of the project's clones, and of any git worktree beside the checkout itself."""
    lines = git(folder, "worktree", "list", "--porcelain").splitlines()
    found = [Path(line) for line in lines[1:] if line.startswith("worktree ")]
    for pattern in ("*/*/*", "*/*/tasks/*"):
        found += Path(work or os.environ["PHASEGATE_WORK"]).glob(pattern)
    return sorted(path.name for path in found if path.name not in ("tasks", "extras"))


def night(*tasks, store, verify="true", states=None, limits=None, **keys):
    """A new run of a backlog in the working directory. Its WORK is for a handler, and its other states pass."""
    passing = {"INIT": {"run": "true"}, "TEST": {"run": "true", "read_only": True}, "DONE": {"run": "true"}}
    machine = standard(
        backlog={"verify": verify, "keep_going": True, **keys},
        limits=limits,
        retry={"waits": [0, 0, 0]},
        **passing | (states or {}),
    )
    return Run.start(machine, tasks=[task(*given.split()) for given in tasks], id="night", store=store)


def task(name, *needs):
    return {"id": name, "text": f"Do {name}", "needs": list(needs)}


def name_of(step):
    return step.run_id.rpartition("/")[2]


def statuses(run):
    return " ".join(f"{task.id}:{task.status}" for task in run.tasks)


def child(run, name):
    return next(child for child in run.children if child.name == name)


def files_on(folder, ref="phasegate/night"):
    """The files that it adds or changes."""
    return git(folder, "diff", "--name-only", "main", ref).split()


def failing_commits(folder, verify, scratch, branch="phasegate/night"):
    """The commits that the branch adds, and that fail the command in a fresh clone."""
    git(folder, "clone", "-q", "--no-checkout", ".", str(scratch))
    failing = []
    for commit in git(folder, "rev-list", f"main..{branch}").split():
        git(scratch, "checkout", "-q", commit)
        if subprocess.run(verify, shell=True, cwd=scratch, capture_output=True).returncode:
            failing.append(commit)
    return failing


def commands(run):
    """Do what is due, but for the agents' steps."""
    with driving(run) as driver:
        blocking(lambda runner: driver.advance(runner, only_commands=True))
    return run


def step_of(run, name):
    return next(step for step in commands(run).steps if name_of(step) == name)


def work(run, name, files, code="SUCCESS", **fields):
    """Answer a task's step as an agent that wrote these files."""
    step = step_of(run, name)
    write(step.cwd, files)
    run.report(sample(code, **fields), step_id=step.id)
    commands(run)
