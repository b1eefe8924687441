"""Tenants, their keys, and the audit trail."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import reverse
from unfold.widgets import UnfoldAdminPasswordWidget

from accounts.access import is_operator
from accounts.models import ApiKey, AuditEntry, Tenant
from accounts.models.limited import LIMITS
from console.admins.base import TENANT_FILTER, Form, TenantsOwn
from console.pages.keys import shown_once
from console.site import site
from console.templatetags.console import ago, badge, usd
from telemetry.spend import spent_by

LIMITS_FIELDSET = ("Limits", {"fields": LIMITS, "description": "An empty limit is no limit."})


@admin.display(description="Spent")
def spend(row: ApiKey | Tenant) -> str:
    budget = "" if row.budget_usd is None else f" of {usd(row.budget_usd)}"
    return f"{usd(spent_by(row))}{budget} {'in all' if row.budget_period == 'total' else f'this {row.budget_period}'}"


@admin.register(Tenant, site=site)
class TenantAdmin(TenantsOwn):
    tenant_path = "pk"
    list_display = ["name", "status", spend, "bodies"]
    search_fields = ["name"]
    fieldsets = [(None, {"fields": ["name", "disabled", "allow_storage", "capture_bodies"]}), LIMITS_FIELDSET]
    change_form_outer_before_template = "console/tenant_tools.html"

    def may_change(self, request: HttpRequest, row: Any) -> bool:
        return is_operator(request.user)

    def has_delete_permission(self, request: HttpRequest, obj: Tenant | None = None) -> bool:
        return is_operator(request.user) and not (obj and obj.keys.exists())

    def bodies(self, tenant: Tenant) -> str:
        return badge("captured") if tenant.capture_bodies and tenant.allow_storage else "not kept"

    def status(self, tenant: Tenant) -> str:
        return badge("disabled" if tenant.disabled else "active")

    def response_add(self, request: HttpRequest, obj: Tenant, post_url_continue: str | None = None) -> HttpResponse:
        if "_save" not in request.POST or "_popup" in request.POST:
            return super().response_add(request, obj, post_url_continue)
        self.message_user(request, f"The tenant “{obj}” was added. Now give it a key.", "success")
        return redirect(f"{reverse('admin:accounts_apikey_add')}?tenant={obj.pk}")


class KeyForm(Form):
    secret = forms.CharField(
        label="Existing secret",
        required=False,
        widget=UnfoldAdminPasswordWidget({"autocomplete": "new-password"}),
        help_text="Only to adopt a key that clients already hold. Leave it empty, and Candor makes one.",
    )
    new_secret = ""
    may_adopt = False  # a refusal would tell a tenant that the secret is another's

    def clean_secret(self) -> None:
        if self.instance.pk:
            return
        if self.may_adopt and (secret := self.cleaned_data["secret"]):
            self.instance.import_secret(secret)
        else:
            self.new_secret = self.instance.set_secret()


@admin.register(ApiKey, site=site)
class KeyAdmin(TenantsOwn):
    form = KeyForm
    list_display = ["name", "tenant", "begins", "state", "owner", spend, "last_used"]
    list_filter = [TENANT_FILTER, "loss_policy", "disabled"]
    list_select_related = ["tenant"]
    search_fields = ["name", "prefix", "owner", "tags"]
    change_form_outer_before_template = "console/key_tools.html"

    def get_form(self, request: HttpRequest, obj: ApiKey | None = None, **options: Any) -> Any:
        form = super().get_form(request, obj, **options)
        form.may_adopt = is_operator(request.user)  # the class is made anew for each request
        return form

    def get_fieldsets(self, request: HttpRequest, obj: ApiKey | None = None) -> list[Any]:
        last = ["disabled"] if obj else ["secret"] if is_operator(request.user) else []
        return [
            (None, {"fields": ["tenant", "name", "models", "loss_policy"]}),
            LIMITS_FIELDSET,
            ("More", {"fields": ["owner", "tags", "expires_at", *last]}),
        ]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """A key is revoked instead, so that its secret can never come back."""
        return False

    @admin.display(description="Prefix")
    def begins(self, key: ApiKey) -> str:
        return f"{key.prefix}…"

    @admin.display(description="Status")
    def state(self, key: ApiKey) -> str:
        return badge(key.status)

    @admin.display(ordering="last_used_at")
    def last_used(self, key: ApiKey) -> str:
        return ago(key.last_used_at)

    def save_model(self, request: HttpRequest, obj: ApiKey, form: KeyForm, change: bool) -> None:
        # Only what was changed, so that a revocation at the same moment is not undone.
        obj.save(update_fields=[name for name in form.changed_data if name != "secret"] if change else None)
        request.META["candor.secret"] = form.new_secret

    def response_add(self, request: HttpRequest, obj: ApiKey, post_url_continue: str | None = None) -> HttpResponse:
        if secret := request.META["candor.secret"]:
            return shown_once(request, obj, secret)
        return super().response_add(request, obj, post_url_continue)


@admin.register(AuditEntry, site=site)
class AuditAdmin(TenantsOwn):
    list_display = ["at", "who", "what", "details"]
    list_filter = [TENANT_FILTER, "action", "kind", "source"]
    more_lookups = ("object_id",)
    search_fields = ["name", "actor"]
    fields = readonly_fields = ["at", "who", "what", "details"]
    show_full_result_count = False

    def may_change(self, request: HttpRequest, row: Any) -> bool:
        return False

    def who(self, entry: AuditEntry) -> str:
        return f"{entry.actor} ({entry.source})" if entry.actor else entry.source

    def what(self, entry: AuditEntry) -> str:
        return str(entry)

    @admin.display(description="Changes")
    def details(self, entry: AuditEntry) -> str:
        changes = {name: values for name, values in entry.changes.items() if any(values)}
        return render_to_string("console/changes.html", {"entry": entry, "changes": changes})
