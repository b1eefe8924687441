from django.db import models
from django.utils import timezone


class BudgetAlert(models.Model):
    """A budget has reached a threshold. The row makes sure that this is said once, and until it is heard."""

    id = models.CharField("ID", max_length=100, primary_key=True)
    payload = models.JSONField()
    created_at = models.DateTimeField(auto_now_add=True)
    attempts = models.PositiveSmallIntegerField(default=0)
    due_at = models.DateTimeField(null=True, default=timezone.now)  # None once it is delivered or given up
    delivered_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.id
