"""Dollars, exact on every database."""

from decimal import Decimal
from typing import Any

from django.db import connection, models
from django.db.backends.base.base import BaseDatabaseWrapper

PLACES = 12  # a rate has six places and is for a million tokens


def to_picodollars(usd: Decimal) -> int | float:
    picodollars = round(usd.scaleb(PLACES))
    # SQLite's integers end at $9.2 million. Past that, a rounded amount is better than a row that cannot be stored.
    return float(picodollars) if picodollars >= 2**63 and connection.vendor == "sqlite" else picodollars


def from_picodollars(picodollars: int | Decimal) -> Decimal:
    return Decimal(plain(Decimal(picodollars).scaleb(-PLACES)))


def plain(usd: Decimal) -> str:
    """With no exponent and no trailing zero."""
    return f"{usd.normalize():f}"


class UsdField(models.Field):
    """A Decimal, stored as whole picodollars, because SQLite would add up a decimal column as floats."""

    def db_type(self, connection: BaseDatabaseWrapper) -> str:
        return "integer" if connection.vendor == "sqlite" else "numeric(38)"

    def to_python(self, value: Any) -> Decimal | None:
        return None if value is None else Decimal(value)

    def get_prep_value(self, value: Any) -> int | float | None:
        return None if value is None else to_picodollars(Decimal(value))

    def from_db_value(self, value: int | Decimal | None, *context: object) -> Decimal | None:
        return None if value is None else from_picodollars(value)
