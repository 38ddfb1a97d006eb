"""The definition of a machine, and the loader and checks that make one from a file."""

import os
from collections.abc import Mapping
from typing import Any

from phasegate.definition.machine import Machine


def load_machine(source: str | os.PathLike[str] | Mapping[str, Any]) -> Machine:
    """The machine of a built-in name, a YAML or JSON file, or a mapping. Raises `MachineError`."""
    # A stored run carries its machine, so most commands never pay for importing YAML.
    from phasegate.definition.loader import load

    return load(source)
