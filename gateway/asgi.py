import os

from django.core.asgi import get_asgi_application
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "gateway.settings")
django_application = get_asgi_application()

from gateway.serving.server import Server  # noqa: E402  (its imports need Django to be set up)

proxies = os.environ.get("FORWARDED_ALLOW_IPS", "127.0.0.1,::1")
application = Server(ProxyHeadersMiddleware(django_application, proxies))  # type: ignore[arg-type]
