from collections.abc import Callable
from functools import wraps
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.urls import path

from accounts.access import is_operator
from console.admins import accounts, people, routing  # noqa: F401  (importing them registers them)
from console.pages import dashboard, keys, matrix, playground, probing, providers, request, requests, search
from console.site import site

View = Callable[..., HttpResponseBase]


def for_operators(view: View) -> View:
    @wraps(view)
    def guarded(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        if not is_operator(request.user):
            raise PermissionDenied
        return view(request, **arguments)

    return guarded


PAGES: list[tuple[str, str, View]] = [
    ("", "index", dashboard.show),
    ("search/", "search", search.show),
    ("requests/", "requests", requests.show),
    ("requests/<slug:id>/", "request", request.show),
    ("playground/", "playground", playground.show),
    ("playground/send/", "playground_send", playground.send),
    ("accounts/apikey/<int:id>/rotate/", "rotate_key", keys.rotate),
    ("accounts/apikey/<int:id>/revoke/", "revoke_key", keys.revoke),
    ("routing/provider/presets/", "presets", for_operators(providers.presets)),
    ("routing/provider/<int:id>/connect/", "connect", for_operators(providers.connect)),
    ("capabilities/", "matrix", for_operators(matrix.overview)),
    ("capabilities/<int:id>/", "capabilities", for_operators(matrix.show)),
    ("capabilities/<int:id>/probe/", "probe", for_operators(probing.run)),
]

app_name = "admin"
urlpatterns = [path(route, site.admin_view(view), name=name) for route, name, view in PAGES] + site.get_urls()
