"""Findings about tools, calls and results."""

from protocols.shape import MAX_PARTS
from telemetry.findings.case import Case
from telemetry.findings.rule import Rules, listed

RULES = Rules()
RESEND_SECONDS = 600


def _answered_without_a_call(case: Case) -> bool:
    return case.details.finish_reason in ("stop", "stop_sequence") and not case.calls


@RULES.add(
    "operator",
    "Tools were lost on the way, and none was called",
    cause="The deployment cannot take these tools, so the model never saw them.",
    fix="Use a deployment that supports them, or correct its capabilities. A strict loss policy refuses instead.",
    severity="warning",
)
def tools_lost(case: Case) -> str | None:
    offered, sent = case.received.get("tool_count", 0), case.sent.get("tool_count", 0)
    # An answer that follows tool results is how a healthy loop ends.
    if sent >= offered or (sent and case.results) or not _answered_without_a_call(case):
        return None
    lost = [loss.reason for loss in case.details.losses if loss.field.startswith("tools") and loss.effect == "dropped"]
    return f"The client offered {offered} and the provider got {sent}: {listed(lost)}." if lost else None


@RULES.add(
    "provider",
    "A tool call was required, and the model did not make it",
    cause="The provider accepts a forced tool choice without enforcing it.",
    fix="Set forced_choice to false on the deployment, so that Candor instructs and checks, or use another model.",
)
def required_call_missing(case: Case) -> str | None:
    violation = case.error("schema_violation") or ""
    if violation.startswith("The model"):
        return violation
    if case.asked.get("tool_choice") == "required" and _answered_without_a_call(case):
        hosted_ran = any(piece.kind == "other" for piece in case.reply)
        return None if hosted_ran else "The tool choice was “required”, and the reply ended with no call."
    return None


@RULES.add(
    "client",
    "A call's arguments were cut off",
    cause="The reply reached its limit on output tokens in the middle of the call.",
    fix="Raise the output limit, or have the tool take its input in smaller pieces. Do not run the call.",
)
def arguments_cut(case: Case) -> str | None:
    if names := case.traits.cut_calls:
        return f"The call to {listed(names)} stops unfinished, after {case.record.output_tokens:,} output tokens."
    return None


@RULES.add(
    "model",
    "A call's arguments are not JSON",
    cause="The model wrote them freely, with no grammar to hold it.",
    fix="Make the tool strict, or return the parse error as the tool's result so that the model tries again.",
)
def arguments_not_json(case: Case) -> str | None:
    if names := case.traits.malformed_calls:
        return f"The arguments for {listed(names)} do not parse as a JSON object."
    return case.error("invalid_tool_arguments")


@RULES.add(
    "client",
    "A tool result matches no call",
    cause="The client changed the call's ID, or trimmed the call from the history and kept its result.",
    fix="Send each call back with the ID that it came with, and trim a call and its result together.",
)
def result_without_call(case: Case) -> str | None:
    return case.error("orphaned_tool_result")


@RULES.add(
    "client",
    "A tool result is missing",
    cause="The client went on before every call had a result, often after a tool failed or the user interrupted.",
    fix="Send one result for every call, even if it only says that the tool failed or was cancelled.",
)
def result_missing(case: Case) -> str | None:
    if (previous := case.previous) and (names := _unanswered(previous, case)):
        return f"Request {previous.record.pk} returned a call to {listed(names)}, and this one has no result for it."
    return case.error("unanswered_tool_call")


@RULES.add(
    "client",
    "A call was returned, and the next turn never answered it",
    cause="The client did not notice the call, or dropped it from the history. The model then stops using its tools.",
    fix="Check that the client reads tool calls in this format, and sends back both the call and its result.",
)
def call_unanswered(case: Case) -> str | None:
    for later in case.later if case.calls else ():
        if later.previous is case and (names := _unanswered(case, later)):
            return f"The next turn, request {later.record.pk}, has no result for {listed(names)}."
    return None


def _unanswered(case: Case, following: Case) -> list[str]:
    """Some clients drop IDs, so a result of the same name counts too."""
    given = {result.id for result in following.results if result.id}
    # A shape may not hold all results, and those of other calls answer another reply to an equal request.
    if len(following.results) >= MAX_PARTS or (given and given.isdisjoint(call.id for call in case.calls)):
        return []
    results = [piece for turn in following.turns for piece in turn.pieces if piece.is_result]
    ids, names = {result.id for result in results}, {result.name for result in following.results}
    return [call.name for call in case.calls if call.id not in ids and call.name not in names]


@RULES.add(
    "client",
    "A tool result is out of place",
    cause="The client put other content between a call and its result. Candor moves it where a provider would refuse.",
    fix="Send all results straight after the turn that made the calls, and any other content after them.",
    severity="warning",
)
def result_out_of_place(case: Case) -> str | None:
    interrupted: dict[str, bool] = {}
    for role, *pieces in case.received.get("messages", ()):  # untyped, since it runs on every turn of every agent
        for kind, _, *call in pieces:
            if kind == "call":
                interrupted[call[0]] = False
            elif kind.endswith("result"):
                if interrupted.pop(call[0], False):
                    return f"Other content stands between the call to {call[1]} and its result."
            elif role != "assistant":
                interrupted = dict.fromkeys(interrupted, True)
    return None


@RULES.add(
    "client",
    "A tool may run twice",
    cause="The request was sent again after a call had already been made, and the second try made it too.",
    fix="Make tools with side effects idempotent, and keep the calls of a broken reply instead of asking again.",
    severity="warning",
)
def tool_may_run_twice(case: Case) -> str | None:
    traits, names = case.traits, {call.name for call in case.calls}
    if traits.hosted_tools and any(attempt.usage and attempt.error for attempt in case.details.attempts[:-1]):
        return "An attempt was repeated after the provider had begun work, and the request has hosted tools."
    for twin in case.earlier if names else ():
        # Equal requests that both ended well are usually separate trials, unless the client says otherwise.
        again = not twin.completed or traits.in_session or traits.resent
        recent = (case.record.started_at - twin.record.started_at).total_seconds() < RESEND_SECONDS
        both = names & {*(call.name for call in twin.calls), *twin.traits.open_calls}
        if again and recent and both and case.repeats(twin):
            return f"Request {twin.record.pk} was the same, and also returned a call to {listed(sorted(both))}."
    return None
