"""Doctests and Rust's `#[cfg(test)]` modules stand among the code, so OLD cannot put them back. Their text is read."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from phasegate.evidence.objects import Change
from phasegate.evidence.test_side import Sides

_DOCTEST = re.compile(r"""^[ \t]*>>> .*(?:\n(?![ \t]*(?:$|\"\"\"|'''|```)).*)*""", re.MULTILINE)
_RUST_TESTS = re.compile(
    r"^([ \t]*)#\[(?:cfg\((?:all\()?test\b[^;{]*\bmod |(?:\w+::)?test\b)[^;{]*\{(?:[^\n]*\}\r?$|.*?^\1\})"
    r"|^[ \t]*//[/!] ```.*?//[/!] ```",
    re.MULTILINE | re.DOTALL,
)
"""A `#[cfg(test)]` module or a `#[test]` function, up to the brace that is indented as it is, or a doctest."""
_INLINE = {".rs": _RUST_TESTS} | dict.fromkeys((".py", ".rst", ".md", ".txt"), _DOCTEST)
_RUST_TEST = re.compile(
    r"^([ \t]*)(?:#\[[^\n]*\]\s*)+(?:async )?fn (\w+)\((?:[^\n]*\}$|.*?^\1\})", re.MULTILINE | re.DOTALL
)
_RUST_TOKEN = re.compile(
    r"""(?://|```)[^\n]*|b?r(#*)".*?"\1|b?"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|\w+|(?P<last_comma>,(?=\s*[)\]}]))|\S""",
    re.DOTALL,
)
"""A comment, a fence, a literal, a word, a comma that ends a list, or a sign."""


def renamed_tests(sides: Sides, changes: Sequence[Change]) -> dict[str, str]:
    """The new name of each Rust test that has changed in nothing else."""
    code = [change for change in changes if change.path.endswith(".rs") and not sides.is_test(change.path)]
    old = _rust_tests("\n".join(sides.text(change.old) for change in code))
    new = _rust_tests("\n".join(sides.text(change.new) for change in code))

    def unnamed(name: str, lines: list[str]) -> str:
        return "\n".join(lines).replace(f"fn {name}(", "fn(")

    come = {unnamed(name, lines): name for name, lines in new.items() if name not in old}
    gone = {unnamed(name, lines): name for name, lines in old.items() if name not in new}
    return {name: come[text] for text, name in gone.items() if text in come}


def lost_lines(sides: Sides, changes: Sequence[Change], renamed: Mapping[str, str]) -> Iterator[str]:
    """A line that only moves to another file is not lost, nor is the name of a test that is only `renamed`."""
    before, after = {}, Counter[str]()
    for change in changes:
        if pattern := _INLINE.get(PurePosixPath(change.path).suffix):
            after += _lines(pattern, sides.text(change.new))
            if not sides.is_test(change.path):
                text = re.sub(r"(?<=fn )\w+", lambda name: renamed.get(name[0], name[0]), sides.text(change.old))
                before[change.path] = _lines(pattern, text)
    for path, lines in before.items():
        if lost := lines - after:
            yield "\n".join([f"These lines of the tests inside {path} were changed or removed:", *lost])
        after -= lines


def _lines(pattern: re.Pattern[str], text: str) -> Counter[str]:
    split = _statements if pattern is _RUST_TESTS else str.splitlines
    return Counter(filter(None, (line.strip() for block in pattern.finditer(text) for line in split(block[0]))))


def _statements(rust: str) -> list[str]:
    """The code, one statement to a line and without comments, so that it reads the same however it is formatted."""
    is_doctest, lines, last = rust.lstrip().startswith("//"), [""], ""
    for match in _RUST_TOKEN.finditer(re.sub(r"(?m)^[ \t]*//[/!]", "", rust) if is_doctest else rust):
        if (token := match[0]).startswith("//") or match["last_comma"]:
            continue
        if token in (";", "}") or token.startswith("```"):
            lines += [token.strip(";"), ""]
        else:
            lines[-1] += f" {token}" if last == "," or re.fullmatch(r"\w\w", last[-1:] + token[0]) else token
            lines += [""] if token == "{" else []
        last = token
    return [line.strip() for line in lines if line]


def inserted_lines(sides: Sides, changes: Sequence[Change]) -> Iterator[str]:
    """A line such as `return;` can switch off the rest of an old test. An assertion, or a line at its end, cannot."""
    for change in changes:
        if change.path.endswith(".rs") and not sides.is_test(change.path):
            old, new = (_rust_tests(sides.text(entry)) for entry in (change.old, change.new))
            for name, before in old.items():
                lines = new.get(name, [])
                added = [line for line in lines if line not in before and not line.startswith("assert")]
                if added and lines[: len(before) - 1] != before[:-1]:
                    yield "\n".join([f"These lines were put into the test {name} in {change.path}:", *added])


def _rust_tests(text: str) -> dict[str, list[str]]:
    """The lines of each test function, with its attributes and without comments."""
    tests: dict[str, list[str]] = {}
    for test in _RUST_TEST.finditer("\n".join(block[0] for block in _RUST_TESTS.finditer(text))):
        tests.setdefault(test[2], []).extend(_statements(test[0]))
    return tests
