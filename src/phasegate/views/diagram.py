"""`phasegate.diagram`. `import phasegate` imports this module, so the drawing code is imported only when used."""

from typing import Literal, overload

from phasegate.contract.exceptions import InvalidArgument
from phasegate.definition.machine import Machine
from phasegate.runtime.callbacks import how_to_get_a_machine, log
from phasegate.runtime.run import Run
from phasegate.text.phrases import suggestion

FORMATS = ("mermaid", "dot", "table", "svg", "png")
_MERMAID_EDGES, _MERMAID_CHARACTERS = 500, 50_000
"""The usual `maxEdges` and `maxTextSize`, which the viewer sets and a diagram cannot raise."""


@overload
def diagram(machine: Machine, *, format: Literal["png"], run: Run | None = None, all_rules: bool = False) -> bytes: ...
@overload
def diagram(
    machine: Machine,
    *,
    format: Literal["mermaid", "dot", "table", "svg"] = "mermaid",
    run: Run | None = None,
    all_rules: bool = False,
) -> str: ...
@overload
def diagram(machine: Machine, *, format: str, run: Run | None = None, all_rules: bool = False) -> str | bytes: ...
def diagram(
    machine: Machine, *, format: str = "mermaid", run: Run | None = None, all_rules: bool = False
) -> str | bytes:
    """A machine as `mermaid`, `dot`, a Markdown `table`, `svg` or `png`. The last two need the `diagrams` extra.

    `run` adds the edges that it took, their counts and where it is. `all_rules` draws every rule from its own state.
    """
    from phasegate.views.drawing import clusters, dot, journeys, mermaid, table

    if not isinstance(machine, Machine):
        raise InvalidArgument(
            f"Only a Machine can be drawn, not {type(machine).__name__}.", how_to_get_a_machine(machine)
        )
    if not isinstance(run, Run | None):
        raise InvalidArgument(f"`run` must be a Run, not {type(run).__name__}.", "Open one with `Run.open`.")
    if format not in FORMATS:
        raise InvalidArgument(f"There is no diagram format {format!r}.", suggestion(str(format), FORMATS))
    journey = journeys.journey_of(machine, run) if run else None
    if format == "table":
        return table.markdown(machine, journey, all_rules)
    drawn = clusters.sketch(machine, journey, all_rules)
    if format == "dot":
        return dot.dot(drawn)
    if format == "mermaid":
        text = mermaid.mermaid(drawn)
        _warn_past_mermaids_limits(sum(arrow.source != arrow.target for arrow in drawn.arrows), len(text))
        return text
    picture = dot.render(drawn, format)
    return picture if format == "png" else picture.decode()


def _warn_past_mermaids_limits(edges: int, characters: int) -> None:
    if edges > _MERMAID_EDGES or characters > _MERMAID_CHARACTERS:
        log.warning(
            f"Many Mermaid viewers draw at most {_MERMAID_EDGES} edges and {_MERMAID_CHARACTERS:,} characters, "
            f"and this diagram has {edges:,} and {characters:,}. Use the format `dot` or `table`."
        )
