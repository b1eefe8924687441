"""Tools pass through a native route as they are. Anywhere else they become plain functions."""

import re

from protocols.call_ids import digest
from protocols.failure import invalid
from protocols.fit.fitting import Fitting
from protocols.fit.strictness import fit_tool_schemas
from protocols.parts import Call, Part, Result, Text, ToolMention
from protocols.request import Choice, Tool
from protocols.validation import Schema
from protocols.wire import Json, as_text, is_object

DEFAULT_NAMESPACE = "functions"
FREEFORM: Json = {
    "type": "object",
    "properties": {"input": {"type": "string", "description": "The tool's whole input, as plain text."}},
    "required": ["input"],
    "additionalProperties": False,
}
_ILLEGAL = re.compile(r"[^A-Za-z0-9_-]")


def key_of(named: Tool | Call | ToolMention) -> tuple[str | None, str]:
    return None if named.namespace == DEFAULT_NAMESPACE else named.namespace, named.name


def fit_tools(fit: Fitting) -> None:
    request = fit.request
    if not (request.tools or fit.native) and request.settings.choice == Choice("required"):
        raise invalid(fit.client.spelling["choice"], "requires a call, but there are no tools")
    for tool in request.tools:
        if tool.strict and tool.schema:
            fit.promises.arguments[key_of(tool)] = Schema(tool.schema, tool.field, fit.judge)
    if fit.native and _pass_as_they_are(fit):
        return
    if not request.tools and not request.settings.choice and request.kinds.isdisjoint((Call, ToolMention)):
        request.settings.parallel = None
        return
    fit.target.tools_changed = True
    if fit.native:
        fit.losses.extend(loss for loss in request.losses if loss.field.startswith("tools"))
    request.tools = _chosen(fit, _available(fit))
    names = {(key := key_of(tool)): _make_plain(tool, key, fit) for tool in request.tools if tool.kind != "hosted"}
    fit_tool_schemas(fit)
    settings = request.settings
    if not request.tools:
        settings.choice = settings.parallel = None
    elif settings.choice and settings.choice.names:
        [name] = settings.choice.names
        settings.choice = Choice("required", (next((names[key] for key in names if key[1] == name), name),))
    _fit_history(names, fit)


def _pass_as_they_are(fit: Fitting) -> bool:
    can, request = fit.can, fit.request
    if can.late_instructions is False and any(
        type(part) is ToolMention
        for message in request.messages
        if message.role == "instruction"
        for part in message.parts
    ):
        return False
    choice = request.settings.choice
    if choice and ((choice.names and not can.named_choice) or (choice.mode == "none" and not can.none_choice)):
        return False
    legal = fit.provider.tool_name.fullmatch
    return all(
        can.tools
        and (can.strict_tools or not tool.strict)
        and (can.tool_forms or not (tool.namespace or tool.deferred or tool.kind in ("freeform", "search")))
        and (can.hosted_tools if tool.kind == "hosted" else tool.namespace or legal(tool.name))
        for tool in request.tools
    )


def _available(fit: Fitting) -> list[Tool]:
    """A deferred tool is sent once the conversation has found it."""
    tools = list({key_of(tool): tool for tool in fit.request.tools}.values())
    if ToolMention not in fit.request.kinds and not any(tool.deferred for tool in tools):
        return tools
    found: dict[tuple[str | None, str], bool] = {}
    for message in fit.request.messages:
        for part in message.parts:
            for inner in part.parts if type(part) is Result else (part,):
                if type(inner) is ToolMention:
                    found[key_of(inner)] = not inner.removed
    hosted_search = any(tool.kind == "hosted" and tool.name.startswith("tool_search") for tool in tools)
    for tool in tools:
        if tool.deferred and hosted_search:
            fit.losses.add(f"{tool.field}.defer_loading", "approximated", "the tool is sent from the start")
        elif tool.deferred:
            fit.losses.add(f"{tool.field}.defer_loading", "emulated", "the tool is sent once a search has found it")
    return [tool for tool in tools if found.get(key_of(tool), hosted_search or not tool.deferred)]


def _chosen(fit: Fitting, tools: list[Tool]) -> list[Tool]:
    settings, hosts = fit.request.settings, fit.native and fit.can.hosted_tools
    if (choice := settings.choice) and choice.names:
        wanted = set(choice.names)
        named = [tool for tool in tools if tool.name in wanted or tool.namespace in wanted]
        if not named:
            raise invalid(
                fit.client.spelling["choice"], f"names {choice.names[0][:80]!r}, which is not among the tools"
            )
        forced = choice.mode == "required" and len(named) == 1 and named[0].name in wanted
        if not forced or not fit.can.named_choice or (named[0].kind == "hosted" and not hosts):
            tools, settings.choice = named, Choice(choice.mode)
            fit.lose("choice", "emulated", "only the allowed tools are sent")
        else:
            settings.choice = Choice("required", (named[0].name,))
    if tools and choice and choice.mode == "none" and not fit.can.none_choice:
        fit.lose("choice", "emulated", "no tools are sent")
        return []
    if tools and not fit.can.tools:
        fit.losses.add("tools", "dropped", "the model cannot call tools", "breaking")
        return []
    if hosts:
        return tools
    own = [tool for tool in tools if tool.kind != "hosted"]
    for tool in tools:
        if tool.kind == "hosted":
            reason = f"only its own provider can run the hosted tool {tool.name[:60]!r}"
            fit.losses.add(tool.field, "dropped", reason, "minor" if own else "breaking")
    return own


def _make_plain(tool: Tool, key: tuple[str | None, str], fit: Fitting) -> str:
    name = _legal_name(key, fit)
    if name in fit.tool_names:
        name = _hashed(name, key)
    fit.tool_names[name] = tool.namespace, tool.name, tool.kind
    if tool.kind == "freeform":
        fit.losses.add(tool.field, "emulated", "the freeform tool is sent as a function of one string")
        tool.schema = FREEFORM
        if tool.grammar:
            fit.losses.add(f"{tool.field}.format", "approximated", "the grammar is described, not enforced")
            rules = (
                f"The input must follow this {tool.grammar.get('syntax')} grammar:\n{tool.grammar.get('definition')}"
            )
            tool.description = f"{tool.description or ''}\n\n{rules}".lstrip()
    tool.name = name
    return name


def _legal_name(key: tuple[str | None, str], fit: Fitting) -> str:
    name = "__".join(filter(None, key)) if key[0] else key[1]
    return name if fit.provider.tool_name.fullmatch(name) else _hashed(name, key)


def _hashed(name: str, key: tuple[str | None, str]) -> str:
    plain = _ILLEGAL.sub("_", name if name[:1].isalpha() else f"_{name}")
    # Long names share their start and differ at the end, so both are kept.
    return f"{plain if len(plain) <= 55 else plain[:20] + '_' + plain[-34:]}_{digest(repr(key), 8)}"


def _fit_history(names: dict[tuple[str | None, str], str], fit: Fitting) -> None:
    needs_objects = fit.provider.arguments_as_object and not fit.client.arguments_as_object
    for call in fit.request.calls:
        name = names.get((call.namespace, call.name)) or names.get(key_of(call)) or _legal_name(key_of(call), fit)
        if name != call.name or call.kind != "function" or call.namespace:
            _make_plain_call(call, name)
        if needs_objects and not is_object(call.arguments):
            fit.lose("arguments", "approximated", "arguments that are not a JSON object are sent as text inside one")
            call.arguments = as_text({"unparsed_arguments": call.arguments})
    if not fit.native and ToolMention not in fit.request.kinds:
        return
    for message in fit.request.messages:
        for part in message.parts:
            if type(part) is Call and part.source is None:
                message.changed = True
            elif type(part) is Result and (part.call.source is None or ToolMention in map(type, part.parts)):
                part.parts = [_announced(inner, names) for inner in part.parts]
                part.source, message.changed = None, True
        if ToolMention in map(type, message.parts):
            message.parts = [part for part in message.parts if type(part) is not ToolMention]
            message.changed = True


def _make_plain_call(call: Call, name: str) -> None:
    if call.kind == "freeform":
        call.arguments = as_text({"input": call.arguments})
    call.name, call.kind, call.namespace, call.source = name, "function", None, None


def _announced(part: Part, names: dict[tuple[str | None, str], str]) -> Part:
    if type(part) is not ToolMention:
        return part
    return Text(f"The tool {names.get(key_of(part), part.name)} can now be called.")
