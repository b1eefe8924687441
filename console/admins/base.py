from typing import Any
from urllib.parse import urlencode

from django import forms
from django.contrib.admin import RelatedOnlyFieldListFilter
from django.db import models
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from unfold.admin import ModelAdmin

from accounts.access import is_operator, may_change, scoped, tenants_of
from console.fields import json_field

# Offers only the tenants of rows that the user can see.
TENANT_FILTER = ("tenant", RelatedOnlyFieldListFilter)


class OperatorsOnly:
    """Roles decide, never Django's own permissions."""

    def may_view(self, request: HttpRequest) -> bool:
        return is_operator(request.user)

    def may_change(self, request: HttpRequest, row: Any) -> bool:
        return is_operator(request.user)

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.may_view(request)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.may_view(request)

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.may_change(request, None)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.may_change(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.may_change(request, obj)


class Admin(OperatorsOnly, ModelAdmin):
    actions = None  # a bulk action would skip the check of each row's tenant
    list_per_page = 50
    warn_unsaved_form = True
    more_lookups: tuple[str, ...] = ()

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **options: Any) -> forms.Field | None:
        if isinstance(db_field, models.JSONField):
            return json_field(db_field)
        field = super().formfield_for_dbfield(db_field, request, **options)
        if db_field.is_relation:
            field.widget.can_change_related = field.widget.can_delete_related = field.widget.can_view_related = False
        return field

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Django would let an address filter by any column, and so spell out a hidden one."""
        filtered = {entry if isinstance(entry, str) else entry[0] for entry in self.list_filter}
        known = lookup.partition("__")[0] in {*filtered, *self.more_lookups}
        return known and "\0" not in value and super().lookup_allowed(lookup, value, request)

    def history_view(self, request: HttpRequest, object_id: str, extra_context: object = None) -> HttpResponse:
        """The audit trail also has the changes that came by the API or a command."""
        row = self.may_view(request) and self.get_object(request, object_id)
        if not row:
            raise Http404
        query = urlencode({"kind": row._meta.verbose_name, "object_id": row.pk})
        return redirect(f"{reverse('admin:accounts_auditentry_changelist')}?{query}")


class TenantsOwn(Admin):
    """Rows that a tenant's members see, and its admins change."""

    tenant_path = "tenant"

    def may_view(self, request: HttpRequest) -> bool:
        return True

    def may_change(self, request: HttpRequest, row: Any) -> bool:
        return may_change(request.user, row)

    def get_queryset(self, request: HttpRequest) -> models.QuerySet[Any]:
        return scoped(super().get_queryset(request), request.user, path=self.tenant_path)

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return [*self.readonly_fields, *(["tenant"] if obj and hasattr(obj, "tenant") else [])]

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **options: Any) -> Any:
        if db_field.name == "tenant":
            tenants = options["queryset"] = tenants_of(request.user, change=True)
            if len(first := tenants[:2]) == 1:
                options["initial"] = first[0].pk
        return super().formfield_for_foreignkey(db_field, request, **options)


class Form(forms.ModelForm):  # type: ignore[type-arg]
    def _get_validation_exclusions(self) -> set[str]:
        """A read-only tenant still counts toward uniqueness; left out, a clash would surface in the database."""
        excluded: set[str] = super()._get_validation_exclusions()  # type: ignore[misc]
        return excluded - {"tenant"} if getattr(self.instance, "tenant_id", None) else excluded
