"""The structure of a sequence of tape entries, which is independent of its values."""

import dataclasses
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import jax

Reference = int
"""The index of a step's result among all results, or the complement `~i` of input i."""


@dataclasses.dataclass(eq=False)
class Signature:
    """A function with its static arguments, for operands of fixed types. Compared by identity.

    Attributes:
        function: Maps the operands to a flat list of results. It is pure.
        result_types: The abstract value of each result.
        family: Identifies the function apart from its static arguments and shapes.
        needs_x64: It must be traced in JAX's 64-bit mode.
        body: The steps that `function` transforms, if it is a gradient or a checkpoint.
        result_structure: The pytree structure of the results, as the caller receives them.
        is_program: It is a whole traced function, which is not compiled on its own.
        has_run: It has been part of a program that was compiled or interpreted.
    """

    function: Callable[..., Sequence[Any]]
    result_types: Sequence[Any]
    family: Hashable
    needs_x64: bool = False
    body: "Subprogram | None" = None
    result_structure: Any = None
    is_program: bool = False
    has_run: bool = False

    def __post_init__(self) -> None:
        # A step's results then have the same types as the initial weights, which are on no mesh.
        self.result_types = list(map(_remove_automatic_mesh, self.result_types))

    @property
    def is_composite(self) -> bool:
        return self.is_program or self.body is not None


def _remove_automatic_mesh(aval: Any) -> Any:
    mesh = aval.sharding.mesh
    if mesh.empty or not mesh.are_all_axes_auto:
        return aval
    return jax.core.ShapedArray(aval.shape, aval.dtype, aval.weak_type)


class Entry(NamedTuple):
    """One call on the tape, with the indices of the values that it reads and produces."""

    signature: Signature
    operands: Sequence[int]
    results: Sequence[int]


class Subprogram:
    """Steps of the form `(signature, *references)`. Equal steps give the same object."""

    def __init__(self, steps: tuple[tuple[Any, ...], ...]) -> None:
        self.steps = steps
        self.needs_x64 = any(step[0].needs_x64 for step in steps)
        # Objects that are derived from the steps and must be reused, such as their gradients.
        self.cache: dict[Hashable, Any] = {}

    @functools.cached_property
    def leaf_signatures(self) -> frozenset[Signature]:
        signatures = {step[0] for step in self.steps}
        nested = (s.body.leaf_signatures if s.body else {s} for s in signatures)
        return frozenset().union(*nested)

    def run(
        self,
        inputs: Sequence[Any],
        outputs: Sequence[Reference],
        call: Callable[[Signature, list[Any]], Sequence[Any]] | None = None,
    ) -> list[Any]:
        """Evaluate the steps, each by `call` if that is given, and return the `outputs`."""
        results: list[Any] = []
        for signature, *references in self.steps:
            operands = [results[i] if i >= 0 else inputs[~i] for i in references]
            with jax.enable_x64(signature.needs_x64):
                results += call(signature, operands) if call else signature.function(*operands)
        return [results[i] if i >= 0 else inputs[~i] for i in outputs]


_MAX_SUBPROGRAM_COUNT = 1024
get_subprogram = functools.lru_cache(_MAX_SUBPROGRAM_COUNT)(Subprogram)

_MAX_SIGNATURE_COUNT = 2**15
signatures: dict[Hashable, Signature] = {}
"""Each Signature, by its function, static arguments and operand types."""


def intern_signature(key: Hashable, signature: Signature) -> None:
    if len(signatures) >= _MAX_SIGNATURE_COUNT:
        signatures.clear()
    signatures[key] = signature
