"""What is particular to the store in PostgreSQL. Every URL here, the wrong ones too, names a folder of the test's."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from urllib.parse import quote

import pytest

from phasegate import InvalidArgument, PhasegateError, Run, RunBusy, Store, StoreError, drive, load_machine
from phasegate.dashboard import pages
from phasegate.dashboard.site import Site
from phasegate.execution.runners import in_thread
from phasegate.runtime.pruning import prune
from phasegate.runtime.replay import replay
from phasegate.runtime.run import live_of
from phasegate.storage.store import backend_of, store_location
from phasegate.testing import success

from postgres_server import PASSWORD
from support import cli, eventually, single, standard

psycopg = pytest.importorskip("psycopg")

SPELLINGS = (PASSWORD, quote(PASSWORD, safe=""))
EXPIRE = "UPDATE phasegate.leases SET expires = now() - interval '1s'"


def has_password(text):
    return any(spelling in text for spelling in SPELLINGS)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://app:hun@ter2@/runs?host={here}",
        "postgresql://app:hun/ter2@/runs?host={here}",
        "postgresql://app:hun%zzter2@/runs?host={here}",
        "postgresql://app:hunter2/runs?host={here}",
        "postgresql://app:hunter2@/runs?host={here}&colour=red",
    ],
)
def test_a_url_that_cannot_be_read_is_not_repeated(here, url):
    with pytest.raises(InvalidArgument, match="URL cannot be read") as refusal:
        Store(url.format(here=here))
    assert "ter2" not in str(refusal.value)


def test_a_wrong_place_and_a_bad_password_are_named(postgres, here):
    for url, said in [
        (f"postgresql://app@/runs?host={here}&password={SPELLINGS[1]}", "Cannot reach"),
        (postgres.url(database="absent"), '"absent" does not exist'),
        (postgres.url(password=f"{PASSWORD}!"), "refused the login"),
    ]:
        with pytest.raises(StoreError, match=said) as refusal:
            Store(url)
        assert not has_password(str(refusal.value))


def test_a_missing_extra_is_named(here, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("phasegate.storage.postgres.")]:
        if not name.endswith(".url"):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(PhasegateError, match="`postgres` extra"):
        Store(f"postgresql:///runs?host={here}")


def test_a_role_that_cannot_make_tables_is_told_a_remedy_that_works(postgres):
    postgres.sql("CREATE ROLE guest LOGIN PASSWORD 'guest'")
    with pytest.raises(StoreError, match="may not make or use") as refusal:
        Store(postgres.url("guest", "guest"))
    postgres.sql(refusal.value.recovery.split("`")[1].replace("the_role", "guest"))
    with Store(postgres.url("guest", "guest")) as store:
        assert store.runs() == []


@pytest.mark.parametrize(
    ("change", "said"),
    [("UPDATE phasegate.store SET format = 99", "format 99"), ("DROP TABLE phasegate.store", "other program's")],
)
def test_a_newer_or_a_foreign_schema_is_refused(postgres, postgres_store, change, said):
    postgres.sql(change)
    with pytest.raises(StoreError, match=said):
        Store(postgres.url())


def test_a_driver_waits_out_a_restart_of_the_server(postgres, postgres_store):
    done, restarts = [], []

    def handler(step):
        done.append(step.id)
        if len(done) == 1:
            postgres.stop()
            restarts.append(in_thread(lambda: (time.sleep(0.3), postgres.start())))
        return success()

    try:
        run = drive(Run.start(load_machine(single()), store=postgres_store), handler)
    finally:
        restarts[0].result(60)
    assert (run.state, len(done), replay(postgres_store, run.id).finding) == ("COMPLETED", 1, None)


@pytest.mark.parametrize("arrives", [True, False])
def test_a_commit_that_gets_no_answer_is_made_once(postgres_store, monkeypatch, arrives):
    from phasegate.storage.postgres.batch import Batch

    commit, cuts = Batch.commit, []

    def cut_off(batch):
        if not cuts:
            return commit(batch)
        cuts.pop()
        if arrives:
            commit(batch)
        batch.connection.close()
        raise psycopg.OperationalError("the connection is lost")

    monkeypatch.setattr(Batch, "commit", cut_off)
    cuts.append(1)
    run = Run.start(standard(), id="r", store=postgres_store)
    cuts.append(1)
    run.note("Once.")
    assert (cuts, [entry.kind for entry in Run.open(postgres_store, "r").trail]) == ([], ["start", "note"])


def test_a_lease_is_renewed_while_its_driver_lives(postgres, postgres_store, monkeypatch):
    monkeypatch.setattr("phasegate.storage.postgres.leases.SECONDS", 1.0)
    live = live_of(Run.start(standard(), store=postgres_store))
    with live.backend.claim(live.tree):
        postgres.sql(EXPIRE)
        eventually(lambda: live.backend.driver(live.tree) == "running")
    assert postgres.sql("SELECT * FROM phasegate.leases") == []


def test_a_driver_that_was_replaced_commits_nothing_even_if_the_run_has_not_moved(postgres, postgres_store):
    run = Run.start(standard(), store=postgres_store)
    tree = live_of(run).tree
    with backend_of(postgres_store).claim(tree), Store(postgres.url()) as other:
        with pytest.raises(RunBusy, match=f"Process {os.getpid()} on "), backend_of(other).claim(tree):
            pass
        postgres.sql(EXPIRE)
        assert other.runs()[0].driver == "died"
        with backend_of(other).claim(tree):
            pass
        with pytest.raises(RunBusy, match="took the run"):
            run.report(success())
        assert len(Run.open(other, run.id).trail) == 1


PAUSED = """
import os, signal, sys
from phasegate import Run, Store, drive
from phasegate.testing import success

def handler(step):
    os.kill(os.getpid(), signal.SIGSTOP)
    return success(data={"by": "the paused one"})

drive(Run.open(Store(sys.argv[1]), "r"), handler)
"""


def test_a_paused_drivers_run_goes_on_without_it(postgres, postgres_store):
    Run.start(load_machine(single()), id="r", store=postgres_store)
    paused = subprocess.Popen([sys.executable, "-c", PAUSED, postgres.url()])
    try:
        assert os.WIFSTOPPED(os.waitpid(paused.pid, os.WUNTRACED)[1])
        postgres.sql(EXPIRE)
        trail = drive(Run.open(postgres_store, "r"), lambda _: success(data={"by": "the next"})).trail
        paused.send_signal(signal.SIGCONT)
        paused.wait(60)
    finally:
        paused.kill()
    assert (Run.open(postgres_store, "r").trail, trail[-1].outcome.data) == (trail, {"by": "the next"})


def test_a_writer_keeps_only_its_own_tree_waiting(postgres_store):
    live, other = live_of(Run.start(standard(), store=postgres_store)), Run.start(standard(), store=postgres_store)
    with live.backend.writing():
        live.backend.refresh(live.tree)
        in_thread(lambda: other.note("Not held up.")).result(8)
    assert len(other.trail) == 2


@pytest.mark.parametrize("is_notified", [True, False])
def test_a_notification_only_hastens_the_poll(postgres_store, monkeypatch, is_notified):
    monkeypatch.setattr("phasegate.storage.postgres.lookout.POLL", 600 if is_notified else 0.05)
    if not is_notified:
        monkeypatch.setattr("phasegate.storage.postgres.lookout.CHANNEL", "where_none_comes")
    run, wakings = Run.start(standard(), store=postgres_store), []
    with backend_of(postgres_store).waking(lambda: wakings.append(1)):
        eventually(lambda: len(wakings) >= 2)
        before = len(wakings)
        run.note("Wake up.")
        eventually(lambda: len(wakings) > before)


def test_the_password_is_not_stored_and_does_not_reach_commands(postgres, postgres_store, here, monkeypatch):
    for name, value in {"PHASEGATE_STORE": postgres.url(), "APP_DB": postgres.url(), "PGPASSWORD": PASSWORD}.items():
        monkeypatch.setenv(name, value)
    (here / "leak").write_text(PASSWORD)
    machine = standard(notify="cat > told", INIT={"run": "env > seen; cat leak; exit 1", "on": {"FAILURE": "HALTED"}})
    drive(Run.start(machine, store=postgres_store), lambda _: success())
    stored = str(postgres.sql("SELECT trail::text FROM phasegate.trail UNION SELECT runs::text FROM phasegate.runs"))
    seen, told = (here / "seen").read_text(), (here / "told").read_text()
    assert not has_password(f"{stored} {seen} {told} {postgres_store!r}")
    shown = f"postgresql://app@/postgres?host={postgres.folder}&port=5544"
    assert ("***" in stored, f"APP_DB={shown}\n" in seen, shown in json.loads(told)["command"]) == (True, True, True)


def test_commands_take_the_url_and_advise_it_without_its_password(postgres, postgres_store, here):
    Run.start(load_machine(single(manual=True)), id="first", store=postgres_store)
    results = [cli(*words, "--store", postgres.url()) for words in (["status", "last"], ["approve", "fi"], ["list"])]
    said = "".join(result.stdout + result.stderr for result in results)
    assert ("--store 'postgresql://app@/" in said, "COMPLETED" in results[2].stdout) == (True, True), said
    assert (has_password(said), list(here.iterdir())) == (False, [])


def test_the_dashboard_takes_the_url(postgres, postgres_store):
    Run.start(load_machine(single(manual=True)), id="first", goal="Be seen.", store=postgres_store)
    with closing(Site(store_location(postgres.url()), "a reviewer")) as site:
        assert [(each.id, each.is_waiting) for each in backend_of(site.store).standings()] == [("first", True)]
        for page in (pages.runs(site, None, 1), pages.run(site, "first", None, whole_board=False)):
            assert ("Be seen." in page.html, has_password(page.html)) == (True, False)


def test_a_fork_outlives_its_pruned_origin_and_replays(postgres, postgres_store):
    first = drive(Run.start(load_machine(single(run="echo done")), id="first", store=postgres_store))
    logs = live_of(first).folder("first").logs
    fork = first.fork("first:1", id="second")
    assert logs.is_dir()
    prune(postgres_store, "first")
    assert ([run.id for run in postgres_store.runs()], logs.exists()) == (["second"], False)
    assert (drive(fork).state, replay(postgres_store, "second").finding) == ("COMPLETED", None)
    assert postgres.sql("SELECT * FROM phasegate.leases") == []
