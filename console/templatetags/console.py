from datetime import datetime
from decimal import Decimal

from django import template
from django.utils.html import format_html
from django.utils.timesince import timesince

from accounts.money import plain
from console.fields import FORMAT_NAMES

register = template.Library()
register.filter("plain", plain)

TONES = {
    "good": ("active", "completed", "serving", "supported", "chosen", "passed"),
    "warn": (
        "disconnected",
        "expired",
        "deprecated",
        "lossy",
        "approximated",
        "erratic",
        "warning",
        "inconclusive",
        "captured",
    ),
    "bad": ("failed", "revoked", "retired", "cooling down", "unsupported", "dropped", "error", "refused"),
}


@register.filter
def tone(word: str) -> str:
    return next((tone for tone, words in TONES.items() if word in words), "")


@register.filter
def badge(word: str) -> str:
    return format_html('<span class="badge {}">{}</span>', tone(word), word)


@register.filter
def usd(amount: Decimal | None) -> str:
    """To the cent, or to two digits of anything smaller."""
    if amount is None:
        return "unknown"
    return f"${amount:,.{max(2, 1 - amount.adjusted()) if amount else 2}f}"


@register.filter
def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return "–"
    if milliseconds >= 1000:
        return f"{milliseconds / 1000:,.1f} s"
    return f"{milliseconds:.{int(milliseconds < 10)}f} ms"


@register.filter
def number(count: int) -> str:
    return f"{count:,}"


@register.filter
def compact(count: int) -> str:
    for size, letter in ((10**9, "B"), (10**6, "M")):
        if count >= size:
            return f"{count / size:.1f}{letter}"
    return number(count)


@register.filter
def short(value: str | int) -> str:
    """A mode, or a limit in tokens."""
    if isinstance(value, str):
        return value.replace("_", " ")
    return f"{value // 1000:,}K" if value >= 10_000 else number(value)


@register.filter
def ago(moment: datetime | None) -> str:
    if moment is None:
        return "never"
    since = timesince(moment, depth=1)
    return "just now" if since.startswith("0") else f"{since} ago"


@register.filter
def format_name(format: str) -> str:
    return FORMAT_NAMES.get(format, format)


@register.simple_tag
def icon(name: str) -> str:
    return format_html('<span class="material-symbols-outlined" aria-hidden="true">{}</span>', name)
