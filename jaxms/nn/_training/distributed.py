"""Cells for training on several ranks."""

from collections.abc import Iterable, Sequence

from jaxms import ops
from jaxms.core import state
from jaxms.core.cell import Cell
from jaxms.core.compiler import jit
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor, boundary
from jaxms.core.variables.parameter import Parameter
from jaxms.nn._typing import (
    Gradients,
    Network,
)
from jaxms.ops._collectives import _VirtualDataset
from jaxms.parallel import config, groups, processes, ranks
from jaxms.typing import PyTree
from jaxms.validation import ArgumentValidator


class DistributedGradReducer(Cell):
    """Sums the gradients over the ranks and, if `mean`, divides them by `degree`.

    The constructor broadcasts `parameters` from rank 0, except the `layerwise_parallel` ones.

    Args:
        mean: By default, the context's `gradients_mean`.
        degree: By default, the number of ranks.
        fusion_type: A hint: all gradients are reduced in one collective.
    """

    _has_batch_inputs = False

    def __init__(
        self,
        parameters: Iterable[Parameter],
        mean: bool | None = None,
        degree: int | None = None,
        fusion_type: int = 1,
        group: str = groups.WORLD_GROUP,
    ) -> None:
        super().__init__(auto_prefix=False)
        validator, parameters = ArgumentValidator(self), list(parameters)
        self.mean = (
            config.active_config.gradients_mean
            if mean is None
            else validator.check_bool("mean", mean)
        )
        self.degree = degree if degree is None else validator.check_int("degree", degree, 1)
        self.allreduce = ops.AllReduce(group=group)
        self._layerwise_indices = frozenset(
            i for i, p in enumerate(parameters) if p.layerwise_parallel
        )
        if groups.get_group(group) == ranks.Group() and not config.active_config.is_partitioned:
            _broadcast_parameters([p for p in parameters if not p.layerwise_parallel])

    def _should_compile(self) -> bool:
        """The built-in `construct` is one program, with its collective."""
        is_built_in = type(self).construct is DistributedGradReducer.construct
        return jit.should_trace_steps() or (is_built_in and jit.is_jit_enabled())

    def construct(self, grads: Gradients, samples: int | None = None) -> tuple[Tensor, ...]:
        """If `samples`, this rank's batch size, is given, the mean is weighted by it."""
        rank_count = groups.get_group(self.allreduce.group).get_size()
        degree = self.degree
        # `device_num` counts devices, and a rank has already averaged over its local devices.
        if degree is None or degree == config.active_config.device_num:
            degree = rank_count
        results = list(grads)
        indices = [i for i in range(len(grads)) if i not in self._layerwise_indices]
        if rank_count > 1 and indices:
            weight = samples if self.mean and samples else None
            totals = self._sum_over_ranks([grads[i] for i in indices], weight, rank_count)
            for i, total in zip(indices, totals, strict=True):
                results[i] = total
        if self.mean and degree != 1:
            for i in indices:
                results[i] = results[i] / degree
        return tuple(results)

    def _sum_over_ranks(
        self, grads: Gradients, weight: int | None, rank_count: int
    ) -> list[Tensor]:
        """Return the sums over the ranks, each scaled by its `weight` over the mean weight.

        It uses one collective, because ranks with different batch sizes compile different
        programs, which could order several collectives differently.
        """
        has_float64 = any(g.dtype == dtypes.float64 for g in grads)
        dtype = dtypes.float64 if has_float64 else dtypes.float32
        flat = ops.concat([*(g.ravel().to(dtype) for g in grads), ops.ones(1, dtype)])
        total = self.allreduce(flat if weight is None else flat * weight)
        total = total if weight is None else total * (rank_count / total[-1])
        parts = total.split([*(g.size for g in grads), 1])
        return [part.reshape(g.shape).to(g.dtype) for part, g in zip(parts, grads, strict=False)]


def _broadcast_parameters(parameters: Sequence[Parameter]) -> None:
    if processes.get_process_count() > 1 and state.is_eager():
        for parameter, value in zip(
            parameters, ranks.broadcast_from_rank_zero(parameters), strict=True
        ):
            parameter.assign_value(boundary.to_array(value))


class _VirtualDatasetCell(Cell):
    """Calls `backbone` on inputs that are sharded according to `dataset_strategy`."""

    def __init__(self, backbone: Network) -> None:
        super().__init__(auto_prefix=False)
        self._backbone, self._virtual_dataset = backbone, _VirtualDataset()

    def construct(self, *inputs: PyTree) -> PyTree:
        return self._backbone(*self._virtual_dataset(*inputs))


class DistributedGradReducerThor(DistributedGradReducer):
    """A reducer for any tuple of Tensors, such as THOR's factors.

    `parameters` and `group` are hints for grouping the communication.
    """

    def __init__(
        self, parameters: object, group: object = None, mean: bool = True, degree: int | None = None
    ) -> None:
        super().__init__((), mean, degree)
