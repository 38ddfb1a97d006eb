"""The concern `gate-changed`: the work changed something that a gate's command reaches.

The command is followed through the files as they were before the task: into the scripts that it runs, its package
scripts and make targets, and its tools' settings. That is a reading of words, so a path that is computed is known
only by its end.
"""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatch

from attrs import Factory, define

from phasegate.definition.machine import shown
from phasegate.evidence.objects import Change
from phasegate.judges.file_concern import FileConcern
from phasegate.judges.watcher import Watcher

_INTERPRETER = re.compile(r"(ba|da|z)?sh|python[\d.]*|node|tsx|ruby|perl|source|\.")
_COMPUTED = re.compile(r"""(?:\$\w+|[)}])["']?/(?:\.\.?/)*([\w./*-]+)|([\w./-]*\*[\w./*-]*\.sh)\b""")
"""What is known of a path such as `$ROOT/check.sh` or `checks/*.sh`."""
_PACKAGE_MANAGERS = {"npm", "pnpm", "yarn", "bun"}
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_SETTINGS = {
    "ruff": ("ruff.toml", ".ruff.toml"),
    "mypy": ("mypy.ini", ".mypy.ini"),
    "pyright": ("pyrightconfig.json",),
    "flake8": (".flake8",),
    "pylint": (".pylintrc", "pylintrc"),
    "black": (),
    "coverage": (".coveragerc",),
    "tox": ("tox.ini", "tox.toml"),
    "nox": ("noxfile.py",),
    "pre-commit": (".pre-commit-config.yaml",),
    "just": ("[jJ]ustfile",),
    "eslint": ("eslint.config.*", ".eslintrc*", ".eslintignore"),
    "prettier": ("prettier.config.*", ".prettierrc*", ".prettierignore"),
    "biome": ("biome.json*",),
    "tsc": ("tsconfig*.json",),
    "npm": (".npmrc",),
    "golangci-lint": (".golangci.*",),
    "cargo": (".cargo/config*", "clippy.toml", ".clippy.toml"),
}
"""Each tool's own files. Its table in `pyproject.toml` counts too."""
_TEST_SETTINGS = {
    "pytest": ("pytest.ini", ".pytest.ini", "pytest.toml"),
    "jest": ("jest.config.*",),
    "vitest": ("vitest.config.*",),
    "mocha": (".mocharc.*",),
}
"""These count only without `keep_tests`, which runs the old tests with their old settings."""


class GateChanged(FileConcern):
    name = "gate-changed"

    def evidence(self, watcher: Watcher, changes: list[Change]) -> Iterator[str]:
        machine, clone = watcher.context.machine, watcher.context.clone
        top, states = clone.subfolder if clone else "", list(machine.every_state())
        commands = [(command, "") for command in (machine.backlog.verify if machine.backlog else ())]
        for path, state in states:
            is_gate = state.read_only or state.keep_tests or path.partition(".")[0] in machine.gates
            own = [state.command] if state.command and state.kind == "run" and is_gate else []
            commands += [(command, state.cwd or "") for command in (*own, *state.verify)]
        tools, by_path = _SETTINGS | _TEST_SETTINGS, {change.path: change for change in changes}
        if any(state.keep_tests for _, state in states):
            # That judges the tests. A shell script among them may be another gate's, which it does not run.
            is_test = watcher.sides.is_test
            tools, by_path = _SETTINGS, {p: change for p, change in by_path.items() if _is_shell(p) or not is_test(p)}
        reach = _Reach(watcher, by_path, tools)
        for command, folder in commands if changes else ():
            for what in reach.changed(shown(command), posixpath.join(top, folder)):
                yield f"{what} changed, and the gate `{shown(command)}` depends on it."


@define
class _Reach:
    watcher: Watcher
    changes: dict[str, Change]
    tools: dict[str, tuple[str, ...]]
    _followed: set[tuple[str, str]] = Factory(set)

    def changed(self, command: str, folder: str) -> Iterator[str]:
        """Each changed thing that these lines of shell reach from the folder."""
        if (command, folder) in self._followed:
            return
        self._followed.add((command, folder))
        for end in (after or glob.removeprefix("./") for after, glob in _COMPUTED.findall(command)):
            fitting = (change for path, change in self.changes.items() if fnmatch(f"/{path}", f"*/{end}"))
            yield from (f"The script {change.path}" for change in fitting if _is_program(change))
        for simple in re.split(r"[;&|\n()]+", command):
            words = [word.strip("\"'@") for word in simple.split() if not re.match(r"-|\w+=|!$", word)]
            if words[:1] == ["cd"] and words[1:]:
                folder = posixpath.join(folder, words[1])
            for at, word in enumerate(words):
                program, rest = posixpath.basename(word), words[at + 1 :]
                is_run = _INTERPRETER.fullmatch(posixpath.basename(words[at - 1])) if at else "/" in word
                if is_run or word.startswith("./"):
                    yield from self._script(_path(folder, word), folder, is_run=bool(is_run))
                if program in _PACKAGE_MANAGERS:
                    yield from self._package_scripts(["test" if name == "t" else name for name in rest], folder)
                elif program in ("make", "MAKE"):
                    yield from self._make_targets(rest, folder)
                if program in self.tools:
                    yield from self._settings(program, folder)

    def _script(self, path: str, folder: str, *, is_run: bool) -> Iterator[str]:
        """A new file that is only an argument, as in `test -f ./notes.txt`, is what the gate looks for."""
        if (change := self.changes.get(path)) and (is_run or not change.is_new or _is_program(change)):
            yield f"The script {path}"
        elif _is_shell(path):
            yield from self.changed(self._before(path), folder)

    def _package_scripts(self, names: list[str], folder: str) -> Iterator[str]:
        path = _path(folder, "package.json")
        old, new = (_table(json.loads, text, "scripts") for text in (self._before(path), self._after(path)))
        for name in (prefix + name for name in names for prefix in ("pre", "", "post")):
            if old.get(name) != new.get(name):
                yield f"The script `{name}` in {path}"
            yield from self.changed(str(old.get(name, "")), folder)

    def _make_targets(self, names: list[str], folder: str) -> Iterator[str]:
        paths = [_path(folder, name) for name in _MAKEFILES]
        old, new = (_rules(next(filter(None, map(read, paths)), "")) for read in (self._before, self._after))
        wanted = ["", *(names or [name for name in old | new if name and not name.startswith(".")][:1])]
        for name in wanted:  # It grows by each target's prerequisites.
            if old.get(name) != new.get(name):
                yield f"The make target `{name}`" if name else "A variable or an include of the makefile"
            needs, _, recipe = old.get(name, "").partition("\n")
            wanted += [need for need in needs.split() if need not in wanted]
            yield from self.changed(recipe, folder)

    def _settings(self, tool: str, folder: str) -> Iterator[str]:
        patterns = [_path(folder, name) for name in self.tools[tool]]
        yield from (path for path in self.changes if any(fnmatch(path, pattern) for pattern in patterns))
        if (path := _path(folder, "pyproject.toml")) in self.changes:
            old, new = (_table(tomllib.loads, text, "tool") for text in (self._before(path), self._after(path)))
            if old.get(tool) != new.get(tool):
                yield f"[tool.{tool}] in {path}"

    def _before(self, path: str) -> str:
        return self.watcher.trees.objects.text(self.watcher.files.start, path)

    def _after(self, path: str) -> str:
        return self.watcher.trees.objects.text(self.watcher.tree, path)


def _is_shell(path: str) -> bool:
    return posixpath.splitext(path)[1] in (".sh", "")


def _is_program(change: Change) -> bool:
    return change.path.endswith(".sh") or change.new.startswith("100755")


def _path(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))


def _table(parse: Callable[[str], object], text: str, key: str) -> dict[str, object]:
    with suppress(ValueError, RecursionError):
        if isinstance(whole := parse(text), dict) and isinstance(table := whole.get(key), dict):
            return table
    return {}


def _rules(makefile: str) -> dict[str, str]:
    """Each target's prerequisites and then its recipe. The lines outside any rule are under the empty name."""
    rules, targets = {"": "\n"}, [""]
    for line in makefile.replace("\\\n", " ").splitlines():
        if not line.strip() or line.startswith("#"):
            continue
        text = line
        if rule := re.fullmatch(r"([^\t:=][^:=]*)::?(?![:=])(.*)", line):
            targets, text = rule[1].split(), rule[2].replace(";", "\n", 1)
        elif not line.startswith("\t"):
            targets = [""]
        for target in targets:
            rules[target] = f"{rules.get(target, '')}{text}\n"
    return rules
