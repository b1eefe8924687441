"""One request's way to one model, and its reply's way back."""

from msgspec.structs import replace

from protocols import history
from protocols.capabilities import Capabilities
from protocols.failure import Failure, bad_reply, invalid
from protocols.fit import cache_marks, content, settings, state, strictness, thinking, tools, turns
from protocols.fit.fitting import Fitting
from protocols.losses import Losses
from protocols.protocol import Protocol
from protocols.provider_errors import read_error
from protocols.reply import Sink
from protocols.request import Request, Target
from protocols.seals import Seals
from protocols.sse import EventParser
from protocols.stages.checks import Checks
from protocols.stages.handles import Handles
from protocols.stages.stop import StopSequences
from protocols.stages.tally import Tally, completed
from protocols.stages.tools import OneCall, RestoreTools
from protocols.usage import Usage
from protocols.validation import Judge, fault
from protocols.wire import Json, as_object, decode

MAX_TOOLS = 2000
MAX_NAMESPACE_LENGTH = 256  # it is repeated in the name of each of its tools
# What reading a provider's reply raises where it is not shaped as its protocol says.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError)


def read(client: Protocol, body: Json, counting: bool = False) -> Request:
    request = client.read_request(body, counting)
    if len(request.tools) > MAX_TOOLS:
        raise invalid("tools", f"holds more than {MAX_TOOLS} tools")
    if any(len(tool.namespace) > MAX_NAMESPACE_LENGTH for tool in request.tools if tool.namespace):
        raise invalid("tools", f"holds a namespace whose name is longer than {MAX_NAMESPACE_LENGTH} characters")
    history.link(request, client.spelling["messages"], complete=not counting)
    return request


def fitted(
    request: Request,
    client: Protocol,
    provider: Protocol,
    model: str,
    capabilities: Capabilities,
    issuer: str,
    state_rejected: bool = False,
    judge: Judge = fault,
) -> Fitting:
    """Uses the request up: another model needs it read again."""
    native = client is provider
    target = Target(model, capabilities, native, request.settings)
    request.settings = replace(request.settings)
    losses = Losses(() if native else request.losses)
    fit = Fitting(request, client, provider, issuer, target, capabilities, native, losses, judge)
    tools.fit_tools(fit)
    if not native:
        turns.hoist_instructions(fit)
    content.fit_content(fit)
    state.fit_reasoning(fit, state_rejected)
    state.fit_call_ids(fit)
    turns.arrange_turns(fit)
    settings.fit_limit(fit)
    thinking.fit_thinking(fit)
    state.cover_missing_reasoning(fit)
    if not native:
        cache_marks.fit_cache_marks(fit)
    strictness.fit_output(fit)
    settings.fit_settings(fit)
    turns.fit_late_instructions(fit)
    if not capabilities.user_after_results:
        turns.separate_results_from_prompts(fit)
    return fit


class Return:
    """Reads a provider's bytes into a sink, through the stages that this request needs."""

    def __init__(self, fit: Fitting, seals: Seals, sink: Sink) -> None:
        self._fit, promises = fit, fit.promises
        sink = self.tally = Tally(sink, fit.request)
        sink = self.handles = Handles(sink, fit, seals)
        if promises.arguments or promises.output or promises.call_among is not None:
            sink = Checks(sink, fit)
        if promises.one_call:
            sink = OneCall(sink, fit)
        if any(given != (None, name, "function") for name, given in fit.tool_names.items()):
            sink = RestoreTools(sink, fit)
        self._stop = StopSequences(sink, promises.stop) if promises.stop else None
        self.reader = fit.provider.reply_reader(self._stop or sink, fit.native, fit.request.settings.max_tokens)
        self._parser = EventParser()

    def whole(self, data: bytes) -> None:
        try:
            self.reader.whole(decode(data))
        except MALFORMED as error:
            raise self._malformed() from error

    def feed(self, chunk: bytes) -> None:
        reader = self.reader
        try:
            for data in self._parser.feed(chunk):
                if reader.finished:
                    return
                if data == b"[DONE]":
                    reader.end_of_stream()
                else:
                    reader.frame(decode(data))
                if self._stop and self.stopped and not reader.finished:
                    reader.usage.output_tokens = 0  # the count so far is stale, so it is estimated
                    reader.finish("stop", None)
        except MALFORMED as error:
            raise self._malformed() from error

    def end(self) -> None:
        self.feed(b"\n\n")
        if not self.reader.finished and (error := as_object(b"\n".join(self._parser.stray).decode(errors="replace"))):
            raise read_error(error)
        try:
            self.reader.end_of_stream()
        except MALFORMED as error:
            raise self._malformed() from error

    def said(self) -> list[str]:
        """The reply's texts and arguments so far."""
        return self.tally.texts() + ["".join(block.pieces) for block in self.reader.blocks.values()]

    @property
    def stopped(self) -> bool:
        """Whether Candor ended the reply itself, at a stop sequence."""
        return self._stop is not None and self._stop.found is not None

    @property
    def usage(self) -> Usage:
        """What has been used so far, even if the reply never finishes."""
        return (
            self.tally.end.usage
            if self.tally.end
            else completed(self.reader.usage, self._fit.request, self.reader.characters, False)
        )

    def _malformed(self) -> Failure:
        return bad_reply(f"The provider's reply cannot be read as {self._fit.provider.format}.")
