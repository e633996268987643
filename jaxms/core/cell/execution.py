"""Running a Cell's `construct` with its backward rule, strategy, recomputation and dtype."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from jaxms.core.cell import hooks
from jaxms.core.compiler import jit
from jaxms.core.runtime import dtypes
from jaxms.core.state import trees
from jaxms.core.tensor import Tensor, boundary
from jaxms.core.transforms import custom_bprop, recompute
from jaxms.typing import DTypeLike, PyTree

if TYPE_CHECKING:
    from jaxms.core.cell.cell import Cell


def run_construct(cell: "Cell", /, *args: Any, **kwargs: Any) -> PyTree:
    forward: Callable[..., PyTree] = cell.construct
    compute_dtype = cell._compute_dtype
    if hasattr(type(cell), "bprop"):
        if kwargs:
            raise TypeError(f"{cell.cls_name} has a 'bprop', so it takes positional inputs only.")
        forward = functools.partial(_run_with_bprop, cell)
    if strategy := cell._strategy:
        forward = functools.partial(strategy.run_sharded, forward, cell)
    if cell._is_recomputed:
        forward = recompute.checkpoint_function(forward)
    if cell._registered_hooks:
        forward = functools.partial(hooks.run_with_hooks, cell, forward)
    if compute_dtype is None:
        output = forward(*args, **kwargs)
    else:
        token = boundary.autocast_dtype.set(compute_dtype)
        try:
            if not isinstance(compute_dtype, boundary.MatmulAutocast):
                args = cast_floats(compute_dtype, args)
                kwargs = kwargs and cast_floats(compute_dtype, kwargs)
            output = forward(*args, **kwargs)
        finally:
            boundary.autocast_dtype.reset(token)
    return output if cell._output_dtype is None else cast_floats(cell._output_dtype, output)


def _run_with_bprop(cell: "Cell", *args: PyTree) -> PyTree:
    parameters = list(cell.get_parameters())
    return custom_bprop.run_with_bprop(cell.construct, cell.bprop, parameters, args)


def cast_floats(dtype: DTypeLike, tree: PyTree) -> PyTree:
    """Cast the floating-point Tensors in `tree` to `dtype`."""
    if isinstance(tree, Tensor):
        current = tree.dtype
        return tree.to(dtype) if current is not dtype and current in dtypes.float_type else tree
    if type(tree) is tuple:
        return tuple([cast_floats(dtype, item) for item in tree])
    leaves, structure = trees.flatten(tree)
    return trees.unflatten(
        structure, [cast_floats(dtype, x) if isinstance(x, Tensor) else x for x in leaves]
    )


COMPILED_CONSTRUCT = {
    batched: jit.compile_function(run_construct, method="construct", batched=batched)
    for batched in (False, True)
}
"""`run_construct` compiled, by whether the inputs are a batch to shard."""
