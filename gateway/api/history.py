"""What happened: request records and the audit trail. Both are read-only."""

from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.models import AuditEntry
from accounts.money import plain
from gateway.api.base import Readable, filtered_by
from gateway.api.tenants import ByTenant
from telemetry.findings import report
from telemetry.models.records import USAGE, RequestRecord


class Dollars(serializers.CharField):
    def to_representation(self, usd: Any) -> str:
        return plain(usd)


class RecordSerializer(serializers.ModelSerializer):
    cost_usd = Dollars(allow_null=True, help_text="A decimal. Null where the price is unknown.")

    class Meta:
        model = RequestRecord
        fields = [
            *("id", "started_at", "tenant", "key", "key_prefix", "operation", "client_format", "provider_format"),
            *("model", "deployment", "state", "status", "error_code", "upstream_request_id", "duration_ms"),
            *(*USAGE, "cost_usd", "unpriced"),
        ]


class RecordFilters(ByTenant):
    key = serializers.IntegerField(required=False)
    model = serializers.CharField(required=False)
    state = serializers.ChoiceField(["completed", "failed", "disconnected"], required=False)
    status = serializers.IntegerField(required=False)
    upstream_request_id = serializers.CharField(required=False)
    since = serializers.DateTimeField(required=False, source="started_at__gte")
    until = serializers.DateTimeField(required=False, source="started_at__lt")


@filtered_by(RecordFilters)
class Records(Readable):
    """Requests to the model endpoints, newest first."""

    queryset = RequestRecord.objects.defer("details")
    serializer_class = RecordSerializer
    lookup_value_regex = "[0-9a-f]{32}"

    @extend_schema(responses=OpenApiTypes.OBJECT)
    def retrieve(self, request: Request, pk: str) -> Response:
        """The whole record, as `GET /v1/requests/{id}` gives it, with its tenant and key."""
        record = self.get_object()
        return Response(report(record) | {"tenant": record.tenant_id, "key": record.key_id})


class AuditEntrySerializer(serializers.ModelSerializer):
    class Meta:
        model = AuditEntry
        fields = "__all__"


class AuditFilters(ByTenant):
    actor = serializers.CharField(required=False)
    source = serializers.CharField(required=False)
    kind = serializers.CharField(required=False)
    object_id = serializers.CharField(required=False)


@filtered_by(AuditFilters)
class Audit(Readable):
    """Changes to the configuration, newest first."""

    queryset = AuditEntry.objects.all()
    serializer_class = AuditEntrySerializer
