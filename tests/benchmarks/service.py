"""A service's figures, on one PostgreSQL server that this starts: a step, an approval, and a store of many runs."""

import asyncio
import json
import multiprocessing
import os
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import psutil
import psycopg
from engine import race, show

from phasegate import Run, Store, drive, load_machine, worker
from phasegate.testing import success

import workflow
from workflow import SCRIPT, STEPS, STOPS, TABLE

sys.path.append(str(Path(__file__).parents[1]))

import postgres_server

RUNS, WAITING, IDLE_SECONDS = 100_000, 10_000, 5
ASK = load_machine(
    {
        "name": "support",
        "states": {
            "ASK": {"manual": True, "on": {"SUCCESS": "ANSWER", "FAILURE": "FAILED"}},
            "ANSWER": {"on": {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}},
        },
    }
)


def with_raw_commits(connection):
    connection.execute("CREATE TABLE outcomes (outcome text)")
    rows = [[json.dumps(outcome)] for outcome in SCRIPT]
    return lambda: [connection.execute("INSERT INTO outcomes VALUES (%s)", row) for row in rows]


@contextmanager
def with_dbos(url):
    """It reports to no one unless it is given an endpoint or a key."""
    from dbos import DBOS

    DBOS(config={"name": "bench", "system_database_url": url, "enable_otlp": False, "log_level": "ERROR"})

    @DBOS.step()
    def work(index):
        return SCRIPT[index]

    @DBOS.workflow()
    def whole():
        state, index = "INIT", 0
        while state not in STOPS:
            state, index = TABLE[state][work(index)["code"]], index + 1
        return state, index

    def once():
        assert whole() == ("COMPLETED", STEPS)

    DBOS.launch()
    try:
        yield once
    finally:
        DBOS.destroy()


def counting_cpu(once, used):
    """On a busy machine, this says more than the clock does. The server's share is not in it."""

    def counted():
        began = time.process_time()
        once()
        used.append(time.process_time() - began)

    return counted


def step(server):
    from langgraph.checkpoint.postgres import PostgresSaver

    print("A driven step on PostgreSQL, with a ninth of starting the run")
    with (
        Store(url := server.url()) as store,
        psycopg.connect(url, autocommit=True) as connection,
        PostgresSaver.from_conn_string(url) as saver,
        with_dbos(url.replace("@/", f"@{server.address}:{server.port}/").partition("?")[0]) as dbos,
    ):
        saver.setup()
        contenders = {"a raw commit": with_raw_commits(connection), "phasegate": workflow.with_driver(store)}
        contenders |= {"DBOS": dbos, "LangGraph": workflow.with_langgraph(saver=saver)}
        used = {name: [] for name in contenders}
        times = race({name: counting_cpu(once, used[name]) for name, once in contenders.items()}, rounds=31, repeats=3)
    for name, seconds in times.items():
        ratios = f"{seconds / times['phasegate']:.2f} x phasegate, {seconds / times['a raw commit']:.1f} raw commits"
        show(
            name,
            f"{seconds / STEPS * 1e3:.2f} ms",
            f"{ratios}, {statistics.median(used[name]) / STEPS * 1e3:.2f} ms of CPU",
        )
    server.sql("DROP SCHEMA phasegate CASCADE")


def fill(location, sql, prefix):
    """Make one finished run and one that waits, and copy their rows. Every tenth run waits, and 100 have each tag."""
    with Store(location) as store:
        done = Run.start(ASK, id="done", goal="Where is my parcel?", store=store)
        done.report(success(), by="editor")
        drive(done, lambda _: success())
        Run.start(ASK, id="waits", goal="Where is my parcel?", store=store)
    copies = f"""WITH RECURSIVE copies (n, origin) AS (
        SELECT 3, 1 UNION ALL SELECT n + 1, CASE WHEN (n + 1) % {RUNS // WAITING} = 2 THEN 2 ELSE 1 END
        FROM copies WHERE n < {RUNS})"""
    trail = "seq, at, kind, source, step, attempt, code, target, rule, outcome, detail, hash, place"
    for table, key, rest in [
        ("runs (id, started, brief)", "number", "'copy-' || n, started, brief"),
        ("heads", "run", "n, seq, hash, state, updated, machine, position, version, waiting, due, refusal"),
        (f"trail (run, {trail})", "run", f"n, {trail}"),
    ]:
        origin = f"copies JOIN {prefix}{table.split()[0]} ON {key} = origin"
        sql(f"{copies} INSERT INTO {prefix}{table} SELECT {rest} FROM {origin} ORDER BY n")
    sql(f"INSERT INTO {prefix}tags SELECT number, 'customer', CAST(number % {RUNS // 100} AS TEXT) FROM {prefix}runs")


def pages(location):
    filters = {
        "the first page": ({}, 50),
        "a late page": ({"after": f"copy-{RUNS - 100}"}, 50),
        "waiting": ({"waiting": True}, 50),
        "machine, tag and waiting": ({"machine": "support", "tags": {"customer": "42"}, "waiting": True}, 50),
        "a state that no run is in": ({"state": "FAILED"}, 0),
        "a machine that no run has": ({"machine": "other"}, 0),
    }
    with Store(location) as store:
        assert len(store.runs(waiting=True)) == WAITING
        calls = {name: partial(store.runs, limit=50, **given) for name, (given, _) in filters.items()}
        assert [len(call()) for call in calls.values()] == [count for _, count in filters.values()]
        for name, seconds in race(calls, rounds=9, repeats=1).items():
            show(f"50 runs: {name}", f"{seconds * 1e3:.1f} ms")


def work(location, pipe):
    """A worker's process. Its handler says when it was called, by a clock that all processes share."""

    async def handler(_):
        pipe.send(time.monotonic())
        return success()

    async def main():
        with Store(location) as store:
            async with worker(store, ASK, handlers=handler):
                await asyncio.Event().wait()

    asyncio.run(main())


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def served(location, server_processes):
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    (process := context.Process(target=work, args=[location, theirs])).start()
    try:
        with Store(location) as store:
            delays = []
            for number in range(21):
                run = Run.start(ASK, store=store)
                time.sleep(0.1 + number * 0.007)  # So that approvals fall on every part of a poll.
                began = time.monotonic()
                run.report(success(), by="editor")
                assert ours.poll(30)
                delays.append((ours.recv() - began) * 1e3)
            show(
                "an approval to its handler",
                f"{statistics.median(delays[1:]):.0f} ms",
                f"{max(delays[1:]):.0f} at most",
            )
        time.sleep(1)
        parts = [[psutil.Process(process.pid)], server_processes()]
        before = list(map(cpu_seconds, parts))
        time.sleep(IDLE_SECONDS)
        own, servers = ((cpu_seconds(part) - was) / IDLE_SECONDS for part, was in zip(parts, before, strict=True))
        show("an idle worker, of a core", f"{own:.1%}", f"and {servers:.1%} in the server" if parts[1] else "")
    finally:
        process.kill()
        process.join()


def many_on_postgres(server):
    print(f"PostgreSQL with {RUNS:,} runs, of which {WAITING:,} wait")
    fill(server.url(), server.sql, "phasegate.")
    server.sql("VACUUM ANALYZE")  # As autovacuum would have, while so many runs were made.
    pages(server.url())
    query = "SELECT pid FROM pg_stat_activity WHERE application_name = 'phasegate'"
    served(server.url(), lambda: [psutil.Process(pid) for (pid,) in server.sql(query)])


def many_on_sqlite(path):
    def sql(query):
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute(query)

    print(f"SQLite with {RUNS:,} runs, of which {WAITING:,} wait")
    fill(path, sql, "")
    pages(path)
    served(path, list)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, postgres_server.running(on_loopback=True, durable=True) as running:
        os.environ["XDG_STATE_HOME"] = folder
        parts = {"step": partial(step, running), "postgres": partial(many_on_postgres, running)}
        parts["sqlite"] = partial(many_on_sqlite, Path(folder, "runs.db"))
        for name in sys.argv[1:] or parts:
            parts[name]()
