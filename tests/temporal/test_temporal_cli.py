"""`--temporal` gives the output and the exit codes of the store."""

import json
import re
import shlex
import signal
import socket

from support import cli, eventually, pid_in, sample, single

MACHINE = {
    "extends": "standard",
    "on_stop": "cat >> stops",
    "states": {
        "INIT": {"run": "true"},
        "WORK": {"agent": ["echo", json.dumps(sample("SUCCESS"))]},
        "TEST": {"run": "test -f mended"},
        "DONE": {"manual": True, "verify": ["test -f mended"]},
    },
}
BY_FLAGS = ("--code", "SUCCESS", "--summary", "Looked at it", "--check", "It opens")


def plain(text):
    """Without times, and without what says where the run is kept."""
    text = re.sub(r" --(temporal|store) [^\s`]+|; the commands' output is in .*(?=\.\n)|\d\d:\d\d:\d\d", "", text)
    return re.sub(r"\b\d+(\.\d+)?s\b", "0s", text)


def test_an_escalated_run_waits_and_goes_on_with_the_output_of_a_local_one(team, here):
    team.write(MACHINE)
    team.hire()

    def same(exit_code, *arguments, **options):
        local, remote = cli(*arguments, **options), team(*arguments, **options)
        assert (remote.returncode, plain(remote.stdout), plain(remote.stderr)) == (
            local.returncode,
            plain(local.stdout),
            plain(local.stderr),
        )
        assert remote.returncode == exit_code
        return remote.stdout

    assert "[failure-limit]" in same(15, "run", "--goal", "Add a CSV export", "--id", team.id)
    assert [json.loads(line)["error_code"] for line in (here / "stops").read_text().splitlines()] == [
        "failure-limit"
    ] * 2
    same(15, "run", "--id", team.id, "--json")
    same(5, "resume", team.id, "--note", "Mended.", env={"PHASEGATE_RUN": team.id})
    (here / "mended").touch()
    same(8, "resume", team.id[:8], "--note", "Mended.")
    assert "It waits for a person" in same(0, "status", team.id)
    same(22, "report", team.id, "--by", "Reviewer", stdin="Looks fine.")
    same(0, "report", team.id, "--by", "Reviewer", *BY_FLAGS)
    assert "-> COMPLETED" in same(0, "log", team.id)
    assert team("view", team.id, "-o", "run.html").returncode == 0
    assert "Mended." in (here / "run.html").read_text()


def test_a_manual_state_is_rejected_and_approved_and_what_needs_a_store_is_refused(team, here):
    team.write(MACHINE)
    team.hire()
    (here / "mended").touch()
    assert team("run", "--id", team.id).returncode == 8
    assert "no note" in team("note", team.id, "A hint.").stderr
    assert "Leave --wait out." in team("resume", team.id, "--wait").stderr
    assert "DONE FAILURE -> WORK" in team("reject", team.id, "--note", "Again.").stdout
    assert json.loads(team("approve", team.id, "--json").stdout)["state"] == "COMPLETED"


def test_ctrl_c_leaves_the_run_with_the_workers(team, here):
    team.write(single(run="echo $$ > pid; until [ -f go ]; do sleep 0.1; done"))
    team.hire()
    running = team.begin()
    pid_in(here / "pid")
    running.send_signal(signal.SIGINT)
    assert (running.wait(60), "A run goes on with the workers" in running.stderr.read()) == (130, True)
    status = json.loads(team("status", team.id, "--json").stdout)
    assert (status["state"], status["driver"], status["step"]["interrupted"]) == ("WORK", "running", False)
    (here / "go").touch()
    eventually(lambda: team.log()[-1].get("target") == "COMPLETED")


def test_what_cannot_be_done_is_refused_in_plain_words(team):
    team.write(single(run="true"))

    def refused(*arguments, **options):
        done = team(*arguments, "--json", **options)
        return done.returncode, json.loads(done.stdout)["message"]

    code, message = refused("run")
    assert (code, message.startswith("No worker is running on the task queue")) == (7, True)
    assert refused("run", "--cwd", ".") == (5, "On Temporal, commands run in each worker's own folder.")
    assert refused("status", "x' OR 'a") == (2, "There is no run \"x' OR 'a\" in the Temporal namespace default.")
    code, message = refused("status", "last")
    assert (code, message.startswith("`last` names no run on Temporal")) == (2, True)
    code, message = refused("status", "any", env={"TEMPORAL_NAMESPACE": "absent"})
    assert (code, "Namespace absent is not found" in message) == (5, True)
    # A key turns TLS on, which this server does not speak.
    code, message = refused("status", "any", env={"TEMPORAL_API_KEY": "hunter2-hunter2"})
    assert (code, "hunter2" in message) == (32, False)


def test_a_server_that_does_not_answer_is_a_network_error(server):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        done = cli("status", "any", "--temporal", f"127.0.0.1:{closed.getsockname()[1]}")
    assert (done.returncode, "No Temporal server answers" in done.stderr) == (32, True)


def test_a_tree_is_shown_steered_and_replayed_as_a_local_one(team, here):
    branches = {"lint": {"run": "true"}, "tests": {"run": ["./check"]}, "owner": {"manual": True}}
    review = {"parallel": branches, "jobs": 1, "on": {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}}
    team.write({"name": "review", "states": {"REVIEW": review}})
    longer = {"REVIEW": review | {"on": review["on"] | {"SUCCESS": "SHIP"}}, "SHIP": {"on": review["on"]}}
    team.write({"name": "other", "states": longer}, "other.yaml")
    team.hire()

    def same(exit_code, *arguments, **options):
        local, remote = cli(*arguments, **options), team(*arguments, **options)
        assert (remote.returncode, sorted(plain(remote.stdout).splitlines())) == (
            local.returncode,
            sorted(plain(local.stdout).splitlines()),
        )
        assert remote.returncode == exit_code
        return remote.stdout

    assert f"{team.id}/1/tests" in same(1, "run", "--id", team.id)
    (here / "check").write_text("#!/bin/sh\n")
    (here / "check").chmod(0o755)
    same(8, "resume", f"{team.id[:8]}/1/tests", "--note", "Mended.")
    assert "owner" in same(0, "status", team.id)
    same(22, "report", team.id, "--by", "Reviewer", stdin="Looks fine.")
    same(0, "approve", f"{team.id}/1/owner", "--by", "Reviewer")
    same(0, "status", f"{team.id}/1/tests")
    assert "REVIEW > lint: " in same(0, "log", team.id)
    assert json.loads(same(0, "replay", team.id, "--json"))["ok"]
    assert "would have gone differently" in team("replay", team.id, "--machine", "other.yaml").stdout
    assert team("view", team.id, "-o", "run.html").returncode == 0


def test_a_worker_notifies_of_children_and_of_the_end_with_commands_that_work(team, here):
    team.write(single(parallel={"lint": {"run": "true"}, "look": {"manual": True}}) | {"notify": "cat >> told"})
    team.hire()
    assert team("run", "--id", team.id).returncode == 8
    waiting = json.loads((here / "told").read_text())
    assert (waiting["event"], waiting["run"], waiting["root"]) == ("waiting", f"{team.id}/1/look", team.id)
    assert cli(*shlex.split(waiting["command"])[1:]).returncode == 0
    eventually(lambda: '"completed"' in (here / "told").read_text())
    assert len((here / "told").read_text().splitlines()) == 2
