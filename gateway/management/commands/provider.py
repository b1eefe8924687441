from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError
from django.db import transaction

from accounts import commands
from routing.models import Deployment, Model, Provider
from routing.presets import PRESETS


class Command(commands.Command):
    help = "Connect a provider."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        add = actions.add_parser("add", help="add a provider from a preset, with its key from the environment")
        add.add_argument("preset", choices=list(PRESETS))
        add.add_argument("--name", help="default: the preset's")
        add.add_argument("--model", action="append", default=[], help="a model to serve; repeat for more")

    @transaction.atomic
    def handle(self, *args: Any, **options: Any) -> str:
        name = options["name"] or options["preset"]
        provider = Provider.objects.filter(name=name, preset=options["preset"]).first()
        provider = provider or Provider(name=name, preset=options["preset"])
        if provider.defaults.key_variable and not provider.api_key:
            raise CommandError(f"{provider.defaults.key_variable} is not set. Set it to your key and try again.")
        provider.store_key(provider.api_key or "")
        provider.full_clean()
        provider.save()
        for upstream in options["model"]:
            model = Model.objects.filter(name=upstream).first() or Model(name=upstream)
            model.full_clean()
            model.save()
            Deployment.objects.get_or_create(model=model, provider=provider, upstream_model=upstream)
        return f"{name} serves: {', '.join(options['model']) or 'no model yet. Add one with --model NAME'}."
