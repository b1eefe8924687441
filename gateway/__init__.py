"""The Django project and the request path."""
