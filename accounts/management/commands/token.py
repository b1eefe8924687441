from argparse import ArgumentParser
from datetime import timedelta
from typing import Any

from django.contrib.auth.models import User
from django.core.management import CommandError
from django.utils import timezone

from accounts import commands
from accounts.models import ManagementToken


class Command(commands.Command):
    help = "Make a token for the management API."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        create = actions.add_parser("create", help="make a token and print its secret, once")
        create.add_argument("--user", default="admin", help="the token has this user's roles (default: admin)")
        create.add_argument("--name", default="command line", help="what it is for")
        create.add_argument("--days", type=commands.between(1, 3650), help="how long it lasts (default: until deleted)")

    def handle(self, *args: Any, **options: Any) -> str:
        user = User.objects.filter(username=options["user"], is_active=True).first()
        if user is None:
            raise CommandError(
                f"There is no active user {options['user']!r}. Name one with --user, or run `candor createsuperuser`."
            )
        token = ManagementToken(user=user, name=options["name"])
        if options["days"]:
            token.expires_at = timezone.now() + timedelta(days=options["days"])
        secret = token.set_secret()
        token.full_clean()
        token.save()
        return secret
