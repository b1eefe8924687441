"""Prompt-cache marks: Anthropic's `cache_control`, and OpenAI's breakpoints, which have a `mode`."""

from protocols.fit.fitting import Fitting
from protocols.formats import Format
from protocols.parts import Call, Media, Result, Text
from protocols.request import Message

MAX_MARKS = 4
MARK = {"type": "ephemeral"}


def fit_cache_marks(fit: Fitting) -> None:
    marked, target = fit.request.marked, fit.provider.format
    for place, holder in enumerate(marked):
        cache = holder.cache or {}
        field = "prompt_cache_breakpoint" if "mode" in cache else "cache_control"
        if not fit.can.caching:
            fit.losses.add(field, "dropped", "the provider has no prompt cache")
            holder.cache = None
        elif target is Format.GEMINI or (target is not Format.MESSAGES and "mode" not in cache):
            fit.losses.add(field, "dropped", "the provider decides for itself what to cache")
            holder.cache = None
        elif target is Format.MESSAGES and place < len(marked) - MAX_MARKS:
            fit.losses.add(field, "dropped", f"the provider takes {MAX_MARKS} marks")
            holder.cache = None
        elif target is Format.MESSAGES and "mode" in cache:
            holder.cache = MARK
            if cache.get("ttl"):
                fit.losses.add(f"{field}.ttl", "approximated", "the provider's usual lifetime applies")
    if target is Format.MESSAGES and marked:
        _lift_out_of_results(fit)
    if target is Format.MESSAGES and not marked and fit.can.caching and fit.can.automatic_cache_marks:
        _add_marks(fit)


def _lift_out_of_results(fit: Fitting) -> None:
    """Anthropic refuses a mark on a result's content."""
    for result in (part for message in fit.request.messages for part in message.parts if type(part) is Result):
        for inner in result.parts:
            if isinstance(inner, Text | Media) and inner.cache:
                result.cache, inner.cache = inner.cache, None


def _add_marks(fit: Fitting) -> None:
    """A cache write costs more than plain input, so it pays only in a conversation that goes on."""
    request = fit.request
    backwards = range(len(request.messages) - 1, -1, -1)
    last_answer = next((i for i in backwards if request.messages[i].role == "assistant"), None)
    if last_answer is None:
        return
    for holder in request.system[-1:] or request.tools[-1:]:
        holder.cache = MARK
    # Where the previous request ended, to read its cache; and where this one ends, to write it.
    for message in (*request.messages[:last_answer][-1:], request.messages[-1]):
        _mark_end(message)


def _mark_end(message: Message) -> None:
    for part in reversed(message.parts):
        if isinstance(part, Media | Call | Result) or (isinstance(part, Text) and part.text.strip()):
            part.cache = MARK
            return
