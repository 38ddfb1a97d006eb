"""The store's and the driver's locks, against handlers that read every file, and against forks."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from phasegate import Run, Store, drive
from phasegate.storage import locks
from phasegate.storage.sqlite.database import Database

from support import cli, pid_in, sample, single, standard

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has locks that belong to a descriptor.")

PRELUDE = f"""
import os, sys, subprocess, threading, time
from pathlib import Path
from phasegate import *
SUCCESS, PARTIAL, machine = {sample("SUCCESS")}, {sample("PARTIAL")}, load_machine({single()})

def read_everything():
    for path in Path().rglob("*"):
        try:
            path.open("rb").close()
        except OSError:
            pass

def cli(*arguments):
    return subprocess.run([sys.executable, "-m", "phasegate", *arguments], capture_output=True, text=True)

def wait_for(name):
    deadline = time.monotonic() + 60
    while not Path(name).exists() and time.monotonic() < deadline:
        time.sleep(0.01)
"""
STORE = ".phasegate/runs.db"


def command(script):
    return [sys.executable, "-u", "-c", f"{PRELUDE}\nSTORE = {STORE!r}\n{script}"]


def output_of(script):
    result = subprocess.run(command(script), capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.split()


def stored():
    with Store(STORE) as store:
        return {run.id: (run.state, run.driver) for run in store.runs()}


RIVAL = """
def rival():
    code = "from phasegate import *; drive(Run.open(Store(%r), 'a'), {'WORK': lambda step: %r})" % (STORE, SUCCESS)
    return "RunBusy" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
"""


def test_a_handler_that_reads_every_file_keeps_its_run(here):
    script = """
def work(step):
    read_everything()
    print(rival(), "running" in cli("list").stdout)
    return SUCCESS
drive(Run.start(machine, id="a", store=Store(STORE)), {"WORK": work})
"""
    assert output_of(RIVAL + script) == ["True", "True"]


@pytest.mark.parametrize("before", ["", "Store(STORE).close()"], ids=["new", "old"])
def test_a_commit_lasts_after_every_file_was_read_and_a_rival_came_and_went(here, before):
    script = f"""
{before}
def work(step):
    Store(STORE).close()
    read_everything()
    cli("start", "standard", "--id", "b")
    return SUCCESS
run = drive(Run.start(machine, id="a", store=Store(STORE)), {{"WORK": work}})
print(run.state)
os._exit(0)
"""
    assert output_of(script) == ["COMPLETED"]
    assert stored() == {"a": ("COMPLETED", None), "b": ("INIT", None)}


def test_writers_lose_nothing_while_their_threads_read_every_file(here):
    script = """
def search():
    while True:
        read_everything()
store = Store(STORE)
threading.Thread(target=search, daemon=True).start()
sys.setswitchinterval(0.0001)
Path(sys.argv[1]).touch()
for name in "abc":
    wait_for(name)
for number in range(60):
    Run.start(machine, id=f"{sys.argv[1]}{number}", store=store).report(SUCCESS)
os._exit(0)
"""
    writers = [subprocess.Popen([*command(script), name]) for name in "abc"]
    assert [writer.wait(120) for writer in writers] == [0, 0, 0]
    assert stored() == {f"{name}{number}": ("COMPLETED", None) for name in "abc" for number in range(60)}


def test_closing_a_store_leaves_the_programs_own_connection_its_locks(here):
    Store(STORE).close()
    with closing(sqlite3.connect(STORE)) as connection:
        connection.execute("SELECT * FROM runs").fetchall()
        Store(STORE).close()
        before = len(list(Path("/proc/self/fd").iterdir()))
        for _ in range(5):
            Store(STORE).close()
        assert len(list(Path("/proc/self/fd").iterdir())) <= before
        cli("start", "standard")
        assert connection.execute("SELECT count(*) FROM runs").fetchall() == [(1,)]


@pytest.mark.parametrize("ending", ["store.close()", ""], ids=["closed", "left open"])
def test_a_program_that_ends_leaves_the_store_as_one_file(here, ending):
    output_of(f"store = Store(STORE)\nRun.start(machine, store=store)\n{ending}")
    assert [path.name for path in here.glob(".phasegate/runs.db*")] == ["runs.db"]


@pytest.mark.parametrize("which", ["Store(STORE)", "store"], ids=["its own", "inherited"])
def test_a_forked_childs_commit_lasts_after_its_parent_closes_the_store(here, which):
    script = f"""
store = Store(STORE)
Run.start(machine, id="a", store=store)
if not os.fork():
    run = Run.open({which}, "a")
    Path("opened").touch()
    wait_for("closed")
    run.report(SUCCESS)
    print(run.state)
    os._exit(0)
wait_for("opened")
store.close()
Path("closed").touch()
os.wait()
"""
    assert output_of(script) == ["COMPLETED"]
    assert stored() == {"a": ("COMPLETED", None)}


def test_a_fork_in_the_middle_of_another_threads_commits_works(here):
    script = """
store, done = Store(STORE), threading.Event()
def write():
    while not done.is_set():
        Run.start(machine, store=store).report(SUCCESS)
(thread := threading.Thread(target=write)).start()
import signal, warnings
warnings.simplefilter("ignore")
Run.start(machine, store=store).report(SUCCESS)
for number in range(5):
    if not os.fork():
        signal.alarm(20)
        Run.start(machine, id=f"child-{number}", store=Store(STORE)).report(SUCCESS)
        os._exit(0)
statuses = {os.wait()[1] for _ in range(5)}
done.set()
thread.join()
print(*statuses)
"""
    assert output_of(script) == ["0"]
    runs = stored()
    assert (set(runs.values()), sum(name.startswith("child") for name in runs)) == ({("COMPLETED", None)}, 5)


def test_a_forked_child_that_exits_leaves_its_parent_the_run_and_the_store(here):
    script = """
def work(step):
    if not os.fork():
        sys.exit()
    os.wait()
    print(rival(), "running" in cli("list").stdout)
    return SUCCESS
with Store(STORE) as store:
    print(drive(Run.start(machine, id="a", store=store), {"WORK": work}).state)
    os._exit(0)
"""
    assert output_of(RIVAL + script) == ["True", "True", "COMPLETED"]
    assert stored() == {"a": ("COMPLETED", None)}


def test_a_forked_child_does_not_keep_a_dead_drivers_lock(here):
    script = """
def work(step):
    if not os.fork():
        Path("child").write_text(str(os.getpid()))
        time.sleep(120)
    os._exit(0)
drive(Run.start(machine, id="a", store=Store(STORE)), {"WORK": work})
"""
    subprocess.run(command(script), check=True)
    child = pid_in(here / "child")
    try:
        assert stored() == {"a": ("WORK", "died")}
        with Store(STORE) as store:
            assert drive(Run.open(store, "a"), {"WORK": lambda step: sample("SUCCESS")}).state == "COMPLETED"
    finally:
        os.kill(child, signal.SIGKILL)


def test_a_process_drives_more_runs_at_once_than_it_may_open_files(here):
    script = """
import asyncio, resource
resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))
async def main():
    store, everyone = Store(STORE), asyncio.Barrier(60)
    async def work(step):
        await everyone.wait()
        return SUCCESS
    runs = await asyncio.gather(*(adrive(Run.start(machine, store=store), {"WORK": work}) for _ in range(60)))
    print(*{run.state for run in runs})
asyncio.run(main())
"""
    assert output_of(script) == ["COMPLETED"]


@pytest.mark.parametrize("on_linux", [True, False])
@pytest.mark.parametrize("leave", [Path.touch, Path.mkdir])
def test_what_a_dead_driver_left_for_a_lock_keeps_no_one_out(leave, on_linux, here, monkeypatch):
    monkeypatch.setattr(locks, "AVAILABLE", on_linux)
    with Store(STORE) as store:
        run = Run.start(standard(), id="a", store=store)
        Path(f"{STORE}-files").mkdir(exist_ok=True)
        leave(Path(f"{STORE}-files/1.lock"))
        Path(f"{STORE}-files/1.driver").write_text("1")
        assert stored() == {"a": ("INIT", "died")}
        assert drive(run, dict.fromkeys(run.machine.states, lambda step: sample("SUCCESS"))).state == "COMPLETED"


def test_a_commit_is_flushed_from_the_disks_own_cache(tmp_path):
    with closing(Database(tmp_path / "runs.db")) as database, database as connection:
        assert connection.execute("PRAGMA fullfsync").fetchone() == (1,)
