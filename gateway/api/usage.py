"""Usage and cost, summed from the roll-ups, as JSON or CSV."""

import csv
from datetime import datetime
from io import StringIO
from typing import Any

from django.db.models import F, Sum
from django.http import HttpResponse
from django.utils import timezone
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts import access
from gateway.api.base import Strict, checked
from gateway.api.history import Dollars
from telemetry.models.rollups import SUMS, Rollup

MAX_ROWS = 50_000
GROUPS = {
    "start": ["start"],
    "tenant": ["tenant_id", "tenant_name"],
    "key": ["key_id", "key_name"],
    "model": ["model"],
    "deployment": ["deployment_id"],
}


def _start_of_month() -> datetime:
    return timezone.now().replace(day=1, hour=0, minute=0, second=0, microsecond=0)


class Question(Strict):
    since = serializers.DateTimeField(default=_start_of_month, source="start__gte", help_text="Default: this month.")
    until = serializers.DateTimeField(required=False, source="start__lt", help_text="Not included.")
    span = serializers.ChoiceField(Rollup.Span.values, default="day")
    by = serializers.CharField(default="tenant", help_text=f"Some of {', '.join(GROUPS)}, joined by commas.")
    tenant = serializers.IntegerField(required=False)
    key = serializers.IntegerField(required=False)
    model = serializers.CharField(required=False)

    def validate_by(self, by: str) -> list[str]:
        groups = dict.fromkeys(name.strip() for name in by.split(","))
        if not groups.keys() <= GROUPS.keys():
            raise serializers.ValidationError(f"Give some of {', '.join(GROUPS)}, joined by commas.")
        return [column for name in groups for column in GROUPS[name]]

    def validate(self, values: dict[str, Any]) -> dict[str, Any]:
        seconds = 3600 if values["span"] == "hour" else 86400
        if any(value.timestamp() % seconds for value in values.values() if isinstance(value, datetime)):
            raise serializers.ValidationError(f"since and until must be at the start of a UTC {values['span']}.")
        return values


class UsageSerializer(serializers.Serializer):
    """The columns that `by` names, then the sums."""

    def get_fields(self) -> dict[str, Any]:
        number, text = serializers.IntegerField, serializers.CharField
        columns = {name: number if name.endswith("_id") else text for group in GROUPS.values() for name in group}
        kinds = columns | {"start": serializers.DateTimeField}
        sums = {name: (Dollars if name == "cost_usd" else number)(source=f"sum_{name}") for name in SUMS}
        return {name: kind(required=False) for name, kind in kinds.items()} | sums


def _usage(request: Request) -> tuple[list[str], list[dict[str, Any]]]:
    question = checked(Question, request.query_params)
    columns = question.pop("by")
    rollups = access.scoped(Rollup.objects.filter(**question), request.user)
    named = rollups.annotate(tenant_name=F("tenant__name"), key_name=F("key__name"))
    sums = named.values(*columns).annotate(**{f"sum_{name}": Sum(name) for name in SUMS}).order_by(*columns)
    rows = list(sums[: MAX_ROWS + 1])
    if len(rows) > MAX_ROWS:
        raise serializers.ValidationError(f"That is more than {MAX_ROWS} rows. Ask for a shorter time or fewer groups.")
    return [*columns, *SUMS], UsageSerializer(rows, many=True).data


class Usage(APIView):
    @extend_schema(parameters=[Question], responses=UsageSerializer(many=True))
    def get(self, request: Request) -> Response:
        """Usage and cost. `unpriced` counts the requests whose cost is not wholly known."""
        return Response(_usage(request)[1])


class UsageCsv(APIView):
    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return super().perform_content_negotiation(request, force=True)  # errors are JSON, whatever is accepted

    @extend_schema("usage_csv", [Question], responses={(200, "text/csv"): OpenApiTypes.STR}, tags=["usage"])
    def get(self, request: Request) -> HttpResponse:
        """The same, for a spreadsheet."""
        columns, rows = _usage(request)
        text = StringIO()
        # Everything is quoted, or a spreadsheet that splits at semicolons could find a formula inside a name.
        csv.writer(text, quoting=csv.QUOTE_ALL).writerows([columns, *([_cell(r[c]) for c in columns] for r in rows)])
        headers = {"content-disposition": 'attachment; filename="usage.csv"'}
        return HttpResponse(text.getvalue().encode("utf-8-sig"), "text/csv; charset=utf-8", headers=headers)


def _cell(value: object) -> object:
    """A spreadsheet would run a name such as =1+1."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
