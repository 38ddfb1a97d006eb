"""Tags, `Runs.list` and `phasegate list`, on Temporal."""

import asyncio
import json

import pytest
from children.trees import ENDS, tree
from temporal.harness import in_loop, new_id, working

from phasegate import InvalidArgument, RunNotFound, load_machine
from phasegate.testing import success

STEPS = {f"S{n}": {"on": ENDS | {"SUCCESS": f"S{n + 1}" if n < 9 else "COMPLETED"}} for n in range(10)}
LONG = load_machine({"name": "long", "states": {"ASK": {"manual": True, "on": ENDS | {"SUCCESS": "S0"}}, **STEPS}})
TREE = tree({"parallel": {"owner": {"manual": True}}})


@in_loop
async def test_it_has_the_stores_filters_and_continuing_as_new_moves_no_run(server, team):
    async with working(server, LONG, TREE, handlers=lambda step: success()) as runs:

        async def ids(*state, **filters):
            return [run.id for run in await runs.list(*state, **filters)]

        done = await runs.start(LONG, goal="First", tags={"customer": "42", "plan": "it's free"})
        parent = await runs.start(TREE, tags={"customer": "42"})
        plain = await runs.start(LONG)
        await runs.report(done, success(), by="editor")
        assert (await runs.wait(done)).tags == {"customer": "42", "plan": "it's free"}
        while await ids() != [done, parent, plain]:
            await asyncio.sleep(0.2)
        assert await ids(tags={"customer": "42"}) == [done, parent]
        assert await ids(tags={"customer": "42", "plan": "it's free"}) == await ids("COMPLETED") == [done]
        assert await ids(machine="long") == [done, plain]
        assert (await ids(waiting=True), await ids(waiting=False)) == ([parent, plain], [done])
        assert await ids(waiting=True, limit=1) == await ids(after=done, limit=1) == [parent]
        with pytest.raises(RunNotFound):
            await ids(after=new_id())
        with pytest.raises(InvalidArgument, match="limit"):
            await ids(limit=0)

        [row] = json.loads((await asyncio.to_thread(team, "list", "--tag", "plan=it's free", "--json")).stdout)
        assert (row["id"], row["state"], row["machine"], row["goal"]) == (done, "COMPLETED", "long", "First")
        assert row["started"] < row["updated"]
        _, first, second = (await asyncio.to_thread(team, "list", "--waiting")).stdout.splitlines()
        assert (first.split()[0], second.split()[0]) == (parent, plain)
        assert f"{parent}/1/owner" in first
