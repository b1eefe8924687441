import io

import pytest
from django.core.management import CommandError, call_command

from accounts.keyring import Keyring
from gateway.discovery import Listed, list_models
from protocols.failure import Failure
from routing.matrix import Cell, matrix
from routing.models import Deployment, Provider
from tests import servers
from tests.calls import PROVIDER_KEY
from tests.provider import Raw, as_json, error

LIST = {"data": [{"id": "big-2", "context_window": 9000}, {"id": "big-1"}, {"id": "small"}]}


@pytest.mark.parametrize(
    ("preset", "path", "body"),
    [
        ("anthropic", "/v1/models?limit=1000", {"data": [{"id": "m", "max_input_tokens": 9, "max_tokens": 5}]}),
        (
            "gemini",
            "/v1beta/models?pageSize=1000",
            {"models": [{"name": "models/m", "inputTokenLimit": 9, "outputTokenLimit": 5}]},
        ),
        ("minimax", "/v1/models", [{"id": "m", "meta": {"n_ctx": 9}, "max_completion_tokens": 5}]),
    ],
)
def test_each_kind_of_list_is_read(provider, preset, path, body):
    provider.script(as_json(body))
    assert list_models(Provider(preset=preset, base_url=f"{provider.url}/v1")) == [Listed("m", 9, 5)]
    assert (provider.last.method, provider.last.path) == ("GET", path)


@pytest.mark.parametrize(
    ("preset", "first", "last", "cursor"),
    [
        ("anthropic", {"data": [{"id": "a"}], "has_more": True, "last_id": "a"}, {"data": [{"id": "b"}]}, "after_id=a"),
        ("gemini", {"models": [{"name": "a"}], "nextPageToken": "x+y"}, {"models": [{"name": "b"}]}, "pageToken=x%2By"),
    ],
)
def test_every_page_is_read_and_none_for_ever(provider, preset, first, last, cursor):
    source = Provider(preset=preset, base_url=provider.url)
    provider.script(as_json(first), as_json(last))
    assert list_models(source) == [Listed("a"), Listed("b")]
    assert provider.last.path.endswith(f"&{cursor}")
    provider.script(as_json(first))
    assert (list_models(source), len(provider.received)) == ([Listed("a")], 2)


@pytest.mark.parametrize(
    "reply", [Raw([b"<html>"]), as_json({"data": [7]}), as_json({"data": [{"id": 7}]}), as_json(7)]
)
def test_what_is_not_a_list_is_reported(provider, reply):
    provider.script(reply)
    with pytest.raises(Failure, match="Check the base URL"):
        list_models(Provider(preset="openai", base_url=provider.url))


@pytest.fixture
def add(provider, monkeypatch, transactional_db):
    def run(*flags):
        monkeypatch.setattr("sys.stdin", io.StringIO(PROVIDER_KEY))
        output = io.StringIO()
        call_command("provider", "add", "groq", "--base-url", provider.url, *flags, stdout=output, stderr=output)
        return output.getvalue()

    provider.script(as_json(LIST))
    return run


def test_adding_a_provider_lists_its_models_and_imports_the_chosen(add, provider):
    assert add("--key-from-stdin").split()[:3] == ["big-1", "big-2", "small"]
    assert provider.last.headers["authorization"] == f"Bearer {PROVIDER_KEY}"
    assert add("--model", "big-*") == add("--model", "big-1") == "groq serves: big-1, big-2.\n"
    cells = matrix(Deployment.objects.get(upstream_model="big-2"))["openai_responses"]
    assert cells["context_tokens"] == Cell("supported", "probe", 9000)


def test_a_refused_key_or_an_empty_pattern_adds_nothing(add, provider):
    with pytest.raises(CommandError, match="No listed model matches"):
        add("--key-from-stdin", "--model", "small", "--model", "tiny*")
    provider.script(error(401, f"{PROVIDER_KEY} is wrong"))
    with pytest.raises(CommandError, match="refused") as refusal:
        add("--key-from-stdin")
    assert PROVIDER_KEY not in str(refusal.value) and not Provider.objects.exists()


def test_a_stored_key_does_not_move_to_another_address(add, provider):
    add("--key-from-stdin")
    with pytest.raises(CommandError, match="--key-from-stdin"):
        add("--base-url", f"{provider.url}/elsewhere")
    assert len(provider.received) == 1


def test_the_presets_variable_goes_to_no_other_address(add, provider, monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", "made-up-variable")
    with pytest.raises(CommandError, match="only to the preset's own address"):
        add()
    assert provider.received == []


def test_a_wrong_secret_key_does_not_cost_the_stored_key(add, monkeypatch):
    add("--key-from-stdin")
    stored = Provider.objects.get().encrypted_key
    monkeypatch.setattr("routing.models.providers.keyring", lambda: Keyring(["another made-up secret key"]))
    with pytest.raises(CommandError, match="Set CANDOR_SECRET_KEY"):
        add()
    assert Provider.objects.get().encrypted_key == stored
    add("--key-from-stdin")
    assert Provider.objects.get().stored_key == PROVIDER_KEY


def test_an_address_without_its_v1_gets_its_cure(add, provider):
    provider.script(error(404, "Not Found"))
    with pytest.raises(CommandError, match=f"{provider.url} could not be listed.*ends in /v1"):
        add("--key-from-stdin", "--model", "*")
    assert not Provider.objects.exists()


def test_a_provider_that_is_not_running_is_named_with_its_cure(add):
    url = f"http://127.0.0.1:{servers.free_port()}"
    with pytest.raises(CommandError, match=f"{url} could not be listed.*that it is running"):
        add("--key-from-stdin", "--base-url", url, "--model", "*")
