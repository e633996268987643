"""`jaxms run --processes N`: one job of several processes on this machine."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence

from jaxms.parallel import launchers

# How long the remaining workers may run to report their errors, before each signal is sent.
_SHUTDOWN_TIMEOUT_SECONDS = 5


def _find_free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def launch_workers(process_count: int, arguments: Sequence[str]) -> int:
    """Run `jaxms run ARGUMENTS` as each rank. The first failure stops all workers."""
    # A launcher that started this command describes a different job.
    inherited_variables = {"JAX_LOCAL_DEVICE_IDS", *(x.rank_count for x in launchers.LAUNCHERS)}
    job_environment = {k: v for k, v in os.environ.items() if k not in inherited_variables} | {
        "JAX_COORDINATOR_ADDRESS": _find_free_address(),
        "RANK_SIZE": str(process_count),
    }
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    workers: list[subprocess.Popen[bytes]] = []
    try:
        for rank in range(process_count):
            rank_environment = {"RANK_ID": str(rank), "DEVICE_ID": str(rank)}
            command = [sys.executable, "-m", "jaxms", "run", "--join", *arguments]
            stdin = subprocess.DEVNULL if rank else None
            workers.append(
                subprocess.Popen(command, env=job_environment | rank_environment, stdin=stdin)
            )
        return _wait_for_workers(workers)
    finally:
        _stop_workers(workers)


def _wait_for_workers(workers: Sequence[subprocess.Popen[bytes]]) -> int:
    """Return the exit status of the first worker that fails, or 0 when all have exited."""
    while True:
        statuses = [worker.poll() for worker in workers]
        for rank, status in enumerate(statuses):
            if status:
                cause = f"signal {-status}" if status < 0 else f"status {status}"
                print(f"jaxms run: rank {rank} ended with {cause}", file=sys.stderr)
                return status if status > 0 else 128 - status
        if None not in statuses:
            return 0
        time.sleep(0.05)


def _stop_workers(workers: Sequence[subprocess.Popen[bytes]]) -> None:
    for send_signal in (subprocess.Popen.terminate, subprocess.Popen.kill):
        deadline = time.monotonic() + _SHUTDOWN_TIMEOUT_SECONDS
        while time.monotonic() < deadline and any(worker.poll() is None for worker in workers):
            time.sleep(0.05)
        for worker in workers:
            send_signal(worker)
    for worker in workers:
        worker.wait()
