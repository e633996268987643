"""Collective communication. `group` is a name from `create_group`, or an axis name of `pmap`."""

from collections.abc import Callable, Hashable, Sequence

import jax

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import (
    apply_operation,
)
from jaxms.functional.collectives import REDUCTIONS
from jaxms.ops._primitive import Primitive
from jaxms.parallel import groups, processes, ranks

__all__ = [
    "AllGather", "AllReduce", "AlltoAll", "Broadcast", "CollectiveGather", "CollectiveScatter",
    "Reduce", "ReduceOp", "ReduceScatter", "_VirtualDataset",
]  # fmt: skip


class ReduceOp:
    """The reductions of AllReduce and ReduceScatter."""

    SUM, MAX, MIN, PROD, AVG = "sum", "max", "min", "prod", "avg"


class Collective(Primitive):
    def __init__(self, group: Hashable = groups.WORLD_GROUP) -> None:
        self.group = group

    @property
    def rank_size(self) -> int:
        """The number of ranks in the group."""
        return groups.get_group(self.group).get_size()

    @property
    def rank(self) -> int:
        """The index of this process in the group."""
        if self.rank_size == 1:
            return 0
        if processes.get_process_count() == 1:
            raise RuntimeError(
                f"For '{self.name}', the ranks must be processes, not a mapped axis."
            )
        return groups.get_group_rank(self.group, processes.get_process_index())

    def _run_collective(
        self, operation: Callable[..., jax.Array], x: Tensor, **options: int | str
    ) -> Tensor:
        collective = ranks.bind_collective(operation, groups.get_group(self.group))
        return apply_operation(collective, x, **options)


class AllGather(Collective):
    """The tensors of all ranks, concatenated along the first axis."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return self._run_collective(F.all_gather, input_x)


class AllReduce(Collective):
    """The sum, or another ReduceOp, over all ranks."""

    def __init__(self, op: str = ReduceOp.SUM, group: Hashable = groups.WORLD_GROUP) -> None:
        self.op = self._validator.check_choice("op", op, [*REDUCTIONS, ReduceOp.AVG])
        self.group = group

    def _run_reduction(self, operation: Callable[..., jax.Array], x: Tensor) -> Tensor:
        if self.op != ReduceOp.AVG:
            return self._run_collective(operation, x, op=self.op)
        return (self._run_collective(operation, x, op=ReduceOp.SUM) / self.rank_size).to(x.dtype)

    def __call__(self, input_x: Tensor) -> Tensor:
        return self._run_reduction(F.all_reduce, input_x)


class Reduce(AllReduce):
    """AllReduce. MindSpore defines the result only on `dest_rank`."""

    def __init__(
        self, dest_rank: int, op: str = ReduceOp.SUM, group: Hashable = groups.WORLD_GROUP
    ) -> None:
        super().__init__(op, group)
        self.dest_rank = self._validator.check_int("dest_rank", dest_rank, 0)


class CollectiveGather(AllGather):
    """AllGather. MindSpore defines the result only on `dest_rank`."""

    def __init__(self, dest_rank: int, group: Hashable = groups.WORLD_GROUP) -> None:
        self.dest_rank, self.group = self._validator.check_int("dest_rank", dest_rank, 0), group


class CollectiveScatter(Collective):
    """This rank's slice, along the first axis, of the tensor of `src_rank`."""

    def __init__(self, src_rank: int = 0, group: Hashable = groups.WORLD_GROUP) -> None:
        self.src_rank, self.group = self._validator.check_int("src_rank", src_rank, 0), group

    def __call__(self, input_x: Tensor) -> Tensor:
        groups.get_world_rank(self.group, self.src_rank)  # raises if it is out of range
        slices = self._run_collective(F.all_to_all, input_x, split_dim=0, concat_dim=0)
        length = len(slices) // self.rank_size
        return slices[self.src_rank * length : (self.src_rank + 1) * length]


class ReduceScatter(AllReduce):
    """This rank's slice, along the first axis, of the result of AllReduce."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return self._run_reduction(F.reduce_scatter, input_x)


class Broadcast(Collective):
    """Replaces a tuple of tensors with those of `root_rank`."""

    def __init__(self, root_rank: int, group: Hashable = groups.WORLD_GROUP) -> None:
        self.root_rank = self._validator.check_int("root_rank", root_rank, 0)
        self.group = group

    def __call__(self, input_x: Sequence[Tensor]) -> tuple[Tensor, ...]:
        self._validator.check_type("input_x", input_x, tuple | list, "a tuple of Tensors")
        return tuple(
            self._run_collective(F.broadcast, x, root_rank=self.root_rank) for x in input_x
        )


class AlltoAll(Collective):
    """Sends slice i along `split_dim` to rank i; concatenates those received along `concat_dim`."""

    def __init__(
        self,
        split_count: int,
        split_dim: int,
        concat_dim: int,
        group: Hashable = groups.WORLD_GROUP,
    ) -> None:
        self.split_count = self._validator.check_int("split_count", split_count, 1)
        self.split_dim = self._validator.check_int("split_dim", split_dim)
        self.concat_dim = self._validator.check_int("concat_dim", concat_dim)
        self.group = group

    def __call__(self, input_x: Tensor) -> Tensor:
        group_size = self.rank_size
        if self.split_count != group_size:
            raise self._validator.make_error(
                ValueError, "split_count", f"the group's size, {group_size}", self.split_count
            )
        return self._run_collective(
            F.all_to_all, input_x, split_dim=self.split_dim, concat_dim=self.concat_dim
        )


class _VirtualDataset(Primitive):
    """Returns its inputs as a tuple. A compiled program already shards by `dataset_strategy`."""

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return inputs
