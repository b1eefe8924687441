from datetime import UTC, datetime

import pytest
from django.apps import apps
from django.db.models import BinaryField
from hypothesis import given
from hypothesis import strategies as st

from accounts.encrypted import BATCH, COLUMNS
from accounts.keyring import Keyring, keyring
from accounts.models import Tenant
from protocols.seals import Contents, Seals
from routing.models import KeptState
from telemetry.models import Capture
from telemetry.models.review import bodies_context

OLD, NEW = Keyring(["old"]), Keyring(["new"])


@given(st.binary(), st.binary())
def test_only_its_own_key_and_context_open_a_value(plain, context):
    sealed = OLD.encrypt(plain, context)
    assert Keyring(["new", "old"]).decrypt(sealed, context) == plain
    assert NEW.decrypt(sealed, context) is OLD.decrypt(sealed, context + b"x") is None
    assert sealed != OLD.encrypt(plain, context)


@given(st.integers(0, 36))
def test_a_changed_or_shortened_value_does_not_open(index):
    sealed = bytearray(OLD.encrypt(b"plain", b""))
    assert OLD.decrypt(bytes(sealed[:index]), b"") is None
    sealed[index] ^= 1
    assert OLD.decrypt(bytes(sealed), b"") is None


def test_every_column_of_bytes_is_known_to_rotation():
    columns = {(kind, f.name) for kind in apps.get_models() for f in kind._meta.fields if isinstance(f, BinaryField)}
    assert columns <= {(column.kind, column.name) for column in COLUMNS}


@pytest.fixture
def rotating(db, settings):
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = "new", ["old"]
    keyring.cache_clear()
    yield {column.kind: column for column in COLUMNS}
    keyring.cache_clear()


def test_columns_of_bytes_and_of_seals_move_to_the_new_key(rotating):
    tenant, contents, ids = Tenant.objects.create(name="plum"), Contents("issuer", []), map(str, range(BATCH + 1))
    token = Seals(OLD, tenant.pk).seal(contents)
    KeptState.objects.create(tenant=tenant, call_id="a", token=token, expires_at=datetime.now(UTC))
    Capture.objects.bulk_create(Capture(pk=id, sealed=OLD.encrypt(b"body", bodies_context(id))) for id in ids)
    Capture.objects.create(pk="lost", sealed=Keyring(["lost"]).encrypt(b"body", bodies_context("lost")))

    assert rotating[KeptState].reencrypt() == {"re-encrypted": 1}
    assert rotating[Capture].reencrypt() == {"re-encrypted": BATCH + 1, "unreadable": 1}
    assert rotating[Capture].reencrypt() == {"current": BATCH + 1, "unreadable": 1}
    assert Seals(NEW, tenant.pk).open(KeptState.objects.get().token) == contents
    assert NEW.decrypt(bytes(Capture.objects.get(pk="7").sealed), bodies_context("7")) == b"body"
