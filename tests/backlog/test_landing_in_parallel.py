"""Several tasks at LAND at once. Their commands wait for one another through files, so the order is fixed."""

import subprocess
from pathlib import Path

import pytest

from phasegate import drive

from backlogs import child, failing_commits, files_on, name_of, night, statuses, subjects
from repositories import write
from support import CLI, eventually, is_alive, sample

AWAIT = 'await() { n=0; until test -e "$SCRATCH/$1"; do n=$((n+1)); test $n -lt 600; sleep 0.05; done; }'


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.setenv("SCRATCH", str(tmp_path))
    return tmp_path


def script(text):
    """A command that does nothing on a checkout with no task's work. `$me` is its task."""
    return ["sh", "-ec", f"{AWAIT}\nls *.work > /dev/null 2>&1 || exit 0\nme=${{PHASEGATE_RUN#*/}}\n{text}"]


def in_order(run, scratch, files=lambda name, step: {f"{name}.work": ""}):
    """Drive the run with workers of which each finishes once the task before it is being verified."""
    calls = []

    def worker(step):
        calls.append(name := name_of(step))
        if name != "A":
            eventually((scratch / f"verifying-{chr(ord(name) - 1)}").exists)
        write(step.cwd, files(name, step))
        return sample("SUCCESS")

    drive(run, worker, raise_errors=True)
    return "".join(sorted(calls))


def test_commits_are_verified_at_once_each_on_those_ahead_and_land_in_order(project, store, scratch):
    verify = 'echo *.work >> "$SCRATCH/seen"; touch "$SCRATCH/verifying-$me"; await verifying-C'
    run = night(*"ABC", store=store, jobs=3, verify=[script(verify)])
    assert (in_order(run, scratch), subjects(project)) == ("ABC", ["Do A", "Do B", "Do C"])
    assert (scratch / "seen").read_text().splitlines() == ["A.work", "A.work B.work", "A.work B.work C.work"]


def test_those_behind_a_red_commit_are_ended_made_again_and_not_blamed(project, store, scratch):
    verify = """touch "$SCRATCH/verifying-$me"; await verifying-C; test ! -e A.work"""
    run = night(*"ABC", store=store, jobs=3, verify=[script(verify)], limits={"failures": 2})
    assert (in_order(run, scratch), statuses(run)) == ("AABC", "A:stopped B:done C:done")
    assert [
        entry.code for name in "BC" for entry in child(run, name).trail if entry.code and entry.source == "LAND"
    ] == ["SUCCESS"] * 2
    assert (files_on(project), failing_commits(project, "test ! -e A.work", scratch / "c")) == (
        ["B.work", "C.work"],
        [],
    )


def test_a_cancel_ahead_ends_the_verify_behind_it_and_a_conflict_with_it_is_no_failure(project, store, scratch):
    verify = """if test -e A.work; then echo $$ > "$SCRATCH/pid-$me"; touch "$SCRATCH/verifying-$me"; await never; fi"""
    run = night(*"ABC", store=store, jobs=3, verify=[script(verify)])
    canceller = subprocess.Popen(
        ["sh", "-ec", f'{AWAIT}; await C-is-done; sleep 1; exec "$@"', "sh", *CLI, "cancel", "night/A", "--note", "No."]
    )

    def files(name, step):
        (scratch / f"{name}-is-done").touch()
        return {f"{name}.work": ""} | ({} if name == "B" else {"list.txt": f"{name}\ntwo\n"})

    assert (in_order(run, scratch, files), canceller.wait()) == ("ABC", 0)
    assert (statuses(run), is_alive(int((scratch / "pid-B").read_text()))) == ("A:skipped B:done C:done", False)


PORT = """
if mkdir "$SCRATCH/port"; then await refused; rmdir "$SCRATCH/port"; else touch "$SCRATCH/refused"; false; fi
"""


@pytest.mark.parametrize(
    "keys",
    [
        {"states": {"TEST": {"run": script(PORT), "read_only": True}}},
        {"states": {"WORK": {"verify": [script(PORT)]}}},
        {"verify": [script(PORT)]},
    ],
    ids=["a gate", "a state's verify", "LAND"],
)
def test_a_gate_that_met_another_on_a_port_is_run_again_alone(project, store, scratch, keys):
    (scratch / "verifying-A").touch()
    run = night("A", "B", store=store, jobs=2, **keys)
    assert (in_order(run, scratch), run.state) == ("AB", "COMPLETED")


def test_a_gate_that_ran_alone_is_not_run_again(project, store, scratch):
    gate = {"run": script('echo >> "$SCRATCH/runs"; false'), "read_only": True}
    run = night("A", store=store, jobs=2, states={"TEST": gate}, limits={"failures": 2})
    assert (in_order(run, scratch), Path(scratch, "runs").read_text()) == ("AA", "\n\n")
