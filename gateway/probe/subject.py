"""The model under test: how to ask it, and what the rows have learnt of it so far."""

from typing import Any

from gateway.probe.bench import Bench, Turn
from gateway.probe.results import Level, Settled, failed, inconclusive
from protocols.wire import Json

SHORT_ANSWER, ROOM_TO_REASON = 160, 2048  # tokens
GREETING = "Say hello."
FILLER = " This sentence only makes the request longer, and asks for nothing."


def user(content: str | list[Json]) -> Json:
    return {"role": "user", "content": content}


class Subject:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.answers = False
        self.call: Turn | None = None  # a turn in which it called the tool
        self.coaxing: Json = {}  # what a request needs for it to do so
        self._settings: Json = {"max_tokens": SHORT_ANSWER, "temperature": 0}
        self._greeting: Turn | None = None
        self._counts_input: bool | None = None

    async def greet(self) -> Turn:
        """Finds settings that the model takes: some refuse a temperature, and some reason unasked."""
        turn = await self.ask(user(GREETING))
        if turn.rejected:
            del self._settings["temperature"]
            turn = await self.ask(user(GREETING))
        if turn.reasoning or turn.usage.reasoning_tokens or (turn.cut and not turn.text):
            self._settings["max_tokens"] = ROOM_TO_REASON
        self.answers, self._greeting = turn.error is None, turn
        return turn

    async def ask(self, *messages: Json, **fields: Any) -> Turn:
        return await self.bench.run(self._settings | {"messages": list(messages)} | fields)

    async def ask_malformed(self, **fields: Any) -> Turn:
        return await self.bench.run(self._settings | {"messages": [user(GREETING)]} | fields, spoiled=True)

    async def ignores(self, given: Turn, *messages: Json, **fields: Any) -> bool:
        """Tells a provider that drops a part of a request from a model that is too weak to use it.

        The arguments are the request of `given` with that part longer or shorter. If the provider counts the same
        input for both, the model never saw the part.
        """
        assert self._greeting
        if self._counts_input is None:
            self._counts_input = _differ(self._greeting, await self.ask(user(GREETING + FILLER), max_tokens=16))
        if not self._counts_input:
            return False
        other = await self.ask(*messages, **fields | {"max_tokens": 16})
        return _counted(given) and _counted(other) and not _differ(given, other)


def answered(turn: Turn, what: str, level: Level | None = None, **lacking: Any) -> Turn:
    """Ends the row unless the turn was answered. Only a refusal is held against the feature; an outage is not."""
    if turn.error is None:
        return turn
    if turn.rejected:
        raise Settled(failed(level, f"The provider refused {what}: {turn.error.message}", **lacking))
    raise Settled(inconclusive(level, f"A request with {what} ended in {turn.error.code}: {turn.error.message}"))


def _counted(turn: Turn) -> bool:
    return turn.error is None and not turn.usage.estimated


def _differ(one: Turn, other: Turn) -> bool:
    return _counted(one) and _counted(other) and one.usage.input_tokens != other.usage.input_tokens
