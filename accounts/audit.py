"""Saving or deleting a row of configuration leaves an audit entry, in the same transaction if there is one.

This hangs on Django's signals, so no way of making a change has to remember it. `QuerySet.update` sends none, and is
for bookkeeping only.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.apps import apps
from django.contrib.auth.models import User
from django.db.models import Model
from django.db.models.signals import post_save, pre_delete, pre_save
from django.http import HttpRequest, HttpResponse

from accounts.models import AuditEntry, ManagementToken, Member, Tenant, Watched

HIDDEN = "[hidden]"
_SECRET = re.compile(r"secret|sha256|password|encrypted")
_UNAUDITED = {"id", "created_at", "date_joined", "last_login", "last_used_at"}
_author: ContextVar[tuple[str, Callable[[], str]]] = ContextVar("author", default=("system", str))


def is_secret(field: str) -> bool:
    return bool(_SECRET.search(field))


@contextmanager
def acting(source: str, actor: Callable[[], str]) -> Iterator[None]:
    """The actor is asked for at each change, since the API learns its user only inside the view."""
    token = _author.set((source, actor))
    try:
        yield
    finally:
        _author.reset(token)


def middleware(respond: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def attributed(request: HttpRequest) -> HttpResponse:
        with acting("api" if request.path_info.startswith("/api/") else "admin", lambda: request.user.get_username()):
            return respond(request)

    return attributed


def connect() -> None:
    for kind in apps.get_models():
        if issubclass(kind, Watched | Member | ManagementToken | User):
            pre_save.connect(_remember, kind)
            post_save.connect(_saved, kind)
            pre_delete.connect(_deleted, kind)


def _remember(instance: Model, **signal: Any) -> None:
    stored = instance.pk and type(instance)._base_manager.filter(pk=instance.pk).first()
    vars(instance)["_audited"] = _values(stored) if stored else {}


def _saved(instance: Model, created: bool, **signal: Any) -> None:
    # Read back, so that both sides are as the database holds them and unsaved fields do not count.
    after = _values(type(instance)._base_manager.get(pk=instance.pk))
    action = AuditEntry.Action.ADDED if created else AuditEntry.Action.CHANGED
    _write(instance, action, vars(instance).pop("_audited"), after)


def _deleted(instance: Model, **signal: Any) -> None:
    _write(instance, AuditEntry.Action.DELETED, _values(instance), {})


def _values(row: Model) -> dict[str, object]:
    return {field.name: field.value_from_object(row) for field in row._meta.fields if field.name not in _UNAUDITED}


def _write(row: Model, action: str, before: dict[str, object], after: dict[str, object]) -> None:
    changes = {
        name: [HIDDEN if value and is_secret(name) else value for value in (before.get(name), after.get(name))]
        for name in before | after
        if before.get(name) != after.get(name)
    }
    if changes:
        tenant_id = row.pk if isinstance(row, Tenant) else getattr(row, "tenant_id", None)
        note(action, str(row._meta.verbose_name), str(row), changes, tenant_id=tenant_id, object_id=str(row.pk))


def note(action: str, kind: str, name: str, changes: dict[str, Any], **more: Any) -> None:
    source, actor = _author.get()
    AuditEntry.objects.create(
        actor=actor(), source=source, action=action, kind=kind, name=name, changes=changes, **more
    )
