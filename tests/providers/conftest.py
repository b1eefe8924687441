import json

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from routing.presets import PRESETS
from tests import servers
from tests.calls import KEY, PROVIDER_KEY

MODELS = {
    "bedrock": "arn:aws:bedrock:eu-west-1:000000000000:inference-profile/eu.anthropic.claude-sonnet-5-v1:0",
    "bedrock-mantle": "anthropic.claude-sonnet-5",
    "vertex": "claude-sonnet-5@20260101",
}
# Made up. With these, no library has a reason to ask a metadata service, and the last forbids it.
AWS = {
    "AWS_ACCESS_KEY_ID": "AKIAMADEUPMADEUP0000",
    "AWS_SECRET_ACCESS_KEY": "made-up-secret",
    "AWS_SESSION_TOKEN": "made-up-session",
    "AWS_EC2_METADATA_DISABLED": "true",
}


def serving(name, provider=None, upstream_model="m", **more):
    return {"name": name, "deployments": [{"provider": provider or name, "upstream_model": upstream_model, **more}]}


@pytest.fixture(scope="package")
def presets(running_provider, service_account):
    """A gateway with each preset, moved to the scripted provider with its path kept, and a model named after it."""

    def moved(preset, name=None, **fields):
        path = "".join(PRESETS[preset].base_url.partition("://")[2].partition("/")[1:])
        place = {"base_url": running_provider.url + path, "region": "eu-west-1", "project": "plum"}
        return {"name": name or preset, "preset": preset, "api_key": PROVIDER_KEY} | place | fields

    providers = [
        *map(moved, PRESETS),
        *(moved(name, f"{name}-signed", api_key="") for name in ("bedrock", "bedrock-mantle")),
        moved("vertex", "vertex-account", api_key=service_account),
        moved("azure", "azure-keyless", api_key=""),
        moved("openai", "allowing", allowed_fields=["input_type"]),
    ]
    priced = {"pricing": {"input": 2, "output": 0}}
    vectors = serving("vectors", "openai", "embedder", **priced) | {"fallbacks": ["mistral"]}
    twice = serving("twice", "together", "embedder")
    twice["deployments"].append({"provider": "mistral", "upstream_model": "embedder", "priority": 1})
    models = [serving(each["name"], upstream_model=MODELS.get(each["preset"], "m")) for each in providers]
    models += [vectors, twice, serving("vertex-gemini", "vertex", "gemini-3-flash")]
    keys = [
        {"name": "main", "secret": KEY},
        {"name": "slow", "secret": KEY + "-slow", "models": ["vectors"], "limits": {"requests_per_minute": 1}},
    ]
    config = {"providers": providers, "models": models, "tenants": [{"name": "plum", "keys": keys}]}
    with servers.serve(config, env=AWS) as gateway:
        yield gateway
        assert "Traceback" not in gateway.output()


@pytest.fixture(scope="package")
def service_account(running_provider):
    """Made up, and its tokens come from the scripted provider."""
    key = rsa.generate_private_key(65537, 2048).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    account = {"type": "service_account", "client_email": "made-up@example.com", "private_key": key.decode()}
    return json.dumps(account | {"token_uri": f"{running_provider.url}/token"}, indent=2)
