"""Calls and their results: linking them, and putting turns in the one order that every provider takes."""

from collections import defaultdict, deque

from protocols.failure import Failure, invalid
from protocols.parts import Call, Part, Result, Text
from protocols.request import Message, Request


def link(request: Request, field: str, complete: bool = True) -> None:
    """Points each result at its call, and refuses a history that no provider would take."""
    waiting = _Waiting()
    for index, message in enumerate(request.messages):
        interrupts = bool(waiting.places)
        for part in message.parts:
            if type(part) is Result:
                call = waiting.answer(part.call)
                if call is None:
                    problem = f"holds a result for {(part.call.id or part.call.name)[:80]!r}, which no earlier call has"
                    raise _unlinked(f"{field}[{index}]", problem, "orphaned_tool_result")
                part.call = call
            elif type(part) is Call:
                if message.role != "assistant":
                    raise invalid(f"{field}[{index}]", "holds a tool call, which only the model can make")
                waiting.add(part, index)
                request.untidy |= interrupts
            elif (interrupts and waiting.places) or (type(part) is Text and not part.text.strip()):
                request.untidy = True
        request.untidy |= interrupts and bool(waiting.places) and message.role == "user"
    for call, index in waiting.places.values():
        if complete and not (call.source and call.source.get("async")):
            problem = f"holds the call {(call.id or call.name)[:80]!r}, which has no result"
            raise _unlinked(f"{field}[{index}]", problem, "unanswered_tool_call")


def _unlinked(path: str, problem: str, code: str) -> Failure:
    return Failure(400, code, f"{path} {problem}.", path)


class _Waiting:
    """Results find calls by ID. Gemini's may have none, and then go by name and order."""

    def __init__(self) -> None:
        self.places: dict[int, tuple[Call, int]] = {}
        self._by_id: dict[str, deque[Call]] = defaultdict(deque)
        self._by_name: dict[str, deque[Call]] = defaultdict(deque)
        self._answered: dict[str, Call] = {}

    def add(self, call: Call, index: int) -> None:
        self.places[id(call)] = call, index
        self._by_id[call.id].append(call)
        self._by_name[call.name].append(call)

    def answer(self, named: Call) -> Call | None:
        call = self._first(self._by_id[named.id]) if named.id else None
        if call is None and named.name:
            call = self._first(self._by_name[named.name])
            if call and call.id and named.id:
                call = None
        if call is None:
            return self._answered.get(named.id) if named.id else None
        del self.places[id(call)]
        self._answered[call.id] = call
        return call

    def _first(self, calls: deque[Call]) -> Call | None:
        while calls and id(calls[0]) not in self.places:
            calls.popleft()
        return calls[0] if calls else None


def arranged(messages: list[Message]) -> list[Message]:
    """One assistant turn, then all of its results in the order of its calls, then the rest. Nothing empty."""
    results: dict[int, Part] = {
        id(part.call): part for message in messages for part in message.parts if type(part) is Result
    }
    turns: list[Message] = []
    speaking = False
    for message in [*messages, Message("user", [])]:
        if speaking and message.role != "assistant":
            answers = [results[id(part)] for part in turns[-1].parts if id(part) in results]
            turns += [Message("tool", answers, changed=True)] if answers else []
            speaking = False
        parts = [part for part in message.parts if type(part) is not Result and (type(part) is not Text or part.text)]
        if not parts:
            continue
        role = "user" if message.role == "tool" else message.role
        if speaking:
            turns[-1].parts += parts
            turns[-1].source, turns[-1].changed = None, True
        else:
            source = message.source if role == message.role else None
            turns.append(Message(role, parts, source, message.changed or len(parts) < len(message.parts)))
        speaking = role == "assistant"
    return turns
