import sys
from argparse import ArgumentParser
from fnmatch import fnmatchcase
from typing import Any

from django.core.management import CommandError
from django.db import transaction

from accounts import commands
from gateway.discovery import Listed, import_models, list_models
from protocols.failure import Failure
from routing.models import Provider
from routing.presets import PRESETS

SETTINGS = ("base_url", "region", "project")


class Command(commands.Command):
    help = "Connect a provider."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        add = actions.add_parser("add", help="add a provider from a preset, list its models and serve the chosen ones")
        add.add_argument("preset", choices=sorted(PRESETS), metavar="PRESET", help=", ".join(sorted(PRESETS)))
        add.add_argument("--name", help="default: the preset's")
        add.add_argument("--base-url", help="default: the preset's")
        add.add_argument("--region", help="on Bedrock and Vertex")
        add.add_argument("--project", help="Vertex's project, or the name of the Azure resource")
        add.add_argument("--key-from-stdin", action="store_true", help="default: the preset's environment variable")
        add.add_argument("--model", action="append", default=[], help="a name or a pattern such as 'gpt-5*'; repeat it")

    def handle(self, *args: Any, **options: Any) -> str:
        provider, wanted = _provider(options), options["model"]
        listed = self._listed(provider, needed=any(map(_is_pattern, wanted)))
        if listed and not wanted:
            self.stdout.write("\n".join(model.name for model in listed))
            if sys.stdin.isatty():
                self.stdout.write("Serve which? Give names or patterns, with spaces between.")
                wanted = sys.stdin.readline().split()
        chosen = [model for pattern in wanted for model in self._matching(pattern, listed)]
        with transaction.atomic():
            provider.save()
            import_models(provider, chosen)
        names = provider.deployments.values_list("upstream_model", flat=True)
        return f"{provider} serves: {', '.join(names) or 'no model yet. Add one with --model NAME'}."

    def _listed(self, provider: Provider, needed: bool) -> list[Listed]:
        """A provider may be added while it is down, but not with a key that it refuses."""
        try:
            return list_models(provider) if provider.defaults.lists_models else []
        except Failure as failure:
            if failure.code == "provider_refused_key":
                raise CommandError(failure.message) from None
            problem = f"The models at {provider.address} could not be listed. {failure.message}"
            if needed:
                raise CommandError(f"{problem} Nothing was changed.") from None
            self.stderr.write(problem)
            return []

    def _matching(self, pattern: str, listed: list[Listed]) -> list[Listed]:
        if found := [model for model in listed if fnmatchcase(model.name, pattern) or model.name == pattern]:
            return found
        if _is_pattern(pattern):
            raise CommandError(f"No listed model matches {pattern!r}. Nothing was changed.")
        if listed:  # providers leave aliases out of their lists
            self.stderr.write(f"{pattern!r} is not in the provider's list. Check it with: candor probe {pattern}")
        return [Listed(pattern)]


def _is_pattern(name: str) -> bool:
    return "*" in name or "?" in name


def _provider(options: dict[str, Any]) -> Provider:
    identity = {"name": options["name"] or options["preset"], "preset": options["preset"]}
    provider = Provider.objects.filter(**identity).first() or Provider(**identity)
    address = provider.address
    for name in SETTINGS:
        setattr(provider, name, options[name] or getattr(provider, name))
    if provider.address != address:  # the key must come anew, from the preset's variable or the input
        provider.store_key("")
    provider.full_clean()
    key = sys.stdin.read() if options["key_from_stdin"] else provider.api_key
    if key is None:
        raise CommandError(
            f"The key of {provider} was stored under another secret key. "
            "Set CANDOR_SECRET_KEY to that one, or replace the provider's key with --key-from-stdin."
        )
    provider.store_key(key)
    preset = provider.defaults
    if preset.key_variable and not preset.key_optional and not provider.api_key:
        if provider.at_own_address:
            raise CommandError(f"{preset.key_variable} is not set. Set it to your key and try again.")
        raise CommandError(f"{preset.key_variable} goes only to the preset's own address. Use --key-from-stdin.")
    return provider
