"""A request's structure with its content replaced by lengths: enough to diagnose it, and nothing private."""

from protocols.parts import Call, Media, Part, Reasoning, Result, Text, ToolMention
from protocols.request import Request
from protocols.wire import Json, present

MAX_MESSAGES, MAX_PARTS, MAX_TOOLS, MAX_NAME = 24, 16, 64, 80


def shape_of(request: Request) -> Json:
    """Holds the last messages. Each part is a list: its kind first."""
    settings, thinking = request.settings, request.settings.thinking
    return {
        "system": sum([len(text.text) for text in request.system]),
        "message_count": len(request.messages),
        "messages": [[m.role, *map(shape_of_part, m.parts[:MAX_PARTS])] for m in request.messages[-MAX_MESSAGES:]],
        "tool_count": len(request.tools),
        "tools": [tool.name[:MAX_NAME] for tool in request.tools[:MAX_TOOLS]],
        "settings": present(
            max_tokens=settings.max_tokens,
            temperature=settings.temperature,
            top_p=settings.top_p,
            stop_sequences=settings.stop and len(settings.stop),
            thinking=thinking.switch,
            effort=thinking.effort,
            thinking_budget=thinking.budget,
            output=settings.output and ("schema" if settings.output.schema else "json"),
            tool_choice=settings.choice and settings.choice.mode,
            parallel_calls=settings.parallel,
        ),
    }


def shape_of_part(part: Part) -> list[object]:
    if type(part) is Text:
        return ["text", len(part.text)]
    if type(part) is Call:
        return ["call", len(part.arguments), part.id[:MAX_NAME], part.name[:MAX_NAME]]
    if type(part) is Result:
        size = sum([len(inner.text) for inner in part.parts if type(inner) is Text])
        return ["failed result" if part.failed else "result", size, part.call.id[:MAX_NAME], part.call.name[:MAX_NAME]]
    if type(part) is Media:
        return [part.kind, len(part.data or part.url or "")]
    if type(part) is Reasoning:
        return ["reasoning", len(part.text)]
    return ["tool mention", 0, "", part.name[:MAX_NAME]] if type(part) is ToolMention else ["other", 0]
