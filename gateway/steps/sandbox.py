"""All but the plainest of callers' schemas run in a child process, under caps on processor time and memory.

The validator is native code, which nothing can interrupt, and references and patterns make its cost unbounded.
"""

import os
import pickle
import resource
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from hashlib import blake2s
from pathlib import Path
from typing import IO, Any

from protocols.validation import TOO_COSTLY, fault, plainly_sound

# A request's allowance, for all its schemas and checks together. An ordinary check takes well under a millisecond.
SECONDS, SECONDS_PER_USE, SECONDS_PER_BYTE = 0.04, 0.0003, 0.2 / 2**20
SECONDS_PER_PLAIN_STEP = 1e-9  # reckoned, not timed: a garbage collection here is not the schema's fault
MEMORY_BYTES = 512 * 2**20
MAX_REMEMBERED = 10_000

_sound: set[bytes] = set()  # digests of schemas that have compiled
_own = threading.local()  # a child for each thread, so that none waits for another's


class Allowance:
    """One request's judge."""

    _seconds = SECONDS

    def __call__(self, schema: bytes, instance: bytes | None) -> str | None:
        self._seconds += SECONDS_PER_USE + (len(schema) + len(instance or b"")) * SECONDS_PER_BYTE
        if self._seconds > SECONDS / 2 and plainly_sound(schema, instance):
            self._seconds -= len(schema) * len(instance or b"") * SECONDS_PER_PLAIN_STEP
            return None
        digest = blake2s(schema).digest()
        if instance is None and digest in _sound:
            return None
        problem, spent = _ask(schema, instance, self._seconds) if self._seconds > 0 else (TOO_COSTLY, 0)
        self._seconds -= spent
        if problem is None:
            if len(_sound) >= MAX_REMEMBERED:
                _sound.clear()
            _sound.add(digest)
        return problem


def _ask(schema: bytes, instance: bytes | None, seconds: float) -> tuple[str | None, float]:
    if not hasattr(_own, "child") or _own.child.poll() is not None:
        _own.child = _start()
    child = _own.child
    try:
        _send((schema, instance, seconds), child.stdin)
        answer: tuple[str | None, float] = pickle.load(child.stdout)
    except (EOFError, BrokenPipeError):
        with suppress(BrokenPipeError), child:
            _own.child = _start()  # now, so that it is ready for the next request
        return TOO_COSTLY, seconds
    return answer


def _start() -> subprocess.Popen[bytes]:
    # In a session of its own it outlasts a Ctrl-C, as the last requests do. It ends when its input closes.
    return subprocess.Popen(
        [sys.executable, "-m", __name__],
        cwd=Path(__file__).parents[2],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    )


def _send(message: Any, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _serve() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # a panic's message could quote a reply
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a supervisor may send it to every process of the service
    fault(b'{"pattern": "a"}', b'"b"')  # loads what the first caller would otherwise pay for
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        schema, instance, seconds = pickle.load(sys.stdin.buffer)
        began = time.thread_time()
        signal.setitimer(signal.ITIMER_PROF, seconds)  # its signal ends the process, even inside native code
        problem = fault(schema, instance)
        signal.setitimer(signal.ITIMER_PROF, 0)
        _send((problem, time.thread_time() - began), sys.stdout.buffer)


if __name__ == "__main__":
    _serve()
