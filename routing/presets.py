import re
from importlib.resources import files
from typing import Any, Literal

import msgspec

from protocols.formats import Format

# How a call is addressed and authenticated. "bearer" is the protocol's own way, with the key in `Authorization`.
Access = Literal["protocol", "bearer", "azure", "bedrock", "bedrock-mantle", "vertex"]


class Rule(msgspec.Struct, forbid_unknown_fields=True):
    capabilities: dict[str, Any]
    formats: frozenset[Format] = frozenset(Format)
    model: str = ""  # a pattern searched for in the upstream model's name

    def holds_for(self, format: Format, model: str) -> bool:
        return format in self.formats and re.search(self.model, model) is not None


class Preset(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    base_url: str = ""  # may hold {region} and {project}
    regional_urls: dict[str, str] = {}  # for regions whose address departs from that pattern
    paths: dict[Format, str] = {}  # on the same host, for formats that are not under the base URL
    formats: list[Format] = []
    models: dict[Format, str] = {}  # a format that only some models speak: a pattern searched for in their names
    access: Access = "protocol"
    needs: list[Literal["region", "project"]] = []  # even with another base URL
    key_variable: str = ""
    key_optional: bool = False
    lists_models: bool = True
    embeddings: bool | str = True  # or the path, where it is not beside Chat Completions
    capabilities: dict[str, Any] = {}
    by_format: dict[Format, dict[str, Any]] = {}
    by_model: list[Rule] = []


PRESETS = msgspec.yaml.decode(files("routing").joinpath("presets.yaml").read_bytes(), type=dict[str, Preset])
NO_PRESET = Preset()
