from importlib.resources import files
from typing import Any

import msgspec

from protocols.formats import Format


class Preset(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    base_url: str = ""
    formats: list[Format] = []
    key_variable: str = ""
    capabilities: dict[str, Any] = {}
    by_format: dict[Format, dict[str, Any]] = {}


PRESETS = msgspec.yaml.decode(files("routing").joinpath("presets.yaml").read_bytes(), type=dict[str, Preset])
NO_PRESET = Preset()
