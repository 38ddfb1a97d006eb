"""Read the report that a test command wrote to PHASEGATE_JUNIT. The code under test could have written anything."""

import json
from pathlib import Path
from xml.etree.ElementTree import ParseError

from phasegate.evidence.cases import BadReport, Case
from phasegate.evidence.runners import cargo, go, jest, xml
from phasegate.text.phrases import one_line, printable

MOST_BYTES = 256 * 2**20


def read_report(path: Path) -> list[Case]:
    """The cases in a file, or in the `.xml` files of a folder. Read it while the tested files are still there."""
    files = [file for file in (sorted(path.rglob("*.xml")) if path.is_dir() else [path]) if file.is_file()]
    try:
        size = sum(file.stat().st_size for file in files)
        if not size:
            raise BadReport("The command wrote no test report to the path in PHASEGATE_JUNIT.")
        if size > MOST_BYTES:
            raise BadReport(f"The test report is larger than the limit of {MOST_BYTES // 2**20} MiB.")
        return [case for file in files for case in _cases(file.read_bytes())]
    except BadReport:
        raise
    except (OSError, ParseError, RecursionError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise BadReport(f"The test report cannot be read: {one_line(str(error))}.") from None


def _cases(data: bytes) -> list[Case]:
    # Runners write colour codes as they are, which XML forbids.
    text = printable(data.decode(json.detect_encoding(data), "replace")).lstrip()
    for runner in (xml, jest, go, cargo):
        if runner.FORM.search(text):
            cases: list[Case] = runner.cases(text)
            return cases
    raise BadReport(
        "The test report cannot be read: it is not JUnit XML, nor the output of `jest --json`, `go test -json` "
        "or `cargo test`."
    )
