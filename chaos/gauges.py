"""A process as Linux sees it."""

import re
import time
from contextlib import suppress
from pathlib import Path


def megabytes(gateway, field="VmRSS"):
    status = Path(f"/proc/{gateway.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) // 1024


def peak_megabytes(gateway):
    """Since the last call."""
    peak = megabytes(gateway, "VmHWM")
    Path(f"/proc/{gateway.process.pid}/clear_refs").write_text("5")
    return peak


def sockets(gateway):
    count = 0
    for file in Path(f"/proc/{gateway.process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            count += str(file.readlink()).startswith("socket:")
    return count


def cpu_seconds(gateway):
    return time.clock_gettime(~gateway.process.pid << 3 | 2)  # clock_getcpuclockid, which Python lacks
