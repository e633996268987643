"""Resolution of the arguments of overloaded Tensor methods."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from jaxms.core.state import Slot
from jaxms.core.tensor.boundary import wrap_if_array
from jaxms.validation import ArgumentValidator

if TYPE_CHECKING:
    from jaxms.core.tensor.tensor import Tensor

_SEQUENCE_TYPES = (tuple, list)


def require_tensor(owner: str, name: str, value: object) -> Tensor:
    """Return a Tensor or an array as a Tensor. Any other value raises TypeError."""
    tensor: Any = value if isinstance(value, Slot) else wrap_if_array(value)
    if not isinstance(tensor, Slot):
        ArgumentValidator(owner).check_type(name, value, Slot, "a Tensor")
    return tensor


def resolve_alias(method: str, /, **aliases: Any) -> Any:
    """Return the one value that is not None, or None. Two such values raise TypeError."""
    return ArgumentValidator(f"Tensor.{method}").resolve_alias(**aliases)


def resolve_required_alias(method: str, /, **aliases: Any) -> Any:
    """`resolve_alias` for an argument that has no default."""
    value = resolve_alias(method, **aliases)
    if value is None:
        raise TypeError(f"For 'Tensor.{method}', one of {list(aliases)} is required.")
    return value


def unpack_variadic(args: tuple[Any, ...]) -> Any:
    """Return the ints of a call such as `f(2, 3)`, `f((2, 3))` or `f(Tensor([2, 3]))`."""
    if len(args) != 1:
        return args
    is_sequence = isinstance(args[0], _SEQUENCE_TYPES) or getattr(args[0], "ndim", 0) > 0
    return args[0] if is_sequence else args
