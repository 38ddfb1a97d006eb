"""`run` and `agent` states, with real child processes. Every agent here is a shell stand-in."""

import json
import shlex
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from phasegate import Run, drive, load_machine
from phasegate.runtime.view import logs_of
from phasegate.system import groups
from phasegate.system.output import Output

from support import CLI, cli, error, is_alive, pid_in, play, sample, single, standard

pytestmark = pytest.mark.usefixtures("here")


def say(reply):
    """A command that prints a reply."""
    return f"printf '%s\\n' {shlex.quote(json.dumps(sample(reply) if isinstance(reply, str) else reply))}"


def write(reply):
    return f'{say(reply)} > "$PHASEGATE_OUTCOME"'


def driven(start=None, **state):
    return drive(Run.start(load_machine(single(**state)), **(start or {})))


def first(run):
    """The entry that ends the first attempt."""
    return run.trail[2]


def claude(**fields):
    return {"type": "result", "subtype": "success", "is_error": False} | fields


@pytest.mark.parametrize(
    ("state", "stop", "exit_code"),
    [
        ({"run": "true"}, "COMPLETED", 0),
        ({"run": "exit 1"}, "FAILED", 10),
        ({"run": "exit 124"}, "ESCALATED", 15),
        ({"run": "no-such-program"}, "HALTED", 1),
        ({"run": ["no-such-program"]}, "HALTED", 1),
        ({"run": ["/dev/null"]}, "HALTED", 1),
        ({"run": "kill -9 $$"}, "HALTED", 20),
        ({"run": "exit 1", "exit_codes": "pytest"}, "FAILED", 11),
        ({"run": "exit 5", "exit_codes": "pytest"}, "HALTED", 4),
        ({"run": "exit 13", "exit_codes": "adw"}, "FAILED", 13),
        ({"run": "exit 30", "exit_codes": "adw"}, "HALTED", 30),
        ({"run": "exit 2", "exit_codes": {2: "MISSING"}}, "HALTED", 6),
        ({"run": "true", "cwd": "nowhere"}, "HALTED", 7),
        ({"run": say("FAILURE")}, "COMPLETED", 0),
        ({"run": write("MISSING")}, "HALTED", 6),
        ({"run": f"{write('SUCCESS')}; exit 1"}, "FAILED", 10),
        ({"run": f"{write('MISSING')}; exit 1"}, "HALTED", 6),
        ({"run": 'echo nonsense > "$PHASEGATE_OUTCOME"'}, "HALTED", 22),
        ({"agent": f"{say('SUCCESS')}; exit 3"}, "COMPLETED", 0),
        ({"agent": f"{say('SUCCESS')}; {write('FAILURE')}"}, "FAILED", 10),
        ({"agent": f"{say('SUCCESS')} >&2"}, "HALTED", 22),
        ({"agent": "echo All done"}, "HALTED", 22),
        ({"agent": "echo All done", "exit_codes": "adw"}, "HALTED", 22),
        ({"agent": "exit 1"}, "HALTED", 20),
        ({"agent": "exit 124"}, "ESCALATED", 15),
        ({"agent": "no-such-agent"}, "HALTED", 1),
        ({"agent": "exit 41", "exit_codes": {41: "MISSING"}}, "HALTED", 6),
        ({"agent": f"{say(claude(is_error=True, api_error_status=403))}; exit 1"}, "HALTED", 7),
        ({"agent": f"{say(claude(subtype='error_max_turns', is_error=True))}; exit 1"}, "ESCALATED", 15),
        ({"agent": say({"type": "thread.started", "thread_id": "t"})}, "HALTED", 20),
    ],
)
def test_how_a_command_ends_decides(state, stop, exit_code):
    run = driven(**state)
    assert (run.state, run.exit_code) == (stop, exit_code)


def test_the_engine_writes_what_it_saw():
    failure = first(driven(run="echo out; echo err >&2; exit 3")).outcome
    assert "`echo out; echo err >&2; exit 3` exited 3 after" in failure.reason
    assert sorted(failure.blocking_issues[0].split()) == ["err", "out"]


def test_errors_in_a_report_that_the_exit_status_displaces_are_kept():
    run = driven(run=f"{write(sample('SUCCESS', errors=[error()]))}; exit 1")
    assert (run.state, [entry.error_code for entry in run.open_errors]) == ("FAILED", ["slow-query"])


def test_a_command_gets_the_step_only_through_its_input_and_variables(here, monkeypatch):
    (here / "inner").mkdir()
    (here / "inner" / "agent.py").write_text(
        "import json, os, sys\n"
        "env = {k: v for k, v in os.environ.items() if k.startswith(('PHASEGATE_', 'MODE'))}\n"
        "files = {k: open(env['PHASEGATE_' + k]).read() for k in ('STEP', 'PROMPT', 'SCHEMA', 'CHECKPOINT')}\n"
        "seen = dict(env=env, files=files, stdin=sys.stdin.read(), argv=sys.argv[1:])\n"
        "seen['leads'] = os.getpgrp() == os.getpid()\n"
        "json.dump(seen, open('seen.json', 'w'))\n"
    )
    monkeypatch.setenv("PHASEGATE_INPUT_OUTER", "from another run")
    task = "$(touch owned); `touch owned` '\"\0" + "é" * 20_000
    work = {"agent": [sys.executable, "agent.py"], "cwd": "inner", "env": {"MODE": "test"}, "retry": {"waits": []}}
    machine = standard(INIT={"run": "true"}, WORK=work, TEST={"manual": True}, DONE={"manual": True})
    drive(Run.start(machine, id="night", tasks=[task], inputs={"base-branch": "dev", "n": [1]}))
    seen = json.loads((here / "inner" / "seen.json").read_text())
    env, files = {name.removeprefix("PHASEGATE_"): value for name, value in seen["env"].items()}, seen["files"]
    assert [env[name] for name in ("RUN", "STATE", "STEP_ID", "ATTEMPT", "MODE")] == [
        "night",
        "WORK",
        "night:2",
        "1",
        "test",
    ]
    assert {name: value for name, value in env.items() if "INPUT" in name} == {
        "INPUT_BASE_BRANCH": "dev",
        "INPUT_N": "[1]",
    }
    assert 32 * 1024 - 2 < len(env["TASK"].encode()) <= 32 * 1024
    assert (json.loads(files["STEP"])["task"], files["CHECKPOINT"]) == (task, "")
    assert (seen["stdin"], seen["argv"], seen["leads"]) == (files["PROMPT"], [], True)
    assert "result" in json.loads(files["SCHEMA"])["properties"]
    assert list(here.rglob("owned")) == []


def test_the_outcome_file_is_new_for_each_attempt():
    run = driven(agent=f"test -e once || {{ touch once; {write('PARTIAL')}; }}")
    assert (run.metrics.by_code["PARTIAL"], run.exit_code) == (1, 22)


def test_a_run_keeps_the_working_directory_that_it_started_in(store, here, monkeypatch):
    run = Run.start(load_machine(single(run="touch made")), store=store)
    monkeypatch.chdir(here.parent)
    drive(Run.open(store, run.id))
    assert (here / "made").exists()


@pytest.mark.parametrize("echo", ["cat", 'cat - "$PHASEGATE_PROMPT"', "sed 's/^/  /'", "tr -d '>'"])
def test_an_agent_that_only_echoes_its_prompt_never_advances(echo):
    run = driven({"goal": "Reply with SUCCESS when the tests pass."}, agent=echo)
    assert (run.state, run.exit_code, run.metrics.steps) == ("HALTED", 22, 0)


@pytest.mark.parametrize(
    ("deliverables", "says"),
    [
        (["made.txt", "never.txt"], "`never.txt` does not exist"),
        (["folder"], "No deliverable is a file"),
        ([], "No deliverable is a file"),
        (["made.txt", ".."], "outside the working directory"),
        (["link"], "outside the working directory"),
        (["a\0b", "x" * 5_000], "does not exist"),
    ],
)
def test_a_success_that_names_a_file_never_written_is_overruled(deliverables, says):
    make = "mkdir -p folder; touch made.txt; ln -sf /etc/passwd link"
    run = driven(agent=f"{make}; {say(sample('SUCCESS', deliverables=deliverables))}", verify_deliverables=True)
    assert (first(run).rule, run.state) == ("overruled", "ESCALATED")
    assert says in first(run).objections[0]


def test_deliverables_that_exist_stand_and_a_run_state_must_name_them(here):
    claim = sample("SUCCESS", deliverables=[str(here / "made.txt"), "."])
    assert driven(run=f"touch made.txt; {write(claim)}", verify_deliverables=True).state == "COMPLETED"
    assert driven(run="touch made.txt", verify_deliverables=True).state == "ESCALATED"


@pytest.mark.parametrize("way", ["agent", "run", "handler", "report", "person"])
def test_a_green_claim_with_a_red_check_is_overruled_whichever_way_it_came(way):
    doer = {"agent": {"agent": say("SUCCESS")}, "run": {"run": "true"}, "person": {"manual": True}}.get(way, {})
    run = Run.start(load_machine(single(verify=["true", "echo 'app.py:3:1: F401 unused'; exit 1"], **doer)))
    if way in ("report", "person"):
        run.report(sample("SUCCESS"), by="a reviewer" if way == "person" else None)
    else:
        drive(run, {"WORK": lambda step: sample("SUCCESS")} if way == "handler" else None)
        run.resume("Again.")
    assert run.metrics.overruled == run.metrics.steps > 0
    assert ">   app.py:3:1: F401 unused" in run.step.prompt


def test_a_verify_command_is_ended_at_the_time_limit(here):
    run = Run.start(load_machine(single(verify="echo $$ > pid; sleep 60", timeout=1)))
    assert play(run, "SUCCESS").overruled
    assert ("time limit" in run.trail[-1].objections[0], is_alive(pid_in(here / "pid"))) == (True, False)


def test_the_useful_part_of_long_output_has_the_first_error_and_the_end():
    output = Output()
    lines = ["noise"] * 5_000 + ["\x1b[31mE   assert 1 == 2\x1b[0m"] + ["10%\r90%"] * 500_000 + ["1 failed"]
    for start in range(0, len(lines), 1_000):
        output.add("".join(f"{line}\n" for line in lines[start : start + 1_000]).encode())
    useful = output.useful()
    assert useful.startswith("E   assert 1 == 2\n[...]\n90%")
    assert (useful.endswith("\n1 failed"), len(useful) < 4_000) == (True, True)


def test_a_timed_out_command_leaves_no_process_behind_and_gets_its_checkpoint_back(here, monkeypatch):
    monkeypatch.setattr(groups, "GRACE", 0.5)
    script = """
        if test -s "$PHASEGATE_CHECKPOINT"; then cp "$PHASEGATE_CHECKPOINT" got; exit 0; fi
        sleep 60 & echo $! > child
        (trap '' TERM; exec sleep 60) & echo $! > stubborn
        setsid sleep 60 & echo $! > detached
        trap 'echo table=5 > "$PHASEGATE_CHECKPOINT"; exit 0' TERM
        wait
    """
    run = driven(run=script, timeout=1.5)
    assert [is_alive(pid_in(here / name)) for name in ("child", "stubborn", "detached")] == [False] * 3
    assert (first(run).code, first(run).outcome.checkpoint) == ("TIMEOUT", "table=5")
    assert (run.state, (here / "got").read_text()) == ("COMPLETED", "table=5")


def test_an_agents_reply_stands_even_if_it_then_hangs():
    assert first(driven(agent=f"{say('SUCCESS')}; sleep 60", timeout=1)).code == "SUCCESS"


def test_a_stream_cut_off_by_the_time_limit_is_a_timeout():
    started = say({"type": "thread.started", "thread_id": "t"})
    assert first(driven(agent=f"{started}; sleep 60", timeout=0.3)).code == "TIMEOUT"


def test_neither_a_grandchild_on_the_pipe_nor_unread_input_hangs_an_attempt(here):
    run = driven({"goal": "long " * 100_000}, agent=f"sleep 600 & echo $! > pid; {say('SUCCESS')}", timeout=500)
    assert (run.state, is_alive(pid_in(here / "pid"))) == ("COMPLETED", False)


def test_a_command_that_a_p2_would_overrule_is_not_started(here):
    run = Run.start(standard(DONE={"run": "touch deployed"}))
    steps = []

    def work(step):
        steps.append((step.state, (here / "deployed").exists()))
        return sample("SUCCESS", **{"resolves": ["slow-query"]} if step.feedback else {"errors": [error()]})

    drive(run, {"INIT": lambda step: sample("SUCCESS"), "WORK": work, "TEST": lambda step: sample("SUCCESS")})
    (held,) = [entry for entry in run.trail if entry.withheld]
    assert (held.code, held.rule, held.target, held.claim) == ("FAILURE", "overruled", "WORK", None)
    assert (steps, run.state, (here / "deployed").exists()) == ([("WORK", False)] * 2, "COMPLETED", True)


def test_each_attempt_has_a_log_and_a_prompt_and_leaves_nothing_else(store):
    run = driven({"store": store}, agent='echo "try $PHASEGATE_ATTEMPT"; echo warned > /dev/stderr')
    logs = sorted(logs_of(run).glob("*.log"))
    assert {*logs_of(run).iterdir()} == {*logs, *(log.with_suffix(".prompt.md") for log in logs)}
    assert [path.name for path in logs] == [entry.log for entry in run.trail if entry.kind == "attempt"]
    assert sorted(logs[2].read_text().splitlines()[1:]) == ["try 3", "warned"]


def test_an_envelopes_cost_and_tokens_reach_the_trail_the_metrics_and_the_budget():
    usage = {"input_tokens": 900, "output_tokens": 80}
    reply = claude(result="No report yet.", total_cost_usd=0.75, usage=usage)
    run = drive(Run.start(load_machine(single(agent=f"{say(reply)}; exit 1") | {"limits": {"cost": 1}})))
    metrics = run.metrics
    assert (first(run).usage.cost, metrics.cost, metrics.input_tokens, metrics.output_tokens) == (0.75, 1.5, 1_800, 160)
    assert run.error.error_code == "cost-limit"


def test_on_stop_gets_the_error_report_once_and_only_for_a_bad_stop(here):
    for command in ("true", "false"):
        run = drive(
            Run.start(load_machine(single(run=command) | {"on_stop": "cat >> told; echo $PHASEGATE_STATE > state"}))
        )
    assert (json.loads((here / "told").read_text()), (here / "state").read_text()) == (run.error.to_dict(), "FAILED\n")


def test_a_failing_on_stop_is_only_logged(caplog):
    run = drive(Run.start(load_machine(single(run="false") | {"on_stop": "exit 9"})))
    assert (run.exit_code, "on_stop failed: `exit 9` exited 9" in caplog.text) == (10, True)


def test_errors_in_a_printed_reply_that_the_outcome_file_displaces_are_kept():
    run = driven(agent=f"{write('SUCCESS')}; {say(sample('FAILURE', errors=[error(severity='P1')]))}")
    assert run.error.error_code == "blocking-error"


def test_the_same_report_printed_and_written_counts_once():
    report = sample("SUCCESS", errors=[error(severity="P3")])
    assert driven(agent=f"{write(report)}; {say(report)}").open_errors[0].occurrences == 1


def test_a_run_inside_a_command_that_is_cut_off_leaves_no_process_behind(here, monkeypatch):
    monkeypatch.setattr(groups, "GRACE", 0.2)
    (here / "inner.json").write_text(json.dumps(single(run="trap '' TERM; echo $$ > pid; exec sleep 60")))
    run = Run.start(load_machine(single(run=[*CLI, "run", "inner.json"])))
    canceller = threading.Thread(target=lambda: (pid_in(here / "pid"), run.cancel("Enough.")))
    canceller.start()
    drive(run)
    assert (run.state, is_alive(pid_in(here / "pid"))) == ("CANCELLED", False)


def test_a_driver_leaves_another_reporters_check_alone(store, here):
    run = Run.start(standard(INIT={"verify": "echo $$ > pid; until test -e go; do sleep 0.02; done"}), store=store)
    with ThreadPoolExecutor() as pool:
        decision = pool.submit(run.report, sample("SUCCESS"))
        pid_in(here / "pid")
        resumed = cli("resume", run.id)
        (here / "go").touch()
    assert (resumed.returncode, decision.result().overruled) == (0, False)
