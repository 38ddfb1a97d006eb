"""The mutants of contract/, definition/ and engine/, made by mutmut's operators.

`mutmut run` leaves out decorated functions and all that stands outside a function. Here those are the guards of the
limits, the ledger's severities and every default, so the operators are applied to the whole of each file.
"""

import re
from dataclasses import dataclass
from os.path import commonprefix
from pathlib import Path

import libcst as cst
from libcst.metadata import MetadataWrapper, WhitespaceInclusivePositionProvider
from mutmut.mutation.mutators import mutation_operators

PACKAGE = Path(__file__).resolve().parents[2] / "src" / "phasegate"

MUTATED = ("contract", "definition", "engine")
"""The packages that decide. Each is tried against the folder of tests that has its name."""

# Changing a string's case asks the same of the tests as wrapping it in XX.
OPERATORS = [(kind, make) for kind, name, make in mutation_operators if name not in ("string.lower", "string.upper")]


@dataclass(frozen=True)
class Mutant:
    path: Path
    scope: str
    """The function or class that it is in, or `-`."""
    in_function: bool
    lines: range
    start: int
    old: str
    new: str
    is_wording: bool
    """Whether it changes a sentence, a value put into one, or what is passed to an exception that is raised."""

    def source(self):
        text = self.path.read_text()
        return text[: self.start] + self.new + text[self.start + len(self.old) :]

    @property
    def place(self):
        return f"{self.path.relative_to(PACKAGE).as_posix()} {self.scope}"

    @property
    def change(self):
        """What changes, amid a little of its line. It has no line number, so it outlasts edits elsewhere."""
        old, new = (" ".join(text.split()) for text in (self.path.read_text(), self.source()))
        head = len(commonprefix([old, new]))  # noqa: RUF071 (not paths)
        tail = len(commonprefix([old[head:][::-1], new[head:][::-1]]))  # noqa: RUF071
        cut, put = (text[head : len(text) - tail] for text in (old, new))
        cut, put = (text if len(text) < 40 else f"{text[:24]}...{text[-12:]}" for text in (cut, put))
        return f"{old[max(0, head - 28) : head]}[-{cut}-][+{put}+]{old[len(old) - tail :][:12]}".strip()


def files():
    # extras.py only words an error.
    return sorted(path for package in MUTATED for path in PACKAGE.glob(f"{package}/*.py") if path.stem != "extras")


def mutants_of(path):
    finder = _Finder(path)
    MetadataWrapper(finder.module, unsafe_skip_copy=True).visit(finder)
    return finder.found


class _Finder(cst.CSTVisitor):
    METADATA_DEPENDENCIES = (WhitespaceInclusivePositionProvider,)

    def __init__(self, path):
        self.path, self.text, self.found, self.above = path, path.read_text(), [], []
        self.module = cst.parse_module(self.text)
        self.offsets = [0, 0, *(match.end() for match in re.finditer("\n", self.text))]

    def on_visit(self, node):
        self.above.append(node)
        if isinstance(node, cst.Annotation | cst.Decorator):
            return False
        for kind, make in OPERATORS:
            self.found += (self.mutant(node, other) for other in (make(node) if isinstance(node, kind) else ()))
        return True

    def on_leave(self, node):
        self.above.pop()

    def mutant(self, node, other):
        span = self.get_metadata(WhitespaceInclusivePositionProvider, node)
        start, end = (self.offsets[point.line] + point.column for point in (span.start, span.end))
        scopes = [above for above in self.above if isinstance(above, cst.FunctionDef | cst.ClassDef)]
        is_sentence = isinstance(node, cst.SimpleString) and re.search(r"[A-Za-z`,] [A-Za-z`]", node.value)
        return Mutant(
            self.path,
            ".".join(scope.name.value for scope in scopes) or "-",
            any(isinstance(scope, cst.FunctionDef) for scope in scopes) and not self.is_under(cst.Parameters),
            range(span.start.line, span.end.line + 1),
            start,
            self.text[start:end],
            self.module.code_for_node(other),
            bool(is_sentence) or self.is_under(cst.Raise | cst.FormattedStringExpression),
        )

    def is_under(self, kind):
        return any(isinstance(above, kind) for above in self.above)
