from typing import Any

from django.urls import path, re_path
from django.views.decorators.cache import never_cache
from drf_spectacular.utils import extend_schema
from drf_spectacular.views import SpectacularJSONAPIView
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.routers import SimpleRouter
from rest_framework.views import APIView

from gateway.api import history, keys, providers, tenants, usage


@extend_schema(exclude=True)
class Unknown(APIView):
    def http_method_not_allowed(self, request: Request, *args: Any, **kwargs: Any) -> None:
        raise NotFound("There is no such address. None ends in a slash, and /api/schema lists them.")

    options = http_method_not_allowed


router = SimpleRouter(trailing_slash=False)
router.register("tenants", tenants.Tenants)
router.register("members", tenants.Members)
router.register("keys", keys.Keys)
router.register("tokens", keys.Tokens)
router.register("providers", providers.Providers)
router.register("models", providers.Models)
router.register("deployments", providers.Deployments)
router.register("records", history.Records)
router.register("audit", history.Audit)

urlpatterns = [
    *router.urls,
    path("usage", usage.Usage.as_view()),
    path("usage.csv", usage.UsageCsv.as_view()),
    path("schema", SpectacularJSONAPIView.as_view()),
    re_path("", Unknown.as_view()),
]
for pattern in urlpatterns:
    pattern.callback = never_cache(pattern.callback)  # some replies hold a secret
