"""The Pydantic AI and OpenAI Agents handlers carry typed data, and an agent's own `output_type`."""

import json

import agents
import pydantic
import pydantic_ai
import pytest
from adapters.stand_ins import OpenAI, Pydantic
from agents.testing import ScriptedModel, assistant_message
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel

from phasegate import Run, drive, load_machine

from support import sample, single

both = pytest.mark.parametrize("framework", [Pydantic, OpenAI])


class Draft(pydantic.BaseModel):
    title: str

    @pydantic.field_validator("title")
    @classmethod
    def calm(cls, title):
        if title.isupper():
            raise ValueError("do not shout")
        return title


def titled(title):
    return sample("SUCCESS", data={"title": title})


def with_type(agent, output_type):
    if isinstance(agent, agents.Agent):
        return agent.clone(output_type=output_type)
    return pydantic_ai.Agent(agent.model, output_type=output_type)


def driven(handler, **state):
    return drive(Run.start(load_machine(single(**state))), {"WORK": handler})


def fields_asked(schema):
    return list(schema["properties"]["result"]["anyOf"][0]["properties"]["data"]["properties"])


@both
def test_a_states_data_is_asked_for_and_carried(framework):
    scripted = framework([titled(3), titled("Tides")])
    run = driven(framework.as_handler(scripted.agent), data=Draft)
    assert fields_asked(scripted.schemas[0]) == ["title"]
    assert "`data.title` must be text" in scripted.heard[1][-1]
    assert run.trail[-1].outcome.data == {"title": "Tides"}


@both
def test_an_agents_own_type_becomes_the_data_with_its_validators(framework):
    scripted = framework([sample("SUCCESS"), titled("TIDES"), titled("Tides")])
    run = driven(framework.as_handler(with_type(scripted.agent, Draft)))
    assert fields_asked(scripted.schemas[0]) == ["title"]
    assert "`data.title` is missing" in scripted.heard[1][-1]
    assert "do not shout" in scripted.heard[2][-1]
    assert run.trail[-1].outcome.data == {"title": "Tides"}


@both
def test_an_agents_type_and_its_states_are_both_asked_for(framework):
    scripted = framework([sample("SUCCESS", data={"title": "Tides", "words": 3})])
    words = {"type": "object", "properties": {"words": {"type": "integer"}}}
    assert driven(framework.as_handler(with_type(scripted.agent, Draft)), data=words).state == "COMPLETED"
    assert sorted(fields_asked(scripted.schemas[0])) == ["title", "words"]


@both
def test_a_type_that_cannot_be_data_is_not_dropped_in_silence(framework):
    with pytest.warns(UserWarning, match=r"output_type list\[int\] is not used"):
        framework.as_handler(with_type(framework([]).agent, list[int]))


def test_pydantic_ai_keeps_the_way_that_the_output_is_sent():
    def respond(messages, info):
        assert fields_asked(info.model_request_parameters.output_object.json_schema) == ["title"]
        return ModelResponse([TextPart(json.dumps({"result": titled("Tides")}))])

    agent = pydantic_ai.Agent(FunctionModel(respond), output_type=pydantic_ai.NativeOutput(Draft))
    assert driven(Pydantic.as_handler(agent)).trail[-1].outcome.data == {"title": "Tides"}


@pytest.mark.parametrize(("data", "is_strict"), [(Draft, True), (dict[str, int], False)])
def test_openai_is_asked_for_strict_output_unless_the_data_has_no_strict_form(data, is_strict):
    model = ScriptedModel([[assistant_message(json.dumps(sample("FAILURE")))]])
    driven(OpenAI.as_handler(agents.Agent("worker", model=model)), data=data)
    assert model.calls[0].output_schema.is_strict_json_schema() is is_strict
