from msgspec import Struct, field

from protocols.capabilities import Capabilities
from protocols.losses import Effect, Losses, Severity
from protocols.parts import Text, ToolKind
from protocols.protocol import Protocol
from protocols.request import Message, Request, Target
from protocols.validation import Judge, Schema


class Promises(Struct):
    """What Candor itself must see to in the reply."""

    arguments: dict[tuple[str | None, str], Schema] = {}  # by namespace and name
    output: Schema | None = None
    call_among: tuple[str, ...] | None = None  # a call must come; empty means any tool
    one_call: bool = False
    stop: list[str] | None = None


class Fitting(Struct):
    request: Request
    client: Protocol
    provider: Protocol
    issuer: str
    target: Target
    can: Capabilities
    native: bool
    losses: Losses
    judge: Judge
    promises: Promises = field(default_factory=Promises)
    # What the provider's name for a tool stands for: its namespace, name and kind.
    tool_names: dict[str, tuple[str | None, str, ToolKind]] = {}
    call_ids: set[str] = set()  # those that the client already holds
    sent_state: bool = False
    headers: dict[str, str] = {}  # those of the client that travel
    body: bytes = b""  # once it has been written, and until it is sent

    def lose(self, feature: str, effect: Effect, reason: str, severity: Severity = "minor") -> None:
        self.losses.add(self.client.spelling.get(feature, feature), effect, reason, severity)

    def instruct(self, text: str) -> None:
        """An instruction for this turn. It goes last, which leaves the cached prefix as it was."""
        self.request.messages.append(Message("instruction", [Text(text)], changed=True))
