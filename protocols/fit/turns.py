"""The order of turns, and instructions in their scope."""

from itertools import groupby
from operator import attrgetter

from protocols.failure import invalid
from protocols.fit.fitting import Fitting
from protocols.formats import Format
from protocols.history import arranged
from protocols.parts import Call, Media, Reasoning, Text
from protocols.request import Message

_ROLE, _THIS_TURN_ONLY = attrgetter("role"), attrgetter("this_turn_only")


def hoist_instructions(fit: Fitting) -> None:
    """Those before the first turn hold for the whole conversation. No later one is ever moved."""
    request = fit.request
    if not request.system and not (request.messages and request.messages[0].role == "instruction"):
        return
    first = next((i for i, message in enumerate(request.messages) if message.role != "instruction"), 0)
    parts = [*request.system, *(part for message in request.messages[:first] for part in message.parts)]
    request.system = [part for part in parts if type(part) is Text and part.text.strip()]
    for part in parts:
        if type(part) is Media:
            fit.losses.add(part.field, "dropped", "the provider's instructions hold only text", "breaking")
    del request.messages[:first]


def arrange_turns(fit: Fitting) -> None:
    request = fit.request
    ends_with_answer = bool(request.messages) and request.messages[-1].role == "assistant"
    if not fit.native or fit.can.late_instructions is False:
        request.messages = _in_scope(request.messages)
    # Responses items stand on their own, so its providers take them in any order.
    if not fit.native or (
        request.untidy and not (fit.provider.format is Format.RESPONSES and fit.can.media_in_results)
    ):
        request.messages = arranged(request)
        if Reasoning in request.kinds or fit.client.format is Format.GEMINI:
            for message in request.messages:
                if message.role == "assistant":
                    _tidy_answer(message, fit)
        if request.untidy or Reasoning in request.kinds:
            request.messages = [message for message in request.messages if _says_something(message, fit)]
    if not request.messages and not (fit.provider.format is Format.RESPONSES and (request.system or fit.native)):
        raise invalid(fit.client.spelling["messages"], "must hold something to answer")
    if request.messages and request.messages[-1].role == "assistant":
        _fit_final_answer(fit, is_prefill=ends_with_answer and fit.client.format is not Format.RESPONSES)


def _in_scope(messages: list[Message]) -> list[Message]:
    if not any(map(_THIS_TURN_ONLY, messages)):
        return messages
    last_prompt = max((i for i, message in enumerate(messages) if message.role == "user"), default=0)
    return [message for i, message in enumerate(messages) if not message.this_turn_only or i > last_prompt]


def _tidy_answer(message: Message, fit: Fitting) -> None:
    parts = message.parts
    if fit.client.format is Format.GEMINI and not fit.native:
        # Its clients keep each streamed piece of text as a part.
        parts = []
        for is_text, group in groupby(message.parts, lambda part: type(part) is Text):
            run = list(group)
            parts += [Text("".join([part.text for part in run if type(part) is Text]))] if is_text else run
    if fit.client.state_slot != "reasoning" and fit.provider.state_slot == "reasoning":
        parts = sorted(parts, key=lambda part: type(part) is not Reasoning)  # it came back on a call
    # A cut reply leaves this behind. Providers take reasoning only with what followed it.
    while not fit.native and parts and type(parts[-1]) is Reasoning:
        fit.lose("state", "dropped", "nothing followed the reasoning")
        parts.pop()
    message.parts = parts


def _says_something(message: Message, fit: Fitting) -> bool:
    """To Messages, white space is nothing."""
    for part in message.parts:
        if type(part) is not Text or not part.text.isspace() or fit.provider.format is not Format.MESSAGES:
            return True
    return False


def _fit_final_answer(fit: Fitting, is_prefill: bool) -> None:
    """Messages and Gemini continue a final assistant turn, or refuse it. OpenAI's protocols answer after it."""
    messages = fit.request.messages
    if not is_prefill:
        if fit.provider.arguments_as_object or not fit.can.prefill:
            fit.lose("messages", "approximated", "the history ends with the model's turn, so it is asked to continue")
            messages.append(Message("user", [Text("Continue.")], changed=True))
    elif not fit.can.prefill and all(type(part) in (Text, Reasoning) for part in messages[-1].parts):
        fit.lose("messages", "dropped", "the model cannot continue a final assistant turn", "breaking")
        messages.pop()
    elif fit.client.arguments_as_object and not fit.provider.arguments_as_object:
        fit.lose("messages", "approximated", "the model answers after a final assistant turn, and does not continue it")


def fit_late_instructions(fit: Fitting) -> None:
    messages, allowed = fit.request.messages, fit.can.late_instructions
    if fit.native and allowed is not False and not (messages and messages[-1].changed):
        return
    if not fit.native and "instruction" not in map(_ROLE, messages):
        return
    begun = fit.provider.format in (Format.MESSAGES, Format.GEMINI)
    for i, message in enumerate(messages):
        if message.role != "instruction":
            begun = True
        elif begun and not (_stays(message, fit) and _well_placed(messages, i, fit)):
            if message.source:
                fit.lose("instruction", "approximated", "a late instruction is sent in its place as marked user text")
            message.role, message.source, message.changed = "user", None, True
            for part in message.parts:
                if type(part) is Text:
                    part.text, part.source = f"<system-message>\n{part.text}\n</system-message>", None
    fit.request.messages = [message for message in messages if message.parts or not message.changed]


def _stays(message: Message, fit: Fitting) -> bool:
    allowed = fit.can.late_instructions
    return bool(allowed or (allowed is None and fit.native and message.source))


def _well_placed(messages: list[Message], i: int, fit: Fitting) -> bool:
    """Messages takes an instruction only between a user's turn and the model's."""
    if fit.provider.format is not Format.MESSAGES or (fit.native and messages[i].source):
        return True
    before = next(
        (messages[j].role for j in range(i - 1, max(i - 50, -1), -1) if messages[j].role != "instruction"), None
    )
    after = next((m.role for m in messages[i + 1 : i + 50] if m.role != "instruction"), "assistant")
    return before in ("user", "tool") and after == "assistant"


def separate_results_from_prompts(fit: Fitting) -> None:
    """For a provider that refuses a user's turn straight after results."""
    messages: list[Message] = []
    for message in fit.request.messages:
        if message.role == "user" and messages and messages[-1].role == "tool":
            fit.lose("messages", "approximated", "a word from the model is put between results and the user's turn")
            messages.append(Message("assistant", [Text("Noted.")], changed=True))
        messages.append(message)
    fit.request.messages = messages


def current_turn(messages: list[Message]) -> list[Message]:
    """The model's steps since the user last said something."""
    steps = []
    for message in reversed(messages):
        if message.role == "user" and all(type(part) is Text for part in message.parts):
            break
        if message.role == "assistant" and any(type(part) is Call for part in message.parts):
            steps.append(message)
    return steps[::-1]
