import re
from typing import Any
from urllib.parse import urlsplit

import msgspec
from django.core.exceptions import ValidationError

from protocols.capabilities import Capabilities
from protocols.formats import Format


def list_of_formats(value: Any) -> None:
    if type(value) is not list or not all(item in list(Format) for item in value):
        raise ValidationError(f"This must be a list of these formats: {', '.join(Format)}.")


def known_capabilities(value: Any) -> None:
    try:
        msgspec.convert(value, Capabilities)
    except msgspec.ValidationError as error:
        raise ValidationError(f"{error}.") from None


def base_url(value: str) -> None:
    try:
        url = urlsplit(value)
        plain = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        plain = False
    if not plain or " " in value:
        raise ValidationError("This must be an address such as https://api.example.com/v1.")
    if url.username or url.query or url.fragment:
        raise ValidationError("The address cannot hold a key, a password or a query. Give the key on its own.")
    if extra := re.search(r"((?<=/v1)/v1|/chat/completions|/responses|/messages)/?$", url.path):
        raise ValidationError(f"Leave out the last {extra[1]}: Candor adds each endpoint's own path.")


def timeout(seconds: float) -> None:
    if not 0.01 <= seconds <= 86400:  # also true of NaN
        raise ValidationError("This must be from 0.01 to 86400 seconds.")
