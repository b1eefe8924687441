"""What runs often must not read a long history. The work is counted in SQLite's own steps, so no clock is involved."""

import os
import time
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from gateway.jobs import JOBS
from gateway.limits.alone import insist_on_being_alone
from routing import kept
from routing.models.kept import KeptState
from routing.models.stored import OutputItem, StoredResponse
from routing.stored import responses
from telemetry.findings import report
from telemetry.lookup import find
from telemetry.models import RequestRecord
from telemetry.record import Record, first_id_at
from telemetry.spend import spent_by
from telemetry.store import store

HISTORY = 1000


def turns(key, count, seconds_ago=0):
    """Each of a conversation of its own, and of a kind for which the review looks for earlier turns."""
    started, records = time.time() - seconds_ago, []
    for _ in range(count):
        id = first_id_at(started) + os.urandom(10).hex()
        records.append(Record(id, started, key.tenant_id, key.pk, "", "openai_responses", "generate", conversation=id))
        records[-1].details.traits.history = {2: "digest"}
    store(records)
    return [record.id for record in records]


def add_history(key):
    ids, tenant, later = turns(key, HISTORY, 60), key.tenant_id, timezone.now() + timedelta(days=1)
    StoredResponse.objects.bulk_create(StoredResponse(id, tenant, expires_at=later, items=b"", head=b"") for id in ids)
    OutputItem.objects.bulk_create(OutputItem(response_id=id, item_id=id) for id in ids)
    KeptState.objects.bulk_create(KeptState(tenant_id=tenant, call_id=id, token="", expires_at=later) for id in ids)


def steps_of(work, key):
    RequestRecord.objects.update(rolled_up=True, unreviewed=False)
    [id], steps = turns(key, 1), []
    connection.connection.set_progress_handler(lambda: steps.append(1), 1)
    work(key, id)
    connection.connection.set_progress_handler(None, 1)
    return len(steps)


WORK = {
    "a key's spend": lambda key, id: spent_by(key),
    "a tenant's spend": lambda key, id: spent_by(key.tenant),
    "a record with its findings": lambda key, id: report(find(id, key.tenant_id)),
    "a record that is not there": lambda key, id: find("unknown", key.tenant_id),
    "a stored chain": lambda key, id: responses.chain(key.tenant_id, id),
    "stored items": lambda key, id: responses.find_items(key.tenant_id, ["a", "b"]),
    "the issuers of items": lambda key, id: responses.issuers_of(key.tenant_id, {"a", "b"}),
    "kept state": lambda key, id: kept._recall(key.tenant_id, ["a", "b"]),
} | {
    f"{job.__module__}.{job.__name__}": lambda key, id, job=job: job()
    for job in JOBS
    if job is not insist_on_being_alone
}


@pytest.mark.parametrize("name", WORK)
def test_the_work_does_not_grow_with_the_history(key, name):
    before = steps_of(WORK[name], key)
    add_history(key)
    assert steps_of(WORK[name], key) < before + HISTORY
