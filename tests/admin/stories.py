"""For each finding, real requests that provoke it, and nearly the same requests that must not.

A story is told with `wrong` true or false, and returns the response whose record is judged.
"""

import json
import os
from dataclasses import dataclass, field

from tests.calls import KEY, ask, configuration, request
from tests.provider import Raw, error
from tests.replies import Answer, chat, chat_chunk, sse

STORIES = {}
SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
CALL = Answer(calls=[("weather", {"city": "Oslo"})])
LONG = {"input": 5000, "cached": 4000}


def story(tell):
    STORIES[tell.__name__] = tell
    return tell


def setting(provider_url):
    config = configuration(provider_url)

    def model(name, provider="chat", **deployment):
        return {"name": name, "deployments": [{"provider": provider, "upstream_model": name} | deployment]}

    config["models"] += [
        model("impatient", read_timeout=1),
        model("forgetful", "messages", capabilities={"replay_reasoning": False}),
        model("picky") | {"accepted_request_formats": ["anthropic_messages"]},
    ]
    return config


def tools(name="weather", **more):
    return [{"type": "function", "function": {"name": name, "parameters": SCHEMA} | more}]


def user(text):
    return {"role": "user", "content": text}


def result(id):
    return {"role": "tool", "tool_call_id": id, "content": "Rain"}


def called(id):
    call = {"id": id, "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    return {"role": "assistant", "tool_calls": [call]}


def message_of(response):
    return response.json()["choices"][0]["message"]


@dataclass
class Scene:
    """One conversation, which no other story shares."""

    gateway: object
    provider: object
    session: str = field(default_factory=lambda: os.urandom(8).hex())

    @property
    def opening(self):
        return user(f"What is the weather in {self.session}?")

    def ask(self, *replies, client="chat", named=False, **fields):
        self.provider.script(*replies)
        headers = {"x-session-id": self.session} if named else None
        return ask(self.gateway, client, text=self.opening["content"], headers=headers, **fields)


@story
def tools_lost(scene, wrong):
    own = {"type": "function", "name": "weather", "parameters": SCHEMA, "strict": False}
    return scene.ask(client="responses", tools=[own, {"type": "web_search"}] if wrong else [own])


@story
def required_call_missing(scene, wrong):
    return scene.ask(Answer("I think it rains.") if wrong else CALL, tools=tools(), tool_choice="required")


@story
def arguments_cut(scene, wrong):
    arguments = '{"city": "Os' if wrong else '{"city": "Oslo"}'
    return scene.ask(Answer(calls=[("weather", arguments)], cut_by_limit=True), tools=tools(), stream=True)


@story
def arguments_not_json(scene, wrong):
    return scene.ask(Answer(calls=[("weather", "city=Oslo")]) if wrong else CALL, tools=tools())


@story
def result_without_call(scene, wrong):
    return scene.ask(messages=[scene.opening, called("a"), result("b" if wrong else "a")])


@story
def result_missing(scene, wrong):
    return scene.ask(messages=[scene.opening, called("a"), *([] if wrong else [result("a")]), user("Well?")])


@story
def call_unanswered(scene, wrong):
    first = scene.ask(CALL, tools=tools())
    answer = message_of(first)
    rest = [user("Well?")] if wrong else [answer, result(answer["tool_calls"][0]["id"])]
    scene.gateway.record(scene.ask(messages=[scene.opening, *rest], tools=tools()), KEY)
    return first


@story
def result_out_of_place(scene, wrong):
    rest = [result("a"), user("Be quick.")]
    return scene.ask(messages=[scene.opening, called("a"), *(reversed(rest) if wrong else rest)])


@story
def tool_may_run_twice(scene, wrong):
    frames = chat(CALL)[1]
    scene.ask(Raw([sse(frames[:-3] if wrong else frames)]), tools=tools(), stream=True)
    return scene.ask(CALL, tools=tools(), stream=True)


@story
def strict_schema_ignored(scene, wrong):
    return scene.ask(Answer(calls=[("weather", {"town": "Oslo"})]) if wrong else CALL, tools=tools(strict=True))


@story
def output_schema_ignored(scene, wrong):
    output = {"type": "json_schema", "json_schema": {"name": "place", "strict": True, "schema": SCHEMA}}
    return scene.ask(Answer(json.dumps({"town" if wrong else "city": "Oslo"})), response_format=output)


@story
def answer_not_json(scene, wrong):
    return scene.ask(Answer("```json\n{}\n```" if wrong else "{}"), response_format={"type": "json_object"})


@story
def reasoning_used_limit(scene, wrong):
    return scene.ask(Answer("It", thought="Hmm.", cut_by_limit=True, output=100, reasoning=99 if wrong else 10))


def begun(*steps):
    return Raw([sse([chat_chunk({"content": "It is"})]), *steps])


ENDING = sse([chat_chunk(finish="stop"), "[DONE]"])


@story
def provider_stalled(scene, wrong):
    return scene.ask(begun(30 if wrong else 0, ENDING), model="impatient", stream=True)


@story
def stream_cut(scene, wrong):
    return scene.ask(begun() if wrong else begun(ENDING), stream=True)


@story
def stream_failed(scene, wrong):
    failure = sse([{"error": {"type": "overloaded_error", "message": "Overloaded"}}])
    return scene.ask(begun(0.2, failure if wrong else ENDING), stream=True)


@story
def client_left(scene, wrong):
    scene.provider.script(begun(30 if wrong else 0, ENDING))
    path, body = request("chat", stream=True)
    with scene.gateway.http.stream("POST", path, json=body, headers={"x-api-key": KEY}) as response:
        if not wrong:
            response.read()
    return response


@story
def context_overflow(scene, wrong):
    return scene.ask(error(400, "prompt is too long: 300 tokens > 200 maximum") if wrong else Answer("Rain."))


@story
def provider_refused_key(scene, wrong):
    return scene.ask(error(401, "Incorrect API key") if wrong else Answer("Rain."))


@story
def provider_misconfigured(scene, wrong):
    return scene.ask(error(404, "No such model") if wrong else Answer("Rain."))


@story
def wrong_model(scene, wrong):
    return scene.ask(model="chta" if wrong else "chat")


@story
def wrong_path(scene, wrong):
    scene.provider.script()
    path, body = request("messages")
    return scene.gateway.http.post(f"/v1{path}" if wrong else path, json=body, headers={"x-api-key": KEY})


@story
def wrong_format(scene, wrong):
    return scene.ask(model="picky", client="chat" if wrong else "messages")


@story
def stored_state_missing(scene, wrong):
    stored = scene.ask(client="responses", store=True).json()["id"]
    named = f"resp_{'0' * 32}" if wrong else stored
    return scene.ask(client="responses", named=True, input=[user("And tomorrow?")], previous_response_id=named)


@story
def history_lost(scene, wrong):
    history = [scene.opening, {"role": "assistant", "content": "Rain."}, user("And tomorrow?")]
    answer = message_of(scene.ask(messages=history, named=True))
    return scene.ask(messages=[*([] if wrong else [*history, answer]), user("And then?")], named=True)


def _reasoned_turn(scene, first_model, second_model):
    first = scene.ask(Answer("Rain.", thought="Clouds."), client="messages", model=first_model)
    history = [scene.opening, {"role": "assistant", "content": first.json()["content"]}, user("Why?")]
    return scene.ask(client="messages", model=second_model, messages=history)


@story
def state_belongs_elsewhere(scene, wrong):
    return _reasoned_turn(scene, "messages", "responses" if wrong else "messages")


@story
def reasoning_dropped(scene, wrong):
    model = "forgetful" if wrong else "messages"
    return _reasoned_turn(scene, model, model)


@story
def instruction_scope_changed(scene, wrong):
    instruction, history = (
        {"role": "system", "content": "Be brief."},
        [scene.opening, {"role": "assistant", "content": "Rain."}],
    )
    messages = [*history, instruction] if wrong else [instruction, *history]
    return scene.ask(model="gemini", messages=[*messages, user("Why?")])


@story
def instructions_lapsed(scene, wrong):
    lasting = {"client": "responses", "named": True, "store": True}
    first = scene.ask(**lasting, instructions="Be brief.").json()["id"]
    again = {} if wrong else {"instructions": "Be brief."}
    return scene.ask(**lasting, **again, input=[user("Why?")], previous_response_id=first)


@story
def cache_missed(scene, wrong):
    answer = message_of(scene.ask(Answer("Rain.", **LONG), tools=tools()))
    reply = Answer("Clouds.", input=5100, cached=0 if wrong else 4900)
    return scene.ask(
        reply, messages=[scene.opening, answer, user("Why?")], tools=tools("forecast" if wrong else "weather")
    )
