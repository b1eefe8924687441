from collections.abc import Callable, Iterable
from typing import Literal

from msgspec import Struct

from telemetry.findings.case import Case

Party = Literal["client", "model", "provider", "operator"]
Severity = Literal["error", "warning"]
Look = Callable[[Case], str | None]  # returns the evidence, if there is any


class Finding(Struct, frozen=True):
    code: str
    severity: Severity
    fault: Party
    title: str
    evidence: str
    cause: str
    fix: str


class Rule(Struct, frozen=True):
    code: str
    severity: Severity
    fault: Party
    title: str
    cause: str
    fix: str
    look: Look

    def finding(self, evidence: str) -> Finding:
        return Finding(self.code, self.severity, self.fault, self.title, evidence, self.cause, self.fix)


class Rules(list[Rule]):
    def add(
        self, fault: Party, title: str, *, cause: str, fix: str, severity: Severity = "error"
    ) -> Callable[[Look], Look]:
        """The function's name is the finding's code."""

        def register(look: Look) -> Look:
            self.append(Rule(look.__name__, severity, fault, title, cause, fix, look))
            return look

        return register


def listed(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:5]) + (f" and {len(distinct) - 5} more" if len(distinct) > 5 else "")
