"""The keys of a machine file. One table gives both the reading of a file and its JSON Schema."""

import re
from collections.abc import Callable, Collection
from pathlib import PurePosixPath
from typing import Any

from attrs import define, frozen

from phasegate.contract import profiles, sizes
from phasegate.contract.outcomes import Code
from phasegate.text.phrases import one_line, suggestion
from phasegate.text.yaml_tree import Node

Path = tuple[str, ...]


@define
class Problems:
    """The faults of one machine, each placed at the line that a path of keys leads to."""

    root: Node
    found: list[str]
    within: Path = ()
    """The keys that lead to the machine, if it is written inside another."""

    def add(self, path: Path, message: str) -> None:
        node = self.root
        for key in path:
            if isinstance(node.content, dict) and key in node.content:
                node = node.content[key]
        where = f"{one_line('.'.join(self.within + path))}: " if self.within + path else ""
        self.found.append(f"{place(node.file, node.line)}{where}{message}")


def place(file: str | None, line: int | None) -> str:
    return f"{file}:{line}: " if file and line else f"{file}: " if file else ""


class Wrong(Exception):
    """A value is not what its key takes. The text, if there is any, is advice."""


@frozen
class Shape:
    """What a key takes: in words, as JSON Schema, and as a function that reads it or raises `Wrong`."""

    wanted: str
    schema: dict[str, Any]
    parse: Callable[[Node, Path, Problems], Any]

    def read(self, node: Node, path: Path, problems: Problems) -> Any:
        """The value, or None once its fault has been noted."""
        try:
            return self.parse(node, path, problems)
        except Wrong as advice:
            kinds = {dict: "a mapping", list: "this list" if node.content else "an empty list"}
            found = kinds.get(type(node.content)) or repr(one_line(str(node.content), 60))
            problems.add(path, f"expected {self.wanted}, found {found}. {advice}".rstrip())
            return None


def _leaf(wanted: str, schema: dict[str, Any], parse: Callable[[Node], Any]) -> Shape:
    return Shape(wanted, schema, lambda node, _path, _problems: parse(node))


def _raw(node: Node) -> str:
    if isinstance(node.content, dict):
        raise Wrong("Quote text that holds ': '.")
    if not isinstance(node.content, str) or node.is_null:
        raise Wrong
    if re.search("[\0\ud800-\udfff]", node.content):
        raise Wrong("Remove its NUL or invalid character.")
    return node.content


def _text(node: Node) -> str:
    if not _raw(node).strip():
        raise Wrong
    return _raw(node)


def _flag(node: Node) -> bool:
    words = {"true": True, "yes": True, "false": False, "no": False}
    if _raw(node).lower() not in words:
        raise Wrong
    return words[_raw(node).lower()]


def _number(node: Node, kinds: tuple[type, ...], most: float) -> Any:
    value = node.value if isinstance(node.content, str) else None
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    if value is None or type(value) not in kinds:
        raise Wrong("Write it without quotes." if node.quoted and re.fullmatch(_AMOUNT, _raw(node)) else "")
    if not 0 < value <= most:
        raise Wrong("A limit can be changed, never switched off." if value <= 0 else f"The most is {most}.")
    return value


_AMOUNT = r"[0-9]{1,9}(?:\.[0-9]{1,9})?"
_DURATION = rf"^(?:({_AMOUNT})d ?)?(?:({_AMOUNT})h ?)?(?:({_AMOUNT})m ?)?(?:({_AMOUNT})s?)?$"


def _duration(node: Node) -> float:
    parts = re.fullmatch(_DURATION, _text(node))
    # In `1h30`, the 30 could be minutes or seconds.
    if not parts or (any(parts.groups()[:3]) and parts[4] and not parts[0].endswith("s")):
        raise Wrong
    seconds = sum(float(part or 0) * unit for part, unit in zip(parts.groups(), (86400, 3600, 60, 1), strict=True))
    return seconds if seconds % 1 else int(seconds)


def _time_limit(node: Node) -> float:
    if not _duration(node):
        raise Wrong("A time limit must be more than 0.")
    return _duration(node)


def _command(node: Node) -> str | list[str]:
    if not isinstance(node.content, list):
        return _text(node)
    if not node.content:
        raise Wrong
    return [_text(node.content[0]), *map(_raw, node.content[1:])]


def _choice(node: Node, choices: Collection[str]) -> str:
    if _raw(node) not in choices:
        raise Wrong(suggestion(_raw(node), choices))
    return _raw(node)


def _enum(wanted: str, *choices: str) -> Shape:
    return _leaf(wanted, {"enum": list(choices)}, lambda node: _choice(node, choices))


def _count(most: int) -> Shape:
    return _leaf("a whole number from 1", {"type": "integer", "minimum": 1}, lambda node: _number(node, (int,), most))


def _many(item: Shape, wanted: str, *, least: int = 0) -> Shape:
    """A list. One item stands for a list of one."""

    def parse(node: Node, path: Path, problems: Problems) -> list[Any]:
        nodes = node.content if isinstance(node.content, list) else [node]
        if len(nodes) < least:
            raise Wrong
        return [value for part in nodes if (value := item.read(part, path, problems)) is not None]

    return Shape(wanted, {"anyOf": [item.schema, {"type": "array", "items": item.schema, "minItems": least}]}, parse)


def _nullable(shape: Shape) -> dict[str, Any]:
    return {"anyOf": [shape.schema, {"type": "null"}], "description": shape.wanted}


def _entries(node: Node) -> dict[str, Node]:
    if not isinstance(node.content, dict):
        raise Wrong
    return {key: part for key, part in node.content.items() if not part.is_null}


def _record(**keys: Shape) -> Shape:
    """A mapping with fixed keys. A misspelt key is read as the one meant, so it causes one fault only."""

    def parse(node: Node, path: Path, problems: Problems) -> dict[str, Any]:
        data = {}
        for key, part in _entries(node).items():
            if key in keys:
                data[key] = keys[key].read(part, (*path, key), problems)
                continue
            advice = suggestion(key, keys)
            problems.add((*path, key), f"unknown key {key[:100]!r}. {advice}")
            if meant := next((name for name in keys if repr(name) in advice), None):
                data.setdefault(meant, keys[meant].read(part, (*path, key), Problems(node, [])))
        return data

    properties = {key: _nullable(shape) for key, shape in keys.items()}
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return Shape(f"a mapping with the keys {', '.join(keys)}", schema, parse)


def _table(wanted: str, pattern: str, advice: str, value: Shape, most: int = sizes.STATES) -> Shape:
    """A mapping whose keys the user chooses."""

    def parse(node: Node, path: Path, problems: Problems) -> dict[str, Any]:
        if len(entries := _entries(node)) > most:
            raise Wrong(f"It has {len(entries):,} entries, and the limit is {most:,}.")
        for key in entries:
            if not (re.fullmatch(pattern, key) and key.isprintable()):
                problems.add((*path, key), f"{key[:100]!r} cannot be used here. {advice}")
        return {key: value.read(part, (*path, key), problems) for key, part in entries.items()}

    schema = {"type": "object", "propertyNames": {"pattern": pattern}, "additionalProperties": _nullable(value)}
    return Shape(wanted, schema, parse)


def _profile(node: Node, path: Path, problems: Problems) -> Any:
    if isinstance(node.content, dict):
        return _STATUSES.parse(node, path, problems)
    return _choice(node, profiles.NAMED)


def _cell(node: Node, path: Path, problems: Problems) -> Any:
    """The targets, or each target with a few words on when to pick it."""
    if not (isinstance(node.content, dict) and node.content):
        return _TARGETS.parse(node, path, problems)
    return {
        target: "" if words.is_null else _TEXT.read(words, (*path, target), problems)
        for target, words in node.content.items()
    }


def _nested(node: Node) -> Node:
    """A machine inside another is left as it is written, for the loader to read."""
    if not isinstance(node.content, dict):
        _text(node)
    return node


def _data_schema(node: Node, path: Path, problems: Problems) -> Any:
    from phasegate.contract.data_schema import flaw_in  # Only a machine with this key pays for loading it.

    if not isinstance(node.content, dict):
        raise Wrong("Write `type: object`, and list its fields under `properties`.")
    if flaw := flaw_in(schema := node.value):
        problems.add(path, flaw)
        return None
    return schema


def _pattern(node: Node) -> str:
    """A pattern for `protect`. One that can match no file is refused, since it would silently protect nothing."""
    text = _text(node).strip()
    if "\n" in text or text.startswith("#"):
        raise Wrong("Give each pattern as an item of the list, and no comment.")
    if ".." in text.split("/") or text.startswith("~/") or not text.strip("!/."):
        raise Wrong("A pattern names files inside the working directory.")
    if re.search(r"\\(?![#!*?\[\] ])", text):
        raise Wrong("Write / between folders.")
    return re.sub(r"^(!?)\./", r"\1/", text)


def _list_source(node: Node) -> str:
    if not re.fullmatch(_SOURCE, _raw(node)):
        raise Wrong("Write, for example, PLAN.stories.")
    return _raw(node)


def _inner_path(node: Node) -> str:
    parts = PurePosixPath(_text(node)).parts
    if not parts or {"/", "..", ".git"} & set(parts):
        raise Wrong
    return "/".join(parts)


_SOURCE = r"^.+\.[^.]+$"
_SCALAR = {"type": ["string", "number", "boolean"]}
_SPAN = {"anyOf": [{"type": "number", "minimum": 0}, {"type": "string", "pattern": _DURATION}]}
_TIME = "seconds, or a duration like 90s, 20m or 1h30m"

_TEXT = _leaf("text", _SCALAR, _raw)
_NAME = _leaf("a name", _SCALAR, _text)
_FLAG = _leaf("true or false", {"type": "boolean"}, _flag)
_COUNT = _count(10**9)
_DOLLARS = _leaf(
    "an amount of US dollars above 0",
    {"type": "number", "exclusiveMinimum": 0},
    lambda n: _number(n, (int, float), 10**9),
)
_COMMAND = _leaf(
    "a command: a shell string or a list of arguments",
    {"anyOf": [_SCALAR, {"type": "array", "items": _SCALAR, "minItems": 1}]},
    _command,
)
_PATTERNS = _many(_leaf("a pattern, as in .gitignore", _SCALAR, _pattern), "a list of patterns")
_WAIT = _leaf(_TIME, _SPAN, _duration)
_RETRY = _record(waits=_many(_WAIT, "a list of waits"), max_wait=_WAIT)
_STATUSES = _table(
    "a mapping of exit statuses",
    r"^(0|[1-9][0-9]?|1[0-9][0-9]|2[0-4][0-9]|25[0-5])$",
    "An exit status is a number from 0 to 255.",
    _enum("what the status means", *map(str, profiles.MAPPED)),
)

_TARGETS = _many(_NAME, "a state or a list of states", least=1)
_WORDED = {"type": "object", "minProperties": 1, "additionalProperties": _nullable(_TEXT)}
_CELL = Shape(_TARGETS.wanted, {"anyOf": [*_TARGETS.schema["anyOf"], _WORDED]}, _cell)

_STATE: Shape = _record(
    on=_record(**{code.value: _CELL for code in Code}),
    guarded=_many(_enum("a code", *map(str, Code)), "a list of the codes whose target a Workflow's conditions pick"),
    controller=_record(task=_NAME, finished=_NAME),
    run=_COMMAND,
    agent=_COMMAND,
    fallback=_COMMAND,
    manual=_FLAG,
    machine=_leaf("a built-in machine's name, a path or a mapping", {"anyOf": [_SCALAR, {"$ref": "#"}]}, _nested),
    parallel=_table(
        "a mapping of branches",
        r"^[^\s./]([^./]{0,98}[^\s./])?$",
        "A branch's name is one line of at most 100 printable characters, with no '.' or '/'.",
        Shape(
            "a state's keys, less `on`",
            {"$ref": "#/properties/states/anyOf/0/additionalProperties"},
            lambda node, path, problems: _STATE.parse(node, path, problems),
        ),
    ),
    each=_leaf("STATE.key or inputs.key", {"type": "string", "pattern": _SOURCE}, _list_source),
    data=Shape("a JSON Schema", {"type": "object"}, _data_schema),
    jobs=_COUNT,
    need=_leaf(
        "a whole number from 0",
        {"type": "integer", "minimum": 0},
        lambda node: 0 if _raw(node) == "0" and not node.quoted else _number(node, (int,), 10**9),
    ),
    keep_going=_FLAG,
    require_return_to=_FLAG,
    instructions_file=_leaf("a path", _SCALAR, lambda node: _text(node) and node),
    instructions=_TEXT,
    timeout=_leaf(_TIME, _SPAN, _time_limit),
    retry=_RETRY,
    verify=_many(_COMMAND, "a list of commands"),
    verify_deliverables=_FLAG,
    must_change=_FLAG,
    read_only=_FLAG,
    protect=_PATTERNS,
    keep_tests=_leaf(
        "true, false or strict",
        {"anyOf": [_FLAG.schema, {"enum": ["strict"]}]},
        lambda node: "strict" if _raw(node) == "strict" else _flag(node),
    ),
    hidden_tests=_leaf("a folder", _SCALAR, _text),
    must_prove=_FLAG,
    exit_codes=Shape(
        "a profile's name or a mapping of exit statuses",
        {"anyOf": [{"enum": list(profiles.NAMED)}, _STATUSES.schema]},
        _profile,
    ),
    halt_on_missing=_FLAG,
    cwd=_leaf("a folder", _SCALAR, _text),
    env=_table("a mapping of variables", r"^[^=]+$", "A variable's name has no '='.", _TEXT),
)

MACHINE = _record(
    name=_NAME,
    description=_TEXT,
    extends=_leaf("a built-in machine's name or a path", {"type": "string"}, _text),
    initial=_NAME,
    limits=_record(
        failures=_COUNT,
        timeouts=_COUNT,
        stalls=_COUNT,
        steps=_COUNT,
        planned_tasks=_count(sizes.TASKS),
        items=_count(sizes.TASKS),
        cost=_DOLLARS,
        task_cost=_DOLLARS,
        tokens=_count(10**15),
        time=_leaf(_TIME, _SPAN, _time_limit),
    ),
    retry=_RETRY,
    gates=_many(_NAME, "a list of states"),
    protect=_PATTERNS,
    tests=_PATTERNS,
    backlog=_record(
        verify=_many(_COMMAND, "a list of commands", least=1),
        setup=_COMMAND,
        teardown=_COMMAND,
        copy=_many(_leaf("a path inside the working directory", _SCALAR, _inner_path), "a list of paths"),
        jobs=_COUNT,
        keep_going=_FLAG,
        known_failures=_FLAG,
        tick=_FLAG,
    ),
    require_return_to=_FLAG,
    on_stop=_COMMAND,
    notify=_COMMAND,
    shell=_enum("`strict` or `plain`", "strict", "plain"),
    secrets=_many(_NAME, "a list of variables' names"),
    not_secrets=_many(_NAME, "a list of variables' names"),
    states=_table(
        "a mapping of states",
        r"^\S(.{0,98}\S)?$",
        "A state's name is one line of at most 100 printable characters.",
        _STATE,
    ),
)


def machine_schema() -> dict[str, Any]:
    """The JSON Schema of a machine file, for editors. The loader checks more than it can say."""
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "phasegate machine",
        "patternProperties": {"^x-": {"description": "ignored; a place for YAML anchors"}},
    } | MACHINE.schema
