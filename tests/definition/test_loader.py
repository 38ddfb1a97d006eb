import json
import pickle
from pathlib import Path

import jsonschema
import pytest
import yaml

from phasegate import MachineError, load_machine
from phasegate.definition.keys import machine_schema
from phasegate.definition.loader import built_in_machines

from support import single, standard

FILE = """\
extends: standard
name: fix-bugs
states:
  INIT: {run: git diff --quiet}
  WORK:
    agent: [my-agent, --turns, 30]
    instructions: |
      Make the smallest change.
      Café.
    timeout: 20m
    verify: [ruff check ., [mypy, src]]
    verify_deliverables: yes
    env: {MODE: 010, AT: 1:30}
  TEST: {run: pytest -q, exit_codes: {2: MISSING, 75: retry}}
  DONE: {manual: true}
"""


def load(text, name="machine.yaml"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_machine(name)


def problems(source):
    with pytest.raises(MachineError) as raised:
        load_machine({"extends": "standard"} | source) if isinstance(source, dict) else load(source)
    return raised.value.problems


def cells(name, **given):
    return {"on": dict.fromkeys(["SUCCESS", "FAILURE", "PARTIAL", "TIMEOUT", "MISSING"], name) | given}


def test_a_file_is_read_as_it_was_written(here):
    init, work, test, done = load(FILE).states.values()
    assert [state.kind for state in (init, work, test, done)] == ["run", "agent", "run", "manual"]
    assert (work.command, work.verify) == (("my-agent", "--turns", "30"), ("ruff check .", ("mypy", "src")))
    assert (work.timeout, test.timeout, done.timeout, work.verify_deliverables) == (1_200, 3_600, None, True)
    assert (work.env, test.exit_codes) == ({"MODE": "010", "AT": "1:30"}, {2: "MISSING", 75: "retry"})
    assert work.on["SUCCESS"] == ("TEST",)


@pytest.mark.parametrize(
    "saved",
    [
        FILE.replace("\n", "\r\n").encode(),
        FILE.replace("\n", "\r").encode(),
        FILE.encode("utf-8-sig"),
        FILE.encode("utf-16"),
        f"\ufeff{FILE}".encode("utf-16-le"),
        f"\ufeff{FILE}".encode("utf-16-be"),
        FILE.encode("utf-32"),
        f"\n\n---\n{FILE}\n\n---\n".encode(),
    ],
    ids=["CRLF", "CR", "BOM", "UTF-16", "UTF-16LE", "UTF-16BE", "UTF-32", "blank lines and markers"],
)
def test_a_file_reads_the_same_however_it_was_saved(here, saved):
    assert load(saved) == load(FILE)


def test_json_with_tabs_and_escapes_is_a_machine_file(here):
    data = single(instructions="Smile \U0001f600 \\ud83d\ttab")
    assert load(json.dumps(data, indent="\t"), "machine.json") == load_machine(data)


def test_a_machines_text_is_a_machine_file_and_it_can_be_pickled(here):
    machine = load(FILE)
    assert load(machine.text) == machine == pickle.loads(pickle.dumps(machine))


def test_a_mapping_from_pyyaml_loads_although_on_became_true():
    assert load_machine(yaml.safe_load(built_in_machines()["standard"].read_text())) == load_machine("standard")


def test_extends_merges_key_by_key_and_null_removes(here):
    (here / "base").mkdir()
    (here / "base" / "first.yaml").write_text(FILE)
    (here / "base" / "second.yaml").write_text("extends: first.yaml\nlimits: {failures: 5}")
    machine = load("extends: base/second.yaml\nlimits: {steps: 9}\nstates: {DONE: {manual: null, run: true}}")
    assert (machine.limits.failures, machine.limits.steps, machine.name) == (5, 9, "machine")
    assert (machine.states["DONE"].command, machine.states["DONE"].on["FAILURE"]) == ("true", ("WORK", "TEST"))


def test_anchors_and_merge_keys_work(here):
    text = "extends: standard\nstates:\n  WORK: &agent {agent: go, timeout: 5}\n  DONE: {<<: *agent, timeout: 7}"
    assert [(s.command, s.timeout) for s in load(text).states.values() if s.command] == [("go", 5), ("go", 7)]


def test_the_name_and_the_initial_state_have_defaults(here):
    machine = load(json.dumps({"states": single()["states"]}), "nightly.json")
    assert (machine.name, machine.initial) == ("nightly", "WORK")


@pytest.mark.parametrize(
    ("given", "seconds"),
    [(90, 90), (0.5, 0.5), ("90s", 90), ("20m", 1_200), ("1h30m", 5_400), ("1.5h", 5_400), ("1m5s", 65)],
)
def test_durations(given, seconds):
    assert standard(WORK={"timeout": given}).states["WORK"].timeout == seconds


def test_every_fault_is_reported_at_once_with_its_line_and_a_spelling(here):
    text = """\
extends: standard
limts: {failures: 2}
states:
  WORK:
    timout: 5m
    timeout: 1:30
    timeout: 5m
  TEST:
    on: {PARTIAL: WROK, FAILURE: null}
  EXTRA:
    on: {SUCCESS: EXTRA, FAILURE: EXTRA, PARTIAL: EXTRA, TIMEOUT: EXTRA, MISSING: EXTRA}
"""
    assert problems(text) == [
        "machine.yaml:7: the file has the duplicate key 'timeout' (first on line 6).",
        "machine.yaml:5: states.WORK.timout: unknown key 'timout'. Did you mean 'timeout'?",
        "machine.yaml:6: states.WORK.timeout: expected seconds, or a duration like 90s, 20m or 1h30m, found '1:30'.",
        "machine.yaml:2: limts: unknown key 'limts'. Did you mean 'limits'?",
        "machine.yaml:9: states.TEST.on: the FAILURE cell is missing. Add `FAILURE:` and the state it leads to.",
        "machine.yaml:9: states.TEST.on.PARTIAL: unknown state 'WROK'. Did you mean 'WORK'?",
        "machine.yaml:10: states.EXTRA: is unreachable from INIT. Lead a cell to it, or remove it.",
        "machine.yaml:10: states.EXTRA: cannot reach COMPLETED. Lead a SUCCESS cell on towards it.",
    ]


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ({"limits": {"failures": 0}}, "never switched off"),
        ({"limits": {"steps": 2.5}}, "a whole number from 1"),
        ({"limits": {"steps": True}}, "a whole number from 1"),
        ({"limits": {"steps": "3"}}, "without quotes"),
        ({"limits": {"cost": float("nan")}}, "US dollars"),
        ({"limits": {"planned_tasks": 10_001}}, "The most is 10000"),
        ({"retry": {"waits": [1, -2]}}, "a duration"),
        ({"initial": " INIT"}, "unknown state ' INIT'"),
        ({"initial": "START"}, "unknown state 'START'"),
        ({"initial": "COMPLETED"}, "is a stop"),
        ({"gates": ["TSET"]}, "Did you mean 'TEST'?"),
        ({"gates": ["CONTROLLER"]}, "must be a working state"),
        ({"on_stop": []}, "a command"),
        ({"states": "WORK"}, "a mapping of states"),
        ({"states": {"work": {"run": "x"}}}, "Did you mean 'WORK'?"),
        ({"states": {"FAILED": cells("WORK")}}, "is a stop"),
        ({"states": {"WORK": "claude"}}, "expected a mapping"),
        ({"states": {"WORK": {"timeout": 0}}}, "more than 0"),
        ({"states": {"WORK": {"timeout": "1h30"}}}, "a duration"),
        ({"states": {"WORK": {"run": "a", "agent": "b"}}}, "both `run` and `agent`"),
        ({"states": {"WORK": {"run": " "}}}, "a command"),
        ({"states": {"WORK": {"run": "a\0b"}}}, "NUL"),
        ({"states": {"WORK": {"manual": "maybe"}}}, "true or false"),
        ({"states": {"WORK": {"exit_codes": "pytests"}}}, "Did you mean 'pytest'?"),
        ({"states": {"WORK": {"exit_codes": {1: "PARTIAL"}}}}, "what the status means"),
        ({"states": {"WORK": {"exit_codes": {256: "FAILURE"}}}}, "from 0 to 255"),
        ({"states": {"WORK": {"env": {"A=B": "c"}}}}, "no '='"),
        ({"states": {"WORK": {"halt_on_missing": False}}}, "leads back to WORK"),
        ({"states": {"WORK": {"on": {"SUCESS": "TEST", "SUCCESS": None}}}}, "Did you mean 'SUCCESS'?"),
        ({"states": {"WORK": {"on": {"SUCCESS": "TSET"}}}}, "Did you mean 'TEST'?"),
        ({"states": {"WORK": {"on": {"FAILURE": []}}}}, "an empty list"),
        ({"states": {"WORK": {"on": {"FAILURE": ["WORK", "WORK"]}}}}, "twice"),
        ({"states": {"WORK": {"on": {"FAILURE": "CANCELLED"}}}}, "only a person cancels"),
        ({"states": {"WORK": {"on": {"PARTIAL": "COMPLETED"}}}}, "only SUCCESS may lead to COMPLETED"),
        ({"states": {"WORK": {"on": {"TIMEOUT": "CONTROLLER"}}}}, "only SUCCESS may lead to CONTROLLER"),
        ({"states": {"CONTROLLER": {"run": "x"}}}, "does no work"),
        ({"states": {"CONTROLLER": {"controller": {"finished": None}}}}, "`finished` is missing"),
        ({"states": {"CONTROLLER": {"controller": {"task": None}}}}, "`task` is missing"),
        ({"states": {"CONTROLLER": {"controller": {"finished": "FAILED"}}}}, "is a stop"),
        ({"states": {"CONTROLLER": {"controller": {"finished": "CONTROLLER"}}}}, "cannot lead to a controller"),
    ],
)
def test_one_mistake_is_one_fault(keys, says):
    (problem,) = problems(keys)
    assert says in problem


def test_a_machine_has_at_most_one_controller():
    second = {"OTHER": {"controller": {"task": "WORK", "finished": "COMPLETED"}}}
    assert "at most one controller" in problems({"states": second})[0]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "holds no mapping"),
        ("- a\n- b", "holds no mapping"),
        ("name: x", "at least one state"),
        ("states:\n\tWORK: {}", "machine.yaml:2: the file is not valid YAML or JSON: a tab"),
        ("```yaml\nextends: standard\n```", "Markdown fence"),
        ("extends:\xa0standard\nname: a", "no-break space"),
        ("name: a: b", "quote any text"),
        ("name: [a", "starts on line 1"),
        ("name: !!python/object/apply:os.system [touch x]", "has the tag"),
        ("name: *nowhere", "no earlier anchor"),
        ("name: &a [*a]", "no earlier anchor"),
        ("name: a\n---\nname: b", "second document"),
        ("{[a]: b}", "not text"),
        ("extends: [a, b]", "one built-in machine's name or one path"),
        ("extends: standrd", "Did you mean 'standard'?"),
        ("extends: machine.yaml", "cycle: machine.yaml -> machine.yaml"),
        ("extends: .", "cannot be read"),
        ("name: caf\xe9".encode("latin-1"), "save it as UTF-8"),
        ("name: a".encode("utf-16-le"), "UTF-16 with no byte-order mark"),
        ("name: a".encode("utf-16-be"), "UTF-16 with no byte-order mark"),
        ("完成: é".encode("utf-16-le"), "UTF-16 with a byte-order mark"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(here, text, says):
    assert says in problems(text)[0]


@pytest.mark.parametrize(
    ("states", "way"),
    [
        ({"WORK": {"on": {"SUCCESS": ["TEST", "DONE"]}}}, "TEST: WORK -SUCCESS-> DONE -SUCCESS-> CONTROLLER"),
        ({"TEST": {"on": {"TIMEOUT": "DONE"}}}, "TEST: WORK -SUCCESS-> TEST -TIMEOUT-> DONE -SUCCESS-> CONTROLLER"),
        ({"TEST": {"on": {"SUCCESS": ["DONE", "COMPLETED"]}}}, "DONE: WORK -SUCCESS-> TEST -SUCCESS-> COMPLETED"),
        (
            {"DONE": {"on": {"FAILURE": "FIX"}}, "FIX": cells("FIX", SUCCESS="DONE")},
            "TEST: WORK -SUCCESS-> TEST -SUCCESS-> DONE -FAILURE-> FIX -SUCCESS-> DONE -SUCCESS-> CONTROLLER",
        ),
        (
            {"DONE": {"on": {"MISSING": "FIX"}}, "FIX": cells("FIX", SUCCESS="DONE")},
            "TEST: WORK -SUCCESS-> TEST -SUCCESS-> DONE -MISSING-> FIX -SUCCESS-> DONE -SUCCESS-> CONTROLLER",
        ),
    ],
)
def test_a_way_around_a_gate_is_shown_as_a_path(states, way):
    (problem,) = problems({"states": states})
    assert f"there is a way around the gate {way}." in problem


def test_a_gate_outside_the_task_loop_must_lie_on_every_way_to_completed():
    states = {"INIT": {"on": {"SUCCESS": ["PLAN", "CONTROLLER"]}}, "PLAN": cells("PLAN", SUCCESS="CONTROLLER")}
    assert "PLAN: INIT -SUCCESS-> CONTROLLER -SUCCESS-> COMPLETED" in problems({"states": states, "gates": "PLAN"})[0]


@pytest.mark.parametrize(
    "keys",
    [
        {"DONE": {"on": {"FAILURE": "DONE"}}},
        {"DONE": {"on": {"PARTIAL": "ASK"}}, "ASK": cells("ASK", SUCCESS="DONE")},
        {"DONE": {"on": {"FAILURE": "FIX"}}, "FIX": cells("FIX", SUCCESS="TEST"), "gates": ["INIT", "TEST", "DONE"]},
        {
            "TEST": {"on": {"SUCCESS": "DOCS"}},
            "DOCS": cells("DOCS", SUCCESS="DONE"),
            "DONE": {"on": {"FAILURE": "DOCS"}},
        },
        {
            "CONTROLLER": {"controller": {"finished": "REVIEW"}},
            "REVIEW": cells("REVIEW", SUCCESS="COMPLETED", FAILURE="WORK"),
            "gates": ["INIT", "TEST", "REVIEW"],
        },
    ],
    ids=[
        "to itself",
        "by PARTIAL",
        "a repair through the gate",
        "to a state after the gate",
        "before and after the tasks",
    ],
)
def test_work_sent_back_need_not_pass_a_gate_that_it_cannot_undo(keys):
    assert standard(**keys).gates


def test_the_schema_admits_what_loads_and_refuses_a_misspelt_key(here):
    schema = machine_schema()
    for name in built_in_machines():
        jsonschema.validate(json.loads(load_machine(name).text), schema)
    jsonschema.validate(json.loads(load(FILE).text), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"states": {"WORK": {"timout": 5}}}, schema)
