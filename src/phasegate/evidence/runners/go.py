"""The events that `go test -json` prints, one to a line."""

import json
import re
from collections import defaultdict

from phasegate.evidence.cases import Case, Ending
from phasegate.text.phrases import one_line

FORM = re.compile(r'^\{.*"Action":"', re.MULTILINE)

# A test that started and never ended was cut off by a crash or a timeout.
_ENDINGS = {"run": Ending.FAILED, "fail": Ending.FAILED, "pass": Ending.PASSED, "skip": Ending.SKIPPED}


def cases(text: str) -> list[Case]:
    endings: dict[tuple[str, str], Ending] = {}
    printed: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for event in (json.loads(line) for line in text.split("\n") if line.startswith("{")):
        # A compiler's message names its package as `shop [shop.test]`.
        key = event.get("Package") or event.get("ImportPath", "").partition(" ")[0], event.get("Test", "")
        if ending := _ENDINGS.get(event["Action"]):
            endings[key] = ending
        elif not (line := event.get("Output", "")).lstrip().startswith(("=== ", "--- ")):
            printed[key].append(line)
    with_failures = {package for (package, test), ending in endings.items() if test and ending is Ending.FAILED}
    parents = {(package, test.rpartition("/")[0]) for (package, test), end in endings.items() if end is Ending.FAILED}
    found = []
    for (package, test), ending in endings.items():
        message = one_line("".join(printed[package, test]), 300) if ending is Ending.FAILED else ""
        if test:
            if ending is Ending.FAILED and not message:
                message = "A subtest failed." if (package, test) in parents else "It printed nothing."
            found.append(Case(package, test, ending, message))
        elif ending is Ending.FAILED and package not in with_failures:
            found.append(Case("", package, Ending.UNLOADED, message))
    return found
