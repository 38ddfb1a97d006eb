"""Python handlers on Temporal. Usage: python handlers.py ADDRESS"""

import asyncio
import sys

import phasegate
from phasegate.adapters import temporal

machine = phasegate.load_machine({"extends": "standard", "states": {"DONE": {"manual": True}}})


async def stand_in_agent(step):
    """A real handler would send `step.prompt` to a model."""
    return phasegate.Success(f"{step.state} is done.", [], ["The stand-in says so."], [])


async def main(address):
    client = await temporal.connect(address)
    runs = temporal.Runs(client)
    async with temporal.worker(client, machine, handlers=stand_in_agent):
        run_id = await runs.start(machine, goal="Add a CSV export")
        print("Waiting in", (await runs.wait(run_id)).state)
        await runs.report(run_id, phasegate.Success("Accepted.", [], ["Opened the file."], []), by="Reviewer")
        print("Ended in", (await runs.wait(run_id)).state)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
