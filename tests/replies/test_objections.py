from attrs import evolve
from replies.samples import make_step

from phasegate.contract.step import briefing_of
from phasegate.testing import failure


def test_the_prompt_has_each_objection_once():
    step = make_step(failures={"DONE": failure(blocking_issues=["Sort the rows."])})
    objections = ("Keep the header.", "Quote the commas.", "Sort the rows.")
    prompt = evolve(step, briefing=evolve(briefing_of(step), sent_back=objections)).prompt
    assert "still hold. The newest is last.\n\n> - Keep the header.\n> - Quote the commas.\n\n" in prompt
    assert prompt.count("Sort the rows.") == 1
