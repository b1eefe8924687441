import pytest

from accounts.models import Tenant
from routing.stored import responses
from routing.stored.responses import Turn


@pytest.mark.django_db
def test_a_chain_loads_in_one_query_however_long_it_is(django_assert_num_queries):
    tenant, parent = Tenant.objects.create(name="plum"), ""
    for number in range(200):
        turn = Turn(f"resp_{number:032x}", [{"role": "user", "content": str(number)}], [])
        responses.save(tenant.pk, {"status": "completed"}, turn, parent)
        parent = turn.id
    with django_assert_num_queries(1):
        turns = responses.chain(tenant.pk, parent)
    assert [turn.input[0]["content"] for turn in turns] == list(map(str, range(200)))
