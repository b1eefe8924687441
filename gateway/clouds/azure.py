"""Azure OpenAI's v1 API: OpenAI's own paths and bodies, with a key or an Entra ID token."""

from collections.abc import Callable

from gateway.clouds.call import Call, bearer
from gateway.clouds.identity import Identities
from routing.catalog import Route

SCOPE = "https://cognitiveservices.azure.com/.default"


async def adapt(call: Call, route: Route, identities: Identities) -> None:
    bearer(call, route.api_key or await identities.token(_open, route))


def _open(key: str) -> Callable[[], str]:
    from azure.identity import DefaultAzureCredential, get_bearer_token_provider

    return get_bearer_token_provider(DefaultAzureCredential(), SCOPE)
