"""The one list of encrypted columns, so that a new secret key can take over all of them."""

from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from django.db.models import Model

from accounts.keyring import keyring

Kind = TypeVar("Kind", bound=type[Model])
BATCH = 100


@dataclass(frozen=True)
class Column:
    """It holds `Keyring.encrypt` as bytes, or as base64 text after `prefix`."""

    kind: type[Model]
    name: str
    context: Callable[[Any], bytes]
    prefix: str

    def __str__(self) -> str:
        return f"{self.kind._meta.label}.{self.name}"

    def reencrypt(self) -> Counter[str]:
        """Safe beside running servers: a value that changes meanwhile is left as it is."""
        outcomes: Counter[str] = Counter()
        rows = self.kind._base_manager.order_by("pk")
        batch = list(rows[:BATCH])
        while batch:
            outcomes.update(self._reencrypt(row) for row in batch if getattr(row, self.name))
            batch = list(rows.filter(pk__gt=batch[-1].pk)[:BATCH])
        return outcomes

    def _reencrypt(self, row: Model) -> str:
        stored, context = getattr(row, self.name), self.context(row)
        sealed = b64decode(stored.removeprefix(self.prefix)) if isinstance(stored, str) else bytes(stored)
        if sealed.startswith(keyring().name):
            return "current"
        plain = keyring().decrypt(sealed, context)
        if plain is None:
            return "unreadable"
        sealed = keyring().encrypt(plain, context)
        fresh = self.prefix + b64encode(sealed).decode() if isinstance(stored, str) else sealed
        self.kind._base_manager.filter(pk=row.pk, **{self.name: stored}).update(**{self.name: fresh})
        return "re-encrypted"


COLUMNS: list[Column] = []


def encrypted(name: str, context: Callable[[Any], bytes], prefix: str = "") -> Callable[[Kind], Kind]:
    """Decorates a model. `context` gives, for a row, the context that its value was encrypted with."""

    def register(kind: Kind) -> Kind:
        COLUMNS.append(Column(kind, name, context, prefix))
        return kind

    return register
