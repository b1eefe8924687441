"""Records wait in local files until the database has them, so they survive `kill -9` and a database outage.

Each process has a folder of numbered segments, and holds a lock on it. A line is a record; a request's later line
replaces its earlier one. The first says "disconnected", which is the truth if the process dies before the second.
"""

import asyncio
import fcntl
import logging
import os
import shutil
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from secrets import token_hex

import msgspec

from accounts.database import query
from telemetry.record import Record
from telemetry.store import store

BATCH = 500
MAX_SEGMENT_BYTES = 4 * 2**20
MAX_UNWRITTEN = 20_000
BEGUN, ENDED = b"\nB", b"\nE"  # the line break comes first, so a torn line cannot spoil the next

log = logging.getLogger(__name__)
_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Record).decode


class Spool:
    def __init__(self, root: Path) -> None:
        self._root = root
        draft = root / f".{token_hex(8)}"
        draft.mkdir(parents=True)
        self._lock = _locked(draft)  # before anyone can see the folder and take it for abandoned
        self._folder = draft.rename(root / draft.name[1:])
        self._open: dict[str, bytes] = {}
        self._closed: deque[Path] = deque()
        self._ended: list[Record] = []  # those in the open segment, which so need no reading back
        self._unwritten: deque[Record] = deque(maxlen=MAX_UNWRITTEN)
        self._number = self._size = 0
        self._file = self._create()

    def begin(self, record: Record) -> None:
        """What is stored if the process dies before `finish`. It may be said again, as more is known."""
        line = self._open[record.id] = BEGUN + _encode(record)
        self._write(line)

    def finish(self, record: Record) -> None:
        self._open.pop(record.id, None)
        if not self._write(ENDED + _encode(record)):
            self._unwritten.append(record)
            return
        self._ended.append(record)
        if self._size > MAX_SEGMENT_BYTES and (segment := self._rotate()):
            self._closed.append(segment[0])

    async def drain(self) -> None:
        """Raises DatabaseUnavailable, and then loses nothing."""
        while self._unwritten:
            batch = list(islice(self._unwritten, BATCH))
            await query(store, batch)
            for _ in batch:
                self._unwritten.popleft()
        while self._closed:
            path = self._closed[0]
            await _store_all(await asyncio.to_thread(list, _records(path, ENDED)))
            self._closed.popleft().unlink()
        if self._ended and (segment := self._rotate()):
            path, records = segment
            self._closed.append(path)
            await _store_all(records)
            self._closed.remove(path)
            path.unlink()

    async def adopt_abandoned(self) -> None:
        for folder in self._root.glob("[!.]*"):
            if folder != self._folder and (lock := _locked(folder)) is not None:
                try:
                    # The first line stored for a request holds, so ends go before starts, and later before earlier.
                    for mark in (ENDED, BEGUN):
                        for path in sorted(folder.glob("*"), key=lambda path: -int(path.name)):
                            await _store_all((await asyncio.to_thread(list, _records(path, mark)))[::-1])
                    shutil.rmtree(folder, ignore_errors=True)
                finally:
                    os.close(lock)

    def close(self) -> None:
        """Leaves whatever is not yet stored to the next process."""
        os.close(self._file)
        if not (self._open or self._closed or self._ended):
            shutil.rmtree(self._folder)
        if self._lock is not None:
            os.close(self._lock)

    def _write(self, line: bytes) -> bool:
        self._size += len(line)
        try:
            return os.write(self._file, line) == len(line)
        except OSError as error:
            if not self._unwritten:
                log.error("The spool cannot be written (%s). Records wait in memory.", error.strerror)
            return False

    def _create(self) -> int:
        file = os.open(self._folder / str(self._number + 1), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self._number += 1
        return file

    def _rotate(self) -> tuple[Path, list[Record]] | None:
        path, records = self._folder / str(self._number), self._ended
        self._ended = []
        try:
            file, self._file = self._file, self._create()
        except OSError:
            self._unwritten += records
            return None
        os.close(file)
        self._write(b"".join(self._open.values()))
        self._size = 0
        return path, records


async def _store_all(records: list[Record]) -> None:
    for start in range(0, len(records), BATCH):
        await query(store, records[start : start + BATCH])


def _records(path: Path, mark: bytes) -> Iterator[Record]:
    for line in path.read_bytes().split(b"\n"):
        if line.startswith(mark[1:]):
            with suppress(msgspec.DecodeError):
                yield _decode(line[1:])


def _locked(folder: Path) -> int | None:
    try:
        lock = os.open(folder, os.O_RDONLY)
    except FileNotFoundError:
        return None
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        return None
    return lock
