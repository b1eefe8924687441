"""Findings about requests and attempts that did not end well."""

from telemetry.findings.case import Case
from telemetry.findings.rule import Rules

RULES = Rules()


def _progress(case: Case) -> str:
    record = case.record
    output = "before any output" if record.first_token_ms is None else f"with {record.output_tokens:,} tokens written"
    return f"after {record.duration_ms / 1000:.1f} s, {output}"


@RULES.add(
    "provider",
    "The provider stalled",
    cause="It was silent for longer than the deployment's read timeout, so Candor hung up.",
    fix="If the model thinks this long, raise the read timeout. Otherwise check the provider's load.",
)
def provider_stalled(case: Case) -> str | None:
    if case.error("provider_timeout"):
        return f"Candor gave up {_progress(case)}."
    return None


@RULES.add(
    "provider",
    "The provider left before the reply was finished",
    cause="Its connection closed with no final event: a crash, a restart, or a proxy's timeout on the way.",
    fix="Send the request again. If it always happens after the same time, look for a proxy before the provider.",
)
def stream_cut(case: Case) -> str | None:
    if case.error("stream_cut"):
        return f"The connection ended {_progress(case)}."
    return None


@RULES.add(
    "provider",
    "The provider failed in the middle of its stream",
    cause="It sent an error after output had begun, when no other deployment can take over.",
    fix="Send the request again. Quote the provider's request ID to its support if this goes on.",
)
def stream_failed(case: Case) -> str | None:
    codes = ("provider_error", "provider_overloaded", "rate_limit_exceeded", "invalid_provider_reply")
    if case.record.status == 200 and (message := case.error(*codes, "provider_rejected_request")):
        return f"It failed {_progress(case)}: {message}"
    return None


@RULES.add(
    "client",
    "The client left before the reply was finished",
    cause="The user cancelled, or the client or a proxy before Candor timed out. Candor cancelled the provider's call.",
    fix="If nobody cancelled, raise the timeout of the client and of any proxy, or stream the reply.",
    severity="warning",
)
def client_left(case: Case) -> str | None:
    if case.record.state == "disconnected" and case.record.duration_ms:
        return f"It hung up {_progress(case)}."
    return None


@RULES.add(
    "operator",
    "The gateway stopped during the request",
    cause="Its process was killed or crashed.",
    fix="Look in the server's log at this time. Stop servers with SIGTERM, which lets streams finish.",
)
def gateway_stopped(case: Case) -> str | None:
    if case.record.state == "disconnected" and not case.record.duration_ms:
        return "The request's start was noted, and its end never was."
    return None


@RULES.add(
    "client",
    "The request is too long for the model",
    cause="The history, the tools and the output limit together exceed the context window.",
    fix="Compact the history, or tell the client the model's real window. A larger model can be listed as a fallback.",
)
def context_overflow(case: Case) -> str | None:
    return case.attempt_error("context_length_exceeded") or case.error("context_length_exceeded")


@RULES.add(
    "operator",
    "The provider refused the gateway's key",
    cause="The provider's key is wrong, revoked or out of credit. The client's own key is fine.",
    fix="Replace the provider's key or add credit, then test the connection on the provider's page.",
)
def provider_refused_key(case: Case) -> str | None:
    return case.attempt_error("provider_refused_key")


@RULES.add(
    "operator",
    "The provider does not know this model or path",
    cause="The deployment's upstream model, the provider's base URL or one of its formats is wrong.",
    fix="Test the connection on the provider's page, and compare the models that it lists with the deployment's.",
)
def provider_misconfigured(case: Case) -> str | None:
    return case.attempt_error("provider_misconfigured")


@RULES.add(
    "client",
    "The client asked for a model that it cannot use",
    cause="The name is misspelt, the model is retired, or the key does not allow it.",
    fix="Use a name from GET /v1/models, add this one as an alias, or allow the model on the key.",
)
def wrong_model(case: Case) -> str | None:
    return case.error("model_not_found", "model_retired")


@RULES.add(
    "client",
    "The client called a path that does not exist",
    cause="Its base URL is wrong, or it uses an API that Candor does not serve.",
    fix="End the base URL with /v1 for OpenAI clients, and without it for Anthropic and Gemini clients.",
)
def wrong_path(case: Case) -> str | None:
    return case.error("unknown_endpoint", "method_not_allowed")


@RULES.add(
    "client",
    "The model does not take this format",
    cause="The operator has limited the formats in which this model may be called.",
    fix="Call it in one of those formats, or add this one to the model's accepted formats.",
)
def wrong_format(case: Case) -> str | None:
    return case.error("format_not_accepted")
