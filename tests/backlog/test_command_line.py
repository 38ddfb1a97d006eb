import json
import os
import pty
import subprocess
import venv
from itertools import takewhile
from pathlib import Path

import pytest

from phasegate import InvalidArgument, load_machine

from backlogs import files_on, subjects, worktrees
from repositories import commit, contents, git, repository, write
from support import CLI, cli, is_alive, pid_in, sample, standard

REPORT = f"echo '{json.dumps(sample('SUCCESS'))}'"


def machine(agent, verify="true", **keys):
    """Write a machine beside the project, and give its path."""
    states = {name: {"run": "true", "read_only": True} for name in ("INIT", "TEST", "DONE")}
    work = {"WORK": {"agent": f"{agent}\n{REPORT}", "must_change": True, **keys}}
    data = {"extends": "standard", "backlog": {"verify": verify, "keep_going": True}, "states": states | work}
    (path := Path.cwd().parent / "machine.json").write_text(json.dumps(data))
    return path


def checkout(folder):
    """Every file of a checkout and of git's state, but for new objects, the run's own refs, and its store."""
    own = ("/objects/", "/phasegate/", "/.phasegate/", "/info/exclude")
    files = {path: digest for path, digest in contents(folder).items() if not any(part in str(path) for part in own)}
    excluded = {line for file in folder.glob(".git/info/exclude") for line in file.read_text().splitlines()}
    return files | {"excluded": excluded - {"", ".phasegate/"}}


def test_the_morning_after_has_each_result_and_one_command_finishes_the_rest(project):
    missing = json.dumps(sample("MISSING"))
    agent = f"id=${{PHASEGATE_RUN#*/}}; touch $id; test $id != T1 || grep -q 'the key' || {{ echo '{missing}'; exit; }}"
    write(project.parent, {"TODO.md": "- [ ] T1 Pay\n- [ ] T2 Refund (depends on T1)\n- [ ] T3 List\n"})
    night = cli("run", machine(agent), "--tasks-file", "../TODO.md", "--id", "night", "--jobs", 2)
    lines = [" ".join(line.split()) for line in night.stdout.splitlines()]
    landed = git(project, "rev-parse", "--short=7", "phasegate/night")
    for start in ("T1 HALTED -", "T2 blocked - - - - Refund", f"T3 done {landed}", "1 done, 1 stopped, 1 left."):
        assert any(line.startswith(start) for line in lines), night.stdout
    for part in (
        "T3: LAND SUCCESS",
        "T1 is HALTED, and blocks T2",
        "tasks/T1\n",
        f"git -C {project} merge phasegate/night",
    ):
        assert part in night.stdout
    tasks = json.loads(cli("status", "night", "--json").stdout)["tasks"]
    assert [(t["id"], t["needs"], t["status"]) for t in tasks][:2] == [("T1", [], "stopped"), ("T2", ["T1"], "blocked")]
    assert "phasegate resume night/T1 --note" in night.stdout
    assert (night.returncode, cli("resume", "night/T1", "--note", "Here is the key.").returncode) == (6, 0)
    assert (len(subjects(project)), worktrees(project)) == (3, [])
    assert [cli("diff", run, "--stat").stdout.split()[-3] for run in ("night", "night/T2")] == ["3", "1"]
    assert [cli(command, "night").returncode for command in ("replay", "log")] == [0, 0]


def test_the_users_checkout_is_byte_for_byte_as_it_was(tmp_path, monkeypatch):
    """It is dirty, has a stash, hooks and a submodule, git has no identity, and the run starts in a subfolder."""
    library = repository(tmp_path / "library", {"lib.txt": "lib"})
    project = repository(tmp_path / "project", {"app/code.txt": "old\n", "app/test_it": "", "top.txt": ""})
    git(project, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "library")
    commit(project)
    write(project, {"top.txt": "stashed"})
    git(project, "stash")
    write(project, {"app/code.txt": "staged\n"})
    git(project, "add", "-A")
    write(project, {"app/code.txt": "edited\n", "app/new.txt": "untracked", "library/lib.txt": "edited"})
    for hook in ("pre-commit", "commit-msg", "post-checkout", "post-index-change", "reference-transaction"):
        write(project, {f".git/hooks/{hook}": f"#!/bin/sh\ntouch {project}/{hook}-ran\nexit 1\n"})
        (project / ".git" / "hooks" / hook).chmod(0o755)
    monkeypatch.chdir(project)
    agent = "if grep -q path-violation; then : > test_it; else echo spoilt > test_it; fi"
    source = machine(f"{agent}; echo new | tee code.txt ../top.txt", "grep -q new code.txt", protect=["/test_it"])
    before = checkout(project)
    as_in_a_hook = {"GIT_DIR": str(project / ".git"), "GIT_INDEX_FILE": str(project / ".git" / "index")}
    ended = cli("run", source, "--goal", "Renew", "--id", "night", cwd=project / "app", env=as_in_a_hook)
    assert (ended.returncode, "path-violation" in ended.stdout) == (0, True), ended.stdout
    assert "uncommitted changes are not included" in ended.stderr
    assert (checkout(project), files_on(project)) == (before, ["app/code.txt", "top.txt"])


def test_an_editable_install_of_the_checkout_gives_no_false_pass(project):
    write(project, {"code/shop/__init__.py": "PRICE = 1\n", ".gitignore": ".venv\n__pycache__\n"})
    commit(project)
    venv.create(project / ".venv", symlinks=True)
    write(next(project.glob(".venv/lib/python*/site-packages")), {"__editable__.shop.pth": f"{project}/code\n"})
    verify = f"{project}/.venv/bin/python -c 'import shop; assert shop.PRICE == 1'"
    subprocess.run(verify, shell=True, check=True)
    before = checkout(project)
    ended = cli(
        "run", machine("echo PRICE = 22 > code/shop/__init__.py", verify), "--goal", "Break it", "--id", "night"
    )
    assert (ended.returncode, "LAND FAILURE" in ended.stdout, subjects(project)) == (15, True, [])
    assert {p: d for p, d in checkout(project).items() if "/worktrees/" not in str(p)} == before


def test_a_terminal_has_a_live_line_for_each_task_at_work_and_the_counts(project):
    source = machine(f"until test -e {project.parent}/go; do sleep 0.05; done; touch ${{PHASEGATE_RUN#*/}}")
    ours, theirs = pty.openpty()
    command = [*CLI, "run", source, "--task", "Sell tea", "--task", "Sell cocoa", "--task", "Rest", "--jobs", "2"]
    env, shown = os.environ | {"TERM": "xterm", "COLUMNS": "150", "LINES": "30"}, ""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=env) as driver:
        try:
            while not all(part in shown for part in ("1 · WORK", "2 · WORK", "0 done, 0 stopped, 3 left")):
                shown += os.read(ours, 4096).decode(errors="ignore")
        finally:
            (project.parent / "go").touch()
            os.close(theirs)
            with pytest.raises(OSError, match="Input/output"):
                any(os.read(ours, 4096) is None for _ in range(10**6))
            os.close(ours)
    assert (driver.returncode, "3 · WORK" in shown) == (0, False)


def test_jobs_is_refused_without_a_backlog_with_the_lines_to_add(project):
    ended = cli("run", "standard", "--goal", "Work", "--jobs", 2)
    assert (ended.returncode, "backlog:\n    verify:" in ended.stderr) == (5, True)


def test_a_backlog_is_refused_outside_a_repository(tmp_path, monkeypatch):
    (tmp_path / "plain").mkdir()
    monkeypatch.chdir(tmp_path / "plain")
    assert [cli(*command).returncode for command in (["run", machine("true")], ["init", "--backlog"])] == [3, 3]


def test_langgraph_and_temporal_refuse_a_backlog_and_say_why():
    from phasegate.adapters.langgraph import build_graph
    from phasegate.adapters.temporal import Runs

    backlog = standard(backlog={"verify": "true"})
    with pytest.raises(InvalidArgument, match="needs a store and a repository on this host"):
        build_graph(backlog, {})
    with pytest.raises(InvalidArgument, match="needs a store and a repository on this host"):
        Runs(None).start(backlog).send(None)


@pytest.mark.parametrize(
    ("files", "setup", "verify"),
    [
        (
            {"pyproject.toml": "dependency-groups.dev = ['pytest']", "uv.lock": ""},
            "uv sync",
            'uv run pytest -q --continue-on-collection-errors --junitxml="$PHASEGATE_JUNIT"',
        ),
        (
            {"package.json": '{"scripts": {"test": "vitest"}}', "package-lock.json": ""},
            "npm ci",
            'npm test -- --reporter=default --reporter=junit --outputFile.junit="$PHASEGATE_JUNIT"',
        ),
        ({"go.mod": "", ".gitmodules": ""}, "go mod download", 'go test -json ./... > "$PHASEGATE_JUNIT"'),
        ({"Makefile": "test:\n"}, None, "make test"),
    ],
)
def test_init_fills_in_setup_and_verify(project, files, setup, verify):
    write(project, files)
    assert cli("init", "--backlog").returncode == 0
    backlog = load_machine("phasegate.yaml").backlog
    assert (backlog.setup, backlog.verify, backlog.keep_going) == (setup, (verify,), True)


def test_the_machine_that_init_writes_lands_a_persons_work_and_leaves_their_venv_alone(project):
    write(project, {"test_it.py": "def test_it():\n    pass\n", ".gitignore": ".venv/\n", ".venv/bin/pytest": ""})
    before = contents(project / ".venv")
    commit(project)
    cli("init", "--backlog")
    waiting = cli("run", "--task", "Add a note", "--id", "night")
    write(waiting.stdout.partition("Its files are in ")[2].splitlines()[0], {"note": ""})
    assert [waiting.returncode, *(cli("approve", "night/1").returncode for _ in range(2))] == [8, 0, 0]
    assert (files_on(project), contents(project / ".venv")) == (["note"], before)


@pytest.mark.parametrize(("whom", "status", "landed"), [("night/1", 0, ["Second"]), ("night", 130, [])])
def test_a_cancel_reaches_a_task_at_work_and_its_files_are_kept(project, whom, status, landed):
    agent = f"touch half; test $PHASEGATE_TASK = Second || {{ echo $$ > {project.parent}/pid; sleep 600; }}"
    command = [*CLI, "run", machine(agent), "--task", "First", "--task", "Second", "--id", "night"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as driver:
        pid = pid_in(project.parent / "pid")
        assert cli("cancel", whom, "--note", "Not this.").returncode == 0
        assert "kept in refs/phasegate/night/tasks/1" in driver.communicate()[0]
    assert (driver.returncode, is_alive(pid), subjects(project), worktrees(project)) == (status, False, landed, [])
    assert files_on(project, "refs/phasegate/night/tasks/1") == ["half"]


def test_check_names_the_commands_of_land(project):
    printed = cli("check", machine("true", "make test | tail")).stdout
    assert "the merged commit must pass `make test | tail`" in printed
    assert "Warning" not in printed


@pytest.mark.parametrize("then", [["resume", "night"], ["cancel", "night", "--note", "No."]])
def test_the_first_setup_is_not_orphaned_though_no_driver_has_the_run_yet(project, then):
    source, pid_file = machine("touch done"), project.parent / "pid"
    data = json.loads(source.read_text())
    data["backlog"]["setup"] = f"test -e {pid_file} || {{ echo $$ > {pid_file}; exec sleep 600; }}"
    source.write_text(json.dumps(data))
    with subprocess.Popen([*CLI, "run", source, "--goal", "Work", "--id", "night"]) as starter:
        pid = pid_in(pid_file)
        starter.kill()
    assert (cli(*then).returncode, is_alive(pid), worktrees(project)) == (0, False, [])


def test_a_skip_that_another_driver_takes_up_tells_of_the_whole_run(project):
    agent = f"touch made; test $PHASEGATE_TASK = Second || {{ echo '{json.dumps(sample('FAILURE'))}'; exit; }}"
    command = [*CLI, "run", machine(agent), "--task", "First", "--task", "Second", "--id", "night", "--wait"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as driver:
        stop = "".join(takewhile(lambda line: "Waiting for a person" not in line, driver.stdout))
        skipped = cli("resume", "night/1", "--skip", "--note", "Not needed.")
        driver.communicate()
    assert (skipped.returncode, driver.returncode, "Run night is " in skipped.stdout) == (0, 0, True)
    assert [part in stop for part in ("1 done, 1 stopped, 0 left.", "resume night/1 --skip")] == [True, True]
    assert [part in stop for part in ("(exit ", "RESULT", " merge ")] == [False, False, False]


def test_a_backlog_on_postgresql_stops_is_resumed_and_lands(project, postgres, monkeypatch):
    monkeypatch.setenv("PHASEGATE_STORE", postgres.url())
    missing = json.dumps(sample("MISSING"))
    agent = f"id=${{PHASEGATE_RUN#*/}}; touch $id; test $id != T1 || grep -q 'the key' || {{ echo '{missing}'; exit; }}"
    write(project.parent, {"TODO.md": "- [ ] T1 Pay\n- [ ] T2 Refund (depends on T1)\n- [ ] T3 List\n"})
    night = cli("run", machine(agent), "--tasks-file", "../TODO.md", "--id", "night", "--jobs", 2)
    assert (night.returncode, files_on(project)) == (6, ["T3"]), night
    morning = cli("resume", "night/T1", "--note", "Here is the key.")
    assert (morning.returncode, files_on(project), worktrees(project)) == (0, ["T1", "T2", "T3"], []), morning
    assert cli("diff", "night/T2", "--stat").stdout.split()[-3] == "1"
    assert (cli("replay", "night").returncode, (project / ".phasegate").exists()) == (0, False)
    assert "s3cret" not in night.stdout + night.stderr + morning.stdout + git(project, "log", "--all")
