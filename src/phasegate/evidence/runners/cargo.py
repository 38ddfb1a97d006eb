"""What `cargo test` prints, with its standard error."""

import re
from collections.abc import Iterator

from phasegate.evidence.cases import BadReport, Case, Ending
from phasegate.text.phrases import one_line

FORM = re.compile(r"^running \d+ tests?$|^error: could not compile `", re.MULTILINE)

_TARGET = re.compile(r"^ *(?:Running .*[/\\]([\w-]+)-[0-9a-f]+(?:\.exe)?\)|Doc-tests (\S+))$", re.MULTILINE)
_LISTING = re.compile(
    r"^running (\d+) tests?$(.*?)(?:^failures:$|^successes:$|^test result: |\Z)", re.MULTILINE | re.DOTALL
)
"""It ends before what the tests printed, which could look like more of it."""
_TEST = re.compile(r"^test (.+?)(?: - should panic)? \.\.\. (ok|FAILED|ignored)\b", re.MULTILINE)
_UNBUILT = re.compile(r'^error: could not compile `([^`]+)`(?: \(\w+ "([^"]+)")?', re.MULTILINE)
_ENDINGS = {"ok": Ending.PASSED, "FAILED": Ending.FAILED, "ignored": Ending.SKIPPED}


def cases(text: str) -> list[Case]:
    before, *targets = _TARGET.split(text)
    cause = re.search(r"^error.*", before, re.MULTILINE)
    found = [
        Case("", (target or crate).replace("-", "_"), Ending.UNLOADED, one_line(cause[0] if cause else "", 300))
        for crate, target in _UNBUILT.findall(before)
    ]
    found += _tests("", before)  # Without standard error, no target is named.
    for program, documented, printed in zip(targets[::3], targets[1::3], targets[2::3], strict=True):
        found += _tests((program or documented).replace("-", "_"), printed)
    return found


def _tests(target: str, printed: str) -> Iterator[Case]:
    for count, listing in _LISTING.findall(printed):
        tests, has_ended = _TEST.findall(listing), "\ntest result: " in printed
        if has_ended and int(count) and not tests:
            raise BadReport("The report of `cargo test` does not name its tests. Run it without `--quiet`.")
        for name, word in tests:
            start = printed.find(f"\n---- {name} stdout ----\n") if word == "FAILED" else -1
            message = printed[start : start + 2_000].partition(" stdout ----")[2] if start >= 0 else ""
            yield Case(target, name, _ENDINGS[word], one_line(message.partition("\n---- ")[0], 300))
        if not has_ended:
            yield Case("", target, Ending.UNLOADED, "It ended before its tests had.")
