"""One thread for the numerical libraries, so that results depend on neither load nor workers."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController


def one_thread() -> AbstractContextManager[object]:
    """Limit BLAS and OpenMP, as far as they are loaded. The caller's counts come back."""
    return _controller(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _controller(n_modules: int) -> ThreadpoolController:
    """Finding the libraries takes as long as a small prediction, and only an import adds one."""
    return ThreadpoolController()


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """The same for PyTorch, whose count belongs to the whole process.

    Enter it before `one_thread`, which hides that count. It never imports torch.
    """
    with ExitStack() as undo:
        if torch := sys.modules.get("torch"):
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        yield
