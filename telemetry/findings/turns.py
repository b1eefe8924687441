"""Findings about how one turn connects to the last."""

from telemetry.findings.case import Case
from telemetry.findings.rule import Rules, listed

RULES = Rules()
SMALLEST_CACHED_TOKENS = 1024
CACHE_SECONDS = 300
FOREIGN_STATE = ("did not issue", "someone else")


@RULES.add(
    "client",
    "The turn continues stored state that is not there",
    cause="The response or conversation has expired, was deleted or never stored, or belongs to another tenant.",
    fix="Send the whole history instead, or keep storage on and name a response that this tenant made.",
)
def stored_state_missing(case: Case) -> str | None:
    error = case.details.error
    return error.message if error and case.details.continuation == "refusal" else None


@RULES.add(
    "client",
    "The turn lost its history",
    cause="The client cleared or compacted its history, or sent only its newest message.",
    fix="Send the whole history with each turn, or store responses and name the latest one.",
    severity="warning",
)
def history_lost(case: Case) -> str | None:
    traits = case.traits
    generated = case.record.operation == "generate" and case.details.attempts
    if generated and traits.in_session and not case.has_history:
        for last in case.earlier[:1]:
            if last.has_history and (last.traits.system, last.traits.tools) == (traits.system, traits.tools):
                return f"The session's last request had {last.length} messages. This one has no earlier answer."
    return None


@RULES.add(
    "client",
    "The turn's reasoning state belongs elsewhere",
    cause="Another model or tenant issued it, or it has expired. The model goes on without its earlier reasoning.",
    fix="Keep a conversation on one model and one tenant. If Candor moved it, the route below says why.",
    severity="warning",
)
def state_belongs_elsewhere(case: Case) -> str | None:
    return _state_dropped(case, foreign=True)


@RULES.add(
    "provider",
    "Reasoning state was dropped",
    cause="The provider refused it or takes none back, or it could not be kept. The model must reason anew.",
    fix="Send reasoning back unchanged, with the turns before it unedited. Check the deployment's replay_reasoning.",
    severity="warning",
)
def reasoning_dropped(case: Case) -> str | None:
    return _state_dropped(case, foreign=False)


def _state_dropped(case: Case, foreign: bool) -> str | None:
    for loss in case.losses("state"):
        if loss.effect == "dropped" and any(words in loss.reason for words in FOREIGN_STATE) == foreign:
            return f"{loss.field} was dropped: {loss.reason}."
    return None


@RULES.add(
    "model",
    "An instruction's scope changed",
    cause="This model takes instructions only at the start. Sent as user text, a later one may carry less weight.",
    fix="Put lasting instructions at the start, or use a deployment that takes late ones.",
    severity="warning",
)
def instruction_scope_changed(case: Case) -> str | None:
    return next((f"{loss.field}: {loss.reason}." for loss in case.losses("instruction")), None)


@RULES.add(
    "client",
    "The last turn's instructions no longer apply",
    cause="Instructions hold for one request. Not even previous_response_id carries them to the next.",
    fix="Send the instructions with every turn.",
    severity="warning",
)
def instructions_lapsed(case: Case) -> str | None:
    if not case.traits.system and (previous := case.previous) and previous.traits.system:
        return f"Request {previous.record.pk} had instructions, and this turn has none."
    return None


@RULES.add(
    "client",
    "The prompt cache missed",
    cause="A cache holds only an unchanged prefix, on one deployment, for a few minutes. A miss costs time and money.",
    fix="Keep tools, instructions and earlier messages byte for byte, and put what changes at the end.",
    severity="warning",
)
def cache_missed(case: Case) -> str | None:
    record = case.record
    if record.input_tokens < SMALLEST_CACHED_TOKENS or record.usage_estimated or not (previous := case.previous):
        return None
    expected = min(previous.record.input_tokens, record.input_tokens)
    caches = any(each.record.cache_read_tokens or each.record.cache_write_tokens for each in (case, *case.earlier))
    if caches and expected >= SMALLEST_CACHED_TOKENS and record.cache_read_tokens < expected / 2:
        return f"{record.cache_read_tokens:,} of about {expected:,} tokens came from it. {_change(previous, case)}"
    return None


def _change(previous: Case, case: Case) -> str:
    before, now = previous.traits, case.traits
    if previous.record.deployment_id != case.record.deployment_id:
        return "The last turn went to another deployment."
    if before.tools != now.tools:
        differing = sorted({*previous.received["tools"]} ^ {*case.received["tools"]})
        return f"The tools changed: {listed(differing) or 'their order, descriptions or schemas'}."
    if before.system != now.system:
        return "The instructions changed."
    same = 0
    for position in sorted(before.history.keys() & now.history.keys()):
        if before.history[position] != now.history[position]:
            return (
                f"Message {position} changed."
                if position == same + 1
                else f"One of messages {same + 1} to {position} changed."
            )
        same = position
    if before.settings != now.settings:
        return "The reasoning settings, tool choice or output format changed."
    idle = (case.record.started_at - previous.record.started_at).total_seconds()
    if idle > CACHE_SECONDS:
        return f"The prefix is the same, but {idle / 60:.0f} minutes had passed."
    return "The prefix is the same, so a cache mark is missing or the provider evicted it."
