"""Group commit: requests that arrive together share one transaction, and one wait for the disk."""

import asyncio
import sqlite3
from collections.abc import Callable

from halide_cli.service.store import Store

Job = Callable[[], str]


class GroupCommit:
    """Jobs run one after another on the event loop, so none ever sees half of another's work."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting: list[tuple[Job, asyncio.Future[str]]] = []

    async def submit(self, job: Job) -> str:
        """The job's answer, once its writes are on the disk. One that raises writes nothing."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._commit)
        answer: asyncio.Future[str] = loop.create_future()
        self._waiting.append((job, answer))
        return await answer

    def _commit(self) -> None:
        batch, self._waiting = self._waiting, []
        results: list[str | Exception]
        try:
            with self._store.transaction():
                results = [self._attempt(job) for job, _ in batch]
        except sqlite3.Error as error:
            results = [error] * len(batch)
        for (_, answer), result in zip(batch, results, strict=True):
            if answer.cancelled():
                continue
            if isinstance(result, Exception):
                answer.set_exception(result)
            else:
                answer.set_result(result)

    def _attempt(self, job: Job) -> str | Exception:
        try:
            with self._store.savepoint():
                return job()
        except sqlite3.Error:
            raise  # it may have taken the other jobs' writes with it
        except Exception as error:
            return error
