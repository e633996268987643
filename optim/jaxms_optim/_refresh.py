"""The schedule and thresholds by which THOR recomputes its inverses."""

import dataclasses

import jax.numpy as jnp
from jax import Array


@dataclasses.dataclass(frozen=True)
class Refresh:
    """When `thor` measures curvature, and which layers it then inverts (Chen et al., 2021).

    A check updates the factors A and G of each layer, and computes δ, the relative change of
    tr A · tr G since the layer's last refresh. A refresh recomputes the layer's inverses.

    Attributes:
        period: Refresh every layer once in this many steps, instead of by the trace rule.
        max_interval: The upper bound of the interval between checks, which is otherwise half
            the step number.
        threshold: A layer is refreshed if δ exceeds this.
        freeze_below: A layer is never refreshed again once δ is below this.
        decay: The decay of the moving average of the factors, per check.

    Example:
        >>> refresh = optim.Refresh(max_interval=20)  # for optim.thor(..., refresh=refresh)
        >>> refresh.get_interval(jnp.array([0, 10, 1000]))
        Array([ 1,  5, 20], dtype=int32)
    """

    period: int | None = None
    max_interval: int = 50
    threshold: float = 0.01
    freeze_below: float = 0.0
    decay: float = 0.7

    def __post_init__(self) -> None:
        if self.max_interval < 1 or (self.period is not None and self.period < 1):
            raise ValueError(f"'period' and 'max_interval' must be at least 1, but got {self}.")
        if not (0 <= self.freeze_below <= self.threshold and 0 <= self.decay < 1):
            raise ValueError(
                f"'freeze_below' must be in [0, threshold] and 'decay' in [0, 1), but got {self}."
            )

    def get_interval(self, step: Array) -> Array | int:
        """Return the number of steps from a check at `step` to the next check."""
        return self.period or jnp.clip(step // 2, 1, self.max_interval)
