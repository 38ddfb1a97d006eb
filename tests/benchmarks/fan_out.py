"""What ten times the items of an `each` cost, in time and on disk."""

import tempfile
from pathlib import Path

from engine import race, show

from phasegate import Run, Store, drive, load_machine

from workflow import SAMPLES

EXTRACT = {"each": "PLAN.pages", "on": {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}}
STATES = {"PLAN": {"on": {"SUCCESS": "EXTRACT", "FAILURE": "FAILED"}}, "EXTRACT": EXTRACT}
MACHINE = load_machine({"name": "pages", "limits": {"items": 1_000, "cost": 10**6}, "states": STATES})


def fan_out(count, store):
    handlers = {
        "PLAN": lambda step: SAMPLES["SUCCESS"] | {"data": {"pages": [f"page-{n}.html" for n in range(count)]}},
        "EXTRACT": lambda step: SAMPLES["SUCCESS"] | {"data": {"page": step.item}},
    }
    assert drive(Run.start(MACHINE, store=store), handlers).state == "COMPLETED"


def main(folder):
    print("1,000 items through `each` at 4 jobs, against 100")
    with Store(folder / "timed.db") as on_disk:
        for name, store in (("in memory", None), ("stored", on_disk)):
            times = race({n: lambda n=n, s=store: fan_out(n, s) for n in (100, 1_000)}, rounds=5, repeats=1)
            show(f"time, {name}", f"{times[1_000] / times[100]:.1f} x", f"{times[1_000]:.2f} s")
    used = {}
    for count in (100, 1_000):
        with Store(folder / f"{count}.db") as store:
            fan_out(count, store)
        used[count] = store.path.stat().st_size
    show("disk", f"{used[1_000] / used[100]:.1f} x", f"{used[1_000] / 1_000:.0f} B an item")


if __name__ == "__main__":
    Path("build").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir="build") as scratch:
        main(Path(scratch).resolve())
