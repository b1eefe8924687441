"""Media, failed tools and whatever else a message may hold that the model cannot take as it is."""

from base64 import b64decode

from protocols.failure import invalid
from protocols.fit.fitting import Fitting
from protocols.formats import Format
from protocols.parts import Media, Opaque, Part, Result, Text

CAPABILITY = {"image": "images", "file": "files", "audio": "audio", "video": "video"}
TEXT_TYPES = ("text/", "application/json")


def fit_content(fit: Fitting) -> None:
    if not fit.request.odd_results and fit.request.kinds.isdisjoint((Media, Opaque)):
        return
    answered: set[int] = set()
    for message in fit.request.messages:
        for part in message.parts:
            if type(part) in (Media, Opaque, Result):
                break
        else:
            continue
        parts: list[Part] = []
        for part in message.parts:
            parts += _result(part, answered, fit) if type(part) is Result else _part(part, message.role == "user", fit)
        lost_source = any(type(part) is Result and part.source is None for part in parts)
        message.changed |= lost_source or parts != message.parts
        message.parts = parts


def _part(part: Part, takes_media: bool, fit: Fitting) -> list[Part]:
    if type(part) is Opaque:
        return [part] if fit.native else []  # its reader has declared the loss
    if type(part) is not Media:
        return [part]
    if getattr(fit.can, CAPABILITY[part.kind]) and (fit.native or (takes_media and fit.provider.carries(part))):
        if part.detail not in (None, "auto") and fit.provider.format not in (Format.CHAT, Format.RESPONSES):
            fit.losses.add(f"{part.field}.detail", "dropped", "the provider's protocol has no such field")
        return [part]
    if part.data and part.mime.startswith(TEXT_TYPES):
        fit.losses.add(part.field, "approximated", "the file is sent as plain text")
        try:
            return [Text(b64decode(part.data + "==").decode(), cache=part.cache)]
        except ValueError:
            raise invalid(part.field, "is not UTF-8 text in base64") from None
    fit.losses.add(part.field, "dropped", f"the model cannot take this {part.kind} ({part.mime[:60]}) here", "breaking")
    return [Text(f"[A {part.kind} was left out here.]")]


def _result(result: Result, answered: set[int], fit: Fitting) -> list[Part]:
    if any(type(part) is not Text for part in result.parts):
        parts = [kept for part in result.parts for kept in _part(part, True, fit)]
        if parts != result.parts:
            result.parts, result.source = parts, None
    if id(result.call) in answered and not fit.native:
        fit.lose("result", "approximated", "a further result for one call is sent as user text")
        return [Text(f"More output from the {result.call.name[:80]} call:"), *result.parts]
    answered.add(id(result.call))
    if result.failed and fit.provider.spelling.get("failed") in (None, *fit.can.rejected_fields):
        fit.lose("failed", "approximated", 'the result is marked with "Error:"')
        result.source = None
        first = result.parts[0] if result.parts else None
        result.parts[: type(first) is Text] = [Text(f"Error: {first.text}" if type(first) is Text else "Error:")]
    media: list[Part] = [] if fit.can.media_in_results else [part for part in result.parts if type(part) is Media]
    if not media:
        return [result]
    for part in media:
        assert type(part) is Media
        fit.losses.add(part.field, "approximated", "a result's attachment follows in a user message")
    result.parts = [part for part in result.parts if type(part) is not Media] or [Text("The result is attached below.")]
    result.source, fit.request.untidy = None, True
    return [result, Text(f"Attached to the result of {result.call.name[:80]}:"), *media]
