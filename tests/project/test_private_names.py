"""A package keeps its private names to itself, and uses none of a library's."""

import ast

import pytest

from support import ROOT

SOURCE = ROOT / "src" / "phasegate"
DOCUMENTED = {"_asdict", "_replace", "_exit", "_repr_mimebundle_"}
"""The public names of Python and Jupyter that begin with an underscore."""
ALLOWED = {"system": {"_data"}}
"""`system/environment.py` says why it reads `os.environ._data`, and works without it."""


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in DOCUMENTED


def foreign_names(package, tree):
    """The names that a module imports from outside its package."""
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom))
    outside = (node for node in imports if not f"{getattr(node, 'module', '')}.".startswith(f"{package}."))
    return {(alias.asname or alias.name).partition(".")[0] for node in outside for alias in node.names}


def borrowed(package, sources):
    """The private names that these modules of one package take from an import, or use and do not define."""
    defined, used, imported = set(), set(), set()
    modules = [(tree, foreign_names(package, tree)) for tree in map(ast.parse, sources)]
    for node, foreign in ((node, foreign) for tree, foreign in modules for node in ast.walk(tree)):
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name) | ast.Name(name, ast.Store()):
                defined.add(name)
            case ast.Attribute(ast.Name("self" | "cls"), name, ast.Store()):
                defined.add(name)
            case ast.Attribute(owner, name) | ast.Call(ast.Name("getattr"), [owner, ast.Constant(str(name)), *_]):
                (imported if ast.unparse(owner).partition(".")[0] in foreign else used).add(name)
            case ast.ImportFrom(module, names) if not f"{module}.".startswith(f"{package}."):
                imported |= {*module.split("."), *(alias.name for alias in names)}
            case ast.Import(names):
                imported |= {part for alias in names for part in alias.name.split(".")}
    return set(filter(is_private, used - defined | imported))


@pytest.mark.parametrize("name", sorted(path.parent.name for path in SOURCE.glob("*/__init__.py")))
def test_no_package_uses_the_private_names_of_another(name):
    sources = [path.read_text() for path in (SOURCE / name).rglob("*.py")]
    assert borrowed(f"phasegate.{name}", sources) == ALLOWED.get(name, set())


@pytest.mark.parametrize(
    "source",
    ["run._live.apply()", "run._live = None", "getattr(run, '_live')", "from other import _live", "import other._live"],
)
def test_each_way_of_borrowing_a_name_is_seen(source):
    assert borrowed("mine", [source]) == {"_live"}


@pytest.mark.parametrize("source", ["import os; os.environ._data", "from os import environ; getattr(environ, '_data')"])
def test_a_name_of_our_own_does_not_hide_a_borrowed_one(source):
    assert borrowed("mine", ["def _data(): pass", source]) == {"_data"}
