"""The dashboard in headless Chromium."""

import json
import re

import phasegate

from repositories import repository, write
from support import error, play, sample, standard

MARKUP = '</dd></pre></textarea>"><script>alert(1)</script><img src="pixel.png"><blink>{{ 7 * 7 }} &amp; ' + "w" * 120


def test_typing_outlasts_updates_a_reload_and_the_end_of_its_form(visit, store):
    run = phasegate.Run.start(standard(), id="r", tasks=["One", "Two"], store=store)
    tab = visit("run?id=r")
    box = tab.get_by_role("textbox")
    box.press_sequentially("Mind header.")
    for _ in "header.":
        box.press("ArrowLeft")
    for word in ("the ", "long "):
        play(run, "SUCCESS")
        tab.get_by_label(f"r is in {run.state}").wait_for()
        tab.keyboard.type(word)
    assert box.input_value() == "Mind the long header."
    tab.reload()
    assert box.input_value() == "Mind the long header."
    box.press("End")
    run.cancel("From elsewhere.")
    tab.get_by_text("The run moved on while you were typing").wait_for()
    tab.keyboard.type("!")
    assert box.input_value() == "Mind the long header.!"
    tab.get_by_role("button", name="Discard it").click()
    assert box.count() == 0


def test_a_second_press_does_not_approve_the_next_task(visit, store):
    machine = {
        "initial": "NEXT",
        "states": {
            "NEXT": {"controller": {"task": "CHECK", "finished": "COMPLETED"}},
            "CHECK": {"manual": True, "on": {"SUCCESS": "NEXT", "FAILURE": "FAILED"}},
        },
    }
    phasegate.Run.start(phasegate.load_machine(machine), id="r", tasks=["One", "Two", "Three"], store=store)
    tab = visit("run?id=r")
    tab.get_by_role("button", name="Approve").press("Enter")
    tab.locator("#needs").get_by_text("Two").wait_for()
    tab.keyboard.press("Enter")
    tab.get_by_role("button", name="Send back").click()
    assert "Say what is wrong" in tab.get_by_role("textbox").evaluate("box => box.validationMessage")
    tab.get_by_role("textbox").fill("Not needed.")
    tab.once("dialog", lambda dialog: dialog.accept())
    tab.get_by_role("button", name="Cancel run").click()
    tab.locator("#end").get_by_text("Not needed.").wait_for()
    assert phasegate.Run.open(store, "r").metrics.tasks_done == 1


def test_output_is_live_and_all_that_agents_write_stays_text(visit, store, here, background):
    (here / "said").write_text(f"{MARKUP}\n\x1b[31m10%\r100% of $TOKEN\x1b[0m\n".replace("$TOKEN", "s3cr3t-value"))
    work = {"run": "cat said; until [ -f go ]; do sleep 0.05; done; echo later; sleep 600"}
    states = {"INIT": {"run": "true"}, "WORK": work, "TEST": {"run": "true"}, "DONE": {"manual": True}}
    (here / "phasegate.yaml").write_text(json.dumps({"extends": "standard", "states": states, "secrets": ["TOKEN"]}))
    stopped = phasegate.Run.start(standard(), id="a&b=<i>#", goal=MARKUP, tasks=[MARKUP, "Two"], store=store)
    play(stopped, sample("SUCCESS", errors=[error(message=MARKUP)]), sample("FAILURE", reason=MARKUP))
    background("run", "--id", "live", "--goal", MARKUP, env={"TOKEN": "s3cr3t-value"})
    tab = visit(width=360)

    def check():
        assert MARKUP[:90] in tab.inner_text("main")
        assert tab.locator("main").locator("script, img, blink, i").count() == 0
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")

    check()
    tab.get_by_role("link", name="a&b=<i>#").click()
    tab.get_by_role("button", name="Resume").wait_for()
    check()
    tab.get_by_role("link", name="All runs").click()
    tab.get_by_role("link", name="live").click()
    tab.locator(".output").get_by_text("100% of").wait_for()
    check()
    assert not {"10%", "s3cr3t-value"} & {*tab.inner_text(".output").split()}
    (here / "go").touch()
    tab.locator(".output").get_by_text(re.compile("later$")).wait_for()


def test_children_are_shown_and_steered_each_by_itself_with_their_changes(visit, store, here):
    project = repository(here / "project", {"code": "old\n"})
    branches = {"security": {}, "style": {}, "sign-off": {"manual": True}}
    machine = standard(WORK={"must_change": True}, TEST={"parallel": branches}, DONE={"manual": True})
    run = phasegate.Run.start(machine, id="r", goal="Renew the code", cwd=project, store=store)
    play(run, "SUCCESS")
    write(project, {"code": f"{MARKUP}\n"})
    play(run, "SUCCESS")
    run.report(sample("MISSING"), cost=0.5)
    tab = visit()
    assert all(word in tab.inner_text("#needs") for word in ("security", "sign-off", "$0.50"))
    tab.get_by_role("link", name="r", exact=True).click()
    assert tab.locator("#children .badge").all_inner_texts() == ["HALTED", "WAITING", "APPROVAL"]

    step = tab.locator(".step", has_text="changed code")
    step.locator("summary").click()
    assert (step.locator(".removed").inner_text(), step.locator(".added").inner_text()) == ("-old", f"+{MARKUP}")
    assert step.locator("dl").bounding_box()["x"] < step.locator(".patch").bounding_box()["x"]

    def act(card, button, note):
        tab.get_by_label(card).get_by_role("textbox").fill(note)
        tab.get_by_label(card).get_by_role("button", name=button).click()

    act("r/3/style is in", "Add note", "Only for style.")
    tab.locator("#work").get_by_text("Only for style.").wait_for()
    act("r/3/security is HALTED", "Resume", "The scanner is back.")
    tab.get_by_label("r/3/security is in").wait_for()
    act("r/3/sign-off waits", "Approve", "")
    tab.locator("#needs").wait_for(state="detached")
    assert step.locator(".added").is_visible(), "an update leaves a fold open"
    run = phasegate.Run.open(store, "r")
    assert {step.state: step.notes for step in run.steps} == {
        "style": ("Only for style.",),
        "security": ("The scanner is back.",),
    }
    play(run, "SUCCESS", "SUCCESS")
    card = tab.get_by_label("r waits for approval")
    card.get_by_text("The change: code").click()
    assert card.locator(".removed").inner_text() == "-old"
    tab.get_by_role("link", name="> security").click()
    assert "The scanner is back." in tab.inner_text("#timeline")


def test_an_approval_picks_its_target_and_not_that_of_the_list_for_sending_back(visit, store):
    ends = {"manual": True, "on": {"SUCCESS": "COMPLETED", "FAILURE": ["TRIAGE", "FAILED"]}}
    triage = {"manual": True, "on": {"SUCCESS": ["REFUND", "ANSWER"], "FAILURE": ["TRIAGE", "FAILED"]}}
    machine = phasegate.load_machine({"states": {"TRIAGE": triage, "REFUND": ends, "ANSWER": ends}})
    phasegate.Run.start(machine, id="r", store=store)
    tab = visit("run?id=r")
    tab.get_by_role("button", name="Approve for ANSWER").click()
    tab.get_by_role("button", name="Approve", exact=True).click()
    tab.locator("#needs form").wait_for(state="detached")
    moves = [(entry.target, entry.outcome.return_to) for entry in phasegate.Run.open(store, "r").trail if entry.outcome]
    assert moves == [("ANSWER", "ANSWER"), ("COMPLETED", None)]
