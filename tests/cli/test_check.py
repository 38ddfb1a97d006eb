import json
import re
from pathlib import Path

from support import cli, single


def check(here, *options, **machine):
    (here / "phasegate.yaml").write_text(json.dumps(machine))
    done = cli("check", *options)
    assert (done.returncode, done.stderr) == (0, "")
    return re.sub(" +", " ", done.stdout)


def test_check_shows_the_gates_the_loops_and_the_worst_case(here):
    states = {"TEST": {"run": "pytest -q"}, "DONE": {"verify": ["ruff check ."]}}
    text = check(here, extends="standard", states=states)
    assert "TEST every task must pass it; `pytest -q` decides" in text
    assert "DONE every task must pass it; an agent decides, and 1 check can overrule it" in text
    assert "TEST -FAILURE-> WORK -SUCCESS-> TEST failure-limit: 3 in a row" in text
    assert "Most agent calls for one task: 200\n" in text
    assert "Warning" not in text


def test_check_warns_of_a_loop_that_only_the_step_limit_bounds(here):
    text = check(here, extends="task", states={"TEST": {"on": {"SUCCESS": ["DONE", "WORK"]}}})
    assert "Warning: only the step limit (50) bounds TEST -SUCCESS-> WORK -SUCCESS-> TEST." in text


def test_check_warns_of_a_limit_that_is_never_reached(here):
    data = json.loads(check(here, "--json", extends="standard", limits={"failures": 51}))
    assert [loop["bound"] for loop in data["loops"] if loop["only_step_limit"]] == ["failure-limit"] * 5
    assert len(data["warnings"]) == 1
    assert (data["gates"], data["worst_case"]) == (["TEST", "DONE"], {"calls": 200, "exact": True})


def test_check_says_at_most_where_it_has_only_a_bound(here):
    on = {"SUCCESS": "COMPLETED", "FAILURE": "WORK", "PARTIAL": "FAILED", "TIMEOUT": "FAILED", "MISSING": "HALTED"}
    text = check(here, **single(on=on), limits={"failures": 10**6, "steps": 10**9})
    assert "Most agent calls for one run: at most 4,000,000,000\n" in text


def test_check_refuses_a_machine_that_does_not_load(here):
    (here / "bad.yaml").write_text("extends: standard\nstates:\n  WORK: {on: {SUCCESS: DONE}}\n")
    done = cli("check", "bad.yaml")
    assert (done.returncode, done.stdout) == (5, "")
    assert "a way around the gate TEST" in done.stderr


def test_check_says_where_a_built_in_machines_file_is():
    file = cli("check", "review").stdout.splitlines()[0].partition(" Its file is ")[2]
    assert "name: review" in Path(file).read_text()


def test_check_gives_an_each_state_one_row_with_what_judges_its_join(here):
    keys = {"each": "inputs.x", "agent": "work", "must_change": True, "verify": ["make"]}
    text = check(here, **single(**keys), protect=["tools/"])
    assert "WORK no file changed; an agent changed tools/; `make` fails\n" in text
    assert "\n WORK: again after overruled SUCCESS" in text
