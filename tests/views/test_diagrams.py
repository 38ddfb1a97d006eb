import re
import subprocess
import sys

import pytest

import phasegate
from phasegate.analysis.edges import edges_of, edges_taken
from phasegate.engine.rules import rules_of
from phasegate.views.diagram import diagram

from support import ROOT, error, play, sample, single, standard

ESCALATING = ["SUCCESS", "SUCCESS", "FAILURE", "SUCCESS", "FAILURE", "SUCCESS", "FAILURE"]


def arrows(machine, **options):
    """Each arrow of the Mermaid text, as its kind and its label."""
    text = diagram(machine, **options)
    found = re.findall(r'^ +(\w+) (\S+?)\|"(.*)"\| (\w+)$', text, re.MULTILINE)
    found += [
        (id, "again", label.replace("\u21bb ", ""), id) for id, label in re.findall('(\\w+).*?\u21bb (.*)"', text)
    ]
    assert len({(source, target) for source, _, _, target in found}) == len(found), "parallel edges are merged"
    return {(source, target): (kind, label.replace("<br>", " ")) for source, kind, label, target in found}


def played(machine, *replies):
    run = phasegate.Run.start(machine, goal="g")
    play(run, *replies)
    return run


def test_the_default_picture_has_the_flow_and_each_guard_once():
    assert arrows(standard()) == {
        ("INIT", "CONTROLLER"): ("==>", "SUCCESS"),
        ("CONTROLLER", "WORK"): ("==>", "next task"),
        ("WORK", "TEST"): ("==>", "SUCCESS"),
        ("TEST", "DONE"): ("==>", "SUCCESS"),
        ("DONE", "CONTROLLER"): ("==>", "SUCCESS"),
        ("CONTROLLER", "COMPLETED"): ("==>", "no task left"),
        ("INIT", "FAILED"): ("-->", "FAILURE"),
        ("WORK", "FAILED"): ("-->", "FAILURE"),
        ("TEST", "WORK"): ("-->", "FAILURE"),
        ("DONE", "WORK"): ("-->", "FAILURE"),
        ("DONE", "TEST"): ("-->", "FAILURE"),
        ("any_state", "any_state"): ("again", "PARTIAL, TIMEOUT (the same state again)"),
        ("any_state", "HALTED"): ("-.->", "MISSING, no retry left, permanent fault"),
        ("any_state", "ESCALATED"): ("-.->", "3x FAILURE, 2x TIMEOUT, 3x stalled PARTIAL, 50 steps, open P1 error"),
    }


def test_the_picture_follows_the_limits():
    drawn = arrows(standard(limits={"failures": 7, "steps": 9, "cost": 2}))
    assert re.search("7x FAILURE.*9 steps", drawn["any_state", "ESCALATED"][1])
    assert "budget spent" in drawn["any_state", "HALTED"][1]


def test_a_state_that_differs_from_the_rest_is_named_and_drawn():
    drawn = arrows(standard(DONE={"halt_on_missing": False}))
    assert drawn["any_state", "HALTED"][1].startswith("MISSING (not in DONE)")
    assert drawn["DONE", "WORK"][1] == "FAILURE MISSING"


def test_a_lone_state_keeps_its_own_edges():
    drawn = arrows(phasegate.load_machine(single()))
    assert {source for source, _ in drawn} == {"WORK"}
    assert drawn["WORK", "WORK"][1] == "PARTIAL TIMEOUT"


def test_a_verified_state_shows_where_an_overruled_claim_goes():
    assert arrows(standard(WORK={"verify": ["true"]}))["WORK", "WORK"][1] == "overruled SUCCESS"


def test_all_rules_draws_every_compiled_transition_that_can_be_taken():
    machine = standard(limits={"cost": 1})
    compiled = {(rule.source, rule.target) for rule in rules_of(machine)}
    drawn = arrows(machine, all_rules=True)
    assert set(drawn) == compiled
    assert "MISSING" not in drawn["WORK", "WORK"][1], "the `missing` rule always comes first"
    table = diagram(machine, format="table", all_rules=True)
    assert all(f"| {rule.name} " in table for rule in rules_of(machine))


def test_a_run_adds_its_counts_and_where_it_is():
    run = played(standard(), *ESCALATING)
    drawn = arrows(run.machine, run=run)
    assert (drawn["WORK", "TEST"][1], drawn["TEST", "WORK"][1]) == ("SUCCESS (3)", "FAILURE (2)")
    assert (drawn["TEST", "ESCALATED"][1], drawn["TEST", "DONE"][1]) == ("3x FAILURE (1)", "SUCCESS")
    assert re.findall(r"(\w+)<br>\(the run is here", diagram(run.machine, run=run)) == ["ESCALATED"]
    table = re.sub(" +", " ", diagram(run.machine, format="table", run=run))
    assert "| TEST | DONE | WORK (2) | TEST | TEST | HALTED |" in table
    assert "| any working state | 3x FAILURE | failure-limit | ESCALATED | TEST (1) |" in table


@pytest.mark.parametrize(
    "replies",
    [
        ESCALATING,
        ["SUCCESS"] * 4,
        ["MISSING"],
        ["SUCCESS", "MISSING"],
        ["PARTIAL"] * 4,
        ["TIMEOUT"] * 2,
        ["TIMEOUT", "PARTIAL"] * 4,
        ["no report"] * 4,
        [sample("SUCCESS", errors=[error(severity="P1")])],
        ["SUCCESS", sample("SUCCESS", errors=[error()]), "SUCCESS", "SUCCESS"],
    ],
)
def test_every_edge_that_a_run_takes_is_one_of_its_machine(replies):
    run = played(standard(limits={"steps": 8}), *replies)
    if run.error:
        run.resume("Go on.")
        run.cancel("Enough.")
    taken = edges_taken(run.machine, run.trail)
    assert taken.total() >= len(replies)
    assert set(taken) <= set(edges_of(run.machine))


def test_a_mended_machine_still_shows_the_way_that_the_run_came():
    run = played(standard(), *ESCALATING)
    run.resume("Mended.", machine=standard(INIT=None, initial="CONTROLLER", limits={"failures": 5}))
    drawn = arrows(run.machine, run=run)
    assert (drawn["TEST", "ESCALATED"][1], drawn["ESCALATED", "WORK"][1]) == ("3x FAILURE (1)", "resume (1)")
    assert "INIT<br>(not in this machine" in diagram(run.machine, run=run)


@pytest.mark.parametrize("call", [{"format": "jpeg"}, {"run": "last"}, {"machine": "standard"}])
def test_a_bad_argument_is_refused(call):
    with pytest.raises(phasegate.InvalidArgument):
        diagram(**{"machine": standard()} | call)


def test_without_the_extra_text_still_works_and_a_picture_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    assert diagram(standard(), format="dot").startswith("digraph")
    assert standard()._repr_mimebundle_() == {"text/markdown": f"```mermaid\n{diagram(standard())}```\n"}
    with pytest.raises(phasegate.PhasegateError, match='pip install "pygraphviz>='):
        diagram(standard(), format="svg")


def test_with_the_extra_there_are_pictures():
    pytest.importorskip("pygraphviz")
    assert diagram(standard(), format="png").startswith(b"\x89PNG")
    assert standard()._repr_mimebundle_()["image/svg+xml"] == diagram(standard(), format="svg")


def test_a_machine_too_large_to_lay_out_is_refused_at_once_and_still_has_text():
    on = {"FAILURE": "FAILED", "PARTIAL": "FAILED", "TIMEOUT": "FAILED", "MISSING": "HALTED"}
    states = {f"S{n}": {"on": on | {"SUCCESS": f"S{n + 1}" if n < 199 else "COMPLETED"}} for n in range(200)}
    machine = phasegate.load_machine({"name": "large", "states": states})
    with pytest.raises(phasegate.InvalidArgument, match="the limit is 300"):
        diagram(machine, format="svg")
    assert list(machine._repr_mimebundle_()) == ["text/markdown"]


def test_the_readme_s_picture_has_the_labels_of_today_s_machine():
    pytest.importorskip("pygraphviz")
    kept, fresh = (ROOT / "docs/images/standard.svg").read_text(), diagram(standard(), format="svg")
    assert re.findall(">([^<]+)</text>", kept) == re.findall(">([^<]+)</text>", fresh), "run `make pictures`"


def test_importing_the_function_loads_no_drawing_code():
    probe = "import sys, phasegate.views.diagram; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert not {"jinja2", "pygraphviz", "phasegate.views.drawing.sketch"} & set(loaded)
