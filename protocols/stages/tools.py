from msgspec.structs import replace

from protocols.failure import bad_reply
from protocols.fit.fitting import Fitting
from protocols.parts import Call, ReplyPart
from protocols.reply import Sink, Stage
from protocols.wire import Json, as_object


class RestoreTools(Stage):
    """Calls get back the names and forms that the client gave its tools."""

    def __init__(self, sink: Sink, fit: Fitting) -> None:
        super().__init__(sink)
        self._names = fit.tool_names
        self._call: Call | None = None  # the client's view of the open call

    def open(self, part: ReplyPart) -> None:
        self._call = None
        if type(part) is Call and part.name in self._names:
            namespace, name, kind = self._names[part.name]
            source = part.source if kind == "function" else None
            self._call = replace(part, namespace=namespace, name=name, kind=kind, source=source)
        self.sink.open(self._call or part)

    def delta(self, text: str, source: Json | None) -> None:
        if self._call is None or self._call.kind != "freeform":
            self.sink.delta(text, source)

    def close(self, part: ReplyPart) -> None:
        if (call := self._call) and type(part) is Call:
            call.arguments, call.cut = part.arguments, part.cut
            if call.kind == "freeform":
                call.arguments = "" if call.cut else _freeform_input(call)
                self.sink.delta(call.arguments, None)
        self.sink.close(self._call or part)


def _freeform_input(call: Call) -> str:
    match list((as_object(call.arguments) or {}).values()):
        case [str(text)]:
            return text
    raise bad_reply(f"The model did not give {call.name} one string as its input.", "invalid_tool_arguments")


class OneCall(Stage):
    """Holds `parallel_tool_calls: false` where the provider does not."""

    def __init__(self, sink: Sink, fit: Fitting) -> None:
        super().__init__(sink)
        self._fit = fit
        self._called = self._muted = False

    def open(self, part: ReplyPart) -> None:
        self._muted = self._called and type(part) is Call
        self._called |= type(part) is Call
        if self._muted:
            self._fit.lose("parallel", "emulated", "calls after the first are left out")
        else:
            self.sink.open(part)

    def delta(self, text: str, source: Json | None) -> None:
        if not self._muted:
            self.sink.delta(text, source)

    def close(self, part: ReplyPart) -> None:
        if not self._muted:
            self.sink.close(part)
