"""Budget alerts, posted to the operator's webhook and signed as Standard Webhooks specifies."""

import hmac
import logging
import time
from base64 import b64encode
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from accounts.limits import budget_of
from accounts.models import ApiKey, Tenant
from accounts.money import plain
from protocols.wire import encode
from telemetry.models import BudgetAlert
from telemetry.spend import spent

THRESHOLDS = (80, 100)  # percent
MAX_ATTEMPTS = 12
FIRST_RETRY = timedelta(seconds=30)
TIMEOUT_SECONDS = 5
BATCH = 20

log = logging.getLogger(__name__)


def alert_on_budgets() -> None:
    if settings.ALERT_URL:
        _note_thresholds()
        for alert in BudgetAlert.objects.filter(due_at__lte=timezone.now()).order_by("created_at")[:BATCH]:
            _deliver(alert)


def _note_thresholds() -> None:
    now = timezone.now()
    names = {budget_of("tenant", tenant): (tenant.name, None) for tenant in Tenant.objects.exclude(budget_usd=None)}
    keys = ApiKey.objects.filter(revoked_at=None).exclude(budget_usd=None).select_related("tenant")
    owners = names | {budget_of("key", key): (key.tenant.name, key.name) for key in keys}
    alerts = []
    for budget, usd in spent(list(filter(None, owners)), now).items():
        tenant, key = owners[budget]
        start, amount = budget.start(now), plain(budget.usd)
        data = {"tenant": tenant, "key": key, "budget_usd": amount, "spent_usd": plain(usd)}
        data |= {"budget_period": budget.period.value, "period_start": start.isoformat()}
        alerts += [
            BudgetAlert(
                # A new period, or a new amount, alerts anew.
                f"{budget.scope}-{budget.id}-{budget.period}-{start:%Y%m%d}-{amount.replace('.', '_')}-{percent}",
                {"type": "budget.threshold_reached", "timestamp": now.isoformat(), "data": data | {"percent": percent}},
            )
            for percent in THRESHOLDS
            if usd and usd * 100 >= budget.usd * percent
        ]
    BudgetAlert.objects.bulk_create(alerts, batch_size=500, ignore_conflicts=True)


def _deliver(alert: BudgetAlert) -> None:
    import httpx  # only a process that has an alert to send pays for it

    # The retry is booked first. That claims the alert against another worker, and outlives a crash.
    attempts = alert.attempts + 1
    retry = timezone.now() + FIRST_RETRY * 2**alert.attempts if attempts < MAX_ATTEMPTS else None
    row = BudgetAlert.objects.filter(pk=alert.pk)
    if not row.filter(attempts=alert.attempts).update(attempts=attempts, due_at=retry):
        return
    body, timestamp = encode(alert.payload), str(int(time.time()))
    signature = hmac.digest(settings.ALERT_SECRET.encode(), f"{alert.id}.{timestamp}.".encode() + body, "sha256")
    headers = {
        "content-type": "application/json",
        "webhook-id": alert.id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{b64encode(signature).decode()}",
    }
    try:
        httpx.post(settings.ALERT_URL, content=body, headers=headers, timeout=TIMEOUT_SECONDS).raise_for_status()
    except httpx.HTTPError as error:
        # Not the error's text, which has the address: that may hold a token.
        log.warning("Attempt %s to deliver the alert %s failed: %s", attempts, alert.id, type(error).__name__)
    else:
        row.update(due_at=None, delivered_at=timezone.now())
