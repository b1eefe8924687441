from typing import Any

from django.core.exceptions import ValidationError


def list_of_text(value: Any) -> None:
    if type(value) is not list or not all(type(item) is str and item for item in value):
        raise ValidationError('This must be a list of names, such as ["one", "two"].')
