"""`init`, and the machines that it writes. The vendors' programs are replaced by stand-in scripts."""

import json
import os
import re

import pytest

from phasegate import load_machine
from phasegate.cli.starters import AGENTS, starter
from phasegate.projects import find_project
from phasegate.projects.project import Folder, Project

from repositories import commit, git, repository, write
from support import ROOT, cli, sample

REPORT = json.dumps(sample("SUCCESS", deliverables=["made.txt"]))
EVENTS = {
    "claude": [{"type": "result", "subtype": "success", "is_error": False, "result": REPORT, "total_cost_usd": 0.1}],
    "codex": [
        {"type": "thread.started", "thread_id": "t"},
        {"type": "item.completed", "item": {"id": "1", "type": "agent_message", "text": REPORT}},
        {"type": "turn.completed", "usage": {"input_tokens": 9, "output_tokens": 8}},
    ],
    "gemini": [
        {"type": "init", "session_id": "s", "model": "stand-in"},
        {"type": "message", "role": "assistant", "content": REPORT, "delta": True},
        {"type": "result", "status": "success", "stats": {}},
    ],
    "opencode": [
        {"type": "text", "sessionID": "s", "part": {"type": "text", "text": REPORT}},
        {"type": "step_finish", "sessionID": "s", "part": {"type": "step-finish", "reason": "stop"}},
    ],
}


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({}, None),
        ({"tests/test_a.py": ""}, "pytest -q"),
        ({"pyproject.toml": "[dependency-groups]\ndev = ['pytest']", "uv.lock": ""}, "uv run pytest -q"),
        ({"test_a.py": "", ".venv/bin/pytest": ""}, ".venv/bin/pytest -q"),
        ({"package.json": '{"scripts": {"test": "vitest run"}}'}, "npm test"),
        ({"package.json": '{"scripts": {"test": "echo \\"Error: no test specified\\" && exit 1"}}'}, None),
        ({"Cargo.toml": ""}, "cargo test"),
        ({"go.mod": ""}, "go test ./..."),
        ({"Makefile": "all:\ntest: all\n"}, "make test"),
    ],
)
def test_the_projects_test_command_is_found(tmp_path, files, command):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    project = find_project(Folder(tmp_path, tmp_path))
    assert (project and project.tests) == command


def test_init_leaves_the_work_to_a_person_and_never_overwrites(tmp_path):
    folder = tmp_path / 'my: "project" #1'
    folder.mkdir()
    assert cli("init", cwd=folder).returncode == 0
    written = (folder / "phasegate.yaml").read_text()
    machine = load_machine(folder / "phasegate.yaml")
    assert (machine.name, machine.states["WORK"].kind, cli("run", cwd=folder).returncode) == (folder.name, "manual", 8)
    assert (cli("init", "--agent", "codex", cwd=folder).returncode, (folder / "phasegate.yaml").read_text()) == (
        5,
        written,
    )


@pytest.mark.parametrize("agent", [*AGENTS, "adw"])
def test_the_example_machines_are_what_init_writes(here, agent):
    (here / "pytest.ini").touch()
    project = find_project(Folder(here, here))
    assert (ROOT / "docs" / "examples" / f"{agent}.yaml").read_text() == starter(agent, agent, project)


@pytest.mark.parametrize(("agent", "leave"), [("claude", "'Bash(npm test:*)'"), ("gemini", "_command(npm test)'")])
def test_an_agent_that_needs_leave_to_run_the_tests_gets_it_or_a_comment_on_how(agent, leave):
    assert leave in starter("p", agent, Project("npm test"))
    mentions = [line.strip() for line in starter("p", agent, None).splitlines() if "--allowed" in line]
    assert [line[0] for line in mentions] == ["#"]


@pytest.mark.parametrize("agent", [*AGENTS, "adw"])
def test_each_starter_runs_to_its_end_against_a_stand_in(here, agent):
    (here / "Makefile").write_text("test:\n\ttest -e made.txt\n")
    (here / "events").write_text("\n".join(map(json.dumps, EVENTS.get(agent, []))))
    stand_in = here / "stand-ins" / (agent if agent in AGENTS else "uv")
    stand_in.parent.mkdir()
    stand_in.write_text('#!/bin/sh\n# A stand-in.\necho "$@" >> called; touch made.txt; cat events\n')
    stand_in.chmod(0o755)
    cli("init", "--agent", agent)
    result = cli("run", "--goal", "g", "--input", "issue=7", env={"PATH": f"{stand_in.parent}:{os.defpath}"})
    assert (result.returncode, len((here / "called").read_text().splitlines())) == (0, 2 if agent in AGENTS else 3)


def test_claude_code_may_test_and_add_a_dependency_and_its_reviewer_may_only_read(here):
    write(here, {"go.mod": ""})
    cli("init", "--agent", "claude")
    states = load_machine("phasegate.yaml").states
    assert "--allowedTools 'Bash(go test:*),Bash(go get:*)," in states["WORK"].command
    assert "`go test ./...`" in states["WORK"].instructions
    assert "--tools Read,Grep,Glob --strict-mcp-config" in states["DONE"].command


def test_a_command_does_not_seem_to_be_inside_claude_code(here):
    people = "".join(f"  {name}: {{manual: true}}\n" for name in ("WORK", "TEST", "DONE"))
    write(here, {"m.yaml": "extends: standard\nstates:\n  INIT: {run: env > seen}\n" + people})
    cli("run", "m.yaml", env={"CLAUDECODE": "1", "OTHER": "1"})
    assert {"OTHER=1", "CLAUDECODE=1"} & set((here / "seen").read_text().splitlines()) == {"OTHER=1"}


@pytest.mark.parametrize(
    ("hooks", "text", "offered"),
    [
        (".git/hooks", "# File generated by pre-commit: https://pre-commit.com", "pre-commit run --all-files"),
        (".git/hooks", "make lint", "{here}/.git/hooks/pre-commit"),
        ("my: hooks", "make lint", "'./my: hooks/pre-commit'"),
        (".husky/_", "", 'PATH="$PWD/node_modules/.bin:$PATH" sh -e .husky/pre-commit'),
    ],
)
def test_a_pre_commit_hook_is_offered_for_verify(here, hooks, text, offered):
    repository(here, {"Makefile": "test:\n", ".husky/pre-commit": ""})
    write(here, {f"{hooks}/pre-commit": text})
    (here / hooks / "pre-commit").chmod(0o755)
    if hooks != ".git/hooks":
        git(here, "config", "core.hooksPath", hooks)
    assert "pre-commit hook" in cli("init", "--backlog").stdout
    assert load_machine("phasegate.yaml").backlog.verify == ("make test",)
    write(here, {"phasegate.yaml": (here / "phasegate.yaml").read_text().replace("# - ", "- ")})
    assert load_machine("phasegate.yaml").backlog.verify == ("make test", offered.format(here=here))


@pytest.mark.parametrize(
    ("options", "files", "waits", "work"),
    [
        ([], {"Makefile": "test:\n"}, ["WORK, DONE"], '--task "one thing"'),
        (["--agent", "claude"], {"TODO.md": ""}, ["TEST"], "--tasks-file TODO.md"),
        (["--agent", "claude"], {"Makefile": "test:\n"}, [], '--task "one thing"'),
    ],
)
def test_a_backlog_names_the_states_that_would_wait_for_a_person(here, options, files, waits, work):
    repository(here, files)
    said = cli("init", "--backlog", *options).stdout
    assert (re.findall(r"overnight.* in (.*)\.", said), f"phasegate run {work}" in said) == (waits, True)


def test_the_start_of_a_night_gives_both_cost_limits_and_says_that_hooks_do_not_run(here):
    repository(here, {"Makefile": "test:\n"})
    cli("init", "--backlog", "--agent", "claude")
    # No agent program is to be found, so INIT halts the run.
    machine = (here / "phasegate.yaml").read_text().replace("claude -p", "false").replace("-v claude", "-v no-agent")
    write(here, {"phasegate.yaml": machine})
    commit(here)
    write(here, {".git/hooks/pre-commit": "exit 1"})
    (here / ".git/hooks/pre-commit").chmod(0o755)
    said = cli("run", "--task", "One", "--task", "Two").stderr
    assert "It may spend $10 on each task, and $100 in all." in said
    assert said.count("pre-commit hook") == 1
