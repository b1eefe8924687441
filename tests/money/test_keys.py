from datetime import UTC, datetime, timedelta
from hashlib import sha256
from io import StringIO

import pytest
import yaml
from django.core.management import CommandError, call_command

from accounts import commands
from accounts.callers import load_callers
from accounts.models import ApiKey
from accounts.models.keys import digest_of
from gateway.configuration.applying import apply
from gateway.configuration.reading import ConfigurationError, read
from tests.money.accounts import limited, secret, tenant
from tests.servers import eventually


@pytest.fixture
def key(db, monkeypatch):
    """`candor key`, on the test's database."""
    monkeypatch.setattr(commands, "migrate", lambda: None)
    return lambda *arguments: call_command("key", *arguments, stdout=StringIO())


@pytest.fixture
def applied(db, tmp_path):
    def run(config):
        path = tmp_path / "candor.yaml"
        path.write_text(config if isinstance(config, str) else yaml.safe_dump(config))
        return apply(read(path))

    return run


def works(secret, after=timedelta(0)):
    caller = load_callers().get(digest_of(secret))
    return bool(caller) and (datetime.now(UTC) + after).timestamp() < caller.expires


def test_a_key_can_be_disabled_and_enabled_but_stays_revoked(key):
    made, states = key("create", "--name", "ci"), []
    for action in ("disable", "enable", "revoke", "enable"):
        key(action, "ci")
        states.append(works(made))
    assert states == [False, True, False, False]
    with pytest.raises(CommandError, match="revoked key cannot be rotated"):
        key("rotate", "ci")


def test_rotation_keeps_the_last_secret_through_the_overlap_only(key):
    first = key("create", "--name", "ci")
    second = key("rotate", "ci", "--overlap", "2")
    assert [works(first, timedelta(hours=hours)) for hours in (1.9, 2.1)] == [True, False]
    third = key("rotate", "ci", "--overlap", "0")
    assert [works(first), works(second), works(third, timedelta(days=999))] == [False, False, True]


def test_a_secret_is_adopted_as_it_is_or_by_its_hash_and_never_twice(key, monkeypatch):
    monkeypatch.setattr("sys.stdin", StringIO(f"{secret('one')}\n"))
    assert secret("one") not in key("create", "--name", "one", "--secret-stdin")
    key("create", "--secret-sha256", sha256(secret("two").encode()).hexdigest().upper())
    assert works(secret("one")) and works(secret("two"))
    key("rotate", "one")
    with pytest.raises(CommandError, match="has, or had, this secret"):
        key("create", "--tenant", "other", "--secret-sha256", digest_of(secret("one")))


def test_the_list_shows_owner_tags_and_status(key):
    key(
        "create",
        "--name",
        "old",
        "--owner",
        "Search\x1b[2J",
        "--tag",
        "ci",
        "--tag",
        "eu",
        "--expires-at",
        "2020-01-01",
    )
    assert key("list").splitlines()[1].split()[3:] == ["expired", "never", r"'Search\x1b[2J'", "ci,eu"]


@pytest.mark.parametrize(
    "arguments",
    [
        ("create", "--budget-usd", "-1"),
        ("create", "--budget-usd", "nan"),
        ("create", "--requests-per-minute", "0"),
        ("create", "--expires-at", "soon"),
        ("create", "--expires-at", "9999-12-31T23:00-05:00"),
        ("create", "--secret-sha256", "abc"),
        ("revoke", "missing"),
        ("rotate", "ci", "--overlap", "-1"),
        ("rotate", "ci", "--overlap", "inf"),
    ],
)
def test_bad_arguments_get_a_sentence(key, arguments):
    key("create", "--name", "ci")
    with pytest.raises(CommandError):
        key(*arguments)
    assert ApiKey.objects.get().status == "active"


def test_applying_twice_changes_nothing_and_an_empty_limit_is_lifted(applied):
    config = limited("http://127.0.0.1:1")
    config["tenants"] = [
        tenant("plum", {"budget_usd": 20.5, "tokens_per_minute": 9}, expires_at="2030-01-31", tags="ci")
    ]
    assert applied(config)
    assert applied(config) == []
    applied({"tenants": [tenant("plum", {"budget_usd": None})]})
    key = ApiKey.objects.get()
    assert (key.budget_usd, key.tokens_per_minute, key.tags) == (None, 9, ["ci"])


def test_an_old_file_does_not_undo_a_rotation(applied):
    applied({"tenants": [tenant("plum")]})
    new = ApiKey.objects.get().rotate(timedelta(0))
    assert "was rotated" in applied({"tenants": [tenant("plum")]})[0]
    assert (works(new), works(secret("plum"))) == (True, False)


@pytest.mark.parametrize(
    ("setting", "problem"),
    [
        ("limits: {request_per_minute: 1}", "Did you mean requests_per_minute"),
        ("limits: {budget_usd: 1}", "not a setting"),
        ("limits: {concurrent_requests: 1.5}", "must be an integer"),
        ("limits: 5", "must hold settings"),
        ("pricing: {input: -1}", "input must be from 0"),
        ("pricing: {input: nan}", "input must be from 0"),
        ("pricing: {input: $3}", "input"),
        ("pricing: {output: 0.0000001}", "decimal places"),
        ("pricing: {tiers: [{input: 1}]}", "above_input_tokens"),
    ],
)
def test_a_bad_limit_or_price_is_reported_at_its_line(applied, setting, problem):
    start = "providers: [{name: p, preset: openai}]\nmodels:\n- name: m\n  deployments:\n  - provider: p\n"
    with pytest.raises(ConfigurationError, match=f"line 7: .*{problem}"):
        applied(f"{start}    upstream_model: u\n    {setting}\n")


def test_disabling_and_expiry_reach_every_process(cluster):
    def statuses(name):
        return {g.http.get("/v1/models", headers={"x-api-key": secret(name)}).status_code for g in cluster.gateways}

    cluster.gateways[0].apply({"tenants": [tenant("paused"), tenant("lapsed", expires_at="2020-01-01")]})
    eventually(lambda: statuses("paused") == {200})
    assert statuses("lapsed") == {401}
    assert cluster.gateways[0].run("key", "disable", "paused").returncode == 0
    eventually(lambda: statuses("paused") == {401}, 2)
