"""A package keeps its private names to itself, and uses none of a library's."""

import ast

import pytest

from support import ROOT

SOURCE = ROOT / "src" / "phasegate"
DOCUMENTED = {"_asdict", "_replace", "_exit", "_repr_mimebundle_"}
"""The public names of Python and Jupyter that begin with an underscore."""


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in DOCUMENTED


def borrowed(package, sources):
    """The private names that these modules of one package use, and that none of them defines."""
    defined, used, imported = set(), set(), set()
    for node in (node for source in sources for node in ast.walk(ast.parse(source))):
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name) | ast.Name(name, ast.Store()):
                defined.add(name)
            case ast.Attribute(ast.Name("self" | "cls"), name, ast.Store()):
                defined.add(name)
            case ast.Attribute(_, name) | ast.Call(ast.Name("getattr"), [_, ast.Constant(str(name)), *_]):
                used.add(name)
            case ast.ImportFrom(module, names) if not f"{module}.".startswith(f"{package}."):
                imported |= {*module.split("."), *(alias.name for alias in names)}
            case ast.Import(names):
                imported |= {part for alias in names for part in alias.name.split(".")}
    return set(filter(is_private, used - defined | imported))


@pytest.mark.parametrize("name", sorted(path.parent.name for path in SOURCE.glob("*/__init__.py")))
def test_no_package_uses_the_private_names_of_another(name):
    assert borrowed(f"phasegate.{name}", [path.read_text() for path in (SOURCE / name).rglob("*.py")]) == set()


@pytest.mark.parametrize(
    "source",
    ["run._live.apply()", "run._live = None", "getattr(run, '_live')", "from other import _live", "import other._live"],
)
def test_each_way_of_borrowing_a_name_is_seen(source):
    assert borrowed("mine", [source]) == {"_live"}
