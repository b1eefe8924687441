"""Who may see or change what. The admin and the management API both ask here.

An operator may do anything. A tenant's admin changes its keys and members, but not the tenant or its limits. A viewer
only reads. Providers, models and deployments are for operators alone.
"""

from typing import Any, TypeVar

from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.models import AnonymousUser, User
from django.db.models import Model, QuerySet

from accounts.models import Member, Tenant

Anyone = AbstractBaseUser | AnonymousUser
Row = TypeVar("Row", bound=Model)


def is_operator(user: Anyone) -> bool:
    return isinstance(user, User) and user.is_active and user.is_superuser


def tenants_of(user: Anyone, change: bool = False) -> QuerySet[Tenant]:
    """The tenants whose things the user may see or, with `change`, may change."""
    if is_operator(user):
        return Tenant.objects.all()
    if not (isinstance(user, User) and user.is_active):
        return Tenant.objects.none()
    roles = [Member.Role.ADMIN] if change else list(Member.Role)
    return Tenant.objects.filter(members__user=user, members__role__in=roles)


def may_change(user: Anyone, row: Any = None) -> bool:
    """Of a row that belongs to a tenant. Without one: whether the user may change any."""
    tenants = tenants_of(user, change=True)
    return is_operator(user) or (tenants.filter(pk=row.tenant_id) if row else tenants).exists()


def scoped(rows: QuerySet[Row], user: Anyone, change: bool = False, path: str = "tenant") -> QuerySet[Row]:
    """`path` leads from a row to its tenant. An operator also gets the rows that have none."""
    return rows if is_operator(user) else rows.filter(**{f"{path}__in": tenants_of(user, change)})
