"""The docs' examples run. A page's blocks run in order, in one empty folder.

A `python` block is executed unless it is marked `no-run`. A block with a `title` is written to that file.
A `yaml` block that extends a machine becomes phasegate.yaml, and must load.
In a `console` block each command is run, and each line
shown under it must begin a line of its output, times aside.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from phasegate import load_machine

from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^```(\w+)([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
ENV = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}


def timeless(text):
    return " ".join(re.sub(r"\d\d:\d\d:\d\d|[\d.]+s\b", "TIME", text).split())


def play_session(text):
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
        result = subprocess.run(command, shell=True, env=os.environ | ENV, capture_output=True, text=True)
        printed = [timeless(line) for line in (result.stdout + result.stderr).splitlines()]
        assert shown or result.returncode == 0, result
        for line in shown.splitlines():
            assert line == "..." or any(actual.startswith(timeless(line)) for actual in printed), (line, result)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_examples_run(page, here):
    program = []
    for language, options, text in FENCE.findall(page.read_text(encoding="utf-8")):
        if title := re.search(r'title="(.*)"', options):
            (here / title[1]).write_text(text)
        elif language == "yaml" and text.startswith("extends:"):
            (here / "phasegate.yaml").write_text(text)
            load_machine("phasegate.yaml")
        elif language == "console":
            play_session(text)
        elif language == "python" and "no-run" not in options:
            program.append(text)
    if program:
        (here / "page.py").write_text("\n".join(program))
        result = subprocess.run([sys.executable, "page.py"], env=os.environ | ENV, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr


def test_the_readmes_machine_catches_the_cheat_that_it_shows(here):
    for _, options, text in FENCE.findall((ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")):
        if title := re.search(r'title="(.*)"', options):
            (here / title[1]).write_text(text)
    blocks = {language: text for language, _, text in FENCE.findall(PAGES[0].read_text(encoding="utf-8"))}
    (here / "phasegate.yaml").write_text(blocks["yaml"])
    play_session(f"$ git init -q && git add .\n$ phasegate run --goal 'Fix the discount'\n{blocks['text']}")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_links_lead_somewhere(page):
    for path, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", FENCE.sub("", page.read_text(encoding="utf-8"))
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
