"""Providers, models and deployments."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html
from unfold.admin import TabularInline
from unfold.widgets import UnfoldAdminPasswordWidget

from accounts.models.limited import RATE_LIMITS
from console.admins.base import Admin, Form, OperatorsOnly
from console.fields import FORMAT_NAMES
from console.site import site
from console.templatetags.console import badge
from routing.models import Deployment, Model, Provider
from routing.models.served import refuse_unknown_models


class ProviderForm(Form):
    api_key = forms.CharField(
        label="API key",
        required=False,
        widget=UnfoldAdminPasswordWidget({"autocomplete": "new-password"}),
        help_text="Stored encrypted, and never shown. Leave it empty to keep the present one.",
    )

    def clean_formats(self) -> list[str]:
        """Their order is a preference, which check boxes cannot show."""
        kept = self.instance.formats
        return sorted(self.cleaned_data["formats"], key=lambda name: kept.index(name) if name in kept else len(kept))

    def clean(self) -> dict[str, Any] | None:
        if key := self.cleaned_data.get("api_key"):
            self.instance.store_key(key)
        return super().clean()


@admin.register(Provider, site=site)
class ProviderAdmin(Admin):
    form = ProviderForm
    list_display = ["name", "address", "speaks", "deployment_count", "dedicated_to"]
    search_fields = ["name"]
    fieldsets = [
        (None, {"fields": ["name", "preset", "api_key", "base_url", "formats"]}),
        ("Clouds", {"fields": ["region", "project"]}),
        ("Sharing", {"fields": ["dedicated_to", "allowed_fields"]}),
    ]
    change_form_outer_before_template = "console/provider_tools.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Provider]:
        return Provider.objects.annotate(deployment_count=Count("deployments")).order_by("name")

    def speaks(self, provider: Provider) -> str:
        return ", ".join(FORMAT_NAMES[format] for format in provider.spoken_formats)

    @admin.display(description="Deployments")
    def deployment_count(self, provider: Any) -> int:
        return int(provider.deployment_count)

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: object = None) -> HttpResponse:
        if request.method == "GET" and not request.GET.keys() & {"preset", "_popup"}:
            return redirect("admin:presets")
        return super().add_view(request, form_url, extra_context)

    def response_add(self, request: HttpRequest, obj: Provider, post_url_continue: str | None = None) -> HttpResponse:
        if "_save" in request.POST and "_popup" not in request.POST:
            return redirect("admin:connect", obj.pk)
        return super().response_add(request, obj, post_url_continue)

    def response_post_save_change(self, request: HttpRequest, obj: Provider) -> HttpResponse:
        return redirect("admin:connect", obj.pk)


class DeploymentInline(OperatorsOnly, TabularInline):
    model = Deployment
    fields = ["provider", "upstream_model", "priority", "weight", "disabled"]
    extra = 0
    show_change_link = True


class ModelForm(Form):
    def clean(self) -> dict[str, Any] | None:
        refuse_unknown_models(self.cleaned_data)
        return super().clean()


@admin.register(Model, site=site)
class ModelAdmin(Admin):
    form = ModelForm
    list_display = ["name", "also_called", "served_by", "status"]
    list_filter = ["lifecycle"]
    search_fields = ["name", "aliases"]
    inlines = [DeploymentInline]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Model]:
        return Model.objects.prefetch_related("deployments__provider")

    def also_called(self, model: Model) -> str:
        return ", ".join(model.aliases)

    def served_by(self, model: Model) -> str:
        return ", ".join(map(str, model.deployments.all()))

    def status(self, model: Model) -> str:
        return badge(model.lifecycle)


@admin.register(Deployment, site=site)
class DeploymentAdmin(Admin):
    list_display = ["__str__", "model", "priority", "weight", "status", "matrix"]
    list_filter = ["provider", "model", "disabled"]
    list_select_related = ["model", "provider"]
    search_fields = ["upstream_model", "model__name", "provider__name"]
    fieldsets = [
        (None, {"fields": ["model", "provider", "upstream_model", "priority", "weight", "disabled"]}),
        ("Prices and capabilities", {"fields": ["pricing", "capabilities"]}),
        ("Timeouts", {"fields": ["connect_timeout", "read_timeout", "retry_after_timeout"]}),
        ("Limits", {"fields": RATE_LIMITS}),
    ]
    change_form_outer_before_template = "console/deployment_tools.html"

    def status(self, deployment: Deployment) -> str:
        return badge("disabled" if deployment.disabled else "active")

    @admin.display(description="Capabilities")
    def matrix(self, deployment: Deployment) -> str:
        return format_html('<a class="link" href="{}">Matrix</a>', reverse("admin:capabilities", args=[deployment.pk]))
