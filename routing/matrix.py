"""The capability matrix: what is known of a deployment in each format, and on whose word."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from protocols.formats import Format
from routing.capabilities import Source, statements
from routing.models import Deployment

# lossy: the model lacks it, and Candor emulates or approximates it.
Level = Literal["supported", "lossy", "unknown", "unsupported"]
BEST_FIRST: tuple[Level, ...] = ("supported", "lossy", "unknown", "unsupported")


class Feature(Struct, frozen=True):
    name: str  # a field of Capabilities
    label: str
    if_lacking: Level = "unsupported"


FEATURES = (
    Feature("tools", "Tools"),
    Feature("parallel_calls", "Parallel calls"),
    Feature("forced_choice", "Forced choice", "lossy"),
    Feature("strict_tools", "Strict tools", "lossy"),
    Feature("output_schema", "Output schema", "lossy"),
    Feature("json_mode", "JSON mode", "lossy"),
    Feature("images", "Images"),
    Feature("files", "Files"),
    Feature("audio", "Audio"),
    Feature("video", "Video"),
    Feature("late_instructions", "Late instructions", "lossy"),
    Feature("reasoning", "Reasoning mode"),
    Feature("caching", "Caching"),
    Feature("stored_state", "Stored state", "lossy"),
    Feature("hosted_tools", "Hosted tools"),
    Feature("context_tokens", "Context limit"),
    Feature("max_output_tokens", "Output limit"),
)


class Cell(Struct, frozen=True):
    level: Level = "unknown"
    source: Source | None = None
    value: str | int | None = None  # a mode or a limit


Column = dict[str, Cell]


def matrix(deployment: Deployment) -> dict[Format, Column]:
    return {format: column(deployment, format) for format in deployment.formats}


def column(deployment: Deployment, format: Format) -> Column:
    said, cells = statements(deployment, format), {}
    for feature in FEATURES:
        value, source = said.get(feature.name, (None, None))
        if value is None:
            cells[feature.name] = Cell()
        elif value in (False, "none"):
            cells[feature.name] = Cell(feature.if_lacking, source)
        else:
            cells[feature.name] = Cell("supported", source, None if value is True else value)
    return cells


def best(columns: Iterable[Column]) -> Column:
    """What a caller can count on where the planner has all of these to choose from. Of limits, the lowest."""
    columns = list(columns)
    return {feature.name: min((cells[feature.name] for cells in columns), key=_rank) for feature in FEATURES}


def _rank(cell: Cell) -> tuple[int, int]:
    return BEST_FIRST.index(cell.level), cell.value if isinstance(cell.value, int) else 0
