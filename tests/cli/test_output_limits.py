"""Output that GitHub, Mermaid or the file system would refuse or misread."""

import json

import pytest

from phasegate import Run

from support import cli, error, sample, standard

MIB = 2**20
GITHUB = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "summary.md"}


@pytest.mark.parametrize("used", [0, MIB - 20_000])
def test_the_step_summary_stays_within_githubs_limit_and_keeps_the_way_on(used, store, here):
    Run.start(standard(), id="r", store=store)
    (here / "summary.md").write_text("x" * used)
    errors = [error(f"slow-{number}", "P1", message="&" * 900) for number in range(300)]
    cli("report", "r", "-", stdin=json.dumps(sample("FAILURE", errors=errors)), env=GITHUB)
    summary = (here / "summary.md").read_bytes()
    assert len(summary) <= MIB
    assert summary[used:].startswith(b"### phasegate: ")
    assert b"phasegate resume r" in summary
    assert summary.endswith(b"</pre>\n\n")


def test_a_step_summary_that_is_full_is_left_as_it_is(store, here):
    Run.start(standard(), id="r", store=store)
    (here / "summary.md").write_text("x" * MIB)
    assert "limit of 1 MiB" in cli("report", "r", "-", stdin=json.dumps(sample("FAILURE")), env=GITHUB).stderr
    assert (here / "summary.md").stat().st_size == MIB


@pytest.mark.parametrize("command", [("next", "r"), ("status", "r"), ("log", "r"), ("status", "##[error]")])
def test_json_holds_no_command_for_a_ci_runner_and_keeps_its_value(command, store):
    text = "\\###[error]"
    Run.start(standard(), goal=text, id="r", store=store).report(sample("SUCCESS", summary=text))
    printed = cli(*command, "--json").stdout
    assert "##[" not in printed
    assert "##[error]" in str([json.loads(line) for line in printed.splitlines()])


@pytest.mark.parametrize("command", [("diagram", "standard"), ("view", "r")])
def test_an_output_in_an_unknown_users_home_is_refused_with_the_cause(command, store, here):
    Run.start(standard(), id="r", store=store)
    done = cli(*command, "-o", "~nouser/x")
    assert (done.returncode, (here / "~nouser").exists()) == (5, False)
    assert "~nouser is no user's home folder" in done.stderr


@pytest.mark.parametrize(
    ("states", "options", "warns"), [(3, ["--all-rules"], False), (100, ["--all-rules"], True), (100, [], False)]
)
def test_a_diagram_that_mermaid_would_refuse_comes_with_a_warning(states, options, warns, here):
    names = [f"S{number}" for number in range(states)]
    cells = {"FAILURE": "FAILED", "PARTIAL": "S0", "TIMEOUT": "S0", "MISSING": "S0"}
    chain = {a: {"on": cells | {"SUCCESS": b}} for a, b in zip(names, [*names[1:], "COMPLETED"], strict=True)}
    (here / "phasegate.yaml").write_text(json.dumps({"name": "chain", "states": chain}))
    done = cli("diagram", *options)
    assert (done.returncode, done.stdout[:9], "at most 500 edges" in done.stderr) == (0, "flowchart", warns)
