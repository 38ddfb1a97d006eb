"""A command's true status, its shell and its signals, seen from outside."""

import json
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from phasegate import Run, drive, load_machine
from phasegate.system import groups
from tests.support import CLI, cli, eventually, is_alive, pid_in, sample, single

pytestmark = pytest.mark.usefixtures("here")

CLAIM = f"echo {shlex.quote(json.dumps(sample('SUCCESS', errors=[])))}"
HOLD = "echo $$ > pid; until test -e go; do sleep 0.02; done"
DRIVE = """
import phasegate
run = phasegate.drive(phasegate.Run.start(phasegate.load_machine("phasegate.yaml")))
print(run.state)
"""
HOSTS = {
    "ignores": "signal.signal(signal.SIGCHLD, signal.SIG_IGN)",
    "ignores from C": "ctypes.CDLL(None).signal(signal.SIGCHLD, ctypes.c_void_p(1))",
    "reaps": "signal.signal(signal.SIGCHLD, lambda *_: os.waitpid(-1, os.WNOHANG))",
}


def save(top=None, **state):
    Path("phasegate.yaml").write_text(json.dumps(single(**state) | (top or {})))


@contextmanager
def job(*command):
    """A driver as a shell's job, and its command's process id. Both are gone afterwards."""
    with subprocess.Popen(command or [*CLI, "run", "--id", "job"], process_group=0) as driver:
        pid = None
        try:
            pid = pid_in(Path("pid"))
            yield driver, pid
        finally:
            driver.kill()
            if pid and is_alive(pid):
                with suppress(ProcessLookupError):
                    os.killpg(pid, signal.SIGKILL)


def is_stopped(pid):
    return psutil.Process(pid).status() == psutil.STATUS_STOPPED


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize(
    ("state", "stop"),
    [
        ({"run": "exit 1"}, "FAILED"),
        ({"run": ["true"]}, "COMPLETED"),
        ({"run": "true", "verify": "exit 1"}, "ESCALATED"),
    ],
)
def test_the_true_status_is_read_whatever_the_host_does_about_sigchld(host, state, stop):
    save(**state)
    settings = "[*map(signal.getsignal, signal.valid_signals())]"
    program = f"import ctypes, os, signal\n{HOSTS[host]}\nbefore = {settings}{DRIVE}assert before == {settings}"
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (ended.stdout, ended.returncode) == (f"{stop}\n", 0), ended.stderr


@pytest.mark.parametrize(("command", "says"), [("exit 7", "exited 7"), ("kill -9 0", "exit status was lost")])
def test_the_cli_passes_no_failure_when_it_inherits_an_ignored_sigchld(command, says):
    save(run=command)
    ended = subprocess.run(
        [*CLI, "run"], preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN), capture_output=True, text=True
    )
    assert (ended.returncode != 0, says in ended.stdout) == (True, True)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT", "SIGQUIT"])
def test_a_burst_of_signals_ends_the_command_and_leaves_it_time_to_save(name, here):
    save(run=f"trap 'sleep 0.2; touch saved; exit' TERM; {HOLD}")
    with job() as (driver, pid):
        for _ in range(8):
            driver.send_signal(getattr(signal, name))
            time.sleep(0.002)
        assert (driver.wait(60), is_alive(pid), (here / "saved").exists()) == (130, False, True)


def test_a_command_that_is_interrupted_as_it_starts_can_still_speak_and_save(here, monkeypatch):
    start = subprocess.Popen._execute_child

    def start_and_be_interrupted(*arguments):
        start(*arguments)
        pid_in(here / "pid")
        raise KeyboardInterrupt

    monkeypatch.setattr(subprocess.Popen, "_execute_child", start_and_be_interrupted)
    machine = load_machine(single(run=f"trap 'echo Saving; touch saved; exit' TERM; {HOLD}"))
    with pytest.raises(KeyboardInterrupt):
        drive(Run.start(machine))
    assert (is_alive(pid_in(here / "pid")), (here / "saved").exists()) == (False, True)


@pytest.mark.parametrize("thread", [False, True])
def test_a_host_that_is_interrupted_again_and_again_leaves_no_command(thread):
    save(run=f"trap '' TERM; {HOLD}")
    threaded = f"import threading, time; threading.Thread(target=exec, args=({DRIVE!r}, {{}}), daemon=True).start()"
    with job(sys.executable, "-c", f"{threaded}; time.sleep(60)" if thread else DRIVE) as (driver, pid):
        for _ in range(1 if thread else 4):
            driver.send_signal(signal.SIGINT)
            time.sleep(0.003)
        driver.wait(60)
        eventually(lambda: not is_alive(pid), 10)


def test_a_thread_starts_no_further_command_while_its_program_exits(here):
    save(run=f"echo Began >> starts; test $(wc -l < starts) = 1; {HOLD}")
    threaded = f"import threading; threading.Thread(target=exec, args=({DRIVE!r}, {{}}), daemon=True).start()"
    slow_exit = "import atexit, time; atexit.register(time.sleep, 1)"
    with job(sys.executable, "-c", f"{slow_exit}; {threaded}; time.sleep(60)") as (driver, pid):
        driver.send_signal(signal.SIGINT)
        driver.wait(60)
        assert ((here / "starts").read_text(), is_alive(pid)) == ("Began\n", False)


def test_threads_start_commands_side_by_side_and_a_pause_waits_for_them():
    all_inside, started = threading.Barrier(3, timeout=30), []

    def start():
        with groups.starting():
            all_inside.wait()
            time.sleep(0.1)
            started.append(True)

    for _ in range(2):
        threading.Thread(target=start).start()
    with groups.starting():  # As when Ctrl-Z comes while this thread is starting one too.
        all_inside.wait()
        with groups.paused():
            assert len(started) == 2


def test_ctrl_z_stops_the_command_with_its_driver_and_both_go_on(here):
    save(run="setsid sh -c 'echo $$ > detached; exec cat go' & echo $$ > pid; wait || true")
    os.mkfifo("go")
    with job() as (driver, pid):
        all_three = [driver.pid, pid, pid_in(here / "detached")]
        try:
            for _ in range(2):
                driver.send_signal(signal.SIGTSTP)
                eventually(lambda: all(map(is_stopped, all_three)), 10)
                driver.send_signal(signal.SIGCONT)
                eventually(lambda: not any(map(is_stopped, all_three)))
        finally:
            os.kill(all_three[2], signal.SIGKILL)
        assert driver.wait(60) == 0


@pytest.mark.parametrize(
    ("kind", "end"), [("run", "true"), ("agent", CLAIM), ("agent", f"{CLAIM} >$PHASEGATE_OUTCOME")]
)
def test_a_success_after_the_time_limit_does_not_stand_though_the_driver_was_stopped(kind, end, here, store):
    save(**{kind: f"test -e go && exit 124; {HOLD}; {end}"}, timeout=1)
    with job() as (driver, pid):
        driver.send_signal(signal.SIGSTOP)
        time.sleep(1.1)
        (here / "go").touch()
        eventually(lambda: not is_alive(pid))
        driver.send_signal(signal.SIGCONT)
        driver.wait(60)
    assert {entry.code for entry in Run.open(store, "job").trail if entry.code} == {"TIMEOUT"}


@pytest.mark.parametrize(("before", "on_term", "code"), [(":", CLAIM, "TIMEOUT"), (CLAIM, "echo bye", "SUCCESS")])
def test_only_a_success_from_before_the_time_limit_stands(before, on_term, code):
    agent = f"bye() {{ {on_term}; exit; }}; trap bye TERM; {before}; sleep 60 & wait"
    run = drive(Run.start(load_machine(single(agent=agent, timeout=1) | {"limits": {"timeouts": 1}})))
    assert next(entry.code for entry in run.trail if entry.code) == code


def test_a_completed_run_refuses_new_work_and_takes_the_same_line_again():
    save(run="true")
    line = ["run", "--id", "night", "--goal", "Export", "--input", "issue=1"]
    assert [cli(*line).returncode, cli(*line).returncode] == [0, 0]
    for more, what in ((["--goal", "Import"], "goal"), (["--task", "b"], "tasks"), (["--input", "b=2"], "inputs")):
        refused = cli(*line, *more)
        assert (refused.returncode, f"the new {what}" in refused.stderr) == (5, True)


def test_a_failed_run_keeps_its_exit_code_and_says_that_new_work_was_not_done():
    save(run="false")
    first, again = cli("run", "--id", "night"), cli("run", "--id", "night", "--goal", "Import")
    assert (again.returncode, "the new goal" in again.stderr) == (first.returncode, True)


def test_check_has_no_warning_for_a_persons_timeout():
    save(manual=True, timeout="1h")
    checked = cli("check")
    assert (checked.returncode, "`timeout`" in checked.stdout) == (0, False)


def test_a_command_that_is_not_ascii_runs_in_the_c_locale(here):
    (here / "é").mkdir()
    save(run='echo "ü $WORD" > said', verify=[["test", "ñ"]], env={"WORD": "ß"}, cwd="é")
    ended = cli("run", env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    assert (ended.returncode, (here / "é" / "said").read_text()) == (0, "ü ß\n")


def test_too_many_open_files_gets_the_advice_to_raise_the_limit():
    save(run="true")
    for limit in (8, 11):
        ended = subprocess.run(["sh", "-c", f'ulimit -n {limit}; exec "$@"', "sh", *CLI, "run"], capture_output=True)
        assert (b"ulimit -n" in ended.stderr, b"a bug" in ended.stderr) == (True, False), (limit, ended.stderr)
