import time
from typing import Any

from django.db import connection
from django.db.models import Model, QuerySet

BATCH = 1000
RUN_SECONDS = 30
PAUSE_SECONDS = 0.05  # SQLite's other writers need a gap


def delete_in_batches(rows: QuerySet[Any], size: int | None = None) -> None:
    """Each batch is a short transaction. What one run has no time for is left to the next."""
    deadline = time.monotonic() + RUN_SECONDS
    ids = rows.order_by().values_list("pk", flat=True)
    while time.monotonic() < deadline and (batch := list(ids[: size or BATCH])):
        rows.model._default_manager.filter(pk__in=batch).only("pk").delete()
        time.sleep(PAUSE_SECONDS)


def insert_new(kind: type[Model], rows: list[dict[str, Any]]) -> None:
    """Takes columns as the database does, and skips rows that exist. The ORM's insert costs more than a request."""
    if rows:
        columns, places = ", ".join(map(connection.ops.quote_name, rows[0])), ", ".join(["%s"] * len(rows[0]))
        statement = f"INSERT INTO {kind._meta.db_table} ({columns}) VALUES ({places}) ON CONFLICT DO NOTHING"
        with connection.cursor() as cursor:
            cursor.executemany(statement, [tuple(row.values()) for row in rows])
