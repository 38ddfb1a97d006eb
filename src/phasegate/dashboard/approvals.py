"""The Approve button: its data, the time that its checks take, and its refusal."""

import json
from typing import Any

from phasegate.contract.exceptions import InvalidArgument
from phasegate.dashboard.site import Site
from phasegate.runtime.acts import Answer
from phasegate.runtime.run import Run, carry_out, parse_act
from phasegate.runtime.view import step_named
from phasegate.text.phrases import clip
from phasegate.views.refusals import objections_to


def approve(site: Site, run: Run, note: str, to: str, data: str) -> None:
    """Raises if the approval does not stand, with all that was held against it."""
    answer = parse_act(run, "approve", by=site.person, note=note, to=to or None, data=_object_in(data))
    assert isinstance(answer, Answer)
    step = step_named(run, answer.step_id)
    site.checking.add(step.id)
    try:
        decision = carry_out(run, answer)
    finally:
        site.checking.discard(step.id)
    if decision and (decision.overruled or not decision.accepted):
        causes = clip("\n".join(objections_to(run, step)), 6_000)
        raise InvalidArgument(f"Your approval did not stand. {decision.reason}\n{causes}".strip())


def _object_in(text: str) -> dict[str, Any]:
    try:
        data = json.loads(text.strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise InvalidArgument(f"The data is not JSON ({error}).", "Nothing was changed.") from None
    if not isinstance(data, dict):
        raise InvalidArgument("The data must be a JSON object.", 'Give a list as {"items": [...]}.')
    return data
