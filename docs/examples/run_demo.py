"""Run the demo's backlog in a new repository, and exit 0 if it went as it should. Usage: run_demo.py NEW_FOLDER."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from phasegate import Run, Store

DEMO = Path(__file__).with_name("demo")


def show(*command):
    print("\n$", shlex.join(command), flush=True)
    subprocess.run(command)


def make_repository(folder):
    os.chdir(shutil.copytree(DEMO, folder, ignore=shutil.ignore_patterns("__pycache__", ".*")))
    Path(".gitignore").write_text("__pycache__\nrun.html\n")
    settings = ["-c", "user.name=Demo", "-c", "user.email=demo@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init", "-q", "-b", "main"], ["add", "-A"], ["commit", "-q", "--no-verify", "-m", "Open a shop"]):
        subprocess.run(["git", *settings, *command], check=True)


def expectations(run):
    status = {task.id: task.status for task in run.tasks}
    failures = {(task.name, e.source, e.rule) for task in run.children for e in task.trail if e.code == "FAILURE"}
    return {
        "T1 deleted a failing test, was caught, and then did the work.": ("T1", "TEST", "overruled") in failures,
        "T2 waited for T1, and both landed.": status["T1"] == status["T2"] == "done",
        "T3 and T4 changed the same line. The later one was sent back, and mended it.": (
            status["T3"] == status["T4"] == "done" and any(source == "LAND" for _, source, _ in failures)
        ),
        "T5 needs a person, so it was set aside with its files.": (status["T5"], run.state) == ("stopped", "HALTED"),
    }


def main(folder):
    # The demo's commands find the same Python and tools as this script.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    make_repository(folder)
    show("phasegate", "run", "--tasks-file", "TODO.md", "--id", "night")
    with Store(".phasegate/runs.db") as store:
        found = expectations(Run.open(store, "night"))
    print("", *(f"{'As planned' if held else 'NOT AS PLANNED'}: {what}" for what, held in found.items()), sep="\n")
    show("git", "--no-pager", "log", "--oneline", "phasegate/night")
    show("phasegate", "view", "night", "-o", str(Path("run.html").resolve()))
    return 0 if all(found.values()) and Path("run.html").exists() else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
