"""What happened to a request, whose fault it is and what to do, in plain words."""

from console.templatetags.console import duration
from telemetry.findings.case import Case
from telemetry.findings.rule import Finding, Party

Explanation = tuple[Party, str, str]  # whose fault, what happened, and the fix
TRY_AGAIN = "Send it again later. A second deployment or a fallback model would take over by itself."

# Failures that need no rule, because their code says it all. First those where no provider was called.
REFUSALS: dict[str, Explanation] = {
    "unsupported_feature": (
        "client",
        "Candor refused to lose part of the request",
        "Leave that field out, use a model that can serve it, or loosen the key's loss policy.",
    ),
    "rate_limit_exceeded": ("client", "A rate limit was reached", "Wait for Retry-After, or raise the limit."),
    "budget_exceeded": ("client", "The budget is used up", "Raise the budget, or wait for its next period."),
    "model_not_priced": ("operator", "The model has no price", "Set the deployment's pricing. 0 is a price."),
    "deployment_busy": ("operator", "The deployment is at its own limit", "Raise the limit, or add a deployment."),
    "all_channels_failed": ("operator", "No deployment could take the request", "Enable or add one for this model."),
}
PROVIDER_FAILURES: dict[str, Explanation] = {
    "provider_rejected_request": (
        "client",
        "The provider rejected the request",
        "Change what its message names. If Candor should have adapted the request, correct the model's capabilities.",
    ),
    "rate_limit_exceeded": ("provider", "The provider's rate limit was reached", TRY_AGAIN),
    "provider_unreachable": (
        "operator",
        "The provider could not be reached",
        "Check its base URL and the network, then test the connection on the provider's page.",
    ),
    "all_channels_failed": ("provider", "Every deployment failed", "The timeline has each one's error."),
}
OWN_FAILURES = ("internal_error", "database_unavailable", "limits_unavailable")


def verdict(case: Case, findings: list[Finding]) -> list[Finding]:
    """The findings, led by the failure itself where none of them explains it."""
    error = case.details.error
    if error is None or any(finding.severity == "error" for finding in findings):
        return findings
    fault, title, fix = _explanation(error.code, case)
    return [Finding(error.code, "error", fault, title, error.message, "", fix), *findings]


def _explanation(code: str, case: Case) -> Explanation:
    if code in OWN_FAILURES:
        return "operator", "Candor itself failed", "Look for this request's ID and time in the server's log."
    if any(attempt.error for attempt in case.details.attempts):
        return PROVIDER_FAILURES.get(code, ("provider", "The provider failed", TRY_AGAIN))
    if code in REFUSALS:
        return REFUSALS[code]
    if case.record.status >= 500:
        return "operator", "The gateway could not serve the request", "Do what the message says."
    return "client", "Candor refused the request", "Change what the message names, and send it again."


def outcome(case: Case) -> str:
    record, attempts = case.record, case.details.attempts
    took = duration(record.duration_ms) + (f" and {len(attempts)} attempts" if len(attempts) > 1 else "")
    if record.state == "disconnected":
        return "The client never got the end of the reply."
    if record.state == "completed":
        cut = " The reply stops at the output limit." if case.details.finish_reason == "length" else ""
        return f"The client got {record.status} after {took}.{cut}"
    if record.status == 200:
        return f"The client got 200, and then the error {record.error_code} in its stream."
    return f"The client got {record.status} {record.error_code} after {took}."
