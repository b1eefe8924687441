from typing import Any

from accounts import commands
from gateway.configuration.exporting import export


class Command(commands.Command):
    help = "Print the configuration as a file for `apply`, without the providers' keys."

    def handle(self, *args: Any, **options: Any) -> str:
        return export()
