from typing import Any
from uuid import uuid4

from django.db import connection, models
from django.db.models.signals import class_prepared, post_delete, post_save
from django.dispatch import receiver


class Revision(models.Model):
    """One row that changes with anything that servers hold in memory. They poll it."""

    token = models.UUIDField()

    def __str__(self) -> str:
        return str(self.token)

    @classmethod
    def current(cls) -> object:
        with connection.cursor() as cursor:  # every server asks twice a second, so the ORM is left out
            cursor.execute(f"SELECT token FROM {cls._meta.db_table} ORDER BY id LIMIT 1")
            return cursor.fetchone()

    @classmethod
    def advance(cls, **signal: Any) -> None:
        """Saving or deleting a watched row does this. After a bulk update, call it."""
        if not cls.objects.update(token=uuid4()):
            cls.objects.update_or_create(pk=1, defaults={"token": uuid4()})


class Watched(models.Model):
    class Meta:
        abstract = True


@receiver(class_prepared)
def _watch(sender: type[models.Model], **signal: Any) -> None:
    if issubclass(sender, Watched):
        post_save.connect(Revision.advance, sender)
        post_delete.connect(Revision.advance, sender)
