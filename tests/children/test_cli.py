"""A tree of runs from the command line, with real processes."""

import json
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest
from children.trees import ENDS, answer, pages, reviews, tree

from phasegate import Run
from phasegate.runtime.replay import replay

from support import CLI, cli, is_alive, pid_in

NEEDS_A_FILE = {"run": "test -e schema.sql || exit 127"}


def write(here, state, **keys):
    (here / "phasegate.yaml").write_text(tree(state, **keys).text)


def test_a_stopped_child_is_named_and_one_resume_finishes_the_tree(here):
    write(here, {"parallel": {"lint": {"run": "echo ran >> lint.txt"}, "schema": NEEDS_A_FILE}})
    stopped = cli("run", "--id", "night")
    assert " > lint: lint SUCCESS -> COMPLETED" in stopped.stdout
    assert 'phasegate resume night/1/schema --note "what you changed"' in stopped.stdout
    status = json.loads(cli("status", "last", "--json").stdout)
    assert [(child["name"], child["state"]) for child in status["children"]] == [
        ("lint", "COMPLETED"),
        ("schema", "HALTED"),
    ]
    assert stopped.returncode == status["exit_code"] == status["children"][1]["exit_code"]
    assert "night/1/schema  HALTED" in cli("status", "night").stdout
    assert [run["id"] for run in json.loads(cli("list", "--json").stdout)] == ["night"]

    (here / "schema.sql").touch()
    resumed = cli("resume", "last/1/schema", "--note", "It is there now.")
    assert (resumed.returncode, "Run night is COMPLETED" in resumed.stdout) == (0, True)
    assert (here / "lint.txt").read_text() == "ran\n"
    logged = [json.loads(line)["run_id"] for line in cli("log", "night", "--json").stdout.splitlines()]
    assert set(logged) == {"night", "night/1/lint", "night/1/schema"}
    assert f"all {len(logged)} entries match" in cli("replay", "night").stdout


def test_approve_finds_the_one_child_that_waits_and_asks_which_of_several(here):
    write(here, {"parallel": {"legal": {"manual": True}, "owner": {"manual": True}}})
    assert "phasegate approve r/1/legal" in cli("run", "--id", "r").stdout
    assert "Name one with --step" in cli("approve", "r").stderr
    assert cli("approve", "r/1/owner").returncode == 0
    assert "Run r is COMPLETED" in cli("approve", "r").stdout


def test_a_childs_command_may_not_act_as_a_person_anywhere_in_its_tree(here):
    command = subprocess.list2cmdline([*CLI, "approve", "r/1/owner"])
    write(here, {"parallel": {"owner": {"manual": True}, "bot": {"run": f"{command} 2> said; true"}}})
    cli("run", "--id", "r")
    assert "Only a person may" in (here / "said").read_text()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_childs_command_running(here, number):
    write(here, pages(run='echo $$ > "$PHASEGATE_ITEM"; exec sleep 600'))
    with subprocess.Popen([*CLI, "run", "--input", 'pages=["a", "b", "c"]']) as driver:
        pids = [pid_in(here / name) for name in "abc"]
        driver.send_signal(number)
    assert (driver.returncode, [is_alive(pid) for pid in pids]) == (130, [False] * 3)


def test_a_cancel_after_a_crash_ends_what_the_children_left_running(here):
    write(here, pages(run='echo $$ > "$PHASEGATE_ITEM"; exec sleep 600'))
    with subprocess.Popen([*CLI, "run", "--input", 'pages=["a", "b"]']) as driver:
        pids = [pid_in(here / name) for name in "ab"]
        driver.kill()
    cli("cancel", "last", "--note", "Enough.")
    assert [is_alive(pid) for pid in pids] == [False, False]


def test_looking_makes_no_join_that_a_crash_left_due_and_next_does(here, store):
    write(here, reviews("a", verify=["echo ran >> checks; test -e second || { touch second; kill -9 $PPID; }"]))
    cli("start", "--id", "r")
    cli("report", "r", "--code", "SUCCESS", "--summary", "Done.", "--check", "Read it.")
    assert "phasegate resume r" in cli("status", "r").stdout
    assert (here / "checks").read_text() == "ran\n"
    assert "Run r is COMPLETED" in cli("next", "r").stdout


def test_a_roots_id_wins_over_a_childs(store):
    Run.start(tree({"run": "true"}), id="r/1/a", store=store)
    run = Run.start(tree(reviews("a")), id="r", store=store)
    answer(run, "S")
    assert (run.state, Run.open(store, "r/1/a").parent, replay(store, "r").finding) == ("COMPLETED", None, None)


def swap_children(store, kept, taken):
    """Give one root the children of another, so that every trail still matches its hashes."""
    with closing(sqlite3.connect(store.path)) as connection, connection:
        numbers = dict(connection.execute("SELECT id, number FROM runs"))
        connection.execute("DELETE FROM children WHERE parent = ?", (numbers[kept],))
        connection.execute(
            "UPDATE children SET parent = ?, root = ? WHERE parent = ?", (numbers[kept], numbers[kept], numbers[taken])
        )


@pytest.mark.parametrize("letter", "SM")
def test_replay_checks_each_join_against_the_childrens_trails(store, letter):
    machine = tree(reviews("a", on=ENDS))
    answer(Run.start(machine, id="claimed", store=store), letter)
    answer(Run.start(machine, id="failed", store=store), "F")
    swap_children(store, "claimed", "failed")
    finding = replay(store, "claimed").finding
    assert (finding.kind, finding.seq, "child run" in finding.message) == ("damage", 2, True)


def test_replay_finds_an_edit_in_a_childs_trail(store):
    answer(Run.start(tree(reviews("a")), id="r", store=store), "S")
    with closing(sqlite3.connect(store.path)) as connection, connection:
        connection.execute("UPDATE trail SET reason = 'Edited.' WHERE source = 'a'")
    assert replay(store, "r").finding.message.startswith("In the child run r/1/a: Entry 2 does not match")
