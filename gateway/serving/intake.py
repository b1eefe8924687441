"""A body is read before its key's limits can weigh it, so the bytes that are waiting for that have a bound too."""

from collections import Counter

from protocols.failure import Failure

MAX_WAITING_BYTES = 128 * 2**20  # for one key, in one process

_waiting: Counter[int] = Counter()


class Intake:
    """One request's part of them."""

    key_id = _bytes = 0

    def add(self, size: int) -> None:
        self._bytes += size
        _waiting[self.key_id] += size
        if _waiting[self.key_id] > MAX_WAITING_BYTES:
            self.end()
            message = f"This key is already sending {MAX_WAITING_BYTES // 2**20} MB of requests at once."
            raise Failure(429, "rate_limit_exceeded", message, retryable=True, retry_after=1)

    def end(self) -> None:
        if self._bytes:
            _waiting[self.key_id] -= self._bytes
            self._bytes = 0
