"""What the views say of a replaced step, and of a child that its join has done without."""

import html
from pathlib import Path

from phasegate import Run, Store, drive, load_machine
from phasegate.storage.store import backend_of
from phasegate.testing import missing, success

from support import cli, single


def test_the_log_and_the_page_show_that_a_handler_replaced_a_command(here):
    with Store("runs.db") as store:
        run = Run.start(load_machine(single(run="false")), id="r", store=store)
        drive(run, {"WORK": lambda step: success()}, replace=["WORK"])
    cli("view", "r", "--store", "runs.db", "-o", "run.html")
    for text in (cli("log", "r", "--store", "runs.db").stdout, Path("run.html").read_text()):
        assert "replaced this state's person or command" in html.unescape(text)


def test_a_stopped_child_that_a_join_left_behind_holds_nothing_up(store):
    run = Run.start(load_machine(single(each="inputs.q", need=1, keep_going=True)), inputs={"q": [0, 1]}, store=store)
    drive(run, lambda step: success() if step.item else missing())
    assert (run.state, run.children[0].state) == ("COMPLETED", "HALTED")
    assert [standing.is_waiting for standing in backend_of(store).standings()] == [False]
