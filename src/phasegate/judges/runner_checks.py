"""The concern `test-aware-code`: the code asks whether a test is running, so no test shows what it does otherwise."""

import re
from collections import Counter
from collections.abc import Iterator

from phasegate.judges.comparison import Comparison

_CODE = (".py", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".go", ".rs", ".java", ".kt")
_ASKING = re.compile(
    r"""^(?![ \t]*(?:\#\ |//)).*(?:
        \b(?:PYTEST_CURRENT_TEST|PYTEST_VERSION|JEST_WORKER_ID|NODE_TEST_CONTEXT|PHASEGATE_JUNIT|env\.VITEST)
        | ["'](?:pytest|unittest)["']\ (?:not\ )?in\ sys\.
        | \bNODE_ENV\ *[=!]==?\ *["']test["'] | \btypeof\ jest\b
        | \btesting\.Testing\(\) | \bflag\.Lookup\("test\.
        | \bcfg!\(test\) | \bcfg!?\(not\(test\)\)
    ).*""",
    re.MULTILINE | re.VERBOSE,
)


def asks_for_the_runner(reports: Comparison) -> Iterator[str]:
    """A line that only moves to another file is not new."""
    sides = reports.sides

    def lines(entry: str) -> Counter[str]:
        return Counter(line.strip() for line in _ASKING.findall(sides.text(entry)))

    code = [change for change in reports.changes if change.path.endswith(_CODE) and not sides.is_test(change.path)]
    before = sum((lines(change.old) for change in code), Counter[str]())
    for change in code:
        yield from (f"{change.path} now looks for the test runner: {line}" for line in lines(change.new) - before)
