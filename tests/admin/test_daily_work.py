"""Forms, keys, capture and the dashboard's lists, over plain HTTP."""

import re
import sqlite3
import time
from contextlib import closing

import pytest

from protocols.losses import Loss
from telemetry import capture, review
from telemetry.models import Capture, Mark, MarkCount, RequestRecord
from telemetry.record import Attempt, Record, first_id_at
from telemetry.store import store
from tests.admin.conftest import add, secret_in
from tests.calls import KEY, ask
from tests.provider import error
from tests.replies import Answer
from tests.servers import eventually

PROMPT, REPLY = "a-prompt-that-is-private", "a-reply-that-is-private"


def new_key(operator, name, tenant=1, **fields):
    page = add(operator, "accounts/apikey", tenant=tenant, name=name, **fields)
    assert "no-store" in page.headers["cache-control"]
    return re.search(r"playground/\?key=(\d+)", page.text)[1], secret_in(page)


def works(gateway, secret):
    return gateway.http.get("/v1/models", headers={"x-api-key": secret}).is_success


def test_a_key_is_rotated_and_then_revoked_for_good(gateway, operator):
    id, first = new_key(operator, "rotating")
    second = secret_in(operator.post(f"/admin/accounts/apikey/{id}/rotate/", data={"hours": 1}))
    eventually(lambda: works(gateway, second))
    assert works(gateway, first)
    operator.get(f"/admin/accounts/apikey/{id}/revoke/")
    assert "Revoke</a>" in operator.get(f"/admin/accounts/apikey/{id}/change/").text
    operator.post(f"/admin/accounts/apikey/{id}/revoke/")
    eventually(lambda: not works(gateway, second))
    assert not works(gateway, first)
    assert operator.post(f"/admin/accounts/apikey/{id}/rotate/", data={"hours": 1}).status_code == 404
    assert operator.post(f"/admin/accounts/apikey/{id}/delete/", data={"post": "yes"}).status_code == 403
    history = operator.get(f"/admin/accounts/apikey/{id}/history/", follow_redirects=True).text
    assert history.count("admin (admin)") == 3 and "revoked_at" in history


def test_a_keys_models_are_typed_with_commas_and_can_be_emptied(gateway, operator):
    def models():
        answer = gateway.http.get("/v1/models", headers={"x-api-key": secret})
        return [model["id"] for model in answer.json().get("data", [])]

    id, secret = new_key(operator, "narrow", models=" chat, mess* ,")
    assert eventually(models) == ["chat", "messages"]
    form = {"name": "narrow", "models": "", "budget_period": "month", "loss_policy": "declare"}
    assert operator.post(f"/admin/accounts/apikey/{id}/change/", data=form).status_code == 302
    eventually(lambda: "gemini" in models())


def test_mistakes_in_a_form_are_explained(operator):
    id, _ = new_key(operator, "second")
    renamed = {"name": "main", "budget_period": "month", "loss_policy": "declare"}
    deployment = {"model": 1, "provider": 1, "upstream_model": "new", "priority": 0, "weight": 1}
    deployment |= {"connect_timeout": 5, "read_timeout": 60}
    moved = {"name": "chat", "base_url": "http://127.0.0.1:9", "formats": "openai_responses"}
    model = {"name": "new", "lifecycle": "active", "deployments-TOTAL_FORMS": 0, "deployments-INITIAL_FORMS": 0}
    for page, said in [
        (operator.post("/admin/routing/provider/1/change/", data=moved), "give the key again"),
        (add(operator, "routing/model", **model, fallbacks="chat, absent"), "no model named"),
        (operator.post(f"/admin/accounts/apikey/{id}/change/", data=renamed), "already exists"),
        (add(operator, "accounts/apikey", tenant=1, name="short", secret="abc"), "16 or more"),
        (add(operator, "accounts/apikey", tenant=1, name="twin", secret=KEY), "has, or had, this secret"),
        (add(operator, "accounts/member", tenant=1, role="viewer", username="a b"), "valid username"),
        (add(operator, "routing/provider", name="nowhere"), "Give a base URL"),
        (add(operator, "routing/provider", name="odd", api_key="nøkkel"), "not ASCII"),
        (add(operator, "routing/deployment", **deployment, pricing="{"), "valid JSON"),
        (add(operator, "routing/deployment", **deployment, capabilities='{"wings": true}'), "wings"),
        (operator.post("/admin/capabilities/1/", data={"context_tokens": "-4"}), "greater than or equal to 1"),
        (operator.post("/admin/routing/provider/1/connect/", data={"others": "ø"}), "Nothing was imported"),
    ]:
        assert page.status_code == 200 and said in page.text, said
    assert add(operator, "routing/deployment", **deployment, pricing="", disabled="on").status_code == 302


@pytest.mark.parametrize(
    ("switches", "captured"),
    [(["allow_storage"], False), (["capture_bodies"], False), (["allow_storage", "capture_bodies"], True)],
)
def test_bodies_are_kept_only_on_request_and_never_in_the_clear(gateway, operator, provider, switches, captured):
    added = add(operator, "accounts/tenant", name="-".join(switches), **dict.fromkeys(switches, "on"))
    _, secret = new_key(operator, "main", added.headers["location"].rpartition("=")[2])
    eventually(lambda: works(gateway, secret))
    provider.script(Answer(REPLY))
    record = gateway.record(ask(gateway, model="gemini", key=secret, text=f"{PROMPT} {secret}"), secret)
    page = operator.get(f"/admin/requests/{record['id']}/").text
    assert (page.count(PROMPT), page.count(REPLY), "&quot;contents&quot;" in page) == (2 * captured, captured, captured)
    assert secret not in page and PROMPT not in str(record)
    with closing(sqlite3.connect(gateway.home / "candor.sqlite3")) as database:
        assert not re.search(f"{PROMPT}|{REPLY}", "".join(database.iterdump()))
        sealed = database.execute("SELECT sealed FROM telemetry_capture WHERE record_id = ?", [record["id"]]).fetchall()
    assert len(sealed) == captured and PROMPT.encode() not in b"".join(row[0] for row in sealed)


def test_the_dashboard_names_a_failing_deployment_and_the_top_loss(gateway, operator, provider):
    assert "cooling down" not in operator.get("/admin/").text
    provider.script(error(429, retry_after="60"))
    ask(gateway, model="responses", frobnicate=1)
    assert re.search(r"responses/gpt-5.*\s*.*cooling down", operator.get("/admin/").text)
    eventually(lambda: "frobnicate=dropped" in operator.get("/admin/?range=month").text, 40)


def stored(hours_ago, **fields):
    started = time.time() - hours_ago * 3600
    record = Record(
        first_id_at(started).ljust(32, "a"), started, 1, 1, "sk", "anthropic_messages", "generate", **fields
    )
    record.details.attempts, record.details.losses = [Attempt("m", "p", "u", "f", 1, 0)], [Loss("seed", "dropped", "")]
    record.bodies = capture.sealed(record, {"said": "x" * 500_000}, None, [])
    store([record])
    return RequestRecord.objects.get(pk=record.id)


@pytest.mark.django_db
def test_bodies_are_bounded_and_last_a_day():
    fresh, stale = stored(23), stored(25)
    assert "characters left out" in capture.bodies_of(fresh)["received"]
    assert capture.bodies_of(stale) == {}
    capture.forget_expired()
    assert list(Capture.objects.values_list("pk", flat=True)) == [fresh.pk]


@pytest.mark.django_db
def test_the_review_counts_once_and_its_marks_go_with_their_records():
    old, new = stored(5, state="completed"), stored(1, state="completed")
    for _ in range(2):
        RequestRecord.objects.update(unreviewed=True)
        review.review()
    old.delete()
    review.forget_orphans()
    assert list(Mark.objects.values_list("record", "name")) == [(new.pk, "seed=dropped")]
    assert list(MarkCount.objects.values_list("requests", flat=True)) == [1, 1]


def test_a_corrected_provider_is_tested_again(operator, provider):
    connect = add(operator, "routing/provider", name="mistyped", preset="llamacpp").headers["location"]
    form = {"name": "mistyped", "preset": "llamacpp", "base_url": provider.url, "_save": ""}
    assert operator.post(connect.replace("connect", "change"), data=form).headers["location"] == connect
