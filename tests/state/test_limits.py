import openai
import pytest

from tests import servers
from tests.money.accounts import PRICING, secret, tenant
from tests.sdks import openai_client
from tests.state.test_background import ended

LIMITS = {
    "queueing": {"requests_per_minute": 2},
    "one-job": {"concurrent_requests": 1},
    "penniless": {"budget_usd": 0},
    "writing": {"requests_per_minute": 3},
}


@pytest.fixture(scope="module", params=["alone", "clustered"])
def site(request):
    gateway = request.getfixturevalue(request.param)
    paid = {"name": "paid-job", "deployments": [{"provider": "chat", "upstream_model": "job", "pricing": PRICING}]}
    gateway.apply({"models": [paid], "tenants": [tenant(name, limits) for name, limits in LIMITS.items()]})
    servers.eventually(lambda: gateway.http.get("/v1/models", headers={"x-api-key": secret("writing")}).is_success)
    return gateway


def submit(client):
    return client.responses.create(model="paid-job", input="Hi", background=True).id


def test_a_background_response_counts_as_one_request_when_it_is_queued(site, provider):
    client = openai_client(site, secret("queueing"))
    jobs = [submit(client), submit(client)]
    with pytest.raises(openai.RateLimitError, match="2 requests a minute"):
        submit(client)
    assert [ended(client, id).status for id in jobs] == ["completed", "completed"]


def test_a_job_is_not_refused_for_its_own_submission(site, provider):
    client = openai_client(site, secret("one-job"))
    assert ended(client, submit(client)).status == "completed"


def test_nothing_is_queued_once_the_budget_is_used(site):
    with pytest.raises(openai.APIStatusError, match=r"402.*used up"):
        submit(openai_client(site, secret("penniless")))


def test_writing_to_conversations_counts_as_requests_but_reading_and_deleting_do_not(site):
    conversations = openai_client(site, secret("writing")).conversations
    id = conversations.create().id
    writes = [
        lambda: conversations.items.create(id, items=[{"role": "user", "content": "Hi"}]),
        lambda: conversations.update(id, metadata={"a": "b"}),
    ]
    for write in writes:
        write()
    for write in (*writes, conversations.create):
        with pytest.raises(openai.RateLimitError) as caught:
            write()
        assert int(caught.value.response.headers["retry-after"]) >= 1
    assert site.record(caught.value.request_id, secret("writing"))["operation"] == "store"
    assert len(conversations.items.list(id).data) == 1
    assert conversations.delete(id).deleted
