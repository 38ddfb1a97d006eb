"""What the card of a task that needs a person says of its work, in headless Chromium."""

import pytest

from phasegate.dashboard.headlines import headline

from backlogs import child, commands, night, step_of, work
from repositories import repository, write
from support import cli


def test_work_is_shown_and_kept_when_setup_cannot_be_repeated_after_a_conflict(visit, store, here):
    repository(here, {"line": "old\n", ".gitignore": "made/\n"})
    run = night("A", "B", store=store, setup="mkdir made", jobs=2)
    clone = step_of(run, "B").cwd
    work(run, "A", {"line": "a\n", "other": "a\n"})
    work(run, "B", {"line": "b\n"})
    card = visit("run?id=night").get_by_label("night/B is HALTED")
    said = card.inner_text()
    assert ("must be safe to repeat" in said, "Its work is kept" in said) == (True, True)
    assert not any(words in said for words in ("No file has changed", "none of this task's work", "clone it afresh"))
    card.get_by_text("The change", exact=True).click()
    assert card.locator(".patch .added").inner_text() == "+b"
    printed = cli("diff", "night/B", "--stat")
    assert (printed.stdout.split(), "is kept" in printed.stderr) == (
        ["+1", "-1", "line", "1", "file", "changed."],
        True,
    )
    clone = here / clone
    (clone / "made").rmdir()
    run.resume("It can run now.")
    commands(run)
    assert "\nb\n" in (clone / "line").read_text()
    assert "is kept" not in cli("diff", "night/B").stderr


def test_work_is_not_blamed_before_a_gate_for_a_setup_that_cannot_be_repeated(store, here):
    repository(here, {".gitignore": "made/\n"})
    run = night("A", store=store, setup="mkdir made")
    work(run, "A", {"package.json": "{}"})
    assert child(run, "A").state == "HALTED"
    assert "must be safe to repeat" in cli("log", "night/A").stdout


def test_an_overruled_claims_evidence_is_in_sight_and_its_change_is_counted(visit, store, here):
    repository(here, {"code": "old\n"})
    states = {"WORK": {"verify": ["echo Not so.; false"], "must_change": True}}
    run = night("A", store=store, states=states)
    write(step_of(run, "A").cwd, {f"file{n}": "word " * 60 for n in range(5)})
    for _ in range(3):
        work(run, "A", {}, summary="All is well.\n" * 40)
    tab = visit("run?id=night")
    box = tab.locator(".card .evidence").bounding_box()
    found = tab.locator(".card .evidence .red dd").first.bounding_box()
    assert box["y"] < found["y"] < box["y"] + box["height"] / 2
    tab.locator(".card summary", has_text="; and 2 more").click()
    assert tab.get_by_text("as the run last saw them").is_visible()
    lefts = """line => { const range = new Range(); range.selectNodeContents(line);
        return [...new Map([...range.getClientRects()].reverse().map(rect => [rect.top, rect.left])).values()] }"""
    *wrapped, first = tab.locator(".card .patch .added").first.evaluate(lefts)
    assert min(wrapped) > first


@pytest.mark.parametrize(
    ("more", "end"), [([], ""), (["d"], "; and 1 more"), (["d", "and 1,200 more"], "; and 1,201 more")]
)
def test_a_headline_counts_the_files_that_it_does_not_name(more, end):
    assert headline(["a", "b", "c", *more]) == f"a; b; c{end}"
