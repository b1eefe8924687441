"""The database as a configuration file. Defaults and revoked keys are left out."""

import re
from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from typing import Any

import yaml
from django.db import models

from accounts.models import ApiKey, Tenant
from accounts.models.limited import LIMITS, RATE_LIMITS
from accounts.money import plain
from gateway.configuration.applying import DEPLOYMENT, KEY, MODEL, PROVIDER, TENANT
from routing.models import Deployment, Model, Provider

Settings = dict[str, Any]
HEADER = "# Providers' keys are left out. `apply` keeps the stored ones; on a new database, add each api_key.\n"


def export() -> str:
    document = {
        "providers": [_provider(provider) for provider in Provider.objects.select_related("dedicated_to")],
        "models": [_model(model) for model in Model.objects.prefetch_related("deployments__provider")],
        "tenants": [_tenant(tenant) for tenant in Tenant.objects.prefetch_related("keys")],
    }
    return HEADER + yaml.safe_dump(_literal(document), sort_keys=False, allow_unicode=True)


def _provider(provider: Provider) -> Settings:
    return _settings(provider, PROVIDER, dedicated_to=provider.dedicated_to and provider.dedicated_to.name)


def _model(model: Model) -> Settings:
    return _settings(model, MODEL, deployments=[_deployment(deployment) for deployment in model.deployments.all()])


def _deployment(deployment: Deployment) -> Settings:
    names, limits = (*DEPLOYMENT, "capabilities", "pricing"), _settings(deployment, RATE_LIMITS)
    return {"provider": deployment.provider.name} | _settings(deployment, names, limits=limits)


def _tenant(tenant: Tenant) -> Settings:
    keys = [_key(key) for key in tenant.keys.all() if not key.revoked_at]
    return _settings(tenant, TENANT, limits=_settings(tenant, LIMITS), keys=keys)


def _key(key: ApiKey) -> Settings:
    return _settings(key, (*KEY, "secret_sha256"), limits=_settings(key, LIMITS))


def _settings(row: models.Model, names: Iterable[str], **parts: object) -> Settings:
    defaults = {field.name: field.get_default() for field in row._meta.fields}
    own = {name: getattr(row, name) for name in names if getattr(row, name) != defaults[name]}
    return own | {name: part for name, part in parts.items() if part}


def _literal(value: Any) -> Any:
    match value:
        case dict():
            return {name: _literal(item) for name, item in value.items()}
        case list():
            return [_literal(item) for item in value]
        case Decimal():
            return plain(value)
        case datetime():
            return value.isoformat()
        case str():  # or a tenant could name a key ${CANDOR_SECRET_KEY}, and read it after the next `apply`
            return re.sub(r"\$(?=\{\w+\})", "$$", value)
    return value
