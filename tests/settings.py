"""Settings for tests and checks that run inside this process. They never see the developer's own data."""

import atexit
import os
import shutil
import tempfile

_home = tempfile.mkdtemp(prefix="candor-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
for _name in list(os.environ):
    if _name.startswith("CANDOR_") or _name.endswith("_API_KEY") or _name in ("DATABASE_URL", "REDIS_URL"):
        del os.environ[_name]
os.environ["CANDOR_HOME"] = _home

from gateway.settings import *  # noqa: E402, F403
