"""How a machine shows itself in a notebook."""

from contextlib import suppress

from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.extras import MissingExtra
from phasegate.definition.machine import Machine


def mime_bundle(machine: Machine, **_: object) -> dict[str, str]:
    """The default picture by media type, for the notebook to pick from."""
    from phasegate.views.drawing import clusters, dot, mermaid

    drawn = clusters.sketch(machine)
    bundle = {"text/markdown": f"```mermaid\n{mermaid.mermaid(drawn)}```\n"}
    with suppress(MissingExtra, InvalidArgument):
        bundle["image/svg+xml"] = dot.render(drawn, "svg").decode()
    return bundle
