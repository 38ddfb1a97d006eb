"""An agent's own `output_type`. The handler asks for a report instead, so the type becomes that report's `data`."""

import warnings
from typing import Any

from attrs import evolve

from phasegate.contract.data_schema import flaw_in
from phasegate.contract.events import Result
from phasegate.contract.faults import rejection
from phasegate.contract.outcomes import Success
from phasegate.contract.step import Step, briefing_of
from phasegate.contract.typed import as_type, schema_of
from phasegate.text.json_data import dumps


class OwnOutput:
    def __init__(self, output_type: Any) -> None:
        """Warns of a type that cannot be an outcome's `data`."""
        self._type, self._schema = output_type, None
        if output_type in (None, str):
            return
        try:
            flaw = flaw_in(schema := schema_of(output_type))
        except ValueError as error:
            flaw = str(error)
        if flaw:
            warnings.warn(
                f"The agent's output_type {output_type!r} is not used, because it cannot be a report's `data`. "
                "Make it one Pydantic model, dataclass, attrs class or TypedDict.",
                stacklevel=3,
            )
        else:
            self._schema = schema

    def asked_in(self, step: Step) -> Step:
        """The step with a prompt and a schema that ask for the type, beside whatever its state asks for."""
        briefing = briefing_of(step)
        if self._schema is None or self._schema in (given := briefing.requirements.data):
            return step
        requirements = evolve(briefing.requirements, data=(*given, self._schema))
        return evolve(step, briefing=evolve(briefing, requirements=requirements))

    def validated(self, result: Result) -> Result:
        """A model's own validators are not in its schema, and the framework would have run them."""
        if self._schema and isinstance(claim := result.content, Success):
            try:
                as_type(claim.data, self._type)
            except ValueError as error:
                problem = f"`data` is not valid: {error}"
                return evolve(result, content=rejection([problem], dumps(claim.to_dict()), claim.errors))
        return result
