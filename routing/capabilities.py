"""A deployment's capabilities: its protocol's and its model family's, under the preset's and the operator's."""

import re
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import msgspec

from protocols.capabilities import Capabilities
from protocols.formats import Format


class Rule(msgspec.Struct, forbid_unknown_fields=True):
    capabilities: dict[str, Any]
    formats: frozenset[Format] = frozenset(Format)
    model: str = ""


RULES = msgspec.yaml.decode(files("routing").joinpath("families.yaml").read_bytes(), type=list[Rule])


def capabilities_of(format: Format, upstream_model: str, *overrides: Mapping[str, Any]) -> Capabilities:
    """Later overrides win. Raises msgspec.ValidationError for an unknown name or a wrong value."""
    known = [rule.capabilities for rule in RULES if format in rule.formats and re.search(rule.model, upstream_model)]
    return msgspec.convert(
        {name: value for layer in (*known, *overrides) for name, value in layer.items()}, Capabilities
    )
