"""A Responses request, with the state that it names put back in."""

import re
from collections import Counter
from functools import partial

from accounts.callers import Caller
from accounts.database import query
from gateway.responses.compaction import TRIGGER, since_last_summary
from gateway.steps.order import Order
from protocols.failure import Failure, invalid
from protocols.fields import Fields
from protocols.fit.fitting import Fitting
from protocols.parts import Reasoning
from protocols.request import Request
from protocols.responses.item_ids import HELD_FIELDS, ids_in, screened
from protocols.responses.items import SELF_CONTAINED, as_items, for_replay, reference_in
from protocols.wire import Json, encode, without
from routing.catalog import Route
from routing.planner import Wishes
from routing.stored import conversations, responses
from routing.stored.content import MAX_HISTORY_BYTES, too_long
from routing.stored.responses import Turn

# Candor serves these itself, so no provider sees them as they came.
OWN_FIELDS = ("previous_response_id", "conversation", "background")
# What must be understood before the history can be fetched. The reader checks the rest.
_FIRST: Json = {"previous_response_id": str, "conversation": (str, dict), "background": bool, "input": (str, list)}
_FIRST_FIELDS = Fields(**_FIRST)
_FORGOTTEN = re.compile(r"previous.response", re.IGNORECASE)
_PLACE = re.compile(r"^input\[(\d+)\]")


class ResponsesOrder(Order):
    unstored: dict[str, list[Json]] = {}  # histories that a connection remembers
    asked: Json = {}  # the body as it came
    history: list[Json] = []
    input: list[Json] = []
    parent: Turn | None = None  # the stored turn that this one continues
    conversation: str | None = None
    stores: bool = False
    forgotten: bool = False  # by the provider that held the parent
    compacted: bool = False
    issued: list[tuple[str, str]] = []  # its item IDs that are the tenant's, with their issuers

    async def read(self, body: Json) -> Request:
        self.asked = body
        _FIRST_FIELDS.read({name: body[name] for name in _FIRST if name in body}, "", Request(body))
        self.stores = body.get("store") is not False and self.caller.allow_storage and not self.counting
        self.input, self.history = as_items(body.get("input")), await self._history(body)
        try:
            request = await self.reread()
        except Failure:
            # The reader refuses a reference, so only a request that it has refused is searched for them.
            if not any(map(reference_in, self.input)):
                raise
            self.input = await dereferenced(self.input, self.caller, "input")
            request = await self.reread()
        if (self.stores or self.parent) and (ids := ids_in(self.history + self.input)):
            self.issued = await query(responses.issuers_of, self.caller.tenant_id, ids)
        return request

    async def reread(self) -> Request:
        body = without(self.asked, *OWN_FIELDS)
        if self.history or type(body.get("input")) is list:
            body["input"] = self.history + self.input if self.history else self.input
        try:
            return await Order.read(self, body)
        except Failure as failure:
            raise self._placed(failure) from None

    def take_trigger(self) -> Json | None:
        """Removes the item that asks for compaction, if the input ends with one."""
        if not self.input or self.input[-1].get("type") != TRIGGER:
            return None
        *self.input, trigger = self.input
        return trigger

    def echo(self) -> Json:
        conversation = self.conversation and {"id": self.conversation}
        return self.asked | {"store": self.stores, "conversation": conversation}

    def wishes(self, request: Request) -> Wishes:
        wishes = Order.wishes(self, request)
        if self.parent and self.parent.upstream_id:
            wishes.pinned_to = self.parent.issuer
        return wishes

    def fit(self, route: Route) -> Fitting:
        fit, parent = Order.fit(self, route), self.parent
        holds = fit.native and route.capabilities.stored_state
        if fit.native and not self.counting:
            # A provider stores a turn only where that lets it continue, since its copy must be deleted with ours.
            keeps = holds and self.stores and not self.conversation
            fit.request.body = fit.request.body | {"store": keeps}
        continues = holds and not (self.forgotten or self.counting)
        if parent and continues and parent.upstream_id and parent.issuer == route.issuer:
            self._continue_upstream(fit, parent.upstream_id)
        elif self.history:
            self._replay(fit)
        if fit.native and route.provider.dedicated_to_id != self.caller.tenant_id:
            self._keep_to_own_items(fit, route)
        if self.compacts_on_overflow and (self.compacted or not holds):
            self._declare_own_compaction(fit)
        if self.asked.get("store") and not self.caller.allow_storage:
            fit.losses.add("store", "dropped", "this tenant forbids storage")
        return fit

    @property
    def compacts_on_overflow(self) -> bool:
        return self.asked.get("truncation") == "auto" or bool(self.asked.get("context_management"))

    def _declare_own_compaction(self, fit: Fitting) -> None:
        # A native route has none of the reader's losses.
        fit.losses.extend(loss for loss in fit.request.losses if loss.field in ("truncation", "context_management"))
        entries = self.asked.get("context_management") or ()
        if any(type(entry) is dict and entry.get("compact_threshold") is not None for entry in entries):
            reason = "the history is summarised when it overflows, not at the threshold"
            fit.losses.add("context_management[].compact_threshold", "approximated", reason)

    def _keep_to_own_items(self, fit: Fitting, route: Route) -> None:
        request, provider = fit.request, route.issuer.removesuffix(route.deployment.upstream_model)
        own = {id for id, issuer in self.issued if issuer.startswith(provider)}
        if own and request.held:
            items = enumerate(self.history + self.input)
            its = [f"input[{at}].{name}" for at, item in items for name in HELD_FIELDS if str(item.get(name)) in own]
            request.held = list(Counter(request.held) - Counter(its))  # an ID deeper in the item has the same path
        if fit.sent_state and (self.stores or self.parent):
            # A provider that holds the reasoning itself wants only its ID back, which the seal vouches for.
            parts = (part for message in request.messages for part in message.parts if type(part) is Reasoning)
            own.update(part.state["id"] for part in parts if part.state and "id" in part.state)
        fit.target.screen = partial(screened, own=own, tenant_id=self.caller.tenant_id)

    def _continue_upstream(self, fit: Fitting, upstream_id: str) -> None:
        held = set(map(id, self.history))
        messages = fit.request.messages
        last = max((place for place, message in enumerate(messages) if id(message.source) in held), default=-1)
        fit.request.messages = messages[last + 1 :]
        fit.request.body = fit.request.body | {"previous_response_id": upstream_id}

    def _replay(self, fit: Fitting) -> None:
        named = "conversation" if self.conversation else "previous_response_id"
        fit.losses.add(named, "emulated", "the stored history is sent again")
        if not fit.native or (self.parent and self.parent.issuer == fit.issuer):
            return
        # What a hosted tool left behind is known by its ID, and only to the provider that ran it.
        foreign = {id(item) for item in self.history if "id" in item and item.get("type") not in SELF_CONTAINED}
        if foreign and not self.conversation:
            fit.request.messages = [message for message in fit.request.messages if id(message.source) not in foreign]
            fit.losses.add("input[]", "dropped", "another provider's hosted tools left these items")

    def concede(self, fit: Fitting, failure: Failure) -> bool:
        if "previous_response_id" in fit.request.body and _FORGOTTEN.search(
            f"{failure.message} {failure.provider_code}"
        ):
            self.forgotten = True
            return True
        return Order.concede(self, fit, failure)

    async def _history(self, body: Json) -> list[Json]:
        previous, conversation = body.get("previous_response_id"), body.get("conversation")
        if previous and conversation:
            raise invalid("conversation", "cannot be given together with previous_response_id")
        if conversation:
            self.conversation = str(conversation.get("id") if type(conversation) is dict else conversation)
            if not self.caller.allow_storage:
                raise storage_forbidden("conversation")
            items = await query(conversations.all_items, self.caller.tenant_id, self.conversation)
            return for_replay(since_last_summary(items))
        if not previous:
            return []
        if previous in self.unstored:
            return self.unstored[previous]
        turns = await query(responses.chain, self.caller.tenant_id, previous)
        if turns is None:
            message = "The previous response is not stored, has not finished, or follows one that is gone."
            raise Failure(400, "previous_response_not_found", message, "previous_response_id")
        self.parent = turns[-1]
        return for_replay([item for turn in turns for item in (*turn.input, *turn.output)])

    def _placed(self, failure: Failure) -> Failure:
        """The caller knows its own input's places, not those in the whole history."""

        def own(match: re.Match[str]) -> str:
            place = int(match[1]) - len(self.history)
            return f"input[{place}]" if place >= 0 else "The stored history"

        failure.message = _PLACE.sub(own, failure.message)
        failure.param = failure.param and _PLACE.sub(own, failure.param).replace("The stored history", "input")
        return failure


def storage_forbidden(feature: str) -> Failure:
    return Failure(400, "unsupported_feature", f"This tenant forbids storage, which {feature} needs.", feature)


async def dereferenced(items: list[Json], caller: Caller, field: str) -> list[Json]:
    places = {place: id for place, item in enumerate(items) if (id := reference_in(item))}
    if not places:
        return items
    found = await query(responses.find_items, caller.tenant_id, list(set(places.values())))
    sizes = {id: len(encode(item)) for id, item in found.items()}
    if sum(sizes.get(id, 0) for id in places.values()) > MAX_HISTORY_BYTES:
        raise too_long()
    items = list(items)
    for place, id in places.items():
        if id not in found:
            raise Failure(400, "item_not_found", f"{field}[{place}] refers to no stored item.", f"{field}[{place}].id")
        items[place] = without(found[id], "id") if found[id].get("type") in SELF_CONTAINED else found[id]
    return items
