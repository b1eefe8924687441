"""Asking a provider for its models, and serving the chosen ones."""

import asyncio
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlencode

from django.db import transaction
from msgspec import Struct

from gateway.upstream import Upstream
from gateway.upstream.response import silent
from protocols.failure import Failure, bad_reply
from protocols.formats import Format
from protocols.registry import PROTOCOLS
from protocols.translation import MALFORMED
from protocols.wire import Json, decode, present
from routing.catalog import routes_of
from routing.models import Deployment, Model, Provider

PATHS = {Format.MESSAGES: "/v1/models?limit=1000", Format.GEMINI: "/v1beta/models?pageSize=1000"}
CONTEXT_FIELDS = (
    *("max_input_tokens", "inputTokenLimit", "context_length"),
    *("context_window", "max_context_length", "max_model_len", "n_ctx"),
)
OUTPUT_FIELDS = ("max_tokens", "outputTokenLimit", "max_completion_tokens")
DEADLINE_SECONDS = 15


class Listed(Struct, frozen=True):
    name: str
    context_tokens: int | None = None
    max_output_tokens: int | None = None


def list_models(provider: Provider) -> list[Listed]:
    """Raises Failure, with a message for the operator."""
    if not provider.defaults.lists_models:
        raise Failure(400, "models_not_listed", f"{provider} does not list its models. Name them yourself.")
    try:
        return sorted(asyncio.run(_fetch(provider)), key=lambda model: model.name)
    except MALFORMED:
        raise bad_reply("The provider's answer is not a list of models. Check the base URL.") from None


async def _fetch(provider: Provider) -> Iterable[Listed]:
    # Where a provider speaks several formats, its list stands beside Chat Completions.
    route = min(routes_of(Deployment(provider=provider)), key=lambda route: route.format is not Format.CHAT)
    format, calls = route.format, Upstream()
    headers = PROTOCOLS[format].headers(route.api_key or "")
    found: dict[str, Listed] = {}
    path, cursor = PATHS.get(format, "/models"), ""
    try:
        async with asyncio.timeout(DEADLINE_SECONDS):
            while True:
                body, known = decode(await calls.get(route, path + cursor, headers)), len(found)
                entries = body if type(body) is list else body["data"] if "data" in body else body["models"]
                found |= {model.name: model for model in map(_listed, entries or ())}
                cursor = _next_page(body) if format in PATHS and type(body) is dict else ""
                if not cursor or len(found) == known:  # a server may ignore the cursor that it gave
                    return found.values()
    except TimeoutError:
        raise silent() from None
    finally:
        calls.close()


def _next_page(body: Json) -> str:
    cursor = {"after_id": body["last_id"]} if body.get("has_more") else present(pageToken=body.get("nextPageToken"))
    return f"&{urlencode(cursor)}" if any(cursor.values()) else ""


def _listed(entry: Json) -> Listed:
    name, entry = entry.get("id") or entry["name"], (entry.get("meta") or {}) | entry
    return Listed(name.removeprefix("models/"), _limit(entry, CONTEXT_FIELDS), _limit(entry, OUTPUT_FIELDS))


def _limit(entry: Json, fields: tuple[str, ...]) -> int | None:
    values: Iterable[Any] = map(entry.get, fields)
    return next((value for value in values if type(value) is int and value > 0), None)


@transaction.atomic
def import_models(provider: Provider, chosen: Iterable[Listed]) -> list[Deployment]:
    """Serves each under its own name. The limits that the provider listed count as probed. Raises ValidationError."""
    deployments = []
    for listed in chosen:
        model = Model.objects.filter(name=listed.name).first() or Model(name=listed.name)
        model.full_clean()
        model.save()
        deployment, _ = Deployment.objects.get_or_create(model=model, provider=provider, upstream_model=listed.name)
        if limits := present(context_tokens=listed.context_tokens, max_output_tokens=listed.max_output_tokens):
            deployment.learn(dict.fromkeys(deployment.formats, limits))
        deployments.append(deployment)
    return deployments
