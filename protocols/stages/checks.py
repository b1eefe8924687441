from protocols.failure import violation
from protocols.fit.fitting import Fitting
from protocols.fit.tools import key_of
from protocols.parts import Call, ReplyPart, Text
from protocols.reply import Finish, Sink, Stage
from protocols.validation import Schema
from protocols.wire import Json


class Checks(Stage):
    """Fails a reply that breaks a guarantee. A cut or refused reply is reported as that instead."""

    def __init__(self, sink: Sink, fit: Fitting) -> None:
        super().__init__(sink)
        self._promises = fit.promises
        self._wanted = {
            fit.tool_names[name][1] if name in fit.tool_names else name for name in fit.promises.call_among or ()
        }
        self._schema: Schema | None = None
        self._held: list[str] = []
        self._answer: list[str] = []
        self._called = self._refused = self._waits = False

    def open(self, part: ReplyPart) -> None:
        self._schema = None
        if type(part) is Call:
            self._called, self._schema = True, self._promises.arguments.get(key_of(part))
            if self._wanted and not self._wanted & {part.name, part.namespace}:
                raise violation(f"The model called {part.name[:80]}, which the tool choice does not allow.")
        self.sink.open(part)

    def delta(self, text: str, source: Json | None) -> None:
        # Clients run a call as soon as its arguments parse, so from the first "}" on they wait for the check.
        if self._schema and (self._held or "}" in text):
            self._held.append(text)
        else:
            self.sink.delta(text, source)

    def close(self, part: ReplyPart) -> None:
        if self._schema and type(part) is Call:
            if not part.cut:
                self._schema.check(part.arguments, f"The call to {part.name}")
            if self._held:
                self.sink.delta("".join(self._held), None)
                self._held = []
        elif type(part) is Text:
            self._refused, self._waits = self._refused or part.refusal, False
            if (part.source or {}).get("phase") != "commentary":
                self._answer.append(part.text)
        elif part.source and _is_step(part.source):
            self._answer, self._waits = [], True
        self.sink.close(part)

    def finish(self, finish: Finish) -> None:
        if finish.reason in ("stop", "stop_sequence") and not self._refused and not self._called:
            if self._promises.call_among is not None:
                raise violation("The model was required to call a tool, and did not.")
            if self._promises.output and not self._waits:
                self._promises.output.check("".join(self._answer), "The answer")
        self.sink.finish(finish)


def _is_step(source: Json) -> bool:
    """Work on a native route that the answer is still to follow, in this reply or in the next."""
    return bool(source.get("call_id")) or source.get("type") in ("mcp_approval_request", "compaction")
