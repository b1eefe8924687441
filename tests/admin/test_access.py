"""Every admin address, as each kind of visitor. The tenant "quince" is the one that outsiders must not see."""

import html
import re
from types import SimpleNamespace

import pytest
from django.contrib.admindocs.views import extract_views_from_urlpatterns, simplify_regex

from console.urls import urlpatterns
from tests import servers
from tests.admin.conftest import add, errors_in, member, secret_in, session
from tests.admin.stories import tools
from tests.calls import FORMATS, KEY, OTHER_KEY, ask
from tests.provider import as_json
from tests.replies import Answer
from tests.servers import eventually

MARKUP = "\"'><img/src=x>"
# Each is the first row of its kind, so an ID of 1 always names something of theirs.
THEIRS = "quince"
OPEN_TO_MEMBERS = re.compile(
    r"/admin/(|login/|logout/|jsi18n/|password_change/(done/)?|search/|requests/|playground/"
    r"|accounts/\w+/|accounts/(apikey|member|managementtoken)/add/)"
)


@pytest.fixture(scope="module")
def gateway(running_provider):
    def serving(name):
        provider = {"name": name, "base_url": f"{running_provider.url}/v1", "formats": [FORMATS["chat"]]}
        deployment = {"provider": name, "upstream_model": name, "pricing": {"input": 1000, "output": 1000}}
        return provider, {"name": name, "deployments": [deployment]}

    def tenant(name, secret):
        key = {"name": name, "secret": secret, "models": [name], "owner": name, "tags": [name]}
        return {"name": name, "keys": [key], "capture_bodies": True, "limits": {"budget_usd": 0.15}}

    theirs = THEIRS + MARKUP
    providers, models = zip(serving(theirs), serving("fig"), strict=True)
    config = {"providers": providers, "models": models, "tenants": [tenant(theirs, KEY), tenant("fig", OTHER_KEY)]}
    with servers.serve(config) as gateway:
        yield gateway
        assert errors_in(gateway) == []


@pytest.fixture(scope="module")
def world(gateway, operator, running_provider):
    name = THEIRS + MARKUP
    failure = {"error": {"message": name, "type": name, "code": name, "param": name}}
    running_provider.script(as_json(failure, 500, x_request_id=name), Answer(calls=[(name, name)]))
    theirs = ask(gateway, "responses", name, text="A prompt", tools=[{"type": "function", "name": name}], **{name: 1})
    running_provider.script()
    ours = ask(gateway, model="fig", key=OTHER_KEY, tools=tools())
    viewer = member(gateway, operator, f"{THEIRS}-viewer", 1, "viewer")
    token = add(viewer, "accounts/managementtoken", name=name)
    assert gateway.http.get("/api/tenants", headers={"authorization": f"Bearer {secret_in(token)}"}).is_success
    eventually(lambda: all(words in operator.get("/admin/").text for words in ("are not JSON", "of $0.15")), 40)
    return SimpleNamespace(
        theirs=theirs.headers["x-request-id"],
        ours=ours.headers["x-request-id"],
        viewer=viewer,
        outsider=member(gateway, operator, "fig-admin", 2, "admin"),
    )


def addresses(world):
    routes = [simplify_regex(view[1]) for view in extract_views_from_urlpatterns(urlpatterns)]
    found = {
        re.sub("<.+?>", "1", route.replace("<slug:id>", world.theirs).replace("<app_label>", "accounts"))
        for route in routes
    }
    assert len(found) > 60
    return sorted(f"/admin{route}" for route in found if route != "/logout/")


def audit_trail(operator):
    return re.findall(r"auditentry/\d+/", operator.get("/admin/accounts/auditentry/").text)


def test_a_stranger_is_sent_to_the_log_in(gateway, world):
    for address in set(addresses(world)) - {"/admin/login/"}:
        assert gateway.http.get(address).headers["location"].startswith("/admin/login/"), address


def test_an_outsider_sees_and_changes_nothing_of_another_tenant(operator, world):
    before = audit_trail(operator)
    form = {"post": "yes", "name": "taken", "tenant": 1, "role": "admin", "username": "intruder", "hours": 0}
    form |= {"key": 1, "format": FORMATS["chat"], "budget_period": "day", "loss_policy": "declare", "cap_usd": 1}
    for address in addresses(world):
        answers = [world.outsider.get(address)]
        if address != "/admin/accounts/managementtoken/add/":  # anyone may make a token of their own
            answers.append(world.outsider.post(address, data=form))
        for answer in answers:
            assert THEIRS not in answer.text and world.theirs not in answer.text.replace(address, ""), address
            assert answer.status_code in (302, 403, 404, 405) or OPEN_TO_MEMBERS.fullmatch(address), address
    assert audit_trail(operator) == before


def test_an_outsider_reaches_nothing_through_parameters(operator, world):
    id = world.theirs
    addresses = [
        *(f"search/?q={term}" for term in (id, f"resp_{id}", THEIRS + MARKUP, KEY, KEY[:10])),
        *(f"requests/?{filter}" for filter in ("tenant=1", "key=1", "deployment=1", "finding=arguments_not_json")),
        "?tenant=1",
        "playground/?key=1",
        "accounts/apikey/?tenant__id__exact=1",
        "accounts/auditentry/?kind=tenant&object_id=1",
        "accounts/member/?q=viewer",
        "autocomplete/?app_label=accounts&model_name=apikey&field_name=tenant",
        "autocomplete/?app_label=accounts&model_name=member&field_name=user",
        "autocomplete/?app_label=routing&model_name=deployment&field_name=provider",
    ]
    for address in addresses:
        assert THEIRS in operator.get(f"/admin/{address}", follow_redirects=True).text, address
        seen = world.outsider.get(f"/admin/{address}", follow_redirects=True)
        assert THEIRS not in seen.text and f"/requests/{id}" not in seen.text, address
    assert world.outsider.get("/admin/accounts/apikey/?secret_sha256__startswith=a").status_code == 400


def test_a_members_charts_count_only_their_tenant(operator, world):
    def requests(client):
        return re.search(r'<h2>Requests</h2>\s*<p><span class="big">(\d+)', client.get("/admin/").text)[1]

    assert (requests(operator), requests(world.outsider)) == ("2", "1")


def test_a_viewer_reads_their_tenant_and_changes_nothing(operator, world):
    before = audit_trail(operator)
    for address in addresses(world):
        if "managementtoken" not in address:
            world.viewer.post(
                address, data={"post": "yes", "name": "x", "hours": 0, "key": 1, "format": FORMATS["chat"]}
            )
    assert audit_trail(operator) == before
    assert world.viewer.post("/admin/playground/send/", data={"key": 1, "format": FORMATS["chat"]}).status_code == 404
    assert "arguments are not JSON" in world.viewer.get(f"/admin/requests/{world.theirs}/").text


def test_only_a_tenants_admins_read_its_bodies(operator, world):
    assert "A prompt" in operator.get(f"/admin/requests/{world.theirs}/").text
    assert "A prompt" not in world.viewer.get(f"/admin/requests/{world.theirs}/").text
    assert "Hello" in world.outsider.get(f"/admin/requests/{world.ours}/").text


def test_a_tenants_admin_cannot_raise_its_budget_or_enrol_a_user_who_exists(world):
    raised = world.outsider.post("/admin/accounts/tenant/2/change/", data={"name": "fig", "budget_period": "day"})
    assert raised.status_code == 403
    assert "name is taken" in add(world.outsider, "accounts/member", username="ADMIN", tenant=2, role="viewer").text


def test_a_tenants_admin_cannot_learn_whether_a_secret_is_anothers(world):
    page = add(world.outsider, "accounts/apikey", tenant=2, name="guess", secret=KEY)
    assert secret_in(page) != KEY


def test_markup_in_names_tools_and_provider_errors_stays_text(gateway, operator, world, provider):
    provider.script(as_json({"data": [{"id": MARKUP}]}))
    pages = {address: operator.get(address) for address in addresses(world)}
    pages["new key"] = add(operator, "accounts/apikey", tenant=1, name=MARKUP)
    id = re.search(r"playground/\?key=(\d+)", pages["new key"].text)[1]
    pages["message"] = operator.post(f"/admin/accounts/apikey/{id}/revoke/", follow_redirects=True)
    for address, page in pages.items():
        assert page.status_code < 500 and "<img/src" not in page.text, address
    shown = [address for address, page in pages.items() if html.escape(MARKUP) in page.text]
    assert len(shown) > 20 and pages[f"/admin/requests/{world.theirs}/"].text.count(html.escape(MARKUP)) > 10


def test_a_user_with_no_tenant_sees_nothing(gateway, operator, world):
    password = "made-up-password-of-a-loner"
    add(operator, "auth/user", username="loner", password1=password, password2=password)
    loner = session(gateway, "loner", password)
    for address in filter(OPEN_TO_MEMBERS.fullmatch, addresses(world)):
        page = loner.get(address)
        assert page.status_code < 500 and THEIRS not in page.text and "fig-admin" not in page.text, address
