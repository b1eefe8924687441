import os

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "gateway.settings")
django_application = get_asgi_application()

from gateway.serving.server import Server  # noqa: E402  (its imports need Django to be set up)

application = Server(django_application)
