"""Every command that is shown for a stop, in the terminal or on the run's page, works when pasted in another folder."""

import html
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from backlogs import NO_SETTINGS
from repositories import git, repository
from support import cli, error, sample

AGENT = """
case "$PHASEGATE_TASK" in
  *asks*) echo half > half; grep -q "what you changed" "$PHASEGATE_PROMPT" || exec cat missing.json;;
  *errs*) grep -q "what you changed" "$PHASEGATE_PROMPT" || exec cat error.json; exec cat resolved.json;;
  *gate*) echo "exit 0" > check.sh;;
esac
echo "$PHASEGATE_TASK" > "${PHASEGATE_TASK%% *}.txt"
cat success.json
"""
REPLIES = {
    "success.json": sample("SUCCESS"),
    "missing.json": sample("MISSING", missing=["Leave to change x"]),
    "error.json": sample("MISSING", errors=[error("slow-query")]),
    "resolved.json": sample("SUCCESS", resolves=["slow-query"]),
}
BACKLOG = {"backlog": {"verify": ["true"], "keep_going": True}}
ASKS = {"agent": 'grep -q "what you changed" "$PHASEGATE_PROMPT" && cat success.json || cat missing.json'}
CHILD = {"parallel": {"a b": ASKS}}


def skip_it(_):
    return cli("resume", "night/1", "--skip", "--note", "No.")


def skip_the_task(_):
    return cli("resume", "night", "--skip", "--note", "No.")


def move_main(project):
    git(project, "commit", "--allow-empty", "-m", "Later")


def edit_the_machine(project):
    file = project / "phasegate.yaml"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"limits": {"steps": 40}}))


STOPS = {
    # The tasks, the machine's keys, what a person does next, and words from each command that must be shown.
    "a question": (["one", "asks"], {"WORK": {"protect": ["x"]}}, edit_the_machine, "--skip --unprotect --machine"),
    "files that a skip left": (["one", "asks"], {}, skip_the_task, "apply"),
    "an open error at the last task": (["one", "errs"], {}, None, "--resolves"),
    "a concern": (["gate"], {}, None, "resume log"),
    "an approval": (["one"], {"DONE": {"manual": True}}, None, "approve reject report"),
    "a child": (["one"], {"INIT": CHILD}, None, "resume"),
    "a backlog's task": (["one", "asks"], BACKLOG, None, "--skip merge"),
    "an error that a skip left": (["errs", "one"], BACKLOG, skip_it, "--resolves"),
    "every task skipped": (["asks"], BACKLOG, skip_it, "log"),
    "a main that has moved": (["one"], BACKLOG, move_main, "--onto merge"),
}


def commands_in(text):
    """Each stands on a line of its own, in backticks or after a colon. One that names no run is only a mention."""
    found = re.findall(r"(?m)(?:^ *|`|: )((?:phasegate [a-z]+ '?night|git (?:-C|merge|log))[^`\n]*)", text)
    return dict.fromkeys(found)


@pytest.mark.parametrize("stop", STOPS)
def test_each_command_that_is_shown_works_in_another_folder(stop, here, monkeypatch):
    tasks, keys, then, expected = STOPS[stop]
    world, elsewhere, saved = here / "world", here / "elsewhere", here / "saved"
    project = world / "Ann's $hop"
    for folder in (project, elsewhere):
        folder.mkdir(parents=True)
    states = {"INIT": {"run": "true"}, "TEST": {"run": "sh check.sh"}, "DONE": {"run": "true"}}
    states |= {name: keys[name] for name in keys if name.isupper()}
    states["WORK"] = {"agent": AGENT, "must_change": False, "protect": ["check.me"]} | keys.get("WORK", {})
    machine = {"extends": "standard", "states": states} | {key: keys[key] for key in keys if key.islower()}
    files = {name: json.dumps(data) for name, data in (REPLIES | {"phasegate.yaml": machine}).items()}
    repository(project, files | {"check.sh": "true\n"})
    identity = {f"GIT_{who}_{what}": "a" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for name, value in (NO_SETTINGS | identity | {"PHASEGATE_WORK": str(world / "work"), "PATH": path}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(project)
    said = cli("run", "--id", "night", *(f"--task={task}" for task in tasks))
    said = (then and then(project)) or (cli("status", "night") if then else said)
    cli("view", "night", "-o", here / "page.html")
    page = html.unescape(re.sub(r"<[^>]*>", "\n", (here / "page.html").read_text()))
    commands = commands_in(said.stdout) | commands_in(page)
    assert set(expected.split()) <= set(" ".join(commands).split()), said

    monkeypatch.chdir(elsewhere)
    shutil.copytree(world, saved, symlinks=True)
    for command in commands:
        pasted = subprocess.run(command, shell=True, capture_output=True, text=True, timeout=120)
        assert pasted.returncode == 0, (command, pasted.stdout, pasted.stderr)
        shutil.rmtree(world)
        shutil.copytree(saved, world, symlinks=True)
    assert list(elsewhere.iterdir()) == []
