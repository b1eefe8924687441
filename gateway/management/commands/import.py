from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import yaml
from django.core.management import CommandError

from accounts import commands
from gateway.configuration.litellm import Import


class Command(commands.Command):
    help = "Print a LiteLLM proxy's configuration as Candor's, and list what was not carried."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("source", choices=["litellm"])
        parser.add_argument("file", type=Path, help="its config.yaml. Nothing changes until you apply the output")

    def handle(self, *args: Any, **options: Any) -> str:
        path = options["file"]
        try:
            result = Import(yaml.safe_load(path.read_bytes()))
        except OSError as error:
            raise CommandError(f"{path} cannot be read: {error.strerror}.") from None
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise CommandError(f"{path}, line {line}: {error.problem}.") from None
        except (yaml.YAMLError, TypeError, ValueError, RecursionError) as error:
            raise CommandError(f"{path} is not a LiteLLM configuration: {str(error).splitlines()[0]}.") from None
        for setting in result.left:
            self.stderr.write(f"Not carried: {setting}")
        return yaml.safe_dump(result.configuration, sort_keys=False, allow_unicode=True)
