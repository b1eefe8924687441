from typing import Any

from django.contrib.auth.models import User
from django.utils import timezone
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from accounts.models import ManagementToken
from accounts.models.keys import digest_of


class TokenAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, ManagementToken]:
        secret = request.headers.get("authorization", "").rpartition(" ")[2]
        live = ManagementToken.objects.filter(user__is_active=True).exclude(expires_at__lte=timezone.now())
        token = live.select_related("user").filter(secret_sha256=digest_of(secret)).first()
        if token is None:
            raise AuthenticationFailed(
                "Send a management token as `Authorization: Bearer TOKEN`. `candor token create` makes one. "
                "A gateway key does not work here."
            )
        return token.user, token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class TokenScheme(OpenApiAuthenticationExtension):
    target_class = TokenAuthentication
    name = "managementToken"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
