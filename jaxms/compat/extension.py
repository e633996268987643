"""The names of MindSpore's C++ extension, `_c_expression`, that libraries use on any device."""

import enum
from typing import Self

from jaxms.core.runtime import context
from jaxms.core.tensor import Tensor

TensorPy = Tensor
AmpLevel = enum.Enum("AmpLevel", "AmpO0 AmpO1 AmpO2 AmpO3 AmpAuto", start=0)


class MSContext:
    @classmethod
    def get_instance(cls) -> Self:
        return cls()

    def get_ascend_soc_version(self) -> str:
        """Return the model of the Ascend device: there is none."""
        return ""

    def get_device_target_inner(self) -> str:
        return context.get_context("device_target")


def is_reboot_node() -> bool:
    return False


def _framework_profiler_step_start() -> None:
    """Does nothing: it marks a step for the profiler of MindSpore's own runtime."""


_framework_profiler_step_end = _framework_profiler_step_start
