from django.db import models


class LoginAttempt(models.Model):
    """One that failed, or is still being checked. The name is hashed, since people type passwords into it."""

    at = models.DateTimeField(auto_now_add=True, db_index=True)
    name_sha256 = models.CharField(max_length=64, db_index=True)
    network = models.CharField(max_length=64, db_index=True)

    def __str__(self) -> str:
        return f"{self.network} at {self.at}"
