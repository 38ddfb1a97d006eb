"""What a run is shown to be doing or waiting for, on the dashboard and in the terminal. The agents are stand-ins."""

import html
import io
import json
import re
import time
from pathlib import Path

import httpx
import pytest
import yaml

from phasegate import Run
from phasegate.storage.store import backend_of
from phasegate.views.live import LiveProgress
from phasegate.views.waits import waits

from backlogs import night, step_of, work
from repositories import repository
from support import cli, eventually, sample, single, standard

LIMITED = {"type": "result", "subtype": "success", "is_error": True, "api_error_status": 429, "result": "Usage limit."}


@pytest.fixture
def page(dashboard):
    def words(path=""):
        markup = httpx.get(dashboard + path, trust_env=False, timeout=60).text.partition("<main")[2]
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())

    return words


def test_scrolling_back_holds_its_place_while_old_lines_leave_the_tail(visit, here, background):
    command = "seq 150; until [ -f go ]; do sleep 0.05; done; seq 151 900; touch printed; sleep 600"
    (here / "phasegate.yaml").write_text(json.dumps(single(run=command)))
    background("run", "--id", "r")
    eventually(lambda: list(here.glob(".phasegate/**/*.log")))
    tab = visit("run?id=r")
    box = tab.locator(".output")
    box.get_by_text(re.compile("150$")).wait_for()
    box.evaluate("box => box.scrollBy(0, -1000)")
    on_show = "box => [box.innerText, box.firstChild.getBoundingClientRect().top - box.getBoundingClientRect().top]"
    before = box.evaluate(on_show)
    (here / "go").touch()
    eventually((here / "printed").exists)
    for _ in range(2):  # The second is asked for once the first is shown.
        tab.wait_for_event("response", lambda response: response.ok and "900</pre>" in response.text())
    assert (box.evaluate(on_show), tab.locator(".paused").count()) == (before, 1)
    box.evaluate("box => box.scrollBy(0, 5000)")
    box.get_by_text(re.compile("900$")).wait_for()


def test_an_agents_stream_is_retold_on_the_page_and_under_verbose(page, here, background):
    recorded = yaml.safe_load((Path(__file__).parents[1] / "programs/recorded/gemini.yaml").read_text())
    (here / "stream").write_text(recorded["work"]["stdout"].replace("ROWS = []", "x" * 100_000))
    (here / "phasegate.yaml").write_text(json.dumps(single(agent="cat stream")))
    assert "  | Says: I will add the file.\n  | Edits: export.py\n  | Reports SUCCESS" in cli("run", "-v").stderr
    (here / "phasegate.yaml").write_text(json.dumps(single(agent="head -c -20 stream; sleep 600")))
    background("run", "--id", "r")
    eventually(lambda: "Reports SUCCESS" in page("run?id=r"))
    assert "Says: I will add the file. Edits: export.py" in page("run?id=r")
    assert '"type"' not in page("run?id=r")


def test_a_night_says_what_each_task_waits_for_and_that_setup_runs(page, here, background):
    repository(here, {".gitignore": "*.yaml\n*.json\n"})
    agent = f"""test $PHASEGATE_RUN != r/C || {{ cat {here}/limited.json; exit 1; }}
        test $PHASEGATE_RUN = r/A || until test -e {here}/verifying.json; do sleep 0.05; done
        touch ${{PHASEGATE_RUN#r/}}; cat {here}/done.json"""
    verify = f"if test $PHASEGATE_RUN = r/A; then touch {here}/verifying.json; sleep 600; fi"
    states = {name: {"run": "true"} for name in ("INIT", "TEST", "DONE")} | {"WORK": {"agent": agent}}
    backlog = {"verify": verify, "setup": "true", "jobs": 3}
    tasks = [*({"id": name, "text": "Do it"} for name in "ABCD"), {"id": "E", "text": "Do it", "needs": ["A"]}]
    files = {"limited.json": LIMITED, "done.json": sample("SUCCESS"), "tasks.json": tasks}
    for name, data in (
        files
        | {"phasegate.yaml": {"extends": "standard", "states": states, "backlog": backlog, "retry": {"waits": [600]}}}
    ).items():
        (here / name).write_text(json.dumps(data))
    driver = background("run", "--id", "r", "--tasks-file", "tasks.json")
    eventually(lambda: all(wait in page("run?id=r") for wait in ("its turn to land", "usage limit")))
    limit = r"until \w+ [\d:]+, for a usage limit to end"
    assert re.search(
        r"To do 2 D Do it waits for a free job Skip Skip task E Do it waits for A, which it needs Skip Skip task "
        r"At work 1 A in LAND Do it "
        rf"Waiting 2 B waits in LAND Do it waits for its turn to land C waits in WORK Do it waits {limit}",
        page("run?id=r"),
    )
    assert re.search(
        rf"Waits:  B: for its turn to land\n +C: {limit}\n +D: for a free job\n +E: for A, which it needs\n",
        cli("status", "r").stdout,
    )
    assert "Nothing needs you" in page()
    driver.terminate()
    driver.wait()
    assert re.search(r"(?s)starting commit\.\n.* A: setup +Running the backlog's `setup`", (here / "out").read_text())
    assert re.search("1 run needs you .* r waiting .* phasegate resume r --wait", page())
    assert "At work 0 Waiting 3" in page("run?id=r")


def test_tasks_wait_for_the_one_that_resolves_a_conflict(here, store):
    repository(here, {"code": "old\n"})
    run = night(*"ABCDEF", store=store, jobs=3)
    step_of(run, "C")
    for name in "AB":
        work(run, name, {"code": name})
    assert waits(run) == {"night/E": "for B to land", "night/F": "for B to land"}


def test_the_live_line_says_what_a_task_waits_for(here, store, monkeypatch):
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "120"}.items():
        monkeypatch.setenv(name, value)
    repository(here, {"code": "old\n"})
    run, screen = night("A", store=store), io.StringIO()
    run.report(json.dumps(LIMITED), step_id=step_of(run, "A").id)
    with LiveProgress(lambda: run, screen):
        pass
    assert re.search(r"A · WORK, attempt 2 · waits until .*, for a usage limit to end", screen.getvalue())


def test_a_run_that_a_worker_has_put_off_needs_no_one_until_that_time_has_passed(page, store):
    run, backend = Run.start(standard(retry={"waits": [600]}), id="r", store=store), backend_of(store)
    run.report(json.dumps(LIMITED | {"api_error_status": 500, "result": "Down."}))
    assert re.search("1 run needs you .* phasegate next r.* It waits until .*, to retry", page())
    (found,) = backend.due_runs(run.machine.name, time.time(), 1)
    backend.put_off(found, time.time() - 1)
    assert "1 run needs you" in page()
    backend.put_off(found, time.time() + 600)
    assert ("Nothing needs you" in page(), "A worker has put this run off" in page("run?id=r")) == (True, True)


@pytest.mark.parametrize(("tasks", "is_open"), [(2, True), (150, False)])
def test_the_report_of_a_very_long_run_waits_to_be_opened(dashboard, store, tasks, is_open):
    run = Run.start(standard(), id="r", tasks=["Do it"] * tasks, store=store)
    while run.step:
        run.report(sample("SUCCESS"))
    markup = httpx.get(f"{dashboard}run?id=r", trust_env=False, timeout=60).text
    assert re.search(r'<details id="report at rest"( open)?>', markup)[1] == (" open" if is_open else None)
