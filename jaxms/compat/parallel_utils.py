"""The private helpers through which MindSpore models read the parallel context."""

from collections.abc import Sequence

from jaxms.parallel import config
from jaxms.parallel.config import get_auto_parallel_context


def _get_device_num() -> int:
    return get_auto_parallel_context("device_num")


def _get_global_rank() -> int:
    return get_auto_parallel_context("global_rank")


def _get_gradients_mean() -> bool:
    return get_auto_parallel_context("gradients_mean")


def _get_parallel_mode() -> str:
    return get_auto_parallel_context("parallel_mode")


def _get_enable_parallel_optimizer() -> bool:
    return get_auto_parallel_context("enable_parallel_optimizer")


_get_mirror_mean = _get_gradients_mean


class _AutoParallelContext:
    def get_device_num_is_set(self) -> bool:
        return config.active_config.device_num is not None

    def set_all_reduce_fusion_split_indices(self, indices: Sequence[int], group: str = "") -> None:
        """Ignored: all gradients are reduced in one collective."""


def auto_parallel_context() -> _AutoParallelContext:
    return _AutoParallelContext()


def _is_in_auto_parallel_mode() -> bool:
    return _get_parallel_mode() in ("semi_auto_parallel", "auto_parallel")


def _is_sharding_propagation() -> bool:
    return get_auto_parallel_context("search_mode") == "sharding_propagation"


def _get_pipeline_stages() -> int:
    return 1


_ALGORITHM_DEFAULTS = {
    "algo_approxi_epsilon": 0.1,
    "elementwise_op_strategy_follow": False,
    "enable_algo_approxi": False,
    "fully_use_devices": False,
    "tensor_slice_align_enable": False,
    "tensor_slice_align_size": 16,
}
_algorithm_hints: dict[str, object] = {}


def set_algo_parameters(**hints: object) -> None:
    """Store hints. XLA's sharding propagation replaces MindSpore's strategy search."""
    _algorithm_hints.update(hints)


def get_algo_parameters(attr_key: str) -> object:
    """Return a hint of `set_algo_parameters`."""
    hints = _ALGORITHM_DEFAULTS | _algorithm_hints
    if attr_key not in hints:
        raise ValueError(f"'attr_key' must be one of {list(hints)}, but got {attr_key!r}.")
    return hints[attr_key]


def reset_algo_parameters() -> None:
    _algorithm_hints.clear()


def _set_multi_subgraphs(multi_subgraph: bool = True) -> None:
    """Ignored: it configures MindSpore's strategy search."""
