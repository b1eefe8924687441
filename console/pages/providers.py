"""From a preset to a provider whose models are served."""

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from console.site import page
from gateway.discovery import Listed, import_models, list_models
from protocols.failure import Failure
from routing.models import Provider
from routing.presets import PRESETS
from telemetry.redaction import without_keys


def presets(request: HttpRequest) -> HttpResponse:
    return page(request, "presets", "Add a provider", presets=dict(sorted(PRESETS.items())))


def connect(request: HttpRequest, id: int) -> HttpResponse:
    """Asking for the list of models tests the address and the key, and costs nothing."""
    provider = get_object_or_404(Provider, pk=id)
    try:
        listed, problem = list_models(provider), ""
    except Failure as failure:
        listed, problem = [], without_keys(failure.message, provider.api_key)
    if request.method == "POST" and _imported(request, provider, {model.name: model for model in listed}):
        return redirect("admin:routing_model_changelist")
    served = set(provider.deployments.values_list("upstream_model", flat=True))
    return page(
        request, "connect", f"Connect to {provider}", provider=provider, listed=listed, problem=problem, served=served
    )


def _imported(request: HttpRequest, provider: Provider, listed: dict[str, Listed]) -> bool:
    names = dict.fromkeys([*request.POST.getlist("model"), *request.POST.get("others", "").replace(",", " ").split()])
    try:
        if not names or not "".join(names).isprintable():
            raise ValidationError("Choose or name at least one model.")
        import_models(provider, [listed.get(name) or Listed(name) for name in names])
    except ValidationError as error:
        messages.error(request, f"Nothing was imported. {' '.join(error.messages)}")
        return False
    messages.success(request, f"Now served from {provider}: {', '.join(names)}.")
    return True
