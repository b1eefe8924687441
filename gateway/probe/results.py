from typing import Any, Literal

from msgspec import Struct

# How far a row got: the format was accepted, the behaviour was equal, the guarantee was kept.
Level = Literal["accepted", "behaviour", "guarantee"]
Verdict = Literal["passed", "failed", "inconclusive"]


class RequestSummary(Struct):
    upstream_request_id: str | None
    status: int | None  # the provider's
    state: str
    finish_reason: str | None
    error: str | None
    duration_ms: float
    losses: list[str]


class Result(Struct):
    verdict: Verdict
    level: Level | None
    note: str
    capabilities: dict[str, Any] = {}  # what the row proved
    row: str = ""
    title: str = ""
    requests: list[RequestSummary] = []


class Settled(Exception):
    """Ends a row early."""

    def __init__(self, result: Result) -> None:
        self.result = result


def passed(level: Level, note: str, **capabilities: Any) -> Result:
    return Result("passed", level, note, capabilities)


def failed(level: Level | None, note: str, **capabilities: Any) -> Result:
    return Result("failed", level, note, capabilities)


def inconclusive(level: Level | None, note: str, **capabilities: Any) -> Result:
    return Result("inconclusive", level, note, capabilities)
