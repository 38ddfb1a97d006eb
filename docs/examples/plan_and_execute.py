"""Plan, do one action, and plan again with all that has been learnt. The model and its tools are stand-ins."""

from dataclasses import dataclass

from phasegate import Step, Workflow

HEIGHTS = {"Ben Nevis": 1345, "Snowdon": 1085}


@dataclass
class Plan:
    to_look_up: list[str]


@dataclass
class Fact:
    peak: str
    metres: int


@dataclass
class Answer:
    text: str


flow = Workflow("plan-and-execute", limits={"steps": 20})


def facts_so_far(step: Step) -> list[Fact]:
    return [past.data(Fact) for past in step.history if past.state == "execute" and past.outcome.code == "SUCCESS"]


@flow.state(instructions="List what is still to be looked up.")
def plan(step: Step) -> Plan:
    known = {fact.peak for fact in facts_so_far(step)}
    return Plan([peak for peak in HEIGHTS if peak in step.goal and peak not in known])


@flow.state()
def execute(step: Step) -> Fact:
    peak = step.data(plan).to_look_up[0]
    return Fact(peak, HEIGHTS[peak])


@flow.state()
def respond(step: Step) -> Answer:
    highest = max(facts_so_far(step), key=lambda fact: fact.metres)
    return Answer(f"{highest.peak} is higher, at {highest.metres} m.")


def has_work_left(latest: Plan) -> bool:
    return bool(latest.to_look_up)


flow.add_transition("SUCCESS", plan, execute, conditions=has_work_left)
flow.add_transition("SUCCESS", plan, respond)
flow.add_transition("SUCCESS", execute, plan)
flow.add_transition("SUCCESS", respond, "COMPLETED")

if __name__ == "__main__":
    run = flow.drive(flow.start(goal="Which is higher, Snowdon or Ben Nevis?"))
    print(run.data(respond).text)
