"""A `Workflow`'s conditions are asked on the worker, for its own steps and for a person's report."""

from temporal.harness import in_loop, working

from phasegate.testing import failure

from workflow.support_desk import Letter, answer, flow


@in_loop
async def test_a_workflow_runs_on_temporal(server):
    async with working(server, flow.machine, handlers=flow.handlers) as runs:
        run = await runs.wait(run_id := await runs.start(flow.machine, goal="refund"))
        assert run.state == "approve"
        await runs.report(run_id, failure(), by="a clerk")
        run = await runs.wait(run_id)
        assert (run.state, run.data(answer)) == ("COMPLETED", Letter("Thank you."))
