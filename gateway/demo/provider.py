"""Answers by rule: it calls the first tool it is offered, reports a result, or fills in a schema."""

import asyncio
import hmac
import re
import time
from contextlib import suppress
from typing import Any

from gateway.demo.models import demo_key
from gateway.serving import endpoints
from gateway.serving.http import Http
from gateway.serving.visit import KEY_HEADERS
from gateway.steps.delivery import Delivery
from protocols import estimate, translation
from protocols.chat import CHAT
from protocols.failure import Failure
from protocols.parts import Call, Result, Text, text_of
from protocols.protocol import Protocol
from protocols.reply import Envelope, Reply
from protocols.reply_reader import ReplyReader
from protocols.request import Request
from protocols.usage import Usage
from protocols.wire import as_text
from telemetry.record import new_id

GENERATING = ("/chat/completions", "/responses", "/messages", ":generateContent", ":streamGenerateContent")
EXAMPLES = {"string": "simulated", "integer": 1, "number": 1, "boolean": True, "array": [], "null": None}


async def demo_provider(http: Http) -> None:
    path = http.scope["path"].removeprefix("/demo")
    endpoint, _ = endpoints.resolve(path) or (None, ())
    protocol = (endpoint and endpoint.client) or CHAT
    delivery = Delivery(http, protocol, new_id())
    keys = [http.headers.get(name, "").removeprefix("Bearer ").encode() for name in KEY_HEADERS]
    with suppress(asyncio.CancelledError):
        try:
            if not path.endswith(GENERATING) or not any(hmac.compare_digest(key, demo_key().encode()) for key in keys):
                raise Failure(404, "unknown_endpoint", "The demo provider has no such endpoint.")
            request = translation.read(protocol, await http.json())
            request.stream |= path.endswith(":streamGenerateContent")
            await _answer(request, protocol, delivery)
        except Failure as failure:
            await delivery.send_failure(failure)


async def _answer(request: Request, protocol: Protocol, delivery: Delivery) -> None:
    envelope = Envelope(new_id(), "simulated", int(time.time()), request.body)
    sink = protocol.stream_writer(envelope) if request.stream else Reply()
    blocks = ReplyReader(sink, native=False)
    part, text = _next_step(request)
    block = blocks.open(0, part)
    for word in re.findall(r"\s*\S+", text):
        blocks.add(block, word)
    blocks.usage = Usage(estimate.input_tokens(request), output_tokens=estimate.output_tokens(len(text)))
    blocks.finish("stop", None)
    if isinstance(sink, Reply):
        await delivery.send_whole(protocol.write_whole(sink, envelope))
    else:
        delivery.writer = sink
        await delivery.flush(last=True)


def _next_step(request: Request) -> tuple[Text | Call, str]:
    said = [message for message in request.messages if message.role != "instruction"]
    results = [part for part in said[-1].parts if isinstance(part, Result)] if said else []
    choice, output = request.settings.choice, request.settings.output
    tools = [
        tool
        for tool in request.tools
        if tool.kind == "function" and (not choice or not choice.names or tool.name in choice.names)
    ]
    mode = choice.mode if choice else "auto"
    if tools and (mode == "required" or (mode == "auto" and not results)):
        return Call(f"call_{new_id()[8:]}", tools[0].name), as_text(
            _example({"type": "object"} | (tools[0].schema or {}))
        )
    if output:
        return Text(), as_text(_example(output.schema) if output.schema else {"simulated": True})
    if results:
        return (
            Text(),
            f"This is a simulated model. The tool {results[0].call.name} said: {text_of(results[0].parts)[:500]}",
        )
    return Text(), f"This is a simulated model. You said: {text_of(said[-1].parts)[:500] if said else 'nothing'}"


def _example(schema: Any) -> Any:
    match schema:
        case {"const": value} | {"enum": [value, *_]}:
            return value
        case {"anyOf": [first, *_]}:
            return _example(first)
        case {"properties": dict(properties)}:
            return {name: _example(child) for name, child in properties.items()}
        case {"type": str(kind) | [str(kind), *_]}:
            return EXAMPLES.get(kind, {})
    return None
