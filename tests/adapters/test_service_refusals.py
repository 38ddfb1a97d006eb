"""The frameworks' real OpenAI models, with a stand-in for the service in place of the network."""

import agents
import httpx2
import openai
import pydantic_ai
import pytest
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from phasegate import Run, drive, load_machine
from phasegate.adapters import openai_agents as openai_adapter
from phasegate.adapters import pydantic_ai as pydantic_adapter
from phasegate.testing import FakeClock

from support import single


def openai_handler(client):
    agent = agents.Agent("worker", model=agents.OpenAIResponsesModel("m", client))
    return openai_adapter.as_handler(agent, run_config=agents.RunConfig(tracing_disabled=True))


def pydantic_handler(client):
    model = OpenAIResponsesModel("m", provider=OpenAIProvider(openai_client=client))
    return pydantic_adapter.as_handler(pydantic_ai.Agent(model))


def ended(status, **fields):
    return {"id": "r", "object": "response", "output": [], "status": status, **fields}


@pytest.mark.parametrize(
    ("handler", "status", "body", "exit_code"),
    [
        (openai_handler, 429, {"error": {"code": "credit_balance_exhausted"}}, 7),
        (pydantic_handler, 429, {"error": {"code": "credit_balance_exhausted"}}, 7),
        (pydantic_handler, 429, {"error": {"code": "rate_limit_exceeded"}}, 32),
        (openai_handler, 200, ended("failed", error={"code": "insufficient_quota", "message": "No."}), 7),
        (openai_handler, 200, ended("failed", error={"code": "server_error", "message": "code=content_filter"}), 20),
        (openai_handler, 200, ended("incomplete", incomplete_details={"reason": "content_filter"}), 7),
        (openai_handler, 200, ended("incomplete", incomplete_details={"reason": "max_output_tokens"}), 20),
    ],
)
def test_spent_credit_and_filtered_content_are_not_retried(handler, status, body, exit_code):
    transport = httpx2.MockTransport(lambda request: httpx2.Response(status, json=body))
    http = httpx2.AsyncClient(transport=transport, trust_env=False)
    client = openai.AsyncOpenAI(api_key="none", base_url="https://model.invalid", http_client=http, max_retries=0)
    with pydantic_ai.models.override_allow_model_requests(True):
        run = drive(Run.start(load_machine(single()), clock=FakeClock()), {"WORK": handler(client)})
    faults = [entry.fault.exit_code for entry in run.trail if entry.fault]
    assert faults == [exit_code] * (1 if exit_code == 7 else 4)
