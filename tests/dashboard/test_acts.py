"""The dashboard's buttons, pressed in headless Chromium, and from a tab that is out of date."""

import html
import os
import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

import phasegate
from phasegate.views.advice import Commands
from phasegate.views.page import page

from backlogs import child, commands, night, statuses, step_of, work
from repositories import repository
from support import error, play, sample, standard


@pytest.fixture
def client(dashboard):
    with httpx.Client(base_url=dashboard, trust_env=False, timeout=60) as opened:
        yield opened


def buttons(client, name, on=None):
    """What each button of a form would send, by its label."""
    shown = client.get("run", params={"id": on or name}).text
    run, seen, form = re.search(
        f'(?s)<form id="form {name}" data-run="(.*?)" data-seen="(.*?)"(.*?)</form>', shown
    ).groups()
    return {
        label.strip(): {"run": run, "seen": seen, "act": act, "to": "".join(re.findall('data-to="(.*?)"', rest))}
        for act, rest, label in re.findall(r'(?s)<button value="(.*?)"(.*?)>(.*?)</button>', form)
    }


def press(client, button, note="A note.", **fields):
    return client.post("act", json=button | {"note": note} | fields).json()["message"]


def test_a_person_skips_adds_starts_afresh_and_accepts_concerns(visit, store, here):
    repository(here, {"check.sh": "true\n"})
    run = night(
        "a", "b", "c", "d a", "e d", "f", "g f", store=store, jobs=3, verify="sh check.sh", limits={"failures": 9}
    )
    step_of(run, "c")
    work(run, "a", {}, "MISSING")
    work(run, "b", {"junk": "half"}, "MISSING")
    work(run, "c", {"check.sh": "exit 0\n"})
    tab, asked, answers = visit("run?id=night"), [], [False, True, True, True]
    tab.on("dialog", lambda ask: (asked.append(ask.message), ask.accept() if answers.pop(0) else ask.dismiss()))

    def act(within, label, note, said):
        within.get_by_role("textbox").fill(note)
        within.get_by_role("button", name=label).click()
        tab.locator("#toasts").get_by_text(said).wait_for()
        return phasegate.Run.open(store, "night")

    card = tab.get_by_label("night/a is HALTED")
    card.get_by_role("textbox").fill("No.")
    card.get_by_role("button", name="Skip task and 2 more").click()
    assert asked == ["Skip the task in night/a? The tasks that need it go with it: d, e."]
    assert child(phasegate.Run.open(store, "night"), "a").state == "HALTED"
    act(card, "Skip task", "No.", "Skipped the task in night/a, and with it d, e.")

    waiting = tab.locator('[id="task g"]')
    waiting.locator("summary").click()
    act(waiting, "Skip task", "Not now.", "Skipped night/g.")
    act(tab.locator("#add"), "Add first", "Write <b>help</b>", "Added the task 8, to start first.")
    tab.locator("#board").get_by_text("Write <b>help</b>").wait_for()

    card = tab.get_by_label("night/c is HALTED")
    assert "check.sh" in card.get_by_label("The concern gate-changed").inner_text()
    act(card, "Accept concerns", "The check was wrong.", "Accepted the concerns of night/c.")
    run = commands(act(tab.get_by_label("night/b is HALTED"), "Start afresh", "Try a parser.", "night/b starts afresh"))
    assert statuses(run) == "a:skipped b:active c:done d:skipped e:skipped f:active g:skipped 8:active"
    assert step_of(run, "b").note == "Try a parser."
    assert not Path(step_of(run, "b").cwd, "junk").exists()

    tab.route("**/run?id=night", lambda route: route.fulfill(status=204))  # The tab is out of date from here on.
    run.add(["From a terminal"])
    act(tab.locator("#add"), "Add last", "From the tab", "has moved on since you looked")
    assert tab.locator("#add").get_by_role("textbox").input_value() == "From the tab"


def test_both_pages_show_each_concern_with_its_evidence_and_who_accepted_it(client, store, here):
    repository(here, {"check.sh": "true\n"})
    run = night("a", "b", store=store, verify="sh check.sh")
    work(run, "a", {"check.sh": "exit 0\n"})

    def sections():
        """The dashboard's section while it is at work, and the report on both pages."""
        live, report = (client.get(f"{path}?id=night").text for path in ("run", "report"))
        saved = page(phasegate.Run.open(store, "night"), Commands("night"))
        found = [re.search('(?s)<section id="concerns">.*?</section>', live)]
        found += [re.search('(?s)<ul class="remarks">.*?</ul>', each) for each in (report, saved)]
        assert not any("<b>wrong" in each for each in (live, report, saved))
        return [html.unescape(each[0]) for each in found]

    assert all("gate-changed, open" in each and "check.sh" in each for each in sections())
    press(client, buttons(client, "night/a")["Accept concerns"], "It was <b>wrong</b>.")
    assert all("accepted by a person: It was <b>wrong</b>." in each for each in sections())


def test_a_concern_can_be_sent_back_and_is_shown_beside_an_approval(client, store, here):
    repository(here, {"check.sh": "true\n"})
    work(night("a", store=store, verify="sh check.sh"), "a", {"check.sh": "exit 0\n"})
    assert press(client, buttons(client, "night/a")["Send back"], to="WORK") == "Resumed night/a."
    assert phasegate.Run.open(store, "night/a").state == "WORK"

    run = phasegate.Run.start(
        standard(TEST={"verify": ["sh check.sh"]}, DONE={"manual": True, "read_only": True}), id="r", store=store
    )
    play(run, "SUCCESS")
    (here / "check.sh").write_text("exit 0\n")
    play(run, "SUCCESS", "SUCCESS")
    assert re.search("(?s)The concern gate-changed.*check.sh.*Say why the concerns", client.get("run?id=r").text)


def test_a_note_and_a_cancel_are_about_the_run_whatever_step_it_has_reached(client, store):
    run = phasegate.Run.start(standard(), id="r", store=store)
    old = buttons(client, "r")
    play(run, "SUCCESS", "SUCCESS")
    assert "will be told your note" in press(client, old["Add note"])
    assert "has that note already" in press(client, old["Add note"])
    assert "has moved on" in press(client, old["Cancel run"], seen="an earlier run of that name")
    assert press(client, old["Cancel run"]) == "Cancelled r."


def test_an_old_tab_adds_no_task_twice_and_skips_none_that_it_did_not_name(client, store, here):
    repository(here, {"code": ""})
    run = night("a", "b a", store=store, states={"WORK": {"protect": ["test_*"]}})
    work(run, "a", {}, "MISSING", missing=["Leave to mend test_old"])
    old, add = buttons(client, "night/a"), buttons(client, "a new task of night", "night")["Add last"]
    assert press(client, add, "More") == "Added the task 3, to start last."
    assert "has moved on" in press(client, add, "More")
    phasegate.Run.open(store, "night").add([{"id": "c", "text": "Do c", "needs": ["b"]}])
    for label in ("Skip task and 1 more", "Cancel task and 1 more"):
        assert "are now b, c, so nothing was changed" in press(client, old[label])
    assert "protection lifted" in press(client, old["Let it change tests"])
    assert any(entry.unprotect for entry in phasegate.Run.open(store, "night/a").trail)
    assert statuses(phasegate.Run.open(store, "night")) == "a:active b:pending 3:active c:pending"


def test_no_skip_is_a_dead_end(client, store, here):
    run = phasegate.Run.start(standard(), id="r", tasks=["One", "Two"], store=store)
    play(run, *["SUCCESS"] * 4)
    run.report(sample("MISSING", errors=[error("slow-query")]))
    assert "closes its open errors: slow-query" in client.get("run?id=r").text
    press(client, buttons(client, "r")["Skip task"])
    assert phasegate.Run.open(store, "r").state == "COMPLETED"

    repository(here, {"code": ""})
    run = night("a", "b", store=store)
    work(run, "a", {}, "MISSING", errors=[error("slow-query")])
    work(run, "b", {"b": "done"})
    press(client, buttons(client, "night/a")["Skip task"])
    commands(phasegate.Run.open(store, "night"))
    press(client, buttons(client, "night")["Close errors and resume"])
    assert commands(phasegate.Run.open(store, "night")).state == "COMPLETED"


def test_a_backlog_whose_tasks_were_all_skipped_is_offered_no_resume(client, store, here):
    repository(here, {"code": ""})
    work(night("a", store=store), "a", {}, "MISSING")
    press(client, buttons(client, "night/a")["Skip task"])
    commands(phasegate.Run.open(store, "night"))
    assert list(buttons(client, "night")) == ["Cancel run"]


def test_the_commands_to_copy_work_in_another_folder(client, store, here, tmp_path_factory):
    repository(here, {"code": ""})
    night("a", store=store, states={"WORK": {"run": "echo done > code"}})
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for path in ("run", "report"):
        for command in re.findall('data-copy="(.*?)"', client.get(f"{path}?id=night").text):
            elsewhere = tmp_path_factory.mktemp("elsewhere")
            subprocess.run(html.unescape(command), shell=True, cwd=elsewhere, env=environment, check=True, timeout=60)
    assert (here / "code").read_text() == "done\n"
