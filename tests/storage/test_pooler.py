"""The store behind a real PgBouncer, which hands each transaction to whichever connection is free."""

import asyncio
import os
import shutil
import subprocess

import pytest

from phasegate import Run, Store, StoreError, load_machine, worker
from phasegate.runtime.replay import replay
from phasegate.testing import success

from postgres_server import PASSWORD
from support import eventually

ON = {"on": {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}}
STATES = {"WORK": {"parallel": {"a": {}, "b": {}}, "on": ON["on"] | {"SUCCESS": "ASK"}}, "ASK": ON | {"manual": True}}
MACHINE = load_machine({"name": "m", "states": STATES})
SETTINGS = """
[databases]
postgres = host={server.folder} port={server.port}
[pgbouncer]
unix_socket_dir = {server.folder}
listen_port = 6544
auth_type = plain
auth_file = {server.folder}/users
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
"""


@pytest.fixture
def pooled(postgres, here):
    """Its URL. Like the server, it listens only on a socket in the server's folder, and refuses to run as root."""
    if not (program := shutil.which("pgbouncer", path="/usr/sbin:/usr/bin")):
        pytest.skip("Debian's pgbouncer package is not installed")
    (postgres.folder / "users").write_text(f'"app" "{PASSWORD}"\n')
    (settings := postgres.folder / "pooler.ini").write_text(SETTINGS.format(server=postgres))
    user, log = "postgres" if os.geteuid() == 0 else None, here / "pooler.log"
    with log.open("w") as out, subprocess.Popen([program, settings], user=user, stderr=out) as pooler:
        try:
            eventually(lambda: "process up" in log.read_text())
            yield postgres.url().replace(f"port={postgres.port}", "port=6544")
        finally:
            pooler.kill()


def test_workers_do_each_step_once_through_a_restart_and_leave_nothing_on_a_connection(pooled, postgres, here):
    done = []

    async def handler(step):
        done.append(step.id)
        step.emit("Half done.")
        return success()

    async def all_reach(store, state):
        while len(await asyncio.to_thread(store.runs, state)) < 8:
            await asyncio.sleep(0.05)

    async def main(store, other):
        async with (
            asyncio.timeout(60),
            worker(store, MACHINE, handlers=handler),
            worker(other, MACHINE, handlers=handler),
        ):
            runs = [Run.start(MACHINE, store=store) for _ in range(8)]
            await all_reach(store, "ASK")
            postgres.stop()
            postgres.start()
            for run in runs:
                await Run.open(other, run.id).areport(success(), by="editor")
            await all_reach(store, "COMPLETED")

    with Store(pooled) as store, Store(pooled) as other:
        asyncio.run(main(store, other))
        assert [replay(store, run.id).finding for run in store.runs()] == [None] * 8
    assert len(done) == len(set(done)) == 16
    left = "SELECT name FROM pg_prepared_statements UNION SELECT pg_listening_channels()"
    with pytest.importorskip("psycopg").connect(pooled, autocommit=True, prepare_threshold=None) as connection:
        assert [row for _ in range(6) for row in connection.execute(left)] == []
    assert "got packet 'A'" not in (here / "pooler.log").read_text(), "a notification went astray"


def test_a_bad_password_is_named(pooled):
    with pytest.raises(StoreError, match="refused the login"):
        Store(pooled.replace("s3cret", "other"))
