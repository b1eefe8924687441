"""Every error has one form: {"error": {"code", "message", "fields"}}."""

from typing import Any

from django.core import exceptions as django
from django.db import DataError, IntegrityError, InterfaceError, OperationalError
from django.db.models import ProtectedError
from django.http import Http404
from rest_framework import exceptions, serializers, views
from rest_framework.response import Response


class Conflict(exceptions.APIException):
    status_code, default_code = 409, "conflict"


class Unavailable(exceptions.APIException):
    status_code, default_code, default_detail = 503, "database_unavailable", "The database is unavailable."


def respond(error: Exception, context: dict[str, Any]) -> Response | None:
    known = _translated(error)
    if not isinstance(known, exceptions.APIException):
        return None
    response = views.exception_handler(known, context)
    fields = serializers.as_serializer_error(known) if isinstance(known, exceptions.ValidationError) else {}
    said = " ".join(f"{name}: {_text(problems)}".removeprefix("__all__: ") for name, problems in fields.items())
    response.data = {"error": {"code": known.default_code, "message": said or known.detail, "fields": fields}}
    return response


def _text(problems: Any) -> str:
    if isinstance(problems, str):
        return problems
    return " ".join(map(_text, problems.values() if isinstance(problems, dict) else problems))


def _translated(error: Exception) -> Any:
    match error:
        case Http404():
            return exceptions.NotFound()
        case django.ValidationError():
            return exceptions.ValidationError(serializers.as_serializer_error(error))
        case django.RequestDataTooBig() | DataError() | OverflowError():
            return exceptions.ValidationError("A value is too large, or holds a character that cannot be stored.")
        case ProtectedError():
            return Conflict(f"This is in use by {', '.join(sorted(map(str, error.protected_objects)))}.")
        case IntegrityError():
            return Conflict("This clashes with another change. Try again.")
        case OperationalError() | InterfaceError():
            return Unavailable()
    return error
