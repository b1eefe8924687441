import re
from typing import Any

from protocols.failure import invalid
from protocols.fields import ANYTHING, BREAKING, DROPPED, HELD, account_for, one_of, opaque
from protocols.gemini.spelling import CamelFields, listed
from protocols.parts import Call, Media, Opaque, Part, Reasoning, Result, Text
from protocols.request import Message, Request, Role
from protocols.wire import Json, as_text

CONTENT = CamelFields(role=str, parts=(list, dict))
PART = CamelFields(
    text=str,
    thought=bool,
    thoughtSignature=str,
    inlineData=dict,
    fileData=dict,
    functionCall=dict,
    functionResponse=dict,
    executableCode=DROPPED,
    codeExecutionResult=DROPPED,
    toolCall=DROPPED,
    toolResponse=DROPPED,
    mediaResolution=DROPPED,
    partMetadata=DROPPED,
    # These choose the part of a file that the model sees.
    videoMetadata=BREAKING,
    audioMetadata=BREAKING,
    documentMetadata=BREAKING,
    spreadsheetMetadata=BREAKING,
)
BLOB = CamelFields("mimeType", "data", mimeType=str, data=str, displayName=str)
FILE = CamelFields("fileUri", mimeType=str, fileUri=str, displayName=str)
CALL = CamelFields("name", id=str, name=str, args=dict)
RESPONSE = CamelFields(
    "name", id=str, name=str, response=ANYTHING, parts=list, willContinue=DROPPED, scheduling=DROPPED
)
ROLES: dict[str, Role] = {"user": "user", "model": "assistant", "function": "user", "tool": "user"}
CONTENTS = ("text", "inlineData", "fileData", "functionCall", "functionResponse")
HOSTED_WORK = frozenset({"executableCode", "codeExecutionResult", "toolCall", "toolResponse"})
# What clients send where they have no signature, plain and as base64.
PLACEHOLDER = "skip_thought_signature_validator"
_PLACEHOLDERS = re.compile(r"skip_thought_signature_validator|context_engineering_is|c2tpcF90aG91Z2h0|Y29udGV4dF9lbmdp")
_PUBLIC_URL = re.compile(r"https?://(?![^/]*(googleapis|cloud\.google)\.com)", re.IGNORECASE)


def read_content(source: Any, path: str, request: Request) -> Message:
    source = CONTENT.read(source, path, request)
    role = one_of((source.get("role") or "user").lower(), ROLES, f"{path}.role")
    parts: list[Part] = []
    for i, given in enumerate(listed(source.get("parts"))):
        part = _one_part(given, f"{path}.parts[{i}]", request)
        signature = part.get("thoughtSignature")
        # A signature is read as a piece of reasoning that stands just before the part which holds it.
        if signature and not _PLACEHOLDERS.match(signature):
            parts.append(Reasoning("", signature, {"thoughtSignature": signature}))
            part = {name: value for name, value in part.items() if name != "thoughtSignature"}
        parts.append(_part(part, f"{path}.parts[{i}]", request))
    return Message(role, parts, source)


def _one_part(source: Any, path: str, request: Request) -> Json:
    part = PART.read(source, path, request)
    if len(part) > 1 and sum([part.get(name) is not None for name in CONTENTS]) > 1:
        raise invalid(path, f"must hold only one of {', '.join(CONTENTS)}")
    return part


def _part(source: Json, path: str, request: Request) -> Part:
    if source.get("text") is not None:
        return Reasoning(source["text"], source=source) if source.get("thought") else Text(source["text"], source)
    if source.get("functionCall"):
        call = CALL.read(source["functionCall"], f"{path}.functionCall", request)
        return Call(call.get("id") or "", call["name"], as_text(call.get("args") or {}), source=source)
    if source.get("functionResponse"):
        return _result(source, f"{path}.functionResponse", request)
    if source.get("inlineData") or source.get("fileData"):
        return _media(source, path, request)
    if not source or source.keys() & HOSTED_WORK or source.keys() == {"thought"}:
        return Opaque(source)
    return opaque(source, next(iter(source)), path, request)


def _media(source: Json, path: str, request: Request) -> Part:
    if source.get("inlineData"):
        blob = BLOB.read(source["inlineData"], f"{path}.inlineData", request)
        data = blob["data"].replace("-", "+").replace("_", "/")
        return Media(f"{path}.inlineData", blob["mimeType"], data, name=blob.get("displayName"), source=source)
    file = FILE.read(source.get("fileData"), f"{path}.fileData", request)
    if not _PUBLIC_URL.match(file["fileUri"]):
        account_for(HELD, file["fileUri"], f"{path}.fileData.fileUri", request)
        return Opaque(source)
    mime = file.get("mimeType") or "video/*"
    return Media(f"{path}.fileData", mime, url=file["fileUri"], name=file.get("displayName"), source=source)


def _result(source: Json, path: str, request: Request) -> Result:
    given = RESPONSE.read(source["functionResponse"], path, request)
    response = given.get("response")
    failed = type(response) is dict and bool(response.get("error"))
    # "output" and "error" are Gemini's own wrappers. Anything else is the tool's whole answer.
    if type(response) is dict and response.keys() in ({"output"}, {"error"}):
        [response] = response.values()
    parts: list[Part] = [Text(response if type(response) is str else as_text(response))]
    for i, part in enumerate(given.get("parts") or ()):
        parts.append(_media(_one_part(part, f"{path}.parts[{i}]", request), f"{path}.parts[{i}]", request))
    return Result(Call(given.get("id") or "", given["name"]), parts, failed, source)
