from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.cache import add_never_cache_headers
from unfold.admin import ModelAdmin

from accounts.models import ApiKey, Tenant


@admin.register(Tenant)
class TenantAdmin(ModelAdmin):  # type: ignore[misc]
    list_display = ["name", "disabled", "created_at"]
    search_fields = ["name"]


@admin.register(ApiKey)
class ApiKeyAdmin(ModelAdmin):  # type: ignore[misc]
    list_display = ["name", "tenant", "prefix", "loss_policy", "revoked_at"]
    list_filter = ["tenant"]
    search_fields = ["name", "prefix"]
    actions = ["revoke"]

    def save_model(self, request: HttpRequest, key: ApiKey, form: Any, change: bool) -> None:
        if not change:
            request.META["candor.secret"] = key.set_secret()
        key.save()

    def response_add(self, request: HttpRequest, key: ApiKey, post_url_continue: str | None = None) -> HttpResponse:
        # A page of its own: a message would put the secret in a cookie.
        context = self.admin_site.each_context(request) | {"title": "New key", "secret": request.META["candor.secret"]}
        response = TemplateResponse(request, "accounts/new_key.html", context)
        add_never_cache_headers(response)
        return response

    @admin.action(description="Revoke the selected keys", permissions=["change"])
    def revoke(self, request: HttpRequest, keys: QuerySet[ApiKey]) -> None:
        for key in keys:
            key.revoke()
