"""The Approve button, in headless Chromium."""

import phasegate

from repositories import repository, write
from support import sample, standard


def waiting(store, **done):
    machine = standard(TEST={"run": "true", "read_only": True}, INIT={"run": "true"}, DONE={"manual": True, **done})
    run = phasegate.Run.start(machine, id="r", goal="Tidy.", store=store)
    return phasegate.drive(run, {"WORK": lambda _: sample("SUCCESS")})


def test_checks_show_in_every_tab_and_a_refusal_gives_its_cause(visit, store, here):
    repository(here, {"code": "old\n", ".gitignore": "go\n"})
    waiting(store, verify=["until [ -f go ]; do sleep 0.05; done; echo '<b>not' signed; false"])
    tab, other = visit("run?id=r"), visit("run?id=r")
    try:
        tab.get_by_role("button", name="Approve").click()
        for page in (tab, other):
            page.get_by_text("An approval's checks are running.").wait_for()
            assert page.get_by_role("button", name="Approve").is_disabled()
            assert page.get_by_role("button", name="Send back").is_disabled()
    finally:
        write(here, {"go": ""})
    said = tab.locator("#toasts .red").inner_text()
    assert (said.startswith("Your approval did not stand."), "<b>not signed" in said) == (True, True)
    other.get_by_text("An approval's checks are running.").wait_for(state="detached")


def test_data_is_asked_for_and_edited_files_are_not_approved(visit, store, here):
    repository(here, {"code": "old\n"})
    waiting(store, data={"type": "object", "required": ["size"], "properties": {"size": {"type": "integer"}}})
    tab = visit("run?id=r")

    def approve(data, told):
        tab.get_by_label("The data, as JSON").fill(data)
        tab.get_by_role("button", name="Approve").click()
        return tab.locator("#toasts").get_by_text(told).get_attribute("class")

    assert "asked again" not in tab.get_by_label("r waits for approval").inner_text()
    assert "red" in approve("{size", "not JSON")
    assert "red" in approve('{"size": "big"}', "`data.size` must be a whole number")
    assert phasegate.Run.open(store, "r").metrics.retries == 0
    write(here, {"code": "mine\n"})
    assert "red" in approve('{"size": 2}', "Files changed while DONE waited for approval: code.")
    tab.get_by_label("r is in TEST").wait_for()
    phasegate.drive(phasegate.Run.open(store, "r"), {"WORK": lambda _: sample("MISSING")})
    assert (
        "asked again, since files changed while it waited: code."
        in tab.get_by_label("r waits for approval").inner_text()
    )
    assert approve('{"size": 2}', "Approved r.") == "green"
    approved = [entry.outcome.data for entry in phasegate.Run.open(store, "r").trail if entry.by and entry.outcome]
    assert approved == [{"size": 2}]
