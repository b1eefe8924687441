"""A deployment's capabilities: the operator's word over the probe's, over the preset's and the model family's."""

import re
from importlib.resources import files
from typing import Any, Literal

import msgspec

from protocols.capabilities import Capabilities
from protocols.formats import Format
from routing.models import Deployment

Source = Literal["preset", "probe", "operator"]


class Rule(msgspec.Struct, forbid_unknown_fields=True):
    capabilities: dict[str, Any]
    formats: frozenset[Format] = frozenset(Format)
    model: str = ""


RULES = msgspec.yaml.decode(files("routing").joinpath("families.yaml").read_bytes(), type=list[Rule])


def statements(deployment: Deployment, format: Format) -> dict[str, tuple[Any, Source]]:
    """For each capability of which anything is known: the last word on it, and whose that is."""
    preset, model = deployment.provider.defaults, deployment.upstream_model
    family = [rule.capabilities for rule in RULES if format in rule.formats and re.search(rule.model, model)]
    layers: dict[Source, list[dict[str, Any]]] = {
        "preset": [*family, preset.capabilities, preset.by_format.get(format, {})],
        "probe": [deployment.probed.get(format, {})],
        "operator": [deployment.capabilities],
    }
    return {name: (value, source) for source in layers for layer in layers[source] for name, value in layer.items()}


def capabilities_of(deployment: Deployment, format: Format) -> Capabilities:
    return msgspec.convert({name: value for name, (value, _) in statements(deployment, format).items()}, Capabilities)
