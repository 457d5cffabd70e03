"""Completes the erasure of deleted students, at once where it can and otherwise soon."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from halide_cli.service.store import Store

_SMALL_BYTES = 1_000_000  # a store that is rewritten faster than a request would notice
_RETRY_SECONDS = 0.5
_REST = 20  # times as long as the last attempt took, since requests wait during each


class Eraser:
    def __init__(self, store: Store) -> None:
        self._store = store

    def at_once(self) -> bool:
        """Whether the erasure is now complete. A large store's deletions share one rewrite."""
        return self._store.size < _SMALL_BYTES and self._store.finish_erasure()

    @asynccontextmanager
    async def running(self, _: object) -> AsyncIterator[None]:
        """The app's lifespan."""
        task = asyncio.create_task(self._keep_trying())
        yield
        task.cancel()

    async def _keep_trying(self) -> None:
        while True:
            started = time.monotonic()
            self._store.finish_erasure()
            await asyncio.sleep(max(_RETRY_SECONDS, _REST * (time.monotonic() - started)))
