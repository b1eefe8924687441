"""Authenticated encryption under CANDOR_SECRET_KEY. A ciphertext names its key, and old keys stay for opening."""

import hmac
import os
from base64 import b64decode, b64encode
from collections.abc import Sequence
from functools import cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.conf import settings

NAME_BYTES, NONCE_BYTES = 4, 12


class Keyring:
    def __init__(self, secrets: Sequence[str]) -> None:
        """The first secret encrypts."""
        self._keys = {_derived(secret, b"name")[:NAME_BYTES]: AESGCM(_derived(secret, b"key")) for secret in secrets}
        self.name = next(iter(self._keys))
        self.hashing_key = _derived(secrets[0], b"hashing")

    def encrypt(self, plain: bytes, context: bytes) -> bytes:
        nonce = os.urandom(NONCE_BYTES)
        return self.name + nonce + self._keys[self.name].encrypt(nonce, plain, context)

    def decrypt(self, sealed: bytes, context: bytes) -> bytes | None:
        """None unless it was made with a known key and the same context."""
        start = NAME_BYTES + NONCE_BYTES
        try:
            return self._keys[sealed[:NAME_BYTES]].decrypt(sealed[NAME_BYTES:start], sealed[start:], context)
        except (KeyError, ValueError, InvalidTag):
            return None

    def encrypt_text(self, plain: str, context: bytes) -> str:
        return b64encode(self.encrypt(plain.encode(), context)).decode()

    def decrypt_text(self, sealed: str, context: bytes) -> str | None:
        plain = self.decrypt(b64decode(sealed), context)
        return None if plain is None else plain.decode()


def _derived(secret: str, purpose: bytes) -> bytes:
    return hmac.digest(secret.encode(), b"candor keyring " + purpose, "sha256")


@cache
def keyring() -> Keyring:
    return Keyring([settings.SECRET_KEY, *map(str, settings.SECRET_KEY_FALLBACKS)])
