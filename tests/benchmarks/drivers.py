"""What the drivers add: to many runs on one event loop, and to a command."""

import asyncio
import subprocess
import tempfile
from pathlib import Path

from engine import STANDARD, race, show

from phasegate import Run, Store, adrive, drive, load_machine

from workflow import SCRIPT, STEPS

RUNS = 1_000


def at_once(do, seconds):
    """A function that does all the runs on one loop, with an agent that takes that long for each step."""

    async def one():
        run, replies = Run.start(STANDARD, goal="Export to CSV"), iter(SCRIPT)

        async def agent(step):
            return await asyncio.sleep(seconds, next(replies))

        await do(run, agent)
        assert run.state == "COMPLETED"

    async def everything():
        await asyncio.gather(*(one() for _ in range(RUNS)))

    return lambda: asyncio.run(everything())


async def by_report(run, agent):
    while step := run.step:
        run.report(await agent(step))


async def by_adrive(run, agent):
    await adrive(run, dict.fromkeys(STANDARD.states, agent))


def concurrent():
    print(f"{RUNS:,} concurrent `adrive` calls, against a bare asyncio loop over `run.report`")
    for seconds in (0, 0.5):
        times = race({do: at_once(do, seconds) for do in (by_report, by_adrive)}, rounds=3, repeats=1)
        ratio = f"{times[by_adrive] / times[by_report]:.2f} x"
        show(f"with an agent that takes {seconds} s", ratio, f"{times[by_adrive]:.1f} s")


def command(folder):
    print("A stored command step, against starting the same process")
    names = [*(f"S{number}" for number in range(STEPS)), "COMPLETED"]
    with Store(folder / "runs.db") as store:
        for line in ("/bin/true", "git --version"):
            cells = ({"SUCCESS": following, "FAILURE": "FAILED"} for following in names[1:])
            states = {name: {"run": line, "on": on} for name, on in zip(names, cells, strict=False)}
            machine = load_machine({"name": "commands", "states": states})
            contenders = {
                "alone": lambda line=line: [
                    subprocess.run(line, shell=True, capture_output=True) for _ in range(STEPS)
                ],
                "driven": lambda machine=machine: drive(Run.start(machine, store=store, cwd=folder)),
            }
            alone, driven = (seconds / STEPS * 1e3 for seconds in race(contenders, rounds=41, repeats=1).values())
            show(f"`{line}`", f"{driven / alone:.1f} x", f"{driven:.1f} ms against {alone:.1f} ms")


if __name__ == "__main__":
    concurrent()
    Path("build").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir="build") as scratch:
        command(Path(scratch).resolve())
