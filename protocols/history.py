"""Calls and their results: linking them, and putting turns in the one order that every provider takes."""

from collections import defaultdict, deque

from protocols.failure import Failure, invalid
from protocols.parts import Call, Part, Result, Text
from protocols.request import Message, Request


def link(request: Request, field: str, complete: bool = True) -> None:
    """Points each result at its call, and refuses a history that no provider would take."""
    waiting, kinds = _Waiting(), request.kinds
    for index, message in enumerate(request.messages):
        waited = len(waiting.places)
        for part in message.parts:
            kinds.add(type(part))
            if type(part) is Result:
                if call := waiting.answer(part.call):
                    request.results[id(call)] = part
                    request.odd_results |= part.failed or message.role == "assistant"
                elif call := waiting.answered.get(part.call.id or None):
                    request.odd_results = True
                else:
                    problem = f"holds a result for {(part.call.id or part.call.name)[:80]!r}, which no earlier call has"
                    raise _unlinked(f"{field}[{index}]", problem, "orphaned_tool_result")
                part.call = call
                kinds.update(map(type, part.parts))
            elif type(part) is Call:
                if message.role != "assistant":
                    raise invalid(f"{field}[{index}]", "holds a tool call, which only the model can make")
                waiting.add(part, index)
                request.calls.append(part)
                request.untidy |= waited > 0
            elif (waited and waiting.places) or (type(part) is Text and (not part.text or part.text.isspace())):
                request.untidy = True
        if waited and waiting.places and message.role == "user":
            request.untidy = True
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
        self.answered: dict[str | None, Call] = {}
        self._by_id: dict[str, Call] = {}
        self._by_name: dict[str, deque[Call]] = defaultdict(deque)
        self._sharing_an_id: dict[str, deque[Call]] = defaultdict(deque)

    def add(self, call: Call, index: int) -> None:
        self.places[id(call)] = call, index
        self._by_name[call.name].append(call)
        if self._by_id.setdefault(call.id, call) is not call:
            self._sharing_an_id[call.id].append(call)

    def answer(self, named: Call) -> Call | None:
        call = None
        if named.id:
            call = self._by_id.pop(named.id, None)
            if call is None or id(call) not in self.places:
                call = self._first(self._sharing_an_id[named.id])
        if call is None and named.name:
            call = self._first(self._by_name[named.name])
            if call and call.id and named.id:
                return None
        if call:
            del self.places[id(call)]
            self.answered[call.id] = call
        return call

    def _first(self, calls: deque[Call]) -> Call | None:
        while calls and id(calls[0]) not in self.places:
            calls.popleft()
        return calls[0] if calls else None


def arranged(request: Request) -> list[Message]:
    """One assistant turn, then all of its results in the order of its calls, then the rest. Nothing empty."""
    turns: list[Message] = []
    answers: list[Part] = []  # to the calls of the turn that the model is taking
    speaking = False
    results, odd = request.results, request.untidy or request.odd_results
    further = _further_results(request) if request.odd_results else None
    for message in request.messages:
        role, parts = message.role, message.parts
        if speaking and role != "assistant":
            speaking = False
            if answers:
                turns.append(Message("tool", answers, None, True))
                answers = []
        if role == "tool" and not odd:
            continue
        if odd or role != "assistant":
            parts = [part for part in parts if type(part) is not Result and (type(part) is not Text or part.text)]
            message.changed |= len(parts) < len(message.parts)
            message.parts = parts
        for part in parts:
            if result := results.get(id(part)):
                answers.append(result)
                if further:
                    answers += further[id(part)]
        if speaking and parts:
            turns[-1].parts += parts
            turns[-1].source, turns[-1].changed = None, True
        elif parts:
            turns.append(Message("user", parts, None, True) if role == "tool" else message)
            speaking = role == "assistant"
    return [*turns, Message("tool", answers, None, True)] if answers else turns


def _further_results(request: Request) -> dict[int, list[Result]]:
    further = defaultdict(list)
    for message in request.messages:
        for part in message.parts:
            if type(part) is Result and request.results[id(part.call)] is not part:
                further[id(part.call)].append(part)
    return further
