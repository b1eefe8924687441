from msgspec.structs import replace

from protocols import estimate
from protocols.parts import Call, Opaque, ReplyPart
from protocols.reply import Finish, Sink, Stage
from protocols.request import Request
from protocols.usage import Usage


class Tally(Stage):
    """Notes what the client was given, and fills in usage that the provider left out."""

    def __init__(self, sink: Sink, request: Request) -> None:
        super().__init__(sink)
        self.begun = False
        self.parts: list[ReplyPart] = []
        self.end: Finish | None = None
        self._request = request

    def open(self, part: ReplyPart) -> None:
        self.begun = True
        self.sink.open(part)

    def close(self, part: ReplyPart) -> None:
        self.parts.append(part)
        self.sink.close(part)

    def finish(self, finish: Finish) -> None:
        finish.usage = completed(finish.usage, self._request, sum(map(len, self.texts())), finished=True)
        self.sink.finish(finish)
        self.begun, self.end = True, finish

    def texts(self) -> list[str]:
        return [p.arguments if isinstance(p, Call) else p.text for p in self.parts if not isinstance(p, Opaque)]


def completed(usage: Usage, request: Request, characters: int, finished: bool) -> Usage:
    """Until a reply has finished, the provider's count of its output may be stale."""
    if not usage.plausible():
        usage = Usage()
    if not usage.input_tokens:
        usage = replace(usage, input_tokens=estimate.input_tokens(request), estimated=True)
    written = estimate.output_tokens(characters)
    if usage.output_tokens < written and not (usage.output_tokens and finished):
        usage = replace(usage, output_tokens=written, estimated=True)
    return usage
