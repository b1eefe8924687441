"""The one neutral form of an error, whoever caused it."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(eq=False)
class Failure(Exception):
    status: int
    code: str
    message: str
    param: str | None = None
    retryable: bool = False
    retry_after: float | None = None
    provider_type: str | None = None
    provider_code: str | None = None
    details: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.message

    def facts(self) -> dict[str, Any]:
        """What every envelope carries beside the code and the message."""
        provider = {"provider_type": self.provider_type, "provider_code": self.provider_code}
        return {
            "retryable": self.retryable,
            **{name: value for name, value in provider.items() if value},
            **self.details,
        }


def invalid(path: str, problem: str) -> Failure:
    path = path.removeprefix(".")
    return Failure(400, "invalid_request", f"{path or 'The body'} {problem}.", path or None)


def bad_reply(problem: str, code: str = "invalid_provider_reply") -> Failure:
    return Failure(502, code, problem, retryable=True)


def violation(problem: str) -> Failure:
    return Failure(422, "schema_violation", problem)
