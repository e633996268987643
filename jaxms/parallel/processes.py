"""Connecting the processes of a job through `jax.distributed`."""

import atexit
import contextlib
import os
import socket
import sys
from typing import Any, NoReturn

import jax
from jax.experimental import multihost_utils
from jaxlib import _jax

from jaxms.parallel import launchers
from jaxms.parallel.launchers import is_launched as is_launched

MAX_DEVICES = 4096
# A process without a heartbeat for this long is considered dead, and the others exit.
_HEARTBEAT_TIMEOUT_SECONDS = 30
# One rank may continue alone, to evaluate for example, long after the others have finished.
_SHUTDOWN_TIMEOUT_SECONDS = 7 * 24 * 3600
_CLIENT_CONSTRUCTOR = "get_distributed_runtime_client"
_jaxlib_objects: dict[str, Any] = {}


def get_process_count() -> int:
    """Return the number of processes, without initialising a backend."""
    return jax.process_count() if jax.distributed.is_initialized() else 1


def get_process_index() -> int:
    return jax.process_index() if jax.distributed.is_initialized() else 0


def get_local_process_index() -> int:
    """Return the index of this process among those on its host."""
    job = launchers.find_job()
    return int(os.getenv("DEVICE_ID") or 0) if job is None else job.local_rank or 0


def request_cpu_devices(device_count: int) -> None:
    """Configure at least `device_count` CPU devices, unless JAX is already initialised."""
    if jax.config.values["jax_num_cpu_devices"] < device_count and device_count > 1:
        with contextlib.suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", device_count)


def _bind_jaxlib_options(function_name: str, **options: Any) -> None:
    """Set options of a jaxlib constructor that `jax.distributed.initialize` does not forward."""
    constructor = getattr(_jax, function_name)

    def construct(*args: Any, **kwargs: Any) -> Any:
        _jaxlib_objects[function_name] = constructor(*args, **kwargs | options)
        return _jaxlib_objects[function_name]

    setattr(_jax, function_name, construct)


def get_coordinator_client() -> Any:
    """Return the client of the coordinator's key-value store, which JAX keeps private."""
    if _CLIENT_CONSTRUCTOR not in _jaxlib_objects:
        raise RuntimeError("communication.init(), not jax.distributed, must connect the processes.")
    return _jaxlib_objects[_CLIENT_CONSTRUCTOR]


def initialize_distributed() -> None:
    """Connect to the other processes, if a launcher started any. `msrun`'s scheduler exits."""
    if launchers.is_scheduler():
        sys.exit(0)  # Rank 0 listens on the scheduler's port instead.
    if jax.distributed.is_initialized() or not is_launched():
        return
    job = launchers.find_job()
    launchers.check_job(job)
    launchers.export_job_variables()
    options: dict[str, Any] = {}
    if job is not None:
        address = job.coordinator_address
        options.update(
            coordinator_address=address, num_processes=job.rank_count, process_id=job.rank
        )
        if launchers.is_loopback(address):
            # The coordinator would listen on every interface, and Gloo on that of the host name.
            options["coordinator_bind_address"] = address
            _bind_jaxlib_options("make_gloo_tcp_collectives", hostname="127.0.0.1")
    # The client has a timeout of its own, of five minutes.
    _bind_jaxlib_options(_CLIENT_CONSTRUCTOR, shutdown_timeout=_SHUTDOWN_TIMEOUT_SECONDS)
    # The preemption service intercepts SIGTERM, and jaxms does not poll it.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(
            heartbeat_timeout_seconds=_HEARTBEAT_TIMEOUT_SECONDS,
            shutdown_timeout_seconds=_SHUTDOWN_TIMEOUT_SECONDS,
            **options,
        )
    except RuntimeError as error:
        if "must be called before" not in str(error):
            raise
        raise RuntimeError(
            "communication.init() must be called before the first Tensor is created."
        ) from None
    atexit.register(_jaxlib_objects.clear)  # JAX's own shutdown must release the last reference.
    get_coordinator_client().key_value_set(
        f"jaxms/host/{get_process_index()}", socket.gethostname()
    )
    if jax.default_backend() == "cpu":
        # Gloo connects at the first collective, and fails if the ranks arrive 30 seconds apart.
        multihost_utils.sync_global_devices("connect")
    previous_excepthook = sys.excepthook

    def log_error_and_exit(*error: Any) -> None:
        previous_excepthook(*error)
        shutdown_process(1)

    sys.excepthook = log_error_and_exit


def shutdown_process(exit_code: int) -> NoReturn:
    """Exit immediately. A normal exit would deadlock with ranks that wait for this one."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(exit_code)
