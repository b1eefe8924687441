from django.db import models

from accounts.models.limited import Limited
from accounts.models.revision import Watched


class Tenant(Watched, Limited):
    name = models.CharField(max_length=100, unique=True)
    disabled = models.BooleanField(default=False, help_text="None of its keys work.")
    allow_storage = models.BooleanField(
        default=True, help_text="If off, no response or conversation is stored, here or at a provider."
    )
    capture_bodies = models.BooleanField(
        default=False, help_text="Keep prompts and replies for a day, encrypted, for debugging. Needs storage allowed."
    )
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name
