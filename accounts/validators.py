from typing import Any

from django.core.exceptions import ValidationError

MAX_NAMES, MAX_NAME_LENGTH = 1000, 200  # a key's patterns are tried on every request, and a tenant writes them


def list_of_text(value: Any) -> None:
    if type(value) is not list or not all(type(item) is str and item for item in value):
        raise ValidationError('This must be a list of names, such as ["one", "two"].')
    if len(value) > MAX_NAMES or max(map(len, value), default=0) > MAX_NAME_LENGTH:
        raise ValidationError(f"This takes at most {MAX_NAMES} names, of at most {MAX_NAME_LENGTH} characters.")
