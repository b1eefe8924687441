"""On a native route the client's own body travels, with only the settings that had to change."""

from collections.abc import Callable

from protocols.request import Request, Settings, Target, Tool
from protocols.wire import Json


def settings_of(request: Request, target: Target, write: Callable[[Settings], Json], body: Json | None = None) -> Json:
    if not target.native:
        return write(request.settings)
    body = body or request.body
    if request.settings == target.asked:
        return dict(body)
    return _patched(body, write(target.asked), write(request.settings))


def put_tools(body: Json, request: Request, target: Target, write: Callable[[Tool], Json]) -> None:
    if target.tools_changed:
        body.pop("tools", None)
        if request.tools:
            body["tools"] = [tool.source if tool.kind == "hosted" else write(tool) for tool in request.tools]


def _patched(body: Json, before: Json, after: Json) -> Json:
    patched = dict(body)
    for name in {**before, **after}:
        old, new = before.get(name), after.get(name)
        if old == new:
            continue
        if _is_group(old) and _is_group(new) and type(patched.get(name)) is dict:
            new = _patched(patched[name], old or {}, new or {}) or None
        if new is None:
            patched.pop(name, None)
        else:
            patched[name] = new
    return patched


def _is_group(value: object) -> bool:
    """A plain group of settings is patched inside; a tagged object is replaced whole."""
    return value is None or (type(value) is dict and "type" not in value)
