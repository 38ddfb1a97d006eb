"""Write values as Python source. Text only ever becomes a string literal."""

from collections.abc import Callable, Mapping
from typing import Any

WIDTH = 100
INDENT = " " * 4


class Call:
    """A call that can be both made and written down."""

    def __init__(self, function: Callable[..., Any], /, *arguments: object, **options: object) -> None:
        """An option that is None is left out."""
        self.function, self.arguments = function, arguments
        self.options = {name: value for name, value in options.items() if value is not None}

    def names(self) -> set[str]:
        """The functions that the source must import."""
        parts = [part for value in (*self.arguments, *self.options.values()) for part in _items(value)]
        return {self.function.__name__}.union(*(part.names() for part in parts if isinstance(part, Call)))

    def make(self) -> Any:
        options = {name: _made(value) for name, value in self.options.items()}
        return self.function(*map(_made, self.arguments), **options)


def _items(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _made(value: object) -> object:
    if isinstance(value, list):
        return list(map(_made, value))
    return value.make() if isinstance(value, Call) else value


def source(value: object, depth: int = 0, before: str = "") -> str:
    """`before` and the value, on one line if that fits at this depth of indentation."""
    parts: list[tuple[str, object]]
    if isinstance(value, Call):
        brackets = f"{value.function.__name__}(", ")"
        parts = [*(("", part) for part in value.arguments), *((f"{k}=", v) for k, v in value.options.items())]
    elif isinstance(value, Mapping):
        brackets, parts = ("{", "}"), [(f"{_literal(key)}: ", part) for key, part in value.items()]
    elif isinstance(value, list | tuple):
        brackets, parts = ("[", "]") if isinstance(value, list) else ("(", ")"), [("", part) for part in value]
    else:
        return before + _literal(value)
    opening, closing = before + brackets[0], brackets[1]
    written = [source(part, depth + 1, label) for label, part in parts]
    line = f"{opening}{', '.join(written)}{',' * (isinstance(value, tuple) and len(value) == 1)}{closing}"
    if not written or ("\n" not in line and len(INDENT * depth + line) < WIDTH):
        return line
    return "\n".join([opening, *(f"{INDENT * (depth + 1)}{part}," for part in written), INDENT * depth + closing])


def _literal(value: object) -> str:
    if not isinstance(value, str):
        return repr(value)
    text = repr(str(value))
    if '"' not in value and text.startswith("'"):
        text = f'"{text[1:-1]}"'
    # A CI runner reads `##[` anywhere in a line as a command.
    return text.replace("##[", r"#\x23[")
