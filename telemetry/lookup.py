import re

from django.db.models import Q, QuerySet

from telemetry.models import RequestRecord

# Replies carry the request's ID inside their own.
_OWN_ID = re.compile(r"(?:chatcmpl-|[a-z]+_)?([0-9a-f]{32})(?:_\d+)?")


def matching(id: str) -> QuerySet[RequestRecord]:
    """By Candor's request ID, a reply's ID or the provider's request ID."""
    id = id.strip()
    if not id or not id.isprintable():
        return RequestRecord.objects.none()
    own = _OWN_ID.fullmatch(id)
    found = RequestRecord.objects.filter(Q(pk=own[1] if own else id) | Q(upstream_request_id=id))
    return RequestRecord.objects.filter(pk__in=found.values("pk"))  # or a filter by tenant would choose the index


def find(id: str, tenant_id: int | None = None) -> RequestRecord | None:
    records = matching(id)
    return (records if tenant_id is None else records.filter(tenant_id=tenant_id)).first()
