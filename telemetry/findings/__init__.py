"""Findings: small rules over a record and its neighbours in the conversation. docs/findings.md lists them."""

from msgspec import to_builtins

from protocols.wire import Json
from telemetry.findings import answers, calls, failures, turns
from telemetry.findings.case import Case, cases_of
from telemetry.findings.rule import Finding, Rule
from telemetry.models import RequestRecord

# The likelier a rule is to name the root cause, the earlier it stands. The first finding is the verdict.
RULES: dict[str, Rule] = {rule.code: rule for module in (calls, answers, failures, turns) for rule in module.RULES}


def findings_of(case: Case) -> list[Finding]:
    found = [rule.finding(evidence) for rule in RULES.values() if (evidence := rule.look(case))]
    return sorted(found, key=lambda finding: finding.severity != "error")


def report(record: RequestRecord) -> Json:
    """The record as JSON, with its findings."""
    return record.as_json() | {"findings": to_builtins(findings_of(cases_of([record])[0]))}
