"""The data folder."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from django.core.exceptions import ImproperlyConfigured


def prepared(folder: str) -> Path:
    home = Path(folder).expanduser().resolve()
    try:
        home.mkdir(parents=True, exist_ok=True)
        home.chmod(0o700)
    except OSError as error:
        raise ImproperlyConfigured(
            f"{home} cannot be used ({error.strerror}). Set CANDOR_HOME to a folder of yours."
        ) from None
    return home


def own_secret_key(home: Path) -> str:
    path = home / "secret-key"
    if not path.exists():
        # Linking is atomic, so processes that start together agree on one key.
        with NamedTemporaryFile("w", dir=home) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(48))
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text().strip()
