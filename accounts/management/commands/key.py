from argparse import ArgumentParser
from typing import Any

from django.db import transaction

from accounts import commands
from accounts.models import ApiKey, Tenant
from protocols.losses import Policy


class Command(commands.Command):
    help = "Manage API keys."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        create = actions.add_parser("create", help="make a key and print its secret, once")
        create.add_argument("--tenant", default="default", help="made if it does not exist (default: default)")
        create.add_argument("--name", help="default: the start of the secret")
        create.add_argument("--model", action="append", default=[], help="an allowed name or pattern; repeat for more")
        create.add_argument("--loss-policy", choices=[policy.value for policy in Policy], default="declare")

    @transaction.atomic
    def handle(self, *args: Any, **options: Any) -> str:
        tenant = Tenant.objects.filter(name=options["tenant"]).first() or Tenant(name=options["tenant"])
        tenant.full_clean()
        tenant.save()
        key = ApiKey(tenant=tenant, models=options["model"], loss_policy=options["loss_policy"])
        secret = key.set_secret()
        key.name = options["name"] or key.prefix
        key.full_clean()
        key.save()
        return secret
