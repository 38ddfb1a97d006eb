"""A person follows a backlog in headless Chromium, while a real driver works on it with a stand-in agent."""

import json

import pytest

from backlogs import NO_SETTINGS, subjects
from repositories import repository
from support import sample

AGENT = """
case "$PHASEGATE_TASK" in *dates*) grep -q "Use UTC." "$PHASEGATE_PROMPT" || exec cat missing.json;; esac
echo "Writing $PHASEGATE_TASK" >&2
case "$PHASEGATE_TASK" in *rows*) until [ -f "$GO" ]; do sleep 0.05; done;; esac
echo "$PHASEGATE_TASK" > "${PHASEGATE_RUN##*/}.txt"
cat success.json
"""
MACHINE = {
    "extends": "standard",
    "backlog": {"verify": ["true"], "jobs": 2, "keep_going": True},
    "notify": "cat >> told",
    "states": {"INIT": {"run": "true"}, "WORK": {"agent": AGENT}, "TEST": {"run": "true"}, "DONE": {"manual": True}},
}
TASKS = [
    {"id": "T1", "text": "Export the rows"},
    {"id": "T2", "text": "Export the dates"},
    {"id": "T3", "text": "Write the help", "needs": ["T2"]},
]


@pytest.fixture
def driver(here, background):
    files = {"phasegate.yaml": MACHINE, "tasks.json": TASKS, "success.json": sample("SUCCESS")}
    files["missing.json"] = sample("MISSING", missing=["the users' time zone"])
    repository(here, {name: json.dumps(data) for name, data in files.items()})
    environment = NO_SETTINGS | {"GO": str(here / "go")}
    return background("run", "--id", "night", "--tasks-file", "tasks.json", "--wait", env=environment)


def tab_to(target):
    """Press Tab until it has the focus."""
    target.wait_for()
    for _ in range(60):
        target.page.keyboard.press("Tab")
        if target.evaluate("target => target === document.activeElement"):
            return target.page.keyboard
    pytest.fail("The keyboard does not reach it.")


def column(tab, title):
    return tab.get_by_role("group", name=title)


def brightness(tab):
    return tab.evaluate("Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])")


def test_a_person_resumes_one_task_approves_another_and_the_run_finishes(driver, visit, here):
    desk = visit(color_scheme="light")
    desk.get_by_role("heading", name="1 run needs you").wait_for()  # The list names a task before it has stopped.
    desk.get_by_text("Export the dates").wait_for()
    assert (desk.inner_text("h1"), desk.title()) == ("1 run needs you", "(1) Runs · phasegate")
    tab_to(desk.get_by_role("link", name="night")).press("Enter")
    stopped = desk.get_by_label("night/T2 is HALTED")
    assert "the users' time zone" in stopped.inner_text()
    column(desk, "To do").get_by_text("blocked").wait_for()
    desk.get_by_label("The output of night/T1").get_by_text("Writing Export the rows").wait_for()

    keyboard = tab_to(stopped.get_by_role("textbox"))
    keyboard.type("Use ")
    (here / "go").touch()
    desk.get_by_label("night/T1 waits for approval").wait_for()
    keyboard.type("UTC.")
    tab_to(stopped.get_by_role("button", name="Resume")).press("Enter")
    desk.get_by_label("night/T2 waits for approval").wait_for()

    phone = visit("run?id=night", width=360, color_scheme="dark", has_touch=True)
    assert brightness(phone) < 64 < 192 < brightness(desk)
    for task, text in (("T1", "Export the rows"), ("T2", "Export the dates"), ("T3", "Write the help")):
        card = phone.get_by_label(f"night/{task} waits for approval")
        card.get_by_text("The change").tap()
        assert card.locator(".added").inner_text() == f"+{text}"
        assert phone.evaluate("document.documentElement.scrollWidth <= innerWidth")
        card.get_by_role("button", name="Approve").tap()
        column(phone, "Done").get_by_text(text).wait_for()

    assert driver.wait(60) == 0
    desk.locator("#report").get_by_text("merge phasegate/night").wait_for()
    assert subjects(here) == [task["text"] for task in TASKS]
    told = [(notice["event"], notice["run"]) for notice in map(json.loads, (here / "told").read_text().splitlines())]
    waits = [("waiting", f"night/T{number}") for number in (1, 2, 3)]
    assert [notice for notice in told if notice != ("stopped", "night")] == [
        ("stopped", "night/T2"),
        *waits,
        ("completed", "night"),
    ]
