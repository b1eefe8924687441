"""The box on every page. It posts, so that a whole key pasted into it never stands in an address."""

import re
from collections.abc import Iterable

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from accounts.access import scoped
from accounts.models import ApiKey
from accounts.models.keys import PREFIX_LENGTH, digest_of
from console.pages.requests import rows_of
from console.site import page
from telemetry.lookup import matching
from telemetry.models import Mark, RequestRecord

MAX_RESULTS = 20
MIN_PREFIX_LENGTH = 4
_ID_IN_TEXT = re.compile(r"(?<![0-9a-f])[0-9a-f]{32}(?![0-9a-f])")


def show(request: HttpRequest) -> HttpResponse:
    term = request.POST.get("q", request.GET.get("q", "")).replace("\0", "").strip(" \t\r\n\"'`.,…")
    if not term:
        return redirect("admin:requests")
    # People paste a whole header or error message.
    ids = dict.fromkeys([term, *_ID_IN_TEXT.findall(term)[:3]])
    records = [record for id in ids for record in scoped(matching(id), request.user).order_by()[:MAX_RESULTS]]
    if not records and (marked := list(_of_earlier_attempts(request, term))):
        records = list(RequestRecord.objects.filter(pk__in=marked))
    records = sorted(set(records), key=lambda record: record.pk, reverse=True)
    keys = [] if records else _keys(request, term)
    if len(records) == 1:
        return redirect("admin:request", records[0].pk)
    if len(keys) == 1:
        return redirect(f"{reverse('admin:requests')}?key={keys[0].pk}")
    return page(request, "search", "Search", rows=rows_of(records), keys=keys)


def _of_earlier_attempts(request: HttpRequest, id: str) -> Iterable[str]:
    marks = scoped(Mark.objects.filter(name=f"id:{id}"), request.user)
    return marks.order_by("-record_id").values_list("record_id", flat=True)[:MAX_RESULTS]


def _keys(request: HttpRequest, term: str) -> list[ApiKey]:
    keys = scoped(ApiKey.objects.select_related("tenant"), request.user)
    if whole := list(keys.filter(Q(secret_sha256=digest_of(term)) | Q(previous_sha256=digest_of(term)))):
        return whole
    return (
        list(keys.filter(prefix__startswith=term[:PREFIX_LENGTH])[:MAX_RESULTS])
        if len(term) >= MIN_PREFIX_LENGTH
        else []
    )
