"""Form fields for the columns that hold JSON, so that nobody types brackets for a list of names."""

import re
from typing import Any

from django import forms
from django.db import models
from unfold import widgets

from accounts.validators import list_of_text
from protocols.formats import Format
from routing.validators import list_of_formats

FORMAT_NAMES: dict[str, str] = {
    Format.CHAT: "Chat Completions",
    Format.RESPONSES: "Responses",
    Format.MESSAGES: "Messages",
    Format.GEMINI: "Gemini",
}


class NamesField(forms.CharField):
    widget = widgets.UnfoldAdminTextInputWidget

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return [name.strip() for name in super().clean(value).split(",") if name.strip()]

    def has_changed(self, initial: Any, data: Any) -> bool:
        return super().has_changed(self.prepare_value(initial), data)


class FormatsField(forms.MultipleChoiceField):
    widget = widgets.UnfoldAdminCheckboxSelectMultipleWidget


class ObjectField(forms.JSONField):
    def clean(self, value: Any) -> Any:
        cleaned = super().clean(value)
        return {} if cleaned in self.empty_values else cleaned


def json_field(column: models.JSONField) -> forms.Field:
    options: dict[str, Any] = {"required": False, "label": str(column.verbose_name).capitalize()}
    if list_of_formats in column.validators:
        return FormatsField(choices=FORMAT_NAMES, help_text=column.help_text, **options)
    if list_of_text in column.validators:
        return NamesField(help_text=_with_commas(str(column.help_text)), **options)
    widget = widgets.UnfoldAdminTextareaWidget({"rows": 3, "class": "mono"})
    return ObjectField(widget=widget, help_text=column.help_text, **options)


def _with_commas(help_text: str) -> str:
    """A column's help shows a list as the API takes it."""
    return (
        re.sub(r'\["(.*?)"\]', lambda example: f"“{example[1].replace(chr(34), '')}”", help_text)
        + " Separate with commas."
    )
