"""A request, in terms that all protocols share."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct, field

from protocols.capabilities import Capabilities, Effort
from protocols.losses import Losses
from protocols.parts import Call, Media, Part, Result, Text, ToolKind
from protocols.wire import Json

# A "tool" message holds only results. An instruction applies from its place in the conversation onwards.
Role = Literal["instruction", "user", "assistant", "tool"]


class Message(Struct, gc=False):
    role: Role
    parts: list[Part]
    source: Json | None = None
    changed: bool = False  # an unchanged message passes through a native route as its source
    this_turn_only: bool = False


class Tool(Struct, gc=False):
    name: str
    field: str
    description: str | None = None
    schema: Json | None = None
    strict: bool = False
    kind: ToolKind = "function"
    namespace: str | None = None
    grammar: Json | None = None
    deferred: bool = False
    source: Json | None = None
    cache: Json | None = None


class Choice(Struct, frozen=True):
    """`names` narrows the tools that may be called."""

    mode: Literal["auto", "none", "required"]
    names: tuple[str, ...] = ()


class Output(Struct, frozen=True):
    """Without a schema, any JSON."""

    schema: Json | None = None
    name: str = "output"
    description: str | None = None
    strict: bool = True


class Thinking(Struct, frozen=True):
    switch: Literal["on", "off", "between_tools"] | None = None
    effort: Effort | None = None
    budget: int | None = None
    show: bool | None = None


class Settings(Struct):
    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    top_k: float | None = None
    seed: int | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    stop: list[str] | None = None
    thinking: Thinking = Thinking()
    output: Output | None = None
    verbosity: str | None = None
    choice: Choice | None = None
    parallel: bool | None = None
    user: str | None = None
    cache_key: str | None = None


class Request(Struct):
    body: Json
    model: str = ""
    stream: bool = False
    system: list[Text] = []
    messages: list[Message] = []
    tools: list[Tool] = []
    settings: Settings = field(default_factory=Settings)
    candidates: int = 1
    # What linking the history found, which spares a long one the steps that it does not need.
    kinds: set[type] = set()  # of its parts, also inside results
    calls: list[Call] = []
    results: dict[int, Result] = {}  # each call's first, by the call's identity
    odd_results: bool = False  # one failed, is not its call's first, or stands in the model's turn
    untidy: bool = False  # a strict provider would refuse the order of the history, or an empty block in it
    marked: list[Text | Media | Call | Result | Tool] = []  # whatever holds a cache mark, in order
    losses: Losses = field(default_factory=Losses)  # what the neutral form cannot hold; a native route keeps it all
    guarded: list[str] = []  # fields that choose another model, a payer, a premium tier or provider-held state
    held: list[str] = []  # fields that name something which a provider holds

    def mark(self, holder: Text | Media | Call | Result | Tool, cache: Json | None) -> None:
        if cache:
            holder.cache = cache
            self.marked.append(holder)


class Target(Struct):
    """What a writer needs to know beside the request."""

    model: str
    capabilities: Capabilities
    native: bool
    asked: Settings  # the settings before they were fitted to the model
    tools_changed: bool = False
    state_dropped: bool = False
    screen: Callable[[list[Json]], list[Json]] | None = None  # every written item goes through it, to lose foreign IDs
