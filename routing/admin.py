from typing import Any

from django import forms
from django.contrib import admin
from unfold.admin import ModelAdmin, StackedInline
from unfold.widgets import UnfoldAdminPasswordWidget

from routing.models import Deployment, Model, Provider


class ProviderForm(forms.ModelForm):  # type: ignore[type-arg]
    api_key = forms.CharField(
        label="API key",
        required=False,
        widget=UnfoldAdminPasswordWidget,
        help_text="Stored encrypted, and never shown. Leave it empty to keep the present one.",
    )

    def clean(self) -> dict[str, Any] | None:
        if key := self.cleaned_data.get("api_key"):
            self.instance.store_key(key)
        return super().clean()


@admin.register(Provider)
class ProviderAdmin(ModelAdmin):  # type: ignore[misc]
    form = ProviderForm
    fields = ["name", "preset", "base_url", "api_key", "formats", "dedicated_to", "allowed_fields"]
    list_display = ["name", "preset", "address", "dedicated_to"]
    search_fields = ["name"]


class DeploymentInline(StackedInline):  # type: ignore[misc]
    model = Deployment
    extra = 0


@admin.register(Model)
class ServedModelAdmin(ModelAdmin):  # type: ignore[misc]
    list_display = ["name", "aliases", "lifecycle"]
    search_fields = ["name"]
    inlines = [DeploymentInline]


@admin.register(Deployment)
class DeploymentAdmin(ModelAdmin):  # type: ignore[misc]
    list_display = ["upstream_model", "model", "provider", "priority", "weight", "disabled"]
    list_filter = ["provider"]
    search_fields = ["upstream_model", "model__name"]
