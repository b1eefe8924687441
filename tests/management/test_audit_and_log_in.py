from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.operation.admin import first_password, log_in


def browser(site):
    return httpx.Client(base_url=site.gateway.url, trust_env=False, timeout=60)


def latest(site):
    [entry] = site.rows("audit?limit=1")
    return entry["source"], entry["actor"], entry["action"], entry["kind"], entry["changes"]


def test_the_api_leaves_an_entry_for_a_change_and_none_otherwise(site):
    path = f"keys/{site.do('POST', 'keys', {'tenant': site.plum, 'name': 'audited'})['id']}"
    assert latest(site)[-1]["secret_sha256"] == [None, "[hidden]"]
    for _ in range(2):
        site.do("PATCH", path, {"requests_per_minute": 5}, "admin")
        assert latest(site) == ("api", "plum-admin", "changed", "API key", {"requests_per_minute": [None, 5]})


def test_a_deletion_names_what_went_with_it(site):
    model = site.do("POST", "models", {"name": "doomed"})["id"]
    site.do("POST", "deployments", {"model": model, "provider": 1, "upstream_model": "doomed"})
    site.do("DELETE", f"models/{model}")
    gone = {(entry["action"], entry["name"]) for entry in site.rows("audit?limit=2")}
    assert gone == {("deleted", "doomed"), ("deleted", "chat/doomed")}


def test_apply_and_commands_leave_entries_and_a_dry_run_none(site):
    site.gateway.run("key", "create", "--tenant", "plum", "--name", "by-command")
    change = {"tenants": [{"name": "plum", "keys": [{"name": "by-command", "loss_policy": "strict"}]}]}
    site.gateway.apply(change, "--dry-run")
    assert latest(site)[:4] == ("key", "", "added", "API key")
    site.gateway.apply(change)
    assert latest(site) == ("apply", "", "changed", "API key", {"loss_policy": ["declare", "strict"]})


def test_the_admin_leaves_an_entry(site):
    tenant = site.do("POST", "tenants", {"name": "by-admin"})["id"]
    with browser(site) as http:
        log_in(http, "admin", first_password(site.gateway))
        form = {"post": "yes", "csrfmiddlewaretoken": http.cookies["csrftoken"]}
        assert http.post(f"/admin/accounts/tenant/{tenant}/delete/", data=form).is_redirect
    assert latest(site)[:4] == ("admin", "admin", "deleted", "tenant")


def test_guessing_is_stopped_without_locking_the_user_out_elsewhere(site):
    def attempt(password, address):
        with browser(site) as http:
            return log_in(http, "plum-viewer", password, **{"x-forwarded-for": address})

    with ThreadPoolExecutor(8) as threads:
        pages = [page.text for page in threads.map(attempt, ["wrong"] * 8, [f"2001:db8::{n}" for n in range(8)])]
    checked = sum("Too many log-ins" not in page for page in pages)
    assert checked <= 5
    for _ in range(5 - checked):
        attempt("wrong", "2001:db8::1")
    right = site.passwords["plum-viewer"]
    assert "Too many log-ins" in attempt(right, "2001:db8::ff").text
    assert attempt(right, "192.0.2.1").is_redirect
