import secrets

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError

from accounts.access import Anyone, is_operator


def user_to_enrol(username: str, by: Anyone) -> tuple[User, str]:
    """A new user comes unsaved, with its password. Only an operator may enrol one that exists."""
    if user := User.objects.filter(username__iexact=User.normalize_username(username)).first():
        if not is_operator(by):
            raise ValidationError({"username": "This name is taken. An operator can add that user."})
        return user, ""
    user, password = User(username=username, is_staff=True), secrets.token_urlsafe(15)
    user.set_password(password)
    user.full_clean()
    return user, password
