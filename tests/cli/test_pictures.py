import html
import json
import subprocess
from pathlib import Path

import pytest

import phasegate
from phasegate.views.diagram import diagram

from repositories import repository
from support import cli, play, standard


@pytest.fixture
def run(store):
    started = phasegate.Run.start(standard(limits={"timeouts": 1}), goal="Grüße 審査", id="r1", store=store)
    play(started, "SUCCESS", "TIMEOUT")
    return started


@pytest.mark.parametrize("format", ["mermaid", "dot", "table"])
def test_diagram_prints_what_the_function_returns(here, format):
    text = diagram(phasegate.load_machine("task"), format=format, all_rules=True)
    assert cli("diagram", "task", "--format", format, "--all-rules").stdout == text


def test_diagram_prints_mermaid_of_the_local_machine_by_default(here):
    assert cli("diagram").returncode == 4
    (here / "phasegate.yaml").write_text("extends: standard")
    assert json.loads(cli("diagram", "--json").stdout) == {"format": "mermaid", "text": diagram(standard())}


def test_a_file_s_ending_picks_the_format(here):
    pytest.importorskip("pygraphviz")
    assert cli("diagram", "standard", "-o", "new/a.PNG").stdout == "Wrote new/a.PNG.\n"
    assert (here / "new/a.PNG").read_bytes().startswith(b"\x89PNG")


def test_a_png_is_not_put_into_json(here):
    done = cli("diagram", "standard", "--format", "png", "--json")
    assert (done.returncode, json.loads(done.stdout)["recovery"]) == (5, "Name a file with -o.")


def test_a_run_is_drawn_on_its_own_machine_unless_another_is_named(run):
    own, other = cli("diagram", "--run", "last"), cli("diagram", "standard", "--run", "r1")
    assert (own.stdout, own.stderr) == (diagram(run.machine, run=run), "")
    assert "1x TIMEOUT (1)" in other.stdout
    assert "follows another machine" in other.stderr


def test_view_writes_one_file_in_utf_8_with_the_command_for_this_store(run, here):
    options = ["--store", ".phasegate/runs.db", "--json"]
    done = cli("view", "last", "-o", "out/run.html", *options, env={"LC_ALL": "C", "PYTHONUTF8": "0"})
    assert json.loads(done.stdout) == {"format": "html", "path": "out/run.html"}
    [file] = (here / "out").iterdir()
    assert "Grüße 審査" in file.read_text("utf-8")
    command = f'phasegate resume r1 --note "what you changed" --store {here}/.phasegate/runs.db'
    assert command in html.unescape(file.read_text("utf-8"))


@pytest.mark.parametrize(
    ("name", "output", "code"), [("nobody", "run.html", 2), ("r1", ".phasegate", 31), ("r1", ".phasegate/runs.db", 5)]
)
def test_view_refuses_what_it_cannot_do_and_loses_nothing(run, here, name, output, code):
    assert cli("view", name, "-o", output).returncode == code
    assert not (here / "run.html").exists()
    assert cli("replay", "r1").returncode == 0


def test_view_has_a_default_file_that_git_ignores(run, here):
    repository(here, {"code": ""})
    page = Path(json.loads(cli("view", "r1", "--json").stdout)["path"])
    assert "Grüße 審査" in page.read_text("utf-8")
    assert subprocess.run(["git", "check-ignore", "-q", page]).returncode == 0
