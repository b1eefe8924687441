from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import reverse
from unfold.sites import UnfoldAdminSite

from accounts.access import is_operator, tenants_of
from gateway.process import Process

# Each link's title, icon and URL name, and who gets it.
NAVIGATION = {
    "": [
        ("Dashboard", "monitoring", "index", "viewer"),
        ("Requests", "receipt_long", "requests", "viewer"),
        ("Playground", "science", "playground", "admin"),
    ],
    "Access": [
        ("Tenants", "domain", "accounts_tenant_changelist", "viewer"),
        ("API keys", "key", "accounts_apikey_changelist", "viewer"),
        ("Members", "group", "accounts_member_changelist", "viewer"),
        ("Users", "person", "auth_user_changelist", "operator"),
        ("Management tokens", "token", "accounts_managementtoken_changelist", "viewer"),
        ("Audit trail", "history", "accounts_auditentry_changelist", "viewer"),
    ],
    "Routing": [
        ("Providers", "cloud", "routing_provider_changelist", "operator"),
        ("Models", "deployed_code", "routing_model_changelist", "operator"),
        ("Deployments", "lan", "routing_deployment_changelist", "operator"),
        ("Capabilities", "grid_on", "matrix", "operator"),
    ],
}


class Site(UnfoldAdminSite):
    def get_sidebar_list(self, request: HttpRequest) -> list[dict[str, Any]]:
        user = request.user
        holds = {"viewer": True, "admin": is_operator(user) or tenants_of(user, change=True).exists()}
        holds["operator"] = is_operator(user)

        def item(title: str, icon: str, name: str, role: str) -> dict[str, Any]:
            link = reverse(f"admin:{name}")
            active = self._get_is_active(request, link)
            return {"title": title, "icon": icon, "link": link, "active": active, "has_permission": holds[role]}

        return [{"title": title, "items": [item(*link) for link in links]} for title, links in NAVIGATION.items()]

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[object]:
        """No page shows Django's list of apps, and making it asks for every permission."""
        return []

    def app_index(self, request: HttpRequest, app_label: str, extra_context: object = None) -> HttpResponse:
        return redirect("admin:index")


site = Site()


def process_of(request: HttpRequest) -> Process:
    return vars(request)["scope"]["candor.process"]


def page(request: HttpRequest, template: str, title: str, status: int = 200, **context: Any) -> TemplateResponse:
    context |= site.each_context(request) | {"title": title, "operator": is_operator(request.user)}
    return TemplateResponse(request, f"console/{template}.html", context, status=status)
