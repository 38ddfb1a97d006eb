"""Redraw the README's pictures. It needs the `diagrams` extra, playwright, and `chromium` on PATH.

No agent takes part: the run in the screenshot is made of the scripted stand-in replies below.
"""

import shutil
import sys
from pathlib import Path

import phasegate
from phasegate import Failure, Partial, Success
from phasegate.testing import FakeClock
from phasegate.views.advice import Commands
from phasegate.views.diagram import diagram
from phasegate.views.page import page

HERE = Path(__file__).parent
TASKS = ["Write the rows as CSV", "Export dates in the user's time zone", "Add the export to the help text"]
SLOW = {"status": "partial", "error_code": "slow-export", "message": "100,000 rows take 9 s.", "severity": "P3"}


def passed(summary, *checks, files=(), **fields):
    return Success(summary, files, checks, [], **fields)


def failed(reason, remediation):
    return Failure(reason, ["pytest tests/test_export.py"], ["test_dst_change: expected 03:30, got 02:30"], remediation)


REPLIES = [
    passed("The repository is clean and the tests pass.", "pytest: 41 passed"),
    Partial(["the writer"], ["quoting", "large files"], 35, "Ran out of context."),
    Partial(["quoting"], ["large files"], 70, "Streaming needs its own pass."),
    passed("Rows are streamed as CSV.", files=["src/export.py"]),
    passed("The export tests pass.", "pytest: 47 passed", errors=[SLOW]),
    passed("The export does all that was asked.", "Opened a sample in a spreadsheet"),
    passed("Dates are exported in local time.", "ruff: clean", files=["src/dates.py"]),
    passed("Added the user's UTC offset to each date.", files=["src/export.py"]),
    failed("One test fails on the day that the clocks change.", "Take the offset for each date, not today's."),
    passed("The offset is now looked up for each date.", files=["src/export.py"]),
    failed("The same test fails: the time is an hour early.", "Convert with the zone, not with an offset."),
    passed("Dates are converted with zoneinfo.", files=["src/export.py"]),
    failed("The same test fails, and its fixture has no zone.", "Decide which zone a date with none is in."),
]


def files_exist(step, claim):
    """A stand-in for `verify_deliverables`."""
    return "The deliverable `src/dates.py` does not exist." if "src/dates.py" in claim.deliverables else None


def escalated_run():
    clock = FakeClock()
    run = phasegate.Run.start(
        phasegate.load_machine("standard"),
        id="csv-export",
        goal="Add a CSV export (a scripted example)",
        tasks=TASKS,
        checks={"WORK": files_exist},
        clock=clock,
    )
    for reply in REPLIES:
        clock.advance(252 if run.state == "WORK" else 38)
        run.report(reply)
    return run


def main():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or sys.exit("The screenshot needs `chromium` on PATH.")
    run = escalated_run()
    (HERE / "standard.svg").write_text(diagram(run.machine, format="svg"), encoding="utf-8")
    for name in ("three-reviewers", "epics"):
        example = phasegate.load_machine(HERE.parent / "examples" / name / "phasegate.yaml")
        (HERE / f"{name}.svg").write_text(diagram(example, format="svg"), encoding="utf-8")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        tab = browser.new_page(viewport={"width": 1100, "height": 800})
        tab.set_content(page(run, Commands(run.id)))
        figure = tab.locator("#path figure").bounding_box()
        top = {"x": 0, "y": 0, "width": 1100, "height": figure["y"] + figure["height"]}
        tab.screenshot(path=HERE / "run-page.png", full_page=True, clip=top)


if __name__ == "__main__":
    main()
