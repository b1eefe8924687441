from decimal import Decimal

from django.core.validators import MinValueValidator
from django.db import models

RATE_LIMITS = ("requests_per_minute", "tokens_per_minute", "concurrent_requests")
LIMITS = (*RATE_LIMITS, "budget_usd", "budget_period")


class Period(models.TextChoices):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    TOTAL = "total"


class RateLimited(models.Model):
    """An empty limit is no limit."""

    requests_per_minute = models.PositiveIntegerField(null=True, blank=True, validators=[MinValueValidator(1)])
    tokens_per_minute = models.PositiveIntegerField(null=True, blank=True, validators=[MinValueValidator(1)])
    concurrent_requests = models.PositiveIntegerField(null=True, blank=True, validators=[MinValueValidator(1)])

    class Meta:
        abstract = True


class Limited(RateLimited):
    # SQLite keeps 15 digits of a decimal.
    budget_usd = models.DecimalField(
        "budget (USD)",
        max_digits=15,
        decimal_places=6,
        null=True,
        blank=True,
        validators=[MinValueValidator(Decimal(0))],
    )
    budget_period = models.CharField(
        max_length=5,
        choices=Period,
        default=Period.MONTH,
        help_text="By the calendar, in UTC. A week begins on Monday.",
    )

    class Meta:
        abstract = True
