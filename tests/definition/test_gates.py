"""The search for a way around a gate, on graphs that are small enough to follow by eye."""

import pytest

from phasegate.definition.gates import blamed, way_before, ways_around
from phasegate.definition.graph import Graph, Way

CODES = {"S": "SUCCESS", "F": "FAILURE", "M": "MISSING", "P": "PARTIAL"}


def graph(text):
    """`A S:B,C F:A; B ...` gives each state's cells. The first is the initial one, and N is the controller."""
    cells = {
        name: {CODES[cell[0]]: cell[2:].replace("END", "COMPLETED").split(",") for cell in own}
        for name, *own in map(str.split, text.split(";"))
    }
    return Graph(next(iter(cells)), cells, "N" if "N" in cells else None)


def short(way):
    return way and "".join(f"{state}{code[0].lower()}" for state, code in way.moves)


@pytest.mark.parametrize(
    ("text", "gates", "found"),
    [
        ("A S:G; G S:END F:A", "G", {}),
        ("A S:G,H; G S:H; H S:END", "HG", {"G": "AsHs"}),
        ("A S:G; G S:END,H; H S:END", "GH", {"H": "AsGs"}),
        ("A S:G; G S:END P:B; B S:END", "G", {"G": "AsGpBs"}),
        # Work that is sent back owes the gates from there on again.
        ("A S:G; G S:B; B S:END F:R; R S:B", "G", {"G": "AsGsBfRsBs"}),
        ("G S:H; H S:B; B S:END M:R; R S:H", "GH", {"G": "GsHsBmRsHsBs"}),
        ("G S:B; B S:END P:R; R S:B", "G", {}),
        ("G S:A; A S:B; B S:END F:A", "G", {}),
        ("A S:G; G S:B; B S:C; C S:END F:B", "G", {}),
        ("G S:END F:R; R S:G", "G", {}),
        ("G S:H; H S:B; B S:END F:H", "GH", {}),
        ("A S:G,B; B S:G; G S:C; C S:END,D; D S:END F:D", "G", {}),
        ("A S:G,H; H S:G; G S:B; B S:END F:K; K S:END", "GK", {"K": "AsGsBs"}),
        ("A S:B,C; B S:G; G S:END; C S:D; D S:G F:B", "G", {}),
        ("A S:B,G; B S:C; C S:G,H; G S:H,D; H S:END; D S:END F:C", "H", {"H": "AsGsDs"}),
        # A gate of the task loop is owed by each task, and any other by the run.
        ("G S:N; N S:W,END; W S:N F:R; R S:W", "G", {}),
        ("G S:N; N S:W,Z; W S:N; Z S:END F:R; R S:Z", "G", {"G": "GsNsZfRsZs"}),
        ("N S:W,END; W S:G; G S:N F:W", "G", {}),
        ("N S:W,END; W S:G,N; G S:N", "G", {"G": "Ws"}),
        ("N S:W,END; W S:G; G S:D; D S:N F:R; R S:D", "G", {"G": "WsGsDfRsDs"}),
        ("N S:W,END; W S:G; G S:D; D S:E; E S:N F:D", "G", {}),
        ("N S:W,G; W S:N; G S:Y; Y S:Z; Z S:END F:Y", "G", {}),
        ("N S:W,Z; W S:G; G S:N; Z S:END F:R; R S:Z", "G", {}),
    ],
)
def test_the_shortest_way_around_each_gate(text, gates, found):
    assert {gate: short(way) for gate, way in ways_around(graph(text), list(gates))} == found


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("A S:U; U S:END", None),
        ("A S:U F:U; U S:END", "Af"),
        ("A S:N; N S:U,END; U S:N", None),
        ("N S:A,U; A S:N; U S:END", "Ns"),
        ("N S:A,END; A S:U; U S:N", None),
        ("A S:U; N S:B,END; U S:N; B S:U F:A", "AsUsNsBs"),
    ],
)
def test_the_shortest_way_to_a_list_that_is_not_at_hand(text, found):
    assert short(way_before(graph(text), "A", "U")) == found


@pytest.mark.parametrize(
    ("moves", "cell"), [("As Bs Cs", "Bs"), ("Bs Af Cs", "Af"), ("Af Ns Cs", "Af"), ("As Cs", "Cs")]
)
def test_the_cell_to_blame_is_the_last_that_leaves_the_usual_path(moves, cell):
    way = Way([(state, CODES[code.upper()]) for state, code in moves.split()], "COMPLETED")
    state, code = blamed(graph("A S:B F:C; B S:C,N; C S:END; N S:A,C"), way)
    assert state + code[0].lower() == cell


def test_the_main_path_goes_through_the_task_loop_once():
    tasks = graph("A S:N; N S:W,Z; W S:N F:R; R S:W; Z S:END")
    assert (tasks.task_loop, tasks.main_path) == ({"W", "R"}, {"A": 0, "N": 1, "W": 2, "Z": 3})
    assert graph("N S:W,Z; W S:N; Z S:N").main_path == {"N": 0, "W": 1, "Z": 2}
    assert graph("A S:B; B S:A").main_path == {"A": 0, "B": 1}


def test_a_long_way_is_shown_by_its_ends():
    moves = [(str(number), "S") for number in range(25)]
    shown = [f"{number} -S->" for number in range(25)]
    assert str(Way(moves[:24], "END")) == " ".join([*shown[:24], "END"])
    assert str(Way(moves, "END")) == " ".join([*shown[:12], "...", *shown[13:], "END"])
