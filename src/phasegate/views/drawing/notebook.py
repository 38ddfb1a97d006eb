"""How a machine or a run shows itself in a notebook."""

from contextlib import suppress

from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.extras import MissingExtra
from phasegate.definition.machine import Machine
from phasegate.runtime.run import Run


def mime_bundle(shown: Machine | Run, **_: object) -> dict[str, str]:
    """The default picture by media type, for the notebook to pick from."""
    from phasegate.views.drawing import clusters, dot, journeys, mermaid

    machine = shown.machine if isinstance(shown, Run) else shown
    drawn = clusters.sketch(machine, journeys.journey_of(machine, shown) if isinstance(shown, Run) else None)
    bundle = {"text/markdown": f"```mermaid\n{mermaid.mermaid(drawn)}```\n"}
    with suppress(MissingExtra, InvalidArgument):
        bundle["image/svg+xml"] = dot.render(drawn, "svg").decode()
    return bundle
