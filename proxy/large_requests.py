"""Keeps large requests from stalling everyone else's."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import TypeVar

from proxy.http1 import Http1

T = TypeVar("T")

LARGE_BYTES = 1024 * 1024
_SLICE_SECONDS = 0.005
# The rounds of the event loop that others get after each slice. A whole request takes about ten.
_ROUNDS = 16
_LONGEST_PAUSE_SECONDS = 0.02  # Rounds are long on a busy worker, and large requests must go on.
_LONGEST_PAUSE_TO_ACCEPT_SECONDS = 0.1
_COLD_AT_ONCE = 2
_MOST_WAITING_BYTES = 32 << 20  # Past this, cold histories wait outside the queue, compressed.


async def in_thread_if_large(size: int, work: Callable[[], T]) -> T:
    """Runs `work` in a thread if the body's `size` is large, and otherwise on the event loop."""
    return await asyncio.to_thread(work) if size > LARGE_BYTES else work()


class TimeSlice:
    """Lets other requests run during a long loop."""

    def __init__(self) -> None:
        self._due = time.perf_counter() + _SLICE_SECONDS

    async def yield_if_due(self) -> None:
        if time.perf_counter() > self._due:
            await _let_others_run()
            self._due = time.perf_counter() + _SLICE_SECONDS


class ColdQueue:
    """Long histories that are new to the worker, as after a restart, wait here for their turn.

    A burst of them then delays other requests by a few slices, and only a few are decoded at once.
    """

    def __init__(self, most_bytes: int = _MOST_WAITING_BYTES) -> None:
        self._slots = asyncio.Semaphore(_COLD_AT_ONCE)
        self._parsing = asyncio.Lock()
        self._entering = asyncio.Lock()
        self._shrank = asyncio.Event()
        self._bytes_left = most_bytes

    @property
    def is_busy(self) -> bool:
        return self._slots.locked()

    @property
    def is_full(self) -> bool:
        return self._bytes_left <= 0 or self._entering.locked()

    async def wait_for_room(self) -> None:
        async with self._entering:
            while self._bytes_left <= 0:
                self._shrank.clear()
                await self._shrank.wait()

    async def wait_to_parse(self, size: int) -> None:
        """Lets one caller go on at a time, with a pause for other requests before each."""
        async with self._queued(self._parsing, size):
            await _let_others_run()

    def slot(self, size: int) -> AbstractAsyncContextManager[None]:
        """Hold one to decode and fold a history."""
        return self._queued(self._slots, size)

    @asynccontextmanager
    async def _queued(
        self, lock: asyncio.Lock | asyncio.Semaphore, size: int
    ) -> AsyncIterator[None]:
        self._bytes_left -= size
        try:
            async with lock:
                yield
        finally:
            self._bytes_left += size
            self._shrank.set()


async def _let_others_run() -> None:
    began, accepted = time.perf_counter(), Http1.accepted
    for _ in range(_ROUNDS):
        await asyncio.sleep(0)
        if time.perf_counter() - began > _LONGEST_PAUSE_SECONDS:
            break
    # uvloop accepts one connection a round, so the pause lasts while more are waiting. Otherwise a
    # small request that connects behind a burst would wait for slice after slice to be accepted.
    while Http1.accepted > accepted:
        accepted = Http1.accepted
        await asyncio.sleep(0)
        if time.perf_counter() - began > _LONGEST_PAUSE_TO_ACCEPT_SECONDS:
            break
