"""Makes the database say what the file says: all or nothing, and only for what the file names."""

from collections import defaultdict
from difflib import get_close_matches
from typing import Any, TypeVar

from django.core.exceptions import ValidationError
from django.db import models, transaction

from accounts.commands import sentence
from accounts.models import ApiKey, Tenant
from accounts.models.keys import digest_of
from accounts.models.limited import LIMITS, RATE_LIMITS
from gateway.configuration.reading import Section
from gateway.configuration.values import allow_only, assign, group, sections, text, typed, validate
from protocols.capabilities import Capabilities
from routing.models import Deployment, Model, Provider
from routing.prices import Pricing

Row = TypeVar("Row", bound=models.Model)

TENANT = ("name", "disabled", "allow_storage", "capture_bodies")
KEY = ("name", "models", "loss_policy", "owner", "tags", "disabled", "expires_at")
PROVIDER = ("name", "preset", "base_url", "region", "project", "formats", "allowed_fields")
MODEL = ("name", "aliases", "fallbacks", "accepted_request_formats", "lifecycle", "successor")
DEPLOYMENT = (
    "upstream_model",
    "priority",
    "weight",
    "disabled",
    "connect_timeout",
    "read_timeout",
    "retry_after_timeout",
)


def apply(document: Section, prune: bool = False, dry_run: bool = False) -> list[str]:
    """Returns the changes, a line each. Raises ConfigurationError."""
    allow_only(document, ("providers", "models", "tenants"))
    if prune and not any(document.values()):
        raise document.error("the file names nothing, so --prune would revoke every key. Is it the right file?")
    run = Run(dry_run)
    with transaction.atomic():
        for section in sections(document, "tenants"):
            run.tenant(section)
        for section in sections(document, "providers"):
            run.provider(section)
        served = [(run.model(section), section) for section in sections(document, "models")]
        if prune:
            run.prune(document)
        for model, section in served:
            for name in model.fallbacks:
                _named(Model, name, section, "fallbacks")
            if model.successor:
                _named(Model, model.successor, section, "successor")
        transaction.set_rollback(dry_run)
    return run.changes


class Run:
    def __init__(self, dry_run: bool) -> None:
        self.changes: list[str] = []
        self._dry_run = dry_run
        self._rows: dict[type[models.Model], dict[tuple[object, ...], Any]] = {}  # by what identifies them in a file
        self._named: dict[type[models.Model], set[object]] = defaultdict(set)

    def tenant(self, section: Section) -> None:
        allow_only(section, (*TENANT, "limits", "keys"))
        tenant, before = self._row(Tenant, section, name=text(section, "name"))
        assign(tenant, section, TENANT)
        _assign_limits(tenant, section, LIMITS)
        self._save(tenant, before, section)
        for key in sections(section, "keys"):
            self._key(tenant, key)

    def _key(self, tenant: Tenant, section: Section) -> None:
        allow_only(section, (*KEY, "limits", "secret", "secret_sha256"))
        key, before = self._row(ApiKey, section, tenant=tenant, name=text(section, "name"))
        assign(key, section, KEY)
        _assign_limits(key, section, LIMITS)
        made = None
        if "secret" in section and "secret_sha256" in section:
            raise section.error("give secret or secret_sha256, not both.", "secret")
        if setting := next((name for name in ("secret", "secret_sha256") if name in section), None):
            self._adopt(key, section, setting)
        elif key.pk is None:
            made = key.set_secret()
        self._save(key, before, section)
        if made and not self._dry_run:
            self.changes.append(f"  its secret, shown once: {made}")
        if key.revoked_at:
            self.changes.append(f"API key {key} stays revoked; give a new key another name")

    def _adopt(self, key: ApiKey, section: Section, setting: str) -> None:
        value = text(section, setting)
        if (digest_of(value) if setting == "secret" else value.lower()) == key.previous_sha256:
            self.changes.append(f"API key {key} was rotated, and keeps its new secret")
            return
        try:
            (key.import_secret if setting == "secret" else key.import_digest)(value)
        except ValidationError as error:
            raise section.error(sentence(error), setting) from None

    def provider(self, section: Section) -> None:
        allow_only(section, (*PROVIDER, "api_key", "dedicated_to"))
        provider, before = self._row(Provider, section, name=text(section, "name"))
        assign(provider, section, PROVIDER)
        if "dedicated_to" in section:
            named = section["dedicated_to"] and text(section, "dedicated_to")
            provider.dedicated_to = _named(Tenant, named, section, "dedicated_to") if named else None
        try:
            if "api_key" in section:
                provider.store_key(text(section, "api_key") if section["api_key"] else "")
        except ValidationError as error:
            raise section.error(sentence(error), "api_key") from None
        self._save(provider, before, section)
        if provider.base_url != before["base_url"] and provider.doubt:
            self.changes.append(f"  {provider.doubt}")

    def model(self, section: Section) -> Model:
        allow_only(section, (*MODEL, "deployments"))
        model, before = self._row(Model, section, name=text(section, "name"))
        assign(model, section, MODEL)
        self._save(model, before, section)
        for deployment in sections(section, "deployments"):
            self._deployment(model, deployment)
        return model

    def _deployment(self, model: Model, section: Section) -> None:
        allow_only(section, (*DEPLOYMENT, "provider", "capabilities", "pricing", "limits"))
        provider = _named(Provider, text(section, "provider"), section, "provider")
        upstream = text(section, "upstream_model")
        deployment, before = self._row(Deployment, section, model=model, provider=provider, upstream_model=upstream)
        assign(deployment, section, DEPLOYMENT)
        _assign_limits(deployment, section, RATE_LIMITS)
        if "pricing" in section:
            deployment.pricing = typed(section, "pricing", Pricing)
        if "capabilities" in section:
            deployment.capabilities = typed(section, "capabilities", Capabilities)
        self._save(deployment, before, section)

    def prune(self, document: Section) -> None:
        # A revoked key stays, so that no later file can bring its secret back.
        for key in ApiKey.objects.filter(revoked_at=None):
            if key.pk not in self._named[ApiKey]:
                self.changes.append(f"revoked API key {key}")
                key.revoke()
        for kind in (Deployment, Model, Provider, Tenant):
            for row in kind.objects.all():
                if row.pk not in self._named[kind] and not (isinstance(row, Tenant) and row.keys.exists()):
                    self.changes.append(f"deleted {kind._meta.verbose_name} {row}")
                    try:
                        row.delete()
                    except models.ProtectedError:
                        raise document.error(
                            f"the {kind._meta.verbose_name} {row} is in use, so it cannot be pruned."
                        ) from None

    def _row(self, kind: type[Row], section: Section, **identity: object) -> tuple[Row, dict[str, object]]:
        if kind not in self._rows:
            fields = [f"{name}_id" if isinstance(value, models.Model) else name for name, value in identity.items()]
            self._rows[kind] = {
                tuple(getattr(row, name) for name in fields): row for row in kind._default_manager.all()
            }
        key = tuple(getattr(value, "pk", value) for value in identity.values())
        row: Row = self._rows[kind].setdefault(key, kind(**identity))
        if row.pk in self._named[kind]:
            raise section.error(f"the {kind._meta.verbose_name} {row} is given twice.")
        return row, _values(row)

    def _save(self, row: models.Model, before: dict[str, object], section: Section) -> None:
        validate(row, section, against_others=False)
        changed = [name for name, value in _values(row).items() if value != before[name]]
        if row.pk is None or changed:
            validate(row, section, against_others=True)
        if row.pk is None:
            self.changes.append(f"added {row._meta.verbose_name} {row}")
        elif changed:
            self.changes.append(f"changed {row._meta.verbose_name} {row}: {', '.join(changed)}")
        if row.pk is None or changed:
            row.save(update_fields=changed if row.pk else None)  # all of them could undo a revocation made meanwhile
        self._named[type(row)].add(row.pk)


def _assign_limits(row: models.Model, section: Section, names: tuple[str, ...]) -> None:
    limits = group(section, "limits")
    allow_only(limits, names)
    if section.get("limits", limits) is None:
        limits.update(dict.fromkeys(names))
    assign(row, limits, names)
    section.lines |= limits.lines  # so that a bad limit is reported at its own line


def _values(row: models.Model) -> dict[str, object]:
    return {field.name: field.value_from_object(row) for field in row._meta.fields}


def _named(kind: type[Row], name: str, section: Section, setting: str) -> Row:
    row = kind._default_manager.filter(name=name).first()
    if row is None:
        known = {other.lower(): other for other in kind._default_manager.values_list("name", flat=True)}
        hint = "".join(f" Did you mean {known[close]!r}?" for close in get_close_matches(name.lower(), known, 1))
        raise section.error(f"there is no {kind._meta.verbose_name} named {name!r}.{hint}", setting)
    return row
