"""The dashboard's figures. Usage: dashboard.py [SIZE]; 5,000 by default. It needs `chromium` on PATH.

A page's time runs from asking for it to its `load` event in headless Chromium. Times are medians.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from phasegate import Run, Store, drive, load_machine

from workflow import SAMPLES

PHASEGATE = str(Path(sys.executable).with_name("phasegate"))
STANDARD = load_machine("standard")
ROUNDS = 5


def show(name, figure, remark=""):
    print(f"  {name:<44}{figure:>12}  {remark}".rstrip(), flush=True)


def passing(seconds=0):
    def handler(step):
        time.sleep(seconds)
        return SAMPLES["SUCCESS"]

    return dict.fromkeys(STANDARD.states, handler)


def with_steps(store, id, steps):
    """Each task takes three."""
    return Run.start(STANDARD, id=id, tasks=[f"Task {number}" for number in range(steps // 3 + 1)], store=store)


def with_children(store, steps):
    """Each child takes four. The last one halts, so that all the others are still to be joined."""
    count, on = steps // 4, {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}
    state = {"each": "inputs.items", "machine": "standard", "on": on}
    machine = load_machine({"limits": {"items": count}, "states": {"ALL": state}})
    run = Run.start(machine, id="wide", inputs={"items": list(range(count))}, store=store)
    while step := run.step:
        run.report(SAMPLES["MISSING" if step.item == count - 1 else "SUCCESS"], cost=0.01)


def fill(store, size):
    with_children(store, size)
    drive(with_steps(store, "long", size), passing())
    for number in range(size):
        run = Run.start(STANDARD, goal=f"Goal {number}", store=store)
        for code in (["FAILURE"], ["SUCCESS"], ["SUCCESS"] * 4)[number % 3]:
            run.report(SAMPLES[code], cost=0.01)


@contextmanager
def dashboard(store):
    with subprocess.Popen(
        [PHASEGATE, "ui", "--no-open", "--json", "--store", store.path], stdout=subprocess.PIPE
    ) as ui:
        try:
            yield json.loads(ui.stdout.readline())["url"]
        finally:
            ui.terminate()


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def opening(tab, name, url):
    first, *later = (timed(lambda: tab.goto(url)) for _ in range(ROUNDS + 1))
    show(name, f"{statistics.median(later) * 1e3:.0f} ms", f"the first time, {first * 1e3:.0f} ms")


def liveness(tab, url, store):
    run, delays = with_steps(store, "live", 30), []
    tab.goto(f"{url}run?id=live")
    for number in range(20):
        time.sleep(number * 0.037)
        run.note(f"Hint {number}.")
        delays.append(
            timed(lambda seq=number + 2: tab.wait_for_function("id => document.getElementById(id)", arg=f"e{seq}"))
        )
    show(
        "from a commit to the screen",
        f"{statistics.median(delays) * 1e3:.0f} ms",
        f"at most {max(delays) * 1e3:.0f} ms",
    )


def driving(tab, url, store, steps, seconds):
    times = {"alone": [], "watched": []}
    for number in range(ROUNDS):
        for name, taken in times.items():
            run = with_steps(store, f"{name}-{seconds}-{number}", steps)
            tab.goto(f"{url}run?id={run.id}" if name == "watched" else "about:blank")
            taken.append(timed(lambda run=run: drive(run, passing(seconds))) / run.metrics.steps)
    alone, watched = map(statistics.median, times.values())
    name = f"a step of {seconds * 1e3:.0f} ms of work, with a tab open"
    show(name, f"{watched * 1e3:.2f} ms", f"{watched / alone:.2f} x with none")


def main(size=5_000):
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder, "runs.db")) as store:
        fill(store, size)
        with dashboard(store) as url, sync_playwright() as playwright:
            tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(bypass_csp=True)
            opening(tab, f"the list of {size:,} runs", url)
            opening(tab, f"a run of {size:,} steps", f"{url}run?id=long")
            opening(tab, f"{size:,} steps in {size // 4:,} children", f"{url}run?id=wide")
            liveness(tab, url, store)
            driving(tab, url, store, size // 50, 0.05)
            driving(tab, url, store, size // 4, 0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
