"""What the JSON Schema tells an editor that each key takes, and that the loader takes each key too."""

from definition.small import CHILD, ON, faults, one

from phasegate import load_machine
from phasegate.definition.keys import machine_schema


def many(item, least=0):
    return {"anyOf": [item, {"type": "array", "items": item, "minItems": least}]}


def record(**keys):
    properties = {key: {"anyOf": [shape, {"type": "null"}]} for key, shape in keys.items()}
    return {"type": "object", "properties": properties, "additionalProperties": False}


def table(pattern, shape):
    return {
        "type": "object",
        "propertyNames": {"pattern": pattern},
        "additionalProperties": {"anyOf": [shape, {"type": "null"}]},
    }


def undescribed(schema):
    if isinstance(schema, dict):
        return {key: undescribed(part) for key, part in schema.items() if key != "description" or type(part) is not str}
    return list(map(undescribed, schema)) if isinstance(schema, list) else schema


TEXT, FLAG = {"type": ["string", "number", "boolean"]}, {"type": "boolean"}
COUNT, DOLLARS = {"type": "integer", "minimum": 1}, {"type": "number", "exclusiveMinimum": 0}
AMOUNT = r"([0-9]{1,9}(?:\.[0-9]{1,9})?)"
DURATION = {"type": "string", "pattern": f"^(?:{AMOUNT}d ?)?(?:{AMOUNT}h ?)?(?:{AMOUNT}m ?)?(?:{AMOUNT}s?)?$"}
TIME, COMMAND = {"anyOf": [{"type": "number", "minimum": 0}, DURATION]}, many(TEXT, 1)
RETRY = record(waits=many(TIME), max_wait=TIME)
STATUS = r"^(0|[1-9][0-9]?|1[0-9][0-9]|2[0-4][0-9]|25[0-5])$"
STATUSES = table(STATUS, {"enum": ["SUCCESS", "FAILURE", "TIMEOUT", "MISSING", "retry"]})


def each(names, shape):
    return dict.fromkeys(names.split(), shape)


CODES = "SUCCESS FAILURE PARTIAL TIMEOUT MISSING"
WORDED = {"type": "object", "minProperties": 1, "additionalProperties": {"anyOf": [TEXT, {"type": "null"}]}}
STATE = record(
    on=record(**each(CODES, {"anyOf": [*many(TEXT, 1)["anyOf"], WORDED]})),
    guarded=many({"enum": CODES.split()}),
    controller=record(task=TEXT, finished=TEXT),
    machine={"anyOf": [TEXT, {"$ref": "#"}]},
    parallel=table(r"^[^\s./]([^./]{0,98}[^\s./])?$", {"$ref": "#/properties/states/anyOf/0/additionalProperties"}),
    each={"type": "string", "pattern": r"^.+\.[^.]+$"},
    data={"type": "object"},
    timeout=TIME,
    retry=RETRY,
    verify=many(COMMAND),
    protect=many(TEXT),
    exit_codes={"anyOf": [{"enum": ["plain", "adw", "pytest"]}, STATUSES]},
    env=table("^[^=]+$", TEXT),
    **each("run agent fallback", COMMAND),
    jobs=COUNT,
    need=COUNT | {"minimum": 0},
    **each("instructions instructions_file cwd", TEXT),
    **each("manual keep_going require_return_to verify_deliverables halt_on_missing", FLAG),
    hidden_tests=TEXT,
    **each("must_prove must_change read_only", FLAG),
    keep_tests={"anyOf": [FLAG, {"enum": ["strict"]}]},
)
MACHINE = record(
    extends={"type": "string"},
    limits=record(
        time=TIME,
        **each("failures timeouts stalls steps planned_tasks items tokens", COUNT),
        **each("cost task_cost", DOLLARS),
    ),
    retry=RETRY,
    backlog=record(
        verify=many(COMMAND, 1),
        setup=COMMAND,
        copy=many(TEXT),
        jobs=COUNT,
        keep_going=FLAG,
        known_failures=FLAG,
        teardown=COMMAND,
        tick=FLAG,
    ),
    require_return_to=FLAG,
    shell={"enum": ["strict", "plain"]},
    states=table(r"^\S(.{0,98}\S)?$", STATE),
    **each("name description initial", TEXT),
    **each("gates protect tests secrets not_secrets", many(TEXT)),
    **each("on_stop notify", COMMAND),
)


def test_the_schema_says_what_each_key_takes():
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "phasegate machine"}
    assert undescribed(machine_schema()) == MACHINE | head | {"patternProperties": {"^x-": {}}}


def described(schema):
    for shape in (*schema.get("properties", {}).values(), schema.get("additionalProperties") or {}):
        if shape:
            yield shape["description"]
            yield from described(shape["anyOf"][0])


def test_the_schema_describes_each_key_in_words():
    assert all(words and "None" not in words for words in described(machine_schema()))


def test_the_loader_takes_each_key_and_keeps_its_value(here):
    (here / "do.md").write_text("Do it.")
    state = {"instructions_file": "do.md", "timeout": "1m", "cwd": "in", "env": {"A": ""}, "exit_codes": {3: "retry"}}
    states = {
        "A": state | {"run": "r", "verify": "v", "protect": "p", "retry": {"waits": 1, "max_wait": 2}, "on": ON},
        "B": {"each": "inputs.x", "machine": CHILD, "data": {"type": "object"}, "jobs": 1, "on": ON},
        "C": {"parallel": {"a": {"exit_codes": "adw"}}, "on": ON},
    }
    states["A"]["on"] = ON | {"SUCCESS": ["B", "C"]}
    limits = {
        "steps": 10**9,
        "cost": 10**9,
        "task_cost": 0.5,
        "tokens": 10**15,
        "items": 10_000,
        "planned_tasks": 10_000,
    }
    keys = {"description": "", "shell": "strict", "secrets": "KEY", "gates": "A", "require_return_to": "yes"}
    machine = load_machine(keys | {"states": states, "limits": limits | {"time": 1}})
    assert {key: getattr(machine.limits, key) for key in [*limits, "time"]} == limits | {"time": 1}
    assert (machine.secrets, machine.gates, machine.strict_shell) == (("KEY",), ("A",), True)
    first = machine.states["A"]
    assert (first.instructions, first.timeout, first.cwd, first.exit_codes) == ("Do it.", 60, "in", {3: "retry"})
    assert load_machine({"extends": "task"}).name == "task"


def test_the_loader_refuses_what_is_past_a_keys_range_and_gives_advice():
    over = {"steps": 10**9 + 1, "cost": 10**9 + 1, "tokens": 10**15 + 1, "items": 10_001, "planned_tasks": 10_001}
    names = {"env": {"a=": ""}, "exit_codes": {256: "retry", 1: "x"}, "parallel": {"a.b": {}}}
    found = faults(one(**names) | {"limits": over, "backlog": {"verify": []}, "shell": "x", "gates": [{}]})
    found += faults({"states": {" A": {"on": ON | {"PARTIAL": []}}}})
    refused = [problem for problem in found if "expected" in problem or "cannot be used here" in problem]
    assert (len(refused), [problem for problem in refused if "None" in problem]) == (14, [])


def test_a_branchs_keys_are_read_as_a_states_are():
    assert faults(one(parallel={"a": {"timeuot": []}}))[0].startswith("states.A.parallel.a.timeuot: unknown key")
