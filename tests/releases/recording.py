"""What the recorders share: the machines, and how a fixture is laid out and packed.

A recorder is run with the Python of a release, commit 4077a74 for format 1, e76d157 for format 2, and for format 3 the
commit that added its fixtures:

    PYTHONPATH=$PWD/tests RELEASE/.venv/bin/python tests/releases/record_stores.py format-2

It skips a fixture that exists, since what a release wrote is never recorded again.
"""

import json
import os
import shutil
import signal
import sys
import tarfile
from contextlib import contextmanager

from releases.homes import FOLDER, home, places_in

from repositories import git, repository

STAND_IN = 'sh "$FIXTURE/agent.sh"'
AGENT, PASSES = {"agent": STAND_IN}, {"run": "true"}
ENDS = {"on": {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}}
ON_STOP = {"on_stop": 'echo >> "$FIXTURE/stops"'}
HOOKS = ON_STOP | {"notify": 'cat >> "$FIXTURE/notified"'}
TWO_TASKS = {"tasks": ["First", "Second"]}

PLAIN = {"extends": "standard", "states": {"INIT": AGENT, "WORK": AGENT, "TEST": {"run": STAND_IN}, "DONE": PASSES}}
WATCHED = HOOKS | {
    "extends": "standard",
    "protect": ["test_*"],
    "states": {
        "INIT": PASSES,
        "WORK": AGENT | {"must_change": True},
        "TEST": {"run": STAND_IN, "read_only": True, "keep_tests": True},
        "DONE": {"manual": True, "read_only": True},
    },
}
EACH = AGENT | ENDS | {"each": "inputs.pages", "jobs": 1}
PAGES = {"name": "pages", "states": {"READ": EACH | {"need": 3, "keep_going": True}}}
BRANCHES = {"slow": AGENT, "quick": AGENT, "stuck": AGENT, "owner": {"manual": True}, "pages": {"machine": PAGES}}
TREE = HOOKS | {
    "name": "tree",
    "states": {
        "PLAN": AGENT | {"on": {"SUCCESS": "REVIEW", "FAILURE": "FAILED"}},
        "REVIEW": ENDS | {"parallel": BRANCHES},
    },
}
BACKLOG = HOOKS | {
    "extends": "standard",
    "backlog": {"verify": ["test -s title"], "setup": "touch built", "copy": ["local"], "jobs": 5, "keep_going": True},
    "protect": ["test_*"],
    "states": WATCHED["states"] | {"DONE": PASSES | {"read_only": True}},
}
BACKLOG_TASKS = [{"id": name, "text": name} for name in ("Landed", "Killed", "Stopped", "Mending", "Queued")] + [
    {"id": "Pending", "text": "Pending", "needs": ["Killed"]},
    {"id": "Blocked", "text": "Blocked", "needs": ["Stopped"]},
]
FOUR_PAGES = {"inputs": {"pages": ["one", "torn", "locked", "four"]}}
TAGS = {"tags": {"customer": "42"}}
CONCERNED = HOOKS | {
    "extends": "standard",
    "states": WATCHED["states"] | {"TEST": {"run": "sh check.sh", "read_only": True}},
}


def then_to(state, **cells):
    return {"on": {"SUCCESS": state, "FAILURE": "FAILED"} | cells}


ASKING = {"WORK": AGENT | then_to("ASK"), "ASK": {"manual": True} | ENDS}
OVERDUE = ASKING | {
    "ASK": {"manual": True, "timeout": 10} | then_to("COMPLETED", TIMEOUT="LATE"),
    "LATE": {"manual": True} | ENDS,
}
UPGRADED = HOOKS | {
    "name": "forked",
    "states": ASKING | {"ASK": {"manual": True} | then_to("SEND"), "SEND": AGENT | ENDS},
}
CHANGED_TASKS = [*BACKLOG_TASKS[:3], {"id": "Dropped", "text": "Dropped", "needs": ["Killed"]}]

RUNS = {
    "plain": (PLAIN | ON_STOP, TWO_TASKS),
    "lost": (PLAIN, TWO_TASKS),
    "cancelled": (PLAIN | HOOKS, TWO_TASKS),
    "retry": (PLAIN | {"retry": {"waits": [10]}}, TWO_TASKS),
    "watched": (WATCHED, TWO_TASKS),
    "watched-between": (WATCHED, TWO_TASKS),
    "watched-killed": (WATCHED, {"tasks": ["First"]}),
    "tree": (TREE, FOUR_PAGES),
    "tree-killed": (TREE, FOUR_PAGES),
    "barred": (
        HOOKS | {"name": "barred", "states": {"READ": EACH | {"keep_going": True}}},
        {"inputs": {"pages": ["one", "torn", "torn", "torn", "five", "six"]}},
    ),
    "backlog": (BACKLOG, {"tasks": BACKLOG_TASKS}),
    "concerned": (CONCERNED, TWO_TASKS),
    "overdue": (HOOKS | {"name": "overdue", "states": OVERDUE}, {"goal": "Answer."}),
    "forked": (HOOKS | {"name": "forked", "states": ASKING}, {"goal": "Answer."}),
    "backlog-changed": (BACKLOG, {"tasks": CHANGED_TASKS}),
}
"""By its id, each run's machine and what it is started with. agent.sh knows the runs by these ids."""

FILES = {
    "cases": "price\ndiscount\n",
    "test_old": "strict\n",
    "title": "",
    "check.sh": "",
    ".gitignore": "built\nlocal\n",
}


def options_of(run_id):
    """What a run is started with. Tags came with format 3."""
    return RUNS[run_id][1] | (TAGS if sys.argv[1] == "format-3" else {})


def archive_of(name):
    return FOLDER / sys.argv[1] / f"{name}.tar.xz"


@contextmanager
def fixture(name, *run_ids):
    """A new home with the runs' machines and a git repository, `project`, which becomes the working directory."""
    with home(f"{sys.argv[1]}-{name}") as folder:
        os.environ.update(FIXTURE=str(folder), RECORDING="1", GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
        # With a virtual environment in sight, each clone would get links to this host's Python.
        os.environ.update(places_in(folder), PATH=os.defpath, VIRTUAL_ENV="", CONDA_PREFIX="")
        shutil.copy(FOLDER / "agent.sh", folder)
        for run_id in run_ids:
            save(folder / f"{run_id}.json", RUNS[run_id][0])
        project = repository(folder / "project", FILES | {"local": "Git ignores this.\n"})
        # Or git would put this host's user in its logs.
        git(project, "config", "user.name", "Test")
        git(project, "config", "user.email", "test@example.com")
        os.chdir(project)
        yield folder


def save(path, data):
    path.write_text(json.dumps(data))


def hanging(folder):
    """The process ids of the stand-ins that hang."""
    path = folder / "hanging"
    return [int(pid) for pid in path.read_text().split()] if path.exists() else []


def kill(process, folder):
    """End a driver or a worker as a power cut would, and its commands with it."""
    process.kill()
    process.wait()
    for pid in hanging(folder):
        os.kill(pid, signal.SIGKILL)
    (folder / "hanging").unlink(missing_ok=True)


def pack(folder, name):
    def anonymous(member):
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    archive_of(name).parent.mkdir(exist_ok=True)
    with tarfile.open(archive_of(name), "w:xz") as archive:
        archive.add(folder, ".", filter=anonymous)
