"""The handlers for Pydantic AI and OpenAI Agents. Most of what they do is the same, and is tested on both."""

import asyncio
import gc
import json
from decimal import Decimal

import agents
import httpx2
import openai
import pydantic_ai
import pytest
from adapters.stand_ins import HANG, USE_TOOL, OpenAI, Pydantic
from pydantic_ai import exceptions as failures
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.usage import UsageLimits

from phasegate import InvalidArgument, Run, adrive, drive, load_machine
from phasegate.adapters import conversation
from phasegate.runtime.run import live_of
from phasegate.testing import FakeClock

from scenarios import NO_EVIDENCE, PARTIAL, SUCCESS
from support import single

both = pytest.mark.parametrize("framework", [Pydantic, OpenAI])


def played(scripted, machine=None, **options):
    run = Run.start(load_machine(machine or single()), goal="Add the export", clock=FakeClock())
    return drive(run, {"WORK": scripted.as_handler(scripted.agent, **options)})


def kinds(run):
    return [entry.code or entry.kind for entry in run.trail if entry.kind not in ("start", "attempt")]


def tokens(run):
    return run.metrics.input_tokens, run.metrics.output_tokens


@both
def test_the_model_gets_the_prompt_and_the_schema(framework):
    scripted, run = framework([SUCCESS]), Run.start(load_machine(single()), goal="Add the export")
    prompt, schema = run.step.prompt, run.step.schema
    drive(run, {"WORK": framework.as_handler(scripted.agent)})
    assert (scripted.heard, scripted.schemas, run.state) == ([[prompt]], [schema], "COMPLETED")


@both
@pytest.mark.parametrize("bad", [NO_EVIDENCE, {}, "All done!", "", '{"result": {"code": "SUCC'])
def test_invalid_output_is_asked_for_again_in_the_same_conversation(framework, bad):
    scripted = framework([USE_TOOL, bad, SUCCESS])
    run = played(scripted)
    first, again = scripted.heard[-1]
    assert first == scripted.heard[0][0]
    assert "The last report was rejected" in again
    assert (kinds(run), tokens(run)) == (["rejection", "SUCCESS"], (30, 9))


@both
@pytest.mark.parametrize("bad", [NO_EVIDENCE, "All done!", ""])
def test_the_frameworks_own_retries_do_not_multiply_the_attempts(framework, bad):
    scripted = framework([bad] * 30)
    run = played(scripted)
    assert [len(prompts) for prompts in scripted.heard] == [1, 2, 3, 4]
    assert (run.state, run.exit_code, tokens(run)) == ("HALTED", 22, (40, 12))


@both
def test_a_report_in_plain_text_is_read(framework):
    assert kinds(played(framework([f"Done.\n```json\n{json.dumps(SUCCESS)}\n```"]))) == ["SUCCESS"]


@both
def test_each_step_starts_a_conversation_of_its_own(framework):
    scripted = framework([NO_EVIDENCE, PARTIAL, SUCCESS])
    played(scripted)
    assert [len(prompts) for prompts in scripted.heard] == [1, 2, 1]


@both
def test_a_fault_between_two_asks_keeps_the_conversation(framework):
    scripted = framework([NO_EVIDENCE, ConnectionError(), SUCCESS])
    assert kinds(played(scripted)) == ["rejection", "fault", "SUCCESS"]
    assert [len(prompts) for prompts in scripted.heard] == [1, 2, 2]


@both
def test_concurrent_runs_with_one_handler_and_one_id_keep_their_conversations_apart(framework):
    scripted = framework([NO_EVIDENCE] * 12)
    handlers, goals = {"WORK": framework.as_handler(scripted.agent)}, ["apples", "pears", "plums"]

    async def together():
        runs = [Run.start(load_machine(single()), goal=goal, id="same") for goal in goals]
        await asyncio.gather(*(adrive(run, handlers) for run in runs))

    asyncio.run(together())
    told = [[next(goal for goal in goals if goal in prompt) for prompt in prompts] for prompts in scripted.heard]
    assert sorted(told) == [[goal] * length for goal in goals for length in (1, 2, 3, 4)]


@both
def test_no_conversation_outlives_its_step_or_its_run(framework):
    gc.collect()
    finished, halted = played(framework([NO_EVIDENCE, SUCCESS])), played(framework([NO_EVIDENCE] * 4))
    assert live_of(finished) not in [source.host for source in conversation._unfinished]
    del halted
    gc.collect()
    assert not conversation._unfinished


@pytest.mark.parametrize(
    ("framework", "options"),
    [(Pydantic, {"usage_limits": UsageLimits(request_limit=2)}), (OpenAI, {"max_turns": 2})],
)
def test_a_turn_limit_is_a_timeout(framework, options):
    run = played(framework([USE_TOOL, USE_TOOL, SUCCESS]), **options)
    assert (kinds(run), tokens(run)) == (["TIMEOUT", "SUCCESS"], (30, 9))
    assert run.trail[2].author == "engine"


@both
def test_the_time_limit_is_a_timeout_that_keeps_the_usage(framework):
    clock = FakeClock(0)
    scripted = framework([USE_TOOL, HANG], lambda: clock.advance(3599.5))
    run = Run.start(load_machine(single(timeout=3600) | {"limits": {"timeouts": 1}}))
    with asyncio.Runner() as runner:
        runner.get_loop().time = clock.now
        runner.run(adrive(run, {"WORK": framework.as_handler(scripted.agent)}))
    assert (kinds(run), tokens(run)) == (["TIMEOUT"], (10, 3))


REQUEST = httpx2.Request("POST", "https://model.invalid")


def refused(kind, status, headers=None, body=None):
    return kind("No.", response=httpx2.Response(status, headers=headers, request=REQUEST), body=body)


def all_of(*errors):
    return failures.FallbackExceptionGroup("All models failed", errors)


@pytest.mark.parametrize(
    ("framework", "error", "exit_code", "wait"),
    [
        (Pydantic, failures.ModelHTTPError(429, "m"), 32, 60),
        (Pydantic, failures.ModelHTTPError(429, "m", headers={"retry-after": "7"}), 32, 7),
        (Pydantic, failures.ModelRateLimitError("m", "Slow down.", retry_after=9), 32, 9),
        (Pydantic, failures.ModelHTTPError(503, "m"), 32, 0),
        (Pydantic, failures.ModelConnectionError("m", "No route."), 32, 0),
        (Pydantic, failures.UnexpectedModelBehavior("Odd."), 20, 0),
        (Pydantic, all_of(failures.ModelHTTPError(401, "a"), failures.ModelHTTPError(503, "b")), 32, 0),
        (Pydantic, all_of(failures.ModelHTTPError(401, "a"), failures.ModelHTTPError(403, "b")), 7, None),
        (Pydantic, failures.ModelHTTPError(401, "m"), 7, None),
        (Pydantic, failures.ModelAuthenticationError("m", "Bad key."), 7, None),
        (Pydantic, failures.ModelQuotaExceededError("m", "No credit."), 7, None),
        (Pydantic, failures.ContentFilterError("Filtered."), 7, None),
        (Pydantic, failures.UserError("No key is set."), 7, None),
        (OpenAI, refused(openai.RateLimitError, 429), 32, 60),
        (OpenAI, refused(openai.RateLimitError, 429, {"retry-after": "7"}), 32, 7),
        (OpenAI, refused(openai.InternalServerError, 503), 32, 0),
        (OpenAI, openai.APITimeoutError(REQUEST), 32, 0),
        (OpenAI, agents.ModelBehaviorError("No such tool."), 20, 0),
        (OpenAI, refused(openai.AuthenticationError, 401), 7, None),
        (OpenAI, refused(openai.RateLimitError, 429, body={"code": "insufficient_quota"}), 7, None),
        (OpenAI, agents.exceptions.ModelRefusalError("I will not."), 7, None),
        (OpenAI, openai.OpenAIError("No key is set."), 7, None),
    ],
)
def test_a_frameworks_error_is_a_fault_that_keeps_the_usage(framework, error, exit_code, wait):
    run = played(framework([USE_TOOL, error, SUCCESS]))
    entry = run.trail[2]
    assert (entry.fault.exit_code, entry.wait, entry.usage.input_tokens) == (exit_code, wait, 10)
    assert run.state == ("HALTED" if wait is None else "COMPLETED")


@both
def test_what_a_tool_raises_is_classified_as_itself(framework):
    def tool():
        raise ConnectionError

    assert played(framework([USE_TOOL, SUCCESS], tool)).trail[2].fault.exit_code == 32


@both
def test_bad_arguments_are_refused_before_any_run(framework):
    agent = framework([]).agent
    with pytest.raises(InvalidArgument, match=r"Expected an? .*Agent"):
        framework.as_handler("gpt")
    with pytest.raises(InvalidArgument, match="has no option `colour`"):
        framework.as_handler(agent, colour=1)
    with pytest.raises(InvalidArgument, match="cannot take"):
        framework.as_handler(agent, **{"session" if framework is OpenAI else "message_history": []})


def test_pydantic_ai_cost_counts_against_the_budget_even_when_rejected():
    scripted = Pydantic([NO_EVIDENCE] * 4)
    scripted.cost = Decimal("0.6")
    run = played(scripted, single() | {"limits": {"cost": 1}})
    assert (run.error.error_code, run.metrics.cost) == ("cost-limit", 1.2)


def test_pydantic_ais_own_spending_cap_is_a_permanent_fault():
    scripted = Pydantic([USE_TOOL] * 4)
    scripted.cost = Decimal("0.6")
    run = played(scripted, usage_limits=UsageLimits(cost_limit=Decimal(1)))
    assert (run.error.error_code, run.metrics.cost) == ("permanent-fault", 1.2)


def test_pydantic_ai_output_with_broken_json_is_a_rejection_that_shows_it():
    scripted = Pydantic([ToolCallPart("final_result", '{"result": {"code": "SUCC'), SUCCESS])
    assert kinds(played(scripted)) == ["rejection", "SUCCESS"]
    assert '> {"result": {"code": "SUCC' in scripted.heard[-1][-1]


def test_pydantic_ai_tools_get_their_deps_and_keep_their_retries():
    scripted, seen = Pydantic([*[ToolCallPart("fetch", tool_call_id=name) for name in "abc"], SUCCESS]), []

    @scripted.agent.tool
    def fetch(context: pydantic_ai.RunContext) -> str:
        seen.append(context.deps)
        raise pydantic_ai.ModelRetry("Again.")

    assert (kinds(played(scripted, deps="db")), seen) == (["SUCCESS"], ["db"] * 3)


def test_openai_tools_get_their_context_and_the_agent_is_left_as_it_was():
    scripted, seen = OpenAI([agents.testing.function_call("fetch", {}, call_id="a"), SUCCESS]), []

    def fetch(context: agents.RunContextWrapper) -> str:
        seen.append(context.context)
        return "found"

    scripted.agent.tools.append(agents.function_tool(fetch))
    assert (kinds(played(scripted, context="db")), seen, scripted.agent.output_type) == (["SUCCESS"], ["db"], None)


def test_after_an_openai_handoff_the_agent_that_answered_is_asked_again():
    first = OpenAI([agents.testing.function_call("transfer_to_expert", {}, call_id="a")])
    expert = OpenAI(["All done!", SUCCESS])
    first.agent.handoffs.append(expert.agent.clone(name="expert"))
    assert kinds(played(first)) == ["rejection", "SUCCESS"]
    assert (len(expert.heard[-1]), expert.schemas[-1]) == (2, first.schemas[0])


def test_an_openai_tool_that_needs_approval_halts_the_run():
    scripted = OpenAI([USE_TOOL])
    scripted.agent.tools[0].needs_approval = True
    run = played(scripted)
    assert (run.exit_code, tokens(run)) == (7, (10, 3))
    assert "approval" in run.error.message


def test_labels_that_were_cut_off_at_the_token_limit_are_asked_for_again():
    class CutOff(Pydantic):
        async def respond(self, messages, info):
            response = await super().respond(messages, info)
            response.finish_reason = "length" if self.script else "stop"
            return response

    labels = "Return Code: SUCCESS\nSummary: s\nDeliverables: a\nChecks: b\nObservations: all pass except"
    assert kinds(played(CutOff([labels, labels]))) == ["fault", "SUCCESS"]
