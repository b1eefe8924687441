"""Whatever becomes of a request, its text and its keys are found nowhere afterwards."""

import json
import re
import subprocess
from base64 import b64encode
from contextlib import suppress

from tests.calls import KEY, PAIRS, PROTOCOLS, PROVIDER_KEY, ask, request
from tests.protocols.harness import loop, output, tools
from tests.provider import Raw, as_json, error
from tests.replies import REPLIES, Answer, sse

PROMPT, OUTPUT, DESCRIPTION, WRONG_KEY = (f"marker{name}0123456789" for name in ("prompt", "output", "tool", "key"))
SCHEMA = {"type": "object", "description": DESCRIPTION, "properties": {"city": {"enum": [DESCRIPTION]}}}
ANSWER = Answer(OUTPUT, [("weather", {"city": OUTPUT})], OUTPUT)


def quoting(received):
    said = " and ".join(dict.fromkeys(re.findall(r"marker\w+", received.raw.decode())))
    return error(400, f"Cannot use {said} with the key {PROVIDER_KEY}")


def failing_in_its_stream(received):
    frames = REPLIES[received.protocol](Answer(OUTPUT))[1]
    said = frames[: -3 if received.protocol == "chat" else -1]
    return Raw([sse([*said, {"type": "error", "error": {"message": f"Cannot go on from {OUTPUT}", "code": 400}}])])


def traffic(gateway, provider):
    """Yields each response."""
    for client, model in PAIRS:
        offered = {"text": PROMPT} | tools(client, schema=SCHEMA)
        for stream in (False, True):
            for script in (ANSWER, quoting):
                provider.script(script)
                yield ask(gateway, client, model, stream, **offered)
        provider.script(failing_in_its_stream)
        yield ask(gateway, client, model, True, **offered)
    for client in PROTOCOLS:
        provider.script(ANSWER)
        yield ask(gateway, client, **tools(client, schema=SCHEMA, strict=True))
        yield ask(gateway, client, **output(client, {"type": DESCRIPTION}))
        yield ask(gateway, client, **output(client, {"$ref": DESCRIPTION}))
        yield ask(gateway, client, key=WRONG_KEY, text=PROMPT)
        yield ask(gateway, client, text=PROMPT, unknown=PROMPT, user=PROMPT, headers={"session-id": PROMPT})
        yield gateway.http.post(request(client)[0], content=f'{{"a": {PROMPT}', headers={"x-api-key": KEY})
        provider.script(quoting)
        yield ask(gateway, client, **json.loads(json.dumps(loop(client)).replace("rain", PROMPT)))
    provider.script(as_json({"choices": OUTPUT}, x_should_retry="false"))
    yield ask(gateway)
    provider.script(ANSWER)
    yield gateway.http.post(request("gemini")[0], params={"key": KEY}, json=request("gemini", text=PROMPT)[1])
    yield gateway.http.get("/admin/nowhere", params={"key": KEY})
    yield ask(gateway, "responses", text=PROMPT, store=True)
    yield ask(gateway, "responses", text=PROMPT, store=True, background=True)
    items = [{"role": "user", "content": PROMPT}]
    yield gateway.http.post(
        "/v1/conversations", json={"items": items, "metadata": {"a": PROMPT}}, headers={"x-api-key": KEY}
    )


def everything_kept(deployment, spooled):
    gateway, redis = deployment.gateway, deployment.redis
    dump = [deployment.postgres.programs / "pg_dump", deployment.env["DATABASE_URL"]]
    redis.config_set("rdbcompression", "no")
    token = {"authorization": f"Bearer {deployment.env['CANDOR_METRICS_TOKEN']}"}
    return {
        "database": subprocess.run(dump, env={}, capture_output=True, check=True).stdout,
        "redis": b"".join(name + (redis.dump(name) or b"") for name in redis.scan_iter()),
        "spool": spooled,
        "logs": gateway.log.read_bytes(),
        "metrics": gateway.http.get("/metrics", headers=token).raise_for_status().content,
    }


def test_markers_are_kept_nowhere(deployment, provider):
    gateway, spooled, replies = deployment.gateway, set(), []
    for response in traffic(gateway, provider):
        replies.append(response)
        for segment in gateway.home.glob("spool/*/*"):
            with suppress(FileNotFoundError):
                spooled.update(segment.read_bytes().split(b"\n"))
    assert all(any(marker in reply.text for reply in replies) for marker in (PROMPT, OUTPUT, DESCRIPTION))
    gateway.record(replies[-2], KEY)
    known = replies[0].headers["x-request-id"].encode()
    kept = everything_kept(deployment, b"\n".join(spooled))
    # Each place does hold the traffic, so finding nothing in it means something.
    assert all(known in kept[place] for place in ("database", "spool", "logs"))
    assert b"candor:kept:" in kept["redis"]
    assert b"candor_requests_total{" in kept["metrics"]
    for marker in (PROMPT, OUTPUT, DESCRIPTION, WRONG_KEY, KEY, PROVIDER_KEY):
        plain = marker.encode()
        forms = [plain, plain.hex().encode(), *(b64encode(plain[skip:])[:-4] for skip in range(3))]
        assert [place for place, data in kept.items() if any(form in data for form in forms)] == [], marker
