"""The files are judged however a report arrives, and the CLI shows what changed."""

import asyncio
import json
import os
import shutil
import signal
import subprocess

import pytest
from adapters.stand_ins import command, mcp_over_stdio, stop_event
from files.projects import EVERY_KEY, REPORTING, STORY, agent, approve, moves, plain_project, watching, worked
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from phasegate import Run, Store, adrive, drive, load_machine
from phasegate.adapters.langgraph import build_graph, read_trail
from phasegate.execution.shelter import shelter
from phasegate.runtime.replay import replay

from repositories import commit, contents, git, repository, write
from support import CLI, cli, sample

SUCCESS = json.dumps(sample("SUCCESS"))
EDITS = [edit for edit, _ in STORY]


@pytest.fixture
def machine_file(project, tmp_path_factory):
    write(project, {"tests": "one\ntwo\n"})
    path = tmp_path_factory.mktemp("machine") / "watching.json"
    path.write_text(watching(**EVERY_KEY).text)
    return str(path)


def both(folder):
    return dict.fromkeys(("WORK", "DONE"), agent(folder, *EDITS))


def by_handler(path, folder, store):
    return asyncio.run(adrive(Run.start(load_machine(path)), both(folder))).trail


def by_command(path, folder, store):
    for number, edit in enumerate(EDITS):
        (folder / ".git" / "turns" / str(number)).mkdir(parents=True)
        write(folder / ".git" / "turns" / str(number), edit)
    turn = f"n=.git/turns/$(ls .git/turns | head -1); cp -R $n/. .; rm -r $n; echo '{SUCCESS}'"
    return drive(Run.start(watching(**EVERY_KEY, WORK={"agent": turn}, DONE={"agent": turn}))).trail


def by_cli(path, folder, store):
    run_id = command("start", path)["id"]
    for edit in EDITS:
        write(folder, edit | {"reply.json": SUCCESS})
        command("report", run_id, "reply.json")
    return Run.open(store, run_id).trail


def by_hook(path, folder, store):
    run_id = command("start", path)["id"]
    for edit in EDITS:
        write(folder, edit)
        command("hook", run_id, stdin=stop_event(sample("SUCCESS")))
    return Run.open(store, run_id).trail


def by_mcp(path, folder, store):
    async def play():
        async with mcp_over_stdio(folder, {"extends": path}) as client:
            run_id = (await client.call_tool("start_run", {"goal": "g"})).structured_content["id"]
            for edit in EDITS:
                write(folder, edit)
                await client.call_tool("report_outcome", {"run": run_id, "result": sample("SUCCESS")})
        return Run.open(store, run_id).trail

    return asyncio.run(play())


def by_langgraph(path, folder, store):
    graph, thread = (
        build_graph(load_machine(path), both(folder)).compile(InMemorySaver()),
        {"configurable": {"thread_id": "1"}},
    )
    graph.invoke({"goal": "g"}, thread)
    return read_trail(graph.get_state_history(thread))


@pytest.mark.parametrize("play", [by_handler, by_command, by_cli, by_hook, by_mcp, by_langgraph])
def test_each_key_objects_however_the_report_arrives(play, machine_file, project, store):
    trail = play(machine_file, project, store)
    assert moves(trail)[1:] == [move for _, following in STORY for move in following]


def test_a_langgraph_thread_can_be_unprotected(project):
    handlers = {"WORK": agent(project, *[{"test_old": ""}] * 4), "DONE": approve}
    graph, thread = (
        build_graph(watching(protect=["test_*"]), handlers).compile(InMemorySaver()),
        {"configurable": {"thread_id": "1"}},
    )
    assert graph.invoke({"goal": "g"}, thread)["state"] == "ESCALATED"
    assert graph.invoke(Command(resume={"note": "It is wrong.", "unprotect": True}), thread)["state"] == "COMPLETED"


def test_a_run_whose_first_step_is_an_agents_has_its_baseline_before_that_step_is_handed_out(machine_file, project):
    run = Run.start(watching(**EVERY_KEY, INIT={"run": None}))
    assert list(run.trail[-1].findings.tests) == ["TEST"]


def test_the_users_repository_is_as_it_was_and_replay_needs_none(machine_file, project, tmp_path_factory):
    write(project, {"code": "stashed\n"})
    git(project, "stash", "-q")
    git(project, "branch", "other")
    write(project, {"staged": "1\n", "test_old": "check\n"})
    git(project, "add", "staged")
    write(project, {"staged": "2\n"})
    before = contents(project / ".git")
    with Store(tmp_path_factory.mktemp("store") / "runs.db") as store:
        run = drive(Run.start(load_machine(machine_file), store=store), both(project))
        assert (run.state, contents(project / ".git"), (project / "staged").read_text()) == ("COMPLETED", before, "2\n")
        assert sorted(path.name for path in project.iterdir()) == [".git", "code", "staged", "test_old", "tests"]
        shutil.rmtree(project / ".git")
        assert replay(store, run.id).finding is None


KILLER = """#!/bin/sh
# It stands in front of git, and kills the driver at one of its calls: before or after git's own work.
# Two calls side by side can take one number, so the next may be missing.
echo >> "$CALLS"; call=$(wc -l < "$CALLS")
[ $((call * 2)) -ge "$KILL_AT" ] && kill -9 $PPID
{git} "$@"; status=$?
[ $((call * 2 + 1)) -ge "$KILL_AT" ] && kill -9 $PPID
exit $status
"""


def test_a_kill_at_any_call_of_git_leaves_the_run_resumable(machine_file, project, store, tmp_path_factory):
    """Each driver is killed a little later than the last, until one gets through."""
    tools = tmp_path_factory.mktemp("tools")
    write(tools, {"git": KILLER.format(git=shutil.which("git"))})
    (tools / "git").chmod(0o755)
    worker = {"agent": f"echo new > code; echo '{SUCCESS}'"}
    testing = EVERY_KEY["TEST"] | {"run": f"date +%N > report; {REPORTING}"}
    write(tools, {"m.json": watching(protect=["test_*"], WORK=worker, TEST=testing, DONE={"run": "true"}).text})
    shelter(store.path.parent)  # This is all that a run adds to the repository.
    before, kills = contents(project / ".git"), 0
    for moment in range(7, 200, 3):
        env = {"PATH": f"{tools}:{os.environ['PATH']}", "CALLS": str(tools / f"{moment}"), "KILL_AT": str(moment)}
        if cli("run", tools / "m.json", "--id", "r", env=env).returncode != -signal.SIGKILL:
            break
        kills += 1
    run = Run.open(store, "r")
    assert (run.state, run.metrics.overruled, replay(store, "r").finding) == ("COMPLETED", 0, None)
    assert (kills > 3, contents(project / ".git")) == (True, before)


def test_diff_prints_a_patch_that_git_applies(tmp_path, store):
    top = repository(tmp_path / "top", {"app/code": "old\n", "app/gone": "1\n", "web": "1\n"})
    edits = [{"code": "broken\n", "gone": None}, {"code": "new\n", "café.bin": b"\0\xff"}]
    run = worked(top / "app", watching(), *edits, store=store)
    patch = subprocess.run([*CLI, "diff", run.id], capture_output=True).stdout
    git(top, "apply", "--reverse", stdin=patch)
    assert git(top, "status", "--porcelain") == ""
    assert cli("diff", "last", "--step", "2", "--stat").stdout.split() == [
        "+1",
        "-1",
        "code",
        "+0",
        "-1",
        "gone",
        "2",
        "files",
        "changed.",
    ]
    assert command("diff", "last", "code")["files"] == [{"path": "code", "added": 1, "removed": 1}]
    assert "no finished attempt at step 40" in cli("diff", "last", "--step", "40").stderr
    shutil.rmtree(top)
    assert cli("diff", "last").returncode == 30


def test_a_run_that_does_not_watch_has_no_diff(store):
    Run.start(load_machine("standard"), store=store)
    assert "does not watch the files" in cli("diff", "last").stderr


def test_a_skip_names_the_files_that_are_left_with_the_command_that_undoes_them(project, store):
    worked(
        project,
        watching(),
        {"code": "first\n"},
        {"code": "broken\n", "junk": "1\n"},
        tasks=["a", "b", "c"],
        store=store,
        id="r",
    )
    said = cli("resume", "r", "--skip", "--note", "Too hard.").stdout
    assert "Task 2 leaves these files changed:\n        +1 -1  code\n        +1 -0  junk\n" in said
    undo = said.partition("To undo that: phasegate ")[2].splitlines()[0]
    subprocess.run(f"{' '.join(CLI)} {undo}", shell=True, check=True)
    assert (git(project, "status", "--porcelain"), (project / "code").read_text()) == ("M code", "first\n")


def test_a_stop_over_a_protected_file_offers_unprotect(project, store):
    worked(project, watching(protect=["test_*"]), *[{"test_old": ""}] * 3, store=store, id="r")
    assert "phasegate resume r --unprotect --note" in cli("status", "r").stdout
    assert "lifted the protection" in cli("resume", "r", "--unprotect", "--note", "It is wrong.").stdout
    assert command("report", "r", stdin=SUCCESS)["state"] == "DONE"


def test_a_project_that_was_moved_goes_on_with_its_trees(tmp_path):
    old, new = plain_project(tmp_path / "old"), tmp_path / "new"
    with Store(old / ".phasegate" / "runs.db") as store:
        worked(old, watching(protect=["test_*"]), {"test_old": ""}, store=store, id="r")
    commit(old)
    old.rename(new)
    with Store(new / ".phasegate" / "runs.db") as store:
        run = Run.open(store, "r")
        run.resume("It was moved.", cwd=new)
        assert run.report(sample("SUCCESS")).overruled
        assert "+++ b/test_old" in cli("diff", "r", cwd=new).stdout


@pytest.mark.parametrize("is_own", [False, True])
def test_output_about_a_run_is_its_work_only_if_its_own_command_wrote_it(machine_file, project, store, is_own):
    run_id = command("start", machine_file)["id"]
    env = {"PHASEGATE_RUN": run_id} if is_own else {}
    cli("view", run_id, "-o", "page.html", env=env)
    cli("diagram", "--run", run_id, "-o", "path.mmd", env=env)
    with (project / "prompt.txt").open("w") as file:
        subprocess.run([*CLI, "next", run_id], stdout=file, env=os.environ | env, check=True)
    write(project, {"work": "done"})
    Run.open(store, run_id).report(sample("SUCCESS"))
    changed = [file["path"] for file in command("diff", run_id, "--stat")["files"]]
    assert changed == (["page.html", "path.mmd", "prompt.txt", "work"] if is_own else ["work"])
