"""Redis, from async code. Its library is imported only where there is a REDIS_URL."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache
from typing import Any

from django.conf import settings

from accounts.database import DatabaseUnavailable

DEADLINE_SECONDS = 3
MAX_CONNECTIONS = 16


class RedisUnavailable(DatabaseUnavailable):
    pass


@asynccontextmanager
async def redis() -> AsyncIterator[Any]:
    """A command is never sent twice: one that seemed to fail may have been carried out."""
    from redis import RedisError

    client = _client(asyncio.get_running_loop())
    try:
        async with asyncio.timeout(DEADLINE_SECONDS):
            yield client
    except (RedisError, OSError) as error:
        raise RedisUnavailable from error


@lru_cache(maxsize=4)
def _client(loop: asyncio.AbstractEventLoop) -> Any:
    from redis.asyncio import BlockingConnectionPool, Redis

    pool = BlockingConnectionPool.from_url(
        settings.REDIS_URL, max_connections=MAX_CONNECTIONS, timeout=None, socket_timeout=None, decode_responses=True
    )
    return Redis(connection_pool=pool)
