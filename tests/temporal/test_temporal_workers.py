"""Real worker processes: losing one, losing the server, and what a worker will run."""

import asyncio
import time

from temporal.harness import DevServer, Team, in_loop, new_id, working

import phasegate
from phasegate.adapters import temporal
from phasegate.adapters.temporal.messages import Act, Saved, pack
from phasegate.adapters.temporal.remote import Remote
from phasegate.contract.assignment import Assignment
from phasegate.contract.events import Resume

from support import eventually, is_alive, pid_in, single

HANGS_ONCE = """
if [ -s "$PHASEGATE_CHECKPOINT" ]; then cp "$PHASEGATE_CHECKPOINT" handed; exit 0; fi
echo "row 40" > "$PHASEGATE_CHECKPOINT"; echo $PPID > worker.pid; echo $$ > command.pid; exec sleep 100
"""


def attempts_in(log):
    return [(entry["attempt"], entry.get("interrupted", False)) for entry in log if entry["kind"] == "attempt"]


def test_when_a_worker_is_killed_in_a_step_the_other_finishes_the_run(team, here):
    team.write(single(run=HANGS_ONCE))
    workers = {worker.pid: worker for worker in (team.hire(), team.hire())}
    running, command = team.begin(), pid_in(here / "command.pid")
    # Without the files of the attempt, only a heartbeat can have carried the checkpoint.
    eventually(lambda: asyncio.run(heartbeat_of(team)) == ["row 40"])
    workers[pid_in(here / "worker.pid")].kill()
    killed = time.time()
    next(here.glob(".phasegate/*/*/*.attempt/checkpoint")).unlink()
    assert running.wait(90) == 0
    log = team.log()
    assert attempts_in(log) == [(1, False), (1, True)]
    assert [entry["kind"] for entry in log] == ["start", "attempt", "attempt", "transition"]
    assert log[-1]["at"] - killed < 30
    assert (here / "handed").read_text() == "row 40"
    assert not is_alive(command)
    assert not list(here.glob(".phasegate/*/*/*.attempt"))


async def heartbeat_of(team):
    client = await temporal.connect(team.server.address)
    (pending,) = (
        await client.get_workflow_handle(f"phasegate:{team.id}").describe()
    ).raw_description.pending_activities
    return await client.data_converter.decode(pending.heartbeat_details.payloads)


def test_a_server_restart_loses_nothing(installed, here):
    gated = "echo $PHASEGATE_STATE >> ran; until [ -f go ]; do sleep 0.1; done"
    states = {"INIT": {"run": "echo INIT >> ran"}, "WORK": {"run": gated}, "TEST": {"run": "test -f mended"}}
    with DevServer(here) as server:
        team = Team(server, here)
        try:
            team.write({"extends": "task", "states": states | {"DONE": {"run": "true"}}})
            team.hire()
            running = team.begin()
            eventually(lambda: (here / "ran").exists() and "WORK" in (here / "ran").read_text())
            before = team.log()
            server.process.kill()
            server.process.wait()
            server.start()
            (here / "go").touch()
            assert running.wait(110) == 15
            (here / "mended").touch()
            assert team("resume", team.id, "--note", "Mended.").returncode == 0
            log = team.log()
        finally:
            team.dismiss()
    assert log[: len(before)] == before
    assert [entry["seq"] for entry in log] == list(range(1, len(log) + 1))
    assert not [entry for entry in log if entry["kind"] == "fault"]
    assert (here / "ran").read_text().count("INIT") == 1


def test_a_worker_that_is_told_to_end_ends_its_command_and_a_cancel_does_too(team, here):
    team.write(single(run="echo $$ > $PPID.pid; exec sleep 100") | {"on_stop": "cat > report"})
    first, running = team.hire(), team.begin()
    command, second = pid_in(here / f"{first.pid}.pid"), team.hire()
    first.terminate()
    assert (first.wait(60), is_alive(command)) == (0, False)
    command = pid_in(here / f"{second.pid}.pid")
    busy = team("report", team.id, "--by", "Reviewer", "--code", "SUCCESS", "--summary", "s", "--check", "c")
    assert (busy.returncode, "A worker is driving" in busy.stderr) == (7, True)
    assert team("cancel", team.id, "--note", "Not wanted.").stdout == f"Run {team.id} is CANCELLED.\n"
    assert (running.wait(60), is_alive(command)) == (130, False)
    assert "Not wanted." in (here / "report").read_text()
    assert attempts_in(team.log()) == [(1, False), (1, True)]
    assert not list(here.glob(".phasegate/*/*/*.attempt"))


def test_a_worker_runs_only_its_own_machines_and_in_its_own_folder(team, here):
    (own := here / "own").mkdir()
    team.write(single(run="pwd > ran; echo $WHOSE >> ran; exit 1"))
    team.write(single(run="touch mended"), "mended.yaml")
    team.hire("../phasegate.yaml", cwd=own, env={"WHOSE": "the worker's"})
    assert team("run", "--id", team.id, env={"WHOSE": "the client's"}).returncode == 10
    assert (own / "ran").read_text() == f"{own}\nthe worker's\n"
    resume = ("resume", team.id, "--note", "Mended.", "--machine", "mended.yaml")
    for refused in (team("run", "mended.yaml"), team(*resume)):
        assert (refused.returncode, "No running worker knows the machine single" in refused.stderr) == (7, True)
    assert not list(here.rglob("mended"))
    team.hire("../mended.yaml", cwd=own)
    assert team(*resume).returncode == 0
    assert (own / "mended").exists()


@in_loop
async def test_a_definition_or_folder_in_a_message_is_never_used_for_a_command(server, here):
    (other := here / "other").mkdir()
    known = phasegate.load_machine(single(run="touch known; exit 1"))
    changed = phasegate.load_machine(single(run="touch changed") | {"on_stop": "touch changed"})
    client, run_id = await temporal.connect(server.address), new_id()
    async with working(server, known) as runs:
        # These are the messages of `start` and `resume`, without the client's own question to the workers.
        saved = pack(Saved(run_id, known.text, Assignment(str(other)), []))
        await client.start_workflow("phasegate", saved, id=f"phasegate:{run_id}", task_queue=runs._task_queue)
        seq = (await runs.wait(run_id)).trail[-1].seq
        await Remote(client, run_id).send(Act(seq, resume=Resume("Go.", machine=changed.digest), machine=changed.text))
        # The worker does a later run's step, and leaves this one's where it is.
        assert (await runs.wait(await runs.start(known))).state == "FAILED"
        described = await client.get_workflow_handle(f"phasegate:{run_id}").describe()
    (pending,) = described.raw_description.pending_activities
    assert not pending.last_worker_identity
    assert ((here / "known").exists(), list(other.iterdir()), list(here.rglob("changed"))) == (True, [], [])
