"""Rival writers, failed commits, full disks, and files that are not ours."""

import json
import os
import resource
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from phasegate import InvalidArgument, Run, RunExists, RunNotFound, StaleStep, Store, StoreError, drive
from phasegate.runtime.replay import replay

from support import CLI, cli, error, play, sample, single, standard

WRITER = """
import json, sys
from phasegate import *
path, name, reply = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
machine = load_machine({"extends": "standard", "limits": {"steps": 9999, "stalls": 9999}})
print(flush=True)
sys.stdin.read()
with Store(path) as store:
    own = Run.start(machine, id=name, store=store)
    try:
        Run.start(machine, id="shared", store=store)
    except RunExists:
        pass
    for number in range(10):
        own.report(reply)
        while True:
            try:
                Run.open(store, "shared").report(reply | {"reason": f"{name} {number}"})
                break
            except StaleStep:
                pass
"""


def test_sixteen_processes_write_to_one_new_store(tmp_path):
    path, names = tmp_path / "new" / "runs.db", [f"writer-{number}" for number in range(16)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, path, name, json.dumps(sample("PARTIAL"))], **pipes)
        for name in names
    ]
    for writer in writers:
        with writer.stdout:
            writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait(120) for writer in writers] == [0] * 16
    with Store(path) as store:
        reasons = [entry.outcome.reason for entry in Run.open(store, "shared").trail[1:]]
        assert sorted(reasons) == sorted(f"{name} {number}" for name in names for number in range(10))
        assert {len(Run.open(store, name).trail) for name in names} == {11}
        assert {replay(store, run.id).finding for run in store.runs()} == {None}


def test_threads_can_share_a_store(store):
    def whole_run(number):
        run = Run.start(standard(), store=store)
        return drive(run, dict.fromkeys(run.machine.states, lambda step: sample("SUCCESS"))).id

    with ThreadPoolExecutor(8) as pool:
        ids = list(pool.map(whole_run, range(40)))
    assert sorted(run.id for run in store.runs("COMPLETED")) == sorted(ids)
    assert store.runs("WORK") == []


def test_a_rival_report_is_stale_and_changes_nothing(store):
    winner = Run.start(standard(), store=store)
    loser = Run.open(store, winner.id)
    play(winner, "SUCCESS")
    with pytest.raises(StaleStep, match="Another writer"):
        play(loser, "FAILURE")
    assert (loser.state, Run.open(store, winner.id).trail) == ("INIT", winner.trail)
    loser.cancel("A cancel catches up first.")
    assert Run.open(store, winner.id).state == "CANCELLED"


def test_a_driver_goes_on_from_a_rivals_report(store):
    def overtaken(step):
        Run.open(store, step.run_id).report(sample("SUCCESS"), step_id=step.id)
        return sample("FAILURE")

    run = drive(Run.start(standard(), store=store), dict.fromkeys(standard().states, overtaken))
    assert (run.state, run.metrics.by_code["FAILURE"]) == ("COMPLETED", 0)


def test_ids_are_unique_and_only_text(store):
    Run.start(
        standard(),
        id="x'; DROP TABLE runs; --/../%",
        store=store,
        goal="\ud800 \0",
        tasks=["\udfff", "\ud83d" + "\ude00"],
    )
    with pytest.raises(RunExists):
        Run.start(standard(), id="x'; DROP TABLE runs; --/../%", store=store)
    with pytest.raises(RunNotFound):
        Run.open(store, "%")
    run = Run.open(store, store.runs()[0].id)
    play(run, sample("SUCCESS", summary="\ud800 \0 é"))
    assert (run.goal, run.step.task, run.trail[1].outcome.summary) == ("\ud800 \0", "\udfff", "\ud800 \0 é")
    assert replay(store, run.id).finding is None


def test_the_store_syncs_once_for_a_report_and_once_more_than_a_driver_has_steps(store):
    connection, statements = store._backend._database._connection, []
    assert [connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("journal_mode", "synchronous")] == [
        "wal",
        2,
    ]
    run = Run.start(standard(), store=store)
    connection.set_trace_callback(statements.append)
    assert (run.step.prompt != "", run.metrics.steps, statements.count("COMMIT")) == (True, 0, 0)
    run.report(sample("SUCCESS", tasks=["planned"]))
    assert statements.count("COMMIT") == 1
    drive(run, dict.fromkeys(run.machine.states, lambda step: sample("SUCCESS")))
    assert statements.count("COMMIT") == 1 + (1 + 3)
    assert not [text for text in statements if text.startswith(("DELETE", "UPDATE trail"))]


@pytest.mark.parametrize("act", ["report", "resume", "cancel"])
def test_a_failed_commit_leaves_the_run_and_the_store_as_they_were(store, act):
    heard = []
    run = Run.start(standard(), store=store, listeners=[heard.append])
    play(run, "FAILURE" if act == "resume" else "PARTIAL")
    before, connection, long = (run.snapshot(), run.trail), store._backend._database._connection, "x" * 50_000
    again = {
        "report": lambda: run.report(sample("SUCCESS", summary=long, tasks=["planned"])),
        "resume": lambda: run.resume(long, machine=standard(name="mended")),
        "cancel": lambda: run.cancel(long),
    }[act]
    connection.execute("PRAGMA max_page_count = 1")
    with pytest.raises(StoreError, match="Free some disk space"):
        again()
    for copy in (run, Run.open(store, run.id)):
        assert (copy.snapshot(), copy.trail) == before
    assert heard == run.trail
    connection.execute("PRAGMA max_page_count = 100000")
    again()
    assert (heard[2].seq, heard, replay(store, run.id).finding) == (3, run.trail, None)


@pytest.mark.parametrize("room", [0, 40_000, 100_000, 160_000, 220_000])
def test_a_full_disk_is_exit_31_and_the_run_goes_on_once_it_is_mended(here, room):
    """The kernel refuses to let any file grow past `room` bytes."""
    machine = {"extends": "standard", "states": {state: {"run": "true"} for state in standard().states}}
    (here / "phasegate.yaml").write_text(json.dumps(machine))
    command = ["run", "--id", "night", "--task", "a", "--task", "b", "--task", "c"]
    full = subprocess.run(
        [*CLI, *command],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert (full.returncode, "Free some disk space" in full.stderr, "Traceback" in full.stderr) == (31, True, False)
    assert (cli(*command).returncode, cli("replay", "night").returncode) == (0, 0)
    assert json.loads(cli("status", "night", "--json").stdout)["metrics"]["steps"] == 10
    assert (here / ".phasegate" / ".gitignore").read_text() == "*\n"


def test_a_log_that_cannot_be_written_ends_the_command_and_is_exit_31(here):
    (here / "phasegate.yaml").write_text(json.dumps(single(run="test -e mended || yes")))
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))  # noqa: E731
    assert subprocess.run([*CLI, "run"], capture_output=True, preexec_fn=limit).returncode == 31
    (here / "mended").touch()
    assert cli("resume", "last").returncode == 0


@pytest.mark.parametrize("closed", ["file", "folder"])
def test_a_read_only_store_is_exit_31_and_the_run_goes_on_once_it_is_mended(here, closed):
    # Root ignores permissions unless it gives up that power.
    ordinary = ["setpriv", "--bounding-set", "-dac_override"] if os.geteuid() == 0 else []
    cli("start", "standard", "--id", "night")
    (here / "reply.json").write_text(json.dumps(sample("SUCCESS")))
    target = here / ".phasegate" / ("runs.db" if closed == "file" else "")
    target.chmod(0o500)
    refused = subprocess.run([*ordinary, *CLI, "report", "night", "reply.json"], capture_output=True, text=True)
    assert (refused.returncode, "writable" in refused.stderr, "Traceback" in refused.stderr) == (31, True, False)
    target.chmod(0o700)
    mended = subprocess.run([*ordinary, *CLI, "report", "night", "reply.json", "--json"], capture_output=True)
    assert (json.loads(mended.stdout)["state"], cli("replay", "night").returncode) == ("WORK", 0)


def foreign(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("CREATE TABLE runs (theirs); PRAGMA user_version = 1")


def foreign_with_a_pending_log(path):
    with closing(sqlite3.connect(path.with_name("live"))) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; CREATE TABLE notes (text); INSERT INTO notes VALUES (1)")
        shutil.copy(path.with_name("live"), path)
        shutil.copy(path.with_name("live-wal"), f"{path}-wal")


def newer(path):
    Store(path).close()
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 4")


def cut_short(path):
    Store(path).close()
    os.truncate(path, 5_000)


@pytest.mark.parametrize(
    ("make", "says"),
    [
        (foreign, "some other program's database"),
        (foreign_with_a_pending_log, "some other program's database"),
        (newer, "Upgrade phasegate"),
        (cut_short, "damaged"),
        (lambda path: path.write_text("Notes.\n" * 500), "not a phasegate store"),
        (lambda path: path.write_text("x"), "not a phasegate store"),
    ],
)
def test_a_file_that_we_cannot_read_is_refused_untouched(here, make, says):
    make(here / "other.db")
    before = {path: path.read_bytes() for path in here.iterdir()}
    result = cli("start", "standard", "--store", "other.db")
    assert (result.returncode, says in result.stderr, "Traceback" in result.stderr) == (31, True, False)
    assert {path: path.read_bytes() for path in before} == before


def test_a_folder_that_phasegate_creates_is_private_and_ignored_by_git(here):
    subprocess.run(["git", "init", "-q"], check=True)
    (here / "mine").mkdir(0o755)
    for path in (".phasegate/runs.db", "mine/runs.db"):
        Store(path).close()
    assert [(here / name).stat().st_mode & 0o777 for name in (".phasegate", "mine")] == [0o700, 0o755]
    assert subprocess.check_output(["git", "status", "--porcelain", "-uall"], text=True) == "?? mine/runs.db\n"


def test_a_closed_store_says_so(here):
    with Store("runs.db") as store:
        run = Run.start(standard(), store=store)
    with pytest.raises(StoreError, match="is closed"):
        play(run, "SUCCESS")


def test_a_store_that_a_command_deletes_is_put_back_and_the_driver_stops(here):
    states = {state: {"run": "true"} for state in standard().states} | {
        "WORK": {"run": "test -e once || { touch once; rm -r .phasegate; }"}
    }
    (here / "phasegate.yaml").write_text(json.dumps({"extends": "standard", "states": states}))
    result = cli("run", "--id", "night")
    assert (result.returncode, "has been put back" in result.stderr) == (31, True), result
    assert (cli("resume", "night").returncode, cli("replay", "night").returncode) == (0, 0)
    assert (here / ".phasegate").stat().st_mode & 0o777 == 0o700


def test_a_commit_writes_only_the_errors_that_changed(store):
    run, statements = Run.start(standard(), store=store), []
    run.report(sample("PARTIAL", errors=[error(f"e-{number}", "P3") for number in range(200)]))
    store._backend._database._connection.set_trace_callback(statements.append)
    play(run, "PARTIAL", sample("SUCCESS", errors=[error("new", "P3")], resolves=["e-7"]))
    assert sum(map(len, statements)) < 6_000
    assert Run.open(store, run.id).open_errors == run.open_errors


@pytest.mark.parametrize("kind", [str, Path, lambda url: Path(url).absolute()], ids=["text", "path", "absolute"])
@pytest.mark.parametrize("scheme", ["mysql", "postgresql+psycopg", "jdbc:mysql", " REDIS"])
def test_a_url_is_refused_without_being_repeated(here, kind, scheme):
    with pytest.raises(InvalidArgument, match="is a URL") as refusal:
        Store(kind(f"{scheme}://app:hunter2@db.invalid/runs"))
    assert ("hunter2" in str(refusal.value), list(here.iterdir())) == (False, [])


@pytest.mark.parametrize("command", [("start", "standard"), ("list",), ("status", "last", "--json")])
def test_the_cli_refuses_a_url_without_repeating_it(here, command):
    url = "mysql://app:hunter2@db.invalid/runs"
    for result in (cli(*command, "--store", url), cli(*command, env={"PHASEGATE_STORE": url})):
        said = result.stdout + result.stderr
        assert (result.returncode != 0, "is a URL" in said, "hunter2" in said) == (True, True, False)
    assert list(here.iterdir()) == []


def test_a_path_with_a_colon_is_no_url(here):
    for name in ("at 10:30/runs.db", "c:/runs.db", "./notes:/runs.db"):
        Store(name).close()
        assert (here / name).is_file()


SHORT_OF_FILES = """
import os, resource
from phasegate import *
Store("runs.db").close()
machine, files = load_machine("standard"), []
Run.start(machine)
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
try:
    while True:
        files.append(os.open(os.devnull, os.O_RDONLY))
except OSError:
    pass
while True:
    try:
        Store("runs.db").close()
        break
    except StoreError as error:
        print(error, error.recovery)
        os.close(files.pop())
"""


def test_too_many_open_files_is_named_as_the_cause(here):
    refusals = subprocess.check_output([sys.executable, "-c", SHORT_OF_FILES], text=True).splitlines()
    assert len(refusals) >= 3
    assert [line for line in refusals if "too many files are open" not in line or "ulimit -n" not in line] == []


def as_an_ordinary_user(*arguments):
    powers = ["setpriv", "--bounding-set", "-dac_override,-dac_read_search,-fowner,-chown"]
    return subprocess.run([*powers, *CLI, *arguments], capture_output=True, text=True)


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can give a file away.")
@pytest.mark.parametrize(("theirs", "mode"), [("", 0o700), ("", 0o755), ("runs.db", 0o600), ("runs.db", 0o644)])
def test_a_store_of_another_user_is_named_as_such(here, theirs, mode):
    cli("start", "standard")
    (here / ".phasegate" / theirs).chmod(mode)
    os.chown(here / ".phasegate" / theirs, 12345, 12345)
    result = as_an_ordinary_user("start", "standard")
    assert (result.returncode, "belongs to another user (uid 12345)" in result.stderr) == (31, True), result
    assert "there is no store" not in as_an_ordinary_user("status", "last").stderr
