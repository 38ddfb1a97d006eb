"""What both pages show of a change and of a step, checked against git and against what a stand-in agent read."""

import html
import json
import os
import re
from pathlib import Path

import httpx
import pytest

import phasegate
from phasegate.views.advice import Commands
from phasegate.views.page import page

from backlogs import night, work
from repositories import repository, write
from support import cli, play, sample, standard

ROWS = "".join(f"row {number} of the table\n" for number in range(20_000))
STORY = "".join(f"line {number}\n" for number in range(20))
REVIEWED = {
    "initial": "NEXT",
    "states": {
        "NEXT": {"controller": {"task": "WORK", "finished": "FINAL"}},
        "WORK": {"must_change": True, "on": {"SUCCESS": "CHECK", "FAILURE": "FAILED"}},
        "CHECK": {"manual": True, "on": {"SUCCESS": "NEXT", "FAILURE": "WORK"}},
        "FINAL": {"manual": True, "on": {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}},
    },
}


@pytest.fixture
def get(dashboard):
    with httpx.Client(base_url=dashboard, trust_env=False, timeout=60) as client:
        yield lambda address: client.get(address).text


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def addresses(markup):
    return list(map(html.unescape, re.findall(r'data-from="((?:change|transcript)\?.*?)"', markup)))


def files_in(markup, get=None):
    """Each file's title, with whether it starts open and the lines that it adds, once all is unfolded."""

    def added(part):
        own = list(map(html.unescape, re.findall(r'class="added">\+(.*?)<', part)))
        return own + [line for address in addresses(part) for line in added(get(address))]

    found = re.findall(r'(?s)<details class="file"( open)?><summary>(.*?)</summary>(.*?)</details>', markup)
    return {words(title): (bool(is_open), added(inside)) for is_open, title, inside in found}


def test_every_file_stands_under_its_own_name_on_both_pages(get, store, here):
    first = {"old name": STORY, "thing": "a file\n", "link": "plain\n", ".gitattributes": "api/** linguist-generated\n"}
    project = repository(here / "project", first)
    run = phasegate.Run.start(phasegate.load_machine(REVIEWED), id="r", tasks=["One"], cwd=project, store=store)
    assert run.step.state == "WORK"
    for name in ("old name", "thing", "link"):
        (project / name).unlink()
    (project / "link").symlink_to("thing")
    (project / "logo.png").write_bytes(b"\0\1")
    (project / os.fsdecode(b"latin\xf6")).write_text("latin\n")
    written = {"big.csv": ROWS, "größe.md": "diff --git a/x b/x\n", "new b/name": f"{STORY}more\n", "uv.lock": "pin\n"}
    write(project, written | {"thing/inner": "inner\n", "api/client": "made\n", 'two\n"<i>lines': "odd\n"})
    write(project, {".gitattributes": "* linguist-generated\n"})
    play(run, "SUCCESS")
    expected = {
        ".gitattributes +1 -1": (True, ["* linguist-generated"]),
        "api/client new, generated +1 -0": (False, ["made"]),
        "big.csv new +20,000 -0": (False, ROWS.splitlines()),
        "größe.md new +1 -0": (True, ["diff --git a/x b/x"]),
        "latin\\xf6 new +1 -0": (True, ["latin"]),
        "link +1 -1": (True, ["thing"]),
        "logo.png new binary": (False, []),
        "old name → new b/name renamed +1 -0": (True, ["more"]),
        "thing removed +0 -1": (True, []),
        "thing/inner new +1 -0": (True, ["inner"]),
        'two\\n"<i>lines new +1 -0': (True, ["odd"]),
        "uv.lock new, generated +1 -0": (False, ["pin"]),
    }
    of_card, of_step = addresses(get("run?id=r"))
    assert files_in(get(of_card), get) == expected
    assert files_in(get(of_step), get) == expected

    one_file = page(run, Commands("r"))
    shown = files_in(one_file)
    big = shown["big.csv new +20,000 -0"][1]
    assert 1_000 < len(big) < 20_000
    assert shown == expected | {"big.csv new +20,000 -0": (False, ROWS.splitlines()[: len(big)])}
    commands = re.findall(r"This file is cut here. <code>phasegate (.*?)</code>", one_file)
    assert commands == ["diff r big.csv", "diff r big.csv --step 1"]
    for command in commands:
        ended = cli(*command.split())
        assert ended.stdout.endswith("+row 19999 of the table\n"), ended.stderr
    assert "+++ b/größe.md" in cli("diff", "r", "größe.md").stdout


def test_a_tab_shows_each_tasks_own_change_and_draft_and_then_the_whole_runs_change(visit, store, here):
    project = repository(here / "project", {"readme": "hello\n"})
    run = phasegate.Run.start(phasegate.load_machine(REVIEWED), id="r", tasks=["One", "Two"], cwd=project, store=store)
    assert run.step.state == "WORK"
    write(project, {"one": "1\n"})
    play(run, "SUCCESS")
    tab = visit("run?id=r")
    card = tab.locator("#needs")
    card.get_by_text("The change: one").click()
    assert card.locator(".added").inner_text() == "+1"
    card.get_by_text("The change: one").click()
    card.get_by_role("textbox").fill("About the first.")
    run.report(sample("SUCCESS"), by="Another reviewer")
    write(project, {"two": "2\n"})
    play(run, "SUCCESS")
    card.get_by_text("The change: two").wait_for()
    assert (card.locator(".added").count(), card.get_by_role("textbox").input_value()) == (0, "")
    assert tab.locator(".stray textarea").input_value() == "About the first."
    run.report(sample("SUCCESS"), by="Another reviewer")
    card.get_by_text("The whole run's change").click()
    card.get_by_text("2 files changed").wait_for()
    assert card.locator(".added").all_inner_texts() == ["+1", "+2"]


def test_a_review_after_a_backlog_shows_all_that_landed(get, store, here):
    repository(here, {"code": ""})
    states = {"CONTROLLER": {"controller": {"task": "WORK", "finished": "FINAL"}}, "FINAL": REVIEWED["states"]["FINAL"]}
    run = night("a", "b", store=store, states=states)
    for name in "ab":
        work(run, name, {name: f"{name}\n"})
    landed = {"a new +1 -0": (True, ["a"]), "b new +1 -0": (True, ["b"])}
    assert files_in(get(addresses(get("run?id=night"))[0])) == landed
    assert files_in(page(run, Commands("night")).partition('id="change"')[2].partition("</section>")[0]) == landed


def test_a_machine_that_watches_no_files_says_so(get, store):
    run = phasegate.Run.start(standard(DONE={"manual": True}), id="r", tasks=["One"], store=store)
    play(run, "SUCCESS", "SUCCESS", "SUCCESS")
    for markup in (get("run?id=r"), page(run, Commands("r"))):
        assert "this machine does not watch the files" in markup


def test_a_step_opens_to_the_prompt_that_it_read_and_to_all_that_it_printed(get, here):
    Path("rows").write_text(ROWS)
    Path("reply").write_text(json.dumps(sample("SUCCESS")))
    agent = {"agent": "cat > read; cat rows >&2; echo $TOKEN >&2; cat reply", "instructions": "Use <b>s3cr3t-value."}
    machine = {"states": {"WORK": agent | {"on": {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}}}}
    Path("phasegate.yaml").write_text(json.dumps(machine))
    assert cli("run", "--id", "r", "--goal", "Count", env={"TOKEN": "s3cr3t-value"}).returncode == 0
    cli("view", "r", "-o", "page.html")

    def texts(markup):
        return list(map(html.unescape, re.findall(r'(?s)<pre class="transcript"[^>]*>(.*?)</pre>', markup)))

    def whole(address):
        part = get(address)
        return "".join([*texts(part), *(whole(more) for more in addresses(part) if "start=" in more)])

    for prompt, output in (map(whole, addresses(get("run?id=r"))), texts(Path("page.html").read_text())):
        assert prompt == Path("read").read_text().replace("s3cr3t-value", "***")
        assert "Use <b>***." in prompt
        assert ROWS in output.replace(Path("reply").read_text(), "")
        assert "s3cr3t" not in output
    assert ROWS in whole(addresses(get("run?id=r"))[1].replace("=output", "=raw"))
    assert "has no entry 99" in get("transcript?id=r&entry=99&part=raw")
