from typing import Any

from django.core.management import CommandError

from accounts import audit, commands
from accounts.encrypted import COLUMNS
from accounts.models import AuditEntry, Revision


class Command(commands.Command):
    help = "Encrypt everything stored with CANDOR_SECRET_KEY, so that CANDOR_OLD_SECRET_KEYS can go."

    def handle(self, *args: Any, **options: Any) -> None:
        unreadable = 0
        for column in COLUMNS:
            counts = column.reencrypt()
            unreadable += counts["unreadable"]
            self.stdout.write(f"{column}: {', '.join(f'{n} {what}' for what, n in counts.items()) or 'empty'}")
            if changed := counts["re-encrypted"]:
                audit.note(AuditEntry.Action.CHANGED, "encrypted column", str(column), {"re-encrypted": [0, changed]})
        Revision.advance()
        if unreadable:
            raise CommandError(
                f"No known secret key opens {unreadable} of the values. "
                "Add the key that stored them to CANDOR_OLD_SECRET_KEYS and run this again."
            )
