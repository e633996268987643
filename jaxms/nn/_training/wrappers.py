"""Cells that combine a network with its loss and its optimizer."""

from jaxms.core.cell import Cell
from jaxms.core.compiler import jit
from jaxms.core.state import trees
from jaxms.core.tensor import Tensor
from jaxms.core.transforms import autodiff, call_records
from jaxms.nn._layers.basic import Identity
from jaxms.nn._optimizers.base import Optimizer
from jaxms.nn._training.distributed import DistributedGradReducer
from jaxms.nn._typing import (
    Gradients,
    Network,
)
from jaxms.ops._composites import GradOperation
from jaxms.parallel import config
from jaxms.typing import PyTree
from jaxms.validation import ArgumentValidator

_MISSING = object()


class WithLossCell(Cell):
    """Returns `loss_fn(backbone(data), label)`."""

    def __init__(self, backbone: Network, loss_fn: Network) -> None:
        super().__init__(auto_prefix=False)
        self._backbone, self._loss_fn = backbone, loss_fn

    @property
    def backbone_network(self) -> Network:
        return self._backbone

    def construct(self, data: PyTree, label: PyTree = _MISSING, *extra_columns: PyTree) -> PyTree:
        if extra_columns or label is _MISSING:
            raise TypeError(
                "For 'WithLossCell', a batch must have two columns, data and label, but it has "
                f"{2 + len(extra_columns) if extra_columns else 1}. For other batches, write a "
                "Cell that returns the loss."
            )
        return self._loss_fn(self._backbone(data), label)


class WithEvalCell(Cell):
    """Returns (loss, output, label) for (data, label)."""

    def __init__(self, network: Network, loss_fn: Network, add_cast_fp32: bool = False) -> None:
        super().__init__(auto_prefix=False)
        self._network, self._loss_fn = network, loss_fn
        self.add_cast_fp32 = ArgumentValidator(self).check_bool("add_cast_fp32", add_cast_fp32)

    def construct(self, data: PyTree, label: PyTree) -> tuple[PyTree, PyTree, PyTree]:
        output = self._network(data)
        if self.add_cast_fp32:
            output = output.float()
            label = label.float() if label.dtype.dtype.kind in "fV" else label
        return self._loss_fn(output, label), output, label


class TrainOneStepCell(Cell):
    """One training step, compiled unless PYNATIVE_MODE was set. Returns the loss.

    Args:
        network: A Cell that returns the loss.
        optimizer: Receives the gradients of its `parameters`.
        sens: The cotangent of the loss, which is the loss scale. Defaults to 1.
        return_grad: Also return the gradients, in a dict by name.
    """

    _should_compile = staticmethod(jit.should_trace_steps)

    def __init__(
        self,
        network: Network,
        optimizer: Optimizer,
        sens: float | None = None,
        return_grad: bool = False,
    ) -> None:
        super().__init__(auto_prefix=False)
        if sens == 0:
            raise ArgumentValidator(self).make_error(ValueError, "sens", "non-zero", sens)
        self.network = network.set_grad() if isinstance(network, Cell) else network
        self.optimizer = optimizer
        self.weights = optimizer.parameters
        self.sens = 1.0 if sens is None else sens
        self.return_grad = return_grad
        # Subclasses that override `construct` use these.
        self.grad = GradOperation(get_by_list=True, sens_param=True)
        self.parallel_mode = config.active_config.parallel_mode
        self.reducer_flag = config.active_config.reduces_gradients
        self.grad_reducer = (
            DistributedGradReducer(self.weights) if self.reducer_flag else Identity()
        )

    def _reduce_gradients(self, gradients: Gradients, inputs: tuple[PyTree, ...]) -> Gradients:
        if type(self.grad_reducer) is not DistributedGradReducer:
            return self.grad_reducer(gradients)
        batch_sizes = (len(x) for x in trees.flatten(inputs)[0] if getattr(x, "ndim", 0))
        return self.grad_reducer(gradients, next(batch_sizes, None))

    def _compute_loss_and_gradients(
        self, inputs: tuple[PyTree, ...], sens: Tensor | float
    ) -> tuple[PyTree, Gradients]:
        if isinstance(self.network, Cell):
            call_records.clear_forward_state(self.network)
        value_and_grad = autodiff.value_and_grad(self.network, None, self.weights, sens_param=True)
        return value_and_grad(*inputs, sens)

    def construct(self, *inputs: PyTree) -> PyTree:
        loss, gradients = self._compute_loss_and_gradients(inputs, self.sens)
        gradients = self._reduce_gradients(gradients, inputs)
        self.optimizer(gradients)
        if self.return_grad:
            return loss, {w.name: g for w, g in zip(self.weights, gradients, strict=True)}
        return loss
