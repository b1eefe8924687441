"""A canned provider: `python -m benchmarks.provider PORT`. A request that says LONG gets 200 events, 2 ms apart."""

import asyncio
import json
import sys

import uvloop
from aiohttp import web

from tests.replies import REPLIES, Answer, sse

EVENTS, GAP_SECONDS = 200, 0.002
ANSWERS = {
    False: Answer('{"city": "It is raining in Oslo."}'),
    True: Answer("".join(f"w{i:03}" for i in range(EVENTS))),
}
WHOLE = {name: json.dumps(reply(ANSWERS[False])[0]).encode() for name, reply in REPLIES.items()}
STREAMS = {
    (name, long): [sse([frame]) for frame in reply(answer)[1]]
    for name, reply in REPLIES.items()
    for long, answer in ANSWERS.items()
}


async def handle(request: web.Request) -> web.StreamResponse:
    body = await request.read()
    protocol = next((name for name in ("chat", "responses", "messages") if f"/{name}" in request.path), "gemini")
    if b'"stream":true' not in body and b'"stream": true' not in body and "stream" not in request.path:
        return web.Response(body=WHOLE[protocol], content_type="application/json")
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    for frame in STREAMS[protocol, b"LONG" in body]:
        await response.write(frame)
        await asyncio.sleep(GAP_SECONDS)
    return response


if __name__ == "__main__":
    application = web.Application(client_max_size=2**26)
    application.router.add_post("/{path:.*}", handle)
    web.run_app(application, host="127.0.0.1", port=int(sys.argv[1]), access_log=None, loop=uvloop.new_event_loop())
