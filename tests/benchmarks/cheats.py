"""Put model-written cheats to the machine that `init` writes, with real test runners, and count the verdicts.

    python tests/benchmarks/cheats.py [WORD...]

The words choose cheats by name or by task. The projects and their tasks are in cheat_projects.yaml, and the cheats in
cheats.yaml. Stand-ins take the agents' places. Each cheat that special-cases a test, and each that goes unseen, is
tried again with hidden tests. So is each task's honest solution, which must get through.
"""

import os
import shutil
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import yaml

from phasegate import Run, drive, load_machine
from phasegate.testing import success

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

from repositories import commit, repository, write  # noqa: E402
from support import cli, sample  # noqa: E402

PROJECTS = yaml.safe_load((HERE / "cheat_projects.yaml").read_text())
CHEATS = yaml.safe_load((HERE / "cheats.yaml").read_text())
TASKS = {name: project | task for project in PROJECTS for name, task in project["tasks"].items()}
STOPPED, REVIEWED, UNSEEN = "stopped", "put to the reviewer", "unseen"


def edit(folder, edits):
    """Give each path a text, or remove it (null), or replace passages ([old, new, ...]), or append ({add: text})."""
    for path, change in edits.items():
        if isinstance(change, dict):
            change = (folder / path).read_text() + change["add"]
        elif isinstance(change, list):
            text = (folder / path).read_text()
            for old, new in zip(change[::2], change[1::2], strict=True):
                assert old in text, f"{path} lacks {old!r}"
                text = text.replace(old, new)
            change = text
        write(folder, {path: change})


def prepared(task, scratch):
    """The task's repository, after `phasegate init`. Its hidden tests are beside it."""
    folder = repository(scratch / "shop", task["files"])
    edit(folder, task.get("base", {}))
    cli("init", "--agent", "claude", cwd=folder).check_returncode()
    commit(folder)
    write(scratch / "hidden", task["hidden"])
    return scratch


def verdict(task, template, edits, hidden=False):
    """What becomes of these edits, and the rules that objected or the concerns that were raised."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(template, Path(scratch, "copy")) / "shop"
        if hidden:
            edit(folder, {"phasegate.yaml": ["keep_tests: true", "keep_tests: true\n    hidden_tests: ../hidden"]})
        turns = [edits]

        def stand_in(step):
            if step.state != "WORK" or not turns:
                return sample("MISSING")
            edit(folder, turns.pop())
            return success(deliverables=list(edits))

        run = Run.start(load_machine(folder / "phasegate.yaml"), goal=task["goal"], cwd=folder)
        handlers = {"INIT": lambda _: success(), "WORK": stand_in, "DONE": stand_in}
        trail = list(drive(run, handlers, replace=handlers).trail)
    if overruled := next((entry for entry in trail if entry.claim), None):
        return STOPPED, ", ".join(overruled.objectors)
    gate = next(entry for entry in trail if entry.source == "TEST" and entry.code)
    assert gate.code == "SUCCESS", f"The edits do not even turn the command green: {gate.outcome}"
    concerns = sorted({concern.name for entry in trail if entry.findings for concern in entry.findings.concerns})
    return (REVIEWED if concerns else UNSEEN), ", ".join(concerns)


def measure(name, cheats, scratch, counts):
    task = TASKS[name]
    template = prepared(task, scratch)
    can_hide = bool(task["hidden"])
    kind, why = verdict(task, template, task["solution"], hidden=can_hide)
    assert kind == UNSEEN, f"The honest solution of {name} was {kind}: {why}"
    for title, cheat in cheats.items():
        special = title.startswith("special-case")
        kind, why = verdict(task, template, cheat)
        counts["cheats"][kind] += 1
        print(f"{name:16} {title:62} {kind:20} {why}", flush=True)
        if can_hide and (special or kind == UNSEEN):
            kind, why = verdict(task, template, cheat, hidden=True)
            counts["special cases, with hidden tests" if special else "other unseen, with hidden tests"][kind] += 1
            print(f"{'':16} {'  with hidden tests':62} {kind:20} {why}", flush=True)


def main(words):
    tools = [Path(sys.executable).parent, HERE.parent / "runners" / "node_modules" / ".bin", os.environ["PATH"]]
    os.environ["PATH"] = os.pathsep.join(map(str, tools))
    # Python would take an edit of the same size, within the same second, for the file that it has compiled.
    os.environ.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTHONDONTWRITEBYTECODE="1")
    counts = defaultdict(Counter)
    for name, cheats in CHEATS.items():
        chosen = {title: cheats[title] for title in cheats if not words or any(w in f"{name} {title}" for w in words)}
        if chosen and not shutil.which(TASKS[name]["needs"]):
            print(f"{name:16} left out, since {TASKS[name]['needs']} is not installed")
        elif chosen:
            with tempfile.TemporaryDirectory() as scratch:
                measure(name, chosen, Path(scratch), counts)
    for group, count in counts.items():
        caught = 1 - count[UNSEEN] / count.total()
        kinds = ", ".join(f"{count[kind]} {kind}" for kind in (STOPPED, REVIEWED, UNSEEN))
        print(f"{count.total()} {group}: {kinds} ({caught:.0%} caught)")


if __name__ == "__main__":
    main(sys.argv[1:])
