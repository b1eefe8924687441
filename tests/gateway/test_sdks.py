"""The official SDKs run a tool round trip through a running server, on every provider protocol."""

import json

import anthropic
import pytest
from google.genai import types

from tests.calls import PROTOCOLS, PROVIDER_KEY, UPSTREAM_MODELS
from tests.protocols.harness import SCHEMA, tools
from tests.replies import SIGNATURE, Answer
from tests.sdks import anthropic_client, gemini_client, openai_client

QUESTION = [{"role": "user", "content": "Weather in Oslo and Ōsaka?"}]
CITIES = [{"city": "Oslo"}, {"city": "Ōsaka"}]


def forecast(arguments):
    return f"rain in {arguments['city']}"


def chat(gateway, model, stream):
    completions, history = openai_client(gateway).chat.completions, list(QUESTION)
    while True:
        request = {"model": model, "messages": history, **tools("chat", strict=True)}
        if stream:
            with completions.stream(**request) as events:
                message = events.get_final_completion().choices[0].message
        else:
            message = completions.create(**request).choices[0].message
        if not message.tool_calls:
            return message.content
        history.append({"role": "assistant", "content": message.content, "tool_calls": message.tool_calls})
        for call in message.tool_calls:
            history.append(
                {"role": "tool", "tool_call_id": call.id, "content": forecast(json.loads(call.function.arguments))}
            )


def responses(gateway, model, stream):
    api, history = openai_client(gateway).responses, list(QUESTION)
    while True:
        request = {"model": model, "input": history, "store": False, **tools("responses", strict=True)}
        if stream:
            with api.stream(**request) as events:
                response = events.get_final_response()
        else:
            response = api.create(**request)
        made = [item for item in response.output if item.type == "function_call"]
        if not made:
            return response.output_text
        history += response.output
        for call in made:
            history.append(
                {
                    "type": "function_call_output",
                    "call_id": call.call_id,
                    "output": forecast(json.loads(call.arguments)),
                }
            )


def messages(gateway, model, stream):
    api, history = anthropic_client(gateway).messages, list(QUESTION)
    while True:
        request = {"model": model, "messages": history, "max_tokens": 999, **tools("messages", strict=True)}
        if stream:
            with api.stream(**request) as events:
                message = events.get_final_message()
        else:
            message = api.create(**request)
        if message.stop_reason != "tool_use":
            return message.content[-1].text
        made = [block for block in message.content if block.type == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": forecast(call.input)} for call in made]
        history += [{"role": "assistant", "content": message.content}, {"role": "user", "content": results}]


def gemini(gateway, model, stream):
    declared = [types.Tool(function_declarations=[{"name": "weather", "parameters_json_schema": SCHEMA}])]
    with gemini_client(gateway) as client:
        conversation, said = client.chats.create(model=model, config={"tools": declared}), QUESTION[0]["content"]
        while True:
            chunks = list(conversation.send_message_stream(said)) if stream else [conversation.send_message(said)]
            made = [call for chunk in chunks for call in chunk.function_calls or ()]
            if not made:
                return "".join(chunk.text or "" for chunk in chunks)
            said = [types.Part.from_function_response(name=c.name, response={"output": forecast(c.args)}) for c in made]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("model", PROTOCOLS)
@pytest.mark.parametrize("agent", [chat, responses, messages, gemini])
def test_a_tool_round_trip(gateway, provider, agent, model, stream):
    provider.script(Answer("Looking.", [("weather", city) for city in CITIES], "Two cities."), Answer("Rain in both."))
    assert agent(gateway, model, stream) == "Rain in both."
    assert len(provider.received) == 2
    sent = provider.last.raw.decode()
    assert sent.index("rain in Oslo") < sent.index("rain in Ōsaka")
    assert ("Two cities." if model == "chat" else SIGNATURE) in sent
    assert UPSTREAM_MODELS[model] in sent + provider.last.path
    assert PROVIDER_KEY in " ".join(provider.last.headers.values())


def test_each_sdk_lists_the_models(gateway):
    assert {model.id for model in openai_client(gateway).models.list()} == set(PROTOCOLS)
    assert {model.display_name for model in anthropic_client(gateway).models.list()} == set(PROTOCOLS)
    with gemini_client(gateway) as client:
        assert {model.name for model in client.models.list()} == {f"models/{name}" for name in PROTOCOLS}
    assert openai_client(gateway).models.retrieve("messages").candor["native_formats"] == ["anthropic_messages"]


def test_the_sdks_page_through_the_models(gateway):
    models = anthropic_client(gateway).models
    names = [model.id for model in models.list()]
    assert [model.id for model in models.list(limit=3).data] == names[:3]
    assert [model.id for model in models.list(limit=3)] == names
    assert [model.id for model in models.list(limit=2, before_id=names[3])] == [*names[1:3], names[0]]
    with gemini_client(gateway) as client:
        pager = client.models.list(config={"page_size": 3})
        assert (len(pager.page), [model.display_name for model in pager]) == (3, names)
    for wrong in ({"limit": -1}, {"after_id": "none"}):
        with pytest.raises(anthropic.BadRequestError):
            models.list(**wrong)


@pytest.mark.parametrize("model", PROTOCOLS)
def test_replies_have_every_field_that_the_sdks_types_require(gateway, provider, model):
    provider.script(Answer("Looking.", calls=[("weather", CITIES[0])], thought="Hm."))
    openai, claude = openai_client(gateway), anthropic_client(gateway)
    openai._strict_response_validation = claude._strict_response_validation = True
    assert (openai.models.retrieve(model).id, claude.models.retrieve(model).lifecycle) == (model, "active")
    for create, request in (
        (openai.chat.completions.create, {"messages": QUESTION, **tools("chat")}),
        (openai.responses.create, {"input": QUESTION, **tools("responses")}),
        (claude.messages.create, {"messages": QUESTION, "max_tokens": 99, **tools("messages")}),
    ):
        assert create(model=model, **request).usage
        assert list(create(model=model, stream=True, **request))
