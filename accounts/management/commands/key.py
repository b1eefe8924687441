import sys
from argparse import ArgumentParser
from datetime import timedelta
from typing import Any

from django.core.management import CommandError
from django.db import transaction
from django.db.models import Q

from accounts import commands
from accounts.models import ApiKey, Tenant
from accounts.models.limited import LIMITS, RATE_LIMITS, Period
from protocols.losses import Policy

CHANGES = {
    "rotate": "give a key a new secret and print it, once",
    "disable": "stop a key until it is enabled",
    "enable": "undo `disable`",
    "revoke": "stop a key for good",
}


class Command(commands.Command):
    help = "Manage API keys."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        _add_create_arguments(actions.add_parser("create", help="make a key and print its secret, once"))
        actions.add_parser("list", help="show keys and their last use").add_argument("--tenant")
        for name, help in CHANGES.items():
            change = actions.add_parser(name, help=help)
            change.add_argument("key", help="its name, or its prefix as `list` shows it")
            change.add_argument("--tenant", help="needed where several tenants have such a key")
            if name == "rotate":
                overlap = "how long the old secret still works (default: 24)"
                change.add_argument("--overlap", type=hours, default="24", metavar="HOURS", help=overlap)

    @transaction.atomic
    def handle(self, *args: Any, action: str, tenant: str | None, **options: Any) -> str:
        if action == "create":
            return _create(tenant or "default", options)
        keys = ApiKey.objects.filter(Q(tenant__name=tenant) if tenant else Q()).select_related("tenant")
        if action == "list":
            return _table(list(keys))
        found = list(keys.filter(Q(name=options["key"]) | Q(prefix=options["key"])))
        if len(found) != 1:
            problem = "Several keys match; add --tenant, or use the name" if found else "No key matches"
            raise CommandError(f"{problem}. `candor key list` shows them all.")
        key = found[0]
        if action == "rotate":
            return key.rotate(options["overlap"])
        if action == "revoke":
            key.revoke()
        else:
            key.disabled = action == "disable"
            key.save(update_fields=["disabled"])
        return f"{key} is {key.status}."


def hours(text: str) -> timedelta:
    try:
        return timedelta(hours=float(text))
    except OverflowError:
        raise ValueError(text) from None


def _add_create_arguments(create: ArgumentParser) -> None:
    create.add_argument("--tenant", help="made if it does not exist (default: default)")
    create.add_argument("--name", help="default: the start of the secret")
    create.add_argument("--model", action="append", default=[], help="an allowed name or pattern; repeat for more")
    create.add_argument("--loss-policy", choices=[policy.value for policy in Policy], default="declare")
    create.add_argument("--owner", default="", help="whom to ask about the key")
    create.add_argument("--tag", action="append", default=[], help="repeat for more")
    create.add_argument("--expires-at", metavar="TIME", help="such as 2030-01-31 or 2030-01-31T18:00, in UTC")
    for name in RATE_LIMITS:
        create.add_argument(f"--{name.replace('_', '-')}", metavar="N")
    create.add_argument("--budget-usd", metavar="USD")
    create.add_argument("--budget-period", choices=Period.values, default=Period.MONTH.value, help="default: month")
    held = create.add_mutually_exclusive_group()
    held.add_argument("--secret-stdin", action="store_true", help="adopt a secret that clients already hold")
    held.add_argument("--secret-sha256", metavar="HEX", help="adopt one by its hash")


def _create(tenant_name: str, options: dict[str, Any]) -> str:
    tenant = Tenant.objects.filter(name=tenant_name).first() or Tenant(name=tenant_name)
    tenant.full_clean()
    if tenant.pk is None:
        tenant.save()
    given = {name: options[name] for name in ("loss_policy", "owner", "expires_at", *LIMITS) if options[name]}
    key, secret = ApiKey(tenant=tenant, models=options["model"], tags=options["tag"], **given), None
    if options["secret_stdin"]:
        key.import_secret(sys.stdin.readline().strip())
    elif options["secret_sha256"] is not None:
        key.import_digest(options["secret_sha256"])
    else:
        secret = key.set_secret()
    key.name = options["name"] or key.prefix
    key.full_clean()
    key.save()
    return secret or f"{key} is {key.status}."


def _table(keys: list[ApiKey]) -> str:
    rows: list[tuple[str, ...]] = [("TENANT", "NAME", "PREFIX", "STATUS", "LAST USED (UTC)", "OWNER", "TAGS")]
    for key in keys:
        used = f"{key.last_used_at:%Y-%m-%d %H:%M}" if key.last_used_at else "never"
        cells = (key.tenant.name, key.name, key.prefix, key.status, used, key.owner, ",".join(key.tags))
        # Tenants' admins write some of these, and must not be able to drive the operator's terminal.
        rows.append(tuple(cell if cell.isprintable() else repr(cell) for cell in cells))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
