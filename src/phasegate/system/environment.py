"""Tell cheaply whether this process's environment has changed."""

import os
from typing import Any

_seen: tuple[dict[Any, Any], object] = ({}, object())
"""A copy of the environment as it was last seen, and its version."""


def environment_version() -> object:
    """The same object for as long as no variable changes.

    Every step asks. Going through `os.environ` decodes each variable, which takes a large part of a step's time, so
    this compares the private dict behind it. Where there is no such dict, the answer is as right, and only slower.
    """
    global _seen
    raw = getattr(os.environ, "_data", os.environ)
    if raw != _seen[0]:
        _seen = dict(raw), object()
    return _seen[1]
