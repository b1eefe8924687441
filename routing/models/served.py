import re
from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator, RegexValidator
from django.db import models

from accounts.models import Watched
from accounts.models.limited import RateLimited
from accounts.validators import list_of_text
from protocols.formats import Format
from routing import validators
from routing.models.providers import Provider
from routing.prices import valid_pricing

header_safe = RegexValidator(r"\A[!-~]+\Z", "Use ASCII letters, digits and punctuation, with no spaces.")


class Model(Watched):
    """A name that clients ask for."""

    class Lifecycle(models.TextChoices):
        ACTIVE = "active"
        DEPRECATED = "deprecated"
        RETIRED = "retired"

    name = models.CharField(max_length=200, unique=True, validators=[header_safe])
    aliases = models.JSONField(
        default=list, blank=True, validators=[list_of_text], help_text='Other names or patterns, such as ["claude-*"].'
    )
    fallbacks = models.JSONField(
        default=list, blank=True, validators=[list_of_text], help_text="Models to try, in order, when this one fails."
    )
    accepted_request_formats = models.JSONField(
        default=list, blank=True, validators=[validators.list_of_formats], help_text="Default: all four."
    )
    lifecycle = models.CharField(max_length=12, choices=Lifecycle, default=Lifecycle.ACTIVE)
    successor = models.CharField(max_length=200, blank=True, help_text="The model to use once this one is deprecated.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


def refuse_unknown_models(values: Mapping[str, Any]) -> None:
    """For a model's new values. It is not part of `clean`, since a file may name a model before it adds it."""
    list_of_text(fallbacks := values.get("fallbacks") or [])
    for field, names in {"fallbacks": fallbacks, "successor": [values.get("successor")]}.items():
        for name in names:
            if name and not Model.objects.filter(name=name).exists():
                raise ValidationError({field: f"There is no model named {name!r}."})


class Deployment(Watched, RateLimited):
    """One provider's model, serving under a name."""

    model = models.ForeignKey(Model, models.CASCADE, related_name="deployments")
    provider = models.ForeignKey(Provider, models.PROTECT, related_name="deployments")
    upstream_model = models.CharField(max_length=200, help_text="The provider's name for the model.")
    priority = models.IntegerField(default=0, help_text="Lower goes first.")
    weight = models.PositiveIntegerField(default=1, validators=[MinValueValidator(1)])
    disabled = models.BooleanField(default=False)
    capabilities = models.JSONField(
        default=dict,
        blank=True,
        validators=[validators.known_capabilities],
        help_text='Overrides of what the preset and the probe say, such as {"images": false}.',
    )
    probed = models.JSONField(default=dict, blank=True, editable=False)  # capabilities, by format
    pricing = models.JSONField(
        default=dict,
        blank=True,
        validators=[valid_pricing],
        help_text='USD for a million tokens, such as {"input": "0.2", "output": "0.8"}. Default: the list price.',
    )
    connect_timeout = models.FloatField(default=5, validators=[validators.timeout], help_text="Seconds.")
    read_timeout = models.FloatField(
        default=600, validators=[validators.timeout], help_text="Seconds of silence before a call is given up."
    )
    retry_after_timeout = models.BooleanField(
        default=False, help_text="A call that timed out may have been generated and billed, so this is off by default."
    )

    class Meta:
        ordering = ["model__name", "priority", "pk"]
        constraints = [
            models.UniqueConstraint(fields=["model", "provider", "upstream_model"], name="distinct_deployments")
        ]

    def __str__(self) -> str:
        return f"{self.provider}/{self.upstream_model}"

    @property
    def formats(self) -> list[Format]:
        patterns = self.provider.defaults.models
        return [each for each in self.provider.spoken_formats if re.search(patterns.get(each, ""), self.upstream_model)]

    def learn(self, found: Mapping[Format, Mapping[str, Any]]) -> None:
        """Saves capabilities that the provider has shown, over those that it showed before."""
        self.probed |= {format: self.probed.get(format, {}) | dict(found[format]) for format in found}
        self.save(update_fields=["probed"])
