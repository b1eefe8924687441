"""Members, users and their management tokens."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from unfold.forms import AdminPasswordChangeForm, UserChangeForm, UserCreationForm
from unfold.widgets import UnfoldAdminTextInputWidget

from accounts.access import Anyone, is_operator
from accounts.enrolment import user_to_enrol
from accounts.models import ManagementToken, Member
from console.admins.base import TENANT_FILTER, Admin, Form, TenantsOwn
from console.site import page, site


class Enrolment(Form):
    username = forms.CharField(
        widget=UnfoldAdminTextInputWidget, help_text="A new name makes a user, whose password is shown once."
    )
    by: Anyone

    def clean(self) -> None:
        if "username" in self.cleaned_data:
            self.user, self.password = user_to_enrol(self.cleaned_data["username"], self.by)
            if self.user.pk and self.user.memberships.filter(tenant=self.cleaned_data.get("tenant")).exists():
                self.add_error("username", "This user is a member already.")


@admin.register(Member, site=site)
class MemberAdmin(TenantsOwn):
    list_display = ["user", "tenant", "role"]
    list_filter = [TENANT_FILTER, "role"]
    search_fields = ["user__username"]
    readonly_fields = ["name"]

    def name(self, member: Member) -> str:
        return member.user.username

    def get_fields(self, request: HttpRequest, obj: Member | None = None) -> list[str]:
        return ["tenant", "name" if obj else "username", "role"]

    def get_form(self, request: HttpRequest, obj: Member | None = None, **options: Any) -> Any:
        form = super().get_form(request, obj, **options, **{} if obj else {"form": Enrolment})
        form.by = request.user  # the class is made anew for each request
        return form

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if not change:
            form.user.save()
            obj.user, obj.shown_once = form.user, form.password
        obj.save()

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: str | None = None) -> HttpResponse:
        if not obj.shown_once:
            return super().response_add(request, obj, post_url_continue)
        said = f"Give {obj.user} this password. They can change it after logging in."
        return page(request, "secret", "New member", secret=obj.shown_once, said=said, back="member")


@admin.register(User, site=site)
class UserAdmin(Admin, auth_admin.UserAdmin):  # type: ignore[type-arg, misc]
    form, add_form, change_password_form = UserChangeForm, UserCreationForm, AdminPasswordChangeForm
    list_display = ["username", "operator", "member_of", "is_active", "last_login"]
    list_filter = ["is_active"]
    add_fieldsets = [(None, {"fields": ["username", "password1", "password2", "is_superuser"]})]
    fieldsets = [(None, {"fields": ["username", "password", "email", "is_active", "is_superuser"]})]

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        users = User.objects.prefetch_related("memberships__tenant").order_by("username")
        return users if is_operator(request.user) else users.none()

    def get_readonly_fields(self, request: HttpRequest, obj: User | None = None) -> list[str]:
        """So that the last operator cannot lock everyone out."""
        return ["is_active", "is_superuser"] if obj == request.user else []

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        return is_operator(request.user) and obj != request.user

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **options: Any) -> forms.Field | None:
        if db_field.name == "is_superuser":
            options |= {"label": "Operator", "help_text": "Sees and changes everything, in every tenant."}
        return super().formfield_for_dbfield(db_field, request, **options)

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        obj.is_staff = True  # Django's admin lets only staff log in
        obj.save()

    @admin.display(boolean=True)
    def operator(self, user: User) -> bool:
        return user.is_superuser

    def member_of(self, user: User) -> str:
        return ", ".join(f"{member.tenant} ({member.role})" for member in user.memberships.all())


@admin.register(ManagementToken, site=site)
class TokenAdmin(Admin):
    list_display = ["name", "user", "prefix", "created_at", "expires_at"]
    fields = ["name", "expires_at"]

    def may_view(self, request: HttpRequest) -> bool:
        return True

    def may_change(self, request: HttpRequest, row: Any) -> bool:
        return True

    def get_queryset(self, request: HttpRequest) -> QuerySet[ManagementToken]:
        tokens = ManagementToken.objects.all()
        return tokens if is_operator(request.user) else tokens.filter(user=request.user.pk)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if not change:
            obj.user, obj.shown_once = request.user, obj.set_secret()
        obj.save()

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: str | None = None) -> HttpResponse:
        said = "This token acts as you in the management API. Send it as “Authorization: Bearer”."
        return page(request, "secret", "New token", secret=obj.shown_once, said=said, back="managementtoken")
