"""What all resources share: strict input, scoping by tenant, one transaction a change, and paging."""

from collections.abc import Callable
from typing import Any, TypeVar

from django.db import transaction
from django.db.models import Model, QuerySet
from django.http import QueryDict
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import exceptions, mixins, pagination, serializers, viewsets
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request

from accounts import access
from accounts.audit import is_secret
from accounts.models import Tenant

View = TypeVar("View")


class Pages(pagination.CursorPagination):
    ordering, page_size, page_size_query_param, max_page_size = "-id", 100, "limit", 1000

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> Any:
        try:
            return super().paginate_queryset(queryset, request, view)
        except ValueError:
            raise exceptions.NotFound(self.invalid_cursor_message) from None


class Strict(serializers.Serializer):
    """A misspelt name is an error: a limit or a filter that is silently ignored does harm."""

    def to_internal_value(self, data: Any) -> Any:
        if unknown := [name for name in data if name not in self.fields]:
            raise serializers.ValidationError({name: ["There is no such field."] for name in unknown})
        if chosen := [name for name in data if name in ("secret", "password")]:
            raise serializers.ValidationError({name: ["Candor makes this itself."] for name in chosen})
        return super().to_internal_value(data)


def fields_of(kind: type[Model], *more: str) -> list[str]:
    return ["id", *(field.name for field in kind._meta.fields if field.editable and field.name != "id"), *more]


class RowSerializer(Strict, serializers.ModelSerializer):
    """The model's own validation decides, as it does in the admin and in `apply`."""

    def get_fields(self) -> Any:
        fields = super().get_fields()
        for name, field in fields.items():
            field.write_only |= is_secret(name) and not field.read_only
        return fields

    def get_validators(self) -> list[Any]:
        return []

    def get_uniqueness_extra_kwargs(self, *args: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        return {}, {}

    def create(self, values: dict[str, Any]) -> Model:
        return self.update(self.Meta.model(), values)

    def update(self, row: Model, values: dict[str, Any]) -> Model:
        self.assign(row, values)
        row.full_clean()
        row.save()
        return row

    def assign(self, row: Any, values: dict[str, Any]) -> None:
        for name, value in values.items():
            setattr(row, name, value)

    @property
    def user(self) -> Any:
        return self.context["request"].user


class OwnTenant(serializers.PrimaryKeyRelatedField):
    """One that the user may change. Any other gets the answer of one that does not exist."""

    queryset = Tenant.objects.none()

    def get_queryset(self) -> QuerySet[Tenant]:
        return access.tenants_of(self.context["request"].user, change=True)

    def to_internal_value(self, data: Any) -> Any:
        tenant = super().to_internal_value(data)
        if self.parent.instance and self.parent.instance.tenant != tenant:
            raise serializers.ValidationError("This cannot move to another tenant.")
        return tenant


class Filters(Strict):
    """Each field's source is a look-up on the rows."""

    cursor = serializers.CharField(required=False, help_text="From the last page's `next`.")
    limit = serializers.IntegerField(required=False, min_value=1, max_value=Pages.max_page_size)


def filtered_by(filters: type[Filters]) -> Callable[[View], View]:
    def decorate(view: Any) -> Any:
        view.filters = filters
        return extend_schema_view(list=extend_schema(parameters=[filters]))(view)

    return decorate


def checked(kind: type[Strict], data: Any) -> dict[str, Any]:
    if isinstance(data, QueryDict):  # left to itself, it skips an empty filter and all but the last of a repeated one
        data = {name: values[0] if len(values) == 1 else values for name, values in data.lists()}
    serializer = kind(data=data)
    serializer.is_valid(raise_exception=True)
    return dict(serializer.validated_data)


class Readable(viewsets.ReadOnlyModelViewSet):
    """A row that the user may not see is 404. One that they may see but not change is 403."""

    http_method_names = ["get", "head", "post", "patch", "delete"]
    lookup_value_regex = r"\d{1,18}"
    pagination_class = Pages
    filters: type[Filters] = Filters

    def visible(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        return access.scoped(rows, self.request.user)

    def may_change(self, row: Any = None) -> bool:
        """Without a row: whether the user may change any."""
        return access.may_change(self.request.user, row)

    def get_queryset(self) -> QuerySet[Any]:
        rows = self.visible(super().get_queryset())
        if self.action == "list":
            given = checked(self.filters, self.request.query_params)
            return rows.filter(**{name: value for name, value in given.items() if name not in ("cursor", "limit")})
        # Locked, or saving a key could undo a revocation made meanwhile.
        return rows if self.request.method in SAFE_METHODS else rows.select_for_update(of=["self"])

    def check_permissions(self, request: Request) -> None:
        if self.action == "create" and not self.may_change():
            raise exceptions.PermissionDenied

    def check_object_permissions(self, request: Request, row: Any) -> None:
        if request.method not in SAFE_METHODS and not self.may_change(row):
            raise exceptions.PermissionDenied

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        name = request.method.lower()
        if request.method not in SAFE_METHODS and (handler := getattr(self, name, None)):
            setattr(self, name, transaction.atomic(handler))  # the change and its audit entry, or neither


class Editable(mixins.CreateModelMixin, mixins.UpdateModelMixin, Readable):
    pass


class Deletable(mixins.DestroyModelMixin, Editable):
    pass


class OperatorsOnly(Deletable):
    def check_permissions(self, request: Request) -> None:
        if not access.is_operator(request.user):
            raise exceptions.PermissionDenied("This is for operators.")
