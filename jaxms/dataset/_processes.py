"""Worker processes for a stage that calls the user's code.

A worker is a fork, so the stage is not pickled, and each has its own copy of the user's objects.
"""

import contextlib
import gc
import logging
import mmap
import multiprocessing
import os
import pickle
import queue
import random
import signal
import stat
import sys
import threading
import traceback
import warnings
from multiprocessing.connection import Connection
from typing import Any, NoReturn

import jax
import numpy as np

from jaxms.core.compiler import random_generators
from jaxms.core.tensor import Tensor
from jaxms.dataset import _random, _user_code
from jaxms.dataset._rows import Stage
from jaxms.formats.arrays import allocate_aligned

# Only the pages that are written take memory. Anything beyond this goes through the pipe.
_SHARED_MEMORY_BYTES = 2**29
_MIN_SHARED_ARRAY_BYTES = 2**14
_POLL_INTERVAL_SECONDS = 1
# A fork must not inherit the end of a pipe that only another worker should hold.
_fork_lock = threading.Lock()


class _DeviceUseError(Exception):
    """A worker reached JAX, whose runtime does not survive a fork."""


class _Channel:
    """One end of a pipe, with shared memory for large arrays. The two ends take turns."""

    def __init__(self, connection: Connection, memory: mmap.mmap) -> None:
        self.connection, self._memory = connection, np.frombuffer(memory, np.uint8)

    def send(self, value: object) -> None:
        offsets = [0]

        def share_buffer(buffer: pickle.PickleBuffer) -> bool:
            """Return whether the buffer must be pickled instead."""
            content, start = buffer.raw(), offsets[-1]
            if not _MIN_SHARED_ARRAY_BYTES <= len(content) <= len(self._memory) - start:
                return True
            offsets.append(start + len(content))
            self._memory[start : offsets[-1]] = content
            return False

        self.connection.send((pickle.dumps(value, 5, buffer_callback=share_buffer), offsets))

    def receive(self) -> Any:
        content, offsets = self.connection.recv()
        buffers = [allocate_aligned([size], self._memory.dtype) for size in np.diff(offsets)]
        for buffer, start in zip(buffers, offsets, strict=False):
            buffer[:] = self._memory[start : start + len(buffer)]
        return pickle.loads(content, buffers=buffers)


def _forbid_device_use() -> None:
    def raise_error(*args: object, **kwargs: object) -> NoReturn:
        raise _DeviceUseError

    for name in ("__init__", "__getattribute__"):
        setattr(Tensor, name, raise_error)
    jax.config.update("jax_transfer_guard", "disallow_explicit")
    jax.config.update("jax_no_tracing", True)


def _unshare_file_offsets() -> None:
    """Reopen each inherited read-only file, so that one worker's `seek` does not move another's."""
    import fcntl

    for descriptor in map(int, os.listdir("/proc/self/fd") if sys.platform == "linux" else ()):
        with contextlib.suppress(OSError):  # the descriptor of the listing is closed by now
            is_read_only = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
            if is_read_only and stat.S_ISREG(os.fstat(descriptor).st_mode):
                reopened = os.open(f"/proc/self/fd/{descriptor}", os.O_RDONLY)
                os.lseek(reopened, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
                os.dup2(reopened, descriptor)
                os.close(reopened)


def _make_transferable_error(error: Exception) -> Exception:
    frames = traceback.walk_tb(error.__traceback__)
    if any(frame.f_globals.get("__name__", "").startswith("jax.") for frame, _ in frames):
        return _DeviceUseError()
    note = f"In a dataset worker process:\n{''.join(traceback.format_exception(error))}"
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:  # its class is local, or has a constructor of its own
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(note)
    return error


def _serve_items(stage: Stage, channel: _Channel, parent_pid: int) -> None:
    gc.freeze()  # the finalizers of inherited objects belong to the parent
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.SIG_DFL)
    roots = [random.getstate, np.random.get_state, *stage.user_objects]
    _random.register_worker_generators(random_generators.find_generators(roots))
    _unshare_file_offsets()
    _forbid_device_use()
    with contextlib.suppress(EOFError, ConnectionError):
        while os.getppid() == parent_pid:
            if not channel.connection.poll(_POLL_INTERVAL_SECONDS):
                continue
            item = channel.receive()
            try:
                result = stage.function(*item)
                sys.stdout.flush()
                channel.send((result, None))
            except Exception as error:
                channel.send((None, _make_transferable_error(error)))


class _Worker:
    def __init__(self, stage: Stage) -> None:
        context, memory = multiprocessing.get_context("fork"), mmap.mmap(-1, _SHARED_MEMORY_BYTES)
        with _fork_lock, warnings.catch_warnings():
            # JAX and Python warn about any fork of a process that has threads.
            warnings.filterwarnings("ignore", ".*fork")
            self._channel, child_channel = (_Channel(end, memory) for end in context.Pipe())
            arguments = (stage, child_channel, os.getpid())
            self.process = context.Process(
                None, _serve_items, "jaxms-dataset", arguments, daemon=True
            )
            self.process.start()
            child_channel.connection.close()

    def call(self, seed: int, value: Any) -> Any:
        try:
            self._channel.send((seed, value))
            while not self._channel.connection.poll(_POLL_INTERVAL_SECONDS):
                if not self.process.is_alive():
                    raise EOFError
            result, error = self._channel.receive()
        except (EOFError, OSError):
            self.process.join(_POLL_INTERVAL_SECONDS)
            code = self.process.exitcode or 0
            cause = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
            hint = " The system may be out of memory." if code == -signal.SIGKILL else ""
            raise RuntimeError(
                f"Dataset worker process {self.process.pid} {cause}.{hint}"
            ) from None
        if error is not None:
            raise error
        return result


def can_fork_workers() -> bool:
    is_daemon = multiprocessing.current_process().daemon
    return "fork" in multiprocessing.get_all_start_methods() and not is_daemon


class WorkerPool:
    """The processes of one stage. A thread that calls it waits for one of them."""

    def __init__(self, stage: Stage) -> None:
        self._workers = [_Worker(stage) for _ in range(stage.worker_count)]
        self._idle_workers: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        for worker in self._workers:
            self._idle_workers.put(worker)
        self._call_in_process = _user_code.make_exclusive_function(stage)
        self._uses_device = False

    def __call__(self, seed: int, value: Any) -> Any:
        if not self._uses_device:
            worker = self._idle_workers.get()
            try:
                return worker.call(seed, value)
            except _DeviceUseError:
                if not self._uses_device:
                    self._uses_device = True
                    logging.getLogger("jaxms").warning(
                        "A dataset's source or transform uses Tensors or JAX, so it runs on one "
                        "thread instead of in worker processes. Write it with NumPy."
                    )
            finally:
                self._idle_workers.put(worker)
        return self._call_in_process(seed, value)

    def close(self) -> None:
        for worker in self._workers:
            worker.process.kill()
        for worker in self._workers:
            worker.process.join()
