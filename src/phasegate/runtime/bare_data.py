"""A person's answer that is only the state's data, as in `run.report(Answer("2"), by="me")`."""

from typing import get_origin, is_typeddict

from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.outcomes import Success
from phasegate.contract.step import Step, briefing_of
from phasegate.definition.machine import Machine
from phasegate.replies.reader import is_reply


def as_reply(value: object, step: Step, root: Machine, by: str) -> object:
    """A SUCCESS if the value is of the class that the step's state names. A reply stays as it is."""
    required = briefing_of(step).requirements
    for given in root.classes:
        if given.judges(step.path, required.data):
            cls = get_origin(given.cls) or given.cls
            if isinstance(value, list) and getattr(cls, "holds_a_list", False):
                value = cls(value)
            if is_typeddict(cls):
                is_data = isinstance(value, dict) and ("code" not in value or "code" in cls.__annotations__)
            else:
                is_data = isinstance(value, cls)
            if is_data:
                signed = f"Answered by {by}."
                return Success(signed, (), (signed,), (), data=value)  # type: ignore[arg-type]
            if not is_reply(value):
                wanted = "list" if hasattr(cls, "holds_a_list") else cls.__name__
                cause = f"The data of {step.path} is of the type {wanted}, not {type(value).__name__}."
                raise InvalidArgument(cause, "Report that, or an outcome.")
    return value
