"""Put runs through four workers on PostgreSQL, while those are killed, paused and deployed, and the server restarts.

Usage: soak.py RUNS [SEED]. With `--work VERSION LISTENS`, it is one of the workers.

Every process appends to one journal, outside the store: each call of a handler, each commit that was acknowledged, and
each thing that was done to a worker. At the end, the journal and the trails must tell the same story.
"""

import asyncio
import json
import logging
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, suppress
from functools import cache
from itertools import pairwise
from pathlib import Path
from select import select

sys.path.insert(0, str(Path(__file__).parents[1]))

from phasegate import Failure, Run, RunBusy, Store, Success, TransientError, load_machine, worker
from phasegate.runtime.replay import replay
from phasegate.runtime.view import entries_of_tree

WORKERS = 4
CUTS = ("SIGSTOP", "SIGKILL", "SIGTERM")
PAUSE = 18
"""Seconds, which is longer than a lease."""
TO_SETTLE = 120
"""A run that has not ended this many seconds after the last disturbance is stranded."""


@cache
def definition(version, has_children=True):
    """Version 2 has one more state."""
    states = {"PLAN": {}, "DRAFT": {}, "CHECK": {"parallel": {"a": {}, "b": {}}} if has_children else None}
    states |= {"ASK": {"manual": True}, "ADDED": {} if version == 2 else None, "SEND": {}}
    names = [name for name, keys in states.items() if keys is not None]
    states = {
        name: states[name] | {"on": {"SUCCESS": after, "FAILURE": "PLAN" if name == "ASK" else "FAILED"}}
        for name, after in pairwise([*names, "COMPLETED"])
    }
    return load_machine({"name": "soak", "states": states, "retry": {"waits": [1, 1]}})


def record(what, **fields):
    """One write, so that neither a kill nor another process cuts a line."""
    with Path("journal").open("ab", buffering=0) as journal:
        journal.write(json.dumps({"what": what, "pid": os.getpid(), "at": time.time(), **fields}).encode() + b"\n")


def acknowledge(entry):
    record("commit", entry=entry.to_dict())


# A worker


async def handle(step):
    """Its answer has a token, by which the trail shows which call was committed."""
    token, chance = uuid.uuid4().hex, random.Random(step.id)
    is_busy = step.attempt == 1 and chance.random() < 0.1
    record("call", step=step.id, token=token, follows=[outcome.summary for outcome in step.outcomes.values()])
    await asyncio.sleep(chance.random())
    if is_busy:
        raise TransientError(token)
    return Success(token, ["A token"], [], [])


async def work(version, listens):
    """One with no listener ends a step and begins the next in one commit, which only the next call acknowledges."""
    listeners = [acknowledge] if listens else []
    logging.basicConfig(filename="workers.log", format="%(process)d %(name)s %(message)s")
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, (told_to_end := asyncio.Event()).set)
    with Store(os.environ["PHASEGATE_STORE"]) as store:
        async with worker(store, definition(version), handlers=handle, listeners=listeners, concurrency=25):
            print("Ready.", flush=True)
            await told_to_end.wait()


# What is done to the workers


class Fleet:
    def __init__(self, server, chance):
        self.server, self.chance, self.version = server, chance, 1
        self.workers, self.started, self.paused, self.counts = [], [], {}, Counter()

    def add(self):
        command = [sys.executable, __file__, "--work", str(self.version), str(len(self.started) % 2)]
        self.started.append(process := subprocess.Popen(command, stdout=subprocess.PIPE))
        self.workers.append(process)
        with process.stdout:
            assert select([process.stdout], [], [], TO_SETTLE)[0], "a worker hangs as it starts"
            assert process.stdout.readline(), "a worker did not start"

    def send(self, process, number):
        assert process.poll() is None, "a worker ended by itself"
        record(number.name, pid=process.pid)
        process.send_signal(number)

    def end(self, process, number):
        self.send(process, number)
        assert process.wait(60) == (0 if number == signal.SIGTERM else -number)
        self.workers.remove(process)

    def any_at_work(self):
        return self.chance.choice([process for process in self.workers if process not in self.paused])

    def sleep(self, seconds):
        """Meanwhile, let each worker go on whose pause is over."""
        until = time.monotonic() + seconds
        while (now := time.monotonic()) < until:
            for process in [process for process, end in self.paused.items() if end < now]:
                del self.paused[process]
                self.send(process, signal.SIGCONT)
            time.sleep(0.1)

    def kill(self):
        self.end(self.any_at_work(), signal.SIGKILL)
        self.add()
        self.counts["kills"] += 1

    def pause(self):
        while len(self.paused) >= WORKERS / 2:
            self.sleep(0.1)
        self.send(process := self.any_at_work(), signal.SIGSTOP)
        self.paused[process] = time.monotonic() + PAUSE
        self.counts["pauses"] += 1

    def restart(self, mode="fast"):
        self.server.stop(mode)
        self.server.start()
        self.counts[f"{mode} restarts"] += 1

    def crash(self):
        self.restart("immediate")

    def deploy(self):
        """Replace the oldest worker. New runs have the new definition at once, while old workers are still there."""
        self.version, process = 2, self.workers[0]
        while process in self.paused:
            self.sleep(0.1)
        self.end(process, signal.SIGTERM)
        self.add()
        self.counts["workers replaced by a deploy"] += 1

    def disturb(self, count, start):
        """A share of the runs is started before each act, so that some are under way however slow the machine is."""
        acts = [self.pause, self.kill, self.restart, self.kill, self.crash] * max(1, count // 200)
        acts[len(acts) // 2 : len(acts) // 2] = [self.deploy] * WORKERS
        for place, act in enumerate(acts):
            start(range(count * place // len(acts), count * (place + 1) // len(acts)))
            self.sleep(self.chance.uniform(1, 3))
            act()
        while self.paused:
            self.sleep(0.1)


# The service's users


def start_runs(store, fleet, over, numbers):
    """Over about three seconds, so that starts also meet the disturbances."""
    for number in numbers:
        if not over.wait(3 / len(numbers)):
            machine = definition(fleet.version, number % 5 == 0)
            Run.start(machine, id=f"r{number}", store=store, listeners=[acknowledge])


def answer(store, fleet, over):
    """Approve what waits. One run in seven is first sent back, and after the deploy every other old one is upgraded."""
    sent_back = set()
    while not over.wait(0.5):
        for found in store.runs("ASK"):
            run, number = Run.open(store, found.id, listeners=[acknowledge]), int(found.id[1:])
            if fleet.version == 2 and number % 2 and "ADDED" not in run.machine.states:
                with suppress(RunBusy):
                    run.upgrade(definition(2, "CHECK" in run.machine.states))
                    record("upgrade")
            outcome = Success("Approved.", [], ["Read it."], [])
            if number % 7 == 0 and number not in sent_back:
                sent_back.add(number)
                outcome = Failure("Sent back.", ["Read it."], ["It is cold."], "Write it again.")
            run.report(outcome, step_id=run.step.id, by="editor")


# The checks


def step_of(entry):
    return f"{entry['run_id']}:{entry.get('step')}"


def check_runs(store, count):
    """Each run ended, by the whole way that its definition gives, and replays. Gives the entries of them all."""
    stranded = {run.id: run.state for run in store.runs() if run.state != "COMPLETED"}
    assert not stranded, f"runs were stranded: {stranded}"
    assert len(store.runs()) == count, f"only {len(store.runs())} of {count} runs are in the store"
    entries = []
    for number in range(count):
        run = Run.open(store, f"r{number}")
        assert replay(store, run.id).finding is None, f"{run.id} does not replay"
        way = list(run.machine.states)
        first_try = way[: way.index("ASK") + 1] if number % 7 == 0 else []
        assert [entry.source for entry in run.trail if entry.code] == first_try + way, f"{run.id} went another way"
        entries += json.loads(json.dumps([entry.to_dict() for entry in entries_of_tree(run)]))
    return entries


def check_journal(entries):
    lines = defaultdict(list)
    for line in map(json.loads, Path("journal").read_text().splitlines()):
        lines[line["what"]].append(line)
    stored = {(entry["run_id"], entry["seq"]): entry for entry in entries}
    heard = {(line["entry"]["run_id"], line["entry"]["seq"]): line for line in lines["commit"]}
    assert len(heard) == len(lines["commit"]), "two commits were acknowledged for one place in a trail"
    lost = [line for key, line in heard.items() if stored.get(key) != line["entry"]]
    summaries = {entry["outcome"]["summary"] for entry in entries if entry.get("code") == "SUCCESS"}
    lost += [call for call in lines["call"] if not summaries.issuperset(call["follows"])]
    assert not lost, f"acknowledged commits were lost: {lost[:3]}"

    def befell(call, name, after, before):
        return any(each["pid"] == call["pid"] and after < each["at"] < before for each in lines[name])

    by_step, calls = defaultdict(list), Counter(call["step"] for call in lines["call"])
    for entry in entries:
        by_step[step_of(entry)].append(entry)
    cut_off = Counter()
    for call in lines["call"]:
        own = by_step[call["step"]]
        begun, [result] = (
            [each for each in own if each["kind"] == "attempt"],
            [each for each in own if each.get("code")],
        )
        assert calls[call["step"]] <= len(begun), f"a call was never committed as begun: {call}"
        assert begun[-1]["seq"] < result["seq"], f"a finished step was begun again: {call}"
        # Nothing can hold back a worker that is paused between its commit and its call.
        is_excused = befell(call, "SIGCONT", begun[0]["at"], call["at"])
        assert call["at"] < result["at"] or is_excused, f"a finished step was done again: {call}"
        if call["token"] not in json.dumps(own):
            causes = [name for name in CUTS if befell(call, name, begun[0]["at"] - 1, result["at"])]
            assert causes, f"the work of a worker that nothing befell was thrown away: {call}"
            cut_off[causes[0]] += 1
    results = [entry for entry in entries if entry.get("code") and entry["source"] not in ("ASK", "CHECK")]
    tokens = {(call["step"], call["token"]) for call in lines["call"]}
    assert all((step_of(entry), entry["outcome"]["summary"]) in tokens for entry in results), "a result had no call"
    return {
        "child runs": len({entry["run_id"] for entry in entries if "/" in entry["run_id"]}),
        "answers by a person": sum(entry.get("by") == "editor" for entry in entries),
        "retries": sum(entry["kind"] == "fault" for entry in entries),
        "upgrades": len(lines["upgrade"]),
        "acknowledged entries": len(heard),
        "calls": len(lines["call"]),
        **{f"calls cut off by {name}": cut_off[name] for name in CUTS},
    }


def soak(server, count, seed):
    fleet, over = Fleet(server, random.Random(seed)), threading.Event()
    with Store(server.url()) as store, ThreadPoolExecutor() as pool:
        try:
            for _ in range(WORKERS):
                fleet.add()
            users = [pool.submit(answer, store, fleet, over)]
            fleet.disturb(count, lambda numbers: users.append(pool.submit(start_runs, store, fleet, over, numbers)))
            deadline = time.monotonic() + TO_SETTLE
            while len(store.runs("COMPLETED")) < count and time.monotonic() < deadline and not users[0].done():
                time.sleep(1)
            over.set()
            for user in users:
                user.result()
            for process in list(fleet.workers):
                fleet.end(process, signal.SIGTERM)
        finally:
            over.set()
            for process in fleet.started:
                process.kill()
                process.wait()
        assert "Traceback" not in (log := Path("workers.log").read_text()), log[log.index("Traceback") :][:4000]
        return {"runs": count, **fleet.counts, **check_journal(check_runs(store, count))}


def main(count, seed=1):
    from postgres_server import running

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), running(on_loopback=True) as server:
        os.environ.update(PHASEGATE_STORE=server.url(), XDG_STATE_HOME=scratch)
        logging.basicConfig(filename="users.log")
        counts = soak(server, count, seed) | {"seconds": round(time.monotonic() - began)}
    print(*(f"{number:7,} {what}" for what, number in counts.items()), sep="\n")
    print("No acknowledged commit was lost, no finished step repeated and no run stranded. Every trail replays.")


if __name__ == "__main__":
    if sys.argv[1] == "--work":
        asyncio.run(work(*map(int, sys.argv[2:])))
    else:
        main(*map(int, sys.argv[1:]))
