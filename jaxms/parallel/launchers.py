"""The job that a launcher describes in the environment variables of this process."""

import os
import zlib
from typing import NamedTuple

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "[::1]")
# Below Linux's ephemeral ports, which any outgoing connection may occupy.
_DERIVED_PORTS = range(20000, 32000)
_JOB_ID_VARIABLES = ("PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "PMI_KVSNAME", "PMI_JOBID")
# With one of these, JAX finds the coordinator by itself.
_JAX_CLUSTER_VARIABLES = ("OMPI_MCA_orte_hnp_uri", "SLURM_STEP_NODELIST", "TPU_WORKER_HOSTNAMES")


class Launcher(NamedTuple):
    """The names of a launcher's environment variables. Of several, the first that is set counts."""

    rank_count: str
    rank: tuple[str, ...]
    local_rank: tuple[str, ...]
    local_rank_count: tuple[str, ...] = ()


# In order of precedence: shell scripts often export RANK_SIZE, and RANK_ID=0, around `mpirun`.
LAUNCHERS = (
    Launcher(
        "OMPI_COMM_WORLD_SIZE",
        ("OMPI_COMM_WORLD_RANK",),
        ("OMPI_COMM_WORLD_LOCAL_RANK",),
        ("OMPI_COMM_WORLD_LOCAL_SIZE",),
    ),
    Launcher(
        "PMI_SIZE",
        ("PMI_RANK",),
        ("MPI_LOCALRANKID", "PMI_LOCAL_RANK", "SLURM_LOCALID"),
        ("MPI_LOCALNRANKS", "PMI_LOCAL_SIZE"),
    ),
    Launcher("MS_WORKER_NUM", ("MS_NODE_ID", "RANK_ID"), ("DEVICE_ID",)),
    Launcher("RANK_SIZE", ("RANK_ID",), ("DEVICE_ID", "LOCAL_RANK")),
    Launcher("SLURM_STEP_NUM_TASKS", ("SLURM_PROCID",), ("SLURM_LOCALID",)),
)


class Job(NamedTuple):
    """This process's position in a job. A value that the launcher does not give is None."""

    rank_count: int
    rank: int
    local_rank: int | None
    coordinator_address: str | None


def _read_integer(*names: str) -> int | None:
    name = next((name for name in names if os.getenv(name)), None)
    if name is None:
        return None
    if not os.environ[name].strip().isdecimal():
        raise RuntimeError(f"{name} must be a non-negative integer, but is {os.environ[name]!r}.")
    return int(os.environ[name])


def is_loopback(address: str | None) -> bool:
    return address is not None and address.rpartition(":")[0] in LOOPBACK_HOSTS


def is_scheduler() -> bool:
    """Return whether this is the extra process that `msrun` starts to connect its workers."""
    return os.getenv("MS_ROLE") == "MS_SCHED"


def _list_active_launchers() -> list[Launcher]:
    return [launcher for launcher in LAUNCHERS if (_read_integer(launcher.rank_count) or 1) > 1]


def is_launched() -> bool:
    """Return whether a launcher started this process as one of several."""
    return bool(_list_active_launchers()) or "," in os.getenv("TPU_WORKER_HOSTNAMES", "")


def _find_coordinator_address(is_single_host: bool) -> str | None:
    if address := os.getenv("JAX_COORDINATOR_ADDRESS"):
        return address
    for host, port in (("MS_SCHED_HOST", "MS_SCHED_PORT"), ("MASTER_ADDR", "MASTER_PORT")):
        if os.getenv(host) and os.getenv(port):
            return f"{os.environ[host]}:{os.environ[port]}"
    if not is_single_host:
        return None
    job_id = next(filter(None, map(os.getenv, _JOB_ID_VARIABLES)), str(os.getppid()))
    return f"127.0.0.1:{_DERIVED_PORTS[zlib.crc32(job_id.encode()) % len(_DERIVED_PORTS)]}"


def find_job() -> Job | None:
    """Return the job of the first launcher that gives both a rank count above 1 and a rank."""
    for launcher in _list_active_launchers():
        rank_count, rank = int(os.environ[launcher.rank_count]), _read_integer(*launcher.rank)
        if rank is None:
            continue
        address = _find_coordinator_address(_read_integer(*launcher.local_rank_count) == rank_count)
        local_rank = _read_integer(*launcher.local_rank)
        if local_rank is None and is_loopback(address):
            local_rank = rank
        return Job(rank_count, rank, local_rank, address)
    return None


def check_job(job: Job | None) -> None:
    """Raise if a launcher's variables are present, but do not suffice to connect the processes."""
    launchers = _list_active_launchers()
    has_address = job is not None and (
        job.coordinator_address is not None or any(map(os.getenv, _JAX_CLUSTER_VARIABLES))
    )
    if launchers and not has_address:
        launcher = launchers[0]
        raise RuntimeError(
            f"{launcher.rank_count} is {os.environ[launcher.rank_count]}, so {launcher.rank[0]} "
            "and JAX_COORDINATOR_ADDRESS (host:port of rank 0) must be set too. "
            "`jaxms run --processes N` sets all three."
        )


def select_device_ids(local_rank: int, device_count: int) -> str:
    """Return the comma-separated indices, among the visible GPUs, that belong to `local_rank`."""
    visible_ids = os.getenv("CUDA_VISIBLE_DEVICES")
    # A script or Slurm may have restricted each process to its own GPUs already.
    is_restricted = visible_ids is not None and len(visible_ids.split(",")) == device_count
    start = 0 if is_restricted else local_rank * device_count
    return ",".join(map(str, range(start, start + device_count)))


def export_job_variables(device_count: int = 1) -> None:
    """Set the variables that MindSpore scripts read, and reserve `device_count` GPUs."""
    if is_scheduler() or (job := find_job()) is None:
        return
    os.environ.update(RANK_SIZE=str(job.rank_count), RANK_ID=str(job.rank))
    if job.local_rank is not None:
        os.environ["DEVICE_ID"] = str(job.local_rank)
        device_ids = select_device_ids(job.local_rank, device_count)
        os.environ.setdefault("JAX_LOCAL_DEVICE_IDS", device_ids)
