"""Arithmetic on Python numbers, which MindSpore's compiler needs as operators."""

import math

__all__ = [
    "scalar_add", "scalar_div", "scalar_eq", "scalar_floordiv", "scalar_ge", "scalar_gt",
    "scalar_le", "scalar_log", "scalar_lt", "scalar_max", "scalar_min", "scalar_mod", "scalar_mul",
    "scalar_ne", "scalar_pow", "scalar_sub", "scalar_uadd", "scalar_usub",
]  # fmt: skip


def scalar_add(x: float, y: float) -> float:
    """Return `x + y`."""
    return x + y


def scalar_sub(x: float, y: float) -> float:
    """Return `x - y`."""
    return x - y


def scalar_mul(x: float, y: float) -> float:
    """Return `x * y`."""
    return x * y


def scalar_div(x: float, y: float) -> float:
    """Return `x / y`."""
    return x / y


def scalar_floordiv(x: float, y: float) -> float:
    """Return `x // y`."""
    return x // y


def scalar_mod(x: float, y: float) -> float:
    """Return `x % y`."""
    return x % y


def scalar_pow(x: float, y: float) -> float:
    """Return `x**y`."""
    return x**y


def scalar_max(x: float, y: float) -> float:
    """Return `max(x, y)`."""
    return max(x, y)


def scalar_min(x: float, y: float) -> float:
    """Return `min(x, y)`."""
    return min(x, y)


def scalar_uadd(x: float) -> float:
    """Return `+x`."""
    return +x


def scalar_usub(x: float) -> float:
    """Return `-x`."""
    return -x


def scalar_log(x: float) -> float:
    """Return `math.log(x)`."""
    return math.log(x)


def scalar_eq(x: float, y: float) -> bool:
    """Return `x == y`."""
    return x == y


def scalar_ne(x: float, y: float) -> bool:
    """Return `x != y`."""
    return x != y


def scalar_lt(x: float, y: float) -> bool:
    """Return `x < y`."""
    return x < y


def scalar_le(x: float, y: float) -> bool:
    """Return `x <= y`."""
    return x <= y


def scalar_gt(x: float, y: float) -> bool:
    """Return `x > y`."""
    return x > y


def scalar_ge(x: float, y: float) -> bool:
    """Return `x >= y`."""
    return x >= y
