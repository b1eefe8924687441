"""The capability matrix: all deployments at a glance, and one with its sources and overrides."""

from typing import Any, get_args

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from console.pages.probing import Options
from console.site import page
from protocols.capabilities import ReasoningMode
from routing.matrix import FEATURES, matrix
from routing.models import Deployment

SWITCH = {"": "No override", "True": "Supported", "False": "Not supported"}


def _override(name: str) -> forms.Field:
    if name.endswith("_tokens"):
        widget = forms.NumberInput({"placeholder": "No override"})
        return forms.IntegerField(min_value=1, max_value=2**31, required=False, widget=widget)
    if name == "reasoning":
        modes = {"": SWITCH[""]} | {mode: mode for mode in get_args(ReasoningMode)}
        return forms.TypedChoiceField(choices=modes, required=False, empty_value=None)
    return forms.TypedChoiceField(choices=SWITCH, coerce="True".__eq__, required=False, empty_value=None)


class Overrides(forms.Form):
    def __init__(self, data: Any, deployment: Deployment) -> None:
        super().__init__(data, initial=deployment.capabilities)
        for feature in FEATURES:
            field = self.fields[feature.name] = _override(feature.name)
            field.widget.attrs["aria-label"] = feature.label


def overview(request: HttpRequest) -> HttpResponse:
    deployments = Deployment.objects.select_related("model", "provider")
    return page(
        request, "matrix", "Capabilities", features=FEATURES, matrices={each: matrix(each) for each in deployments}
    )


def show(request: HttpRequest, id: int) -> HttpResponse:
    deployment = get_object_or_404(Deployment, pk=id)
    form = Overrides(request.POST or None, deployment)
    if form.is_valid():
        overrides = deployment.capabilities | form.cleaned_data  # quirks have no row here, and stay
        deployment.capabilities = {name: value for name, value in overrides.items() if value is not None}
        deployment.save(update_fields=["capabilities"])
        messages.success(request, "The overrides are saved.")
        return redirect("admin:capabilities", id)
    columns = matrix(deployment)
    rows = [
        {
            "label": feature.label,
            "override": form[feature.name],
            "cells": [
                (cells[feature.name], deployment.probed.get(format, {}).get(feature.name))
                for format, cells in columns.items()
            ],
        }
        for feature in FEATURES
    ]
    return page(
        request,
        "capabilities",
        f"Capabilities of {deployment}",
        deployment=deployment,
        formats=list(columns),
        rows=rows,
        probe=Options(),
    )
