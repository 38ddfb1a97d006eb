"""Find a report's tests in the text of a file, so that a test file is known whatever it is called.

A report's word is not enough. It names a module for its doctests or for a linter's check, some runners name no file,
and tests may stand beside the code that they test.
"""

import re
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from phasegate.evidence.runners.scripts import is_script

_DEFINITION = re.compile(
    r"^(?P<marks>(?:@.*\n(?:[ \t)\]].*\n)*)*)(?:async def|def|class) (?P<name>\w+).*(?:\n(?:[ \t)#\r].*|$))*",
    re.MULTILINE,
)
"""A function or a class at the top level of a Python module."""
_NAMED_FOR_TESTS = re.compile(r"(?<![a-z])(?:(?:unit)?test|(?:spec|check)s?(?![a-z]))|Test")
_CALL = re.compile(r"""^[ \t]*(?:await )?(?:describe|suite|it|test)\b[.\w]*[(`]\s*(?:(["'`])(.+?)\1)?""", re.MULTILINE)
_EXPORT = re.compile(r"^(?:export\b|module\.exports\b|exports\.)|\bimport\.meta\.vitest\b", re.MULTILINE)


class Held(NamedTuple):
    text: str = ""
    """The part of the file that is tests. Empty if it holds none."""
    is_beside_code: bool = False


def finder_for(path: str) -> Callable[[str, str, Sequence[str], Sequence[str]], Held] | None:
    """It takes a file's path and text, a report's ids, and the files that the report could not collect."""
    return _in_python if path.endswith(".py") else _in_script if is_script(path) else None


def _in_python(path: str, text: str, tests: Sequence[str], unloaded: Sequence[str]) -> Held:
    """An id is `package.module::function` or `package.module.Class::method`. A doctest's has a dotted name."""
    module = PurePosixPath(path).stem
    form = re.compile(rf"(?:[^:]*\.)?{re.escape(module)}(?:\.(\w+)[.\w]*)?::(\w+)(?:\[|$)")
    names = {found[1] or found[2] for found in map(form.match, tests) if found}
    is_unloaded = any(module in re.split(r"[./]", file) for file in unloaded)
    own, has_others = [], False
    for found in _DEFINITION.finditer(text):
        name = found["name"]
        looks_like_one = name.lower().startswith("test") or "TestCase" in found[0].partition(":")[0]
        if name in names or (looks_like_one and is_unloaded):
            own.append(found[0])
        elif not (looks_like_one or name.startswith("_") or "fixture" in found["marks"]):
            has_others = True
    return Held("\n".join(own), has_others and not _NAMED_FOR_TESTS.search(path))


def _in_script(path: str, text: str, tests: Sequence[str], unloaded: Sequence[str]) -> Held:
    """Where the report names no file, one of its titles must be in this one."""
    files = {test.partition("::")[0] for test in tests}.union(unloaded)
    is_named = any(f"/{path}".endswith(f"/{file}") for file in files)
    calls, ids = list(_CALL.finditer(text)), "\n".join(tests)
    if not (is_named or any(call[2] and call[2] in ids for call in calls)):
        return Held()
    is_beside_code = bool(_EXPORT.search(text))
    return Held(text[calls[0].start() :] if calls and is_beside_code else text, is_beside_code)
