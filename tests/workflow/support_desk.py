"""A three-way router, for the tests to import, to check with mypy, and to name on the command line."""

from dataclasses import dataclass

from phasegate import Failure, Step, Workflow


@dataclass
class Ticket:
    kind: str
    amount: int


@dataclass
class Receipt:
    paid: int


@dataclass
class Letter:
    text: str


flow = Workflow("support", limits={"cost": 5})


@flow.state(instructions="Say what the ticket is about.")
def classify(step: Step) -> Ticket:
    return Ticket(step.goal, 12)


@flow.state()
async def refund(step: Step) -> Receipt | Failure:
    return Receipt(step.data(classify).amount)


@flow.state()
def answer(step: Step) -> Letter:
    return Letter("Thank you.")


def wants_refund(ticket: Ticket) -> bool:
    return ticket.kind == "refund"


def is_bug(ticket: Ticket) -> bool:
    return ticket.kind == "bug"


def is_final(failure: Failure) -> bool:
    return "never" in failure.blocking_issues


approve = flow.manual("approve", timeout="2d")
file_bug = flow.command("file_bug", "true")
flow.add_transition("SUCCESS", classify, approve, conditions=wants_refund)
flow.add_transition("SUCCESS", classify, file_bug, conditions=is_bug)
flow.add_transition("SUCCESS", classify, answer)
flow.add_transition("SUCCESS", approve, refund)
flow.add_transition("FAILURE", approve, answer, unless=is_final)
flow.add_transition("FAILURE", approve, "FAILED")
flow.add_transition("SUCCESS", [refund, answer, file_bug], "COMPLETED")
