"""What Candor sends to a cloud, against what that cloud's official client sends to the same local server."""

import asyncio
import base64
import json
import struct
import sys
from urllib.parse import parse_qs
from zlib import crc32

import anthropic
import openai
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from google import genai
from google.oauth2.credentials import Credentials as GoogleToken
from hypothesis import given
from hypothesis import strategies as st

from gateway.clouds import azure, bedrock
from gateway.clouds.call import Call
from gateway.clouds.identity import Identities
from protocols.failure import Failure
from protocols.sse import EventParser
from routing.catalog import routes_of
from routing.models import Deployment, Provider
from tests.calls import KEY, PROVIDER_KEY, ask, error_code, frames
from tests.provider import Raw, as_json
from tests.providers.conftest import AWS, MODELS
from tests.replies import Answer, messages, sse

SAID = [{"role": "user", "content": "Héllo"}]
WHOLE, EVENTS = messages(Answer("Fine."))
SIGNING = {"aws_access_key": AWS["AWS_ACCESS_KEY_ID"], "aws_secret_key": AWS["AWS_SECRET_ACCESS_KEY"]}
SIGNING |= {"aws_session_token": AWS["AWS_SESSION_TOKEN"], "aws_region": "eu-west-1"}


def aws_message(payload, **headers):
    encoded = b""
    for name, value in headers.items():
        name = ":" + name.replace("_", "-")
        encoded += struct.pack(f"!B{len(name)}sBH", len(name), name.encode(), 7, len(value)) + value.encode()
    body = json.dumps(payload).encode()
    prelude = struct.pack("!II", 16 + len(encoded) + len(body), len(encoded))
    message = prelude + struct.pack("!I", crc32(prelude)) + encoded + body
    return message + struct.pack("!I", crc32(message))


def aws_chunk(event):
    payload = {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}
    return aws_message(payload, message_type="event", event_type="chunk", content_type="application/json")


def aws_stream(pieces):
    return Raw(pieces, headers={"content-type": bedrock.EVENT_STREAM})


def claude(received):
    if "count" in received.path:
        return as_json({"inputTokens": 12} if received.path.startswith("/model/") else {"input_tokens": 12})
    if "response-stream" in received.path:
        return aws_stream([aws_chunk(event) for event in EVENTS])
    return Raw([sse(EVENTS)]) if received.body.get("stream") else as_json(WHOLE)


def use_claude(client, model, operation):
    fields = {"model": model, "messages": SAID, "extra_headers": {"anthropic-beta": "one-2026,two-2026"}}
    if operation == "count":
        return client.messages.count_tokens(**fields).input_tokens
    if operation == "whole":
        return client.messages.create(max_tokens=50, **fields).content[0].text
    with client.messages.stream(max_tokens=50, **fields) as stream:
        return stream.get_final_text()


def essence(received):
    body = received.body
    if "invokeModel" in body.get("input", ()):
        body = json.loads(base64.b64decode(body["input"]["invokeModel"]["body"]))
    names = ("x-api-key", "x-goog-api-key", "api-key", "anthropic-beta", "x-amz-security-token")
    scheme = received.headers["authorization"].partition(", SignedHeaders")[0]
    return received.method, received.path, scheme, body, [received.headers.get(name) for name in names]


def official(name, url):
    keyed = {"api_key": PROVIDER_KEY, "aws_region": "eu-west-1"}
    match name.removesuffix("-signed"), SIGNING if name.endswith("-signed") else keyed:
        case "bedrock", credentials:
            return anthropic.AnthropicBedrock(base_url=url, **credentials)
        case "bedrock-mantle", credentials:
            return anthropic.AnthropicBedrockMantle(base_url=f"{url}/anthropic", **credentials)
    return anthropic.AnthropicVertex(
        base_url=f"{url}/v1", region="eu-west-1", project_id="plum", access_token=PROVIDER_KEY
    )


@pytest.mark.parametrize("operation", ["whole", "stream", "count"])
@pytest.mark.parametrize("name", ["bedrock", "bedrock-signed", "bedrock-mantle", "bedrock-mantle-signed", "vertex"])
def test_claude_on_a_cloud_gets_what_its_sdk_sends(presets, provider, name, operation):
    provider.script(claude)
    direct = use_claude(official(name, provider.url), MODELS[name.removesuffix("-signed")], operation)
    through = use_claude(anthropic.Anthropic(base_url=presets.url, api_key=KEY), name, operation)
    assert through == direct == (12 if operation == "count" else "Fine.")
    theirs, ours = provider.received
    assert essence(ours) == essence(theirs)


@pytest.mark.parametrize("service", ["bedrock", "bedrock-mantle"])
def test_the_signature_fits_the_bytes_that_arrive(presets, provider, service):
    provider.script(claude)
    assert ask(presets, "chat", f"{service}-signed").is_success
    got = provider.last
    claimed = dict(part.split("=") for part in got.headers["authorization"].partition(" ")[2].split(", "))
    headers = {name: got.headers[name] for name in claimed["SignedHeaders"].split(";")}
    request = AWSRequest("POST", provider.url + got.path, headers, got.raw)
    request.context["timestamp"] = got.headers["x-amz-date"]
    signer = SigV4Auth(Credentials(AWS["AWS_ACCESS_KEY_ID"], AWS["AWS_SECRET_ACCESS_KEY"]), service, "eu-west-1")
    expected = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
    assert claimed["Signature"] == expected


@pytest.mark.parametrize(("name", "version"), [("bedrock", "bedrock-2023-05-31"), ("vertex", "vertex-2023-10-16")])
def test_a_translated_request_names_the_clouds_first_version(presets, provider, name, version):
    provider.script(claude)
    assert "Fine" in ask(presets, "chat", name, stream=True).text
    assert provider.last.body["anthropic_version"] == version


def test_bedrock_does_not_say_which_beta_it_refuses_so_all_are_dropped(presets, provider):
    provider.script(as_json({"message": "invalid beta flag"}, 400), claude)
    answer = ask(presets, "messages", "bedrock", headers={"anthropic-beta": "one-2026,two-2026"})
    assert (answer.status_code, answer.headers["x-candor-losses"]) == (200, "anthropic-beta=dropped")
    assert [call.body.get("anthropic_beta") for call in provider.received] == [["one-2026", "two-2026"], None]


def test_an_exception_in_bedrocks_stream_keeps_its_meaning(presets, provider):
    exception = aws_message({"message": "Too long."}, message_type="exception", exception_type="validationException")
    provider.script(aws_stream([aws_chunk(EVENTS[0]), exception]))
    refused = ask(presets, "chat", "bedrock", stream=True)
    assert (refused.status_code, refused.json()["error"]["provider_code"]) == (400, "validationException")


@pytest.mark.parametrize(("end", "code"), [(b"", "stream_cut"), (b"\0" * 40, "invalid_provider_reply")])
def test_a_cut_or_corrupt_bedrock_stream_is_no_success(presets, provider, end, code):
    provider.script(aws_stream([*map(aws_chunk, EVENTS[:3]), 0.2, end]))
    assert error_code(frames(ask(presets, "chat", "bedrock", stream=True).content)[-1]) == code


@given(st.lists(st.integers(1, 3000), unique=True, max_size=12))
def test_bedrocks_stream_may_be_cut_at_any_byte(cuts):
    data, cuts = b"".join(map(aws_chunk, EVENTS)), sorted(cuts)
    pieces = filter(None, (data[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)))

    events = []
    take = bedrock.as_server_sent_events(events.append)
    for piece in pieces:
        take(piece)
    assert [json.loads(data) for data in EventParser().feed(b"".join(events))] == EVENTS


def use_gemini(client, model, operation):
    if operation == "count":
        return client.models.count_tokens(model=model, contents="Héllo").total_tokens
    if operation == "whole":
        return client.models.generate_content(model=model, contents="Héllo").text
    return "".join(chunk.text or "" for chunk in client.models.generate_content_stream(model=model, contents="Héllo"))


@pytest.mark.parametrize("operation", ["whole", "stream", "count"])
def test_gemini_on_vertex_gets_what_its_sdk_sends(presets, provider, operation):
    provider.script(as_json({"totalTokens": 12}) if operation == "count" else Answer("Fine."))
    place = {"project": "plum", "location": "eu-west-1", "credentials": GoogleToken(PROVIDER_KEY)}
    with genai.Client(vertexai=True, http_options={"base_url": provider.url}, **place) as client:
        direct = use_gemini(client, "gemini-3-flash", operation)
    with genai.Client(api_key=KEY, http_options={"base_url": presets.url}) as client:
        assert use_gemini(client, "vertex-gemini", operation) == direct
    theirs, ours = provider.received
    assert essence(ours) == essence(theirs)


def test_a_service_account_is_exchanged_for_a_token_once(presets, provider):
    provider.script(as_json({"access_token": "made-up-token", "expires_in": 3600}), claude)
    assert all(ask(presets, "messages", "vertex-account").is_success for _ in range(2))
    exchange, *calls = provider.received
    claims = parse_qs(exchange.raw.decode())["assertion"][0].split(".")[1]
    assert json.loads(base64.urlsafe_b64decode(claims + "=="))["scope"].endswith("/auth/cloud-platform")
    assert [call.headers["authorization"] for call in calls] == ["Bearer made-up-token"] * 2


@pytest.mark.parametrize("operation", ["chat", "responses", "embeddings"])
def test_azure_gets_what_the_sdk_sends(presets, provider, operation):
    def use(client, model):
        if operation == "embeddings":
            provider.script(as_json({"data": [{"embedding": [0.5], "index": 0}]}))
            client.embeddings.create(model=model, input="Héllo")
        elif operation == "chat":
            client.chat.completions.create(model=model, messages=SAID)
        else:
            client.responses.create(model=model, input="Héllo", store=False)
        return essence(provider.last)

    theirs = use(openai.OpenAI(base_url=f"{provider.url}/openai/v1/", api_key=PROVIDER_KEY), "m")
    assert use(openai.OpenAI(base_url=f"{presets.url}/v1", api_key=KEY), "azure") == theirs


def test_the_machines_own_token_never_goes_to_another_address(presets, provider):
    assert error_code(ask(presets, "chat", "azure-keyless").json()) == "provider_misconfigured"
    assert provider.received == []


def adapted_for_azure(monkeypatch, provider):
    """The library is held to one source of identity, which is the scripted provider. The call itself is not sent."""
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "ManagedIdentityCredential")
    monkeypatch.setenv("IDENTITY_ENDPOINT", f"{provider.url}/token")
    monkeypatch.setenv("IDENTITY_HEADER", "made-up")
    route, call = routes_of(Deployment(provider=Provider(preset="azure", project="plum")))[0], Call("POST", "", {}, b"")
    asyncio.run(azure.adapt(call, route, Identities()))
    return call


def test_without_a_key_azure_gets_an_entra_token(monkeypatch, provider):
    provider.script(as_json({"access_token": "made-up-token", "expires_on": "4102444800", "token_type": "Bearer"}))
    assert adapted_for_azure(monkeypatch, provider).headers == {"authorization": "Bearer made-up-token"}
    assert "cognitiveservices.azure.com" in provider.last.path


def test_a_missing_extra_is_named(monkeypatch, provider):
    monkeypatch.setitem(sys.modules, "azure.identity", None)
    with pytest.raises(Failure, match=r"\[azure\]"):
        adapted_for_azure(monkeypatch, provider)


@pytest.mark.parametrize("region", ["global", "us", "eu", "europe-west4"])
def test_the_clouds_addresses_are_their_sdks(region):
    def ours(preset):
        return routes_of(Deployment(provider=Provider(preset=preset, region=region), upstream_model="claude"))[
            0
        ].base_url

    keyed = {"aws_region": region, "api_key": "made-up"}
    assert f"{ours('vertex')}/v1/" == anthropic.AnthropicVertex(region=region, access_token="made-up").base_url
    assert ours("bedrock") == str(anthropic.AnthropicBedrock(**keyed).base_url).rstrip("/")
    assert f"{ours('bedrock-mantle')}/" == anthropic.AnthropicBedrockMantle(**keyed).base_url
