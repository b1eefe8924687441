import hmac

from django.utils import timezone

from accounts.keyring import keyring
from protocols.formats import Format
from routing.catalog import ServedModel, served
from routing.models import Deployment, Model, Provider

PRICING = {"input": "1", "output": "5"}  # made up, so that costs and budgets can be tried


def demo_key() -> str:
    """Only the gateway itself may call the demo provider."""
    return hmac.new(keyring().hashing_key, b"demo provider", "sha256").hexdigest()


def demo_models(url: str) -> list[ServedModel]:
    """Never saved, so they exist only under the flag."""
    models = []
    for format in Format:
        provider = Provider(name="demo", base_url=f"{url}/v1", formats=[format])
        provider.store_key(demo_key())
        model = Model(name=f"demo-{format.name.lower()}", created_at=timezone.now())
        models.append(served(model, [Deployment(provider=provider, upstream_model="simulated", pricing=PRICING)]))
    return models
