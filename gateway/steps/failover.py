"""Which call comes next: the best route, the others, a second round after a pause, then the model's fallbacks."""

from collections.abc import Awaitable, Callable, Iterator
from itertools import islice

from gateway.steps.order import Order
from gateway.steps.retries import MAX_ATTEMPTS, Retries
from protocols.failure import Failure
from protocols.fit.fitting import Fitting
from routing.catalog import Catalog, Route, ServedModel
from routing.health import Health
from routing.planner import Plan, Wishes, can_serve

MAX_MODELS_SUGGESTED, MAX_MODELS_WEIGHED = 3, 8
REFUSED = ("provider_rejected_request", "provider_misconfigured")

Call = Callable[[ServedModel, Route, Fitting], Awaitable[None]]


class Failover:
    def __init__(self, order: Order, wishes: Wishes, catalog: Catalog, health: Health) -> None:
        self._order, self._wishes, self._catalog, self._health = order, wishes, catalog, health
        self.model = _accepting(catalog.find(order.model, order.caller), wishes)
        self.plans = [Plan(self.model, wishes, health)]
        self._retries = Retries(health)

    def fallbacks(self) -> Iterator[ServedModel]:
        return self._catalog.fallbacks_of(self.model, self._wishes.caller, self._wishes.format)

    def first(self) -> tuple[Route, Fitting]:
        """Refuses a request that no route of its model can serve. A model with none in service yields to a fallback."""
        for choice in self.plans[0]:
            return choice
        loss = self.plans[0].refusal()
        if loss is None:
            for model in self.fallbacks():
                for choice in Plan(model, self._wishes, self._health):
                    return choice
            raise Failure(503, "all_channels_failed", f"The model {self.model.name!r} has no deployment in service.")
        others = (model for model in self._catalog.usable_by(self._wishes.caller) if model is not self.model)
        able = (m.name for m in islice(others, MAX_MODELS_WEIGHED) if can_serve(m, self._wishes, self._health))
        names = list(islice(able, MAX_MODELS_SUGGESTED))
        hint = f" These models can: {', '.join(names)}." if names else ""
        message = f"The model {self.model.name!r} cannot serve {loss.field}: {loss.reason}.{hint}"
        raise Failure(400, "unsupported_feature", message, loss.field, details={"models": names})

    async def run(self, call: Call) -> None:
        if await self._served(self.plans[0], call):
            return
        for model in self.fallbacks():
            self.plans.append(Plan(model, self._wishes, self._health))
            if await self._served(self.plans[-1], call):
                return
        raise self._retries.verdict()

    async def _served(self, plan: Plan, call: Call) -> bool:
        choices = islice(plan, MAX_ATTEMPTS)
        while choice := await self._order.work(lambda: next(choices, None)):
            if await self._retries.answered(choice[0], self._conceding(call, plan.model, *choice)):
                return True
        return await self._retries.answered_again(lambda route: self._conceding(call, plan.model, route))

    async def _conceding(self, call: Call, model: ServedModel, route: Route, fit: Fitting | None = None) -> None:
        """Calls again at once where the provider refused something that can be left out."""
        fit = fit or await self._refitted(route)
        try:
            return await call(model, route, fit)
        except Failure as failure:
            if failure.code not in REFUSED or not self._order.concede(fit, failure):
                raise
            fit = await self._refitted(route)
            if any(map(self._wishes.policy.refuses, fit.losses)):
                raise
        await self._conceding(call, model, route, fit)

    async def _refitted(self, route: Route) -> Fitting:
        return await self._order.work(lambda: self._order.fit(route))


def _accepting(model: ServedModel, wishes: Wishes) -> ServedModel:
    model.refuse_if_retired()
    if wishes.format not in model.accepted_formats:
        message = f"The model {model.name!r} takes only these formats: {', '.join(model.accepted_formats)}."
        raise Failure(400, "format_not_accepted", message, details={"accepted_request_formats": model.accepted_formats})
    return model
