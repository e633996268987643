"""Process configuration, markers and fixtures shared by all tests."""

import gc
import importlib.util
import os
import pathlib
import tempfile
import zlib

import jax
import pytest
from hypothesis import settings

import jaxms
import jaxms_optim
from jaxms.core.runtime import context
from jaxms.core.tape import execution
from tests.compilation import enable_compilation_cache, set_quick_compilation
from tests.helpers import TESTS_DIRECTORY

CPU_DEVICE_COUNT = 8
# Dependencies that jaxms imports on first use. A GPU image may lack them.
LAZY_DEPENDENCIES = ("equinox", "google_crc32c", "tensorboardX")
# Tests in these directories are numerical unless they are marked `quick_compilation`.
NUMERICAL_DIRECTORIES = ("conformance", "functional", "numpy", "ops")

jax.config.update("jax_num_cpu_devices", CPU_DEVICE_COUNT)
set_quick_compilation(False)
# The xdist workers and their subprocesses share one GPU.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
# Subprocesses import the packages under test, whatever their working directory.
_import_paths = [str(pathlib.Path(m.__file__).resolve().parents[1]) for m in (jaxms, jaxms_optim)]
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*_import_paths, os.getenv("PYTHONPATH")]))

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=100)
settings.load_profile("seeded")


def is_numerical(item):
    """Whether `item` runs with XLA's default options."""
    if item.get_closest_marker("quick_compilation"):
        return False
    if item.get_closest_marker("numerical") or item.get_closest_marker("gpu"):
        return True
    return any(item.path.is_relative_to(TESTS_DIRECTORY / name) for name in NUMERICAL_DIRECTORIES)


def pytest_addoption(parser):
    parser.addoption(
        "--part",
        nargs=2,
        type=int,
        default=(1, 1),
        metavar=("INDEX", "COUNT"),
        help="split the tests into COUNT parts and run one, numbered from 1",
    )


def pytest_configure(config):
    # The xdist workers and all subprocesses inherit the variable, and so share one cache.
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        directory = tempfile.TemporaryDirectory(prefix="jaxms-tests-")
        config.add_cleanup(directory.cleanup)
        enable_compilation_cache(directory.name)
    # Work stealing keeps adjacent tests, which share compiled operations, in the same worker.
    if getattr(config.option, "dist", None) == "load":
        config.option.dist = "worksteal"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    part_index, part_count = config.getoption("part")
    if not 1 <= part_index <= part_count:
        raise pytest.UsageError(
            f"--part needs 1 <= INDEX <= COUNT, but got {part_index} {part_count}."
        )
    items[:] = items[part_index - 1 :: part_count]
    for item in items:
        # A hash of the name keeps the sample the same when cases are added.
        marker = item.get_closest_marker("sampled")
        if marker and zlib.crc32(item.name.encode()) % marker.args[0]:
            item.add_marker("slow")
    # Numerical tests run first, because a switch back to the default options clears JAX's caches.
    items.sort(key=lambda item: not is_numerical(item))


def pytest_collection_finish():
    # Tracing allocates many long-lived objects, which the collector would traverse repeatedly.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)


def pytest_runtest_setup(item):
    if item.get_closest_marker("several_devices") and jax.device_count() < CPU_DEVICE_COUNT:
        pytest.skip(f"requires {CPU_DEVICE_COUNT} devices")
    if item.get_closest_marker("gpu") and jax.default_backend() != "gpu":
        pytest.skip("requires a GPU")
    set_quick_compilation(not is_numerical(item))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Skip a test that imports one of `LAZY_DEPENDENCIES` if that package is not installed."""
    try:
        return (yield)
    except ModuleNotFoundError as error:
        if error.name in LAZY_DEPENDENCIES and importlib.util.find_spec(error.name) is None:
            pytest.skip(f"requires {error.name}")
        raise


@pytest.fixture(scope="session", autouse=True)
def full_float32_precision():
    """Disable TF32 in convolutions and `jnp` products, since the tolerances assume float32."""
    if jax.default_backend() != "cpu":
        jax.config.update("jax_default_matmul_precision", "highest")
        os.environ["JAX_DEFAULT_MATMUL_PRECISION"] = "highest"


@pytest.fixture(autouse=True)
def default_context(monkeypatch):
    monkeypatch.setattr(context, "_options", {})
    jaxms.reset_auto_parallel_context()
    jaxms.set_seed(0)
    # Whether a tape is compiled depends on how many similar ones have been.
    execution._families.clear()


@pytest.fixture
def cpu_subprocesses(monkeypatch):
    """Run subprocesses on the CPU, which supports any number of devices and processes."""
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")


@pytest.fixture(params=["default", "graph", "pynative"])
def any_mode(request):
    """Run the test with `mode` unset, in GRAPH_MODE and in PYNATIVE_MODE."""
    if request.param != "default":
        jaxms.set_context(
            mode={"graph": jaxms.GRAPH_MODE, "pynative": jaxms.PYNATIVE_MODE}[request.param]
        )
