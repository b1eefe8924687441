"""What the database knows of each budget's spend: the roll-ups, and the records that are not yet in them."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from decimal import Decimal

from django.db.models import Sum
from django.utils import timezone

from accounts.limits import Budget
from accounts.models import ApiKey, Tenant
from accounts.models.limited import Period
from telemetry.models import RequestRecord, Rollup

BATCH = 400


def spent(budgets: Collection[Budget], at: datetime) -> dict[Budget, Decimal]:
    """In the period of each that holds `at`."""
    alike = defaultdict(list)
    for budget in budgets:
        alike[budget.scope, budget.period].append(budget)
    found: dict[Budget, Decimal] = {}
    for same in alike.values():
        for start in range(0, len(same), BATCH):
            found |= _spent(same[start : start + BATCH], at)
    return found


def spent_by(row: ApiKey | Tenant) -> Decimal:
    """In its present budget period, whether or not it has a budget."""
    budget = Budget("key" if isinstance(row, ApiKey) else "tenant", row.pk, Decimal(0), Period(row.budget_period))
    return spent([budget], timezone.now())[budget]


def _spent(budgets: list[Budget], at: datetime) -> dict[Budget, Decimal]:
    scope, start, end = budgets[0].scope, budgets[0].start(at), budgets[0].end(at)
    whose = {f"{scope}__in": [budget.id for budget in budgets]}
    rolled = Rollup.objects.filter(span=Rollup.Span.DAY, start__gte=start, **whose)
    waiting = RequestRecord.objects.filter(rolled_up=False)
    # Without this bound, SQLite reads every record that the key or tenant has.
    waiting = waiting.filter(pk__gte=waiting.order_by("pk").values("pk")[:1], started_at__gte=start, **whose)
    if end:
        rolled, waiting = rolled.filter(start__lt=end), waiting.filter(started_at__lt=end)
    first, second = (rows.order_by().values_list(scope).annotate(usd=Sum("cost_usd")) for rows in (rolled, waiting))
    sums: dict[int, Decimal] = defaultdict(Decimal)
    # One statement, so that a record which is being rolled up is seen exactly once.
    for id, usd in first.union(second, all=True):
        sums[id] += usd or 0
    return {budget: sums[budget.id] for budget in budgets}
