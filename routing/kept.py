"""What is kept under the IDs of tool calls, for a day."""

from datetime import timedelta

from django.utils import timezone

from accounts.database import query
from routing.models import KeptState

LIFETIME = timedelta(days=1)
BATCH = 1000


async def keep(tenant_id: int, tokens: dict[str, str]) -> None:
    expires_at = timezone.now() + LIFETIME
    rows = [
        KeptState(tenant_id=tenant_id, call_id=id, token=token, expires_at=expires_at) for id, token in tokens.items()
    ]
    await query(KeptState.objects.bulk_create, rows, ignore_conflicts=True)


async def recall(tenant_id: int, call_ids: list[str]) -> dict[str, str]:
    return await query(_recall, tenant_id, call_ids)


def _recall(tenant_id: int, call_ids: list[str]) -> dict[str, str]:
    live = KeptState.objects.filter(tenant_id=tenant_id, expires_at__gt=timezone.now()).values_list("call_id", "token")
    batches = (call_ids[start : start + BATCH] for start in range(0, len(call_ids), BATCH))
    return {id: token for batch in batches for id, token in live.filter(call_id__in=batch)}


def forget_expired() -> None:
    expired = KeptState.objects.filter(expires_at__lte=timezone.now()).values_list("pk", flat=True)
    while batch := list(expired[:BATCH]):
        KeptState.objects.filter(pk__in=batch).delete()
