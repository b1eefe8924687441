"""Which view answers a model endpoint, and in which protocol."""

import re
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from gateway.responses import conversations
from gateway.responses import views as responses
from gateway.serving import embeddings, scraping, views
from gateway.serving.visit import Visit
from protocols.chat import CHAT
from protocols.failure import Failure
from protocols.gemini import GEMINI
from protocols.messages import MESSAGES
from protocols.protocol import Protocol
from protocols.responses import RESPONSES

View = Callable[..., Awaitable[None]]


class Endpoint(NamedTuple):
    path: str
    client: Protocol | None  # None where the headers tell
    methods: Mapping[str, View]


ENDPOINTS = [
    Endpoint("/v1/chat/completions", CHAT, {"POST": views.generate}),
    Endpoint("/v1/responses", RESPONSES, {"POST": responses.create}),
    Endpoint("/v1/responses/input_tokens", RESPONSES, {"POST": responses.count}),
    Endpoint("/v1/responses/compact", RESPONSES, {"POST": responses.compact}),
    Endpoint("/v1/responses/([^/]+)", RESPONSES, {"GET": responses.retrieve, "DELETE": responses.delete}),
    Endpoint("/v1/responses/([^/]+)/cancel", RESPONSES, {"POST": responses.cancel}),
    Endpoint("/v1/responses/([^/]+)/input_items", RESPONSES, {"GET": responses.input_items}),
    Endpoint("/v1/conversations", RESPONSES, {"POST": conversations.create}),
    Endpoint(
        "/v1/conversations/([^/]+)",
        RESPONSES,
        {"GET": conversations.retrieve, "POST": conversations.update, "DELETE": conversations.delete},
    ),
    Endpoint(
        "/v1/conversations/([^/]+)/items", RESPONSES, {"GET": conversations.list_items, "POST": conversations.add_items}
    ),
    Endpoint(
        "/v1/conversations/([^/]+)/items/([^/]+)",
        RESPONSES,
        {"GET": conversations.retrieve_item, "DELETE": conversations.delete_item},
    ),
    Endpoint("/v1/embeddings", CHAT, {"POST": embeddings.embed}),
    Endpoint("/v1/messages", MESSAGES, {"POST": views.generate}),
    Endpoint("/v1/messages/count_tokens", MESSAGES, {"POST": views.count}),
    Endpoint("/v1(?:beta)?/models/(.+):generateContent", GEMINI, {"POST": views.generate}),
    Endpoint("/v1(?:beta)?/models/(.+):streamGenerateContent", GEMINI, {"POST": views.stream_gemini}),
    Endpoint("/v1(?:beta)?/models/(.+):countTokens", GEMINI, {"POST": views.count}),
    Endpoint("/v1(?:beta)?/models", None, {"GET": views.list_models}),
    Endpoint("/v1(?:beta)?/models/(.+)", None, {"GET": views.show_model}),
    Endpoint("/v1/requests/(.+)", None, {"GET": views.show_request}),
    Endpoint("/metrics", CHAT, {"GET": scraping.metrics}),
    Endpoint("/healthz", CHAT, {"GET": views.healthy, "HEAD": views.healthy}),
    Endpoint("/readyz", CHAT, {"GET": views.ready, "HEAD": views.ready}),
]
_FIXED = {endpoint.path: endpoint for endpoint in ENDPOINTS if "(" not in endpoint.path}
_PATTERNS = [(re.compile(endpoint.path), endpoint) for endpoint in ENDPOINTS if "(" in endpoint.path]
# A base URL with a "/v1" too many or too few lands on these.
_STRAYS = re.compile(r"/(v1(beta)?(/|$)|chat/completions|responses|messages|models|embeddings)")


def resolve(path: str) -> tuple[Endpoint, tuple[str, ...]] | None:
    if endpoint := _FIXED.get(path):
        return endpoint, ()
    for pattern, endpoint in _PATTERNS:
        if match := pattern.fullmatch(path):
            return endpoint, match.groups()
    return (Endpoint(path, None, {}), ()) if _STRAYS.match(path) else None


def client_of(path: str, headers: Mapping[str, str], query: bytes) -> Protocol:
    if "anthropic-version" in headers:
        return MESSAGES
    return GEMINI if "x-goog-api-key" in headers or "/v1beta" in path or b"key=" in query else CHAT


async def unknown(visit: Visit, *arguments: str) -> None:
    await views.refuse_on_record(visit, _wrong_way(visit.http.scope["path"][:200], visit.http.scope["method"]))


def _wrong_way(path: str, method: str) -> Failure:
    if (found := resolve(path)) and found[0].methods:
        return Failure(405, "method_not_allowed", f"{path} takes {' or '.join(found[0].methods)}, not {method}.")
    hint = ""
    if path.startswith("/v1/v1"):
        hint = " The base URL has one /v1 too many: Anthropic and Gemini clients add it themselves."
    elif not path.startswith("/v1"):
        hint = " The base URL lacks its /v1: OpenAI clients need it."
    return Failure(404, "unknown_endpoint", f"There is no endpoint {method} {path}.{hint}")
