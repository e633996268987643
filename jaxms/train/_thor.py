"""MindSpore's conversions for THOR. `nn.thor` requires no special layers or training loop."""

from collections.abc import Callable
from typing import Any

from jaxms import nn
from jaxms.core.tensor import Tensor
from jaxms.train._loss_scale import LossScaleManager
from jaxms.train._model import Metrics, Model


class ConvertNetUtils:
    """In MindSpore, this replaces layers with their THOR versions."""

    def convert_to_thor_net(self, net: nn.Cell) -> None:
        """Leave `net` unchanged: THOR preconditions its ordinary layers."""


class ConvertModelUtils:
    """In MindSpore, this gives a Model the loop that refreshes THOR's inverses."""

    @staticmethod
    def convert_to_thor_model(
        model: Model,
        network: nn.Cell,
        loss_fn: Callable[..., Tensor] | None = None,
        optimizer: nn.Optimizer | None = None,
        metrics: Metrics | None = None,
        amp_level: str = "O0",
        loss_scale_manager: LossScaleManager | None = None,
        keep_batchnorm_fp32: bool = False,
        **options: Any,
    ) -> Model:
        """Return `model`, or for `nn.thor` a Model of its class built from the other arguments."""
        if not isinstance(optimizer, nn.thor):
            return model
        if isinstance(network, nn.TrainOneStepCell):
            return type(model)(network)
        return type(model)(
            network,
            loss_fn=loss_fn,
            optimizer=optimizer,
            metrics=metrics,
            amp_level=amp_level,
            loss_scale_manager=loss_scale_manager,
            keep_batchnorm_fp32=keep_batchnorm_fp32,
            **options,
        )
