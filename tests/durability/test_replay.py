import json
import sqlite3
from contextlib import closing

import pytest

from phasegate import Run, drive, load_machine
from phasegate.runtime.replay import replay
from phasegate.storage.sql import rows

from support import cli, play, sample, single, standard


@pytest.fixture
def run(store):
    run = Run.start(standard(), id="night", goal="The goal", tasks=["a", "b"], store=store)
    play(run, "SUCCESS", "?", *["SUCCESS", "FAILURE"] * 3)
    run.resume("Go on.")
    play(run, "SUCCESS", "PARTIAL")
    return run


def tamper(store, script):
    with closing(sqlite3.connect(store.path)) as connection:
        connection.executescript(script)


def rehash(store):
    """What someone who can write to the store could do to hide an edit."""
    with closing(sqlite3.connect(store.path)) as connection, connection:
        last = rows.first_hash("night", connection.execute("SELECT brief FROM runs").fetchone()[0], ["a", "b"])
        for row in connection.execute(f"SELECT {', '.join(rows.COLUMNS)} FROM trail ORDER BY seq").fetchall():
            last = rows.chained(last, row)
            connection.execute("UPDATE trail SET hash = ? WHERE seq = ?", (last, row[0]))
        connection.execute("UPDATE heads SET hash = ?", (last,))


def test_a_sound_trail_replays_and_rehashing_it_changes_nothing(run, store):
    rehash(store)
    result = cli("replay", "night", "--json")
    assert (result.returncode, json.loads(result.stdout)) == (
        0,
        {"id": "night", "ok": True, "entries": 13, "finding": None},
    )


@pytest.mark.parametrize(
    ("script", "says"),
    [
        ("UPDATE trail SET outcome = replace(outcome, 'Two', 'No') WHERE seq = 6", "Entry 6 does not match its hash"),
        ("UPDATE trail SET at = at + 1 WHERE seq = 3", "Entry 3 does not match its hash"),
        ("UPDATE trail SET outcome = '{' WHERE seq = 13", "Entry 13 cannot be read"),
        ("UPDATE trail SET reason = x'00' WHERE seq = 2", "Entry 2 cannot be read"),
        ("DELETE FROM trail WHERE seq = 4", "Entry 4 is missing"),
        ("DELETE FROM trail WHERE seq = 13", "ends at entry 12"),
        ("DELETE FROM trail", "ends at entry 0"),
        (
            "UPDATE trail SET seq = 0 WHERE seq = 5; UPDATE trail SET seq = 5 WHERE seq = 7;"
            "UPDATE trail SET seq = 7 WHERE seq = 0",
            "Entry 5 does not match its hash",
        ),
        ("UPDATE runs SET brief = replace(brief, 'The goal', 'Another')", "goal, inputs or tasks"),
        ("UPDATE tasks SET task = '\"c\"' WHERE number = 2", "goal, inputs or tasks"),
        ("UPDATE heads SET position = json_set(position, '$.state', 'DONE')", "stored position"),
        ("UPDATE heads SET position = json_remove(position, '$.counters')", "stored position"),
        ("UPDATE heads SET position = '[]'", "damaged"),
        ("UPDATE machines SET definition = replace(definition, '\"TEST\"]', '\"DONE\"]')", "machine was changed"),
    ],
)
def test_an_edited_removed_or_reordered_entry_fails(run, store, script, says):
    tamper(store, script)
    result = cli("replay", "night")
    assert (result.returncode, says in result.stdout) == (10, True), result


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ("target = 'WORK', rule = 'table' WHERE seq = 10", "decides TEST FAILURE -> ESCALATED by rule failure-limit"),
        ("streak = 1 WHERE seq = 8", "Entry 8 has the wrong streak"),
        ("outcome = NULL WHERE seq = 5", "follows from no report"),
    ],
)
def test_a_wrong_decision_under_a_correct_hash_fails(run, store, change, says):
    tamper(store, f"UPDATE trail SET {change}")
    rehash(store)
    result = cli("replay", "night")
    assert (result.returncode, says in result.stdout) == (10, True), result


def test_an_edit_to_planned_tasks_fails(store):
    run = Run.start(standard(), store=store)
    run.report(sample("SUCCESS", tasks=["planned"]))
    assert replay(store, run.id).finding is None
    tamper(store, "UPDATE tasks SET task = '\"other\"'")
    assert replay(store, run.id).finding.kind == "damage"


def test_another_machine_shows_the_first_step_at_which_it_differs(run, here):
    (here / "stricter.yaml").write_text("{extends: standard, name: stricter, limits: {failures: 2}}")
    (here / "alike.yaml").write_text("{extends: standard, limits: {timeouts: 9}}")
    result = cli("replay", "night", "--machine", "stricter.yaml")
    assert result.returncode == 10
    assert "Entry 8 (step 5) records TEST FAILURE -> WORK by rule table, and stricter decides" in result.stdout
    assert [cli("replay", "night", "--machine", name).returncode for name in ("alike.yaml", "task")] == [0, 10]


def test_replay_runs_nothing(store, here):
    machine = load_machine(single(run="echo >> ran", verify="echo >> ran; false") | {"on_stop": "echo >> ran"})
    run = drive(Run.start(machine, store=store))
    (here / "ran").unlink()
    assert (replay(store, run.id).finding, (here / "ran").exists()) == (None, False)
