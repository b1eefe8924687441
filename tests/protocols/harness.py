"""One translation, there and back, with no server."""

import json
from dataclasses import dataclass

from accounts.keyring import Keyring
from protocols import translation
from protocols.fit.fitting import Fitting
from protocols.formats import Format
from protocols.registry import PROTOCOLS
from protocols.reply import Envelope, Reply
from protocols.seals import Seals, kept_ids, unseal
from protocols.wire import encode
from routing.capabilities import capabilities_of
from routing.models import Deployment, Provider
from tests import calls
from tests.replies import REPLIES, Answer, sse

KEYRING = Keyring(["made-up"])
SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
PNG = "iVBORw0KGgo+/w=="


def protocol(name):
    return PROTOCOLS[Format(calls.FORMATS[name])]


@dataclass
class Sent:
    fit: Fitting
    provider: str
    body: dict
    seals: Seals
    kept: dict

    @property
    def losses(self):
        return {loss.field: loss.effect for loss in self.fit.losses}

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)

    def _through(self, sink, chunks=None, whole=None):
        back = translation.Return(self.fit, self.seals, sink)
        if whole is not None:
            back.whole(json.dumps(whole).encode())
        else:
            for chunk in chunks:
                back.feed(chunk)
            back.end()
        self.kept.update(back.handles.to_keep)
        return sink

    def _chunks(self, stream):
        if isinstance(stream, Answer):
            stream = REPLIES[self.provider](stream)[1]
        return stream if stream and isinstance(stream[0], bytes) else [sse(stream)]

    @property
    def envelope(self):
        return Envelope("id", "asked", 1, self.fit.request.body)

    def fold(self, stream):
        """The neutral reply, from an Answer, a list of frames or a list of bytes."""
        return self._through(Reply(), self._chunks(stream))

    def fold_whole(self, whole):
        return self._through(Reply(), whole=REPLIES[self.provider](whole)[0] if isinstance(whole, Answer) else whole)

    def whole(self, whole):
        """What the client gets."""
        return json.loads(encode(self.fit.client.write_whole(self.fold_whole(whole), self.envelope)))

    def stream(self, stream, writer=None):
        writer = writer or self.fit.client.stream_writer(self.envelope)
        return calls.frames(b"".join(self._through(writer, self._chunks(stream)).out))


def send(client, provider, upstream=None, can=None, kept=None, tenant=1, **fields):
    body = json.loads(json.dumps(calls.request(client, **fields)[1]))
    request, seals = translation.read(protocol(client), body), Seals(KEYRING, tenant)
    kept = {} if kept is None else kept
    unseal(request, seals, {id: kept.get(id) for id in kept_ids(request)})
    target, upstream = protocol(provider), upstream or calls.UPSTREAM_MODELS[provider]
    deployment = Deployment(provider=Provider(), upstream_model=upstream, capabilities=can or {})
    capabilities = capabilities_of(deployment, target.format)
    fit = translation.fitted(request, protocol(client), target, upstream, capabilities, f"{provider}/{upstream}")
    return Sent(fit, provider, json.loads(encode(target.write_request(fit.request, fit.target))), seals, kept)


def tools(client, *names, schema=SCHEMA, strict=False):
    """Request fields that offer function tools."""
    names = names or ("weather",)
    if client == "gemini":
        declared = [{"functionDeclarations": [{"name": name, "parametersJsonSchema": schema} for name in names]}]
        return {"tools": declared} | (
            {"toolConfig": {"functionCallingConfig": {"mode": "VALIDATED"}}} if strict else {}
        )
    flag = {"strict": True} if strict else {}
    forms = {
        "chat": lambda name: {"type": "function", "function": {"name": name, "parameters": schema} | flag},
        "responses": lambda name: {"type": "function", "name": name, "parameters": schema, "strict": strict},
        "messages": lambda name: {"name": name, "input_schema": schema} | flag,
    }
    return {"tools": [forms[client](name) for name in names]}


def output(client, schema=SCHEMA):
    named = {"name": "out", "schema": schema, "strict": True}
    return {
        "chat": {"response_format": {"type": "json_schema", "json_schema": named}},
        "responses": {"text": {"format": {"type": "json_schema"} | named}},
        "messages": {"output_config": {"format": {"type": "json_schema", "schema": schema}}},
        "gemini": {"generationConfig": {"responseMimeType": "application/json", "responseJsonSchema": schema}},
    }[client]


def loop(client, id="call_0123456789abcdefghij", name="weather", image=False):
    """Request fields for a history of one call and its result."""
    arguments, said = {"city": "Oslo"}, {"role": "user", "content": "Hello"}
    url = f"data:image/png;base64,{PNG}"
    if client == "chat":
        call = {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        result = {"role": "tool", "tool_call_id": id, "content": "rain"}
        return {"messages": [said, {"role": "assistant", "tool_calls": [call]}, result]}
    if client == "responses":
        call = {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(arguments)}
        content = [{"type": "input_text", "text": "rain"}] + [{"type": "input_image", "image_url": url}] * image
        return {"input": [said, call, {"type": "function_call_output", "call_id": id, "output": content}]}
    if client == "messages":
        picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
        result = {
            "type": "tool_result",
            "tool_use_id": id,
            "content": [{"type": "text", "text": "rain"}] + [picture] * image,
        }
        call = {"type": "tool_use", "id": id, "name": name, "input": arguments}
        return {"messages": [said, {"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]}
    response = {"id": id, "name": name, "response": {"output": "rain"}}
    response |= {"parts": [{"inlineData": {"mimeType": "image/png", "data": PNG}}]} if image else {}
    return {
        "contents": [
            {"role": "user", "parts": [{"text": "Hello"}]},
            {"role": "model", "parts": [{"functionCall": {"id": id, "name": name, "args": arguments}}]},
            {"role": "user", "parts": [{"functionResponse": response}]},
        ]
    }


def next_turn(client, reply, standard_only=False):
    """Request fields for the turn after a whole reply with calls, as that protocol's clients build it."""
    said = {"role": "user", "content": "Hello"}
    if client == "chat":
        message = reply["choices"][0]["message"]
        message = {name: message[name] for name in ("role", "content", "tool_calls")} if standard_only else message
        results = [{"role": "tool", "tool_call_id": call["id"], "content": "rain"} for call in message["tool_calls"]]
        return {"messages": [said, message, *results]}
    if client == "responses":
        ids = [item["call_id"] for item in reply["output"] if "call_id" in item]
        return {
            "input": [
                said,
                *reply["output"],
                *({"type": "function_call_output", "call_id": id, "output": "rain"} for id in ids),
            ]
        }
    if client == "messages":
        results = [
            {"type": "tool_result", "tool_use_id": b["id"], "content": "rain"} for b in reply["content"] if "id" in b
        ]
        return {
            "messages": [said, {"role": "assistant", "content": reply["content"]}, {"role": "user", "content": results}]
        }
    parts = [p for p in reply["candidates"][0]["content"]["parts"] if not (standard_only and p.get("thought"))]
    named = [{name: part["functionCall"][name] for name in ("id", "name")} for part in parts if "functionCall" in part]
    results = [{"functionResponse": call | {"response": {"output": "rain"}}} for call in named]
    return {
        "contents": [
            {"parts": [{"text": "Hello"}]},
            {"role": "model", "parts": parts},
            {"role": "user", "parts": results},
        ]
    }
