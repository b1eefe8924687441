"""Search, the list and the request page, on Postgres."""

import html
import re
from datetime import UTC, datetime, timedelta

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from console.comparison import compared
from console.pages.requests import MAX_READ
from tests import servers
from tests.admin.conftest import errors_in
from tests.admin.stories import CALL, message_of, result, setting, tools, user
from tests.calls import FORMATS, KEY, OTHER_KEY, ask
from tests.provider import as_json, error
from tests.replies import Answer, chat
from tests.servers import eventually


@pytest.fixture(scope="module")
def gateway(running_provider, postgres):
    config = setting(running_provider.url)
    price = {"input": 2, "output": 10, "cache_read": 0.5}
    deployments = [{"provider": "chat", "upstream_model": f"twin-{n}", "priority": n, "pricing": price} for n in (1, 2)]
    config["models"].append({"name": "twins", "deployments": deployments})
    with servers.serve(config, env=servers.on_postgres(postgres)) as gateway:
        yield gateway
        assert errors_in(gateway) == []


def listed(page):
    return re.findall(r'href="/admin/requests/(\w+)/"', page.text)


def older(client, page):
    return client.get("/admin/requests/" + html.unescape(re.search(r'href="(.*)">Older', page.text)[1]))


def section(page, id):
    inside = re.search(f'<section[^>]* id="{id}".*?</section>', page.text, re.S)[0]
    return " ".join(re.sub("<[^>]+>", " ", inside).split())


def page_of(gateway, operator, response):
    return operator.get(f"/admin/requests/{gateway.record(response, KEY)['id']}/")


@pytest.fixture(scope="module")
def pair(gateway, operator, running_provider):
    """Two requests that differ in everything that can be filtered by."""
    running_provider.script(as_json(chat(Answer("Fine."))[0], x_request_id="provider-7"), error(400))
    good = ask(gateway, "responses", "chat", frobnicate=1)
    bad = ask(gateway, "messages", "messages", key=OTHER_KEY)
    eventually(lambda: listed(operator.get("/admin/requests/?loss=frobnicate=dropped")), 40)
    return good, gateway.record(good, KEY)["id"], gateway.record(bad, OTHER_KEY)["id"]


def test_the_box_takes_every_kind_of_id(operator, pair):
    response, id, _ = pair
    for term in (id, f' "{id}" ', f"x-request-id: {id}", response.json()["id"], f"chatcmpl-{id}", "provider-7"):
        assert operator.post("/admin/search/", data={"q": term}).headers["location"] == f"/admin/requests/{id}/"
    for term in (KEY, KEY[:12], f"{KEY[:12]}…"):
        assert operator.post("/admin/search/", data={"q": term}).headers["location"] == "/admin/requests/?key=1"
    assert "Keys that begin like this" in operator.post("/admin/search/", data={"q": "sk-made"}).text
    for term in ("0" * 32, "no\0such", "%", "x" * 9000):
        assert "Nothing matches" in operator.post("/admin/search/", data={"q": term}).text


@pytest.mark.parametrize(
    ("name", "for_good", "for_bad"),
    [
        ("tenant", 1, 2),
        ("key", 1, 2),
        ("model", "chat", "messages"),
        ("deployment", 1, 3),
        ("client_format", FORMATS["responses"], FORMATS["messages"]),
        ("provider_format", FORMATS["chat"], FORMATS["messages"]),
        ("state", "completed", "failed"),
        ("status", 200, 400),
    ],
)
def test_each_filter_keeps_its_own_and_drops_the_other(operator, pair, name, for_good, for_bad):
    _, good, bad = pair
    for value, wanted in ((for_good, good), (for_bad, bad)):
        assert {good, bad} & set(listed(operator.get("/admin/requests/", params={name: value}))) == {wanted}


def test_the_list_is_filtered_by_time_and_loss(operator, pair):
    _, good, _ = pair
    before, after = (f"{datetime.now(UTC) + timedelta(hours=hours):%Y-%m-%dT%H:%M}" for hours in (-1, 1))
    assert good in listed(operator.get("/admin/requests/", params={"since": before, "until": after}))
    assert listed(operator.get("/admin/requests/", params={"since": after})) == []
    assert listed(operator.get("/admin/requests/", params={"until": before})) == []
    assert listed(operator.get("/admin/requests/", params={"loss": "frobnicate=dropped"})) == [good]


@pytest.mark.parametrize(
    "query",
    ["tenant=x", "status=99999999999", "since=0001-01-01", "until=9999-12-31", "model=%00", "before=zz", "loss=%ff"],
)
def test_a_bad_filter_is_no_error(operator, pair, query):
    assert operator.get(f"/admin/requests/?{query}").status_code == operator.get(f"/admin/?{query}").status_code == 200


def test_a_nul_in_an_address_never_reaches_postgres(operator):
    for address in ("auditentry/?kind=%00", "auditentry/?q=%00", "apikey/%00/change/", "apikey/add/?tenant=%00"):
        assert operator.get(f"/admin/accounts/{address}").status_code < 500


def test_pages_hold_each_request_once(gateway, operator, provider):
    responses = [ask(gateway, model="gemini") for _ in range(53)]
    gateway.record(responses[-1], KEY)
    first = operator.get("/admin/requests/?model=gemini")
    second = older(operator, first)
    assert listed(first) + listed(second) == sorted((each.headers["x-request-id"] for each in responses), reverse=True)
    assert "Older" not in second.text


def test_a_rare_request_is_reached_behind_more_than_one_page_reads(gateway, operator, provider):
    rare = gateway.record(ask(gateway, model="forgetful"), KEY)["id"]
    crowd = """
        INSERT INTO telemetry_requestrecord SELECT (jsonb_populate_record(r, jsonb_build_object(
            'id', '0' || to_hex(n), 'model', 'crowd', 'details', '{}'::jsonb, 'rolled_up', true))).*
        FROM telemetry_requestrecord r, generate_series(%s::bigint, %s) n WHERE id = %s
    """
    first = int(rare[:14], 16) + 256  # a millisecond later, and on
    with psycopg.connect(gateway.env["DATABASE_URL"], autocommit=True) as database:
        database.execute(crowd, [first, first + MAX_READ + 10, rare])
        nearest = operator.get("/admin/requests/?model=forgetful")
        further = older(operator, nearest)
        database.execute("DELETE FROM telemetry_requestrecord WHERE model = 'crowd'")
    assert (listed(nearest), listed(further)) == ([], [rare])
    assert "looked as far back as" in nearest.text


def test_the_page_explains_a_failover(gateway, operator, provider):
    refusal = {"error": {"message": "Try later", "type": "busy_error", "code": "E17"}}
    provider.script(as_json(refusal, 503, x_request_id="first-try"), Answer("Fine."))
    page = page_of(gateway, operator, ask(gateway, model="twins", stream=True))
    assert "Nothing went wrong The client got 200 after" in section(page, "verdict")
    assert re.search(
        "in Candor.*twin-1.*503.*Try later.*busy_error.*E17.*first-try.*twin-2.*200 first token",
        section(page, "timeline"),
    )
    assert "chosen Its priority is first" in section(page, "routes")
    assert section(page, "cost").startswith(
        "Usage and cost Input 60 × $2/M $0.00012 Cache read 40 × $0.5/M $0.00002 Output 20 × $10/M $0.0002"
        " Reasoning 10 × $10/M $0.0001 Total $0.00044"
    )


@pytest.mark.parametrize(
    ("reply", "fields", "said"),
    [
        (error(400, "Bad temperature"), {}, "The provider rejected the request Fault: client"),
        (error(429, retry_after="30"), {"model": "impatient"}, "rate limit was reached Fault: provider"),
        (Answer(), {"n": 2, "model": "messages"}, "refused to lose part of the request Fault: client"),
        (Answer(), {"messages": "none"}, "Candor refused the request Fault: client"),
    ],
)
def test_a_failure_with_no_finding_still_has_a_verdict(gateway, operator, provider, reply, fields, said):
    provider.script(reply)
    assert said in section(page_of(gateway, operator, ask(gateway, **fields)), "verdict")


def test_the_page_links_turns_and_marks_what_changed(gateway, operator, scene):
    first = scene.ask(CALL, tools=tools())
    answer = message_of(first)
    late = {"role": "system", "content": "Be brief."}
    messages = [scene.opening, answer, result(answer["tool_calls"][0]["id"]), late, user("Private words")]
    second = scene.ask(messages=messages, tools=tools(), model="gemini")
    later, earlier = page_of(gateway, operator, second), page_of(gateway, operator, first)
    assert second.headers["x-request-id"] in listed(earlier) and first.headers["x-request-id"] in listed(later)
    assert "in the reply 4 chars in the next turn" in section(earlier, "calls")
    assert 'class="del"' not in earlier.text
    assert re.search(r'class="del">.*?instruction.*\s*.*class="ins">.*?user', later.text)
    assert "Private words" not in later.text


NAMES = st.lists(st.sampled_from("abcd"), max_size=8)


@given(NAMES, NAMES)
def test_a_comparison_keeps_both_sides_whole_and_marks_every_difference(received, sent):
    pairs = compared(*({"tools": names, "tool_count": len(names)} for names in (received, sent))).get("Tools", [])
    assert [pair.received.text for pair in pairs if pair.received] == received
    assert [pair.sent.text for pair in pairs if pair.sent] == sent
    assert all(pair.differs for pair in pairs if pair.received != pair.sent)
