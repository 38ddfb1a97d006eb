"""How a machine shows itself in a notebook."""

from contextlib import suppress

from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.extras import MissingExtra
from phasegate.definition.machine import Machine
from phasegate.views.drawing.dot import render
from phasegate.views.drawing.mermaid import mermaid
from phasegate.views.drawing.sketch import sketch


def mime_bundle(machine: Machine) -> dict[str, str]:
    """The default picture by media type, for the notebook to pick from."""
    drawn = sketch(machine)
    bundle = {"text/markdown": f"```mermaid\n{mermaid(drawn)}```\n"}
    with suppress(MissingExtra, InvalidArgument):
        bundle["image/svg+xml"] = render(drawn, "svg").decode()
    return bundle
