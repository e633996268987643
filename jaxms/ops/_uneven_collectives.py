"""Collectives whose ranks exchange different amounts of data. They pad to the largest."""

import itertools
from collections.abc import Hashable, Sequence
from typing import TypeAlias

import numpy as np

from jaxms.core import state
from jaxms.core.tensor import Tensor
from jaxms.ops._arrays import concat
from jaxms.ops._collectives import AllGather, AllReduce, AlltoAll, Collective, ReduceScatter
from jaxms.ops._creation import zeros
from jaxms.parallel import groups, ranks

__all__ = ["AllGatherV", "AlltoAllV", "AlltoAllVC", "NeighborExchangeV2", "ReduceScatterV"]

Counts: TypeAlias = Sequence[int] | Tensor


def _pad_rows(x: Tensor, row_count: int) -> Tensor:
    return concat([x, zeros((row_count - len(x), *x.shape[1:]), x.dtype)])


def _split_and_pad(x: Tensor, counts: Sequence[int], row_count: int) -> Tensor:
    """Return the consecutive parts of `x`, each padded to `row_count` rows, concatenated."""
    offsets = itertools.pairwise([0, *itertools.accumulate(counts)])
    return concat([_pad_rows(x[start:stop], row_count) for start, stop in offsets])


def _remove_padding(x: Tensor, counts: Sequence[int], row_count: int) -> Tensor:
    return concat([x[i * row_count : i * row_count + count] for i, count in enumerate(counts)])


def _check_counts(operator: Collective, name: str, counts: Counts, length: int) -> list[int]:
    values = np.asarray(counts).reshape(-1).tolist()
    if len(values) != length or min(values) < 0:
        expected = f"{length} non-negative ints"
        raise operator._validator.make_error(ValueError, name, expected, values)
    return values


def _check_length(operator: Collective, x: Tensor, expected: int) -> None:
    if x.ndim == 0 or len(x) != expected:
        raise operator._validator.make_error(
            ValueError, "input_x", f"of length {expected}", x.shape
        )


class AllGatherV(Collective):
    """The tensors of all ranks, concatenated. Their lengths are `output_split_sizes`."""

    def __call__(self, input_x: Tensor, output_split_sizes: Counts) -> Tensor:
        counts = _check_counts(self, "output_split_sizes", output_split_sizes, self.rank_size)
        _check_length(self, input_x, counts[self.rank])
        row_count = max(1, *counts)
        gathered = AllGather(self.group)(_pad_rows(input_x, row_count))
        return _remove_padding(gathered, counts, row_count)


class ReduceScatterV(AllReduce):
    """This rank's part of the result of AllReduce. The parts have the `input_split_sizes`."""

    def __call__(self, input_x: Tensor, input_split_sizes: Counts) -> Tensor:  # type: ignore[override]
        counts = _check_counts(self, "input_split_sizes", input_split_sizes, self.rank_size)
        _check_length(self, input_x, sum(counts))
        padded = _split_and_pad(input_x, counts, max(1, *counts))
        return ReduceScatter(self.op, self.group)(padded)[: counts[self.rank]]


class AlltoAllV(Collective):
    """Sends part i of a vector to rank i, and concatenates the parts received.

    The lengths of the parts are given in units of `block_size`.
    """

    def __init__(self, group: Hashable = groups.WORLD_GROUP, block_size: int = 1) -> None:
        self.group, self.block_size = group, self._validator.check_int("block_size", block_size, 1)

    def _exchange_parts(self, x: Tensor, count_matrix: np.ndarray) -> Tensor:
        """`count_matrix[i, j]` is the number of blocks that rank i sends to rank j."""
        counts = count_matrix * self.block_size
        send_counts, receive_counts = counts[self.rank].tolist(), counts[:, self.rank].tolist()
        _check_length(self, x, sum(send_counts))
        row_count = max(1, int(counts.max()))
        exchange = AlltoAll(self.rank_size, 0, 0, self.group)
        received = exchange(_split_and_pad(x, send_counts, row_count))
        return _remove_padding(received, receive_counts, row_count)

    def __call__(self, input_x: Tensor, send_numel_list: Counts, recv_numel_list: Counts) -> Tensor:
        send_counts = _check_counts(self, "send_numel_list", send_numel_list, self.rank_size)
        receive_counts = _check_counts(self, "recv_numel_list", recv_numel_list, self.rank_size)
        with state.exit_trace():
            matrix = ranks.gather_host_arrays(send_counts, groups.get_group(self.group))
        if (actual := matrix[:, self.rank].tolist()) != receive_counts:
            expected = f"{actual}, which the ranks send"
            raise self._validator.make_error(
                ValueError, "recv_numel_list", expected, receive_counts
            )
        return self._exchange_parts(input_x, matrix)


class AlltoAllVC(AlltoAllV):
    """AlltoAllV, where rank i sends `send_count_matrix[i * rank_size + j]` blocks to rank j."""

    def __init__(
        self, group: Hashable = groups.WORLD_GROUP, block_size: int = 1, transpose: bool = False
    ) -> None:
        super().__init__(group, block_size)
        self.transpose = self._validator.check_bool("transpose", transpose)

    def __call__(self, input_x: Tensor, send_count_matrix: Counts) -> Tensor:  # type: ignore[override]
        counts = _check_counts(self, "send_count_matrix", send_count_matrix, self.rank_size**2)
        matrix = np.reshape(counts, (self.rank_size, self.rank_size))
        return self._exchange_parts(input_x, matrix.T if self.transpose else matrix)


# The (row, column) of each neighbour in a 3×3 grid, clockwise from the top.
_NEIGHBOR_POSITIONS = ((0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0), (0, 0))


class NeighborExchangeV2(Collective):
    """Surrounds an NCHW tile with the borders of the neighbouring ranks' tiles of the same shape.

    Args:
        send_rank_ids: A hint: the receivers' arguments determine what is sent. So is `send_lens`.
        recv_rank_ids: The eight neighbours, clockwise from the top, or -1 where there is none.
        recv_lens: The widths of the top, bottom, left and right borders.
    """

    def __init__(
        self,
        send_rank_ids: Sequence[int],
        send_lens: Sequence[int],
        recv_rank_ids: Sequence[int],
        recv_lens: Sequence[int],
        data_format: str,
        group: Hashable = groups.WORLD_GROUP,
    ) -> None:
        self._validator.check_equal("data_format", data_format, "NCHW")
        if len(recv_rank_ids) != len(_NEIGHBOR_POSITIONS) or min(recv_rank_ids) < -1:
            expected = "eight ranks, or -1 for none"
            raise self._validator.make_error(ValueError, "recv_rank_ids", expected, recv_rank_ids)
        self.send_rank_ids, self.send_lens, self.group = send_rank_ids, send_lens, group
        self.recv_rank_ids = tuple(recv_rank_ids)
        self.recv_lens = _check_counts(self, "recv_lens", recv_lens, 4)

    def __call__(self, tensor: Tensor) -> Tensor:
        if tensor.ndim != 4:
            raise self._validator.make_error(ValueError, "tensor", "NCHW", tensor.shape)
        tiles, (height, width) = AllGather(self.group)(tensor[None]), tensor.shape[2:]
        sources = dict(zip(_NEIGHBOR_POSITIONS, self.recv_rank_ids, strict=True))
        top, bottom, left, right = (
            length if sources[position] >= 0 else 0
            for length, position in zip(
                self.recv_lens, ((0, 1), (2, 1), (1, 0), (1, 2)), strict=True
            )
        )
        rows = slice(height - top, None), slice(None), slice(bottom)
        columns = slice(width - left, None), slice(None), slice(right)

        def get_block(row: int, column: int) -> Tensor:
            source = sources.get((row, column))
            tile = tensor if source is None else tiles[source] if source >= 0 else tensor * 0
            return tile[..., rows[row], columns[column]]

        return concat([concat([get_block(i, j) for j in range(3)], 3) for i in range(3)], 2)
