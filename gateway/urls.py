"""The ordinary Django side. The model endpoints are in gateway.serving.endpoints."""

from django.urls import include, path
from django.views.generic import RedirectView

urlpatterns = [
    path("", RedirectView.as_view(url="/admin/")),
    path("api/", include("gateway.api.urls")),
    path("admin/", include("console.urls")),
]
handler400 = "gateway.misdirected.bad_request"
