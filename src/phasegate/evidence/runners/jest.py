"""What Jest writes with `--json`."""

import json
import re

from phasegate.evidence.cases import Case, Ending
from phasegate.evidence.runners.scripts import within_package
from phasegate.text.phrases import one_line

FORM = re.compile(r'\A\{\s*"num\w+Test')

_ENDINGS = {"passed": Ending.PASSED, "failed": Ending.FAILED}


def cases(text: str) -> list[Case]:
    found = []
    for suite in json.loads(text)["testResults"]:
        file, tests = within_package(suite["name"]), suite["assertionResults"]
        for test in tests:
            name, message = " > ".join([*test["ancestorTitles"], test["title"]]), "\n".join(test["failureMessages"])
            found.append(Case(file, name, _ENDINGS.get(test["status"], Ending.SKIPPED), one_line(message, 300)))
        if suite["status"] == "failed" and not any(test["status"] == "failed" for test in tests):
            found.append(Case("", file, Ending.UNLOADED, one_line(suite["message"], 300)))
    return found
