"""A step's working memory is reused on a CPU. Page faults are counted, not timed."""

import os
import platform
import subprocess
import sys

import pytest

PROGRAM = """
import resource
import numpy as np
import jaxms as ms

@ms.jit
def multiply_matrices(x):
    y = x.tile((16, 1)).T @ x.tile((16, 1))  # 64 MiB of temporaries
    return y[::2] @ x + y[1::2] @ x

fault_counts = []
for _ in range(8):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    multiply_matrices(ms.Tensor(np.ones(2**12, np.float32)))
    fault_counts.append(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
print(sorted(fault_counts)[3])
"""


@pytest.mark.numerical
@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="requires glibc")
def test_repeated_calls_do_not_fault_their_temporaries_in_again(cpu_subprocesses):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("MALLOC_")}
    fault_count = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment)
    assert int(fault_count) < 2**26 // 4096 // 8
