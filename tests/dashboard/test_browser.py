"""The dashboard in headless Chromium."""

import json
import re

import phasegate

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
