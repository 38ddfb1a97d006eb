"""A store of format 1 becomes one of today's format as it is opened: whole, once, and whatever happens meanwhile."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from children.trees import answer, reviews, tree

from phasegate import Run, Store
from phasegate.runtime.replay import replay

from support import CLI

RUNS = ["live", "completed", "halted", "cancelled"]

# It dies as SQLite begins the first statement that starts with the given words.
KILLED_AT = """
import os, sqlite3, sys, phasegate
connect = sqlite3.connect
def traced(*arguments, **options):
    connection = connect(*arguments, **options)
    connection.set_trace_callback(lambda sql: sql.strip().startswith(sys.argv[2]) and os.kill(os.getpid(), 9))
    return connection
sqlite3.connect = traced
phasegate.Store(sys.argv[1])
"""


@pytest.fixture
def path(tmp_path):
    return Path(shutil.copy(Path(__file__).with_name("format-1") / "runs.db", tmp_path))


def format_of(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


def assert_whole(path):
    with Store(path) as store:
        assert {run.id: replay(store, run.id).finding for run in store.runs()} == dict.fromkeys(RUNS)
        run = Run.start(tree(reviews("a")), store=store)
        answer(run, "S")
    assert (run.state, format_of(path)) == ("COMPLETED", 3)


@pytest.mark.parametrize(
    "statement", ["CREATE TABLE", "CREATE INDEX children_by_version", "PRAGMA user_version =", "COMMIT"]
)
def test_a_kill_during_the_migration_leaves_format_1(path, statement):
    killed = subprocess.run([sys.executable, "-c", KILLED_AT, path, statement])
    assert (killed.returncode, format_of(path)) == (-9, 1)
    assert_whole(path)


def test_rivals_migrate_it_once(path):
    rivals = [subprocess.Popen([*CLI, "list", "--json", "--store", path], stdout=subprocess.PIPE) for _ in range(4)]
    assert [{run["id"] for run in json.loads(rival.communicate()[0])} for rival in rivals] == [set(RUNS)] * 4
    assert_whole(path)


def test_a_store_that_cannot_be_written_is_read_as_it_is(path):
    # Root ignores permissions unless it gives up that power.
    ordinary = ["setpriv", "--bounding-set", "-dac_override"] if os.geteuid() == 0 else []
    path.chmod(0o400)
    status = subprocess.run([*ordinary, *CLI, "status", "live", "--json", "--store", path], capture_output=True)
    assert (json.loads(status.stdout)["state"], format_of(path)) == ("WORK", 1)
