"""Schemas, as strict as the provider can make them. Candor checks the reply against the caller's own schema anyway."""

from msgspec.structs import replace

from protocols import schemas
from protocols.fit.fitting import Fitting
from protocols.formats import Format
from protocols.parts import Text, text_of
from protocols.validation import Schema
from protocols.wire import Json, as_text

# Anthropic's limits on one request: strict tools, optional parameters and unions.
ANTHROPIC_ALLOWANCE = (20, 24, 16)
CHECKED = "the provider cannot enforce this schema; Candor checks the reply"


def fit_tool_schemas(fit: Fitting) -> None:
    allowance = list(ANTHROPIC_ALLOWANCE)
    for tool in fit.request.tools:
        if tool.kind == "hosted":
            continue
        if fit.provider.format is not Format.GEMINI:
            tool.schema, weakened = schemas.as_parameters(tool.schema)
            if weakened:
                fit.losses.add(tool.field, "approximated", "the union at the schema's root is merged into one object")
        if tool.strict:
            strict = _strict(tool.schema or {}, "strict", allowance, fit) if fit.can.strict_tools else None
            if strict is None:
                fit.lose("strict", "emulated", CHECKED)
            tool.strict, tool.schema = strict is not None, strict or tool.schema


def fit_output(fit: Fitting) -> None:
    settings = fit.request.settings
    output = settings.output
    if output is None:
        return
    usable = fit.can.output_with_tools or not fit.request.tools
    if output.description and fit.provider.format not in (Format.CHAT, Format.RESPONSES):
        fit.losses.add(f"{fit.client.spelling['output']}.description", "dropped", "the provider takes no description")
    if output.schema is None:
        if not (usable and fit.can.json_mode):
            _ask_in_words("Answer with one JSON object and nothing else.", fit)
            fit.promises.output = Schema({"type": "object"}, "", fit.judge)
        elif not fit.native and _must_say_json(fit):
            fit.instruct("Answer in JSON.")
        return
    fit.promises.output = Schema(output.schema, fit.client.spelling["output"], fit.judge)
    usable &= fit.can.output_schema
    if usable and (fit.native or (not output.strict and fit.provider.format is not Format.MESSAGES)):
        return
    strict = _strict(output.schema, "output", list(ANTHROPIC_ALLOWANCE), fit) if usable else None
    if strict is not None:
        settings.output = replace(output, schema=strict)
    elif usable and fit.provider.format is not Format.MESSAGES and output.schema.get("type") == "object":
        settings.output = replace(output, strict=False)
        fit.lose("output", "emulated", CHECKED)
    else:
        _ask_in_words(f"Answer with JSON that fits this schema, and nothing else:\n{as_text(output.schema)}", fit)


def _must_say_json(fit: Fitting) -> bool:
    """OpenAI's JSON mode refuses a conversation that never says the word. Responses looks only in its input."""
    if fit.provider.format is Format.RESPONSES:
        return not any("json" in text_of(message.parts).lower() for message in fit.request.messages)
    return fit.provider.format is Format.CHAT and fit.client.format is Format.GEMINI


def _ask_in_words(instruction: str, fit: Fitting) -> None:
    fit.request.settings.output = None
    fit.lose("output", "emulated", "asked for in an instruction; Candor checks the reply")
    if fit.native:
        fit.instruct(instruction)
    else:
        fit.request.system.append(Text(instruction))


def _strict(schema: Json, feature: str, allowance: list[int], fit: Fitting) -> Json | None:
    if fit.native or fit.provider.format is Format.GEMINI:
        return schema
    if fit.provider.format is not Format.MESSAGES:
        return schemas.strict_for_openai(schema)
    strict = schemas.strict_for_anthropic(schema)
    left = [has - needs for has, needs in zip(allowance, (1, *schemas.optional_and_union_counts(schema)), strict=True)]
    if strict is None or min(left) < 0:
        return None
    allowance[:] = left
    if schemas.has_bounds(schema):
        fit.lose(feature, "emulated", "the provider takes no bounds in a schema; Candor checks them in the reply")
    return strict
