"""The engine's figures. Usage: engine.py [memory] [stored] [growth] [errors] [gates] [size] [cold] [output].

With no argument it gives all. Contenders take turns in each round, so a machine that is busy slows them alike.
Times are medians.
"""

import gc
import itertools
import json
import platform
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from importlib.metadata import version
from pathlib import Path

from phasegate import Run, Store, load_machine
from phasegate.analysis.loops import loops_of
from phasegate.analysis.worst_case import worst_case

import workflow
from workflow import SAMPLES, SCRIPT, STEPS

PHASEGATE = str(Path(sys.executable).with_name("phasegate"))
STANDARD = load_machine("standard")


def race(contenders, *, rounds, repeats):
    """Each contender's median seconds for one call."""
    times = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, once in contenders.items():
            began = time.perf_counter()
            for _ in range(repeats):
                once()
            times[name].append((time.perf_counter() - began) / repeats)
    return {name: statistics.median(taken[1:]) for name, taken in times.items()}


def show(name, figure, remark=""):
    print(f"  {name:<44}{figure:>12}  {remark}".rstrip())


def memory(folder):
    """A step in memory, with a ninth of starting the run"""
    peers = {"Burr": workflow.with_burr(), "LangGraph": workflow.with_langgraph()}
    peers["python-statemachine"] = workflow.with_statemachine()
    times = race({"phasegate": workflow.with_phasegate(), **peers}, rounds=101, repeats=20)
    for name, seconds in times.items():
        show(name, f"{seconds / STEPS * 1e6:.1f} µs", f"{seconds / times['phasegate']:.2f} x phasegate")


def stored(folder):
    """A stored step"""
    rounds, repeats = 61, 5
    with Store(folder / "steps.db") as steps, Store(folder / "runs.db") as runs, Store(folder / "driven.db") as driven:
        contenders = {
            "raw insert and commit": workflow.with_raw_sqlite(folder / "raw.db"),
            "phasegate": workflow.with_started_runs(steps, (rounds + 1) * repeats),
            "phasegate, with a ninth of the start": workflow.with_phasegate(runs),
            "the same under drive": workflow.with_driver(driven),
            "LangGraph with SqliteSaver, whole run": workflow.with_langgraph(folder / "langgraph.db"),
        }
        times = race(contenders, rounds=rounds, repeats=repeats)
    raw, *_, peer = times.values()
    for name, seconds in times.items():
        show(name, f"{seconds / STEPS * 1e6:.0f} µs", f"{seconds / raw:.2f} x raw; LangGraph is {peer / seconds:.2f} x")


def growth(folder):
    """The cost at ten times the size, as a ratio"""
    endless = load_machine({"extends": "standard", "limits": {"steps": 10**6, "stalls": 10**6}})

    def grown(store, steps=1, tasks=1, runs=1):
        for _ in range(runs):
            run = Run.start(endless, tasks=[f"Task {number}" for number in range(tasks)], store=store)
            run.report(SAMPLES["SUCCESS"])
        for _ in range(steps):
            run.report(SAMPLES["PARTIAL"])
        return run

    for size, base in (("steps", 1_000), ("tasks", 1_000), ("runs", 500)):
        with Store(folder / f"{size}-1.db") as small, Store(folder / f"{size}-10.db") as large:
            stores = {small: grown(small, **{size: base}), large: grown(large, **{size: 10 * base})}
            plain = [grown(None, **{size: count}) for count in (base, 10 * base)]
            measures = {
                "a step in memory": [lambda r=run: r.step and r.report(SAMPLES["PARTIAL"]) for run in plain],
                "a stored step": [lambda r=run: r.step and r.report(SAMPLES["PARTIAL"]) for run in stores.values()],
                "Run.open": [lambda s=store, r=run: Run.open(s, r.id).step for store, run in stores.items()],
            }
            for name, pair in measures.items():
                times = race(dict(enumerate(pair)), rounds=31, repeats=5)
                show(
                    f"{name}, {base:,} to {10 * base:,} {size}",
                    f"{times[1] / times[0]:.2f} x",
                    f"{times[1] * 1e6:.0f} µs",
                )


def errors(folder):
    """A whole run that reports ten times as many error codes, one in each step, as a ratio"""
    endless = load_machine({"extends": "standard", "limits": {"steps": 10**6, "stalls": 10**6}})
    slow = {"status": "partial", "message": "A query is slow.", "severity": "P3"}

    def run_with(codes, store):
        run = Run.start(endless, goal="Export to CSV", store=store)
        for number in range(codes):
            run.report(SAMPLES["PARTIAL"] | {"errors": [slow | {"error_code": f"slow-{number}"}]}, step_id=run.step.id)

    with Store(folder / "errors.db") as on_disk:
        for name, store in (("in memory", None), ("stored", on_disk)):
            times = race({n: lambda n=n, s=store: run_with(n, s) for n in (1_000, 10_000)}, rounds=3, repeats=1)
            show(f"{name}, 1,000 to 10,000 codes", f"{times[10_000] / times[1_000]:.1f} x", f"{times[10_000]:.1f} s")


def gates(folder):
    """Loading and checking a machine with ten times the gates, as a ratio"""
    serial = itertools.count()

    def check(count):
        names = [f"GATE{number}" for number in range(count)]
        onward = zip(["WORK", *names], [*names, "COMPLETED"], strict=True)
        states = {name: {"on": {"SUCCESS": after, "FAILURE": "WORK"}} for name, after in onward}
        # A name of its own keeps each machine out of the caches.
        machine = load_machine({"name": f"gates-{next(serial)}", "gates": names, "states": states})
        return loops_of(machine), worst_case(machine)

    # Ten small ones in a round, or their median would leave out the garbage collections that every large one meets.
    times = race({99: lambda: [check(99) for _ in range(10)], 990: lambda: check(990)}, rounds=9, repeats=1)
    show("99 to 990 gates", f"{10 * times[990] / times[99]:.1f} x", f"{times[990] * 1e3:.0f} ms")


def size(folder):
    """Memory and disk"""
    runs = [None] * 2_000
    workflow.with_phasegate()()
    gc.collect()
    tracemalloc.start()
    for index in range(len(runs)):
        runs[index] = Run.start(STANDARD, goal="Export to CSV")
        runs[index].report(SAMPLES["SUCCESS"])
    gc.collect()
    show("a live run after one step, with its trail", f"{tracemalloc.get_traced_memory()[0] / len(runs):.0f} B")
    tracemalloc.stop()
    outcome = statistics.mean(len(json.dumps(outcome, separators=(",", ":"))) for outcome in SCRIPT)
    for name, contender in (("report", workflow.with_phasegate), ("drive", workflow.with_driver)):
        with Store(folder / f"{name}.db") as store:
            once = contender(store)
            for _ in range(500):
                once()
        used = store.path.stat().st_size / 500 / STEPS
        show(f"disk for a step, by {name}", f"{used:.0f} B", f"the outcome's {outcome:.0f} plus {used - outcome:.0f}")


def cold(folder):
    """A cold start"""
    reply = folder / "reply.json"
    reply.write_text(json.dumps(SAMPLES["PARTIAL"]))
    with Store(folder / "cold.db") as store:
        ids = iter([Run.start(STANDARD, store=store).id for _ in range(32)])

    def start(*command):
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    contenders = {
        "import transitions, attrs, cattrs, sqlite3": lambda: start(
            sys.executable, "-c", "import transitions, attrs, cattrs, sqlite3"
        ),
        "phasegate report": lambda: start(PHASEGATE, "report", next(ids), reply, "--store", store.path),
    }
    times = race(contenders, rounds=31, repeats=1)
    for name, seconds in times.items():
        show(name, f"{seconds * 1e3:.0f} ms", f"{seconds / min(times.values()):.2f} x")


def output(folder):
    """The driver's peak memory for 1 GB of output"""
    event = json.dumps(
        {"type": "item.completed", "item": {"type": "command_execution", "aggregated_output": "x" * 4000}}
    )
    closing = [
        {"type": "item.completed", "item": {"type": "agent_message", "text": json.dumps(SAMPLES["SUCCESS"])}},
        {"type": "turn.completed", "usage": {}},
    ]
    (folder / "closing").write_text("".join(f"\n{json.dumps(line)}" for line in closing))
    cases = {
        "a tool's lines": ({"run": "yes a line of output | head -c 1000000000 || true"}, 0),
        "an agent's event stream": ({"agent": f"yes '{event}' | head -n {10**9 // len(event)}; cat closing"}, 0),
        "an agent's one endless line (rejected)": ({"agent": "head -c 1000000000 /dev/zero | tr '\\0' x"}, 22),
    }
    # A process of its own measures the peak, since a child's starts at its parent's size.
    meter = (
        "import resource, subprocess, sys; code = subprocess.run(sys.argv[1:], capture_output=True).returncode;"
        "print(code, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    for name, (command, expected) in cases.items():
        states = {"WORK": {"on": {"SUCCESS": "COMPLETED"}, **command}, "INIT": None, "TEST": None, "DONE": None}
        machine = {"extends": "task", "initial": "WORK", "gates": [], "retry": {"waits": []}, "states": states}
        (folder / "phasegate.yaml").write_text(json.dumps(machine))
        with tempfile.TemporaryDirectory(dir=folder) as logs:
            began, run = time.perf_counter(), [PHASEGATE, "run", "--store", f"{logs}/runs.db"]
            code, peak = map(int, subprocess.check_output([sys.executable, "-c", meter, *run], cwd=folder).split())
            assert code == expected
            show(name, f"{peak / 1024:.0f} MB", f"{time.perf_counter() - began:.1f} s")


def main(wanted):
    packages = ("apache-burr", "langgraph", "python-statemachine", "transitions")
    print(f"Python {platform.python_version()}; {'; '.join(f'{name} {version(name)}' for name in packages)}")
    # In the checkout, since /tmp may be memory and would make a commit look free.
    Path("build").mkdir(exist_ok=True)
    for section in (memory, stored, growth, errors, gates, size, cold, output):
        if section.__name__ in wanted or not wanted:
            print(section.__doc__)
            with tempfile.TemporaryDirectory(dir="build") as folder:
                section(Path(folder).resolve())


if __name__ == "__main__":
    main(sys.argv[1:])
