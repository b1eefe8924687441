"""A key's secret, shown once, and the changes that need a confirmation."""

from datetime import timedelta

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from accounts.access import scoped
from accounts.callers import caller_of
from accounts.models import ApiKey
from console.setups import setups
from console.site import page, process_of

OVERLAPS = {24: "for a day", 1: "for an hour", 168: "for a week", 0: "no longer: it has leaked"}


class Rotation(forms.Form):
    hours = forms.TypedChoiceField(label="The present secret works", choices=OVERLAPS, coerce=int)


def models_of(request: HttpRequest, key: ApiKey) -> list[str]:
    return [model.name for model in process_of(request).snapshots.current.catalog.usable_by(caller_of(key))]


def shown_once(request: HttpRequest, key: ApiKey, secret: str) -> HttpResponse:
    """The answer to the post itself: a redirect would need the secret kept somewhere."""
    url = settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/")
    model = next(iter(models_of(request, key)), "MODEL")
    return page(request, "new_key", "New key", key=key, secret=secret, model=model, setups=setups(url, secret, model))


def rotate(request: HttpRequest, id: int) -> HttpResponse:
    key, form = _changeable(request, id), Rotation(request.POST or None)
    if form.is_valid():
        return shown_once(request, key, key.rotate(timedelta(hours=form.cleaned_data["hours"])))
    said = "The key gets a new secret, and keeps its limits, spend and records."
    return page(request, "confirm", "Rotate key", key=key, verb="Rotate", said=said, form=form)


def revoke(request: HttpRequest, id: int) -> HttpResponse:
    key = _changeable(request, id)
    if request.method == "POST":
        key.revoke()
        messages.success(request, f"The key “{key.name}” is revoked.")
        return redirect("admin:accounts_apikey_changelist")
    said = "It stops working within two seconds, for good. To pause a key, disable it instead."
    return page(request, "confirm", "Revoke key", key=key, verb="Revoke", said=said, danger=True)


def _changeable(request: HttpRequest, id: int) -> ApiKey:
    return get_object_or_404(scoped(ApiKey.objects.filter(revoked_at=None), request.user, change=True), pk=id)
