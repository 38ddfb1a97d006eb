"""Redraw the pictures in the docs. It needs the `diagrams` and `ui` extras, playwright, and `chromium` on PATH.

The screenshots show a real driver at work on a backlog, with stand_in_agent.py in place of every agent.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import phasegate
from phasegate.views.diagram import diagram

HERE = Path(__file__).resolve().parent
AGENT = {"agent": "python3 stand_in_agent.py"}
MACHINE = {
    "extends": "standard",
    "backlog": {"verify": ["true"], "jobs": 2, "keep_going": True},
    "states": {
        "INIT": {"run": "true"},
        "WORK": AGENT,
        "TEST": AGENT,
        "DONE": {"manual": True, "instructions": "Read the change, and try it."},
    },
}
GOAL = "Add a CSV export (stand-in agents)"
TASKS = [
    {"id": "T1", "text": "Write the rows as CSV"},
    {"id": "T2", "text": "Quote awkward fields"},
    {"id": "T3", "text": "Export dates in local time"},
    {"id": "T4", "text": "Let users choose the columns"},
    {"id": "T5", "text": "Stream large exports", "needs": ["T1"]},
    {"id": "T6", "text": "Allow semicolons", "needs": ["T2"]},
    {"id": "T7", "text": "Filter by date", "needs": ["T3"]},
    {"id": "T8", "text": "Write the help text", "needs": ["T6"]},
]


def make_project(folder):
    folder.mkdir()
    (folder / "phasegate.yaml").write_text(json.dumps(MACHINE | {"name": "shop"}))
    (folder / "tasks.json").write_text(json.dumps(TASKS))
    shutil.copy(HERE / "stand_in_agent.py", folder)
    identity = ["-c", "user.name=phasegate", "-c", "user.email=phasegate@localhost", "-c", "commit.gpgsign=false"]
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Start"]):
        subprocess.run(["git", *command], cwd=folder, check=True)


@contextmanager
def running(folder, *arguments):
    command = [sys.executable, "-m", "phasegate", *arguments]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def a_night(tab, folder):
    """Bring the tab to a backlog with tasks in every column."""
    make_project(folder)
    start = ["run", "--id", "night", "--goal", GOAL, "--tasks-file", "tasks.json", "--wait"]
    with running(folder, *start), running(folder, "ui", "--no-open", "--json") as ui:
        tab.set_default_timeout(120_000)
        tab.goto(json.loads(ui.stdout.readline())["url"])
        tab.get_by_role("link", name="night").click()
        tab.get_by_label("night/T3 is ESCALATED").wait_for()
        tab.get_by_label("night/T4 waits").wait_for()
        for approved, started in (("T1", "T5"), ("T2", "T6")):
            tab.get_by_label(f"night/{approved} waits").get_by_role("button", name="Approve").click()
            tab.get_by_label(f"The output of night/{started}").get_by_text("pytest").wait_for()
        tab.reload()
        yield


def shoot(tab, last, name):
    """From the top of the page to the end of `last`, in the same font wherever it is redrawn."""
    tab.evaluate("document.body.style.fontFamily = 'Liberation Sans, Arial'; scrollTo(0, 0)")
    box = tab.locator(last).bounding_box()
    top = {"x": 0, "y": 0, "width": tab.viewport_size["width"], "height": box["y"] + box["height"] + 16}
    tab.screenshot(path=HERE / name, full_page=True, clip=top)


def main():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or sys.exit("The screenshots need `chromium` on PATH.")
    (HERE / "standard.svg").write_text(diagram(phasegate.load_machine("standard"), format="svg"), encoding="utf-8")
    for name in ("three-reviewers", "epics"):
        example = phasegate.load_machine(HERE.parent / "examples" / name / "phasegate.yaml")
        (HERE / f"{name}.svg").write_text(diagram(example, format="svg"), encoding="utf-8")
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as scratch:
        browser = playwright.chromium.launch(executable_path=chromium)
        tab = browser.new_page(viewport={"width": 1200, "height": 900}, reduced_motion="reduce")
        folder = Path(scratch, "shop")
        with a_night(tab, folder):
            tab.get_by_label("night/T4 waits").get_by_text("The change:").click()
            tab.locator(".card .patch").wait_for()
            shoot(tab, "#board", "dashboard.png")
            with running(folder, "view", "night/T3", "-o", "-") as view:
                page = view.stdout.read().decode().replace(scratch, "~")
        tab.goto("about:blank")
        tab.set_content(page)
        shoot(tab, "#path figure", "run-page.png")


if __name__ == "__main__":
    main()
