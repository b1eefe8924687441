"""Which call comes next: the best route, the others, a second round after a pause, then the model's fallbacks."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from itertools import islice

from gateway.order import Order
from protocols.failure import Failure
from protocols.fit.fitting import Fitting
from routing.catalog import Catalog, Route, ServedModel
from routing.health import Health
from routing.models import Model
from routing.planner import Plan, Wishes, can_serve

MIN_ATTEMPTS, MAX_ATTEMPTS = 3, 6  # for one model
BACKOFF_SECONDS = 0.2
MAX_WAIT_SECONDS = 2  # a longer Retry-After is the client's to wait out
MAX_MODELS_SUGGESTED, MAX_MODELS_WEIGHED = 3, 8
# The deployment's fault or its operator's, though trying it again would not help.
BROKEN = ("provider_refused_key", "provider_misconfigured")
REFUSED = ("provider_rejected_request", "provider_misconfigured")
NEVER_CALLED = ("deployment_busy", "model_not_priced")

Call = Callable[[ServedModel, Route, Fitting], Awaitable[None]]


class Committed(Exception):
    """The client has had output, so this failure is final."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class Failover:
    def __init__(self, order: Order, wishes: Wishes, catalog: Catalog, health: Health) -> None:
        self._order, self._wishes, self._catalog, self._health = order, wishes, catalog, health
        self.model = _accepting(catalog.find(order.model, order.caller), wishes)
        self.plans = [Plan(self.model, wishes, health)]
        self._failures: list[tuple[Route, Failure]] = []

    def first(self) -> tuple[Route, Fitting]:
        """Refuses a request that no route of its model can serve."""
        for choice in self.plans[0]:
            return choice
        loss = self.plans[0].refusal()
        if loss is None:
            raise Failure(503, "all_channels_failed", f"The model {self.model.name!r} has no deployment in service.")
        others = (model for model in self._catalog.usable_by(self._wishes.caller) if model is not self.model)
        able = (m.name for m in islice(others, MAX_MODELS_WEIGHED) if can_serve(m, self._wishes, self._health))
        names = list(islice(able, MAX_MODELS_SUGGESTED))
        hint = f" These models can: {', '.join(names)}." if names else ""
        message = f"The model {self.model.name!r} cannot serve {loss.field}: {loss.reason}.{hint}"
        raise Failure(400, "unsupported_feature", message, loss.field, details={"models": names})

    async def run(self, call: Call) -> None:
        try:
            if await self._served(self.plans[0], call):
                return
            for name in self.model.row.fallbacks:
                model = self._catalog.models.get(name)
                if (
                    model
                    and model is not self.model
                    and model.row.lifecycle != Model.Lifecycle.RETIRED
                    and model.open_to(self._wishes.caller)
                ):
                    self.plans.append(Plan(model, self._wishes, self._health))
                    if await self._served(self.plans[-1], call):
                        return
        except Committed as committed:
            raise committed.failure from None
        raise self._verdict()

    async def _served(self, plan: Plan, call: Call) -> bool:
        again: list[tuple[Route, Failure]] = []
        attempts, choices = 0, islice(plan, MAX_ATTEMPTS)
        while choice := await self._order.work(lambda: next(choices, None)):
            attempts, (route, fit) = attempts + 1, choice
            if (failure := await self._try(plan.model, route, fit, call)) is None:
                return True
            again.append((route, failure))
        for retry in range(MIN_ATTEMPTS - attempts):
            again = [(route, failure) for route, failure in again if _worth_repeating(failure)]
            if not again:
                break
            route, failure = again.pop(0)
            await asyncio.sleep(failure.retry_after or BACKOFF_SECONDS * 2**retry * random.uniform(0.5, 1))
            if (failure := await self._try(plan.model, route, await self._refitted(route), call)) is None:
                return True
            again.append((route, failure))
        return False

    async def _try(self, model: ServedModel, route: Route, fit: Fitting, call: Call) -> Failure | None:
        """Returns a failure that another call might not have; raises any other."""
        deployment = route.deployment
        self._health.trying(deployment.pk)
        try:
            await call(model, route, fit)
        except Committed as committed:
            self._note_health(route, committed.failure)
            raise
        except Failure as failure:
            if failure.code in REFUSED and self._order.concede(fit, failure):
                fit = await self._refitted(route)
                if not any(map(self._wishes.policy.refuses, fit.losses)):
                    return await self._try(model, route, fit, call)
            self._note_health(route, failure)
            if failure.code == "provider_timeout" and not deployment.retry_after_timeout:
                raise
            if not (failure.retryable or failure.status >= 500 or failure.code == "context_length_exceeded"):
                raise
            failure.__traceback__ = failure.__cause__ = failure.__context__ = None  # their frames hold the reply
            self._failures.append((route, failure))
            return failure
        self._health.answered(deployment.pk)
        return None

    async def _refitted(self, route: Route) -> Fitting:
        return await self._order.work(lambda: self._order.fit(route))

    def _note_health(self, route: Route, failure: Failure) -> None:
        if failure.code in NEVER_CALLED:
            return
        # The model's own slip says nothing of the deployment, and a caller can provoke one.
        if (failure.retryable or failure.code in BROKEN) and failure.code != "invalid_tool_arguments":
            self._health.failed(route.deployment.pk, failure.retry_after)
        else:
            self._health.answered(route.deployment.pk)

    def _verdict(self) -> Failure:
        failures = [failure for _, failure in self._failures]
        if overflow := next((failure for failure in failures if failure.code == "context_length_exceeded"), None):
            return overflow
        if len({route.deployment.pk for route, _ in self._failures}) == 1:
            return failures[-1]
        waits = [failure.retry_after for failure in failures if failure.retry_after]
        message = f"Every deployment failed. The last said: {failures[-1].message}"
        retryable = any(failure.retryable for failure in failures)
        return Failure(503, "all_channels_failed", message, retryable=retryable, retry_after=min(waits, default=None))


def _worth_repeating(failure: Failure) -> bool:
    return failure.retryable and (failure.retry_after or 0) <= MAX_WAIT_SECONDS


def _accepting(model: ServedModel, wishes: Wishes) -> ServedModel:
    if model.row.lifecycle == Model.Lifecycle.RETIRED:
        hint = f" Use {model.row.successor!r}." if model.row.successor else ""
        raise Failure(400, "model_retired", f"The model {model.name!r} is retired.{hint}", "model")
    if wishes.format not in model.accepted_formats:
        message = f"The model {model.name!r} takes only these formats: {', '.join(model.accepted_formats)}."
        raise Failure(400, "format_not_accepted", message, details={"accepted_request_formats": model.accepted_formats})
    return model
