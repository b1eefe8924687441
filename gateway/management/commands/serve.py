import asyncio
import os
import secrets
import socket
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn
from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import CommandError
from django.db import connection

from accounts import audit, commands
from accounts.commands import between
from accounts.locks import exclusive
from accounts.models import ApiKey, Tenant
from accounts.redis import RedisUnavailable, redis
from gateway.limits.alone import insist_on_being_alone
from gateway.management.commands.apply import apply_file
from gateway.serving.connections import Connection, allow_many
from gateway.serving.http import MAX_BODY_BYTES
from routing.models import Provider
from telemetry.metrics import SHARED_FOLDER

EXAMPLE = """Key:      {key}

curl {url}/v1/chat/completions -H 'Authorization: Bearer {key}' \\
  -d '{{"model": "demo-chat", "messages": [{{"role": "user", "content": "Hello"}}]}}'
"""


class Command(commands.Command):
    help = "Bring the database up to date and serve the gateway and its admin."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1")
        parser.add_argument("--port", type=between(1, 65535), default=8000, help="default: 8000")
        parser.add_argument("--workers", type=between(1, 1024), default=1, help="more than one needs REDIS_URL")
        parser.add_argument("--config", type=Path, metavar="FILE", help="a configuration file to apply first")
        parser.add_argument("--demo", action="store_true", help="also serve simulated models, and print a key for them")
        parser.add_argument(
            "--drain",
            type=between(0, 86400),
            default=300,
            metavar="SECONDS",
            help="how long requests may run on after SIGTERM (default: 300)",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        host, port, workers = options["host"], options["port"], options["workers"]
        if workers > 1 and not settings.REDIS_URL:
            raise CommandError("More than one worker needs Redis, or limits would be wrong. Set REDIS_URL.")
        _check_port(host, port)
        allow_many()
        if settings.REDIS_URL:
            asyncio.run(_check_redis())
        insist_on_being_alone()
        with _shared_metrics(workers):
            with exclusive("start"):
                self._prepare(_own_url(host, port), options["config"], options["demo"])
            self.stdout.flush()
            connection.close()
            with audit.acting("system", str):  # what the server's own jobs change is not this user's doing
                uvicorn.run(
                    "gateway.asgi:application",
                    host=host,
                    port=port,
                    workers=workers,
                    http=Connection,
                    lifespan="on",
                    log_config=None,
                    access_log=False,  # a Gemini key can be in the query
                    server_header=False,
                    proxy_headers=False,  # only Django needs them, so gateway.asgi reads them for it
                    timeout_keep_alive=75,
                    ws_max_size=MAX_BODY_BYTES,
                    timeout_graceful_shutdown=options["drain"],
                )

    def _prepare(self, url: str, config: Path | None, demo: bool) -> None:
        for change in apply_file(config) if config else ():
            self.stdout.write(change)
        _check_secret_key()
        self.stdout.write(f"Admin:    {settings.PUBLIC_URL or url}/admin/")
        if not User.objects.exists():
            password = secrets.token_urlsafe(15)
            User.objects.create_superuser("admin", password=password)
            self.stdout.write(f"User:     admin\nPassword: {password}  (shown once)")
        elif demo:
            self.stdout.write("          `candor changepassword admin` sets a new password.")
        if demo:
            settings.DEMO_URL = os.environ["CANDOR_DEMO_URL"] = f"{url}/demo"
            self.stdout.write(EXAMPLE.format(key=_demo_key(), url=url))


def _own_url(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def _shared_metrics(workers: int) -> Iterator[None]:
    if workers == 1:
        yield
        return
    with TemporaryDirectory(prefix="candor-metrics-") as folder:
        os.environ[SHARED_FOLDER] = folder
        yield


def _check_port(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        reason = str(error.strerror).partition(" (while")[0]
        raise CommandError(f"Cannot listen on {host}:{port} ({reason}). Choose another --port or --host.") from None


async def _check_redis() -> None:
    try:
        async with redis() as client:
            await client.ping()
            await client.connection_pool.disconnect()
    except (RedisUnavailable, ValueError) as error:
        reason = str(error.__cause__ or "").rstrip(".") or "it does not answer"
        raise CommandError(f"Redis cannot be used ({reason}). Check REDIS_URL and its server.") from None


def _check_secret_key() -> None:
    for provider in Provider.objects.all():
        if provider.api_key is None:
            raise CommandError(
                f"The key of the provider {provider} was stored under another secret key. "
                "Set CANDOR_SECRET_KEY to that one, or add it to CANDOR_OLD_SECRET_KEYS."
            )


def _demo_key() -> str:
    """Each start gives the key a new secret, since only its hash is kept."""
    tenant, _ = Tenant.objects.get_or_create(name="demo")
    key = tenant.keys.filter(name__startswith="demo-", revoked_at=None, models=["demo-*"]).first()
    key = key or ApiKey(tenant=tenant, name=f"demo-{secrets.token_hex(2)}", models=["demo-*"])
    secret = key.set_secret()
    key.save()
    return secret
