"""Throttled log-in. The count is in the database, so it holds across processes."""

from datetime import timedelta
from ipaddress import ip_address, ip_network
from typing import Any

from django.contrib.auth.backends import ModelBackend
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils import timezone

from accounts.keyring import keyring
from accounts.models import LoginAttempt
from accounts.models.keys import digest_of

WINDOW_MINUTES = 15
# The tightest limit is on the pair, so that one stranger cannot lock a user out.
PER_PAIR, PER_NETWORK, PER_NAME = 5, 30, 100


class ThrottledBackend(ModelBackend):
    def authenticate(
        self, request: HttpRequest | None, username: str | None = None, password: str | None = None, **more: Any
    ) -> User | None:
        attempts = LoginAttempt.objects
        attempts.filter(at__lt=timezone.now() - timedelta(minutes=WINDOW_MINUTES)).delete()
        name = digest_of(f"{keyring().hashing_key.hex()}{username}")
        network = _network(request.META.get("REMOTE_ADDR", "") if request else "")
        # Counted before the slow check, so that simultaneous guesses cannot slip past.
        attempt = attempts.create(name_sha256=name, network=network)
        pair = attempts.filter(name_sha256=name, network=network)
        if (
            pair.count() > PER_PAIR
            or attempts.filter(network=network).count() > PER_NETWORK
            or attempts.filter(name_sha256=name).count() > PER_NAME
        ):
            attempt.delete()
            raise ValidationError(f"Too many log-ins have failed. Try again in {WINDOW_MINUTES} minutes.")
        if user := super().authenticate(request, username, password, **more):
            pair.delete()
        return user


def _network(address: str) -> str:
    """One IPv6 subscriber has a whole /64."""
    try:
        host = ip_address(address)
    except ValueError:
        return ""
    host = getattr(host, "ipv4_mapped", None) or host
    return str(ip_network((host, 64), strict=False) if host.version == 6 else host)
