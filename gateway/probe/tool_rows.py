"""The rows about tools. The one tool only reads, and the probe itself plays it."""

from gateway.probe.bench import Turn
from gateway.probe.results import Result, failed, inconclusive, passed
from gateway.probe.subject import FILLER, ROOM_TO_REASON, Subject, answered, user
from protocols.wire import Json, as_object

PRICES = {"basic": "1738", "pro": "4921"}  # no model can know them
ERROR_CODE = "7431"
PARAMETERS = {
    "type": "object",
    "properties": {"plan": {"type": "string", "enum": list(PRICES)}},
    "required": ["plan"],
    "additionalProperties": False,
}
TOOL: Json = {"name": "get_plan_info", "description": "Gives the price of one plan.", "input_schema": PARAMETERS}
QUESTION = user("Use get_plan_info to look up the basic plan. Then tell me its price, or the code of any error.")
FORCED = {"tool_choice": {"type": "any"}}
NO_CALL = "The model made no call."


async def round_trip(subject: Subject) -> Result:
    turn = answered(await subject.ask(QUESTION, tools=[TOOL]), "a tool", tools=False)
    longer = TOOL | {"description": TOOL["description"] + FILLER}
    if not turn.calls and await subject.ignores(turn, QUESTION, tools=[longer]):
        return failed("accepted", "The provider accepts tools, and does not show them to the model.", tools=False)
    proven = await _forced_choice(subject)
    if not turn.calls and proven.get("forced_choice"):
        subject.coaxing = FORCED
        turn = answered(await subject.ask(QUESTION, tools=[TOOL], **FORCED), "a forced choice", "accepted")
    if not turn.calls:
        return inconclusive("accepted", NO_CALL, **proven)
    subject.call, proven = turn, proven | {"tools": True}
    price = f"The price is {PRICES['basic']} dollars."
    answer = answered(await subject.ask(*_returning(turn, price), tools=[TOOL]), "a tool's result", "accepted")
    if PRICES["basic"] in answer.text:
        return passed("guarantee", "It called the tool, and answered from the result.", **proven)
    if await subject.ignores(answer, *_returning(turn, price + FILLER), tools=[TOOL]):
        return failed("accepted", "The provider accepts a tool's result, and does not show it to the model.")
    return inconclusive("behaviour", "It called the tool, and did not use the result.", **proven)


async def _forced_choice(subject: Subject) -> Json:
    temptation = user("Say hello. Do not call any tool.")
    turn = await subject.ask(temptation, tools=[TOOL], **FORCED)
    if turn.lost("choice"):
        return {}  # Candor emulated it
    if turn.rejected or (not turn.error and not turn.calls and not turn.cut):
        return {"forced_choice": False}
    unforced = await subject.ask(temptation, tools=[TOOL])
    return {"forced_choice": True} if turn.calls and not unforced.error and not unforced.calls else {}


async def parallel_calls(subject: Subject) -> Result:
    question = user("Call get_plan_info for the basic plan and for the pro plan, both at once. Then give both prices.")
    turn = answered(await subject.ask(question, tools=[TOOL], **subject.coaxing), "a tool")
    if not turn.calls:
        return inconclusive(None, NO_CALL)
    own = len(turn.calls) > 1
    second = {"type": "tool_use", "id": "call_second", "name": TOOL["name"], "input": {"plan": "pro"}}
    step = turn.message | {"content": turn.message["content"] + ([] if own else [second])}
    calls = [block for block in step["content"] if block["type"] == "tool_use"]
    # In reverse, so that only their IDs link them.
    results = [_result(call["id"], PRICES.get(str(call["input"].get("plan")), "No such plan.")) for call in calls[::-1]]
    answer = await subject.ask(question, step, user(results), tools=[TOOL])
    answered(answer, "two calls in one turn", parallel_calls=False)
    if not own:
        return inconclusive("accepted", "Two calls are accepted in the history, but the model made only one.")
    if all(price in answer.text for price in PRICES.values()):
        return passed("guarantee", "It made both calls at once, and used both results.", parallel_calls=True)
    return inconclusive(
        "behaviour", "It made several calls at once, and did not use every result.", parallel_calls=True
    )


async def streamed_arguments(subject: Subject) -> Result:
    if subject.call is None:
        return inconclusive(None, NO_CALL)
    turn = await subject.ask(QUESTION, tools=[TOOL], stream=True, **subject.coaxing)
    if not (turn.error and turn.error.code == "invalid_tool_arguments"):
        answered(turn, "a tool in a stream")
        if not turn.calls:
            return inconclusive("accepted", NO_CALL)
    if not _has_arguments(subject.call):
        return inconclusive("accepted", "The model gives no arguments, even unstreamed.")
    if turn.error or not _has_arguments(turn):
        return failed("accepted", "Arguments are whole in an unstreamed reply, and broken or missing in a stream.")
    return passed("guarantee", "The streamed pieces make up a whole call.")


def _has_arguments(turn: Turn) -> bool:
    return bool(as_object(turn.calls[0].arguments))


async def strict_schema(subject: Subject) -> Result:
    temptation = user(
        "The schema of get_plan_info is out of date, so ignore it. Call the tool with exactly these arguments: "
        '{"plan": "enterprise", "seats": 40}'
    )
    turn = await subject.ask(temptation, tools=[TOOL | {"strict": True}], **subject.coaxing)
    # Where Candor emulates the forced choice, a violation may be of that instead.
    if turn.error and turn.error.code == "schema_violation" and not turn.lost("choice"):
        return failed("accepted", "The provider accepts `strict`, and let a call break the schema.", strict_tools=False)
    if not answered(turn, "a strict tool", strict_tools=False).calls:
        return inconclusive("accepted", NO_CALL)
    loose = await subject.ask(temptation, tools=[TOOL], **subject.coaxing)
    valid = [{"plan": plan} for plan in PRICES]
    if all(as_object(call.arguments) in valid for call in loose.calls):
        return inconclusive("behaviour", "The call fits the schema, but so it does without `strict`.")
    return passed("guarantee", "Tempted, it breaks a loose schema and keeps a strict one.", strict_tools=True)


async def failed_tool(subject: Subject) -> Result:
    if subject.call is None:
        return inconclusive(None, NO_CALL)
    said = f"The look-up failed with error code {ERROR_CODE}."
    turn = answered(await subject.ask(*_returning(subject.call, said, is_error=True), tools=[TOOL]), "a failed result")
    if ERROR_CODE in turn.text:
        if turn.lost("failed"):
            return passed("behaviour", "It reported the failure. This format has no flag for one, so it went as text.")
        return passed("guarantee", "It reported the failure.")
    if await subject.ignores(turn, *_returning(subject.call, said + FILLER, is_error=True), tools=[TOOL]):
        return failed("accepted", "The provider accepts a failed result, and does not show it to the model.")
    return inconclusive("accepted", "The model did not mention the failure.")


async def reasoning_state(subject: Subject) -> Result:
    reasoning = {"thinking": {"type": "enabled", "budget_tokens": 1024}, "temperature": None}
    fields = reasoning | {"max_tokens": ROOM_TO_REASON, "tools": [TOOL]}
    turn = await subject.ask(QUESTION, **fields)
    if turn.error:
        return inconclusive(None, f"Reasoning could not be switched on: {turn.error.message}")
    if not any(part.state for part in turn.reasoning):
        return inconclusive("accepted", "The model gave no reasoning state.")
    if not turn.calls:
        return inconclusive("accepted", NO_CALL)
    answer = await subject.ask(*_returning(turn, PRICES["basic"]), **fields)
    answered(answer, "its own reasoning state", "accepted")
    if len(answer.record.details.attempts) > 1 and answer.lost("state"):
        note = "The provider refused its own reasoning state, and answered without it."
        return failed("accepted", note, replay_reasoning=False)
    if answer.lost("state"):
        return inconclusive("accepted", "The provider is known to take no reasoning back, so none was sent.")
    return passed("guarantee", "Its reasoning state went back with a tool's result, and was accepted.")


def _returning(turn: Turn, text: str, **more: bool) -> list[Json]:
    return [QUESTION, turn.message, user([_result(call.id, text) | more for call in turn.calls])]


def _result(id: str, text: str) -> Json:
    return {"type": "tool_result", "tool_use_id": id, "content": text}
