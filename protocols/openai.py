"""What Chat Completions and Responses have in common."""

import mimetypes
import re
from typing import Any, get_args

from protocols.capabilities import Effort
from protocols.failure import Failure
from protocols.fields import DROPPED, Fields, Unread, account_for, one_of
from protocols.parts import Media
from protocols.request import Choice, Output, Request, Thinking
from protocols.usage import Usage
from protocols.wire import Json, present

TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
SERVICE_TIER = Unread(harmless=("auto", "default"))
CHEAP_TIERS = (None, "auto", "default", "flex")
CHOICES = {"auto": Choice("auto"), "none": Choice("none"), "required": Choice("required")}
EFFORTS: dict[str, Effort] = {effort: effort for effort in get_args(Effort)}
_SCHEMA = Fields("schema", type=str, name=str, description=str, schema=dict, strict=bool)
_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


def headers(key: str) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"} if key else {}


def guard_tier(body: Json, request: Request) -> None:
    if body.get("service_tier") not in CHEAP_TIERS:
        request.guarded.append("service_tier")


def read_user(body: Json, request: Request) -> str | None:
    if body.get("user") and body.get("safety_identifier"):
        account_for(DROPPED, body["user"], "user", request)
    return body.get("safety_identifier") or body.get("user")


def read_thinking(effort: str | None, path: str, show: bool | None = None) -> Thinking:
    if effort is None:
        return Thinking(show=show)
    return Thinking("off") if effort == "none" else Thinking("on", one_of(effort, EFFORTS, path), show=show)


def write_effort(thinking: Thinking) -> str | None:
    return "none" if thinking.switch == "off" else thinking.effort


def read_output(kind: str, schema: Any, path: str, schema_path: str, request: Request) -> Output | None:
    if kind != "json_schema":
        return one_of(kind, {"text": None, "json_object": Output(), "json_schema": None}, f"{path}.type")
    _SCHEMA.read(schema, schema_path, request)
    return Output(
        schema["schema"], schema.get("name") or "output", schema.get("description"), bool(schema.get("strict"))
    )


def write_schema(output: Output) -> Json:
    return present(name=output.name, description=output.description, schema=output.schema, strict=output.strict)


def read_usage(usage: Json, input: str, output: str) -> Usage:
    read, written = usage.get(f"{input}_tokens") or 0, usage.get(f"{output}_tokens") or 0
    cache = usage.get(f"{input}_tokens_details") or {}
    kinds = usage.get(f"{output}_tokens_details") or {}
    # Some providers count reasoning outside the output; only their total shows it.
    written = max(written, (usage.get("total_tokens") or 0) - read) if read else written
    return Usage(
        read,
        cache.get("cached_tokens") or 0,
        cache.get("cache_write_tokens") or 0,
        written,
        kinds.get("reasoning_tokens") or 0,
        input_audio_tokens=cache.get("audio_tokens") or 0,
        output_audio_tokens=kinds.get("audio_tokens") or 0,
    )


def write_usage(usage: Usage, input: str, output: str, source: Json | None) -> Json:
    source = source or {}
    cache = {"cached_tokens": usage.cache_read_tokens, "cache_write_tokens": usage.cache_write_tokens}
    reasoning = {"reasoning_tokens": usage.reasoning_tokens}
    return source | {
        f"{input}_tokens": usage.input_tokens,
        f"{input}_tokens_details": (source.get(f"{input}_tokens_details") or {}) | cache,
        f"{output}_tokens": usage.output_tokens,
        f"{output}_tokens_details": (source.get(f"{output}_tokens_details") or {}) | reasoning,
        "total_tokens": usage.input_tokens + usage.output_tokens,
    }


def write_error(failure: Failure, request_id: str) -> Json:
    kind = _ERROR_TYPES.get(failure.status, "invalid_request_error" if failure.status < 500 else "server_error")
    error = {"message": failure.message, "type": kind, "param": failure.param, "code": failure.code}
    return {"error": error | failure.facts() | {"request_id": request_id}}


def read_file(data: str, name: str | None, path: str, source: Json) -> Media:
    """`data` is a data URL or bare base64."""
    mime = mimetypes.guess_type(name or "")[0] or "application/pdf"
    media = (
        Media.from_url(path, data, mime, source) if data.startswith("data:") else Media(path, mime, data, source=source)
    )
    media.name = name
    return media


def write_file(media: Media) -> Json:
    name = media.name or "file" + (mimetypes.guess_extension(media.mime) or "")
    return {"filename": name, "file_data": media.as_url()}


def marked(part: Json, cache: Json | None) -> Json:
    return part | {"prompt_cache_breakpoint": cache} if cache else part
