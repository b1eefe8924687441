"""Gateway keys and management tokens. A secret is in the one reply that makes it, and never again."""

from datetime import timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from accounts import access
from accounts.models import ApiKey, ManagementToken
from accounts.models.keys import DEFAULT_OVERLAP
from gateway.api.base import Editable, OwnTenant, Readable, RowSerializer, Strict, checked, fields_of, filtered_by
from gateway.api.tenants import ByName, ByTenant


class KeySerializer(RowSerializer):
    tenant = OwnTenant()
    status = serializers.CharField(read_only=True, help_text="active, disabled, expired or revoked.")
    secret = serializers.CharField(read_only=True, required=False, help_text="Only when it is new.")
    import_secret = serializers.CharField(required=False, help_text="Operators: a secret that clients already hold.")
    import_secret_sha256 = serializers.CharField(required=False, help_text="Operators: the hash of one.")

    class Meta:
        model = ApiKey
        fields = fields_of(
            ApiKey,
            *("prefix", "status", "created_at", "last_used_at", "revoked_at", "previous_expires_at"),
            *("secret", "import_secret", "import_secret_sha256"),
        )

    def assign(self, key: Any, values: dict[str, Any]) -> None:
        secret, digest = values.pop("import_secret", None), values.pop("import_secret_sha256", None)
        if (secret or digest) and not access.is_operator(self.user):
            raise exceptions.PermissionDenied("Only an operator imports a secret.")
        if (secret and digest) or (key.pk and (secret or digest)):
            raise serializers.ValidationError("Import either a secret or its hash, and only into a new key.")
        if secret:
            key.import_secret(secret)
        elif digest:
            key.import_digest(digest)
        elif key.pk is None:
            key.secret = key.set_secret()
        super().assign(key, values)


class KeyFilters(ByTenant, ByName):
    prefix = serializers.CharField(required=False)


class RotationSerializer(Strict):
    overlap_seconds = serializers.IntegerField(
        default=int(DEFAULT_OVERLAP.total_seconds()), help_text="How long the old secret still works."
    )


@filtered_by(KeyFilters)
class Keys(Editable):
    """Keys for the model endpoints. They are revoked, never deleted."""

    queryset = ApiKey.objects.all()
    serializer_class = KeySerializer

    @extend_schema(request=RotationSerializer)
    @action(["post"], detail=True)
    def rotate(self, request: Request, pk: str) -> Response:
        """Gives the key a new secret."""
        key = self.get_object()
        key.secret = key.rotate(timedelta(seconds=checked(RotationSerializer, request.data)["overlap_seconds"]))
        return Response(self.get_serializer(key).data)

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def revoke(self, request: Request, pk: str) -> Response:
        """Stops the key for good."""
        key = self.get_object()
        key.revoke()
        return Response(self.get_serializer(key).data)


class TokenSerializer(RowSerializer):
    username = serializers.CharField(source="user.username", required=False, help_text="Operators: another user.")
    secret = serializers.CharField(read_only=True, required=False, help_text="Only when it is new.")

    class Meta:
        model = ManagementToken
        fields = ["id", "username", "name", "prefix", "created_at", "expires_at", "secret"]

    def assign(self, token: Any, values: dict[str, Any]) -> None:
        username = values.pop("user", {}).get("username", self.user.username)
        if username != self.user.username and not access.is_operator(self.user):
            raise exceptions.PermissionDenied("Only an operator makes a token for another user.")
        if not (user := User.objects.filter(username=username).first()):
            raise serializers.ValidationError({"username": "There is no such user."})
        # A token cannot outlive the one that made it.
        ends = [end for end in (values.get("expires_at"), self.context["request"].auth.expires_at) if end]
        super().assign(token, values | {"user": user, "expires_at": min(ends, default=None)})
        token.secret = token.set_secret()


class Tokens(mixins.CreateModelMixin, mixins.DestroyModelMixin, Readable):
    """Tokens for this API. Users have their own; operators see all."""

    queryset = ManagementToken.objects.select_related("user")
    serializer_class = TokenSerializer

    def visible(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        return rows if access.is_operator(self.request.user) else rows.filter(user=self.request.user)

    def may_change(self, row: Any = None) -> bool:
        return True
