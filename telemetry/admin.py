import json

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html
from unfold.admin import ModelAdmin

from telemetry.lookup import find
from telemetry.models import RequestRecord


@admin.register(RequestRecord)
class RequestRecordAdmin(ModelAdmin):  # type: ignore[misc]
    list_display = ["id", "started_at", "tenant", "model", "client_format", "state", "status", "error_code"]
    search_fields = ["id"]
    search_help_text = "A request ID"
    fields = readonly_fields = ["record"]
    show_full_result_count = False

    def get_search_results(
        self, request: HttpRequest, records: QuerySet[RequestRecord], term: str
    ) -> tuple[QuerySet[RequestRecord], bool]:
        found = find(term)
        return (records.filter(pk=found and found.pk) if term else records), False

    def record(self, record: RequestRecord) -> str:
        return format_html("<pre>{}</pre>", json.dumps(record.as_json(), indent=2))

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, record: RequestRecord | None = None) -> bool:
        return False
