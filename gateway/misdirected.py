"""What a browser is told when it reaches the admin by an address that the server does not expect."""

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse
from django.views import defaults

WRONG_HOST = """The admin and the management API are not served under this host name.
Use the address in CANDOR_PUBLIC_URL, or add this name to CANDOR_ALLOWED_HOSTS. A proxy must pass on the Host header.
"""
UNTRUSTED_FORM = """This form was not accepted: {reason}
Go back, reload the page and try again. Behind a proxy, set CANDOR_PUBLIC_URL to the address in the browser.
"""
PLAIN = "text/plain; charset=utf-8"


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        return HttpResponse(WRONG_HOST, PLAIN, 400)
    return defaults.bad_request(request, exception)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    return HttpResponse(UNTRUSTED_FORM.format(reason=reason), PLAIN, 403)
