"""The IDs of tool calls. Clients get plain, unique ones; the provider that issued one gets its own back.

A provider's ID that is fit for use goes to the client as it is. Any other is wrapped: a mark, a mode, a tag for the
issuer, a nonce, then the original, plain or in base64. A capital mode says that more is kept under the ID.
"""

import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from hashlib import blake2s
from secrets import token_hex

MAX_PAYLOAD = 44
_FIT_FOR_USE = re.compile(r"(?!cdr)[A-Za-z0-9_-]{20,40}")
_PLAIN = re.compile(r"[A-Za-z0-9_-]*")
_WRAPPED = re.compile(r"cdr([pbPBK])([0-9a-f]{4})[0-9a-f]{10}_([A-Za-z0-9_-]*)")
has_more_kept = re.compile(f"(?=cdr[PBK]){_WRAPPED.pattern}").fullmatch
NINE_ALPHANUMERICS = re.compile(r"[A-Za-z0-9]{9}")


def for_client(original: str, issuer: str, seen: set[str], keeps_state: bool) -> str:
    if not keeps_state and original not in seen and _FIT_FOR_USE.fullmatch(original):
        return original
    mode, payload = "p", original
    if not _PLAIN.fullmatch(original):
        mode, payload = "b", urlsafe_b64encode(original.encode()).decode().rstrip("=")
    if len(payload) > MAX_PAYLOAD:
        mode, payload = "K", ""
    return f"cdr{mode.upper() if keeps_state else mode}{digest(issuer, 4)}{token_hex(5)}_{payload}"


def unwrapped(id: str, issuer: str, kept_original: str | None) -> str | None:
    """The original, if this issuer made it."""
    match = _WRAPPED.fullmatch(id)
    if match is None or match[2] != digest(issuer, 4):
        return None
    mode, payload = match[1].lower(), match[3]
    if mode == "b":
        return None if len(payload) % 4 == 1 else urlsafe_b64decode(payload + "==").decode(errors="replace")
    return payload if mode == "p" else kept_original


def substitute(id: str, repeat: int, legal: re.Pattern[str]) -> str:
    """The same on every turn, so that prompt caches hold."""
    code = digest(f"{id} {repeat}", 24)
    return code[:9] if legal is NINE_ALPHANUMERICS else f"call_{code}"


def digest(text: str, length: int) -> str:
    return blake2s(text.encode()).hexdigest()[:length]
