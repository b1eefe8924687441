"""Putting a section's values into a row. The row's own fields say what each value means."""

from collections.abc import Collection
from difflib import get_close_matches
from typing import Any

import msgspec
from django.core.exceptions import ValidationError
from django.db import models

from accounts.commands import sentence
from gateway.configuration.reading import Section

BOOLEANS = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)


def allow_only(section: Section, known: Collection[str]) -> None:
    for name in section:
        if name not in known:
            close = get_close_matches(name, known, 1)
            hint = f"Did you mean {close[0]}?" if close else f"These are known here: {', '.join(known)}."
            raise section.error(f"{name!r} is not a setting. {hint}", name)


def sections(parent: Section, name: str) -> list[Section]:
    items = parent.get(name) or []
    if not isinstance(items, list) or not all(isinstance(item, Section) for item in items):
        raise parent.error(f"{name} must be a list, with a dash before each entry's first setting.", name)
    return items


def group(parent: Section, name: str) -> Section:
    value = parent.get(name) or Section()
    if not isinstance(value, Section):
        raise parent.error(f"{name} must hold settings, such as {{name: value}}.", name)
    return value


def text(section: Section, name: str) -> str:
    value = section.get(name)
    if not isinstance(value, str) or not value:
        raise section.error(f"{name} is required, as one piece of text.", name)
    return value


def assign(row: models.Model, section: Section, names: Collection[str]) -> None:
    for name in names:
        if name not in section:
            continue
        field, value = row._meta.get_field(name), section[name]
        assert isinstance(field, models.Field)
        if value in (None, ""):
            value = field.get_default()
        elif isinstance(field, models.JSONField):
            value = [value] if isinstance(value, str) else value
            value = [item.lower() for item in value] if name.endswith("formats") and all_text(value) else value
        elif not isinstance(value, str):
            raise section.error(f"{name} must be one value.", name)
        elif isinstance(field, models.BooleanField):
            value = BOOLEANS.get(value.lower(), value)
        elif field.choices:
            value, choices = value.lower(), [str(choice) for choice, _ in field.flatchoices]
            if value not in choices:
                raise section.error(f"{name} cannot be {section[name]!r}. Choose from {', '.join(choices)}.", name)
        setattr(row, name, value)


def all_text(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def typed(parent: Section, name: str, kind: type[msgspec.Struct]) -> dict[str, Any]:
    """Only the settings that are given, each as its field's type."""
    section = group(parent, name)
    fields = {field.name: field.type for field in msgspec.structs.fields(kind)}
    allow_only(section, fields)
    values = {}
    for key, value in section.items():
        value = value.lower() if isinstance(value, str) else value
        if isinstance(value, str) and fields[key] in (bool, bool | None):
            value = BOOLEANS.get(value, value)
        try:
            values[key] = msgspec.json.decode(msgspec.json.encode(msgspec.convert(value, fields[key], strict=False)))
        except msgspec.ValidationError as error:
            raise section.error(f"{key}: {error}.", key) from None
    return values


def validate(row: models.Model, section: Section, against_others: bool) -> None:
    """Its references were just looked up, so they need no check."""
    try:
        row.clean_fields(exclude=[field.name for field in row._meta.fields if field.is_relation])
        row.clean()
        if against_others:
            row.validate_unique()
    except ValidationError as error:
        raise section.error(sentence(error), next(iter(getattr(error, "error_dict", [""])))) from None
