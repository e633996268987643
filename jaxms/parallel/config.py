"""The parallel mode and its options: `set_auto_parallel_context`."""

import dataclasses
from typing import Any, TypeAlias

import jax

from jaxms.parallel import processes
from jaxms.validation import ArgumentValidator

Strategy: TypeAlias = tuple[tuple[int, ...], ...]
"""For each input, the number of slices along each axis."""


class ParallelMode:
    """The values of `parallel_mode` in `set_auto_parallel_context`.

    Attributes:
        STAND_ALONE: Use one device.
        DATA_PARALLEL: Shard each batch over the devices, and all-reduce gradients over processes.
        HYBRID_PARALLEL: The same as DATA_PARALLEL.
        SEMI_AUTO_PARALLEL: Shard operators by their strategies, which XLA propagates to the others.
        AUTO_PARALLEL: The same as SEMI_AUTO_PARALLEL.

    Example:
        >>> ms.set_auto_parallel_context(parallel_mode=parallel.ParallelMode.DATA_PARALLEL)
        >>> ms.get_auto_parallel_context("parallel_mode")
        'data_parallel'
        >>> ms.reset_auto_parallel_context()
    """

    STAND_ALONE = "stand_alone"
    DATA_PARALLEL = "data_parallel"
    HYBRID_PARALLEL = "hybrid_parallel"
    SEMI_AUTO_PARALLEL = "semi_auto_parallel"
    AUTO_PARALLEL = "auto_parallel"
    MODE_LIST = (STAND_ALONE, DATA_PARALLEL, HYBRID_PARALLEL, SEMI_AUTO_PARALLEL, AUTO_PARALLEL)


@dataclasses.dataclass(frozen=True)
class ParallelConfig:
    """The options that affect a program. The fields have MindSpore's names."""

    parallel_mode: str = ParallelMode.STAND_ALONE
    device_num: int | None = None
    gradients_mean: bool = False
    dataset_strategy: str | Strategy = "data_parallel"
    enable_parallel_optimizer: bool = False

    @property
    def is_partitioned(self) -> bool:
        """Whether strategies apply, and one global program spans all processes."""
        return self.parallel_mode in (ParallelMode.SEMI_AUTO_PARALLEL, ParallelMode.AUTO_PARALLEL)

    @property
    def shards_state(self) -> bool:
        """Whether weights or optimizer state are sharded, which needs a step traced as a whole."""
        return self.is_partitioned or (self.enable_parallel_optimizer and self.reduces_gradients)

    @property
    def reduces_gradients(self) -> bool:
        """Whether each rank computes local gradients, which are then all-reduced."""
        return self.parallel_mode in (ParallelMode.DATA_PARALLEL, ParallelMode.HYBRID_PARALLEL)


# Options of MindSpore's own planner and communication, with no effect on results.
_HINT_DEFAULTS: dict[str, Any] = {
    "all_reduce_fusion_config": [],
    "auto_parallel_search_mode": "recursive_programming",
    "comm_fusion": {},
    "communi_parallel_mode": "all_group_parallel",
    "enable_alltoall": False,
    "gradient_fp32_sync": True,
    "parallel_optimizer_config": {},
    # Ranks always start from the weights of rank 0.
    "parameter_broadcast": False,
    "search_mode": "recursive_programming",
}
_FIXED_OPTIONS = {"grad_accumulation_step": 1, "loss_repeated_mean": True, "pipeline_stages": 1}
_OPTION_ALIASES = {"mirror_mean": "gradients_mean"}
_CONFIG_FIELDS = tuple(field.name for field in dataclasses.fields(ParallelConfig))

active_config = ParallelConfig()
_hint_values: dict[str, Any] = {}


def _validate_option(name: str, value: Any) -> Any:
    """Return the canonical value of an option of `set_auto_parallel_context`."""
    validator = ArgumentValidator("set_auto_parallel_context")
    if name in ("gradients_mean", "enable_parallel_optimizer", "full_batch"):
        return validator.check_bool(name, value)
    if name == "device_num":
        if not 1 <= (value := validator.check_int(name, value)) <= processes.MAX_DEVICES:
            raise validator.make_error(ValueError, name, f"in [1, {processes.MAX_DEVICES}]", value)
    elif name == "global_rank":
        if validator.check_int(name, value) != (rank := processes.get_process_index()):
            raise validator.make_error(ValueError, name, f"this process's rank, {rank}", value)
    elif name == "parallel_mode":
        if value not in ParallelMode.MODE_LIST:
            raise validator.make_error(ValueError, name, f"one of {ParallelMode.MODE_LIST}", value)
    elif name == "dataset_strategy":
        if value not in ("data_parallel", "full_batch") and not is_strategy(value):
            expected = "'data_parallel', 'full_batch' or a tuple of tuples of ints"
            raise validator.make_error(ValueError, name, expected, value)
    elif name in _FIXED_OPTIONS:
        validator.check_supported(name, value, _FIXED_OPTIONS[name])
    elif name not in _HINT_DEFAULTS:
        raise ValueError(f"For 'set_auto_parallel_context', the option '{name}' is not supported.")
    return value


def is_strategy(value: object) -> bool:
    return isinstance(value, tuple) and all(
        isinstance(counts, tuple) and all(type(count) is int for count in counts)
        for counts in value
    )


def set_auto_parallel_context(**options: Any) -> None:
    """Set the parallel mode and its options.

    Args:
        parallel_mode: A value of `ParallelMode`.
        device_num: The number of devices to use, over all processes. By default, or if it is the
            number of processes, all are used. On a CPU, a call before the first Tensor creates
            this many devices.
        gradients_mean: In data parallel, average the ranks' gradients instead of summing them.
        full_batch: Every process supplies the global batch, which is replicated on all devices.
        dataset_strategy: "data_parallel", "full_batch", or the slice counts of each input.
        enable_parallel_optimizer: Shard the optimizer's state over the devices.
    """
    global active_config
    options = {_OPTION_ALIASES.get(name, name): value for name, value in options.items()}
    options = {name: _validate_option(name, value) for name, value in options.items()}
    if "full_batch" in options:
        strategy = "full_batch" if options["full_batch"] else "data_parallel"
        options.setdefault("dataset_strategy", strategy)
    if "device_num" in options and not processes.is_launched():
        processes.request_cpu_devices(options["device_num"])
    active_config = dataclasses.replace(
        active_config, **{k: v for k, v in options.items() if k in _CONFIG_FIELDS}
    )
    _hint_values.update({name: value for name, value in options.items() if name in _HINT_DEFAULTS})


def get_auto_parallel_context(attr_key: str) -> Any:
    """Return the value of an option. `device_num` defaults to the number of ranks."""
    name = _OPTION_ALIASES.get(attr_key, attr_key)
    values = _HINT_DEFAULTS | _hint_values | _FIXED_OPTIONS | dataclasses.asdict(active_config)
    values |= {
        "device_num": active_config.device_num or processes.get_process_count(),
        "full_batch": active_config.dataset_strategy == "full_batch",
        "global_rank": processes.get_process_index(),
    }
    if name not in values:
        raise ValueError(f"For 'get_auto_parallel_context', the option '{name}' is not supported.")
    return values[name]


def reset_auto_parallel_context() -> None:
    """Restore the default options, which use one device."""
    global active_config
    active_config = ParallelConfig()
    _hint_values.clear()


def get_devices_per_process() -> int:
    """Return the number of local devices that each process uses."""
    device_num = active_config.device_num
    process_count, local_count = processes.get_process_count(), jax.local_device_count()
    # Scripts pass `get_group_size()`, which counts processes and not devices.
    if device_num is None or device_num == process_count:
        return local_count
    if device_num % process_count or device_num > process_count * local_count:
        raise ValueError(
            f"'device_num' is {device_num}, but {process_count} process(es) have {local_count} "
            "device(s) each. On a CPU, `jaxms run --devices N` or JAX_NUM_CPU_DEVICES=N creates N."
        )
    return device_num // process_count
