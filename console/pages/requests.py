"""The list of requests. No page counts the records, or reads more than a fixed number of them."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from accounts.access import is_operator, scoped, tenants_of
from accounts.models import ApiKey, Tenant
from console.fields import FORMAT_NAMES
from console.site import page
from routing.models import Deployment, Model
from telemetry.findings import RULES
from telemetry.findings.rule import Rule
from telemetry.models import Mark, MarkCount, RequestRecord, Rollup
from telemetry.record import first_id_at

PER_PAGE = 50
MAX_READ = 10_000
MAX_SUGGESTED = 200
INDEXED = ("key", "conversation")
UNINDEXED = ("model", "deployment", "client_format", "provider_format", "state", "status")
MAIN = ("tenant", "key", "model", "state", "finding")


def _choice(label: str, choices: dict[Any, str] | None = None) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, choices={"": "Any"} | (choices or {}), required=False)


def _moment(label: str) -> forms.DateTimeField:
    return forms.DateTimeField(label=label, required=False, widget=forms.DateTimeInput({"type": "datetime-local"}))


def _suggested(name: str) -> forms.CharField:
    return forms.CharField(required=False, widget=forms.TextInput({"list": f"{name}-names", "placeholder": "Any"}))


class Filters(forms.Form):
    tenant = _choice("Tenant")
    key = _choice("Key")
    model = _suggested("model")
    state = _choice("State", {state: state for state in ("completed", "failed", "disconnected")})
    finding = _choice("Finding", {code: rule.title for code, rule in RULES.items()})
    since = _moment("From (UTC)")
    until = _moment("Until (UTC)")
    deployment = _choice("Deployment")
    client_format = _choice("Client's format", FORMAT_NAMES)
    provider_format = _choice("Provider's format", FORMAT_NAMES)
    status = forms.IntegerField(
        required=False, min_value=100, max_value=599, widget=forms.NumberInput({"placeholder": "Any"})
    )
    loss = _suggested("loss")
    conversation = forms.CharField(required=False, widget=forms.TextInput({"placeholder": "Any"}))
    before = forms.RegexField(r"^[0-9a-f]{1,32}$", required=False)  # where the last page ended

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.GET)
        user, month_ago = request.user, timezone.now() - timedelta(days=30)
        deployments, models = (
            Deployment.objects.select_related("provider"),
            Model.objects.values_list("name", flat=True),
        )
        if not is_operator(user):
            used = scoped(Rollup.objects.filter(span=Rollup.Span.DAY), user)
            deployments = deployments.filter(pk__in=used.values("deployment"))
            models = models.filter(name__in=used.values("model"))
        keys = scoped(ApiKey.objects.all(), user).values_list("pk", "tenant__name", "name")
        self._offer("tenant", dict(tenants_of(user).values_list("pk", "name")))
        self._offer("key", {pk: f"{tenant} / {name}" for pk, tenant, name in keys})
        self._offer("deployment", {deployment.pk: str(deployment) for deployment in deployments})
        losses = scoped(MarkCount.objects.filter(kind=Mark.Kind.LOSS, hour__gte=month_ago), user)
        self.suggestions = {"model": models, "loss": losses.values_list("name", flat=True).distinct()[:MAX_SUGGESTED]}

    def _offer(self, name: str, choices: dict[int, str]) -> None:
        self.fields[name] = _choice(str(self.fields[name].label), choices)

    def main(self) -> list[forms.BoundField]:
        return [self[name] for name in MAIN]

    def more(self) -> list[forms.BoundField]:
        return [field for field in self if field.name not in (*MAIN, "before")]

    def more_in_use(self) -> bool:
        return any(field.data for field in self.more())


class Row(NamedTuple):
    record: RequestRecord
    tenant: str | None
    findings: list[Rule]
    losses: int


def show(request: HttpRequest) -> HttpResponse:
    filters = Filters(request)
    records, before = _page(request, filters.cleaned_data) if filters.is_valid() else ([], "")
    read_back_to = (
        datetime.fromtimestamp(int(before[:12], 16) / 1000, UTC) if before and len(records) < PER_PAGE else None
    )
    return page(
        request,
        "requests",
        "Requests",
        filters=filters,
        rows=rows_of(records),
        before=before,
        read_back_to=read_back_to,
    )


def _page(request: HttpRequest, chosen: dict[str, Any]) -> tuple[list[RequestRecord], str]:
    """Also returns the ID before which the next page begins. An index gives the candidates; other filters sift them."""
    # As plain values, not a subquery, so that the database can walk one tenant's part of an index in order.
    tenants = [chosen["tenant"]] if chosen["tenant"] else list(tenants_of(request.user).values_list("pk", flat=True))
    whose = {} if is_operator(request.user) and not chosen["tenant"] else {"tenant__in": tenants}
    indexed, sifted = ({name: chosen[name] for name in names if chosen[name]} for names in (INDEXED, UNINDEXED))
    records = _within(RequestRecord.objects.filter(**whose, **indexed), "pk", chosen)
    if chosen["state"] in ("failed", "disconnected"):
        records = records.exclude(state="completed")
    names = [name for name in (chosen["finding"], chosen["loss"]) if name]
    marks = [_within(Mark.objects.filter(name=name, **whose), "record_id", chosen) for name in names]
    candidates = (
        marks[0].values_list("record_id", flat=True).order_by("-record_id")
        if marks and not indexed
        else records.values_list("pk", flat=True)
    )
    last = next(iter(candidates[MAX_READ : MAX_READ + 1]), "") if sifted or marks else ""
    for marked in marks:
        records = records.filter(pk__in=marked.filter(record_id__gte=last).values("record_id"))
    found = list(records.filter(pk__gte=last, **sifted).defer("details")[: PER_PAGE + 1])
    return found[:PER_PAGE], found[PER_PAGE - 1].pk if len(found) > PER_PAGE else last


def _within(rows: QuerySet[Any], id: str, chosen: dict[str, Any]) -> QuerySet[Any]:
    """IDs begin with the time, so a range of time is a range of IDs."""
    since, until = (chosen[name] and first_id_at(chosen[name].timestamp()) for name in ("since", "until"))
    for bound, value in (("gte", since), ("lt", until), ("lt", chosen["before"])):
        rows = rows.filter(**{f"{id}__{bound}": value}) if value else rows
    return rows


def rows_of(records: list[RequestRecord]) -> list[Row]:
    tenants = dict(
        Tenant.objects.filter(pk__in={record.tenant_id or 0 for record in records}).values_list("pk", "name")
    )
    marks = defaultdict(set)
    for id, kind, name in Mark.objects.filter(record__in=records).values_list("record", "kind", "name"):
        marks[id, kind].add(name)
    return [
        Row(
            record,
            tenants.get(record.tenant_id or 0),
            [rule for code, rule in RULES.items() if code in marks[record.pk, Mark.Kind.FINDING]],
            len(marks[record.pk, Mark.Kind.LOSS]),
        )
        for record in records
    ]
