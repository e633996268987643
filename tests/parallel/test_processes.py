"""Several processes on 127.0.0.1."""

import os
import pathlib
import subprocess
import sys
import textwrap

import numpy as np
import pytest

from jaxms.cli._launch import _find_free_address
from jaxms.parallel import launchers, processes
from tests.helpers import run_python

pytestmark = pytest.mark.usefixtures("cpu_subprocesses")

SCRIPT = pathlib.Path(__file__).with_name("ranks_script.py")
TRAINING_RUNS = (
    "mean",
    "thor",
    "uneven last batch",
    "changing scale",
    "sum",
    "eager",
    "graph",
    "sharded batch",
    "full batch",
)


@pytest.mark.slow
@pytest.mark.parametrize("device_count", [1, 2])
def test_two_processes_match_the_weights_of_a_single_process(tmp_path, device_count):
    for options in ((), ("--processes", 2, "--devices", device_count)):
        result = run_python("-m", "jaxms", "run", *options, SCRIPT, tmp_path)
        assert result.returncode == 0, result.stderr
    expected, *ranks = (
        np.load(tmp_path / f"{name}.npz") for name in ("0 of 1", "0 of 2", "1 of 2")
    )
    for rank, results in enumerate(ranks):
        for name in TRAINING_RUNS:
            np.testing.assert_allclose(results[name], expected[name], 1e-4, 1e-5, err_msg=name)
        assert results["gathered"].tolist() == [[0, 2**40, 1, 2**40]] * 2
        assert results["singleton group"].tolist() == [rank, 2**40]
        assert results["shard shape"].tolist() == [2, 4]
    assert (ranks[0]["mask"] != ranks[1]["mask"]).any()


def write_failing_script(directory, failure):
    """Write a script in which rank 1 fails while rank 0 waits in a collective."""
    path = directory / "script.py"
    code = f"""
        import os, signal, sys
        from jaxms import Tensor, communication, ops
        communication.init()
        for step in range(10**9):
            ops.AllReduce()(Tensor(1.0))
            if step == 3 and communication.get_rank() == 1:
                {failure}
    """
    path.write_text(textwrap.dedent(code))
    return path


@pytest.mark.slow
def test_nonzero_exit_of_one_rank_terminates_the_job(tmp_path):
    result = run_python(
        "-m", "jaxms", "run", "--processes", 2, write_failing_script(tmp_path, "sys.exit(3)")
    )
    assert result.returncode and "jaxms run: rank" in result.stderr


@pytest.mark.parametrize(
    ("failure", "variable_names"),
    [
        ("os.kill(os.getpid(), signal.SIGKILL)", ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK")),
        pytest.param("1 / 0", ("SLURM_STEP_NUM_TASKS", "SLURM_PROCID"), marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_remaining_rank_exits_within_a_minute_under_a_cluster_launcher(
    tmp_path, failure, variable_names
):
    environment = os.environ | {
        "JAX_COORDINATOR_ADDRESS": _find_free_address(),
        variable_names[0]: "2",
    }
    command = [sys.executable, write_failing_script(tmp_path, failure)]
    ranks = [
        subprocess.Popen(command, env=environment | {variable_names[1]: str(rank)})
        for rank in range(2)
    ]
    try:
        assert ranks[1].wait(120) != 0
        assert ranks[0].wait(60) != 0
    finally:
        for rank in ranks:
            rank.kill()


def test_missing_coordinator_address_raises(monkeypatch):
    monkeypatch.setenv("RANK_SIZE", "8")
    with pytest.raises(RuntimeError, match="JAX_COORDINATOR_ADDRESS"):
        processes.initialize_distributed()


@pytest.fixture
def set_environment(monkeypatch):
    def replace_environment(text):
        monkeypatch.setattr(os, "environ", dict(item.split("=") for item in text.split()))

    return replace_environment


OPEN_MPI = "OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_LOCAL_RANK=1"
MSRUN = "MS_WORKER_NUM=4 MS_NODE_ID=3 MS_SCHED_PORT=8118 MS_ROLE=MS_WORKER"


@pytest.mark.parametrize(
    ("variables", "expected_device_ids", "expected_address"),
    [
        (f"{OPEN_MPI} RANK_SIZE=4 RANK_ID=0 DEVICE_ID=0 JAX_COORDINATOR_ADDRESS=a:1", "1", "a:1"),
        (f"{OPEN_MPI} RANK_SIZE=4 CUDA_VISIBLE_DEVICES=5", "0", None),
        ("PMI_SIZE=4 PMI_RANK=3 MPI_LOCALRANKID=1 MASTER_ADDR=a MASTER_PORT=2", "1", "a:2"),
        (f"{MSRUN} MS_SCHED_HOST=a RANK_SIZE=4 DEVICE_ID=2", "2", "a:8118"),
        (f"{MSRUN} MS_SCHED_HOST=127.0.0.1", "3", "127.0.0.1:8118"),
        ("RANK_SIZE=4 RANK_ID=3 DEVICE_ID=1 JAX_COORDINATOR_ADDRESS=a:1", "1", "a:1"),
        ("RANK_SIZE=4 RANK_ID=3 DEVICE_ID=1 JAX_LOCAL_DEVICE_IDS=4,5", "4,5", None),
        ("RANK_SIZE=4 RANK_ID=3 JAX_COORDINATOR_ADDRESS=a:1", None, "a:1"),
        ("RANK_SIZE=4 SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=3 SLURM_LOCALID=1", "1", None),
    ],
)
def test_launcher_variables_give_the_rank_and_its_gpu(
    set_environment, variables, expected_device_ids, expected_address
):
    set_environment(variables)
    launchers.export_job_variables()
    assert (os.environ["RANK_SIZE"], os.environ["RANK_ID"]) == ("4", "3")
    assert os.environ.get("JAX_LOCAL_DEVICE_IDS") == expected_device_ids
    assert launchers.find_job().coordinator_address == expected_address


def test_each_rank_gets_its_own_range_of_gpus(set_environment):
    set_environment("RANK_SIZE=2 RANK_ID=1 DEVICE_ID=1 CUDA_VISIBLE_DEVICES=4,5,6,7")
    launchers.export_job_variables(device_count=2)
    assert os.environ["JAX_LOCAL_DEVICE_IDS"] == "2,3"


def test_malformed_rank_is_named(set_environment):
    set_environment("MS_WORKER_NUM=2 MS_NODE_ID=worker_a")
    with pytest.raises(RuntimeError, match="MS_NODE_ID must be a non-negative integer"):
        launchers.find_job()


def test_msrun_scheduler_exits_successfully(set_environment):
    set_environment("MS_WORKER_NUM=2 MS_ROLE=MS_SCHED RANK_ID=0")
    with pytest.raises(SystemExit, match="0"):
        processes.initialize_distributed()


EARLY_STOPPING_SCRIPT = """
import numpy as np, jaxms as ms
from jaxms import communication, nn, train
communication.init()
rank = communication.get_rank()
ms.set_auto_parallel_context(parallel_mode="data_parallel", gradients_mean=True)

class Score(train.Metric):
    values = iter([[1, 2, 3, 4, 5], [1, 2, 0, 0, 0]][rank])
    def clear(self): pass
    def update(self, *inputs): pass
    def eval(self): return next(self.values)

net, batches = nn.Dense(2, 2), [(np.ones((2, 2), np.float32),) * 2]
model = ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params()), {"score": Score()})
stop = train.EarlyStopping("score", patience=1)
model.fit(5, batches, batches, callbacks=stop)
print(stop.stopped_epoch)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "template",
    [
        "PMI_SIZE=2 PMI_RANK={rank} MPI_LOCALRANKID={rank} MPI_LOCALNRANKS=2 RANK_SIZE=2",
        "MS_WORKER_NUM=2 MS_NODE_ID={rank} MS_SCHED_HOST=127.0.0.1 MS_SCHED_PORT={port}",
    ],
)
def test_ranks_connect_and_stop_in_the_same_epoch(template):
    port = _find_free_address().rpartition(":")[2]
    ranks = [
        subprocess.Popen(
            [sys.executable, "-c", EARLY_STOPPING_SCRIPT],
            env=os.environ | dict(x.split("=") for x in template.format(rank=r, port=port).split()),
            stdout=subprocess.PIPE,
            text=True,
        )
        for r in range(2)
    ]
    try:
        assert [rank.communicate(timeout=240)[0].split()[-1] for rank in ranks] == ["3", "3"]
    finally:
        for rank in ranks:
            rank.kill()
