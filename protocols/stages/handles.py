from protocols import call_ids
from protocols.fit.fitting import Fitting
from protocols.parts import Call, Reasoning, ReplyPart
from protocols.reply import Sink, Stage
from protocols.seals import Contents, Seals
from protocols.wire import Json


class Handles(Stage):
    """Gives the client what it must send back: call IDs, and reasoning state in a slot that it returns.

    Whatever is in `to_keep` must be stored before the frames written so far are sent.
    """

    def __init__(self, sink: Sink, fit: Fitting, seals: Seals) -> None:
        super().__init__(sink)
        self.to_keep: dict[str, str] = {}
        self._fit, self._seals = fit, seals
        self._states: list[Json] = []  # waiting for a call to carry them

    def open(self, part: ReplyPart) -> None:
        if type(part) is Call:
            self._hand_over(part)
        self.sink.open(part)

    def close(self, part: ReplyPart) -> None:
        fit = self._fit
        if type(part) is Reasoning:
            states = [part.state] if part.state else []
            if fit.client.state_slot == "reasoning" or (fit.client.state_slot == "part" and fit.native):
                # Even with no state, a seal keeps one model's reasoning from reaching another as if it were its own.
                part.token = self._seals.seal(Contents(fit.issuer, states)) if states or not fit.native else None
            elif fit.can.replay_reasoning:
                self._states += states
        self.sink.close(part)

    def _hand_over(self, call: Call) -> None:
        fit, states, original = self._fit, self._states, call.id
        self._states = []
        if states and fit.client.state_slot == "part":
            carrier = Reasoning(token=self._seals.seal(Contents(fit.issuer, states)))
            self.sink.open(carrier)
            self.sink.close(carrier)
            states = []
        call.id = call_ids.for_client(original, fit.issuer, fit.call_ids, bool(states))
        fit.call_ids.add(call.id)
        if call_ids.has_more_kept(call.id):
            self.to_keep[call.id] = self._seals.seal(Contents(fit.issuer, states, original))
