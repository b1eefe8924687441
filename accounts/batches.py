import time
from typing import Any

from django.db.models import QuerySet

BATCH = 1000
RUN_SECONDS = 30
PAUSE_SECONDS = 0.05  # SQLite's other writers need a gap


def delete_in_batches(rows: QuerySet[Any]) -> None:
    """Each batch is a short transaction. What one run has no time for is left to the next."""
    deadline = time.monotonic() + RUN_SECONDS
    while time.monotonic() < deadline and (batch := list(rows.order_by().values_list("pk", flat=True)[:BATCH])):
        rows.model._default_manager.filter(pk__in=batch).only("pk").delete()
        time.sleep(PAUSE_SECONDS)
