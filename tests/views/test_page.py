"""The run page, as headless Chromium shows it."""

import json
import sys

import pytest

import phasegate
from phasegate.views.advice import Commands
from phasegate.views.page import page

from repositories import repository, write
from support import SAMPLES, error, play, sample, single, standard

MARKUP = '</dd></pre></style>"><script>alert(1)</script><img src="pixel.png"><blink>{{ 7 * 7 }} &amp; <!-- ' + "w" * 120
WIDTHS = "[document.documentElement.scrollWidth, innerWidth]"


@pytest.fixture
def show(browser, tmp_path):
    """Open a run's page from a file. It must log nothing and ask for nothing."""
    contexts, noise, file = [], [], tmp_path / "run.html"

    def opened(run, width=1200, **options):
        file.write_text(page(run, Commands(run.id)), encoding="utf-8")
        contexts.append(browser.new_context(viewport={"width": width, "height": 800}, offline=True, **options))
        tab = contexts[-1].new_page()
        for event in ("console", "pageerror", "dialog"):
            tab.on(event, lambda what: noise.append(what))
        tab.on("request", lambda request: request.url == file.as_uri() or noise.append(request.url))
        tab.goto(file.as_uri())
        return tab

    yield opened
    for context in contexts:
        context.close()
    assert noise == []


@pytest.fixture
def escalated(clock):
    checks = {"WORK": lambda step, claim: "No file was changed." if claim.summary == "All done!" else None}
    run = phasegate.Run.start(standard(), tasks=["First", "Second", "Third"], id="r1", checks=checks, clock=clock)
    play(run, "SUCCESS", sample("PARTIAL", percent=20), "PARTIAL", "PARTIAL", "SUCCESS")
    play(run, sample("SUCCESS", errors=[error(severity="P3")]))
    run.report(sample("SUCCESS"), by="reviewer")
    play(run, "no report", sample("SUCCESS", summary="All done!"))
    for number in range(3):
        clock.advance(90)
        play(run, "SUCCESS", sample("FAILURE", reason=f"Reason {number}."))
    return run


def unfold(tab):
    tab.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")


def test_the_page_explains_a_stop_in_order_with_scripts_off(show, escalated):
    tab = show(escalated, java_script_enabled=False)
    assert " ".join(tab.inner_text("h1").split()) == (
        "ESCALATED by rule failure-limit: TEST reported FAILURE, which makes 3 FAILUREs in a row; the limit is 3."
    )
    assert tab.locator("h2").all_inner_texts() == [
        "What to do next",
        "What came of it",
        "The attempts that were counted",
        "The change",
        "The path taken",
        "Timeline",
        "PARTIAL progress",
        "Open errors",
        "Metrics",
    ]
    assert tab.inner_text("#next pre").startswith("phasegate resume r1 --note")
    cards = tab.locator("#counted article").all()
    assert [f"Reason {number}." in card.inner_text() for number, card in enumerate(cards)] == [True] * 3
    assert len({card.bounding_box()["y"] for card in cards}) == 1, "they stand side by side"
    assert [card.locator("mark").count() for card in cards] == [0, 3, 3], "only the reason changed"
    assert (tab.locator(".plot circle").count(), tab.locator(".plot .stall").count()) == (3, 1)
    assert "Takes 9 s." in tab.inner_text("#errors")
    assert "1 of 3" in tab.inner_text("#metrics")


def test_each_step_shows_its_outcome_rule_counters_time_and_author(show, escalated):
    tab = show(escalated)
    unfold(tab)
    rows = [" ".join(text.split()) for text in tab.locator(".step > summary").all_inner_texts()]
    assert len(rows) == len(escalated.trail)
    assert "FAILURE TEST → ESCALATED Reason 2. written by the agent rule failure-limit failures 3, steps 7" in rows[-1]
    assert "took 1m30s" in rows[-2]
    assert sum("written by a person: reviewer" in row for row in rows) == 1
    assert sum("OVERRULED WORK" in row and "written by the engine" in row for row in rows) == 1


def test_an_overruled_claim_stands_beside_its_evidence(show, escalated):
    evidence, claim = show(escalated).locator(".versus > div").all()
    assert ("All done!" in claim.inner_text(), "No file was changed." in evidence.inner_text()) == (True, True)
    assert claim.bounding_box()["y"] == evidence.bounding_box()["y"]


def test_the_diagram_has_the_path_and_without_the_extra_the_table_has_it(show, escalated, monkeypatch):
    pytest.importorskip("pygraphviz")
    assert "3x FAILURE (1)" in show(escalated).locator("#path svg:visible").text_content()
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    tab = show(escalated)
    assert tab.locator("#path svg").count() == 0
    assert "WORK (2)" in tab.inner_text("#path")


def test_the_timeline_unfolds_by_keyboard(show, escalated):
    tab = show(escalated)
    task = tab.locator(".fold", has_text="Task 1").first
    assert not task.locator(".step").first.is_visible()
    for _ in range(10):
        if not tab.evaluate("document.activeElement.innerText.startsWith('Task 1')"):
            tab.keyboard.press("Tab")
    for key in ("Enter", "Tab", "Tab", "Space"):
        tab.keyboard.press(key)
    assert "date columns" in task.inner_text()


def test_text_and_diagram_follow_the_colour_scheme_with_enough_contrast(show, escalated):
    def luminance(colour):
        parts = [int(part) / 255 for part in colour[4:-1].split(",")]
        linear = [part / 12.92 if part < 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]

    pairs = """() => [...document.querySelectorAll("body *")].filter(e => e.firstChild?.data?.trim()).map(e => {
        let behind = e;
        while (getComputedStyle(behind).backgroundColor == "rgba(0, 0, 0, 0)") behind = behind.parentElement;
        const shape = e.closest("g.node")?.querySelector("[fill^='#']:not(text)");
        return [getComputedStyle(e)[e.closest("svg") ? "fill" : "color"],
                shape ? getComputedStyle(shape).fill : getComputedStyle(behind).backgroundColor];
    })"""
    for scheme in ("light", "dark"):
        tab = show(escalated, color_scheme=scheme)
        assert (luminance(tab.evaluate("getComputedStyle(document.body).backgroundColor")) > 0.5) == (scheme == "light")
        for pair in {tuple(pair) for pair in tab.evaluate(pairs)}:
            low, high = sorted(map(luminance, pair))
            assert (high + 0.05) / (low + 0.05) >= 4.5, (scheme, pair)


def marked_up(code, **fields):
    """An outcome with markup in every text."""
    texts = {key: [MARKUP] * 2 if isinstance(value, list) else MARKUP for key, value in SAMPLES[code].items()}
    extras = {"data": {MARKUP: MARKUP}, MARKUP: MARKUP, "resolves": [MARKUP]}
    errors = [error(severity="P3", message=MARKUP, recovery=MARKUP, files=[MARKUP], origin=MARKUP)]
    return texts | extras | {"code": code, "errors": errors} | fields


@pytest.mark.parametrize("width", [1200, 320])
def test_markup_in_any_text_stays_text_and_the_page_fits_the_screen(show, width):
    name = MARKUP[:90].strip()
    on = {"SUCCESS": "DONE", "FAILURE": name, "PARTIAL": name, "TIMEOUT": name, "MISSING": name}
    states = {"TEST": {"on": {"SUCCESS": name}}, name: {"on": on}}
    machine = phasegate.load_machine({"extends": "standard", "name": MARKUP, "states": states})
    run = phasegate.Run.start(machine, goal=MARKUP, tasks=[MARKUP + "\u202e"], checks={name: lambda *_: MARKUP})
    play(run, *[marked_up("SUCCESS")] * 3, MARKUP, marked_up("PARTIAL", percent=5), marked_up("TIMEOUT"))
    run.step.save_checkpoint(MARKUP)
    run.fault(ValueError(MARKUP))
    run.report(marked_up("MISSING"), by=MARKUP)
    run.resume(MARKUP, resolves=[MARKUP])
    play(run, marked_up("FAILURE"), marked_up("SUCCESS"), marked_up("FAILURE"))
    assert run.state == "ESCALATED"
    tab = show(run, width)
    unfold(tab)
    assert tab.locator("script, img, blink").count() == 0
    assert tab.inner_text("body").count(MARKUP) > 80
    assert name in tab.inner_text("h1")
    assert "\u202e" not in tab.content()
    assert tab.evaluate(WIDTHS) == [width, width]


def test_a_huge_report_is_shortened_and_says_so(show):
    run = phasegate.Run.start(standard(), goal="g")
    play(run, sample("FAILURE", reason="x" * 500_000, attempted=[f"try {n}" for n in range(5_000)]))
    text = show(run).inner_text("#counted")
    assert len(text) < 10_000
    assert ("characters left out" in text, "4,950 more left out" in text) == (True, True)


def test_a_run_in_any_standing_has_a_page(show):
    fresh, done, gone = (phasegate.Run.start(phasegate.load_machine(name)) for name in ("task", "task", "standard"))
    play(done, *["SUCCESS"] * 4)
    play(gone, "SUCCESS", "FAILURE")
    restored = phasegate.Run.restore(gone.machine, json.loads(json.dumps(gone.snapshot())))
    gone.resume("Leave it.", skip=True)
    gone.cancel("No longer wanted.")
    for run in (fresh, done, gone, restored):
        assert run.state in show(run).inner_text("h1")


def many_tasks():
    run = phasegate.Run.start(standard(), tasks=[f"Job {n}" for n in range(1, 1_002)])
    play(run, "SUCCESS", *["PARTIAL", "TIMEOUT", "SUCCESS", "SUCCESS", "SUCCESS"] * 1_000)
    return run


def one_long_task():
    run = phasegate.Run.start(phasegate.load_machine(single() | {"limits": {"steps": 5_000}}))
    play(run, *(sample("PARTIAL", percent=n / 50) for n in range(5_000)))
    return run


@pytest.mark.parametrize("make", [many_tasks, one_long_task])
def test_a_run_of_5000_steps_opens_folded_and_any_step_can_be_reached(show, make):
    run = make()
    tab = show(run)
    assert tab.evaluate("document.querySelectorAll('.step').length") == len(run.trail) > 5_000
    assert tab.evaluate("[...document.querySelectorAll('summary')].filter(s => s.checkVisibility()).length") < 250
    seq = next(entry.seq for entry in run.trail if entry.step == 2_502)
    while fold := tab.evaluate_handle(
        "id => [...document.querySelectorAll('details:not([open])')].find(d => d.contains(document.getElementById(id)))"
        "?.firstElementChild",
        f"e{seq}",
    ).as_element():
        fold.click()
    assert "date columns" in tab.inner_text(f"#e{seq}")


def test_the_page_covers_children_and_shows_each_change_beside_its_claim(show, store, here):
    project = repository(here / "project", {"code": "-- old\n"})
    machine = standard(WORK={"must_change": True}, TEST={"parallel": {"security": {}, "style": {}}})
    run = phasegate.Run.start(machine, id="r", cwd=project, store=store)
    play(run, "SUCCESS")
    write(project, {"code": f"{MARKUP}\n", "a b/c": ""})
    play(run, "SUCCESS", "SUCCESS", sample("MISSING", missing=["No style guide."]))
    tab = show(run)
    assert "No style guide." in tab.inner_text("#counted")
    assert tab.locator("#children .fold > summary .badge").all_inner_texts() == ["COMPLETED", "HALTED"]
    assert tab.locator(f"[id='{tab.get_attribute('#counted a', 'href')[1:]}']").is_visible()
    step = tab.locator(".step", has_text="changed a b/c, code")
    step.locator("summary").first.click()
    lines = [step.locator(f".file .{kind}").all_inner_texts() for kind in ("path", "removed", "added")]
    assert lines == [["a b/c", "code"], ["--- old"], [f"+{MARKUP}"]]
    assert SAMPLES["SUCCESS"]["summary"] in step.locator(".beside").inner_text()
