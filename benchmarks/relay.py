"""The floor: `python -m benchmarks.relay PORT PROVIDER_URL` only copies bytes, through uvicorn and aiohttp."""

import sys
from functools import cache

import aiohttp
import uvicorn

from gateway.serving.http import Receive, Scope, Send

session = cache(aiohttp.ClientSession)


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    pieces = [await receive()]
    while pieces[-1].get("more_body"):
        pieces.append(await receive())
    body = b"".join(piece["body"] for piece in pieces)
    async with session().post(sys.argv[2] + scope["path"], data=body) as response:
        headers = [(b"content-type", response.content_type.encode())]
        await send({"type": "http.response.start", "status": response.status, "headers": headers})
        more = True
        while more:
            chunk = await response.content.readany()
            more = not response.content.at_eof()
            await send({"type": "http.response.body", "body": chunk, "more_body": more})


if __name__ == "__main__":
    uvicorn.run(application, port=int(sys.argv[1]), lifespan="off", access_log=False, log_level="error")
