"""A deployment's capabilities: the operator's word over the probe's, over the preset's and the model family's."""

from functools import lru_cache
from importlib.resources import files
from typing import Any, Literal

import msgspec

from protocols.capabilities import Capabilities
from protocols.formats import Format
from routing.list_prices import listed
from routing.models import Deployment
from routing.presets import Rule

Source = Literal["preset", "probe", "operator"]

RULES = msgspec.yaml.decode(files("routing").joinpath("families.yaml").read_bytes(), type=list[Rule])


def statements(deployment: Deployment, format: Format) -> dict[str, tuple[Any, Source]]:
    """For each capability of which anything is known: the last word on it, and whose that is."""
    preset, model = deployment.provider.defaults, deployment.upstream_model
    own = [preset.capabilities, preset.by_format.get(format, {})]
    own += [rule.capabilities for rule in preset.by_model if rule.holds_for(format, model)]
    layers: dict[Source, list[dict[str, Any]]] = {
        "preset": [_listed_limit(deployment), *_family(format, model), *own],
        "probe": [deployment.probed.get(format, {})],
        "operator": [deployment.capabilities],
    }
    return {name: (value, source) for source in layers for layer in layers[source] for name, value in layer.items()}


@lru_cache(maxsize=10_000)
def _family(format: Format, model: str) -> list[dict[str, Any]]:
    return [rule.capabilities for rule in RULES if rule.holds_for(format, model)]


def _listed_limit(deployment: Deployment) -> dict[str, Any]:
    """The price list is large, so it is not loaded for this alone."""
    provider = deployment.provider
    found = None if deployment.pricing else listed(provider.preset, provider.address, deployment.upstream_model)
    return {"context_tokens": found.model.context_window} if found and found.model.context_window else {}


def capabilities_of(deployment: Deployment, format: Format) -> Capabilities:
    return msgspec.convert({name: value for name, (value, _) in statements(deployment, format).items()}, Capabilities)
