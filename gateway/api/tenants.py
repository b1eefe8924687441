from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers

from accounts import access
from accounts.enrolment import user_to_enrol
from accounts.models import Member, Tenant
from gateway.api.base import Deletable, Filters, OwnTenant, RowSerializer, fields_of, filtered_by
from gateway.api.errors import Conflict


class ByName(Filters):
    name = serializers.CharField(required=False)


class ByTenant(Filters):
    tenant = serializers.IntegerField(required=False)


class TenantSerializer(RowSerializer):
    class Meta:
        model = Tenant
        fields = fields_of(Tenant, "created_at")


@filtered_by(ByName)
class Tenants(Deletable):
    """Members read their own tenants. Only operators change them, since they hold the limits."""

    queryset = Tenant.objects.all()
    serializer_class = TenantSerializer

    def visible(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        return access.scoped(rows, self.request.user, path="pk")

    def may_change(self, row: Any = None) -> bool:
        return access.is_operator(self.request.user)

    def perform_destroy(self, tenant: Tenant) -> None:
        if tenant.keys.exists():
            raise Conflict("A tenant with keys stays, so that no revoked secret can come back. Disable it instead.")
        tenant.delete()


class MemberSerializer(RowSerializer):
    tenant = OwnTenant()
    username = serializers.CharField(source="user.username", max_length=150)
    password = serializers.CharField(read_only=True, required=False, help_text="Only for a new user, and only once.")

    class Meta:
        model = Member
        fields = ["id", "tenant", "username", "role", "password"]

    def assign(self, member: Any, values: dict[str, Any]) -> None:
        username = values.pop("user", {}).get("username")
        if member.pk is None:
            user, password = user_to_enrol(username, self.user)
            if password:
                user.save()
                member.password = password
            member.user = user
        elif username not in (None, member.user.username):
            raise serializers.ValidationError({"username": "This cannot change. Add another member."})
        super().assign(member, values)


@filtered_by(ByTenant)
class Members(Deletable):
    """A user's role in a tenant. Adding an unknown name makes the user."""

    queryset = Member.objects.select_related("user")
    serializer_class = MemberSerializer
