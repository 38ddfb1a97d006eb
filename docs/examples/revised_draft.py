"""A draft goes back and forth until a person accepts it. Stand-ins take the place of the model and of the editor."""

from dataclasses import dataclass

from phasegate import Failure, Step, Store, Success, Workflow


@dataclass
class Brief:
    product: str


@dataclass
class Draft:
    text: str


flow = Workflow("announcement", limits={"failures": 5})


@flow.state(instructions="Announce the product in two sentences.")
def write(step: Step) -> Draft:
    """A model would be sent `step.prompt`, which has the last draft and each of the editor's objections."""
    if step.feedback is None:
        return Draft(f"{step.inputs['product']} is here!")
    text = step.data(write).text
    objections = " ".join(step.feedback.blocking_issues)  # The note of `phasegate reject` is here too.
    return Draft(f"{text} It costs $20." if "price" in objections else text.replace("!", "."))


review = flow.manual("review")
flow.add_transition("SUCCESS", write, review)
flow.add_transition("SUCCESS", review, "COMPLETED")
flow.add_transition("FAILURE", review, write)


def editor(draft: Draft) -> Success | Failure:
    if "$" not in draft.text:
        return Failure("Not yet.", ["Read it."], ["Readers will ask for the price."], "Give it.")
    if "!" in draft.text:
        return Failure("Nearly.", ["Read it."], ["It shouts."], "Calm it down.")
    return Success("Good to go.", [], ["Read it."], [])


if __name__ == "__main__":
    with Store("announcements.db") as store:
        run = flow.drive(flow.start(inputs=Brief("The tide clock"), store=store))
        while run.state == review.name:
            run = flow.open(store, run.id)  # This could be days later, in another process.
            run.report(editor(run.data(write)), by="the editor")
            flow.drive(run)
        print(run.data(write).text)
