"""Cells that return gradients, split a batch or assign a Parameter."""

import functools
import operator
from collections.abc import Iterable, Mapping

from jaxms import ops
from jaxms.core.cell import Cell
from jaxms.core.tensor import Tensor
from jaxms.core.transforms import recompute
from jaxms.core.variables.parameter import Parameter, ParameterTuple
from jaxms.nn._training.wrappers import WithLossCell
from jaxms.nn._typing import Network
from jaxms.typing import PyTree
from jaxms.validation import ArgumentValidator


class WithGradCell(Cell):
    """Returns the gradients of the loss for the trainable parameters. `sens` is its cotangent."""

    def __init__(self, network: Cell, loss_fn: Network | None = None, sens: PyTree = None) -> None:
        super().__init__(auto_prefix=False)
        self.network, self.loss_fn, self.sens = network, loss_fn, sens
        self.weights = ParameterTuple(network.trainable_params())
        self.grad = ops.GradOperation(get_by_list=True, sens_param=sens is not None)
        self.network_with_loss = network if loss_fn is None else WithLossCell(network, loss_fn)
        self.network_with_loss.set_train()

    def construct(self, *inputs: PyTree) -> PyTree:
        cotangents = () if self.sens is None else (self.sens,)
        return self.grad(self.network_with_loss, self.weights)(*inputs, *cotangents)


class ForwardValueAndGrad(Cell):
    """Returns the output of `network`, and the gradients that `ops.GradOperation` would."""

    def __init__(
        self,
        network: Network,
        weights: Iterable[Parameter] | None = None,
        get_all: bool = False,
        get_by_list: bool = False,
        sens_param: bool = False,
    ) -> None:
        super().__init__(auto_prefix=False)
        validator = ArgumentValidator(self)
        if not callable(network):
            raise validator.make_error(TypeError, "network", "a Cell or a function", network)
        self.get_all = validator.check_bool("get_all", get_all)
        self.get_by_list = validator.check_bool("get_by_list", get_by_list)
        if get_by_list:
            validator.check_type("weights", weights, tuple | list, "a ParameterTuple")
        self.network, self.sens_param = network, sens_param
        self.weights = None if weights is None else ParameterTuple(weights)
        self.grad = ops.GradOperation(get_all, get_by_list, sens_param)

    def construct(self, *inputs: PyTree) -> tuple[PyTree, PyTree]:
        output = self.network(*(inputs[:-1] if self.sens_param else inputs))
        return output, self.grad(self.network, self.weights if self.get_by_list else None)(*inputs)


class ParameterUpdate(Cell):
    """Assigns its input to `param`, and returns it."""

    def __init__(self, param: Parameter) -> None:
        super().__init__(auto_prefix=False)
        self._param = ArgumentValidator(self).check_type("param", param, Parameter, "a Parameter")

    def construct(self, x: Tensor) -> Tensor:
        ops.assign(self._param, x)
        return x


class MicroBatchInterleaved(Cell):
    """Returns the sum of the outputs of `network` on `interleave_num` equal parts of the batch."""

    def __init__(self, network: Cell, interleave_num: int = 2) -> None:
        super().__init__(auto_prefix=False)
        validator = ArgumentValidator(self)
        self.network = validator.check_type("network", network, Cell, "a Cell")
        self.interleave_num = validator.check_int("interleave_num", interleave_num, 1)

    def _split_batch(self, inputs: tuple[Tensor, ...]) -> list[tuple[Tensor, ...]]:
        count = self.interleave_num
        for x in inputs:
            if len(x) % count:
                expected = f"a batch that divides into {count} parts"
                raise ArgumentValidator(self).make_error(ValueError, "inputs", expected, x.shape)
        return list(zip(*(x.chunk(count) for x in inputs), strict=True))

    def construct(self, *inputs: Tensor) -> Tensor:
        outputs = (self.network(*part) for part in self._split_batch(inputs))
        return functools.reduce(operator.add, outputs)


class GradAccumulationCell(MicroBatchInterleaved):
    """Returns the sum of the losses of `micro_size` parts of the batch.

    `Model` steps by the mean of their gradients. The parts are recomputed in the backward pass, so
    the activations of only one are stored.
    """

    def __init__(self, network: Cell, micro_size: int) -> None:
        super().__init__(network, ArgumentValidator(self).check_int("micro_size", micro_size, 1))
        self.micro_size = micro_size

    def construct(self, *inputs: Tensor) -> Tensor:
        run_part = recompute.checkpoint_function(self.network)
        return functools.reduce(operator.add, (run_part(*x) for x in self._split_batch(inputs)))


class PipelineCell(GradAccumulationCell):
    """GradAccumulationCell. `stage_config` and `segment_config` are hints: there is one stage."""

    def __init__(
        self,
        network: Cell,
        micro_size: int,
        stage_config: Mapping[str, int] | None = None,
        segment_config: Mapping[str, int] | None = None,
    ) -> None:
        super().__init__(network, micro_size)


class TimeDistributed(Cell):
    """Applies `layer` to each slice along `time_axis`.

    With `reshape_with_axis`, that axis and the time axis are merged for one call of `layer`, and
    are adjacent in the output.
    """

    def __init__(
        self, layer: Network, time_axis: int, reshape_with_axis: int | None = None
    ) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        self.layer = validator.check_type(
            "layer", layer, Cell | ops.Primitive, "a Cell or an operator"
        )
        self.time_axis = validator.check_int("time_axis", time_axis)
        if reshape_with_axis is not None:
            validator.check_int("reshape_with_axis", reshape_with_axis)
        self.reshape_with_axis = reshape_with_axis

    def construct(self, inputs: Tensor) -> Tensor:
        if inputs.ndim < 3:
            expected = "of at least 3 dimensions"
            raise ArgumentValidator(self).make_error(ValueError, "inputs", expected, inputs.shape)
        time_axis = self.time_axis % inputs.ndim
        if self.reshape_with_axis is None:
            return ops.stack([self.layer(x) for x in inputs.unbind(time_axis)], time_axis)
        axis = self.reshape_with_axis % inputs.ndim
        first_axis, target_axis = (axis, axis + 1) if time_axis > axis else (axis - 1, axis - 1)
        order = [index for index in range(inputs.ndim) if index != time_axis]
        order.insert(target_axis, time_axis)
        moved = inputs.transpose(order)
        merged_shape = moved.shape[first_axis : first_axis + 2]
        merged = moved.reshape((*moved.shape[:first_axis], -1, *moved.shape[first_axis + 2 :]))
        outputs = self.layer(merged)
        before, after = outputs.shape[:first_axis], outputs.shape[first_axis + 1 :]
        if outputs.shape[first_axis : first_axis + 1] != (merged.shape[first_axis],):
            expected = "an axis whose size the layer preserves"
            raise ArgumentValidator(self).make_error(
                ValueError, "reshape_with_axis", expected, axis
            )
        return outputs.reshape((*before, *merged_shape, *after))
