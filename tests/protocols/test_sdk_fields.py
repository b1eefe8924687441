"""Every request field in the installed SDKs' types is carried, declared or refused, toward every other protocol."""

import pytest
from anthropic.types.beta.message_create_params import MessageCreateParamsBase as BetaMessage
from anthropic.types.message_create_params import MessageCreateParamsBase as Message
from google.genai import types as gemini
from openai.types.chat.completion_create_params import CompletionCreateParamsBase as Completion
from openai.types.responses.response_create_params import ResponseCreateParamsBase as Response

from protocols.failure import Failure
from tests.calls import PROTOCOLS
from tests.protocols.harness import SCHEMA, output, send, tools

# Values for the fields that Candor reads. Any other field gets one that asks for something.
SAMPLES = {
    "chat": {
        "frequency_penalty": 0.5,
        "presence_penalty": 0.5,
        "temperature": 0.5,
        "top_p": 0.5,
        "seed": 7,
        "n": 2,
        "max_tokens": 77,
        "max_completion_tokens": 77,
        "parallel_tool_calls": False,
        "stop": "END",
        "user": "u",
        "prompt_cache_key": "k",
        "safety_identifier": "s",
        "reasoning_effort": "low",
        "verbosity": "low",
        "tool_choice": "required",
        "stream_options": {"include_obfuscation": True},
        **output("chat"),
    },
    "responses": {
        "instructions": "Be brief.",
        "include": ["file_search_call.results"],
        "max_output_tokens": 77,
        "user": "u",
        "parallel_tool_calls": False,
        "prompt_cache_key": "k",
        "safety_identifier": "s",
        "temperature": 0.5,
        "top_p": 0.5,
        "reasoning": {"effort": "low"},
        "tool_choice": "required",
        **output("responses"),
    },
    "messages": {
        "max_tokens": 77,
        "system": "Be brief.",
        "stop_sequences": ["END"],
        "metadata": {"user_id": "u"},
        "thinking": {"type": "enabled", "budget_tokens": 2000},
        "tool_choice": {"type": "any"},
        "cache_control": {"type": "ephemeral"},
        "output_format": {"type": "json_schema", "schema": SCHEMA},
        **output("messages"),
    },
    "gemini": {
        "temperature": 0.5,
        "topP": 0.5,
        "topK": 4,
        "seed": 7,
        "presencePenalty": 0.5,
        "frequencyPenalty": 0.5,
        "maxOutputTokens": 77,
        "stopSequences": ["END"],
        "candidateCount": 2,
        "responseSchema": SCHEMA,
        "responseMimeType": "application/json",
        "responseJsonSchema": SCHEMA,
        "thinkingConfig": {"thinkingLevel": "LOW"},
        "responseFormat": {"text": {"schema": SCHEMA}},
        "systemInstruction": {"parts": [{"text": "Be brief."}]},
        "toolConfig": {"functionCallingConfig": {"mode": "ANY"}},
    },
}
# Every request here has these, so the other tests cover them.
ALWAYS = {"model", "messages", "input", "tools"}
# The SDK sends these as headers, or keeps them to itself.
NOT_IN_THE_BODY = {"betas", "user_profile_id", "workspace_id", "httpOptions", "shouldReturnHttpResponse"}
# The gateway serves these itself, whatever the provider; tests/state covers them.
STATE = {"previous_response_id", "conversation", "background", "store", "metadata", "truncation", "context_management"}


def aliases(model):
    return {field.alias for field in model.model_fields.values()}


IN_CONFIG = aliases(gemini.GenerationConfig)
FIELDS = {
    "chat": set(Completion.__annotations__),
    "responses": set(Response.__annotations__) - STATE,
    "messages": {*Message.__annotations__, *BetaMessage.__annotations__},
    "gemini": IN_CONFIG | aliases(gemini.GenerateContentConfig),
}


@pytest.mark.parametrize("client", PROTOCOLS)
def test_no_field_is_dropped_in_silence(client):
    silent = []
    for provider in sorted(set(PROTOCOLS) - {client}):
        plain = send(client, provider, **tools(client))
        for name in sorted((FIELDS[client] | {"a_field_of_tomorrow"}) - ALWAYS - NOT_IN_THE_BODY):
            field = {name: SAMPLES[client].get(name, "something")}
            field = {"generationConfig": field} if client == "gemini" and name in IN_CONFIG else field
            try:
                sent = send(client, provider, **tools(client), **field)
            except Failure as refusal:
                assert name in SAMPLES[client] or "must be" not in refusal.message, f"{name} needs a sample"
                assert name in refusal.message
                continue
            if (sent.body, sent.losses) == (plain.body, plain.losses):
                silent.append((name, provider))
    assert silent == []


@pytest.mark.parametrize("client", PROTOCOLS)
def test_a_native_route_passes_unknown_fields(client):
    sent = send(client, client, a_field_of_tomorrow={"x": [1]})
    assert (sent.body["a_field_of_tomorrow"], sent.losses) == ({"x": [1]}, {})
