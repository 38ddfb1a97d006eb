"""Turn a machine's name, file or mapping into a `Machine`, or report all of its faults at once.

The source becomes a tree whose nodes know their file and line, and is merged over whatever it `extends`. The table in
`keys` reads that tree into plain data, nested machines and instructions files are read into their places, and `checks`
examines the states as a graph. A faulty value is noted and becomes None, so that reading goes on and one try shows
everything to fix. Only an unreadable file, a cycle or a size limit stops it early.

The result is one JSON text that refers to no file. A run stores it, so a later edit to a file cannot change the run.
"""

import os
from collections.abc import Mapping
from functools import reduce
from itertools import permutations
from pathlib import Path
from typing import Any, NoReturn, get_origin

from attrs import evolve

from phasegate.contract import sizes
from phasegate.contract.exceptions import MachineError, MachineNotFound
from phasegate.contract.outcomes import Code
from phasegate.definition import checks, delegation, keys
from phasegate.definition.data_classes import DataClass
from phasegate.definition.machine import Machine, machine_from_text
from phasegate.text import yaml_tree
from phasegate.text.decoding import Unreadable, read_text
from phasegate.text.json_data import dumps
from phasegate.text.phrases import suggestion
from phasegate.text.yaml_tree import Node

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel has the built-in machines inside the package, and a checkout has them at its top level.
_BUILT_IN = _PACKAGE / "machines" if (_PACKAGE / "machines").is_dir() else _PACKAGE.parents[1] / "machines"

_Files = tuple[Path | None, ...]
"""The file of each machine from the root down to the one being read, or None where it has none of its own."""


def built_in_machines() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_BUILT_IN.glob("*.yaml"))}


def load(source: str | os.PathLike[str] | Mapping[str, Any]) -> Machine:
    loading = _Loading()
    classes: list[DataClass] = []
    if isinstance(source, Mapping):
        path, root = None, _from_mapping(source, classes)
    elif isinstance(source, str | os.PathLike):
        path = _locate(source, Path(), "")
        root = _read(path, loading.found)
    else:
        raise MachineError([f"A machine is a built-in name, a path or a mapping, not {type(source).__name__}."])
    own_name = root.content.get("name") if isinstance(root.content, dict) else None
    data = loading.machine(root, path.stem if path else "machine", (path,))
    if loading.found:
        raise MachineError(dict.fromkeys(loading.found))
    # An inherited name stays in the definition, which the digest is of.
    return machine_from_text(dumps(data), path.stem if path and own_name is None else None).with_classes(tuple(classes))


class _Loading:
    """The reading of one machine and of all that is nested in it."""

    def __init__(self) -> None:
        self.found: list[str] = []
        self.size = 0

    def machine(self, root: Node, name: str, files: _Files, within: keys.Path = ()) -> dict[str, Any]:
        root = _with_bases(root, files[-1], self.found)
        if isinstance(root.content, dict):
            root = evolve(root, content={key: node for key, node in root.content.items() if not key.startswith("x-")})
        problems = keys.Problems(root, self.found, within)
        data: dict[str, Any] = keys.MACHINE.read(root, (), problems)
        data.pop("extends", None)
        data.setdefault("name", name)
        size = self.size
        for path, spec in delegation.specs(data):
            if "instructions_file" in spec:
                self.instructions(spec, path, problems)
            if node := spec.get("machine"):
                spec["machine"] = self.nested(node, (*path, "machine"), files, problems)
        if "backlog" in data and len(files) > 1:
            problems.add(("backlog",), "only the outermost machine can have a backlog. Move the key there.")
        checks.check(data, problems)
        self.size = size
        self.charge(len(dumps(data)) + delegation.inherited_size(data), (), problems)
        return data

    def nested(self, node: Node, path: keys.Path, files: _Files, problems: keys.Problems) -> dict[str, Any] | None:
        if len(files) > sizes.NESTING:
            self.give_up(path, f"machines are nested more than {sizes.NESTING} levels deep. Use fewer.", problems)
        if not isinstance(node.content, str):
            return self.machine(node, path[-2], (*files, None), problems.within + path)
        try:
            file = _locate(node.content, _folder_of(node), f"{keys.place(node.file, node.line)}machine: ")
            root = _read(file, self.found)
        except MachineError as error:
            self.found += error.problems
            return None
        if any(above and above.samefile(file) for above in files):
            cycle = " -> ".join(str(above) for above in (*files, file) if above)
            self.give_up(path, f"this makes a cycle: {cycle}. A machine cannot hold itself.", problems)
        return self.machine(root, file.stem, (*files, file))

    def instructions(self, spec: dict[str, Any], path: keys.Path, problems: keys.Problems) -> None:
        """Put the text of a state's `instructions_file` in the key's place."""
        node, path = spec.pop("instructions_file"), (*path, "instructions_file")
        if node is None:
            return
        if "instructions" in spec:
            problems.add(path, "the state has `instructions` too. Keep one.")
        file = _folder_of(node) / os.path.expanduser(node.content)  # noqa: PTH111
        try:
            spec["instructions"] = text = read_text(file, sizes.MACHINE_BYTES)
            if not text.strip():
                raise Unreadable("is empty")
        except OSError as error:
            problems.add(path, f"{file} cannot be read ({error.strerror}). A path starts from this file's folder.")
        except Unreadable as fault:
            problems.add(path, f"{file} {fault}.")
        self.charge(len(spec.get("instructions") or ""), path, problems)

    def charge(self, size: int, path: keys.Path, problems: keys.Problems) -> None:
        self.size += size
        if self.size > 2 * sizes.MACHINE_BYTES:
            fault = "with what it extends and holds, the machine is larger than the limit of 1 MiB."
            self.give_up(path, fault, problems)

    def give_up(self, path: keys.Path, message: str, problems: keys.Problems) -> NoReturn:
        """Stop at a fault past which there may be no end to the reading."""
        problems.add(path, message)
        raise MachineError(dict.fromkeys(self.found))


def _folder_of(node: Node) -> Path:
    return Path(node.file).parent if node.file else Path()


def _locate(source: str | os.PathLike[str], folder: Path, where: str) -> Path:
    built_in = built_in_machines()
    if isinstance(source, str) and source in built_in:
        return built_in[source]
    name = os.fspath(source)
    path = folder / os.path.expanduser(name)  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    if name and os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a name that is too long)
        return path
    nearby = [file.name for pattern in ("*.yaml", "*.yml") for file in folder.glob(pattern)]
    advice = suggestion(name, [*built_in, *nearby])
    error = MachineError if where else MachineNotFound
    raise error([f"{where}{name[:200]!r} is neither a file nor a built-in machine. {advice}"])


def _read(path: Path, found: list[str]) -> Node:
    def sentence(fault: Unreadable) -> str:
        return f"{keys.place(str(path), fault.line)}the file {fault}."

    duplicates: list[Unreadable] = []
    try:
        text = read_text(path, sizes.MACHINE_BYTES)
        root = yaml_tree.parse(text, size=sizes.MACHINE_BYTES, depth=sizes.DEPTH, file=str(path), duplicates=duplicates)
        if not isinstance(root.content, dict):
            raise Unreadable("holds no mapping of keys; the shortest machine is `extends: standard`", root.line)
    except OSError as error:
        raise MachineError([f"{path}: cannot be read ({error.strerror}). Name a readable file."]) from None
    except Unreadable as fault:
        raise MachineError([*found, sentence(fault)]) from None
    found += map(sentence, duplicates)
    return root


def _from_mapping(source: Mapping[str, Any], classes: list[DataClass]) -> Node:
    """A type under `data` stands for its JSON Schema, and is added to `classes`."""
    left = sizes.MACHINE_BYTES

    def node(value: object, path: keys.Path) -> Node:
        nonlocal left
        if path[-1:] == ("data",) and (isinstance(value, type) or get_origin(value)):
            schema = node(_schema_of(value), path)
            classes.append(DataClass(_state_at(path), schema.value, value))
            return schema
        left -= 1 + (len(value) if isinstance(value, str) else 0)
        if left < 0 or len(path) > sizes.DEPTH:
            raise MachineError([f"The machine is past the limits of 1 MiB and {sizes.DEPTH} levels."])
        if isinstance(value, Mapping):
            # A mapping that came through PyYAML has True where its file had `on`.
            given = {"on" if key is True else str(key): part for key, part in value.items()}
            return Node({key: node(part, (*path, key)) for key, part in given.items()})
        if isinstance(value, list | tuple):
            return Node([node(item, (*path, "")) for item in value])
        if isinstance(value, str | os.PathLike):
            return Node(str(value), quoted=True)
        if isinstance(value, float):
            return Node(f"{value:.9f}".rstrip("0").rstrip("."))
        if value is None or (isinstance(value, int) and value.bit_length() < 300):
            return Node(dumps(value))
        raise MachineError([f"A machine is data only, and this one holds a {type(value).__name__}."])

    return node(source, ())


def _state_at(path: keys.Path) -> str:
    """The state that keys lead into: `REVIEW.style` for states, REVIEW, parallel, style, data."""
    rest = iter(path)
    return ".".join(next(rest, "") for key in rest if key in ("states", "parallel"))


def _schema_of(value: object) -> object:
    from phasegate.contract.typed import schema_of

    try:
        return schema_of(value)
    except ValueError as error:
        name = getattr(value, "__name__", value)
        raise MachineError([f"data: the type {name} has no JSON Schema ({error}). Change that field's type."]) from None


def _with_bases(root: Node, path: Path | None, found: list[str]) -> Node:
    """The machine laid over what it extends, over what that extends, and so on."""
    layers, seen = [root], {path.resolve(): path} if path else {}
    while isinstance(layers[-1].content, dict) and (base := layers[-1].content.get("extends")) and not base.is_null:
        where = f"{keys.place(base.file, base.line)}extends: "
        if not isinstance(base.content, str):
            raise MachineError([*found, f"{where}expected one built-in machine's name or one path."])
        path = _locate(base.content, _folder_of(base), where)
        if path.resolve() in seen:
            cycle = " -> ".join(map(str, [*seen.values(), path]))
            raise MachineError([*found, f"{where}this makes a cycle: {cycle}. Remove one `extends`."])
        seen[path.resolve()] = path
        layers.append(_read(path, found))
    return reduce(_merge, reversed(layers))


def _merge(base: Node | None, over: Node, under: str = "") -> Node:
    if base is None or not isinstance(base.content, dict) or not isinstance(over.content, dict):
        return over
    if under == "on" and over.content.keys() <= Code.__members__.keys():  # A cell is replaced whole, in any form.
        return Node(base.content | over.content, over.line, over.file)
    # A schema is replaced whole. Parts of two would describe something that nobody wrote.
    inherited = {key: node for key, node in base.content.items() if key != "data" or under in ("states", "parallel")}
    content = base.content | {key: _merge(inherited.get(key), node, key) for key, node in over.content.items()}
    for given, replaced in permutations(("instructions", "instructions_file")):
        if given in over.content and replaced not in over.content and not over.content[given].is_null:
            content.pop(replaced, None)
    return Node(content, over.line, over.file)
