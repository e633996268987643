"""Mutual exclusion between tracing and the user code of input pipelines.

Tracing checks the states of random generators, so a draw by another thread would be reported as
a side effect of the traced function.
"""

import contextlib
import threading
from collections.abc import Iterator

# Prevents a deadlock with a pipeline thread that is waiting for the tracing thread.
_TIMEOUT_SECONDS = 5
_condition = threading.Condition()
_pipeline_thread_ids: list[int] = []
_tracing_thread_ids: list[int] = []


@contextlib.contextmanager
def _register_thread(thread_ids: list[int]) -> Iterator[None]:
    thread_ids.append(threading.get_ident())
    try:
        yield
    finally:
        with _condition:
            thread_ids.remove(threading.get_ident())
            _condition.notify_all()


@contextlib.contextmanager
def run_pipeline_code() -> Iterator[None]:
    """Wait until no other thread is tracing, and delay tracing until the block exits."""
    thread_id = threading.get_ident()
    with contextlib.ExitStack() as stack:
        with _condition:
            _condition.wait_for(
                lambda: (
                    not _tracing_thread_ids
                    or thread_id in (*_tracing_thread_ids, *_pipeline_thread_ids)
                )
            )
            stack.enter_context(_register_thread(_pipeline_thread_ids))
        yield


@contextlib.contextmanager
def pause_pipelines() -> Iterator[None]:
    """Wait for running pipeline code, and delay more of it until the block exits."""
    thread_id = threading.get_ident()
    with _register_thread(_tracing_thread_ids):
        with _condition:
            _condition.wait_for(
                lambda: not _pipeline_thread_ids or thread_id in _pipeline_thread_ids,
                _TIMEOUT_SECONDS,
            )
        yield
