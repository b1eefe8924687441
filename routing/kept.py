"""What is kept under the IDs of tool calls, for a day: in Redis if there is one, else in the database."""

from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from accounts.batches import delete_in_batches
from accounts.database import query
from accounts.redis import redis
from routing.models import KeptState

LIFETIME = timedelta(days=1)
BATCH = 1000


async def keep(tenant_id: int, tokens: dict[str, str]) -> None:
    if settings.REDIS_URL:
        async with redis() as client, client.pipeline(transaction=False) as pipeline:
            for id, token in tokens.items():
                pipeline.set(_name(tenant_id, id), token, ex=LIFETIME, nx=True)
            await pipeline.execute()
        return
    expires_at = timezone.now() + LIFETIME
    rows = [
        KeptState(tenant_id=tenant_id, call_id=id, token=token, expires_at=expires_at) for id, token in tokens.items()
    ]
    await query(KeptState.objects.bulk_create, rows, ignore_conflicts=True)


async def recall(tenant_id: int, call_ids: list[str]) -> dict[str, str]:
    if settings.REDIS_URL:
        async with redis() as client:
            tokens = await client.mget([_name(tenant_id, id) for id in call_ids])
        return {id: token for id, token in zip(call_ids, tokens, strict=True) if token}
    return await query(_recall, tenant_id, call_ids)


def _name(tenant_id: int, call_id: str) -> str:
    return f"candor:kept:{tenant_id}:{call_id}"


def _recall(tenant_id: int, call_ids: list[str]) -> dict[str, str]:
    live = KeptState.objects.filter(tenant_id=tenant_id, expires_at__gt=timezone.now()).values_list("call_id", "token")
    batches = (call_ids[start : start + BATCH] for start in range(0, len(call_ids), BATCH))
    return {id: token for batch in batches for id, token in live.filter(call_id__in=batch)}


def forget_expired() -> None:
    delete_in_batches(KeptState.objects.filter(expires_at__lte=timezone.now()))
