"""`run`, `start`, `next`, `report`, `resume`, `cancel`, `status`, `list` and `log`, as real processes."""

import json
import re
import shlex
import subprocess

import pytest

from phasegate import Run, load_machine

from support import CLI, cli, error, sample, single

pytestmark = pytest.mark.usefixtures("here")

TOOLS = {state: {"run": "true"} for state in ("INIT", "WORK", "TEST", "DONE")}
BY_FLAGS = ["--code", "success", "--summary", "Did it.", "--check", "Looked."]


@pytest.fixture
def machine(here):
    def write(**states):
        (here / "phasegate.yaml").write_text(json.dumps({"extends": "standard", "states": TOOLS | states}))

    return write


def data(*arguments, **options):
    result = cli(*arguments, "--json", **options)
    return result.returncode, json.loads(result.stdout)


def suggested(output, command):
    """The arguments of a command that the output offers."""
    return shlex.split(re.search(rf"^  phasegate ({command} .*)$", output, re.MULTILINE)[1])


def test_piped_it_prints_one_plain_line_for_each_transition(machine):
    machine()
    result = cli("run", "--task", "one", "--task", "two")
    *lines, last = result.stdout.splitlines()
    entries = [json.loads(line) for line in cli("log", "last", "--json").stdout.splitlines()]
    moves = [entry for entry in entries if entry["kind"] == "transition"]
    assert [line.split()[1:5] for line in lines] == [[e["source"], e["code"], "->", e["target"]] for e in moves]
    assert (result.returncode, "is COMPLETED" in last, "\x1b" in result.stdout) == (0, True, False)
    assert all({"seq", "at", "kind"} <= entry.keys() for entry in entries)
    assert all({"rule", "reason", "outcome"} <= entry.keys() for entry in moves)


def test_a_stop_says_what_happened_what_to_do_and_the_exact_command(machine, here):
    machine(TEST={"run": "test -e mended || { echo 2 tests failed; exit 1; }"})
    stopped = cli("run", "--id", "the night", "--store", "my runs.db")
    assert stopped.returncode == 15
    assert all(text in stopped.stdout for text in ("3 FAILUREs in a row", "2 tests failed", "What to do:"))
    assert cli("resume", "the", "--store", "my runs.db").returncode == 5
    (here / "mended").touch()
    assert cli(*suggested(stopped.stdout, "resume")).returncode == 0


def test_a_manual_state_is_exit_8_and_its_suggested_report_works(machine):
    machine(WORK={"manual": True}, DONE={"manual": True})
    waiting = cli("run", "--goal", "Fix it")
    assert (waiting.returncode, cli("resume", "last").returncode) == (8, 8)
    assert cli("report", "last", *BY_FLAGS).returncode == 5
    assert cli("report", "last", "--by", "me", "--code", "SUCCESS").returncode == 22
    code, run = data(*suggested(waiting.stdout, "report"))
    assert (code, run["state"], run["decision"]["target"], run["step"]["attempt"]) == (0, "DONE", "TEST", 1)


def test_run_refuses_a_state_that_nothing_would_do_before_it_starts(machine, here):
    machine(INIT={"run": "touch started"}, DONE={})
    result = cli("run")
    assert (result.returncode, "Nothing would do DONE" in result.stderr) == (5, True)
    assert [path.name for path in here.iterdir()] == ["phasegate.yaml"]


def test_run_with_the_id_of_a_stopped_run_runs_nothing_and_exits_with_its_code(machine, here):
    machine(WORK={"run": "echo >> ran; false"})
    assert [cli("run", "--id", "night").returncode for _ in range(2)] == [10, 10]
    assert ((here / "ran").read_text(), cli("start", "--id", "night").returncode) == ("\n", 5)


def test_an_outside_driver_goes_one_step_at_a_time(machine, here):
    machine(WORK={"agent": "touch wrongly-started"}, DONE={})
    code, run = data("start", "--goal", "Export to CSV", "--input", "format=a=b")
    assert (code, run["state"], run["exit_code"], run["error"]) == (0, "WORK", None, None)
    assert (run["step"]["inputs"], cli("next", "last").stdout) == ({"format": "a=b"}, run["step"]["prompt"])
    rejected = cli("report", "last", stdin="All done!")
    assert (rejected.returncode, "rejected" in cli("next", "last").stdout) == (22, True)
    (here / "reply.txt").write_bytes(json.dumps(sample("SUCCESS"), indent=2).replace("\n", "\r\n").encode("utf-16"))
    step = ["--step", run["step"]["id"]]
    assert data("report", run["id"][:4], "reply.txt", *step, "--cost", "0.5")[1]["state"] == "DONE"
    assert cli("report", "last", "reply.txt", *step).returncode == 5
    assert cli("report", "last", "-", stdin=json.dumps(sample("MISSING"))).returncode == 6
    assert cli("report", "last", "reply.txt").returncode == 5
    assert [cli(command, "last").returncode for command in ("status", "next", "log")] == [0, 0, 0]
    assert (data("status", "last")[1]["metrics"]["cost"], (here / "wrongly-started").exists()) == (0.5, False)


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        ("--code FAILURE --reason r --attempted a --blocking-issue b --remediation m", 10),
        ("--code PARTIAL --remaining a --remaining b --percent 0 --reason r", 0),
        ("--code TIMEOUT --last-operation l --timed-out-at noon --remaining a --checkpoint c", 0),
        ("--code MISSING --missing m --searched s --needed-for n", 6),
    ],
)
def test_each_code_can_be_reported_by_flags(flags, code):
    cli("start", "standard")
    status, run = data("report", "last", *flags.split())
    assert (status, run["decision"]["code"]) == (code, flags.split()[1])


def test_a_runs_own_commands_cannot_act_as_a_person(machine):
    machine(DONE={"manual": True})
    cli("run", "--id", "night")
    for act in (["report", "--by", "me", *BY_FLAGS], ["resume"], ["cancel", "--note", "x"]):
        result = cli(act[0], "last", *act[1:], env={"PHASEGATE_RUN": "night"})
        assert (result.returncode, "Only a person" in result.stderr) == (5, True)
    assert data("cancel", "last", "--note", "x", env={"PHASEGATE_RUN": "another"})[1]["exit_code"] == 130


def test_a_skip_and_the_open_errors_are_listed_at_the_end(machine, here):
    (here / "noted").write_text(json.dumps(sample("SUCCESS", errors=[error("typo", "P3", message="A typo.")])))
    machine(WORK={"run": 'test "$PHASEGATE_TASK" = easy'}, DONE={"agent": "cat noted"})
    (here / "tasks.md").write_text("# Tonight\n- [x] old\n- [ ] hard\n- [ ] easy\n")
    result = cli(*suggested(cli("run", "--tasks-file", "tasks.md").stdout, r"resume \S+ --skip"))
    assert (result.returncode, "Skipped tasks:\n  1. hard" in result.stdout, "P3: A typo." in result.stdout) == (
        0,
        True,
        True,
    )


def test_a_resume_can_mend_the_machine(machine):
    machine(TEST={"run": "no-such-test-runner"})
    assert cli("run").returncode == 1
    machine()
    assert cli("resume", "last", "--note", "Same machine.").returncode == 1
    assert cli("resume", "last", "--note", "Mended.", "--machine", "phasegate.yaml").returncode == 0
    assert cli("replay", "last").returncode == 0


def test_runs_are_found_by_prefix_and_listed(here):
    env = {"PHASEGATE_STORE": str(here / "elsewhere.db")}
    assert (data("list"), list(here.iterdir())) == ((0, []), [])
    for name in ("ab", "abc", "abd", "b"):
        cli("start", "standard", "--id", name, env=env)
    assert [data("status", name, env=env)[1].get("id") for name in ("ab", "abd", "last", "a")] == [
        "ab",
        "abd",
        "b",
        None,
    ]
    cli("cancel", "abc", "--note", "No.", env=env)
    assert [run["id"] for run in data("--store", "elsewhere.db", "list", "--state", "INIT")[1]] == ["ab", "abd", "b"]
    assert re.search(r"^abc +CANCELLED", cli("list", env=env).stdout, re.MULTILINE)


@pytest.mark.parametrize(
    ("arguments", "code", "says"),
    [
        (["run"], 4, "phasegate init"),
        (["check", "standrd"], 4, "Did you mean 'standard'?"),
        (["run", "broken.yaml"], 5, "broken.yaml:2: stats: unknown key"),
        (["status", "nope"], 2, "phasegate list"),
        (["status", "nope", "--store", "none.db"], 2, "--store"),
        (["run", "--gaol", "x"], 5, "--goal"),
        (["status", "last", "--temporal", ""], 5, "it is empty"),
        (["diff", "last", "--temporal", "localhost:7233"], 5, "works only with a store"),
        (["--temporal", "localhost:7233", "list"], 5, "after the command"),
        (["stauts"], 5, "Did you mean 'status'?"),
        (["start", "standard", "--input", "novalue"], 5, "NAME=VALUE"),
        (["start", "standard", "--tasks-file", "none.md"], 5, "none.md"),
        (["start", "standard", "--cwd", "nowhere"], 5, "not a folder"),
        (["start", "standard", "--store", "broken.yaml/runs.db"], 31, "another path"),
        (["start", "standard", "--store", "."], 31, "is a folder"),
        (["report", "last", "none.json"], 5, "cannot be read"),
        (["report", "last", "--summary", "x"], 5, "needs --code"),
        (["resume", "last", "--skip", "--note", "x"], 5, "has not stopped"),
        (["cancel", "last"], 5, "--note"),
    ],
)
def test_bad_input_names_the_cause_and_the_remedy_and_loses_nothing(arguments, code, says, here, store):
    (here / "broken.yaml").write_text("extends: standard\nstats: {}")
    run = Run.start(load_machine("standard"), store=store)
    result = cli(*arguments)
    assert (result.returncode, result.stdout, "Traceback" in result.stderr) == (code, "", False)
    assert says in result.stderr
    status, report = data(*arguments)
    assert (status, says in report["message"] + report["recovery"]) == (code, True)
    assert {"status", "error_code", "message", "recovery"} <= report.keys()
    assert ([summary.id for summary in store.runs()], Run.open(store, run.id).trail) == ([run.id], run.trail)


def test_with_json_standard_output_holds_only_json_and_verbose_shows_the_output(machine):
    machine(WORK={"run": "printf 'no newline'"})
    result = cli("run", "--json", "--verbose", env={"GITHUB_ACTIONS": "true"})
    assert (json.loads(result.stdout)["exit_code"], "  | no newline\n" in result.stderr) == (0, True)


def test_the_terminal_shows_until_when_a_usage_limit_lasts():
    cli("start", "standard")
    limited = {"type": "result", "subtype": "success", "is_error": True, "api_error_status": 429, "result": "Slow."}
    result = cli("report", "last", stdin=json.dumps(limited))
    assert (result.returncode, bool(re.search(r"in 1m\. Waiting until \w+ \d\d:\d\d", result.stdout))) == (32, True)
    assert "Waits:  until" in cli("status", "last").stdout


def test_control_characters_from_an_agent_never_reach_the_terminal(here):
    nasty = "a\x1b]0;title\x07b\x1b[2Jc\x9bd\re\x08f\u202eg\n::set-output name=x::y ##[error]z"
    reply = sample("FAILURE", reason=nasty, blocking_issues=[nasty], remediation=nasty, errors=[error(message=nasty)])
    (here / "raw").write_text(nasty)
    (here / "reply").write_text(json.dumps(reply))
    (here / "phasegate.yaml").write_text(json.dumps(single(agent="cat raw >&2; cat reply")))
    env = {"GITHUB_ACTIONS": "true"}
    commands = [
        ["run", "-v", "--goal", nasty],
        ["status", "last"],
        ["log", "last"],
        ["log", "last", "--json"],
        ["list"],
    ]
    for result in (cli(*command, env=env) for command in commands):
        shown = result.stdout + result.stderr
        assert "abc" in shown or "\\u001b" in shown
        assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]|^\s*::set-output", shown, re.MULTILINE)
        assert "##[" not in shown or "--json" in result.args


def test_under_github_actions_a_stop_writes_an_annotation_and_a_summary(machine, here):
    machine(WORK={"run": "echo '100% <b>bold</b>'; exit 1"})
    result = cli("run", env={"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(here / "summary.md")})
    (annotation,) = [line for line in result.stdout.splitlines() if line.startswith("::")]
    assert annotation.startswith("::error title=phasegate%3A FAILED (work-failure)::WORK reported FAILURE")
    assert "%0A- 100%25 <b>bold</b>%0A" in annotation
    summary = (here / "summary.md").read_text()
    assert ("&lt;b&gt;bold" in summary, "<b>" in summary, "phasegate resume" in summary) == (True, False, True)


def test_schema_and_exit_code():
    assert len(data("schema", "outcome")[1]["properties"]["result"]["anyOf"]) == 5
    assert "states" in data("schema", "machine")[1]["properties"]
    assert cli("exit-code", 10).stdout.startswith("Validation Failure: Review found blocking issues\n")
    assert data("exit-code", 32)[1]["retryable"] is True


@pytest.mark.parametrize("output", ["> /dev/full", ">&-", "| true"])
def test_output_that_cannot_be_written_does_not_change_a_committed_reports_exit_code(output, here):
    cli("start", "standard")
    command = f"({shlex.join([*CLI, 'report', 'last', *BY_FLAGS])}; echo $? >&2) {output}"
    assert subprocess.run(command, shell=True, capture_output=True, text=True).stderr == "0\n"
    assert data("status", "last")[1]["state"] == "WORK"


def test_resuming_a_completed_run_says_that_it_is_over(machine):
    machine()
    cli("run")
    assert "already COMPLETED" in cli("resume", "last").stderr


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize(
    ("arguments", "full", "unread"),
    [("diagram standard", 31, 0), ("schema outcome", 31, 0), ("exit-code 3", 31, 0), ("status nope --json", 2, 2)],
)
def test_every_command_treats_output_that_cannot_be_written_alike(arguments, full, unread, unbuffered, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    for output, code in (("> /dev/full", full), ("| true", unread)):
        command = f"({shlex.join(CLI)} {arguments}; echo $? >&2) {output}"
        *said, status = subprocess.run(command, shell=True, capture_output=True, text=True).stderr.splitlines()
        assert (int(status), "Error" in "".join(said)) == (code, False), said


def test_a_stop_after_retries_gives_one_thing_to_do_next(here):
    states = "states: {A: {run: 'exit 137', on: {SUCCESS: COMPLETED, FAILURE: FAILED}}}"
    (here / "phasegate.yaml").write_text(f"retry: {{waits: []}}\n{states}")
    error = json.loads(cli("run", "--json").stdout)["error"]
    assert error["recovery"] == "Read the attempt's log. Then resume the run with a note."
