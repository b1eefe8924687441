"""Models and deployments as the request path sees them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from fnmatch import translate

from accounts.callers import Caller
from accounts.limits import Limits, limits_of
from protocols.capabilities import Capabilities
from protocols.failure import Failure
from protocols.formats import Format
from routing.capabilities import capabilities_of
from routing.models import Deployment, Model, Provider
from routing.tariffs import Tariff

MAX_NAME_LENGTH = 200


@dataclass(frozen=True, slots=True, eq=False)
class Route:
    """One deployment, in one of its provider's formats. The rows are read-only here."""

    deployment: Deployment
    provider: Provider
    format: Format
    capabilities: Capabilities
    base_url: str
    api_key: str | None = field(repr=False)
    issuer: str  # who made a piece of state, and so who may have it back
    tariff: Tariff
    limits: tuple[Limits, ...]
    name: str  # the deployment's


@dataclass(frozen=True, slots=True, eq=False)
class ServedModel:
    row: Model
    name: str
    accepted_formats: tuple[Format, ...]
    routes: tuple[Route, ...]
    only_for: frozenset[int] = frozenset()  # the tenants, where each of its providers is dedicated to one

    def routes_for(self, caller: Caller) -> list[Route]:
        return [route for route in self.routes if route.provider.dedicated_to_id in (None, caller.tenant_id)]

    def open_to(self, caller: Caller) -> bool:
        return caller.may_use(self.name) and (not self.only_for or caller.tenant_id in self.only_for)

    def refuse_if_retired(self) -> None:
        if self.row.lifecycle == Model.Lifecycle.RETIRED:
            hint = f" Use {self.row.successor!r}." if self.row.successor else ""
            raise Failure(400, "model_retired", f"The model {self.name!r} is retired.{hint}", "model")


def routes_of(deployment: Deployment) -> list[Route]:
    provider = deployment.provider
    tariff, limits = Tariff(deployment), limits_of("deployment", deployment)
    return [
        Route(
            deployment,
            provider,
            format,
            capabilities_of(deployment, format),
            provider.address_for(format),
            provider.api_key,
            f"{provider.name}/{format}/{deployment.upstream_model}",
            tariff,
            limits,
            str(deployment),
        )
        for format in deployment.formats
    ]


def served(model: Model, deployments: Sequence[Deployment]) -> ServedModel:
    routes = tuple(route for deployment in deployments if not deployment.disabled for route in routes_of(deployment))
    owners = {deployment.provider.dedicated_to_id or 0 for deployment in deployments}
    formats = tuple(map(Format, model.accepted_request_formats or Format))
    return ServedModel(model, model.name, formats, routes, frozenset(() if 0 in owners else owners))


def load_models() -> list[ServedModel]:
    deployments: dict[int, list[Deployment]] = {}
    for deployment in Deployment.objects.prefetch_related("provider").order_by("priority", "pk"):
        deployments.setdefault(deployment.model_id, []).append(deployment)
    return [served(model, deployments.get(model.pk, ())) for model in Model.objects.all()]


class Catalog:
    def __init__(self, models: Iterable[ServedModel]) -> None:
        self.models = {model.name: model for model in models}
        aliases = [(alias, model) for model in self.models.values() for alias in model.row.aliases]
        self._by_name = dict(aliases) | self.models
        # The longest pattern is the most particular, so it is tried first.
        patterns = sorted((pair for pair in aliases if re.search(r"[*?[]", pair[0])), key=lambda pair: -len(pair[0]))
        self._patterns = [(re.compile(translate(alias)), model) for alias, model in patterns]

    def find(self, name: str, caller: Caller, status: int = 400) -> ServedModel:
        """A model that the key may not use gets the same answer as one that does not exist."""
        model = self._by_name.get(name)
        if model is None and len(name) <= MAX_NAME_LENGTH:
            model = next((m for pattern, m in self._patterns if pattern.match(name) and m.open_to(caller)), None)
        if model and model.open_to(caller):
            return model
        name = name[:MAX_NAME_LENGTH]
        close = get_close_matches(name.lower(), [m.name for m in self.usable_by(caller)])
        hint = f" Did you mean {close[0]!r}?" if close else " GET /v1/models lists those that it may use."
        message = f"There is no model {name!r} for this key.{hint}"
        raise Failure(status, "model_not_found", message, "model", details={"did_you_mean": close})

    def usable_by(self, caller: Caller) -> list[ServedModel]:
        return [model for model in self.models.values() if _usable(model, caller)]

    def fallbacks_of(self, model: ServedModel, caller: Caller, format: Format) -> Iterator[ServedModel]:
        for other in map(self.models.get, model.row.fallbacks):
            if other and other is not model and _usable(other, caller) and format in other.accepted_formats:
                yield other


def _usable(model: ServedModel, caller: Caller) -> bool:
    return model.row.lifecycle != Model.Lifecycle.RETIRED and model.open_to(caller)
