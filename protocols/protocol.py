"""What each of the four protocol folders provides."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from protocols.capabilities import ReasoningMode
from protocols.failure import Failure
from protocols.formats import Format
from protocols.parts import Media
from protocols.reply import Envelope, Reply, StreamWriter
from protocols.reply_reader import ReplyReader
from protocols.request import Request, Target
from protocols.wire import Json

Operation = Literal["generate", "stream", "count"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Protocol:
    format: Format

    # As a client speaks it
    read_request: Callable[[Json, bool], Request]  # the flag: only a token count is asked for
    write_whole: Callable[[Reply, Envelope], Json]
    stream_writer: type[StreamWriter]
    write_error: Callable[[Failure, str], Json]
    write_count: Callable[[int], Json]
    # Where its clients return reasoning state: in the reasoning itself, on a later part, or nowhere.
    state_slot: Literal["reasoning", "part", "none"]
    # Its names for the neutral settings and features. A setting that is not here cannot be sent in it.
    spelling: Mapping[str, str]

    # As a provider speaks it
    write_request: Callable[[Request, Target], Json]
    count_request: Callable[[Json, str], Json] | None  # from a written request and the model
    reply_reader: type[ReplyReader]
    path: Callable[[str, Operation], str]
    headers: Callable[[str], dict[str, str]]
    passed_headers: frozenset[str] = frozenset()
    carries: Callable[[Media], bool]
    tool_name: re.Pattern[str]
    call_id: re.Pattern[str]
    usual_reasoning: ReasoningMode
    max_stop_sequences: int = 0
    min_output_tokens: int = 0
    max_temperature: float = 2
    arguments_as_object: bool = False
