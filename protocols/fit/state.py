"""What goes back to the provider that issued it, and to no other: reasoning state and call IDs."""

import re
from collections import Counter

from msgspec.structs import replace

from protocols import call_ids
from protocols.fit.fitting import Fitting
from protocols.fit.turns import current_turn
from protocols.formats import Format
from protocols.gemini.read_parts import PLACEHOLDER
from protocols.parts import Call, Reasoning, Result


def fit_reasoning(fit: Fitting, rejected: bool) -> None:
    """`rejected`: the provider has refused this request's state once."""
    if Reasoning not in fit.request.kinds:
        return
    messages = fit.request.messages
    has_sealed_state = any(type(p) is Reasoning and p.issuer == fit.issuer for m in messages for p in m.parts)
    for message in messages:
        if message.role != "assistant" and fit.native:
            continue
        kept = [p for p in message.parts if type(p) is not Reasoning or _returns(p, rejected, has_sealed_state, fit)]
        if len(kept) < len(message.parts):
            message.parts, message.changed = kept, True
    fit.request.messages = [message for message in messages if message.parts or not message.changed]


def _returns(reasoning: Reasoning, rejected: bool, has_sealed_state: bool, fit: Fitting) -> bool:
    own = reasoning.issuer == fit.issuer
    if own and reasoning.state is None:
        return False  # the provider gave only text to show, and wants nothing back
    if (own or (reasoning.issuer is None and fit.native)) and fit.can.replay_reasoning and not rejected:
        fit.sent_state |= reasoning.state is not None
        return True
    if reasoning.issuer is None and reasoning.token is None and has_sealed_state and not fit.native:
        return False  # the shown text of state that does return
    if reasoning.source and reasoning.source.get("type") == "compaction":
        fit.lose("state", "dropped", "only the model that compacted the history can read it", "breaking")
        return False
    if reasoning.issuer == "":
        reason = "the reasoning state is missing, has expired, or was sealed for someone else"
    elif rejected:
        reason = "the provider refused the reasoning state"
    else:
        reason = (
            "this model did not issue the reasoning state"
            if fit.can.replay_reasoning
            else "the provider takes no reasoning back"
        )
    fit.lose("state", "dropped", reason)
    fit.target.state_dropped = True
    return False


def cover_missing_reasoning(fit: Fitting) -> None:
    """Some models refuse a tool loop whose steps lack their reasoning."""
    settings = fit.request.settings
    if fit.can.call_signatures:
        for step in current_turn(fit.request.messages):
            first, call = next((i, part) for i, part in enumerate(step.parts) if type(part) is Call)
            before = step.parts[first - 1] if first else None
            if not (type(before) is Reasoning and before.state) and not (
                fit.native and "thoughtSignature" in (call.source or ())
            ):
                fit.lose("state", "approximated", "a call with no signature gets Gemini's documented placeholder")
                step.parts.insert(first, Reasoning(state={"thoughtSignature": PLACEHOLDER}))
                step.changed = True
    elif fit.provider.format is Format.MESSAGES and settings.thinking.budget and fit.target.state_dropped:
        steps = current_turn(fit.request.messages)
        if steps and type(steps[0].parts[0]) is not Reasoning:
            fit.lose("thinking", "dropped", "the model cannot start thinking in the middle of a tool loop")
            settings.thinking = replace(settings.thinking, switch=None, budget=None)


def fit_call_ids(fit: Fitting) -> None:
    if not fit.request.calls:
        return
    legal = call_ids.NINE_ALPHANUMERICS if fit.can.call_ids == "nine_alphanumerics" else fit.provider.call_id
    repeats: Counter[str] = Counter()
    renamed: set[int] = set()
    for call in fit.request.calls:
        given = call.id
        if given.startswith("cdr") or given in fit.call_ids or not legal.fullmatch(given):
            call.id = _provider_id(call, repeats[given], legal, fit)
            repeats[given] += 1
            if call.id != given:
                renamed.add(id(call))
                fit.request.untidy |= not call.id  # with no ID, only the order links a result
        fit.call_ids.add(given)
    if renamed and fit.native:
        for message in fit.request.messages:
            for part in message.parts:
                message.changed |= id(part.call if type(part) is Result else part) in renamed


def _provider_id(call: Call, repeat: int, legal: re.Pattern[str], fit: Fitting) -> str:
    original = call_ids.unwrapped(call.id, fit.issuer, call.original_id)
    if original:
        return original
    # Gemini links by name and order, and needs an ID only where it gave one.
    return "" if legal.fullmatch("") else call_ids.substitute(call.id, repeat, legal)
