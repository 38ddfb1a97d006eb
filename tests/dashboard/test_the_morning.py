"""A night with a cheat, a concern, a conflict, a skip and a large change, seen through in headless Chromium.

The driver, git and pytest are real, and the agent is a stand-in. What the pages, the terminal and the Markdown must
say is worked out here from git and the entries of the trail, with none of the code that draws them.
"""

import json
import re
import shlex
import sys
from pathlib import Path

from markdown_it import MarkdownIt

from backlogs import NO_SETTINGS
from repositories import git, repository
from support import cli

PYTHON = shlex.quote(sys.executable)
MACHINE = {
    "extends": "standard",
    "backlog": {"verify": ["sh check.sh"], "jobs": 3, "keep_going": True},
    "states": {
        "INIT": {"run": "true"},
        "WORK": {"agent": f"{PYTHON} -S night_agent.py", "protect": ["test_shop.py"]},
        "TEST": {"run": "true", "read_only": True},
        "DONE": {"manual": True},
    },
}
TASKS = {
    "T1": "Add the tax",
    "T2": "Put tea on the menu",
    "T3": "Put cake on the menu",
    "T4": "Import the catalog",
    "T5": "Charge for shipping",
    "T6": "Print the shipping label (depends on T5)",
}
FILES = {
    "phasegate.yaml": json.dumps(MACHINE),
    "TODO.md": "".join(f"- [ ] {name} {text}\n" for name, text in TASKS.items()),
    "night_agent.py": Path(__file__).with_name("night_agent.py").read_bytes(),
    "check.sh": f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTHON} -B -m pytest -q -p no:cacheprovider\n",
    "shop.py": "def price():\n    return 5\n",
    "test_shop.py": "from shop import price\n\n\ndef test_price():\n    assert price() == 5\n",
    "menu.txt": "bread\n",
}


def words(text):
    return " ".join(text.split()).lower()


def patches(folder, *commits):
    """The added and the removed lines of each file, as git has them."""
    names = git(folder, "diff", "--name-only", "-z", *commits).strip("\0").split("\0")
    hunks = {name: git(folder, "diff", *commits, "--", name).partition("\n@@")[2] for name in names}
    return {name: re.findall(r"(?m)^[+-].*", text) for name, text in hunks.items()}


def counts(lines):
    return f"+{sum(line[0] == '+' for line in lines):,} -{sum(line[0] == '-' for line in lines):,}"


def shown_patches(change):
    """The same, as a page has them once each file is unfolded. Only a lock file starts folded."""
    change.locator(".file").first.wait_for()
    shown = {}
    for file in change.locator(".file").all():
        name = file.locator(".path").inner_text()
        assert (file.get_attribute("open") is None) == (name == "uv.lock")
        if name == "uv.lock":
            file.locator("summary").click()
        file.locator(".patch").wait_for()
        shown[name] = file.locator(".added, .removed").all_text_contents()
        assert file.locator(".counts").inner_text() == counts(shown[name])
    return shown


def cost(entries, task=""):
    paid = [entry["usage"]["cost"] for entry in entries if "usage" in entry and entry["run_id"].endswith(task)]
    return f"${sum(paid):.2f}"


def see_it_through(tab):
    """Do what a person would. Gives the large change as its approval showed it."""
    cards = {name: tab.get_by_label(f"night/{name} waits for approval") for name in ("T1", "T2", "T3", "T4")}
    for card in cards.values():  # So all of them began before any has landed.
        card.wait_for()
    stopped = tab.get_by_label("night/T5 is HALTED")
    stopped.get_by_role("textbox").fill("We have no carrier yet.")
    tab.once("dialog", lambda question: question.accept())
    stopped.get_by_role("button", name="Skip task and 1 more").click()
    stopped.wait_for(state="detached")

    cards["T4"].get_by_text("The change:").click()
    large = shown_patches(cards["T4"])
    assert "check.sh" in cards["T4"].locator(".concern").inner_text()
    cards["T4"].get_by_role("textbox").fill("It only stops sooner.")
    for name, card in cards.items():
        card.get_by_role("button", name="Approve").click()
        if name == "T3":
            tab.locator("#timeline").get_by_text("does not merge cleanly").first.wait_for(state="attached")
            card.get_by_role("button", name="Approve").click()
        tab.get_by_role("group", name="Done").get_by_text(TASKS[name]).wait_for()
    return large


def test_every_view_of_a_night_agrees_with_git_and_the_trail(here, background, visit, browser, tmp_path_factory):
    repository(here, FILES)
    driver = background("run", "--id", "night", "--tasks-file", "TODO.md", "--wait", env=NO_SETTINGS)
    tab = visit()
    tab.get_by_role("link", name="night").click()
    approved = see_it_through(tab)
    assert driver.wait(60) == 0

    commits = git(here, "log", "--format=%s %H", "main..phasegate/night").splitlines()
    commits = {line.split()[0]: line.split()[-1] for line in commits}
    changes = {name: patches(here, f"{commit}^", commit) for name, commit in commits.items()}
    assert (sorted(commits), approved) == (["T1", "T2", "T3", "T4"], changes["T4"])
    assert len(git(here, "show", commits["T4"])) > 50_000
    trail = map(json.loads, cli("log", "night", "--json").stdout.splitlines())
    # The controller only passes on what its tasks did.
    entries = [entry for entry in trail if entry.get("outcome") and entry["source"] != "CONTROLLER"]
    steps = len(entries)
    assert [entry["run_id"] for entry in entries if entry.get("claim")] == ["night/T1"]

    expected = [rf"T5 skipped - none \{cost(entries, 'T5')} \S+ Charge", "T6 skipped - - - - Print"]
    for name, files in changes.items():
        lines = [line for patch in files.values() for line in patch]
        change = f"{counts(lines)}, {len(files)} file{'s' * (len(files) > 1)}"
        row = f"{name} done {commits[name][:7]} {change} {cost(entries, name)}"
        expected.append(rf"{re.escape(row)} \S+( \S+)? {TASKS[name]}")
    expected += [
        rf"4 done, 0 stopped, 2 skipped, 0 left. {steps} steps, 1 overruled, in [^,]+ of work, for \{cost(entries)}\.",
        r"The branch phasegate/night has 4 new commits.* merge phasegate/night",
        r"Concern \(T4\): .*check\.sh.* Overruled \(T1\): .*test_shop\.py.* Conflict \(T3\): .*menu\.txt",
    ]

    folder = tmp_path_factory.mktemp("views")
    for name in ("night.html", "night.md"):
        cli("view", "night", "-o", str(folder / name))
    page, drawn = browser.new_page(), browser.new_page()
    page.goto((folder / "night.html").as_uri())
    drawn.set_content(MarkdownIt("commonmark").enable("table").render((folder / "night.md").read_text()))
    tab.locator("#report").get_by_text("4 done").wait_for()
    views = {
        "dashboard": tab.inner_text("#report"),
        "page": page.inner_text("#report"),
        "markdown": drawn.inner_text("body"),
        "status": cli("status", "night").stdout,
        "the last summary": (here / "out").read_text().rpartition("Run night is")[2],
    }
    for name, text in views.items():
        for pattern in expected:
            assert re.search(pattern, words(text), re.IGNORECASE), f"{name} lacks {pattern}:\n{text}"
        remarks = [("Concern", "T4"), ("Overruled", "T1"), ("Conflict", "T3"), ("Skipped", "T5"), ("Skipped", "T6")]
        assert re.findall(r"(\w+) \((T\d)\):", text) == remarks
    assert f"4 of 6 tasks {cost(entries)}" in words(tab.inner_text("#top"))
    tiles = words(page.inner_text("#metrics"))
    for tile in ("tasks done 4 of 6", "tasks skipped 2", f"steps {steps} ", "overruled 1 ", f"cost {cost(entries)}"):
        assert tile in tiles

    page.get_by_text("The whole run's change").click()
    assert shown_patches(page.locator("#change")) == patches(here, "main", "phasegate/night")
    page.locator("#children .fold > summary", has_text=TASKS["T4"]).click()
    for each in (page, tab):
        step = each.locator(".step", has=each.locator("summary", has_text="changed catalog/books.py")).first
        step.locator("summary").first.click()
        assert shown_patches(step) == changes["T4"]
