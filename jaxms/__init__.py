"""jaxms: MindSpore, reimplemented natively on JAX. Not affiliated with MindSpore."""

import jaxms_optim as optim
from jaxms import functional, nn, ops, parallel, train
from jaxms.compat import aliases as _aliases
from jaxms.core.cell.sharding_report import describe_sharding
from jaxms.core.compiler.jit import EagerFallbackWarning, jit
from jaxms.core.runtime import context
from jaxms.core.runtime import dtypes as dtype
from jaxms.core.runtime.allocator import keep_freed_memory
from jaxms.core.runtime.context import (
    COMPATIBLE,
    GRAPH_MODE,
    LAX,
    PYNATIVE_MODE,
    STRICT,
    ParallelMode,
    get_auto_parallel_context,
    get_context,
    reset_auto_parallel_context,
    set_auto_parallel_context,
    set_context,
    set_deterministic,
    set_device,
)
from jaxms.core.runtime.dtypes import (
    Type,
    bfloat16,
    bool,
    bool_,
    complex64,
    complex128,
    double,
    dtype_to_nptype,
    float,
    float16,
    float32,
    float64,
    half,
    int,
    int8,
    int16,
    int32,
    int64,
    pytype_to_dtype,
    single,
    uint8,
    uint16,
    uint32,
    uint64,
)
from jaxms.core.state import CapturedWriteError
from jaxms.core.tensor import Tensor
from jaxms.core.tensor import Tensor as tensor
from jaxms.core.tensor.sparse import COOTensor, CSRTensor, RowTensor, SparseTensor
from jaxms.core.transforms.autodiff import get_grad, grad, jvp, value_and_grad, vjp
from jaxms.core.transforms.custom_function import Function as _Function
from jaxms.core.transforms.grad_mode import no_grad
from jaxms.core.transforms.jacobians import jacfwd, jacrev
from jaxms.core.transforms.recompute import recompute
from jaxms.core.transforms.sharding import shard
from jaxms.core.transforms.vmap import vmap
from jaxms.core.variables.generator import (
    Generator,
    default_generator,
    get_rng_state,
    initial_seed,
    manual_seed,
    seed,
    set_rng_state,
)
from jaxms.core.variables.parameter import Parameter, ParameterTuple
from jaxms.core.variables.random_state import get_seed, random_scope, set_seed
from jaxms.log import get_level, get_log_config
from jaxms.ops import constexpr, is_tensor
from jaxms.parallel import Layout
from jaxms.train import (
    Callback,
    CheckpointConfig,
    ConvertModelUtils,
    ConvertNetUtils,
    DynamicLossScaleManager,
    EarlyStopping,
    FixedLossScaleManager,
    History,
    LambdaCallback,
    LearningRateScheduler,
    LossMonitor,
    LossScaleManager,
    Model,
    ModelCheckpoint,
    Profiler,
    ReduceLROnPlateau,
    RunContext,
    SummaryCollector,
    SummaryRecord,
    TimeMonitor,
    amp,
    build_train_network,
    data_sink,
    export,
    load_checkpoint,
    load_param_into_net,
    save_checkpoint,
)

_no_grad = no_grad
from_numpy = Tensor.from_numpy

__version__ = "0.1.0"

_aliases.install_aliases()
