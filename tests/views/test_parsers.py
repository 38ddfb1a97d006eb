"""The real Mermaid and Graphviz draw the output, and show each name as it was written."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

import phasegate
from phasegate.views.diagram import diagram

from support import play

MERMAID = Path(__file__).parent / "node_modules" / "mermaid" / "dist" / "mermaid.min.js"
NAMES = {
    "words": ["code-review", "note", "two words", "end", "graph", "NODE", "TB", "END", "start", "any_state", "s2", "1"],
    "quotes": ['say "hi"', "it's", "a|b", "[x](y)", "{z}", "a --> b", "a;b", "#35;", "back\\slash \\N \\", "`code`"],
    "scripts": ["審査", "Проверка", "مراجعة", "prüfen", "ship 🚀"],
    "markup": ["<b>bold</b>", "<img src=x onerror=alert(1)>", "R&D", "&amp; &lt; &foo; &#60;", "**a** _b_", "]]>"],
    "syntax": ["direction TB", "%%{init: {}}%%", "style a fill:#f00;", "1. first", "2) second", "- item", "\\n"],
}


def chain(names):
    states = {}
    for name, after in zip(names, [*names[1:], "COMPLETED"], strict=True):
        on = {"SUCCESS": after, "FAILURE": names[0], "PARTIAL": name, "TIMEOUT": name, "MISSING": name}
        states[name] = {"on": on}
    # This puts a name in an edge's label too.
    states[names[-1]] |= {"halt_on_missing": False, "on": on | {"MISSING": names[0]}}
    return phasegate.load_machine({"name": 'a "name" -->', "gates": names[-1:], "states": states})


@pytest.fixture(params=["standard", "task", *NAMES])
def machine(request):
    return chain(NAMES[request.param]) if request.param in NAMES else phasegate.load_machine(request.param)


def variants(machine):
    run = phasegate.Run.start(machine, goal="g")
    play(run, "SUCCESS", "PARTIAL", "TIMEOUT", "TIMEOUT")
    return [{}, {"run": run}, *([{"all_rules": True}] if len(machine.states) <= 6 else [])]


@pytest.fixture(scope="module")
def mermaid(browser):
    if not MERMAID.exists():
        pytest.skip("Mermaid is not installed: npm ci --ignore-scripts --prefix tests/views")
    tab = browser.new_page(offline=True)
    tab.add_script_tag(path=MERMAID)
    return tab


def test_mermaid_draws_every_name_as_it_is(mermaid, machine):
    draw = """async text => {
        await mermaid.parse(text);
        document.body.innerHTML = (await mermaid.render("picture", text)).svg;
        return [...document.querySelectorAll(".node")].map(node => node.textContent);
    }"""
    for options in variants(machine):
        # Mermaid breaks a long name into lines, and a node's notes follow its name.
        shown = mermaid.evaluate(draw, diagram(machine, **options))
        names = {re.sub(r"\s|(\(gate\)|\(the run|\u21bb).*", "", text) for text in shown}
        assert {name.replace(" ", "") for name in (*machine.states, "COMPLETED", "ESCALATED")} - names == set()


def test_the_mermaid_under_test_refuses_bad_text(mermaid):
    with pytest.raises(Exception, match=r"(?i)error"):
        mermaid.evaluate("text => mermaid.parse(text)", 'flowchart LR\n a("b"c") -->')


def test_graphviz_draws_every_name_as_it_is(machine, capfd):
    pygraphviz = pytest.importorskip("pygraphviz")
    for options in variants(machine):
        svg = ElementTree.fromstring(diagram(machine, format="svg", **options))
        shown = {text.text for text in svg.iterfind(".//{*}text")}
        assert {*machine.states, "COMPLETED", "ESCALATED", "HALTED"} - shown == set()
        assert len(pygraphviz.AGraph(string=diagram(machine, format="dot", **options))) > len(machine.states)
    assert not [line for line in capfd.readouterr().err.splitlines() if line.startswith(("Error", "Warning"))]


def test_a_markdown_parser_reads_every_name_in_the_table_as_text(machine):
    from markdown_it import MarkdownIt

    tokens = MarkdownIt("commonmark").enable("table").parse(diagram(machine, format="table"))
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for cell in cells for child in cell} == {"text"}
    assert set(machine.states) <= {"".join(child.content for child in cell) for cell in cells}


@pytest.mark.parametrize("kind", ["words", "quotes", "markup", "syntax"])
def test_mermaid_draws_clusters_of_any_name(mermaid, kind):
    names = [name for name in NAMES[kind] if not {".", "/"} & set(name)]
    ends = {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}
    branches = {name: {"machine": {"name": name, "states": {name: {"on": ends}}}} for name in names}
    text = diagram(phasegate.load_machine({"states": {"end": {"parallel": branches, "on": ends}}}))
    draw = """async text => {
        document.body.innerHTML = (await mermaid.render("picture", text)).svg;
        return [...document.querySelectorAll(".cluster")].map(node => node.textContent);
    }"""
    shown = {"".join(title.split()) for title in mermaid.evaluate(draw, text)}
    assert shown == {"end(allatonce)", *(f"{name}(machine{name})".replace(" ", "") for name in names)}
