"""Findings about what the model answered."""

from telemetry.findings.case import Case
from telemetry.findings.rule import Rules

RULES = Rules()
REASONING_SHARE = 0.8


@RULES.add(
    "provider",
    "The provider ignored a strict tool schema",
    cause="It does not enforce strict schemas for this model. Candor checked the call and withheld it.",
    fix="Probe the model and save the result, so that such requests go to a route that enforces them.",
)
def strict_schema_ignored(case: Case) -> str | None:
    violation = case.error("schema_violation") or ""
    return violation if violation.startswith("The call") else None


@RULES.add(
    "provider",
    "The provider ignored the output schema",
    cause="It does not enforce output schemas in this format. Candor checked the answer and failed the request.",
    fix="Probe the model and save the result, so that such requests go to a route that enforces them.",
)
def output_schema_ignored(case: Case) -> str | None:
    violation = case.error("schema_violation") or ""
    return violation if violation.startswith("The answer") and case.asked.get("output") == "schema" else None


@RULES.add(
    "model",
    "JSON was asked for, and the answer is not valid JSON",
    cause="With no schema, most providers only suggest JSON. Models add prose or code fences, or run out of tokens.",
    fix="Send an output schema, which Candor checks, and leave room in the output limit.",
)
def answer_not_json(case: Case) -> str | None:
    if case.traits.malformed_answer:
        return f"The answer does not parse. Its finish reason is “{case.details.finish_reason}”."
    violation = case.error("schema_violation") or ""
    return violation if violation.startswith("The answer") and case.asked.get("output") == "json" else None


@RULES.add(
    "client",
    "Reasoning used up the output limit",
    cause="Reasoning counts toward the limit on output tokens, and left little or no room for the answer.",
    fix="Raise the output limit, or lower the reasoning effort or budget.",
)
def reasoning_used_limit(case: Case) -> str | None:
    if case.details.finish_reason != "length":
        return None
    reasoning, output = case.record.reasoning_tokens, case.record.output_tokens
    if reasoning and reasoning >= output * REASONING_SHARE:
        return f"{reasoning:,} of {output:,} output tokens went to reasoning, and the reply was cut."
    if {piece.kind for piece in case.reply if piece.size} == {"reasoning"}:
        return "The reply was cut while it held only reasoning."
    return None
