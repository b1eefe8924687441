import pytest

from accounts.models import ApiKey, Tenant


@pytest.fixture
def key(db):
    key = ApiKey(tenant=Tenant.objects.create(name="plum"), name="ci")
    key.set_secret()
    key.save()
    return key
