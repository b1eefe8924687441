"""The first page. It reads roll-ups and counts, never the records themselves."""

from datetime import timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from django.db.models import QuerySet, Sum
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from accounts.access import is_operator, scoped, tenants_of
from accounts.limits import Budget, budget_of
from accounts.models import ApiKey, Tenant
from console.charts import charts
from console.site import page, process_of
from routing.models import Deployment
from telemetry import spend, usage
from telemetry.findings import RULES
from telemetry.models import Mark, MarkCount, RequestRecord, Rollup

TOP = 6
NEAR_ITS_END = Decimal("0.8")
ERRATIC_SHARE = 0.1


class Range(NamedTuple):
    label: str
    span: str
    step: timedelta
    steps: int
    tick: str


RANGES = {
    "day": Range("24 hours", Rollup.Span.HOUR, timedelta(hours=1), 24, "%H:00"),
    "week": Range("7 days", Rollup.Span.DAY, timedelta(days=1), 7, "%a %d"),
    "month": Range("30 days", Rollup.Span.DAY, timedelta(days=1), 30, "%b %d"),
}


def show(request: HttpRequest) -> HttpResponse:
    user, tenants = request.user, tenants_of(request.user)
    if not scoped(Rollup.objects.all(), user).exists() and not scoped(RequestRecord.objects.all(), user).exists():
        return _first_steps(request)
    tenant = next((tenant for tenant in tenants if str(tenant.pk) == request.GET.get("tenant")), None)

    def visible(rows: QuerySet[Any], path: str = "tenant") -> QuerySet[Any]:
        return rows.filter(**{path: tenant.pk}) if tenant else scoped(rows, user, path=path)

    range_ = RANGES.get(request.GET.get("range", ""), RANGES["day"])
    latest = usage.start_of(range_.span, timezone.now())
    starts = [latest - range_.step * back for back in reversed(range(range_.steps))]
    rollups, counts = (
        visible(Rollup.objects.filter(span=range_.span, start__gte=starts[0])),
        visible(MarkCount.objects.filter(hour__gte=starts[0])),
    )
    return page(
        request,
        "dashboard",
        "Dashboard",
        ranges=RANGES,
        range=range_,
        since=starts[0],
        tenants=tenants,
        tenant=tenant,
        charts=charts(rollups, starts, range_.tick),
        findings=[(RULES[code], count) for code, count in _top(counts, Mark.Kind.FINDING) if code in RULES],
        losses=_top(counts, Mark.Kind.LOSS),
        budgets=_budgets(visible(Tenant.objects.all(), "pk"), visible(ApiKey.objects.filter(revoked_at=None))),
        health=_health(request, rollups) if is_operator(user) else None,
    )


def _first_steps(request: HttpRequest) -> HttpResponse:
    return page(
        request,
        "first_steps",
        "Welcome",
        has_model=bool(process_of(request).snapshots.current.catalog.models),
        has_tenant=tenants_of(request.user).exists(),
        can_change=tenants_of(request.user, change=True).exists(),
        has_key=scoped(ApiKey.objects.all(), request.user).exists(),
    )


def _top(counts: QuerySet[MarkCount], kind: str) -> list[tuple[str, int]]:
    sums = counts.filter(kind=kind).values_list("name").annotate(total=Sum("requests"))
    return list(sums.order_by("-total", "name")[:TOP])


def _budgets(tenants: QuerySet[Tenant], keys: QuerySet[ApiKey]) -> list[dict[str, Any]]:
    owners: dict[Budget, Tenant | ApiKey] = {
        budget: row for row in tenants.exclude(budget_usd=None) if (budget := budget_of("tenant", row))
    }
    owners |= {budget: key for key in keys.exclude(budget_usd=None) if (budget := budget_of("key", key))}
    near = [
        {
            "owner": owners[budget],
            "budget": budget,
            "spent": spent,
            "percent": int(100 * spent / budget.usd) if budget.usd else 100,
        }
        for budget, spent in spend.spent(owners, timezone.now()).items()
        if spent >= budget.usd * NEAR_ITS_END
    ]
    return sorted(near, key=lambda entry: entry["percent"], reverse=True)


def _health(request: HttpRequest, rollups: QuerySet[Rollup]) -> list[dict[str, Any]]:
    """The troubled first, then the busy."""
    sums = rollups.values_list("deployment").annotate(Sum("requests"), Sum("errors"))
    traffic, health, rows = {id: counts for id, *counts in sums}, process_of(request).health, []
    for deployment in Deployment.objects.filter(disabled=False).select_related("provider", "model"):
        requests, errors = traffic.get(deployment.pk, (0, 0))
        state = "erratic" if errors > requests * ERRATIC_SHARE else "serving" if requests else "idle"
        state = "cooling down" if health.cooling(deployment.pk) else state
        rows.append({"deployment": deployment, "state": state, "requests": requests, "errors": errors})
    return sorted(rows, key=lambda row: (row["state"] in ("serving", "idle"), -row["requests"]))
